"""Settings: the permission mode, the rules and the form that adds one, and shared folders."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Final
from urllib.parse import urlsplit

from PySide6.QtWidgets import QCheckBox, QLineEdit

from longwatch.core.permissions import Mode, Rule, Verdict
from longwatch.rpc.methods.settings import AddRule, ListFolder, RemoveRule, SetDefaults, ShareFolder
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.fields import Dropdown, Form, RadioCard, refuse, tab_to_checked
from longwatch.ui.kit.layout import WrappedText, beside, section, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.path_picker import choose_folder_button, pick_folder
from longwatch.ui.kit.remote_paths import expand_home, with_tilde
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import MODES

ACTIONS: Final[Mapping[Verdict, str]] = {Verdict.ALLOW: "Allow", Verdict.ASK: "Ask", Verdict.DENY: "Deny"}


class RuleForm(TitledPage):
    """Adds a rule on one of a command, a path or a host. No call has two, so a rule on two never matches."""

    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Add a rule", back=True)
        self._state = state
        self._action = Dropdown(ACTIONS)
        self._command = QLineEdit(placeholderText="git status")
        self._exact = QCheckBox("Only exactly this command line")
        self._path = QLineEdit(placeholderText="*.env")
        self._host = QLineEdit(placeholderText="*.example.com")
        self._tool = QLineEdit(placeholderText="Any tool")
        self._folder = QLineEdit(placeholderText="Every folder")
        self._subject = Dropdown(
            {self._command: "A command", self._path: "A path", self._host: "A host", self._tool: "A tool"}
        )
        self._form = form = Form()
        form.add("Action", self._action)
        form.add("Applies to", self._subject)
        form.add("Command", self._command, within=stack(self._command, self._exact))
        form.add("Path", self._path, "A name, or a path from the folder. It covers all below; * is any text.")
        form.add("Host", self._host, "The host that a tool would reach; * is any text.")
        form.add("Tool", self._tool, "Such as edit or fetch. An MCP tool is server__tool; * is any text.")
        browse = beside(self._folder, choose_folder_button(theme, state.link, self.tasks, self._folder))
        form.add("Folder", self._folder, "Only for chats in this folder.", within=browse)
        self.fill(form)
        self.add_cancel_and_save("Add rule", self._save)
        self._subject.activated.connect(self._show_subject_row)
        self._show_subject_row()

    def _show_subject_row(self) -> None:
        for field in (self._command, self._path, self._host):
            self._form.show_row(field, field is self._subject.value)

    async def _save(self) -> None:
        rule = self._read_rule_or_refuse()
        if folder := self._folder.text().strip():
            # A rule's folder is compared as text, so it needs the runtime's own spelling.
            rule = rule.but(folder=(await self._state.link.call(ListFolder(path=folder))).path)
        await self._state.link.call(AddRule(rule=rule))

    def _read_rule_or_refuse(self) -> Rule:
        field = self._subject.value
        text = field.text().strip()
        if not text:
            refuse(field, f"Say which {field.accessibleName().lower()} the rule is about.")
        rule = Rule(action=self._action.value, tool=self._tool.text().strip() or "*")
        if field is self._command:
            return rule.but(command=text, exact=self._exact.isChecked())
        if field is self._path:
            return rule.but(
                path=expand_home(text, self._state.settings.home) if self._state.settings else text
            )
        if field is self._host:
            return rule.but(host=self._read_host_or_refuse(text))
        return rule

    def _read_host_or_refuse(self, text: str) -> str:
        """Extract the host, also from a URL. With a scheme or a port the rule would match nothing."""
        try:
            host = urlsplit(text if "://" in text else f"//{text}").hostname
        except ValueError:
            host = None
        return host or refuse(self._host, "Give a host, such as example.com.")


_SIGNS: Final[Mapping[Verdict, tuple[str, str]]] = {
    Verdict.DENY: ("ban", "bad"),
    Verdict.ASK: ("circle-question-mark", "attention"),
    Verdict.ALLOW: ("circle-check", "good"),
}


class PermissionsPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Permissions", "What an agent may do without asking you.")
        self._theme, self._state = theme, state
        self._modes = RadioCard(MODES, self._save_mode, gap=3 * GRID)
        self._rules = CardList[Rule, Card](
            self._rule_card, "No rules yet. Add one here, or answer “Always allow” in a chat."
        )
        self._shared = CardList[str, Card](self._shared_card, "No folder is shared.")
        precedence = WrappedText("When several rules match, deny beats ask, and ask beats allow.", "muted")
        add = self.page_button("Add a rule", lambda: RuleForm(theme, state))
        members = WrappedText(
            "Someone to whom you give member access can work only in these folders.", "muted"
        )
        share = button("Share a folder…", lambda: self.tasks.start(self._pick_and_share_folder()))
        self.fill(
            section("New chats start in", self._modes),
            section("Rules", self._rules, precedence, action=add),
            section("Shared folders", self._shared, members, action=share),
        )
        state.settings_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        if settings := self._state.settings:
            permissions = settings.config.permissions
            self._modes.radios[permissions.mode].setChecked(True)
            tab_to_checked(self._modes.radios.values())
            self._rules.show_keys(sorted(permissions.rules, key=lambda rule: list(_SIGNS).index(rule.action)))
            self._shared.show_keys(settings.config.shared_folders)

    def _save_mode(self, mode: Mode) -> None:
        self.activity.run_or_revert("Saving…", self._state.link.call(SetDefaults(mode=mode)), self._refresh)

    def _rule_card(self, rule: Rule) -> Card:
        assert self._state.settings
        where = (
            f"in {with_tilde(rule.folder, self._state.settings.home)}" if rule.folder else "in every folder"
        )
        sign, colour = _SIGNS[rule.action]
        card = Card(self._theme, sign, str(rule), f"{ACTIONS[rule.action]} {where}", colour)
        card.title.put(str(rule), "code")
        card.add_request_button("Remove", "Removing…", self._state.link, RemoveRule(rule=rule))
        return card

    def _shared_card(self, folder: str) -> Card:
        card = Card(self._theme, "folder", self._state.short_path(folder), "And all that is in it")
        unshare = ShareFolder(folder=folder, shared=False)
        card.add_request_button("Stop sharing", "Saving…", self._state.link, unshare)
        return card

    async def _pick_and_share_folder(self) -> None:
        if not (folder := await pick_folder(self._theme, self._state.link, self.window(), None)):
            return
        title = f"Share {self._state.short_path(folder)}?"
        text = "Members will be able to read the files in it and in every folder inside it, without asking."
        if self._state.settings and PurePath(self._state.settings.home).is_relative_to(folder):
            is_home = folder == self._state.settings.home
            title = "Share your whole home folder?" if is_home else f"Share {folder}, with your whole home?"
            text += " That includes your documents and every project. Sharing one project's folder is safer."
        if await confirm(self.window(), title, text, "Share"):
            await self._state.link.call(ShareFolder(folder=folder))

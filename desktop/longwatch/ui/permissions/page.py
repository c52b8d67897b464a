"""Settings: the permission mode, the rules and the form that adds one, and shared folders."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Final
from urllib.parse import urlsplit

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFrame, QLineEdit, QRadioButton

from longwatch.core.errors import UserError
from longwatch.core.permissions import Mode, Rule, Verdict
from longwatch.rpc.methods.settings import AddRule, ListFolder, RemoveRule, SetDefaults, ShareFolder
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.fields import Dropdown, Form, refuse
from longwatch.ui.kit.layout import WrappedText, beside, section, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.remote_paths import expand, shorten
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.state import State

ACTIONS: Final[Mapping[Verdict, str]] = {Verdict.ALLOW: "Allow", Verdict.ASK: "Ask", Verdict.DENY: "Deny"}


class RuleForm(TitledPage):
    """Adds a rule on one of a command, a path or a host. No call has two, so a rule on two never matches."""

    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Add a rule", back=True)
        self._theme, self._state = theme, state
        self._picking = Tasks(self, self.activity.fail)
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
        browse = button("Choose…", lambda: self._picking.start(self._pick_folder()))
        form.add(
            "Folder", self._folder, "Only for chats in this folder.", within=beside(self._folder, browse)
        )
        self.fill(form)
        self.add_footer_buttons(button("Cancel", self.left.emit), button("Add rule", self._submit, "primary"))
        self._subject.activated.connect(self._show_rows)
        self._show_rows()

    def _show_rows(self) -> None:
        for field in (self._command, self._path, self._host):
            self._form.show_row(field, field is self._subject.value)

    async def _pick_folder(self) -> None:
        if folder := await pick_folder(self._theme, self._state.link, self.window(), self._folder.text()):
            self._folder.setText(folder)

    def _submit(self) -> None:
        if not self.activity.busy:
            self.activity.run("Saving…", self._save())

    async def _save(self) -> None:
        rule = self._read_rule()
        if folder := self._folder.text().strip():
            # A rule's folder is compared as text, so it needs the runtime's own spelling.
            rule = rule.but(folder=(await self._state.link.call(ListFolder(path=folder))).path)
        await self._state.link.call(AddRule(rule=rule))
        self.left.emit()

    def _read_rule(self) -> Rule:
        field = self._subject.value
        text = field.text().strip()
        if not text:
            refuse(field, f"Say which {field.accessibleName().lower()} the rule is about.")
        rule = Rule(action=self._action.value, tool=self._tool.text().strip() or "*")
        if field is self._command:
            return rule.but(command=text, exact=self._exact.isChecked())
        if field is self._path:
            return rule.but(path=expand(text, self._state.settings.home) if self._state.settings else text)
        if field is self._host:
            return rule.but(host=self._read_host(text))
        return rule

    def _read_host(self, text: str) -> str:
        """Extract the host, also from a URL. With a scheme or a port the rule would match nothing."""
        try:
            host = urlsplit(text if "://" in text else f"//{text}").hostname
        except ValueError:
            host = None
        return host or refuse(self._host, "Give a host, such as example.com.")


MODES: Final[Mapping[Mode, tuple[str, str]]] = {
    Mode.READ_ONLY: ("Read only", "Reads in the chat's folder. Everything else is refused."),
    Mode.ASK: ("Ask first", "Reads in the folder, and asks before anything else."),
    Mode.EDITS: ("Allow edits", "Also changes files in the folder. Asks before commands and other tools."),
    Mode.ALL: ("Allow all", "Runs commands and tools unasked. File tools still ask outside the folder."),
}
_SIGNS: Final[Mapping[Verdict, tuple[str, str]]] = {
    Verdict.DENY: ("ban", "bad"),
    Verdict.ASK: ("circle-question-mark", "attention"),
    Verdict.ALLOW: ("circle-check", "good"),
}


class PermissionsPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Permissions", "What an agent may do without asking you.")
        self._theme, self._state = theme, state
        self._modes: dict[Mode, QRadioButton] = {}
        self._rules = CardList[Rule, Card](
            self._rule_card, "No rules yet. Add one here, or answer “Always allow” in a chat."
        )
        self._tasks = Tasks(self, self.activity.fail)
        self._shared = CardList[str, Card](self._shared_card, "No folder is shared.")
        self.fill(
            section("New chats start in", self._make_mode_box()),
            section(
                "Rules",
                self._rules,
                WrappedText("When several rules match, deny beats ask, and ask beats allow.", "muted"),
                action=button("Add a rule", lambda: self.opened.emit(RuleForm(theme, state))),
            ),
            section(
                "Shared folders",
                self._shared,
                WrappedText(
                    "Someone to whom you give member access can work only in these folders.", "muted"
                ),
                action=button("Share a folder…", lambda: self._tasks.start(self._share_folder())),
            ),
        )
        state.settings_changed.connect(self._refresh)
        self._refresh()

    def _make_mode_box(self) -> QFrame:
        box, modes = QFrame(), stack(gap=3 * GRID)
        box.setProperty("setup", "card")
        box.setLayout(modes)
        modes.setContentsMargins(3 * GRID, 3 * GRID, 3 * GRID, 3 * GRID)
        for mode, (name, sentence) in MODES.items():
            radio = self._modes[mode] = QRadioButton(name)
            radio.setAccessibleDescription(sentence)
            radio.clicked.connect(self._choose_mode)
            meaning = WrappedText(sentence, "muted")
            meaning.setContentsMargins(7 * GRID, 0, 0, 0)
            modes.addLayout(stack(radio, meaning, gap=GRID // 2))
        return box

    def _refresh(self) -> None:
        if settings := self._state.settings:
            permissions = settings.config.permissions
            self._modes[permissions.mode].setChecked(True)
            for radio in self._modes.values():  # Tab stops at the mode in force, and arrows reach the rest.
                radio.setFocusPolicy(
                    Qt.FocusPolicy.StrongFocus if radio.isChecked() else Qt.FocusPolicy.ClickFocus
                )
            self._rules.show_keys(sorted(permissions.rules, key=lambda rule: list(_SIGNS).index(rule.action)))
            self._shared.show_keys(settings.config.shared_folders)

    def _choose_mode(self) -> None:
        """Save the ticked mode. It is read now, since a settings notice may put the old one back."""
        mode = next(mode for mode, radio in self._modes.items() if radio.isChecked())
        self.activity.run("Saving…", self._save_mode(mode))

    async def _save_mode(self, mode: Mode) -> None:
        try:
            await self._state.link.call(SetDefaults(mode=mode))
        except UserError:
            self._refresh()
            raise

    def _rule_card(self, rule: Rule) -> Card:
        assert self._state.settings
        where = f"in {shorten(rule.folder, self._state.settings.home)}" if rule.folder else "in every folder"
        sign, colour = _SIGNS[rule.action]
        card = Card(self._theme, sign, str(rule), f"{ACTIONS[rule.action]} {where}")
        card.glyph.change(sign, colour)
        card.title.put(str(rule), "code")
        remove = RemoveRule(rule=rule)
        card.add_buttons(
            button("Remove", lambda: card.activity.run("Removing…", self._state.link.call(remove)))
        )
        return card

    def _shared_card(self, folder: str) -> Card:
        card = Card(self._theme, "folder", self._state.short_path(folder), "And all that is in it")
        unshare = ShareFolder(folder=folder, shared=False)
        card.add_buttons(
            button("Stop sharing", lambda: card.activity.run("Saving…", self._state.link.call(unshare)))
        )
        return card

    async def _share_folder(self) -> None:
        if folder := await pick_folder(self._theme, self._state.link, self.window(), None):
            text = (
                "Members will be able to read the files in it and in every folder inside it, without asking."
            )
            title = f"Share {self._state.short_path(folder)}?"
            if self._state.settings and PurePath(self._state.settings.home).is_relative_to(folder):
                is_home = folder == self._state.settings.home
                title = (
                    "Share your whole home folder?" if is_home else f"Share {folder}, with your whole home?"
                )
                text += (
                    " That includes your documents and every project. Sharing one project's folder is safer."
                )
            if await confirm(self.window(), title, text, "Share"):
                await self._state.link.call(ShareFolder(folder=folder))

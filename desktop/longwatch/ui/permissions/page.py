"""Settings: what an agent may do without asking."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QRadioButton

from longwatch.core.errors import UserError
from longwatch.core.permissions import Mode, Rule, Verdict
from longwatch.rpc.methods.settings import RemoveRule, SetDefaults, ShareFolder
from longwatch.ui.kit.cards import Card, Cards
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.layout import Text, section, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.remote_paths import shorten
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.permissions.rule_form import ACTIONS, RuleForm
from longwatch.ui.shell.state import State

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


class PermissionsPage(Page):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Permissions", "What an agent may do without asking you.")
        self._theme, self._state = theme, state
        self._modes: dict[Mode, QRadioButton] = {}
        self._rules = Cards[Rule, Card](
            self._rule_card, "No rules yet. Add one here, or answer “Always allow” in a chat."
        )
        self._tasks = Tasks(self, self.activity.fail)
        self._shared = Cards[str, Card](self._shared_card, "No folder is shared.")
        self.fill(
            section("New chats start in", self._mode_box()),
            section(
                "Rules",
                self._rules,
                Text("When several rules match, deny beats ask, and ask beats allow.", "muted"),
                action=button("Add a rule", lambda: self.opened.emit(RuleForm(theme, state))),
            ),
            section(
                "Shared folders",
                self._shared,
                Text("Someone to whom you give member access can work only in these folders.", "muted"),
                action=button("Share a folder…", lambda: self._tasks.start(self._share())),
            ),
        )
        state.settings_changed.connect(self._refresh)
        self._refresh()

    def _mode_box(self) -> QFrame:
        box, modes = QFrame(), stack(gap=3 * GRID)
        box.setProperty("setup", "card")
        box.setLayout(modes)
        modes.setContentsMargins(3 * GRID, 3 * GRID, 3 * GRID, 3 * GRID)
        for mode, (name, sentence) in MODES.items():
            radio = self._modes[mode] = QRadioButton(name)
            radio.setAccessibleDescription(sentence)
            radio.clicked.connect(self._choose_mode)
            meaning = Text(sentence, "muted")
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
            self._rules.keep(sorted(permissions.rules, key=lambda rule: list(_SIGNS).index(rule.action)))
            self._shared.keep(settings.config.shared_folders)

    def _choose_mode(self) -> None:
        """It is read now: by the time a task runs, news of the settings may have put the old one back."""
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
        card.offer(button("Remove", lambda: card.activity.run("Removing…", self._state.link.call(remove))))
        return card

    def _shared_card(self, folder: str) -> Card:
        card = Card(self._theme, "folder", self._state.short_path(folder), "And all that is in it")
        unshare = ShareFolder(folder=folder, shared=False)
        card.offer(
            button("Stop sharing", lambda: card.activity.run("Saving…", self._state.link.call(unshare)))
        )
        return card

    async def _share(self) -> None:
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

"""Settings: the sandbox's engine, and the folders that have grants."""

from typing import Final, Literal, TypeAlias

from longwatch.core import wording
from longwatch.core.sandbox import Engine, Grants
from longwatch.rpc.methods.sandbox import GetSandboxes
from longwatch.rpc.methods.settings import SetDefaults
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import Dropdown, named
from longwatch.ui.kit.layout import section
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.theme import Theme
from longwatch.ui.sandbox.grants_page import GrantsPage, folder_name
from longwatch.ui.sandbox.status import ENGINES, engine_card_title, engine_status
from longwatch.ui.shell.state import State

_EngineSetting: TypeAlias = Engine | Literal["auto"]

_CHOICES: Final = dict[_EngineSetting, str]([("auto", "Automatic"), *ENGINES.items(), ("none", "None")])
_EMPTY: Final = "No folder has a grant yet. Choose one to give it the network, reference folders or packages."


class SandboxPage(TitledPage):
    def __init__(self, theme: Theme, state: State, folder: str) -> None:
        """`folder` is the current chat's. It is listed first, even if it has no grant."""
        super().__init__(theme, "Sandbox", "Where the agent's commands run, and what they can reach.")
        self._theme, self._state, self._current = theme, state, folder
        self._engines = named(Dropdown(_CHOICES), "Engine")
        self._engines.activated.connect(self._apply_engine)
        self._engine = Card(theme, "box", "")
        self._check_again = button("Check again", self._apply_engine)
        self._engine.add_buttons(self._engines)
        self._folders = CardList[str, Card](self._folder_card, _EMPTY)
        choose = button("Choose a folder…", lambda: self.tasks.start(self._pick_folder_for_grants()))
        self.fill(
            section("Engine", self._engine, action=self._check_again),
            section("Folders", self._folders, action=choose),
        )
        for signal in (state.sandboxes_changed, state.settings_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        sandboxes = self._state.sandboxes
        status = engine_status(sandboxes)
        title = f"In use: {status.name}" if status.token == "muted" else status.name
        self._engine.title.put(engine_card_title(sandboxes, title))
        self._engine.detail.put(self._state.link.with_host_name(status.meaning), status.token)
        self._engine.glyph.set_icon(status.icon, status.token)
        self._engines.select(self._state.config.sandbox.engine)
        self._check_again.setVisible(bool(sandboxes.problem))
        granted = (each.folder for each in sandboxes.folders if each.grants)
        for folder, card in self._folders.show_keys(filter(None, [self._current, *granted])).items():
            everyones = ["Network, as every folder has"] * sandboxes.network
            lines = [*everyones, *_grant_lines(sandboxes.of(folder).grants)]
            card.detail.put("\n".join(lines) or "No grants")
            card.set_badge("This chat" if folder == self._current else "")

    def _folder_card(self, folder: str) -> Card:
        card = Card(self._theme, "folder", folder_name(self._state, folder))
        card.add_buttons(button("Change…", lambda: self._open_grants(folder)))
        return card

    def _open_grants(self, folder: str) -> None:
        self.opened.emit(GrantsPage(self._theme, self._state, folder))

    async def _pick_folder_for_grants(self) -> None:
        if folder := await pick_folder(self._theme, self._state.link, self.window(), self._current):
            self._open_grants(folder)

    def _apply_engine(self) -> None:
        """Save the chosen engine. Even the same choice makes the runtime look again for missing ones."""
        self._engine.activity.run_or_revert(
            "Trying it…", self._save_engine(self._engines.value), self._refresh
        )

    async def _save_engine(self, engine: _EngineSetting) -> None:
        await self._state.link.call(SetDefaults(sandbox_engine=engine))
        await self._state.link.call(GetSandboxes())


def _grant_lines(grants: Grants) -> list[str]:
    references = [wording.count(len(grants.mounts), "reference folder")] if grants.mounts else []
    return [*grants.but(mounts=()).lines, *references]

"""The strip that says that a chat's folder comes with MCP servers. None starts until the user trusts it."""

import contextlib
from collections.abc import Callable
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.mcp_imports import Candidate
from longwatch.rpc.methods.mcp import PreviewImport, Where
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.controls import Line, tab_button
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Banner, Stretch
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import TabOptions

_REMEMBERED: Final = 1000


class FolderTrustBanner(Banner):
    def __init__(
        self, frame: Frame, state: State, options: TabOptions, review: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._frame, self._state, self._options = frame, state, options
        self._tasks = Tasks(self, frame.composer.show_error)
        self._folder = ""
        self._offered: list[Candidate] = []
        self._text = Line()
        look = tab_button("Review…", lambda: review(self._folder))
        dismiss = tab_button("Dismiss", self._dismiss_and_remember, "quiet")
        look.setAccessibleName("Review this folder's MCP servers")
        dismiss.setAccessibleName("Dismiss this folder's MCP servers")
        self.fill(Glyph(frame.theme, "plug"), Stretch(self._text), look, dismiss)
        frame.activated.connect(self._look_for_folder_servers)  # The file may have been edited meanwhile.
        state.settings_changed.connect(self._look_for_folder_servers)
        state.link_changed.connect(self._look_for_folder_servers)

    def recheck_if_folder_changed(self) -> None:
        if (self._options.in_force().folder or "") != self._folder:
            self._look_for_folder_servers()

    def _look_for_folder_servers(self) -> None:
        self._tasks.cancel()
        if (folder := self._options.in_force().folder or "") != self._folder:
            self._folder = folder
            self._offer_servers([])
        if folder and self._state.link.state is LinkState.CONNECTED:
            self._tasks.start(self._fetch_and_offer_servers(folder))

    async def _fetch_and_offer_servers(self, folder: str) -> None:
        with contextlib.suppress(UserError):  # A folder that has gone is reported when a message is sent.
            sources = await self._state.link.call(PreviewImport(where=Where(folder=folder)))
            self._offer_servers(
                [each for source in sources for each in source.servers if each.would_change_config]
            )

    def _offer_servers(self, servers: list[Candidate]) -> None:
        dismissed = self._frame.memory.habits.dismissed_servers
        self._offered = offered = [each for each in servers if each.id not in dismissed]
        changed = "changed " if all(each.status == "changed" for each in offered) else ""
        amount = wording.count(len(offered), f"{changed}MCP server")
        self._text.setText(f"This folder has {amount}: {', '.join(each.name for each in offered)}")
        if not offered:
            self._frame.take_focus_from(self)
        self.setVisible(bool(offered))

    def _dismiss_and_remember(self) -> None:
        habits = self._frame.memory.habits
        dismissed = [*habits.dismissed_servers, *(each.id for each in self._offered)]
        habits.dismissed_servers = dismissed[-_REMEMBERED:]
        self._frame.memory.save_soon()
        self._offer_servers([])

"""Well-known servers that one click adds."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Final, NamedTuple

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from longwatch.core.config import McpServer
from longwatch.rpc.methods.mcp import SaveServer
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import free_name
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.server_model import command_line
from longwatch.ui.shell.state import State

_RUNNERS: Final[Mapping[str, tuple[str, ...]]] = {"npx": ("-y",), "uvx": ()}
_DOWNLOAD_SECONDS: Final = 120
"""The connect timeout, which is long because the first start downloads the package."""
_DESKTOP: Final = {
    "DISPLAY": "${DISPLAY:-}",
    "WAYLAND_DISPLAY": "${WAYLAND_DISPLAY:-}",
    "XDG_RUNTIME_DIR": "${XDG_RUNTIME_DIR:-}",
    "XAUTHORITY": "${XAUTHORITY:-}",
}


class ServerPreset(NamedTuple):
    name: str
    icon: str
    purpose: str
    runner: str
    package: str
    opens_windows: bool = False

    @property
    def server(self) -> McpServer:
        arguments = (*_RUNNERS[self.runner], self.package)
        env = _DESKTOP if self.opens_windows else {}
        return McpServer(command=self.runner, args=arguments, env=env, connect_timeout=_DOWNLOAD_SECONDS)

    def is_run_by(self, server: McpServer) -> bool:
        """Whether a configured server runs this preset's package, in any version and by any runner."""
        package = re.escape(self.package.removesuffix("@latest"))
        return bool(re.search(rf"{package}(?![\w-])", command_line(server).replace("_", "-")))


PRESETS: Final = (
    ServerPreset(
        "files",
        "folder",
        "Reads, searches and changes files in the chat's folder.",
        "npx",
        "@modelcontextprotocol/server-filesystem",
    ),
    ServerPreset("git", "git-branch", "Reads history and diffs, and makes commits.", "uvx", "mcp-server-git"),
    ServerPreset("fetch", "globe", "Reads web pages as Markdown.", "uvx", "mcp-server-fetch"),
    ServerPreset("time", "clock", "Tells the time, and converts between zones.", "uvx", "mcp-server-time"),
    ServerPreset(
        "playwright",
        "app-window",
        "Works a real web browser.",
        "npx",
        "@playwright/mcp@latest",
        opens_windows=True,
    ),
)


class PresetCards(CardList[ServerPreset, Card]):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(lambda preset: Card(theme, preset.icon, preset.name.capitalize(), preset.purpose))
        self._state = state
        self._just_added = QTimer(self, singleShot=True, interval=QApplication.doubleClickInterval())
        self._shown = self.show_keys(PRESETS)
        self._add_buttons = {preset: button("Add", partial(self._add_server, preset)) for preset in PRESETS}
        for preset, card in self._shown.items():
            card.add_line(command_line(preset.server), "code", selectable=True)
            card.body.setContentsMargins(3 * GRID, 2 * GRID, 3 * GRID, 2 * GRID)
            card.add_buttons(self._add_buttons[preset])
        state.settings_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        for preset, card in self._shown.items():
            added = any(map(preset.is_run_by, self._state.config.mcp.values()))
            card.set_badge("Added" if added else "")
            self._add_buttons[preset].setVisible(not added)

    def _add_server(self, preset: ServerPreset) -> None:
        activity = self._shown[preset].activity
        # The new card moves the presets down, so a double click could end on another one.
        if not (activity.is_busy or self._just_added.isActive()):
            self._just_added.start()
            name = free_name(preset.name, self._state.config.mcp)
            activity.run("Adding…", self._state.link.call(SaveServer(name=name, server=preset.server)))

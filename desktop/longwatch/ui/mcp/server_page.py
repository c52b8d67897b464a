"""One server's page. It only puts the parts under their tabs."""

from collections.abc import Callable, Mapping
from typing import Final

from PySide6.QtWidgets import QRadioButton, QWidget

from longwatch.ui.kit.fields import Segments
from longwatch.ui.kit.layout import beside
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.log import Log
from longwatch.ui.mcp.overview import Overview
from longwatch.ui.mcp.prompts import Prompts
from longwatch.ui.mcp.resources import Resources
from longwatch.ui.mcp.server import Server
from longwatch.ui.mcp.tools import Tools

_TABS: Final[Mapping[str, Callable[[Theme, Server, Page], QWidget]]] = {
    "Overview": Overview,
    "Tools": Tools,
    "Resources": Resources,
    "Prompts": Prompts,
    "Log": Log,
}


class ServerPage(Page):
    def __init__(self, theme: Theme, server: Server) -> None:
        super().__init__(theme, server.name, back=True)
        self._theme, self._server = theme, server
        self._made: dict[str, QWidget] = {}
        self._tabs = Segments({name: name for name in _TABS}, "Overview")
        self.body.setSpacing(4 * GRID)
        self.body.addLayout(beside(self._tabs, None))
        self._tabs.changed.connect(self._show_tab)
        self.first_field = self._tabs.findChild(QRadioButton)
        server.removed.connect(self.left)
        self._show_tab()

    def _show_tab(self) -> None:
        chosen = self._tabs.value
        if chosen not in self._made:
            self._made[chosen] = _TABS[chosen](self._theme, self._server, self)
            self.body.addWidget(self._made[chosen], 1)
        for name, tab in self._made.items():
            tab.setVisible(name == chosen)

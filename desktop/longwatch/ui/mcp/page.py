"""Settings: the MCP servers, and how each is doing."""

from typing import Final

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent, QShowEvent

from longwatch.core import wording
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import icon_button, restyle
from longwatch.ui.kit.fields import Switch
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import beside, reveal, section
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.error_panel import ServerErrorPanel
from longwatch.ui.mcp.import_page import ImportPage
from longwatch.ui.mcp.presets import PresetCards
from longwatch.ui.mcp.server_form import ServerForm
from longwatch.ui.mcp.server_model import TRANSPORTS, ServerModel, server_badge
from longwatch.ui.mcp.server_page import ServerPage
from longwatch.ui.shell.state import State

_LEAD: Final = "Programs and services that give your chats more tools."
_FIRST_LEAD: Final = (
    f"{_LEAD} Import those that you have in Claude, Cursor, VS Code or another app, or pick one below."
)


class ServersPage(TitledPage):
    text_for_composer = Signal(str)

    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "MCP servers")
        self._theme, self._state = theme, state
        self._cards = CardList[str, _ServerCard](self._make_card)
        self._shown: dict[str, _ServerCard] = {}
        self._was_shown = False
        self._servers = section("Your servers", self._cards)
        add = self.page_button("Add a server", lambda: ServerForm(theme, state))
        self._import = self.page_button("Import…", lambda: ImportPage(theme, state))
        ways = beside(self._import, add, None)
        self.fill(ways, self._servers, section("Add with one click", PresetCards(theme, state)))
        state.settings_changed.connect(self._refresh)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        """Scroll to the first server with an error, which a user who comes from the status bar is after."""
        troubled = [card for card in self._shown.values() if card.server.has_error]
        if troubled and not self._was_shown:
            reveal(troubled[0])
        self._was_shown = True

    def _make_card(self, name: str) -> "_ServerCard":
        card = _ServerCard(self._theme, self._state, self, name)
        card.server.text_for_composer.connect(self.text_for_composer)
        return card

    def _refresh(self) -> None:
        before, self._shown = set(self._shown), dict(self._cards.show_keys(self._state.config.mcp))
        self._servers.setVisible(bool(self._shown))
        self.lead.put(_LEAD if self._shown else _FIRST_LEAD)
        restyle(self._import, "plain" if self._shown else "primary")
        if self._was_shown and (added := [name for name in self._shown if name not in before]):
            reveal(self._shown[added[0]])


class _ServerCard(Card):
    def __init__(self, theme: Theme, state: State, page: TitledPage, name: str) -> None:
        super().__init__(theme, "plug", name)
        self.setObjectName("server")
        self._theme, self._page = theme, page
        self.server = ServerModel(self, state, name)
        self._folder = self.add_line()
        self._switch = Switch(theme, f"Enable {name}", self._set_enabled)
        self.add_buttons(
            self._switch, icon_button(icon(theme, "chevron-right"), f"Open {name}", self._open_server_page)
        )
        self.body.insertWidget(1, ServerErrorPanel(theme, self.server, page))
        self.body.setContentsMargins(3 * GRID, 2 * GRID, 3 * GRID, 2 * GRID)
        self.server.changed.connect(self._refresh)
        self._refresh()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()  # Or the release would go elsewhere.

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.rect().contains(event.position().toPoint()):
            self._switch.setFocus()  # The new page takes the focus only from one that has it.
            self._open_server_page()

    def _open_server_page(self) -> None:
        self._page.opened.emit(ServerPage(self._theme, self.server))

    def _set_enabled(self, on: bool) -> None:
        self.activity.run("Saving…", self.server.set_enabled(on))

    def _refresh(self) -> None:
        config, reported = self.server.config, self.server.reported
        sign, colour, words = server_badge(reported)
        facts = [words]
        if reported.status == "connected":
            transport = reported.transport and TRANSPORTS[reported.transport]
            reached = " ".join(filter(None, [transport, reported.revision]))
            facts += [reached, wording.count(reported.tools, "tool"), wording.tokens(reported.tokens)]
        self.glyph.set_icon(sign, colour)
        self.detail.put(" · ".join(filter(None, facts)))
        self._folder.put(f"Only in {self.server.state.short_path(config.folder)}" if config.folder else "")
        self._switch.setChecked(config.enabled)

"""One MCP server's page, and its Overview and Log tabs."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QGridLayout, QRadioButton, QWidget

from longwatch.core import wording
from longwatch.core.config import Exposure
from longwatch.rpc.methods.mcp import ReadServerLog, RemoveServer, RestartServer, SignOut
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.cards import Card
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.fields import RadioCard, SegmentedControl, Switch
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, section, stack
from longwatch.ui.kit.log_view import LogView
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.error_panel import ServerErrorPanel
from longwatch.ui.mcp.prompts_tab import PromptsTab
from longwatch.ui.mcp.resources_tab import ResourcesTab
from longwatch.ui.mcp.server_form import ServerForm
from longwatch.ui.mcp.server_model import TRANSPORTS, ServerModel, command_line, server_badge
from longwatch.ui.mcp.sign_in import SignInPanel
from longwatch.ui.mcp.tools_tab import ToolsTab

_EXPOSURES: Final[Mapping[Exposure, tuple[str, str]]] = {
    "search": ("By search", "The model looks a tool up when it needs one. This keeps each request small."),
    "direct": ("Directly", "Every request lists each tool in full. It costs more, and suits small models."),
}


class OverviewTab(QWidget):
    """Shows a server's status and token cost, with the buttons that act on it."""

    def __init__(self, theme: Theme, server: ServerModel, page: TitledPage) -> None:
        super().__init__()
        self._server, self._page = server, page
        self._card = card = Card(theme, "plug", "")
        self._switch = Switch(theme, f"Enable {server.name}", self._set_enabled)
        self._restart = button("Restart", lambda: self._send_request("Restarting…", RestartServer))
        self._edit = page.page_button("Edit", lambda: ServerForm(theme, server.state, server))
        signing_in = SignInPanel(theme, server)
        self._sign_in = button("Sign in", signing_in.start)
        self._sign_out = button("Sign out", lambda: self._send_request("Signing out…", SignOut))
        self._details = _DetailsGrid()
        self._exposures = RadioCard(_EXPOSURES, self._save_exposure, gap=2 * GRID)
        trouble = ServerErrorPanel(theme, server, page)
        remove = button("Remove", self._ask_to_remove, "danger")
        buttons = beside(self._restart, self._edit, self._sign_in, self._sign_out, None, remove)
        card.add_buttons(self._switch)
        card.body.insertLayout(1, stack(trouble, self._details, buttons, signing_in, gap=3 * GRID))
        card.body.setSpacing(3 * GRID)
        offered = section("How the model gets the tools", self._exposures)
        self.setLayout(stack(card, offered, None, gap=4 * GRID))
        server.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        config, reported = self._server.config, self._server.reported
        sign, colour, words = server_badge(reported)
        connected, troubled = reported.status == "connected", self._server.has_error
        self._card.glyph.set_icon(sign, colour)
        self._card.title.put(words)
        self._card.detail.put(wording.one_line(reported.product, 120))
        self._switch.setChecked(config.enabled)
        self._exposures.radios[config.expose].setChecked(True)
        self._restart.setVisible(config.enabled and not troubled)
        self._edit.setVisible(not troubled)
        self._sign_in.setVisible(connected and bool(config.url) and not reported.signed_in)
        self._sign_out.setVisible(reported.signed_in)
        protocol = [
            reported.transport and TRANSPORTS[reported.transport],
            reported.revision and f"revision {reported.revision}",
        ]
        cost = f"About {wording.tokens(reported.tokens)} in each request to a model, used or not"
        folder = config.folder and self._server.state.short_path(config.folder)
        self._details.show_values(
            Command=command_line(config),
            Address=config.url or "",
            Folder=f"Only for chats in {folder}" if folder else "",
            Sandbox="It runs in the sandbox" if config.sandbox else "",
            Protocol=", ".join(filter(None, protocol)),
            Offers=self._describe_contents() if connected else "",
            Cost=cost if connected else "",
        )

    def _describe_contents(self) -> str:
        reported = self._server.reported
        prompts = wording.count(reported.prompts, "prompt") if reported.prompts else ""
        resources = "resources" if reported.has_resources else ""
        return ", ".join(filter(None, [wording.count(reported.tools, "tool"), prompts, resources]))

    def _send_request(self, doing: str, method: type[RestartServer | SignOut]) -> None:
        self._card.activity.run(doing, self._server.link.call(method(name=self._server.name)))

    def _set_enabled(self, on: bool) -> None:
        self._card.activity.run("Saving…", self._server.set_enabled(on))

    def _save_exposure(self, way: Exposure) -> None:
        saving = self._server.edit_config(lambda config: config.but(expose=way))
        self._page.activity.run_or_revert("Saving…", saving, self._refresh)

    def _ask_to_remove(self) -> None:
        name = self._server.name
        text = (
            "It is stopped, and its settings, secrets and sign-in are forgotten. To keep them, switch it off."
        )
        self._card.confirm_and_send(f"Remove {name}?", text, self._server.link, RemoveServer(name=name))


class _DetailsGrid(QWidget):
    """Captions with their values. A row with no value is hidden."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, tuple[QWidget, WrappedText]] = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(7 * GRID, 0, 0, 0)
        self._grid.setHorizontalSpacing(4 * GRID)
        self._grid.setVerticalSpacing(GRID)
        self._grid.setColumnStretch(1, 1)

    def show_values(self, **facts: str) -> None:
        for caption, fact in facts.items():
            if caption not in self._rows:
                self._rows[caption] = label(caption, "muted"), WrappedText(selectable=True)
                self._rows[caption][1].setProperty("servers", "fact")
                self._grid.addWidget(self._rows[caption][0], len(self._rows), 0, Qt.AlignmentFlag.AlignTop)
                self._grid.addWidget(self._rows[caption][1], len(self._rows), 1)
            name, value = self._rows[caption]
            name.setVisible(bool(fact))
            value.put(fact)


_MOST_CHARACTERS: Final = 500_000
_PAUSE_SECONDS: Final = 0.2
"""The pause between reads of the log, so that a noisy server cannot keep the window busy."""


class LogTab(QWidget):
    """Shows the server's stderr and log messages. It reads them only while it is visible."""

    def __init__(self, theme: Theme, server: ServerModel, page: TitledPage) -> None:
        super().__init__()
        self._server = server
        self._tasks = Tasks(self, page.activity.fail)
        self._end: int | None = None
        self._text = LogView("Server log", "The server has written nothing yet.")
        about = WrappedText("Its stderr and log messages, live.", "muted")
        copy = button("Copy", lambda: page.activity.copy(self._text.toPlainText()))
        self.setLayout(stack(beside(Stretch(about), self._text.latest, copy), self._text))
        server.changed.connect(self._start_polling)
        server.state.link_changed.connect(self._read_from_start)

    def showEvent(self, event: QShowEvent) -> None:
        self._start_polling()

    def hideEvent(self, event: QHideEvent) -> None:
        self._tasks.cancel()

    def _read_from_start(self) -> None:
        """Read the log anew, since a new runtime counts its positions from zero."""
        self._tasks.cancel()
        self._end = None
        self._start_polling()

    def _start_polling(self) -> None:
        if self.isVisible() and not self._tasks.is_busy and self._server.link.state is LinkState.CONNECTED:
            self._tasks.start(self._poll_log())

    async def _poll_log(self) -> None:
        while True:
            log = await self._server.link.call(ReadServerLog(server=self._server.name, after=self._end))
            if self._end is None:
                self._text.clear()
            self._end = log.end
            self._text.add(printable(log.text), _MOST_CHARACTERS)
            await asyncio.sleep(_PAUSE_SECONDS)


_TABS: Final[Mapping[str, Callable[[Theme, ServerModel, TitledPage], QWidget]]] = {
    "Overview": OverviewTab,
    "Tools": ToolsTab,
    "Resources": ResourcesTab,
    "Prompts": PromptsTab,
    "Log": LogTab,
}


class ServerPage(TitledPage):
    def __init__(self, theme: Theme, server: ServerModel) -> None:
        super().__init__(theme, server.name, back=True)
        self._theme, self._server = theme, server
        self._built_tabs: dict[str, QWidget] = {}
        self._tabs = SegmentedControl({name: name for name in _TABS}, "Overview")
        self.body.setSpacing(4 * GRID)
        self.body.addLayout(beside(self._tabs, None))
        self._tabs.changed.connect(self._show_tab)
        self.first_field = self._tabs.findChild(QRadioButton)
        server.removed.connect(self.left)
        self._show_tab()

    def _show_tab(self) -> None:
        chosen = self._tabs.value
        if chosen not in self._built_tabs:
            self._built_tabs[chosen] = _TABS[chosen](self._theme, self._server, self)
            self.body.addWidget(self._built_tabs[chosen], 1)
        for name, tab in self._built_tabs.items():
            tab.setVisible(name == chosen)

"""How a server is doing, what it costs, and what can be done with it."""

from collections.abc import Mapping
from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QRadioButton, QWidget

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.rpc.methods.mcp import RemoveServer, RestartServer, SignOut
from longwatch.ui.kit.cards import Card
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.layout import Text, beside, section, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.switch import Switch
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.form import ServerForm
from longwatch.ui.mcp.server import Server
from longwatch.ui.mcp.sign_in import SigningIn
from longwatch.ui.mcp.standing import TRANSPORTS, standing
from longwatch.ui.mcp.text import command_line
from longwatch.ui.mcp.trouble import Trouble

_EXPOSURES: Final[Mapping[str, tuple[str, str]]] = {
    "search": ("By search", "The model looks a tool up when it needs one. This keeps each request small."),
    "direct": ("Directly", "Every request lists each tool in full. It costs more, and suits small models."),
}


class Overview(QWidget):
    def __init__(self, theme: Theme, server: Server, page: Page) -> None:
        super().__init__()
        self._server, self._page = server, page
        self._card = card = Card(theme, "plug", "")
        self._switch = Switch(theme, f"Enable {server.name}", self._enable)
        self._restart = button("Restart", lambda: self._send("Restarting…", RestartServer))
        self._edit = button("Edit", lambda: page.opened.emit(ServerForm(theme, server.state, server)))
        signing_in = SigningIn(theme, server)
        self._sign_in = button("Sign in", signing_in.start)
        self._sign_out = button("Sign out", lambda: self._send("Signing out…", SignOut))
        self._facts = _Facts()
        self._exposures = {way: QRadioButton(name) for way, (name, _) in _EXPOSURES.items()}
        trouble = Trouble(theme, server, page)
        remove = button("Remove", self._remove, "danger")
        buttons = beside(self._restart, self._edit, self._sign_in, self._sign_out, None, remove)
        card.offer(self._switch)
        card.body.insertLayout(1, stack(trouble, self._facts, buttons, signing_in, gap=3 * GRID))
        card.body.setSpacing(3 * GRID)
        offered = section("How the model gets the tools", self._exposure_box())
        self.setLayout(stack(card, offered, None, gap=4 * GRID))
        server.changed.connect(self._refresh)
        self._refresh()

    def _exposure_box(self) -> QFrame:
        box, ways = QFrame(), stack()
        box.setProperty("setup", "card")
        box.setLayout(ways)
        ways.setContentsMargins(*(3 * GRID,) * 4)
        for way, radio in self._exposures.items():
            meaning = Text(_EXPOSURES[way][1], "muted")
            meaning.setContentsMargins(7 * GRID, 0, 0, 0)
            radio.setAccessibleDescription(meaning.plain)
            radio.clicked.connect(self._choose_exposure)
            ways.addLayout(stack(radio, meaning, gap=GRID // 2))
        return box

    def _refresh(self) -> None:
        config, now = self._server.config, self._server.now
        words, sign, colour = standing(now)
        connected, troubled = now.status == "connected", self._server.troubled
        self._card.glyph.change(sign, colour)
        self._card.title.put(words)
        self._card.detail.put(wording.one_line(now.product, 120))
        self._switch.setChecked(config.enabled)
        self._exposures[config.expose].setChecked(True)
        self._restart.setVisible(config.enabled and not troubled)
        self._edit.setVisible(not troubled)
        self._sign_in.setVisible(connected and bool(config.url) and not now.signed_in)
        self._sign_out.setVisible(now.signed_in)
        protocol = [now.transport and TRANSPORTS[now.transport], now.revision and f"revision {now.revision}"]
        cost = f"About {wording.tokens(now.tokens)} in each request to a model, used or not"
        self._facts.put(
            Command=command_line(config),
            Address=config.url or "",
            Folder=f"Only for chats in {self._server.state.short_path(config.folder)}"
            if config.folder
            else "",
            Sandbox="It runs in the sandbox" if config.sandbox else "",
            Protocol=", ".join(filter(None, protocol)),
            Offers=self._offers() if connected else "",
            Cost=cost if connected else "",
        )

    def _offers(self) -> str:
        now = self._server.now
        prompts = wording.count(now.prompts, "prompt") if now.prompts else ""
        resources = "resources" if now.has_resources else ""
        return ", ".join(filter(None, [wording.count(now.tools, "tool"), prompts, resources]))

    def _send(self, doing: str, method: type[RestartServer | SignOut]) -> None:
        self._card.activity.run(doing, self._server.link.call(method(name=self._server.name)))

    def _enable(self, on: bool) -> None:
        self._card.activity.run("Saving…", self._server.change(lambda config: config.but(enabled=on)))

    def _choose_exposure(self) -> None:
        way = next(way for way, radio in self._exposures.items() if radio.isChecked())
        self._page.activity.run("Saving…", self._expose(way))

    async def _expose(self, way: str) -> None:
        try:
            await self._server.change(lambda config: config.but(expose=way))
        except UserError:
            self._refresh()
            raise

    def _remove(self) -> None:
        name = self._server.name
        text = (
            "It is stopped, and its settings, secrets and sign-in are forgotten. To keep them, switch it off."
        )
        self._card.ask_then(f"Remove {name}?", text, "Remove", self._server.link, RemoveServer(name=name))


class _Facts(QWidget):
    """Captions with their values. One with no value takes no room."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, tuple[QWidget, Text]] = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(7 * GRID, 0, 0, 0)
        self._grid.setHorizontalSpacing(4 * GRID)
        self._grid.setVerticalSpacing(GRID)
        self._grid.setColumnStretch(1, 1)

    def put(self, **facts: str) -> None:
        for caption, fact in facts.items():
            if caption not in self._rows:
                self._rows[caption] = label(caption, "muted"), Text(selectable=True)
                self._rows[caption][1].setProperty("servers", "fact")
                self._grid.addWidget(self._rows[caption][0], len(self._rows), 0, Qt.AlignmentFlag.AlignTop)
                self._grid.addWidget(self._rows[caption][1], len(self._rows), 1)
            name, value = self._rows[caption]
            name.setVisible(bool(fact))
            value.put(fact)

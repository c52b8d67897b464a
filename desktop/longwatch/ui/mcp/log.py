"""What a server writes to stderr and to its log, as it comes."""

import asyncio
from typing import Final

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from longwatch.rpc.link import LinkState
from longwatch.rpc.methods.mcp import ReadServerLog
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.layout import Text, beside, stack
from longwatch.ui.kit.log_view import LogView
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.mcp.server import Server
from longwatch.ui.transcript.exact import printable

_MOST_CHARACTERS: Final = 500_000
_PAUSE_SECONDS: Final = 0.2
"""However much a server writes, the window has time for other things."""


class Log(QWidget):
    """It listens only while it is in view."""

    def __init__(self, theme: Theme, server: Server, page: Page) -> None:
        super().__init__()
        self._server, self._activity = server, page.activity
        self._tasks = Tasks(self, page.activity.fail)
        self._end: int | None = None
        self._text = LogView("Server log", "The server has written nothing yet.")
        about = Text("Its stderr and log messages, live.", "muted")
        top = beside(about, self._text.latest, button("Copy", self._copy))
        top.setStretchFactor(about, 1)
        self.setLayout(stack(top, self._text))
        server.changed.connect(self._listen)
        server.state.link_changed.connect(self._begin_again)

    def showEvent(self, event: QShowEvent) -> None:
        self._listen()

    def hideEvent(self, event: QHideEvent) -> None:
        self._tasks.cancel()

    def _begin_again(self) -> None:
        """A new runtime counts from the start."""
        self._tasks.cancel()
        self._end = None
        self._listen()

    def _listen(self) -> None:
        if self.isVisible() and not self._tasks.busy and self._server.link.state is LinkState.CONNECTED:
            self._tasks.start(self._read())

    async def _read(self) -> None:
        while True:
            log = await self._server.link.call(ReadServerLog(server=self._server.name, after=self._end))
            if self._end is None:
                self._text.clear()
            self._end = log.end
            self._text.add(printable(log.text), _MOST_CHARACTERS)
            await asyncio.sleep(_PAUSE_SECONDS)

    def _copy(self) -> None:
        self._text.copy_all()
        self._activity.succeed("Copied.")

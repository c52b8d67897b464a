"""Fetches one terminal's screen and sends it keys. One view is fetched at a time, so output cannot flood."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Final

from PySide6.QtCore import QObject, Signal

from longwatch.core.errors import UserError
from longwatch.core.terminals import Point, View
from longwatch.rpc.client import Disconnected
from longwatch.rpc.methods import terminals as rpc
from longwatch.rpc.reconnecting_link import Link, LinkState
from longwatch.ui.kit.tasks import Tasks

_FRAME_SECONDS: Final = 1 / 40
_RETRY_SECONDS: Final = 0.5


class ScreenFeed(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, link: Link, run: str, show_error: Callable[[str], None]) -> None:
        super().__init__(parent)
        self.view: View | None = None
        self.top: int | None = None
        """The number of the first row in sight, or None to follow the end."""
        self._link, self._run = link, run
        self._size = (80, 24)
        self._resized = False
        self._needs_fetch = asyncio.Event()
        self._tasks = Tasks(self, show_error)
        self._tasks.start(self._fetch_views_forever())

    @property
    def is_live(self) -> bool:
        return self.view is None or self.view.cursor is not None

    def resize(self, columns: int, rows: int) -> None:
        self._size, self._resized = (columns, rows), True
        self._needs_fetch.set()

    def scroll_to(self, top: int | None) -> None:
        if top != self.top:
            self.top = top
            self._needs_fetch.set()

    def type(self, keys: str, *, pasted: bool = False) -> None:
        """Send keys to the program. While the runtime is away they are dropped, never queued."""
        if keys and self.is_live and self._link.state is LinkState.CONNECTED:
            self.scroll_to(None)
            self._tasks.start(self._link.call(rpc.TypeInTerminal(run=self._run, keys=keys, pasted=pasted)))

    async def fetch_text(self, start: Point | None = None, end: Point | None = None) -> str:
        """Fetch the terminal's output between two points as plain text."""
        return (await self._link.call(rpc.ReadTerminal(run=self._run, start=start, end=end))).text

    async def _fetch_views_forever(self) -> None:
        waiting: asyncio.Task[object] | None = None
        while await self._needs_fetch.wait():
            self._needs_fetch.clear()
            try:
                self.view = await self._fetch_view()
            except UserError as error:
                if self._link.state is LinkState.CONNECTED and not isinstance(error, Disconnected):
                    raise
                await asyncio.sleep(_RETRY_SECONDS)  # The window says that the runtime is down.
                self._needs_fetch.set()
                continue
            self.changed.emit()
            if self.is_live and (waiting is None or waiting.done()):
                waiting = self._tasks.start(self._await_change(self.view.version))
            await asyncio.sleep(_FRAME_SECONDS)

    async def _fetch_view(self) -> View:
        columns, rows = self._size
        if self._resized:
            self._resized = False
            await self._link.call(rpc.ResizeTerminal(run=self._run, columns=columns, rows=rows))
        return await self._link.call(rpc.ViewTerminal(run=self._run, height=rows, top=self.top))

    async def _await_change(self, version: int) -> None:
        with contextlib.suppress(UserError):  # The next fetch hits the same error and handles it.
            while not await self._link.call(rpc.AwaitTerminal(run=self._run, version=version)):
                pass
        self._needs_fetch.set()


def cursor_key(letter: str, *, application: bool) -> str:
    """Return the escape sequence that a cursor key sends."""
    return f"\x1bO{letter}" if application else f"\x1b[{letter}"

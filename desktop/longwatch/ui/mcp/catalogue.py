"""All that a server offers of one kind, kept up to date, with a filter."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QWidget

from longwatch.rpc.requests import Request
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.fields import Finder, named
from longwatch.ui.kit.layout import Text, beside, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import Theme
from longwatch.ui.mcp.rows import Row, Rows
from longwatch.ui.mcp.server import Server

T = TypeVar("T")


class Catalogue(QWidget, Generic[T]):
    """A subclass says what a thing's row holds, and which page it leads to."""

    def __init__(
        self, theme: Theme, server: Server, page: Page, things: str, listing: Request[tuple[T, ...]]
    ) -> None:
        super().__init__()
        self.theme, self.server = theme, server
        self._page, self._things, self._listing = page, things, listing
        self._all: Sequence[T] | None = None
        self._version: int | None = None
        self._fetching = Activity(theme)
        self.list = Rows(theme, things.capitalize())
        self.filter = named(Finder(self.list), f"Filter {things}")
        self.filter.setPlaceholderText(f"Filter {things}")
        self.bar = beside(self.filter)
        self._empty = Text(look="muted")
        self._empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.list.viewport().setLayout(stack(self._empty))
        self.setLayout(stack(self.bar, self._fetching, self.list))
        self.filter.textChanged.connect(self._fill)
        self.filter.returnPressed.connect(self.list.open_current)
        self.list.opened.connect(self._open)
        server.changed.connect(self._follow)
        QShortcut(QKeySequence.StandardKey.Find, self, self.filter.setFocus)

    def row(self, thing: T) -> Row:
        raise NotImplementedError

    def page(self, thing: T) -> Page:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self._follow()

    def _follow(self) -> None:
        now = self.server.now
        if now.status != "connected":
            self._fetching.cancel()
            self._all = self._version = None
        elif self.isVisible() and now.version != self._version and not self._fetching.busy:
            self._fetching.run(f"Listing the {self._things}…", self._fetch())
        self._fill()

    async def _fetch(self) -> None:
        while (version := self.server.now.version) != self._version:
            self._all, self._version = await self.server.link.call(self._listing), version
            self._fill()

    def _fill(self) -> None:
        wanted = self.filter.text().casefold().split()
        rows = map(self.row, self._all or ())
        self.list.put([row for row in rows if _holds(row, wanted)])
        self._empty.put("" if self.list.rows else self._why_empty())

    def _why_empty(self) -> str:
        if self.server.now.status != "connected":
            return f"Its {self._things} show here once the server is connected."
        if self._all is None:
            return ""
        return f"No {self._things} match." if self._all else f"This server offers no {self._things}."

    def _open(self, key: str) -> None:
        thing = next(thing for thing in self._all or () if self.row(thing).key == key)
        self._page.opened.emit(self.page(thing))


def _holds(row: Row, words: Sequence[str]) -> bool:
    text = f"{row.key} {row.title} {row.detail}".casefold()
    return all(word in text for word in words)

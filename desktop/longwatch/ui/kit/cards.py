"""A card with a title and buttons, and a list that keeps one card for each item."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from longwatch.rpc.reconnecting_link import Link
from longwatch.rpc.requests import Request
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.controls import LabelLook, button, label
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, dispose, show_part, stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme


class Card(QFrame):
    """An icon, a title over a line of detail, and buttons. What the buttons start reports below them."""

    def __init__(self, theme: Theme, icon: str, title: str, detail: str = "", colour: str = "muted") -> None:
        super().__init__()
        self.setProperty("setup", "card")
        self.glyph = Glyph(theme, icon, colour)
        self.title = WrappedText(title, "strong")
        self.detail = WrappedText(detail, "muted")
        self.activity = RequestStatus(theme)
        self.tasks = Tasks(self, self.activity.fail)
        self._badge = label()
        self._badge.setProperty("setup", "badge")
        self._badge.hide()
        self.lines = stack(self.title, self.detail, gap=GRID // 2)
        self._buttons = beside(gap=GRID)
        head = beside(self.glyph, Stretch(self.lines), self._badge, self._buttons, gap=3 * GRID)
        head.setAlignment(self._badge, Qt.AlignmentFlag.AlignVCenter)
        self.body = stack(head, self.activity, margins=(3 * GRID,) * 4)
        self.setLayout(self.body)

    def add_buttons(self, *buttons: QWidget) -> None:
        for each in buttons:
            if isinstance(each, QPushButton):
                each.setAccessibleName(f"{each.text()}: {self.title.plain}")
            self._buttons.addWidget(each)

    def add_request_button(self, text: str, doing: str, link: Link, request: Request[Any]) -> None:
        """Add a button that sends `request` to the runtime, and shows `doing` while it waits."""
        self.add_buttons(button(text, lambda: self.activity.run(doing, link.call(request))))

    def add_line(self, text: str = "", look: LabelLook = "muted", *, selectable: bool = False) -> WrappedText:
        """Add a line of text under the detail, and return it."""
        line = WrappedText(text, look, selectable=selectable)
        self.lines.addWidget(line)
        return line

    def set_badge(self, badge: str) -> None:
        self._badge.setText(badge)
        self._badge.setVisible(bool(badge))

    def confirm_and_send(
        self, title: str, text: str, link: Link, request: Request[Any], action: str = "Remove"
    ) -> None:
        """Send a request that cannot be undone, if the user confirms it."""

        async def ask() -> None:
            if await confirm(self.window(), title, text, action, danger=True):
                self.activity.run("Removing…", link.call(request))

        self.tasks.start(ask())


K = TypeVar("K")
C = TypeVar("C", bound=Card)


class CardList(QWidget, Generic[K, C]):
    """A list with one card for each key. Cards are reused, so a refresh keeps their focus and errors."""

    def __init__(self, make: Callable[[K], C], empty: str = "") -> None:
        super().__init__()
        self._make = make
        self._cards: dict[K, C] = {}
        self._empty = WrappedText.placeholder(empty)
        self._column = stack(self._empty)
        self.setLayout(self._column)

    def show_keys(self, keys: Iterable[K]) -> dict[K, C]:
        """Show the cards of just these keys, in this order, and return them."""
        old = self._cards
        self._cards = {key: old.pop(key, None) or self._make(key) for key in dict.fromkeys(keys)}
        for gone in old.values():
            self._column.removeWidget(gone)
            dispose(gone)
        for index, card in enumerate(self._cards.values()):
            if self._column.indexOf(card) != index:
                self._column.removeWidget(card)
                self._column.insertWidget(index, card)
        self._empty.setVisible(not self._cards and bool(self._empty.text()))
        show_part(self, bool(self._cards or self._empty.text()))
        return self._cards

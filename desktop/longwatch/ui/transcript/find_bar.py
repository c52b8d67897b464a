"""Find in chat: the search bar, and the search that highlights matches and scrolls to them."""

import asyncio
import time
from bisect import bisect_left
from typing import Final, NamedTuple

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from longwatch.core.search import occurrences
from longwatch.ui.kit.controls import has_focus_within, icon_button, label
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import Stretch, beside
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.transcript.markdown_inline import shown_text
from longwatch.ui.transcript.row_view import RowContext
from longwatch.ui.transcript.rows import RowKey, RowPart, TextRow
from longwatch.ui.transcript.scroller import Scroller
from longwatch.ui.transcript.selection import END, Caret, Selection
from longwatch.ui.transcript.text_view import TextView

_SLICE_SECONDS: Final = 0.01
_PAUSE_SECONDS: Final = 0.25
"""Between searches of a chat that keeps changing."""


class TextMatch(NamedTuple):
    key: RowKey
    start: int
    stop: int


class ChatFinder(QObject):
    """Searches the text as it is displayed, so `bold word` matches `**bold** word`."""

    changed = Signal()

    def __init__(self, scroller: Scroller, context: RowContext) -> None:
        super().__init__(scroller)
        self.matches: list[TextMatch] = []
        self.current: TextMatch | None = None
        self.complete = True
        """False while there may be more matches than those in `matches`."""
        self._scroller, self._context, self._conversation = scroller, context, context.conversation
        self._model = context.conversation.model
        self._query = ""
        self._texts: dict[RowKey, tuple[TextRow, str]] = {}
        self._stale = asyncio.Event()
        self._work: asyncio.Task[object] | None = None
        self._conversation.changed.connect(self._stale.set)

    @property
    def current_index(self) -> int:
        return bisect_left(self.matches, self.current) if self.current else 0

    def search(self, text: str) -> None:
        """Start highlighting all matches of `text`. Empty text clears the highlights."""
        if self._work:
            self._work.cancel()
        self._query, self.current, self.complete = text, None, not text
        self._set_matches({})
        if text:
            self._work = self._conversation.tasks.start(self._search_continuously())
        else:
            self._texts.clear()

    def move_by(self, by: int) -> None:
        """Go that many matches forward or back, wrapping round."""
        if self.matches:
            self._go_to_match(self.matches[(self.current_index + by) % len(self.matches)])

    def highlight_in_message(self, number: int, text: str) -> None:
        """Highlight text in a message, or all of the message if only its source has it, as in a link."""
        self.search("")
        self._work = self._conversation.tasks.start(self._highlight_in_message(number, text))

    async def _highlight_in_message(self, number: int, text: str) -> None:
        await self._conversation.load_older_until(lambda: self._model.first <= number)
        body, calls = RowKey(number, RowPart.BODY), RowKey(number, RowPart.CALLS)
        for row in self._model.rows[self._model.rows.find(body) : self._model.rows.find(calls)]:
            if isinstance(row, TextRow) and (places := occurrences(text, self._text_of(row))):
                self._set_matches({row.key: places})
                self._go_to_match(self.matches[0])
                return
        self._context.selection = Selection(Caret(body, 0), Caret(RowKey(number, RowPart.BODY, END), 0))
        self._scroller.scroll_to(self._model.row_key_of(number), -self._scroller.height() // 3)
        self._scroller.update()

    async def _search_continuously(self) -> None:
        """Search the loaded rows, so that a near match shows at once, then all history, then each change."""
        await self._conversation.loaded.wait()
        await self._find_matches()
        await self._conversation.load_older_until(lambda: False)
        while True:
            if self._stale.is_set():
                await self._find_matches()
            await self._stale.wait()
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _find_matches(self) -> None:
        self._stale.clear()
        whole = self._model.first == 1
        found: dict[RowKey, list[range]] = {}
        yielded_at = time.monotonic()
        for row in list(self._model.rows):
            if isinstance(row, TextRow) and (places := occurrences(self._query, self._text_of(row))):
                found[row.key] = places
            if time.monotonic() - yielded_at > _SLICE_SECONDS:
                await asyncio.sleep(0.001)
                yielded_at = time.monotonic()
        self.complete = whole
        self._set_matches(found)
        if self.matches and not self.current:
            self._go_to_match(self._last_match_in_or_above_view())

    def _last_match_in_or_above_view(self) -> TextMatch:
        in_sight = [view.row.key for view in self._scroller.shown if view.y() < self._scroller.height()]
        below = bisect_left(self.matches, TextMatch(max(in_sight, default=RowKey(END)), END, END))
        return self.matches[max(below - 1, 0)]

    def _text_of(self, row: TextRow) -> str:
        known, text = self._texts.get(row.key, (None, ""))
        if known is not row:
            self._texts[row.key] = row, (text := shown_text(row.block))
        return text

    def _set_matches(self, found: dict[RowKey, list[range]]) -> None:
        self._context.found = found
        self.matches = [TextMatch(key, at.start, at.stop) for key, places in found.items() for at in places]
        if self.current and self.matches:  # It may have been folded away.
            self.current = self.matches[min(self.current_index, len(self.matches) - 1)]
        self._scroller.update()
        self.changed.emit()

    def _go_to_match(self, match: TextMatch) -> None:
        self.current, scroller = match, self._scroller
        self._context.selection = Selection(Caret(match.key, match.start), Caret(match.key, match.stop))
        in_reach = scroller.view_of(match.key) in scroller.shown
        if not in_reach:
            scroller.scroll_to(match.key, 0)
            scroller.lay_out()
        if isinstance(view := scroller.view_of(match.key), TextView):
            line = view.line_of(match.start)
            if not (in_reach and 0 <= view.y() + line.start < view.y() + line.stop <= scroller.height()):
                scroller.scroll_to(match.key, line.start - scroller.height() // 3)
                scroller.lay_out()
        scroller.update()
        self.changed.emit()


class FindBar(QFrame):
    closed = Signal()

    def __init__(self, parent: QWidget, theme: Theme, finder: ChatFinder) -> None:
        super().__init__(parent)
        self.setObjectName("findBar")
        self._finder = finder
        self._field = named(QLineEdit(placeholderText="Find in this chat"), "Find in this chat")
        self._field.addAction(icon(theme, "search"), QLineEdit.ActionPosition.LeadingPosition)
        self._field.setMaximumWidth(80 * GRID)
        self._count = label(look="muted")
        self._step_buttons = (
            icon_button(icon(theme, "arrow-up"), "Previous match (Shift+Enter)", lambda: finder.move_by(-1)),
            icon_button(icon(theme, "arrow-down"), "Next match (Enter)", lambda: finder.move_by(1)),
        )
        close = icon_button(icon(theme, "x"), "Close (Esc)", self.dismiss)
        self._count.setContentsMargins(GRID, 0, 0, 0)
        parts = (Stretch(self._field, 100), *self._step_buttons, self._count, None, close)
        self.setLayout(beside(*parts, gap=GRID, margins=(3 * GRID, 2 * GRID, 3 * GRID, 2 * GRID)))
        for each in (*self._step_buttons, close):
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._field.textEdited.connect(finder.search)
        finder.changed.connect(self._show_count)

    def open(self, selected: str) -> None:
        """Show the bar and search for the selected words, or else for the last query."""
        if self.isHidden():
            if selected.strip() and "\n" not in selected:
                self._field.setText(selected)
            self.show()
            self._finder.search(self._field.text())
        self._field.setFocus()
        self._field.selectAll()

    def dismiss(self) -> None:
        if not self.isHidden():
            self._finder.search("")
            if has_focus_within(self) and (transcript := self.parentWidget()):
                transcript.setFocus()  # Qt would pass it to the next widget, which may be an Allow button.
            self.hide()
            self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        match event.key():
            case Qt.Key.Key_Escape:
                self.dismiss()
            case Qt.Key.Key_Return | Qt.Key.Key_Enter:
                self._finder.move_by(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
            case Qt.Key.Key_Up | Qt.Key.Key_Down:
                self._finder.move_by(-1 if event.key() == Qt.Key.Key_Up else 1)
            case _:
                super().keyPressEvent(event)

    def _show_count(self) -> None:
        finder = self._finder
        if finder.matches:
            count = f"{finder.current_index + 1:,} of {len(finder.matches):,}"
            count += "" if finder.complete else " so far"
        else:
            count = "No matches" if finder.complete else "Looking…"
        self._count.setText(count if self._field.text() else "")
        for step in self._step_buttons:
            step.setEnabled(bool(finder.matches))

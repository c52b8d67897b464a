"""The transcript widget of one chat: its scroll bar, keys, context menu and scroll position."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import (
    QContextMenuEvent,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QMenu, QScrollBar, QWidget

from longwatch.core.messages import Reply
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.controls import icon_button, literal
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_drafts import FormDrafts
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.transcript import rows
from longwatch.ui.transcript.block_views import BLOCK_VIEWS
from longwatch.ui.transcript.conversation import Conversation
from longwatch.ui.transcript.find_bar import ChatFinder, FindBar
from longwatch.ui.transcript.message_views import UNDO_SINCE, ActionsView, EditorView, FoldView, usage_line
from longwatch.ui.transcript.mouse_selection import MouseSelector
from longwatch.ui.transcript.prompt_cards import ApprovalCard, ClosedCard, PromptCard, QuestionCard
from longwatch.ui.transcript.row_view import RowContext
from longwatch.ui.transcript.rows import PromptRow, RowKey, TextRow, TranscriptRow
from longwatch.ui.transcript.run_notices import NoticeView, WorkingView
from longwatch.ui.transcript.scroller import Scroller, View
from longwatch.ui.transcript.tool_card import ToolCard

Position: TypeAlias = tuple[int, int]
"""An event's number and an offset into it in pixels, where each of its rows counts as `_ROW_PIXELS`."""

_ROW_PIXELS: Final = 1 << 14
_LINE: Final = 6 * GRID
_BAR_STEPS: Final = 100
_USUAL_ROW: Final = 12 * GRID
_READ_AHEAD_ROWS: Final = 30

_VIEWS: Final[Mapping[type[TranscriptRow], type[View]]] = {
    rows.ActionsRow: ActionsView,
    rows.CallRow: ToolCard,
    rows.EditorRow: EditorView,
    rows.NoticeRow: NoticeView,
    rows.FoldRow: FoldView,
    rows.PromptRow: ClosedCard,
    rows.WorkingRow: WorkingView,
}


class RowCard(NamedTuple):
    """A feature's widget, and which rows it draws."""

    kind: type[TranscriptRow]
    view: type[View]
    shows: Callable[[Any], object]


class Transcript(QWidget):
    def __init__(
        self,
        theme: Theme,
        link: Link,
        chat: str,
        navigator: Navigator,
        cards: Sequence[RowCard],
        position: Position | None,
        drafts: FormDrafts,
    ) -> None:
        super().__init__()
        self.conversation = Conversation(self, link, chat)
        self._model, self._cards = self.conversation.model, cards
        self._context = RowContext(self, theme, self.conversation, navigator, drafts)
        self.scroller = named(Scroller(self, self._model, self._make_view), "Transcript")
        self.setFocusProxy(self.scroller)
        self._selector = MouseSelector(self.scroller, self._context)
        self._finder = ChatFinder(self.scroller, self._context)
        self._find_bar: FindBar | None = None
        # Both float over the list, so that the column stays where the composer's is.
        self._bar = named(QScrollBar(Qt.Orientation.Vertical, self), "Transcript position")
        self._bar.hide()
        self._to_end = icon_button(icon(theme, "arrow-down", "text"), "Go to the end", self.scroll_to_end)
        self._to_end.setParent(self)
        self._to_end.setObjectName("toEnd")
        self._to_end.setFixedSize(8 * GRID, 8 * GRID)
        self._to_end.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._to_end.hide()

        self.conversation.changed.connect(self.scroller.refresh)
        self.conversation.retried.connect(self.scroll_to_end)
        self._context.unfolding.connect(self.scroller.stop_following)
        self._context.focus_given.connect(self.scroller.scroll_to_focus, Qt.ConnectionType.QueuedConnection)
        self.scroller.laid_out.connect(self._sync_scroll_bar)
        self._bar.actionTriggered.connect(self._scroll_to_slider)
        self._bar.sliderReleased.connect(self.scroller.refresh)
        theme.changed.connect(self.scroller.rebuild_views)

        self._restoring_to = position
        if position:
            self.conversation.tasks.start(self._restore_position())

    def scroll_position(self) -> Position | None:
        """The scroll position, or None at the end."""
        if self._restoring_to or self.scroller.following:
            return self._restoring_to
        key, offset = self.scroller.anchor
        rows_before = self._model.rows.find(key) - self._model.rows.find(RowKey(key.event))
        return key.event, rows_before * _ROW_PIXELS + min(max(offset, 0), _ROW_PIXELS - 1)

    def scroll_to_end(self) -> None:
        self._restoring_to = None
        self.scroller.scroll_to_end()

    def show_prompt(self, prompt_id: str) -> None:
        self._restoring_to = None
        self.conversation.tasks.start(self._scroll_to_and_focus_prompt(prompt_id))

    def show_event(self, number: int) -> None:
        self._restoring_to = None
        self.conversation.tasks.start(self._load_and_scroll_to_event(number))

    def highlight_in_message(self, number: int, text: str) -> None:
        self._restoring_to = None
        if self._find_bar:
            self._find_bar.dismiss()
        self._finder.highlight_in_message(number, text)

    def open_find_bar(self) -> None:
        if not self._find_bar:
            self._find_bar = FindBar(self, self._context.theme, self._finder)
            self._find_bar.closed.connect(self._position_children)
        self._find_bar.open(self._selector.text())
        self._position_children()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._position_children()

    def leaveEvent(self, event: QEvent) -> None:
        self._context.set_hovered_event(None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        lines = event.angleDelta().y() / 120 * QApplication.wheelScrollLines()
        self.scroller.scroll_by(-(event.pixelDelta().y() or round(lines * _LINE)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        page = self.height() - 2 * _LINE
        steps: dict[int, int] = {
            Qt.Key.Key_Up: -2 * _LINE,
            Qt.Key.Key_Down: 2 * _LINE,
            Qt.Key.Key_PageUp: -page,
            Qt.Key.Key_PageDown: page,
        }
        if event.matches(QKeySequence.StandardKey.Copy):
            self._selector.copy()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self._selector.select_all()
        elif event.key() in steps:
            self.scroller.scroll_by(steps[event.key()])
        elif event.key() == Qt.Key.Key_Home:
            self._restoring_to = (1, 0)
            self.conversation.tasks.start(self._restore_position())
        elif event.key() == Qt.Key.Key_Escape and self._find_bar and self._find_bar.isVisible():
            self._find_bar.dismiss()
        elif event.key() == Qt.Key.Key_End:
            self.scroll_to_end()
        else:
            event.ignore()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        clipboard, point = QGuiApplication.clipboard(), event.pos() - self.scroller.pos()
        menu.addAction("Copy", self._selector.copy).setEnabled(bool(self._selector.text()))
        menu.addAction("Select all", self._selector.select_all)
        if link := self._selector.link_at(point):
            menu.addAction("Copy link", lambda: clipboard.setText(link))
        above = (view.row.key.event for view in self.scroller.shown if view.y() <= point.y())
        number = max(above, default=0)
        if message := self._model.messages.get(number):
            menu.addSeparator()
            menu.addAction("Copy message", lambda: clipboard.setText(message.text))
            menu.addAction("Retry", lambda: self.conversation.retry(number))
            if isinstance(message, Reply):
                menu.addAction(literal(usage_line(message))).setEnabled(False)
            elif message.author == "user":
                if self.conversation.can_fork:
                    menu.addAction("Edit into a new chat", lambda: self.conversation.open_editor_for(number))
                menu.addAction(UNDO_SINCE, lambda: self._context.undo_since(number))
        menu.popup(event.globalPos())

    def _position_children(self) -> None:
        top = 0
        if self._find_bar and not self._find_bar.isHidden():
            top = self._find_bar.sizeHint().height()
            self._find_bar.resize(self.width(), top)
        self.scroller.setGeometry(0, top, self.width(), self.height() - top)
        self._bar.setGeometry(self.width() - 3 * GRID, top, 3 * GRID, self.height() - top)
        self._to_end.move((self.width() - self._to_end.width()) // 2, self.height() - 11 * GRID)

    def _make_view(self, parent: QWidget, row: TranscriptRow) -> View:
        if isinstance(row, TextRow):
            return BLOCK_VIEWS[row.block.kind](parent, self._context, row)
        for card in self._cards:
            if isinstance(row, card.kind) and card.shows(row):
                return card.view(parent, self._context, row)
        if isinstance(row, PromptRow) and row.prompt.state == "open":
            view = QuestionCard if row.prompt.kind == "question" else ApprovalCard
            return view(parent, self._context, row)
        return _VIEWS[type(row)](parent, self._context, row)

    async def _restore_position(self) -> None:
        await self.conversation.load_older_until(
            lambda: not self._restoring_to or self._model.first <= self._restoring_to[0]
        )
        if self._restoring_to:
            (number, pixels), self._restoring_to = self._restoring_to, None
            rows_before, offset = divmod(pixels, _ROW_PIXELS)
            index = self._model.rows.find(RowKey(number)) + rows_before
            if 0 <= index < len(self._model.rows):
                self.scroller.scroll_to(self._model.rows[index].key, offset if index or offset else -_LINE)

    async def _load_and_scroll_to_event(self, number: int) -> None:
        await self.conversation.load_older_until(lambda: self._model.first <= number)
        self.scroller.scroll_to(self._model.row_key_of(number), -_LINE)

    async def _scroll_to_and_focus_prompt(self, prompt: str) -> None:
        await self.conversation.load_until_prompt(prompt)
        if key := self._model.prompts.get(prompt):
            self.scroller.scroll_to(self._model.rows[self._model.rows.find(RowKey(key.event))].key, -_LINE)
            self.scroller.lay_out()
            if isinstance(view := self.scroller.view_of(key), PromptCard):
                view.card.setFocus()

    def _sync_scroll_bar(self) -> None:
        """Update the scroll bar and the jump button, and load older events when near the top."""
        self._to_end.setVisible(not self.scroller.following)
        if self._bar.isSliderDown():
            return
        start, end = self.scroller.visible_range
        after = 0 if self.scroller.following else max(len(self._model.rows) - end, 1 / _BAR_STEPS)
        self._bar.setRange(0, round((start + after) * _BAR_STEPS))
        self._bar.setPageStep(self.height() * _BAR_STEPS // _USUAL_ROW)
        self._bar.setValue(round(start * _BAR_STEPS))
        self._bar.setVisible(self._bar.maximum() > 0)
        if start < _READ_AHEAD_ROWS:
            self.conversation.load_older_page()

    def _scroll_to_slider(self) -> None:
        if self._bar.sliderPosition() >= self._bar.maximum():
            self.scroll_to_end()
        else:
            self.scroller.scroll_to_row(self._bar.sliderPosition() / _BAR_STEPS)

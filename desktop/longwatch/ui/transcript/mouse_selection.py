"""Selecting text and following links with the pointer, across rows."""

import re
from typing import Final

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QClipboard, QDesktopServices, QGuiApplication, QMouseEvent
from PySide6.QtWidgets import QApplication

from longwatch.ui.transcript.markdown_inline import may_open
from longwatch.ui.transcript.row_view import RowContext
from longwatch.ui.transcript.rows import RowKey
from longwatch.ui.transcript.scroller import Scroller
from longwatch.ui.transcript.selection import END, Caret, Selection
from longwatch.ui.transcript.text_view import TextView

_WORD: Final = re.compile(r"\w+|\W")


class MouseSelector(QObject):
    def __init__(self, scroller: Scroller, context: RowContext) -> None:
        super().__init__(scroller)
        self._scroller, self._context = scroller, context
        self._pressed_at: QPoint | None = None
        self._pointer = QPoint()
        self._third_click_by = 0
        self._auto_scroll_timer = QTimer(self, interval=30)
        self._auto_scroll_timer.timeout.connect(self._auto_scroll)
        scroller.installEventFilter(self)

    def text(self) -> str:
        selection = self._context.selection
        return selection.text(self._context.conversation.model) if selection else ""

    def copy(self) -> None:
        if text := self.text():
            QGuiApplication.clipboard().setText(text)

    def select_all(self) -> None:
        self._select(Caret(RowKey(0), 0), Caret(RowKey(self._context.conversation.model.last + 2), 0))

    def link_at(self, point: QPoint) -> str:
        view = self._text_view_near(point)
        return view.link_at(QPointF(point - view.pos())) if view else ""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QMouseEvent):
            return False
        self._pointer = event.position().toPoint()
        left = event.button() == Qt.MouseButton.LeftButton
        match event.type():
            case QEvent.Type.MouseButtonPress if left:
                self._begin_selection(event)
            case QEvent.Type.MouseButtonDblClick if left:
                self._third_click_by = event.timestamp() + QApplication.doubleClickInterval()
                self._select_word()
            case QEvent.Type.MouseMove if self._pressed_at is not None:
                self._extend_selection()
            case QEvent.Type.MouseButtonRelease if left:
                self._set_primary_selection_or_open_link()
            case _:
                return False
        return True

    def _begin_selection(self, event: QMouseEvent) -> None:
        caret, selection = self._caret_at_pointer(), self._context.selection
        if caret is None:
            return
        if event.timestamp() < self._third_click_by:
            self._select_line()
            return
        extend = selection and event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        self._select(selection.anchor if selection and extend else caret, caret)
        self._pressed_at = self._pointer
        pressed = (view for view in self._scroller.shown if view.geometry().contains(self._pointer))
        self._scroller.drag_view = next(pressed, None)

    def _extend_selection(self) -> None:
        if (caret := self._caret_at_pointer()) and self._context.selection:
            self._select(self._context.selection.anchor, caret)
        if not self._pixels_past_edge():
            self._auto_scroll_timer.stop()
        elif not self._auto_scroll_timer.isActive():
            self._auto_scroll_timer.start()

    def _auto_scroll(self) -> None:
        self._scroller.scroll_by(self._pixels_past_edge())
        self._extend_selection()

    def _pixels_past_edge(self) -> int:
        y = self._pointer.y()
        return min(y, 0) + max(y - self._scroller.height(), 0)

    def _set_primary_selection_or_open_link(self) -> None:
        pressed_at, self._pressed_at, self._scroller.drag_view = self._pressed_at, None, None
        self._auto_scroll_timer.stop()
        clipboard = QGuiApplication.clipboard()
        if text := self.text():
            if clipboard.supportsSelection():
                clipboard.setText(text, QClipboard.Mode.Selection)
        elif pressed_at is not None and may_open(link := self.link_at(self._pointer)):
            QDesktopServices.openUrl(QUrl(link))

    def _select_word(self) -> None:
        if (view := self._text_view_near(self._pointer)) and (caret := self._caret_at_pointer()):
            words = (word for word in _WORD.finditer(view.text) if word.end() > caret.offset)
            if word := next(words, None):
                self._select(Caret(caret.key, word.start()), Caret(caret.key, word.end()))

    def _select_line(self) -> None:
        if (view := self._text_view_near(self._pointer)) and (caret := self._caret_at_pointer()):
            start, end = view.text.rfind("\n", 0, caret.offset) + 1, view.text.find("\n", caret.offset)
            self._select(Caret(caret.key, start), Caret(caret.key, END if end < 0 else end))

    def _select(self, anchor: Caret, head: Caret) -> None:
        self._context.selection = Selection(anchor, head)
        self._scroller.update()

    def _caret_at_pointer(self) -> Caret | None:
        view = self._text_view_near(self._pointer)
        return Caret(view.row.key, view.offset_at(QPointF(self._pointer - view.pos()))) if view else None

    def _text_view_near(self, point: QPoint) -> TextView | None:
        """The last row of text that begins above a point, or else the first."""
        views = [view for view in self._scroller.shown if isinstance(view, TextView)]
        above = [view for view in views if view.y() <= point.y()]
        return above[-1] if above else next(iter(views), None)

"""The text field of the composer."""

from collections.abc import Callable
from typing import Final

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QInputMethodEvent, QKeyEvent, QShowEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from longwatch.ui.kit.controls import typed_in

_LEAST_LINES: Final = 2
_MOST_LINES: Final = 10
_QT_UNITS: Final = ("utf-16-le", "surrogatepass")
"""Qt's positions count an emoji as two."""


class Editor(QPlainTextEdit):
    entered = Signal(str)
    """Enter was pressed. Carries the delivery that the modifier keys ask for."""
    recall_requested = Signal()
    amend_requested = Signal()

    def __init__(self, most_lines: int = _MOST_LINES) -> None:
        super().__init__(tabChangesFocus=True)
        self.setObjectName("editor")
        self.setAccessibleName("Message")
        self.composing = False
        self.intercept_paste: Callable[[QMimeData], bool] = lambda _: False
        """Called with what is pasted. Returns True if it handled that, so that nothing is inserted."""
        self._most_lines = most_lines
        self.document().setDocumentMargin(2)
        self.document().documentLayout().documentSizeChanged.connect(self._fit_height)
        self._fit_height()

    def text(self) -> str:
        return typed_in(self)

    def set_text(self, text: str) -> None:
        self.setPlainText(text)
        self.moveCursor(QTextCursor.MoveOperation.End)

    def before_cursor(self, *, whole: bool = True) -> str:
        """The text before the cursor, from the start of the draft or only of the paragraph."""
        cursor = self.textCursor()
        text = self.text() if whole else cursor.block().text()
        units = cursor.position() if whole else cursor.positionInBlock()
        return text.encode(*_QT_UNITS)[: 2 * units].decode(*_QT_UNITS)

    def replace_before_cursor(self, old: str, new: str) -> None:
        cursor = self.textCursor()
        cursor.clearSelection()
        units = len(old.encode(*_QT_UNITS)) // 2
        cursor.setPosition(cursor.position() - units, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(new)
        self.setTextCursor(cursor)

    def add_word(self, word: str) -> None:
        """Put a command before what is written, or anything else after it."""
        command = word.startswith("/")
        self.moveCursor(QTextCursor.MoveOperation.Start if command else QTextCursor.MoveOperation.End)
        gap = " " if not command and self.text()[-1:].strip() else ""
        self.insertPlainText(f"{gap}{word} ")
        self.setFocus()

    def show_hint(self, hint: str) -> None:
        if hint != self.placeholderText():
            self.setPlaceholderText(hint)
            # Qt repaints only for the first hint, and else just around the caret. Skip this while hidden:
            # the first viewport() call makes PySide build every widget class, adding 20 ms to start-up.
            if self.isVisible():
                self.viewport().update()

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return source.hasImage() or source.hasUrls() or super().canInsertFromMimeData(source)

    def insertFromMimeData(self, source: QMimeData) -> None:
        if not self.intercept_paste(source):
            super().insertFromMimeData(source)

    def showEvent(self, event: QShowEvent) -> None:
        self._fit_height()  # Only now does it have the style sheet's margins.
        super().showEvent(event)

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self.composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if self.composing and (enter or event.key() in (Qt.Key.Key_Escape, Qt.Key.Key_Up)):
            return
        if enter and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
            self.ensureCursorVisible()
        elif enter:
            self.entered.emit(_delivery_for(event.modifiers()))
        elif event.key() == Qt.Key.Key_Up and event.modifiers() & Qt.KeyboardModifier.AltModifier:
            self.amend_requested.emit()
        elif event.key() == Qt.Key.Key_Up and self.document().isEmpty():
            self.recall_requested.emit()
        else:
            super().keyPressEvent(event)
            if event.text():
                self.repaint()  # Left to Qt, the letter would wait for every timer that is due.

    def _fit_height(self) -> None:
        lines = self.document().lineCount()
        shown = min(max(lines, _LEAST_LINES), self._most_lines)
        frame = self.contentsMargins()
        margins = 2 * round(self.document().documentMargin()) + frame.top() + frame.bottom()
        self.setFixedHeight(shown * (self.fontMetrics().lineSpacing() + 1) + margins)
        policy = Qt.ScrollBarPolicy
        scrolling = policy.ScrollBarAsNeeded if lines > shown else policy.ScrollBarAlwaysOff
        self.setVerticalScrollBarPolicy(scrolling)


def _delivery_for(held: Qt.KeyboardModifier) -> str:
    """The delivery for these modifiers. It is a string, as `Delivery` loads only after the first paint."""
    if held & Qt.KeyboardModifier.ControlModifier:
        return "interrupt"
    return "queue" if held & Qt.KeyboardModifier.AltModifier else "steer"

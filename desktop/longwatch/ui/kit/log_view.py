"""A read-only view of a growing log."""

from PySide6.QtGui import QGuiApplication, QTextCursor, QTextOption
from PySide6.QtWidgets import QPlainTextEdit

from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import named


class LogView(QPlainTextEdit):
    """Follows the end of a log. If the user scrolls away, the `latest` button appears to go back."""

    def __init__(self, name: str, while_empty: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, undoRedoEnabled=False)
        named(self, name)
        self.setProperty("setup", "code")
        self.setPlaceholderText(while_empty)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAnywhere)
        self._bar = self.verticalScrollBar()
        self.latest = button("Go to the end", self._go_to_end, "quiet")
        self.latest.hide()
        self._bar.valueChanged.connect(self._update_latest_button)

    def add(self, text: str, most: int | None = None) -> None:
        """Append text, and keep the selection. Past `most` characters, the oldest are dropped."""
        following, cursor = self._is_at_end(), QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.insertText(text)
        # What someone is reading stays for as long as it can.
        if most and cursor.position() > most * (1 if following else 10):
            cursor.setPosition(cursor.position() - most // 2)
            cursor.setPosition(0, QTextCursor.MoveMode.KeepAnchor)
            cursor.removeSelectedText()
        if following:
            self._go_to_end()

    def replace(self, text: str) -> None:
        following, place = self._is_at_end(), self._bar.value()
        self.setPlainText(text)
        self._bar.setValue(self._bar.maximum() if following else place)

    def copy_all(self) -> None:
        QGuiApplication.clipboard().setText(self.toPlainText())

    def _is_at_end(self) -> bool:
        return self._bar.value() == self._bar.maximum()

    def _go_to_end(self) -> None:
        self._bar.setValue(self._bar.maximum())

    def _update_latest_button(self) -> None:
        self.latest.setVisible(not self._is_at_end())

"""The bar above a transcript for finding text in it."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from longwatch.ui.kit.controls import icon_button, label, row
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.transcript.finder import Finder


class FindBar(QFrame):
    closed = Signal()

    def __init__(self, parent: QWidget, theme: Theme, finder: Finder) -> None:
        super().__init__(parent)
        self.setObjectName("findBar")
        self._finder = finder
        self._field = QLineEdit(placeholderText="Find in this chat")
        self._field.setAccessibleName("Find in this chat")
        self._field.addAction(icon(theme, "search"), QLineEdit.ActionPosition.LeadingPosition)
        self._field.setMaximumWidth(80 * GRID)
        self._count = label(look="muted")
        self._steps = (
            icon_button(icon(theme, "arrow-up"), "Previous match (Shift+Enter)", lambda: finder.step(-1)),
            icon_button(icon(theme, "arrow-down"), "Next match (Enter)", lambda: finder.step(1)),
        )
        close = icon_button(icon(theme, "x"), "Close (Esc)", self.dismiss)
        parts = row(self, margins=(3 * GRID, 2 * GRID, 3 * GRID, 2 * GRID), spacing=GRID)
        parts.addWidget(self._field, 100)
        for step in self._steps:
            parts.addWidget(step)
        parts.addSpacing(GRID)
        parts.addWidget(self._count)
        parts.addStretch(1)
        parts.addWidget(close)
        for each in (*self._steps, close):
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._field.textEdited.connect(finder.seek)
        finder.changed.connect(self._show_count)

    def open(self, selected: str) -> None:
        """With a few selected words, or else with what was sought last."""
        if self.isHidden():
            if selected.strip() and "\n" not in selected:
                self._field.setText(selected)
            self.show()
            self._finder.seek(self._field.text())
        self._field.setFocus()
        self._field.selectAll()

    def dismiss(self) -> None:
        if not self.isHidden():
            self._finder.seek("")
            if self.isAncestorOf(self.window().focusWidget()) and (transcript := self.parentWidget()):
                transcript.setFocus()  # Qt would pass it to the next widget, which may be an Allow button.
            self.hide()
            self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        match event.key():
            case Qt.Key.Key_Escape:
                self.dismiss()
            case Qt.Key.Key_Return | Qt.Key.Key_Enter:
                self._finder.step(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
            case Qt.Key.Key_Up | Qt.Key.Key_Down:
                self._finder.step(-1 if event.key() == Qt.Key.Key_Up else 1)
            case _:
                super().keyPressEvent(event)

    def _show_count(self) -> None:
        finder = self._finder
        if finder.matches:
            count = f"{finder.place + 1:,} of {len(finder.matches):,}{'' if finder.complete else ' so far'}"
        else:
            count = "No matches" if finder.complete else "Looking…"
        self._count.setText(count if self._field.text() else "")
        for step in self._steps:
            step.setEnabled(bool(finder.matches))

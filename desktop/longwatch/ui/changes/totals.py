"""How many files and lines changed."""

from PySide6.QtWidgets import QWidget

from longwatch.core.changes import ChangeSet
from longwatch.ui.changes import words
from longwatch.ui.kit.controls import Line, label, row


class Totals(QWidget):
    def __init__(self, text: str = "") -> None:
        super().__init__()
        self._files, self._counts = Line(text, "muted"), (label(look="good"), label(look="bad"))
        parts = row(self, spacing=6)
        for part in (self._files, *self._counts):
            parts.addWidget(part)

    def show_changes(self, changes: ChangeSet, if_none: str) -> None:
        self._files.setText(words.total(changes) or if_none)
        for part, text in zip(self._counts, words.counts(changes.files), strict=True):
            part.setText(text)
            part.setVisible(bool(text))

"""A shortcut at the end of its button."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QPushButton

from longwatch.ui.kit.controls import label, row
from longwatch.ui.kit.theme import GRID


class KeysHint(QObject):
    """It gives way when the button has room only for its own text."""

    def __init__(self, button: QPushButton, keys: str) -> None:
        super().__init__(button)
        self._button, self._keys = button, label(keys, "muted")
        parts = row(button, margins=(0, 0, 3 * GRID, 0))
        parts.addStretch()
        parts.addWidget(self._keys)
        button.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            wanted = self._button.sizeHint() + self._keys.sizeHint()
            self._keys.setVisible(self._button.width() >= wanted.width() + GRID)
        return False

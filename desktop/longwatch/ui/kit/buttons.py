"""Small icon buttons, Copy, the heading that folds a list, and a row of buttons that wraps."""

from collections.abc import Callable
from typing import Final

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QFontMetrics, QGuiApplication
from PySide6.QtWidgets import QAbstractButton, QBoxLayout, QPushButton, QToolButton

from longwatch.ui.kit.controls import literal, tab_button, tooltip
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.theme import GRID, Theme

_CONFIRM_MILLISECONDS: Final = 1200


class SmallButton(QToolButton):
    def __init__(self, theme: Theme, picture: str, name: str, on_click: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("rowAction")
        self.setIcon(icon(theme, picture))
        self.setIconSize(QSize(14, 14))
        self.setFixedSize(6 * GRID, 6 * GRID)
        self.setAccessibleName(name)
        self.setToolTip(tooltip(name))
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.clicked.connect(lambda: on_click())


class CopyButton(SmallButton):
    def __init__(self, theme: Theme, name: str, text: Callable[[], str]) -> None:
        super().__init__(theme, "copy", name, lambda: QGuiApplication.clipboard().setText(text()))
        self._theme = theme
        self.clicked.connect(self._show_tick)

    def _show_tick(self) -> None:
        self.setIcon(icon(self._theme, "check", "good"))
        QTimer.singleShot(_CONFIRM_MILLISECONDS, self, lambda: self.setIcon(icon(self._theme, "copy")))


class ButtonRow(QBoxLayout):
    """Buttons side by side, or one under another where they would not fit."""

    def __init__(self, buttons: list[QAbstractButton]) -> None:
        super().__init__(QBoxLayout.Direction.LeftToRight)
        self._buttons = {button: button.text().replace("&&", "&") for button in buttons}
        self._width = 0
        self.setSpacing(2 * GRID)
        for button in buttons:
            self.addWidget(button)
        self.addStretch()

    def fit(self, width: int) -> None:
        """Wrap the buttons' texts, and stack the buttons if they do not fit side by side."""
        if width != self._width:
            self._width = width
            for button, text in self._buttons.items():
                wrap_text(button, text, width)
            wanted = sum(button.sizeHint().width() + self.spacing() for button in self._buttons)
            side_by_side = wanted - self.spacing() <= width
            self.setDirection(self.Direction.LeftToRight if side_by_side else self.Direction.TopToBottom)


def wrap_text(button: QAbstractButton, text: str, width: int) -> None:
    """Set a button's text, broken into lines that fit the width. Qt would cut it off."""
    button.ensurePolished()
    metrics, room = QFontMetrics(button.font()), width - 8 * GRID
    lines = [""]
    for character in " ".join(text.split()):
        if lines[-1] and metrics.horizontalAdvance(lines[-1] + character) > room:
            head, space, tail = lines[-1].rpartition(" ")
            lines[-1:] = [head, tail] if space else [tail, ""]
        lines[-1] += character
    button.setText(literal("\n".join(line.strip() for line in lines)))


def fold_button(text: str, on_click: Callable[[], object]) -> QPushButton:
    """Make the heading that folds a list away. Its owner sets the chevron."""
    fold = tab_button(text, on_click, "quiet")
    fold.setObjectName("fold")
    fold.setCheckable(True)
    fold.setIconSize(QSize(12, 12))
    return fold

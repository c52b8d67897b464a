"""The small controls along the composer's foot."""

from collections.abc import Callable, Sequence
from typing import Final

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QWidget

from longwatch.core import wording
from longwatch.core.chats import Chat
from longwatch.ui.kit.controls import label, literal, row, tooltip
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.theme import GRID, Theme

_ICON: Final = 14
_ARROW: Final = 12
_BEFORE_TEXT: Final = 2 * GRID + _ICON + 6
_AFTER_TEXT: Final = GRID + _ARROW + GRID
_WIDEST_TEXT: Final = 50 * GRID
_TIGHT_TEXTS: Final = (*range(_WIDEST_TEXT, 8 * GRID, -2 * GRID), 0)
_NEARLY_FULL: Final = 0.8


class Chip(QAbstractButton):
    """Shows one choice of the chat, and opens a list of the others."""

    def __init__(self, theme: Theme, name: str, icon: str, on_click: Callable[[], object]) -> None:
        super().__init__()
        self._theme, self._icon, self._value = theme, icon, ""
        self.setAccessibleName(name)
        self.setFont(theme.small)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self._after_text = _AFTER_TEXT
        self.clicked.connect(lambda: on_click())

    def show_value(self, value: str, explanation: str) -> None:
        self._value = wording.one_line(value, 300)
        self.setText(literal(self._value))
        self.setAccessibleDescription(explanation)
        self.setToolTip(tooltip(explanation))

    def show_icon(self, icon: str) -> None:
        self._icon = icon

    def open_above(self, popup: QWidget) -> None:
        size = popup.sizeHint().expandedTo(popup.minimumSize()).boundedTo(popup.maximumSize())
        corner = self.mapToGlobal(QPoint(0, -size.height() - GRID))
        screen = self.screen().availableGeometry()
        popup.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        popup.move(min(corner.x(), screen.right() - size.width()), max(corner.y(), screen.top()))
        popup.show()

    def fit(self, most_text: int, *, tight: bool) -> None:
        """A tight chip has no arrow."""
        self._after_text = GRID if tight else _AFTER_TEXT
        metrics = self.fontMetrics()
        text = min(metrics.horizontalAdvance(self._value) + 1, most_text)
        self.setFixedSize(_BEFORE_TEXT + text + self._after_text, metrics.height() + 3 * GRID)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._theme.colours
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(colours.accent if self.hasFocus() else "transparent"))
            painter.setBrush(QColor(colours.hover if self.underMouse() else "transparent"))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            middle = self.height() // 2
            paint_icon(painter, QRect(2 * GRID, middle - _ICON // 2, _ICON, _ICON), self._icon, colours.muted)
            if self._after_text == _AFTER_TEXT:
                arrow = QRect(self.width() - GRID - _ARROW, middle - _ARROW // 2, _ARROW, _ARROW)
                paint_icon(painter, arrow, "chevron-down", colours.muted)
            area = self.rect().adjusted(_BEFORE_TEXT, 0, -self._after_text, 0)
            text = self.fontMetrics().elidedText(self._value, Qt.TextElideMode.ElideMiddle, area.width())
            painter.setPen(QColor(colours.muted))
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, text)


class ContextMeter(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__(accessibleName="Context")
        self._theme = theme
        self._share: float | None = None
        self._amount = ""
        self._label = label(look="muted")
        self._row = row(self)
        self._row.addWidget(self._label)

    def show_chat(self, chat: Chat | None) -> None:
        self.setVisible(bool(chat and chat.context_tokens))
        if chat is None:
            return
        used = wording.tokens(chat.context_tokens)
        if chat.context_window:
            self._share = min(chat.context_tokens / chat.context_window, 1.0)
            self._amount = f"{max(self._share, 0.01):.0%}"
            context = f"Context: {used} of {wording.tokens(chat.context_window)}"
        else:
            self._share = None
            self._amount = used
            context = f"Context: {used}; the model's limit is unknown"
        told = f"{context}\nThis chat: {wording.tokens(chat.usage.tokens)} · {wording.cost(chat.usage.cost)}"
        self._row.setContentsMargins(GRID if self._share is None else _BEFORE_TEXT - GRID, 0, GRID, 0)
        self.setToolTip(tooltip(told))
        self.setAccessibleDescription(told)
        self.update()

    def fit(self, *, tight: bool) -> None:
        self._label.setText(self._amount if tight else f"context {self._amount}")
        self._row.invalidate()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._share is None:
            return
        colours = self._theme.colours
        ring = QRectF(GRID + 1, (self.height() - _ICON) / 2 + 1, _ICON - 2, _ICON - 2)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colours.line), 2))
            painter.drawEllipse(ring)
            painter.setPen(
                QPen(QColor(colours.accent if self._share < _NEARLY_FULL else colours.attention), 2)
            )
            painter.drawArc(ring, 90 * 16, -round(self._share * 360 * 16))


def share_room(room: int, chips: Sequence[Chip], meter: ContextMeter) -> None:
    """As room runs out, first the arrows and the meter's name go, then the longest texts are cut."""
    for most_text, tight in ((_WIDEST_TEXT, False), *((most, True) for most in _TIGHT_TEXTS)):
        meter.fit(tight=tight)
        for chip in chips:
            chip.fit(most_text, tight=tight)
        taken = sum(chip.width() for chip in chips if not chip.isHidden())
        if taken + (0 if meter.isHidden() else meter.sizeHint().width()) <= room:
            return

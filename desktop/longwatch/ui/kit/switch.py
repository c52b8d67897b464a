"""A switch for a setting that takes effect at once."""

from collections.abc import Callable
from typing import Final

from PySide6.QtCore import QPoint, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QCheckBox

from longwatch.ui.kit.theme import Colours, Theme

SWITCH: Final = QSize(40, 26)
"""With room for the focus ring."""


class Switch(QCheckBox):
    """A click only asks. It moves when it is told to, so it never shows what could not be saved."""

    def __init__(self, theme: Theme, name: str, ask: Callable[[bool], object]) -> None:
        super().__init__()
        self._theme, self._ask = theme, ask
        self.setAccessibleName(name)
        self.setFixedSize(SWITCH)

    def nextCheckState(self) -> None:
        self._ask(not self.isChecked())

    def hitButton(self, position: QPoint) -> bool:
        return self.rect().contains(position)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_switch(painter, QRectF(self.rect()), self._theme.colours, on=self.isChecked())
            if self.hasFocus():
                painter.setPen(QColor(self._theme.colours.accent))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(1.5, 1.5, -1.5, -1.5), 11.5, 11.5)


def paint_switch(painter: QPainter, area: QRectF, colours: Colours, *, on: bool) -> None:
    track = QRectF(0, 0, 31, 17)
    track.moveCenter(area.center())
    radius = track.height() / 2
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(colours.accent if on else colours.muted)))
    painter.setBrush(QColor(colours.accent if on else colours.card))
    painter.drawRoundedRect(track, radius, radius)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colours.on_accent if on else colours.muted))
    knob = QPointF(track.right() - radius if on else track.left() + radius, track.center().y())
    painter.drawEllipse(knob, *(radius - (2 if on else 3.5),) * 2)

"""What covers the window while files are dragged over it."""

from typing import Final

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QWidget

from longwatch.ui.kit.controls import Line, column
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.frame import Frame

_VEIL: Final = 0.8
_LEAST_HEIGHT: Final = 32 * GRID


class Overlay(QWidget):
    """It fades everything, and marks the composer as the place where they land."""

    def __init__(self, frame: Frame, heading: str, detail: str, *, refused: bool) -> None:
        super().__init__(frame)
        self._colours, self._refused = frame.theme.colours, refused
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setGeometry(frame.rect())
        place = QRect(frame.composer.mapTo(frame, QPoint()), frame.composer.size())
        place.setTop(min(place.top(), place.bottom() - _LEAST_HEIGHT))
        self._target = QFrame(self)
        self._target.setGeometry(place)
        parts, centre = (
            column(self._target, margins=(4 * GRID,) * 4, spacing=GRID),
            Qt.AlignmentFlag.AlignCenter,
        )
        parts.addStretch()
        picture = ("ban", "bad") if refused else ("paperclip", "accent")
        parts.addWidget(Glyph(frame.theme, *picture, size=6 * GRID), alignment=centre)
        parts.addSpacing(GRID)
        for line in (Line(heading, "strong"), Line(detail, "muted")):
            line.setAlignment(centre)
            parts.addWidget(line)
        parts.addStretch()
        self.show()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._colours
        edge, fill = (colours.bad, colours.bad_tint) if self._refused else (colours.accent, colours.selection)
        veil = QColor(colours.background)
        veil.setAlphaF(_VEIL)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), veil)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(edge), 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(QColor(fill))
            painter.drawRoundedRect(QRectF(self._target.geometry()), 3 * GRID, 3 * GRID)

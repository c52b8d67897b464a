"""The numbers and signs beside a diff's lines, and the tint behind them."""

from collections.abc import Callable, Iterator

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from longwatch.ui.kit.theme import Theme


class Margin(QWidget):
    def __init__(
        self, view: QPlainTextEdit, theme: Theme, indent: int, line: Callable[[int], tuple[str, str]]
    ) -> None:
        """`line` gives the sign and the numbers of the line at an index."""
        super().__init__(view)
        self._view = view
        self._theme = theme
        self._indent = indent
        self._line = line
        view.updateRequest.connect(self._follow)

    def fit(self) -> None:
        text = self._view.viewport()
        self.setGeometry(0, text.y(), text.x(), text.height())

    def tint_text(self) -> None:
        """For the view's own paint event."""
        with QPainter(self._view.viewport()) as painter:
            for sign, _, area in self._in_sight():
                self._tint(painter, sign, area)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._theme.colours
        with QPainter(self) as painter:
            painter.setFont(self._view.font())
            for sign, numbers, area in self._in_sight():
                self._tint(painter, sign, area)
                if numbers.strip():
                    painter.setPen(QColor({"+": colours.good, "-": colours.bad}.get(sign, colours.muted)))
                    painter.drawText(area.translated(self._indent, 0), f"{numbers} {sign.replace('-', '−')}")

    def _follow(self) -> None:
        self.update()

    def _tint(self, painter: QPainter, sign: str, area: QRectF) -> None:
        colours = self._theme.colours
        if tint := {"+": colours.good_tint, "-": colours.bad_tint, "@": colours.panel}.get(sign):
            painter.fillRect(area, QColor(tint))

    def _in_sight(self) -> Iterator[tuple[str, str, QRectF]]:
        view = self._view
        block = view.firstVisibleBlock()
        top = view.blockBoundingGeometry(block).translated(view.contentOffset()).top()
        while block.isValid() and top < view.height():
            height = view.blockBoundingRect(block).height()
            yield *self._line(block.blockNumber()), QRectF(0, top, view.width(), height)
            block, top = block.next(), top + height

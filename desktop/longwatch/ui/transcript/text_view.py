"""The base of the rows that draw their own text: nesting, selection and links."""

from typing import Final

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from longwatch.core.invisible_characters import reveal_invisible
from longwatch.ui.kit.controls import tooltip
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.markdown_blocks import Block, Nesting
from longwatch.ui.transcript.markdown_inline import may_open
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import RowPart, TextRow
from longwatch.ui.transcript.text_layout import Passage

_ITEM_INDENT: Final = 7 * GRID
_QUOTE_INDENT: Final = 4 * GRID


class TextView(RowView[TextRow]):
    def __init__(self, parent: QWidget, context: RowContext, row: TextRow) -> None:
        super().__init__(parent, context, row)
        self._measured: tuple[int, int] | None = None
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.IBeamCursor)
        self._set_row(row)

    def build_passages(self) -> list[Passage]:
        """Build the row's passages. Offsets count one character between each passage and the next."""
        raise NotImplementedError

    def lay_out_passages(self, left: int, top: int, width: int) -> int:
        """Lay the passages out, and return where the row ends."""
        raise NotImplementedError

    def paint_background(self, painter: QPainter) -> None:
        """Draw what lies behind the text."""

    @property
    def block(self) -> Block:
        return self.row.block

    @property
    def text(self) -> str:
        return "\n".join(passage.text for passage in self.passages)

    def update_row(self, row: TextRow) -> bool:
        if row.block.kind != self.block.kind:
            return False
        self._set_row(row)
        self.update()
        return True

    def measure(self, width: int) -> int:
        if self._measured is None or self._measured[0] != width:
            left = min(sum(map(_indent, self._enclosing_quotes_and_items())), width // 2)
            self._measured = width, self.lay_out_passages(left, self._top_gap(), width - left)
        return self._measured[1]

    def offset_at(self, point: QPointF) -> int:
        offset = start = 0
        for passage in self.passages:
            area = passage.area
            leftmost = area.left() == self.passages[0].area.left()
            if point.y() >= area.top() and (leftmost or point.x() >= area.left()):
                offset = start + passage.offset_at(point)
            start += len(passage.text) + 1
        return offset

    def line_of(self, offset: int) -> range:
        """The pixel range, top to bottom, of the line that holds the character at `offset`."""
        for passage in self.passages:
            if offset <= len(passage.text):
                return passage.line_of(offset)
            offset -= len(passage.text) + 1
        return range(self.height())

    def link_at(self, point: QPointF) -> str:
        return next(filter(None, (passage.link_at(point) for passage in self.passages)), "")

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            link = self.link_at(QPointF(event.pos()))
            QToolTip.showText(event.globalPos(), tooltip(reveal_invisible(link)), self)
            return True
        return super().event(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        over_link = may_open(self.link_at(event.position()))
        self.setCursor(Qt.CursorShape.PointingHandCursor if over_link else Qt.CursorShape.IBeamCursor)
        event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self.context.theme.colours
        selection = self.context.selection
        selected = selection.selected_range_in_row(self.row.key) if selection else range(0)
        found = self.context.found.get(self.row.key, ())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_bullets_and_quotes(painter)
            self.paint_background(painter)
            quoted = any(level.quote for level in self._enclosing_quotes_and_items())
            painter.setPen(QColor(colours.muted if quoted else colours.text))
            start = 0
            for passage in self.passages:
                chosen, *marked = (
                    range(each.start - start, each.stop - start) for each in (selected, *found)
                )
                passage.paint(painter, chosen, marked)
                start += len(passage.text) + 1

    def paint_panel(self, painter: QPainter, area: QRectF, fill: str, line: str, radius: int) -> None:
        """Draw this slice's part of a rounded panel, left open where another slice continues it."""
        above = 0 if self.block.joint is None else 2 * radius
        below = 2 * radius if self.block.unfinished else 0
        painter.setPen(QPen(QColor(line), 1))
        painter.setBrush(QColor(fill))
        painter.drawRoundedRect(area.adjusted(0.5, 0.5 - above, -0.5, below - 0.5), radius, radius)

    def _set_row(self, row: TextRow) -> None:
        self.row = row
        self.passages = self.build_passages()
        self._measured = None
        self.setAccessibleName(self.text)

    def _enclosing_quotes_and_items(self) -> tuple[Nesting, ...]:
        folded = self.row.key.part == RowPart.FOLDED
        return (Nesting(quote=True), *self.block.nest) if folded else self.block.nest

    def _top_gap(self) -> int:
        if self.block.joint is not None:
            return 0
        if self.block.kind == "heading" and self.row.key.place:
            return 5 * GRID
        return GRID if any(level.marker and not level.quote for level in self.block.nest) else 3 * GRID

    def _paint_bullets_and_quotes(self, painter: QPainter) -> None:
        theme, left, top = self.context.theme, 0, self._top_gap()
        painter.setFont(theme.body)
        painter.setPen(QColor(theme.colours.muted))
        for level in self._enclosing_quotes_and_items():
            if level.quote:
                start = top if level.marker else 0
                bar = QRectF(left + 2, start, 2, self.height() - start)
                painter.fillRect(bar, QColor(theme.colours.line))
            elif level.marker and self.passages:
                right = left + _ITEM_INDENT - (3 if level.marker == "•" else 2) * GRID + 2
                start = max(right - painter.fontMetrics().horizontalAdvance(level.marker), 0)
                painter.drawText(QPointF(start, top + self.passages[0].baseline), level.marker)
            left += _indent(level)


def _indent(level: Nesting) -> int:
    return _QUOTE_INDENT if level.quote else _ITEM_INDENT

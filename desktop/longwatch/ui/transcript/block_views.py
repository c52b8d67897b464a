"""A widget for each kind of Markdown block: prose, rules, the user's bubbles, code and tables."""

from collections.abc import Mapping
from typing import Final

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter
from PySide6.QtWidgets import QWidget

from longwatch.ui.kit.buttons import CopyButton
from longwatch.ui.kit.syntax_highlighting import StyledSpan, highlight, text_of
from longwatch.ui.kit.theme import GRID, RADIUS, bold_font
from longwatch.ui.transcript import markdown_inline
from longwatch.ui.transcript.markdown_blocks import Block
from longwatch.ui.transcript.row_view import RowContext
from longwatch.ui.transcript.rows import TextRow
from longwatch.ui.transcript.selection import whole_source
from longwatch.ui.transcript.text_layout import Passage, is_right_to_left
from longwatch.ui.transcript.text_view import TextView

_HEADING_SCALES: Final[Mapping[int, float]] = {1: 1.4, 2: 1.22, 3: 1.08}
_PAD: Final = 3 * GRID
_CODE_HEADER: Final = 8 * GRID
_BUBBLE_SHARE: Final = 0.85


class ProseView(TextView):
    def build_passages(self) -> list[Passage]:
        theme, rank = self.context.theme, self.block.rank
        font = bold_font(theme.body, _HEADING_SCALES.get(rank, 1.0)) if rank else theme.body
        # Bullets and the bars of quotes are on the left, whichever way their text runs.
        right = not self.block.nest and is_right_to_left(self.block.source)
        align = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
        return [Passage(theme, markdown_inline.parse_spans(self.block.source, self.block.links), font, align)]

    def lay_out_passages(self, left: int, top: int, width: int) -> int:
        return top + self.passages[0].lay_out(left, top, width)


class PlainTextView(ProseView):
    def build_passages(self) -> list[Passage]:
        return [Passage(self.context.theme, [StyledSpan(self.block.source)], self.context.theme.body)]


class RuleView(TextView):
    def build_passages(self) -> list[Passage]:
        return []

    def lay_out_passages(self, left: int, top: int, width: int) -> int:
        self._line = QRectF(left, top + GRID, width, 1)
        return top + 2 * GRID

    def paint_background(self, painter: QPainter) -> None:
        painter.fillRect(self._line, QColor(self.context.theme.colours.line))


class UserMessageBubbleView(PlainTextView):
    def lay_out_passages(self, left: int, top: int, width: int) -> int:
        passage, side = self.passages[0], 4 * GRID
        above = 2 * GRID + 1 if self.block.joint is None else 0
        below = 0 if self.block.unfinished else 2 * GRID + 1
        inner: float = int(width * _BUBBLE_SHARE) - 2 * side
        height = passage.lay_out(width - side - inner, top + above, inner)
        if above and below and passage.natural_width + 1 < inner:
            inner = passage.natural_width + 1
            height = passage.lay_out(width - side - inner, top + above, inner)
        self._panel = passage.area.adjusted(-side, -above, side, below)
        return top + above + height + below

    def paint_background(self, painter: QPainter) -> None:
        fill = self.context.theme.colours.selection
        self.paint_panel(painter, self._panel, fill, fill, 3 * GRID)


class CodeView(TextView):
    def __init__(self, parent: QWidget, context: RowContext, row: TextRow) -> None:
        super().__init__(parent, context, row)
        self._copy = None
        if row.block.joint is None:
            model = context.conversation.model
            self._copy = CopyButton(context.theme, "Copy code", lambda: whole_source(model, row.key))
            self._copy.setParent(self)

    def update_row(self, row: TextRow) -> bool:
        return row.block.joint == self.block.joint and super().update_row(row)

    def build_passages(self) -> list[Passage]:
        block, theme = self.block, self.context.theme
        spans = highlight(block.source, block.language, block.lead)
        return [Passage(theme, spans, theme.code, code=True, columns=not block.language)]

    def lay_out_passages(self, left: int, top: int, width: int) -> int:
        bottom = top
        if self._copy:
            size = self._copy.size()
            self._copy.move(left + width - size.width() - GRID, top + (_CODE_HEADER - size.height() + 1) // 2)
            bottom += _CODE_HEADER + 2 * GRID
        bottom += self.passages[0].lay_out(left + _PAD, bottom, width - 2 * _PAD)
        bottom += 0 if self.block.unfinished else 2 * GRID
        self._panel = QRectF(left, top, width, bottom - top)
        return bottom

    def paint_background(self, painter: QPainter) -> None:
        theme, panel = self.context.theme, self._panel
        self.paint_panel(painter, panel, theme.colours.panel, theme.colours.line, RADIUS)
        if self._copy:
            line = panel.top() + _CODE_HEADER + 0.5
            painter.drawLine(QLineF(panel.left() + 1, line, panel.right() - 1, line))
            painter.setFont(theme.small)
            painter.setPen(QColor(theme.colours.muted))
            title = QRectF(panel.left() + _PAD, panel.top(), panel.width() - 4 * _PAD, _CODE_HEADER)
            painter.drawText(title, Qt.AlignmentFlag.AlignVCenter, self.block.language or "text")


class TableView(TextView):
    def build_passages(self) -> list[Passage]:
        theme, block = self.context.theme, self.block
        lines = markdown_inline.parse_table(block)
        aligns = [_column_alignment(marks) for marks in markdown_inline.column_alignments(block)]
        # Every slice sizes its columns by the first, so that they line up.
        sample = markdown_inline.parse_table(Block("table", block.lead)) if block.lead else lines
        metrics = QFontMetricsF(bold_font(theme.body))
        self._natural_widths = [
            max(metrics.horizontalAdvance(text_of(cell)) for cell in cells) + 2 * _PAD + GRID
            for cells in zip(*sample, strict=True)
        ]
        return [
            Passage(theme, cell, theme.body if place or block.lead else bold_font(theme.body), align)
            for place, line in enumerate(lines)
            for cell, align in zip(line, aligns, strict=True)
        ]

    def lay_out_passages(self, left: int, top: int, width: int) -> int:
        widths, columns = _column_widths(self._natural_widths, width), len(self._natural_widths)
        pad = min(_PAD, min(widths) / 4)
        self._bottoms: list[int] = []
        bottom = top
        for start in range(0, len(self.passages), columns):
            x, height = float(left), 0
            for passage, share in zip(self.passages[start : start + columns], widths, strict=True):
                height = max(height, passage.lay_out(x + pad, bottom + 6, share - 2 * pad))
                x += share
            bottom += height + 12
            self._bottoms.append(bottom)
        self._panel = QRectF(left, top, width, bottom - top)
        return bottom

    def paint_background(self, painter: QPainter) -> None:
        colours, panel = self.context.theme.colours, self._panel
        self.paint_panel(painter, panel, colours.background, colours.line, RADIUS)
        if self.block.joint is None:
            painter.setClipRect(QRectF(0, 0, self.width(), self._bottoms[0]))
            self.paint_panel(painter, panel, colours.panel, colours.line, RADIUS)
            painter.setClipping(False)
        for bottom in self._bottoms if self.block.unfinished else self._bottoms[:-1]:
            painter.drawLine(QLineF(panel.left() + 1, bottom - 0.5, panel.right() - 1, bottom - 0.5))


BLOCK_VIEWS: Final[Mapping[str, type[TextView]]] = {
    "paragraph": ProseView,
    "heading": ProseView,
    "rule": RuleView,
    "plain": UserMessageBubbleView,
    "words": PlainTextView,
    "code": CodeView,
    "table": TableView,
}


def _column_alignment(marks: str) -> Qt.AlignmentFlag:
    if not marks.endswith(":"):
        return Qt.AlignmentFlag.AlignLeft
    return Qt.AlignmentFlag.AlignHCenter if marks.startswith(":") else Qt.AlignmentFlag.AlignRight


def _column_widths(wanted: list[float], width: float) -> list[float]:
    """Divide `width` among columns. When it is short, narrow ones keep their size and wide ones wrap."""
    if sum(wanted) <= width:
        return [each * width / sum(wanted) for each in wanted]
    shares = list(wanted)
    for done, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        shares[index] = min(wanted[index], width / (len(wanted) - done))
        width -= shares[index]
    return shares

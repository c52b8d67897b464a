"""Breaks styled text into lines, draws it, and maps points to characters and links."""

import math
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Final

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QTextCharFormat, QTextLayout, QTextOption

from longwatch.system.paths import RESOURCES
from longwatch.ui.kit.syntax_highlighting import StyledSpan, text_of
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.transcript.markdown_inline import may_open

_LEADING: Final = 1.28
_SELECTION_OPACITY: Final = 0.3
_BEFORE_LAST_COLUMN: Final = re.compile(r".*\S {2,}(?=\S)")
_NARROWEST_COLUMN: Final = 30 * GRID
_WRAP_INDENT: Final = 6 * GRID


class Passage:
    """A paragraph, a slice of code or a table's cell. Its offsets count characters, as Python does."""

    def __init__(
        self,
        theme: Theme,
        spans: Sequence[StyledSpan],
        font: QFont,
        align: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
        *,
        code: bool = False,
        columns: bool = False,
    ) -> None:
        """With `columns`, a line that is lined up with spaces wraps within its last column."""
        self.text = text_of(spans)
        self.area = QRectF()
        self.natural_width = 0.0
        self._theme = theme
        self._spans = spans
        metrics = QFontMetricsF(font)
        self.line_height = round(metrics.height() * _LEADING)
        self.baseline = round((self.line_height - metrics.height()) / 2 + metrics.ascent())
        self._last_columns = dict(_last_columns(self.text, metrics)) if columns else {}
        option = QTextOption(align)
        if not code and is_right_to_left(self.text):
            option.setTextDirection(Qt.LayoutDirection.RightToLeft)
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        option.setTabStopDistance(4 * metrics.horizontalAdvance(" "))
        self._layout = QTextLayout(self.text.replace("\n", "\u2028"), font)
        self._layout.setTextOption(option)
        self._layout.setCacheEnabled(True)
        self._layout.setFormats(self._format_ranges())

    def lay_out(self, left: float, top: float, width: float) -> int:
        """Break the text into lines, and return its height."""
        height, widest, column = 0, 0.0, 0.0
        self._layout.beginLayout()
        while (line := self._layout.createLine()).isValid():
            if line.textStart() in self._last_columns:
                column, indent = self._last_columns[line.textStart()], 0.0
            else:
                indent = column if column + _NARROWEST_COLUMN <= width else min(column, _WRAP_INDENT)
            line.setLineWidth(max(width - indent, 1))
            line.setPosition(QPointF(indent, height + self.baseline - line.ascent()))
            height += self.line_height
            widest = max(widest, line.naturalTextWidth())
        self._layout.endLayout()
        self.natural_width = math.ceil(widest)
        self.area = QRectF(left, top, width, height)
        return height

    def paint(self, painter: QPainter, selected: range, found: Sequence[range] = ()) -> None:
        """Draw the text with its selection and search matches. A selected match is the current one."""
        colours = self._theme.colours
        marks = [(each, _highlight_format(colours.attention)) for each in found]
        if selected in found:
            look = QTextCharFormat()
            look.setBackground(QColor(colours.attention))
            look.setForeground(QColor(colours.on_accent))
            marks[found.index(selected)] = (selected, look)
        elif selected:
            marks.append((selected, _highlight_format(colours.accent)))
        ranges = []
        for part, look in marks:
            if (start := max(part.start, 0)) < (stop := min(part.stop, len(self.text))):
                ranges.append(
                    format_range(qt_length(self.text[:start]), qt_length(self.text[start:stop]), look)
                )
        self._layout.draw(painter, self.area.topLeft(), ranges)

    def line_of(self, offset: int) -> range:
        """The pixel range, top to bottom, of the line that holds the character at `offset`."""
        line = self._layout.lineForTextPosition(qt_length(self.text[:offset]))
        top = round(self.area.top()) + (line.lineNumber() if line.isValid() else 0) * self.line_height
        return range(top, top + self.line_height)

    def offset_at(self, point: QPointF) -> int:
        """The place between two characters that is nearest to a point."""
        if point.y() < self.area.top():
            return 0
        if point.y() >= self.area.bottom():
            return len(self.text)
        return self._offset_in_line(point, between=True)

    def link_at(self, point: QPointF) -> str:
        if not self.area.contains(point) or point.y() >= self.area.bottom():
            return ""
        ink = self._layout.lineAt(self._line_at(point)).naturalTextRect()
        if not ink.left() <= point.x() - self.area.left() <= ink.right():
            return ""
        offset = self._offset_in_line(point, between=False)
        for span in self._spans:
            if (offset := offset - len(span.text)) < 0:
                return span.link
        return ""

    def _line_at(self, point: QPointF) -> int:
        return int((point.y() - self.area.top()) // self.line_height)

    def _offset_in_line(self, point: QPointF, *, between: bool) -> int:
        line = self._layout.lineAt(self._line_at(point))
        mode = (
            line.CursorPosition.CursorBetweenCharacters if between else line.CursorPosition.CursorOnCharacter
        )
        units = line.xToCursor(point.x() - self.area.left(), mode)
        return len(self.text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", errors="ignore"))

    def _format_ranges(self) -> list[QTextLayout.FormatRange]:
        ranges, start = [], 0
        formats: dict[tuple[frozenset[str], bool], QTextCharFormat] = {}
        for span in self._spans:
            length = qt_length(span.text)
            style = (span.looks, may_open(span.link))
            if any(style):
                if style not in formats:
                    formats[style] = _char_format(self._theme, *style)
                ranges.append(format_range(start, length, formats[style]))
            start += length
        return ranges


def is_right_to_left(text: str) -> bool:
    """Whether text runs right to left. The first letter decides, as in Unicode's bidirectional algorithm."""
    kinds = () if text.isascii() else map(unicodedata.bidirectional, text)
    return next((kind for kind in kinds if kind in ("L", "R", "AL")), "L") != "L"


def _last_columns(text: str, metrics: QFontMetricsF) -> Iterator[tuple[int, float]]:
    """Yield Qt's offset of each line, and the x at which its last column starts."""
    start = 0
    for line in text.split("\n"):
        before = _BEFORE_LAST_COLUMN.match(line)
        yield start, metrics.horizontalAdvance(before[0]) if before else 0
        start += qt_length(line) + 1


def _char_format(theme: Theme, looks: frozenset[str], link: bool) -> QTextCharFormat:
    look = QTextCharFormat()
    if "code" in looks:
        look.setFontFamilies([theme.code.family()])
        look.setFontPointSize(theme.code.pointSizeF())
        look.setBackground(QColor(theme.colours.hover))
    if "strong" in looks:
        look.setFontWeight(QFont.Weight.DemiBold)
    if "em" in looks:
        look.setFontItalic(True)
    if "s" in looks:
        look.setFontStrikeOut(True)
    syntax = syntax_colours()["dark" if theme.dark else "light"]
    for name in looks & syntax.keys():
        look.setForeground(QColor(syntax[name]))
    if link:
        look.setForeground(QColor(theme.colours.accent))
        look.setFontUnderline(True)
    return look


def _highlight_format(name: str) -> QTextCharFormat:
    colour, look = QColor(name), QTextCharFormat()
    colour.setAlphaF(_SELECTION_OPACITY)
    look.setBackground(colour)
    return look


def format_range(start: int, length: int, look: QTextCharFormat) -> QTextLayout.FormatRange:
    marked = QTextLayout.FormatRange()
    marked.start, marked.length, marked.format = start, length, look
    return marked


def qt_length(text: str) -> int:
    """The text's length to Qt, which counts in UTF-16."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


@cache
def syntax_colours() -> Mapping[str, Mapping[str, str]]:
    return tomllib.loads((RESOURCES / "themes" / "syntax.toml").read_text(encoding="utf-8"))

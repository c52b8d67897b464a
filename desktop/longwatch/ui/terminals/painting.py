"""Drawing a terminal's rows on a grid of cells."""

import math
import re
import tomllib
import unicodedata
from functools import cache
from itertools import accumulate
from typing import Final

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from longwatch.core.terminals import DEFAULT_COLOUR, RGB, Look, Row, Span
from longwatch.system.paths import RESOURCES
from longwatch.ui.kit.theme import Theme

_CUBE: Final = (0, 95, 135, 175, 215, 255)
_LEAST_CONTRAST: Final = 0.3
"""In lightness. Programs choose their colours for a dark background, or for a light one."""
_SHAPES: Final = re.compile("[ \u2580-\u259f\ue0b0-\ue0bf]+")
"""Blocks and the arrows of a prompt make pictures, whose colours are meant to be close."""


class CellPainter:
    def __init__(self, theme: Theme) -> None:
        self._theme = theme
        self._fonts: dict[int, QFont] = {}
        metrics = QFontMetricsF(self._font(0))
        self.cell_width, self.cell_height = metrics.horizontalAdvance("M"), math.ceil(metrics.height())
        self._ascent = round(metrics.ascent())

    def cell_rect(self, x: int, y: int, cells: int = 1) -> QRectF:
        left, right = (round(each * self.cell_width) for each in (x, x + cells))
        return QRectF(left, y * self.cell_height, right - left, self.cell_height)

    def paint(self, painter: QPainter, y: int, row: Row, selected: range) -> None:
        colours = [self._span_colours(span) for span in row.spans]
        starts = [*accumulate((span.cells for span in row.spans), initial=0)]
        for span, x, (_, paper) in zip(row.spans, starts, colours, strict=False):
            painter.fillRect(self.cell_rect(x, y, span.cells), paper)
        if selected:
            tint = QColor(self._theme.colours.accent)
            tint.setAlphaF(0.3)
            painter.fillRect(self.cell_rect(selected.start, y, len(selected)), tint)
        for span, x, (ink, _) in zip(row.spans, starts, colours, strict=False):
            if not span.look & Look.HIDDEN:
                self._draw_span(painter, x, y, span, ink)

    def paint_cursor(self, painter: QPainter, x: int, y: int, row: Row, *, focused: bool) -> None:
        colours = self._theme.colours
        if focused:
            under, *following = row.cells[x : x + 2] or [" "]
            glyph = Span(under, 2 if following == [""] else 1)
            painter.fillRect(self.cell_rect(x, y, glyph.cells), QColor(colours.accent))
            self._draw_span(painter, x, y, glyph, QColor(colours.on_accent))
        else:
            painter.setPen(QColor(colours.muted))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(self.cell_rect(x, y).adjusted(0, 0, -1, -1))

    def paint_composing(self, painter: QPainter, x: int, y: int, text: str, columns: int) -> None:
        """Draw an input method's pending text at the cursor, or further left if it would not fit."""
        cells = math.ceil(QFontMetricsF(self._font(0)).horizontalAdvance(text) / self.cell_width)
        area = self.cell_rect(min(x, columns - cells), y, cells)
        painter.fillRect(area, QColor(self._theme.colours.selection))
        painter.setFont(self._font(Look.UNDERLINED))
        painter.setPen(QColor(self._theme.colours.text))
        painter.drawText(area.topLeft() + QPointF(0, self._ascent), text)

    def _draw_span(self, painter: QPainter, x: int, y: int, span: Span, ink: QColor) -> None:
        painter.setFont(self._font(span.look))
        painter.setPen(ink)
        # A glyph from another font has a width of its own, and must not move those after it.
        pieces = [span.text] if span.text.isascii() or len(span.text) != span.cells else span.text
        for place, piece in enumerate(pieces):
            start = QPointF((x + place) * self.cell_width, y * self.cell_height + self._ascent)
            painter.drawText(start, unicodedata.normalize("NFC", piece))

    def _font(self, look: int) -> QFont:
        if look not in self._fonts:
            font = self._fonts[look] = QFont(self._theme.code)
            font.setStyleHint(QFont.StyleHint.Monospace, QFont.StyleStrategy.PreferNoShaping)
            font.setKerning(False)
            font.setBold(bool(look & Look.BOLD))
            font.setItalic(bool(look & Look.ITALIC))
            font.setUnderline(bool(look & Look.UNDERLINED))
            font.setStrikeOut(bool(look & Look.STRUCK))
        return self._fonts[look]

    def _span_colours(self, span: Span) -> tuple[QColor, QColor]:
        usual = self._theme.colours
        ink = self._decode_colour(span.ink, usual.text)
        paper = self._decode_colour(span.paper, usual.background)
        if span.look & Look.REVERSED:
            ink, paper = paper, ink
        behind = _lightness(paper)
        if abs(_lightness(ink) - behind) < _LEAST_CONTRAST and not _SHAPES.fullmatch(span.text):
            hue, saturation = ink.hslHueF(), ink.hslSaturationF()
            ink = QColor.fromHslF(hue, saturation, 0.25 if behind > 0.5 else 0.92)
        if span.look & Look.FAINT:
            ink.setAlphaF(0.65)
        return ink, paper

    def _decode_colour(self, number: int, default: str) -> QColor:
        if number == DEFAULT_COLOUR:
            return QColor(default)
        if number >= RGB:
            return QColor.fromRgb(number - RGB)
        if number < 16:
            return QColor(_ansi_palette("dark" if self._theme.dark else "light")[number])
        if number < 232:
            red, green, blue = (_CUBE[(number - 16) // step % 6] for step in (36, 6, 1))
            return QColor(red, green, blue)
        return QColor(grey := 8 + 10 * (number - 232), grey, grey)


def _lightness(colour: QColor) -> float:
    return 0.299 * colour.redF() + 0.587 * colour.greenF() + 0.114 * colour.blueF()


@cache
def _ansi_palette(appearance: str) -> list[str]:
    palettes = tomllib.loads((RESOURCES / "themes" / "terminal.toml").read_text(encoding="utf-8"))
    return list(palettes[appearance])

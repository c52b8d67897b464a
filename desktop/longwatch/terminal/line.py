"""One row of the screen, while it can still be written to."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Final

from longwatch.core.terminals import Row, Span
from longwatch.terminal.styles import PLAIN, Pen

_MOST_MARKS: Final = 8
_SOFT_HYPHEN: Final = "\xad"
_REST_OF_A_HANGUL_SYLLABLE: Final = re.compile("[\u1160-\u11ff\ud7b0-\ud7ff]")


@lru_cache(maxsize=4096)
def cell_width(character: str) -> int:
    """Count a character's cells as the C library does, since programs place the cursor by that."""
    is_mark = unicodedata.category(character) in ("Mn", "Me", "Cf") and character != _SOFT_HYPHEN
    if is_mark or _REST_OF_A_HANGUL_SYLLABLE.match(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


class ScreenLine:
    """One row of cells, only as long as what was written. The right half of a wide glyph is an empty cell."""

    __slots__ = ("_cells", "_one_character_cells", "_pens", "wrapped")

    def __init__(self) -> None:
        self._cells: list[str] = []
        self._pens: list[Pen] = []
        self._one_character_cells = True
        """Whether each cell holds one character."""
        self.wrapped = False

    def __bool__(self) -> bool:
        return bool(self._cells)

    def write(self, column: int, cells: Sequence[str], pen: Pen) -> None:
        self._replace_cells(column, column + len(cells), cells, pen)
        self._one_character_cells &= isinstance(cells, str)

    def insert(self, column: int, count: int, pen: Pen, columns: int) -> None:
        self._replace_cells(column, column, " " * count, pen)
        self._replace_cells(columns, max(columns, len(self._cells)), "", pen)

    def delete(self, column: int, count: int) -> None:
        self._replace_cells(column, column + count, "", PLAIN)

    def erase_from(self, column: int, pen: Pen, columns: int) -> None:
        blanks = "" if pen == PLAIN else " " * (columns - column)
        self._replace_cells(column, max(column, len(self._cells)), blanks, pen)
        self.wrapped = False

    def add_combining_mark(self, column: int, mark: str) -> None:
        if 0 <= column < len(self._cells):
            column -= not self._cells[column]
            self._cells[column] = (self._cells[column] + mark)[:_MOST_MARKS]
            self._one_character_cells = False

    def to_row(self) -> Row:
        cells, pens = self._cells, self._pens
        if self._one_character_cells and pens and pens.count(pens[0]) == len(pens):
            return Row((Span("".join(cells), len(cells), *pens[0]),), self.wrapped)
        return Row(tuple(self._styled_spans()), self.wrapped)

    def _replace_cells(self, start: int, end: int, cells: Sequence[str], pen: Pen) -> None:
        if (short := start - len(self._cells)) > 0:
            if not cells:
                return
            self._cells += " " * short
            self._pens += [PLAIN] * short
        for edge in () if self._one_character_cells else (start, end):
            if 0 < edge < len(self._cells) and not self._cells[edge]:  # Half a glyph cannot stay.
                self._cells[edge - 1 : edge + 1] = "  "
        self._cells[start:end] = cells
        self._pens[start:end] = [pen] * len(cells)

    def _styled_spans(self) -> Iterator[Span]:
        end = 0
        for pen, alike in groupby(self._pens):
            start, end = end, end + len([*alike])
            cells = self._cells[start:end]
            if self._one_character_cells:
                yield Span("".join(cells), len(cells), *pen)
                continue
            sizes = (1 if following else 2 for following in [*cells[1:], " "])
            glyphs = ((cell, size) for cell, size in zip(cells, sizes, strict=True) if cell)
            for narrow, group in groupby(glyphs, lambda glyph: len(glyph[0]) == glyph[1] == 1):
                if narrow:
                    yield Span(text := "".join(cell for cell, _ in group), len(text), *pen)
                else:
                    # Two characters in two cells would pass for narrow ones.
                    for cell, size in group:
                        yield Span(cell + "\u200b" * (len(cell) == size), size, *pen)

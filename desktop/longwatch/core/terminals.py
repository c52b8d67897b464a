"""Terminals: what one runs, and what it has shown, as rows of styled text."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntFlag
from itertools import dropwhile
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.record import Record

DEFAULT_COLOUR: Final = -1
RGB: Final = 1 << 24
"""A colour is the default, one of xterm's 256, or this plus 0xRRGGBB."""


class Terminal(Record):
    command: str
    """Empty for a shell."""
    sandboxed: bool = False
    folder: str
    exit_status: int | None = None

    @property
    def typed(self) -> str:
        """The command as the user types it, after `!` or `!!`."""
        return ("!!" if self.sandboxed else "!") + self.command

    @property
    def title(self) -> str:
        return self.command or "Shell"

    @property
    def location_text(self) -> str:
        return "in the sandbox" if self.sandboxed else "on this computer"


class TerminalCommand(NamedTuple):
    command: str
    sandboxed: bool


def parse_terminal_command(text: str) -> TerminalCommand | None:
    """Parse `!command` or `!!command`. Text that begins with `!!!` or `![picture](…)` is a message."""
    found = re.fullmatch(r"!(?!!!|\[+[^\s\[])(!?)(.*)", text, re.DOTALL)
    return TerminalCommand(found[2].strip(), bool(found[1])) if found else None


class Look(IntFlag):
    """The text attributes of a terminal cell."""

    BOLD = 1
    FAINT = 2
    ITALIC = 4
    UNDERLINED = 8
    REVERSED = 16
    HIDDEN = 32
    STRUCK = 64


class Span(NamedTuple):
    """Cells in one style. The text is either one character for each cell, or a single glyph."""

    text: str
    cells: int
    ink: int = DEFAULT_COLOUR
    paper: int = DEFAULT_COLOUR
    look: int = 0


class Row(NamedTuple):
    spans: tuple[Span, ...] = ()
    wrapped: bool = False
    """Whether its line goes on in the next row."""

    @classmethod
    def plain(cls, text: str, look: int = 0) -> "Row":
        return cls((Span(text, len(text), look=look),))

    @property
    def text(self) -> str:
        return "".join([span.text for span in self.spans])

    @property
    def cells(self) -> list[str]:
        """The text of each cell. The right half of a wide glyph is empty."""
        return [
            cell
            for text, cells, *_ in self.spans
            for cell in (text if len(text) == cells else (text, "")[:cells])
        ]


class Point(NamedTuple):
    row: int
    """Rows are numbered from the first that was ever shown, so a number holds while older ones go."""
    column: int = 0


class Extent(NamedTuple):
    """Which rows are kept: the first `head`, and after `dropped` others, the rest. One row marks the gap."""

    head: int = 0
    dropped: int = 0
    length: int = 0

    def row_number_at_index(self, place: int) -> int:
        return place + self.dropped - 1 if self.dropped and place > self.head else place

    def place_of(self, number: int) -> int:
        """Convert a row number to an index among the kept rows. A dropped row gives the gap's index."""
        return max(number - self.dropped + 1, self.head) if self.dropped and number > self.head else number


class Sheet(Record):
    """All that is kept of a terminal's output."""

    head: tuple[Row, ...] = ()
    dropped: int = 0
    rest: tuple[Row, ...] = ()

    @property
    def extent(self) -> Extent:
        return Extent(len(self.head), self.dropped, len(self.head) + bool(self.dropped) + len(self.rest))

    @property
    def rows(self) -> tuple[Row, ...]:
        """The kept rows, with a marker row where output was dropped."""
        gap = Row.plain(f"[{wording.count(self.dropped, 'line')} of output not kept]", Look.REVERSED)
        return self.head + (gap,) * bool(self.dropped) + self.rest

    def text(self, start: Point | None = None, end: Point | None = None) -> str:
        """Return the output between two points as plain text, with wrapped lines joined again."""
        place_of, rows = self.extent.place_of, [*self.rows]
        if end and (last := place_of(end.row)) < len(rows):
            rows[last:] = [Row(_slice_row(rows[last], 0, end.column).spans, wrapped=True)]
        if start and (rows := rows[place_of(start.row) :]):
            rows[0] = _slice_row(rows[0], start.column, None)
        text = "\n".join(map(_line_text, _group_wrapped_rows(rows)))
        return text if end else text.rstrip("\n")

    def without_trailing_empty_rows(self) -> "Sheet":
        return self.but(rest=tuple(dropwhile(lambda row: not row.spans, self.rest[::-1]))[::-1])

    def masked(self, mask: Callable[[str], str]) -> "Sheet":
        """Return the output with keys masked. A masked line loses its styles, and no row's number changes."""
        if mask(whole := self.text()) == whole:
            return self
        return self.but(head=tuple(_mask_rows(self.head, mask)), rest=tuple(_mask_rows(self.rest, mask)))


class View(Record):
    """A screenful of a terminal."""

    version: int
    extent: Extent
    place: int
    """Where the first of the rows is among those that are kept."""
    rows: tuple[Row, ...]
    cursor: Point | None = None
    """None once the terminal has ended."""
    cursor_shown: bool = False
    full_screen: bool = False
    """Whether a program such as `less` has the whole screen."""
    application_keys: bool = False


class Reading(Record):
    """A terminal's output as plain text."""

    text: str
    version: int
    going_on: Point | None
    """Where the first line that may still change begins. None once the terminal has ended."""
    settled: int
    """How many characters of the text come before that."""


def _slice_row(row: Row, start: int, end: int | None) -> Row:
    return Row(Row.plain("".join(row.cells[start:end])).spans, row.wrapped)


def _group_wrapped_rows(rows: Iterable[Row]) -> Iterator[list[Row]]:
    line: list[Row] = []
    for row in rows:
        line.append(row)
        if not row.wrapped:
            yield line
            line = []
    if line:
        yield line


def _line_text(line: Sequence[Row]) -> str:
    text = "".join([span.text for row in line for span in row.spans])
    return text if line[-1].wrapped else text.rstrip(" ")


def _mask_rows(rows: Sequence[Row], mask: Callable[[str], str]) -> Iterator[Row]:
    for line in _group_wrapped_rows(rows):
        if (hidden := mask(text := _line_text(line))) == text:
            yield from line
            continue
        for row in line[:-1]:
            yield Row(Row.plain(hidden[: len(row.text)]).spans, wrapped=True)
            hidden = hidden[len(row.text) :]
        yield Row.plain(hidden)

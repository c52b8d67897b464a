"""The terminal's grid of cells, its cursor and its scrollback."""

from collections import deque
from collections.abc import Iterable
from itertools import groupby
from typing import Final

from longwatch.core.limits import KIB, TERMINAL_KEPT_BYTES
from longwatch.core.terminals import Point, Row, Sheet
from longwatch.terminal.line import ScreenLine, cell_width
from longwatch.terminal.styles import PLAIN, Pen

ROW_BYTES: Final = 32
"""The memory counted for a row beside its text, and for each change of style in it."""
_HEAD_BYTES: Final = 192 * KIB
_SCREEN_BYTES: Final = 64 * KIB
TAIL_BYTES: Final = TERMINAL_KEPT_BYTES - _HEAD_BYTES - _SCREEN_BYTES
TAB_CELLS: Final = 8


class Scrollback:
    """The rows that have left the top of the screen. Only the first and the newest are kept."""

    def __init__(self) -> None:
        self._head: list[Row] = []
        self._tail: deque[Row] = deque()
        self._head_bytes = self._tail_bytes = self._dropped = 0

    def __len__(self) -> int:
        """Count the rows, including those that were dropped."""
        return len(self._head) + self._dropped + len(self._tail)

    @property
    def kept_bytes(self) -> int:
        return self._head_bytes + self._tail_bytes

    @property
    def is_head_full(self) -> bool:
        return self._head_bytes >= _HEAD_BYTES

    def add(self, row: Row) -> None:
        """Append a row. Once the head is full, the oldest rows after it make room for new ones."""
        if self._head_bytes < _HEAD_BYTES:
            self._head_bytes += _row_bytes(row)
            self._head.append(row)
            return
        self._tail_bytes += _row_bytes(row)
        self._tail.append(row)
        while self._tail_bytes > TAIL_BYTES:
            self._tail_bytes -= _row_bytes(self._tail.popleft())
            self._dropped += 1

    def skip_rows(self, rows: int) -> None:
        """Count rows that were never drawn as dropped, along with all kept rows after the head."""
        self._dropped += len(self._tail) + rows
        self._tail.clear()
        self._tail_bytes = 0

    def sheet_with(self, screen: Iterable[Row]) -> Sheet:
        """Return the whole output: the kept rows, followed by the rows of `screen`."""
        head = self._head.copy()
        if self._dropped:
            head[-1] = Row(head[-1].spans)
        return Sheet.model_construct(head=tuple(head), dropped=self._dropped, rest=(*self._tail, *screen))


def _row_bytes(row: Row) -> int:
    return sum([len(span.text.encode()) + ROW_BYTES for span in row.spans]) or ROW_BYTES


class ScreenBuffer:
    def __init__(self, columns: int, rows: int) -> None:
        self.columns, self.rows = columns, rows
        self.scrollback = Scrollback()
        self.lines = [ScreenLine() for _ in range(rows)]
        self.x = self.y = 0
        """After a character in the last column, `x` is past it until the next one wraps."""
        self.pen = PLAIN
        self.top, self.bottom = 0, rows - 1
        """The first and last row of the scrolling region."""
        self.wraps, self.inserts = True, False
        self._saved = {False: (0, 0, PLAIN), True: (0, 0, PLAIN)}
        self._main_lines: list[ScreenLine] | None = None
        """The main screen's lines, while a program uses the alternate screen."""

    @property
    def is_alternate(self) -> bool:
        return self._main_lines is not None

    @property
    def scrolls_whole_screen(self) -> bool:
        return self._main_lines is None and (self.top, self.bottom) == (0, self.rows - 1)

    @property
    def column(self) -> int:
        return min(self.x, self.columns - 1)

    @property
    def cursor(self) -> Point:
        return Point(len(self.scrollback) + len(self._main_lines or ()) + self.y, self.x)

    @property
    def erase_pen(self) -> Pen:
        """The style of erased cells, which keep the current background colour."""
        return Pen(paper=self.pen.paper)

    def sheet(self) -> Sheet:
        """Return the scrollback and the screen as rows. The alternate screen comes below the main one."""
        return self.scrollback.sheet_with(line.to_row() for line in (*(self._main_lines or ()), *self.lines))

    def write(self, text: str) -> None:
        if text.isascii():
            self._write_narrow(text)
            return
        for cells, characters in groupby(text, cell_width):
            if cells == 1:
                self._write_narrow("".join(characters))
            elif cells == 2:
                for character in characters:
                    self._wrap_if_needed(2)
                    self._write_cells([character, ""])
            else:
                self.lines[self.y].add_combining_mark(self.x - 1, "".join(characters))

    def move_to(self, x: int, y: int) -> None:
        self.x, self.y = min(max(x, 0), self.columns - 1), min(max(y, 0), self.rows - 1)

    def move_vertically(self, down: int) -> None:
        """Move the cursor down or up. It stops at the scrolling region's edges, unless already beyond."""
        highest = self.top if self.y >= self.top else 0
        lowest = self.bottom if self.y <= self.bottom else self.rows - 1
        self.move_to(self.x, min(max(self.y + down, highest), lowest))

    def line_feed(self) -> None:
        if self.y == self.bottom:
            self.scroll_up(1)
        elif self.y < self.rows - 1:
            self.y += 1

    def reverse_line_feed(self) -> None:
        if self.y == self.top:
            self.insert_lines(self.top, 1)
        else:
            self.move_vertically(-1)

    def scroll_up(self, count: int) -> None:
        if self.top == 0 and self._main_lines is None:
            for line in self.lines[: min(count, self.bottom + 1)]:
                self.scrollback.add(line.to_row())
        self.delete_lines(self.top, count)

    def delete_lines(self, at: int, count: int) -> None:
        for _ in range(min(count, self.bottom + 1 - at) if at >= self.top else 0):
            del self.lines[at]
            self.lines.insert(self.bottom, ScreenLine())

    def insert_lines(self, at: int, count: int) -> None:
        for _ in range(min(count, self.bottom + 1 - at) if at >= self.top else 0):
            del self.lines[self.bottom]
            self.lines.insert(at, ScreenLine())

    def erase_in_line(self, how: int) -> None:
        """Erase from the cursor to the line's end (0), from its start to the cursor (1), or all of it."""
        if how == 1:
            self.lines[self.y].write(0, " " * (self.column + 1), self.erase_pen)
        elif how or self.x < self.columns:
            self.lines[self.y].erase_from(0 if how else self.x, self.erase_pen, self.columns)

    def erase_in_display(self, how: int) -> None:
        """Erase part or all of the screen. A cleared main screen moves to the scrollback."""
        if self._main_lines is None and (how == 2 or (how, self.x, self.y) == (0, 0, 0)):
            for line in _without_blank_tail(self.lines):
                self.scrollback.add(line.to_row())
        if how <= 2:
            for line in (self.lines[self.y + 1 :], self.lines[: self.y], self.lines)[how]:
                line.erase_from(0, self.erase_pen, self.columns)
            self.erase_in_line(how)

    def set_margins(self, top: int, bottom: int) -> None:
        if top < (bottom := min(bottom, self.rows - 1)):
            self.top, self.bottom = top, bottom
            self.move_to(0, 0)

    def save_cursor(self) -> None:
        self._saved[self.is_alternate] = self.x, self.y, self.pen

    def restore_cursor(self) -> None:
        x, y, self.pen = self._saved[self.is_alternate]
        self.move_to(x, y)

    def use_alternate(self, wanted: bool) -> None:
        """Switch to a blank alternate screen, as full-screen programs do, or back to the main one."""
        if wanted and self._main_lines is None:
            self.save_cursor()
            self._main_lines = _without_blank_tail(self.lines, self.y)
            self.lines = [ScreenLine() for _ in range(self.rows)]
        elif not wanted and self._main_lines is not None:
            self.lines, self._main_lines = self._main_lines, None
            self.x, self.y, self.pen = self._saved[False]
            self._fit_to_size()

    def resize(self, columns: int, rows: int) -> None:
        """Change the size. Lines are neither rewrapped nor cut."""
        self.columns, self.rows, self.top, self.bottom = columns, rows, 0, rows - 1
        self._fit_to_size()

    def skip_rows(self, rows: int) -> None:
        """Clear the screen, and count the rows above the cursor and `rows` more as dropped."""
        self.scrollback.skip_rows(self.y + rows)
        self.lines = [ScreenLine() for _ in range(self.rows)]
        self.move_to(0, 0)

    def _fit_to_size(self) -> None:
        lines = _without_blank_tail(self.lines, self.y)
        above = min(max(len(lines) - self.rows, 0), self.y)
        for line in lines[:above] if self._main_lines is None else ():
            self.scrollback.add(line.to_row())
        self.lines = (lines[above:] + [ScreenLine() for _ in range(self.rows)])[: self.rows]
        self.move_to(self.x, self.y - above)

    def _write_narrow(self, text: str) -> None:
        done = 0
        while done < len(text):
            self._wrap_if_needed(1)
            self._write_cells(piece := text[done : done + self.columns - self.x])
            done += len(piece)

    def _wrap_if_needed(self, cells: int) -> None:
        if self.x + cells <= self.columns:
            return
        if self.wraps:
            self.lines[self.y].wrapped = True
            self.line_feed()
        self.x = 0 if self.wraps else self.columns - cells

    def _write_cells(self, cells: str | list[str]) -> None:
        line = self.lines[self.y]
        if self.inserts:
            line.insert(self.x, len(cells), self.pen, self.columns)
        line.write(self.x, cells, self.pen)
        self.x += len(cells)


def _without_blank_tail(lines: list[ScreenLine], cursor: int = -1) -> list[ScreenLine]:
    return lines[: max([cursor, *(y for y, line in enumerate(lines) if line)]) + 1]

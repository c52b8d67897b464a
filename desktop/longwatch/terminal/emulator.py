"""Interprets a program's escape sequences as xterm would. Those that reach beyond the screen are ignored."""

import codecs
import re
import time
from collections.abc import Callable
from typing import Final

from longwatch.core.limits import KIB
from longwatch.terminal.screen import ROW_BYTES, TAB_CELLS, TAIL_BYTES, ScreenBuffer
from longwatch.terminal.styles import PLAIN, apply_sgr, parse_parameter

_PIECE_BYTES: Final = 256
_LEAST_SKIPPED_BYTES: Final = 8 * KIB
_FULL_BYTES: Final = 2 * TAIL_BYTES
_MOST_LINES: Final = TAIL_BYTES // ROW_BYTES
_MORE_THAN_STYLE: Final = re.compile(rb"\x1b(?!\[[0-9;:]*[mK]|\(B)")
_STYLE: Final = re.compile(rb"\x1b\[[0-9;:]*m")
_TOKEN: Final = re.compile(
    r"""
      (?P<text> [^\x00-\x1f\x7f-\x9f]+ )
    | (?P<newline> \r+\n )
    | \x1b\[ (?P<parameters> [0-?]{0,256} ) (?P<csi> [ -/]{0,4}[@-~] )
    | (?P<string> \x1b[]PX^_] )
    | (?P<unfinished> \x1b (?: \[[0-?]{0,256} )? [ -/]{0,4} \Z )
    | \x1b (?P<escape> [ -/]{0,4}[0-~] )
    | (?P<control> . )
    """,
    re.VERBOSE | re.DOTALL,
)
# xterm would wait for ever for the end of one, which hides all that follows a binary file.
_END_OF_STRING: Final = re.compile(r"[\x07\x18\x1a\n]|(?=\x1b)")
_LINE_DRAWING: Final = str.maketrans("`afgjklmnopqrstuvwxyz{|}~", "◆▒°±┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·")

APPLICATION_KEYS: Final = 1
CURSOR_SHOWN: Final = 25
BRACKETED_PASTE: Final = 2004
_ORIGIN: Final = 6
_WRAPS: Final = 7


class Emulator:
    def __init__(self, columns: int, rows: int, answer: Callable[[str], None]) -> None:
        """`answer` gets the replies to a program's queries. No reply repeats anything that was output."""
        self.screen = ScreenBuffer(columns, rows)
        self.modes = {CURSOR_SHOWN}
        self._answer = answer
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._in_string = False
        self._draws_lines = {"(": False, ")": False}
        self._charset = "("
        self._last_text = " "

    @property
    def is_between_codes(self) -> bool:
        return not (self._unfinished or self._in_string)

    def feed(self, output: bytes) -> None:
        screen, text, at = self.screen, self._unfinished + self._decoder.decode(output), 0
        self._unfinished = ""
        while at < len(text):
            if self._in_string:
                if not (end := _END_OF_STRING.search(text, at)):
                    return
                at, self._in_string = end.end(), False
            for token in _TOKEN.finditer(text, at):
                match token.lastgroup:
                    case "text":
                        drawn = self._draws_lines[self._charset]
                        self._last_text = token[0].translate(_LINE_DRAWING) if drawn else token[0]
                        screen.write(self._last_text)
                    case "newline":
                        screen.x = 0
                        screen.line_feed()
                    case "csi" if token["csi"] == "m" and token["parameters"][:1] < "<":
                        screen.pen = apply_sgr(screen.pen, token["parameters"])
                    case "csi":
                        self._handle_csi(token["parameters"], token["csi"])
                    case "escape":
                        self._handle_escape(token["escape"])
                    case "control":
                        self._handle_control(token[0])
                    case "unfinished":
                        self._unfinished = token[0]
                    case _:
                        at, self._in_string = token.end(), True
                        break
            else:
                return

    def skip_rows(self, rows: int) -> None:
        """Continue at the start of a line this many rows further down, without drawing those between."""
        self._decoder.reset()
        self.screen.skip_rows(rows)

    def _handle_control(self, character: str) -> None:
        screen = self.screen
        match character:
            case "\r":
                screen.x = 0
            case "\n" | "\v" | "\f":
                screen.line_feed()
            case "\b":
                screen.move_to(screen.column - 1, screen.y)
            case "\t":
                self._move_by_tabs(1)
            case "\x0e" | "\x0f":
                self._charset = ")" if character == "\x0e" else "("

    def _handle_escape(self, code: str) -> None:
        screen = self.screen
        match code:
            case "7":
                screen.save_cursor()
            case "8":
                screen.restore_cursor()
            case "D" | "E":
                screen.x = screen.x if code == "D" else 0
                screen.line_feed()
            case "M":
                screen.reverse_line_feed()
            case "c":
                screen.use_alternate(False)
                self._reset_modes_and_margins()
                screen.erase_in_display(2)
                screen.move_to(0, 0)
            case _ if code[0] in self._draws_lines:
                self._draws_lines[code[0]] = code[1:] == "0"

    def _handle_csi(self, parameters: str, final: str) -> None:
        kind = parameters[:1] if parameters[:1] >= "<" else ""
        numbers = [*map(parse_parameter, parameters.removeprefix(kind).split(";"))]
        first, second, *_ = *numbers, 0
        screen, count = self.screen, first or 1
        line, across = screen.lines[screen.y], min(count, screen.columns - screen.column)
        origin = screen.top if _ORIGIN in self.modes else 0
        match kind + final:
            case "A" | "B" | "e":
                screen.move_vertically(-count if final == "A" else count)
            case "C" | "a" | "D":
                screen.move_to(screen.column + (-count if final == "D" else count), screen.y)
            case "E" | "F":
                screen.x = 0
                screen.move_vertically(count if final == "E" else -count)
            case "G" | "`":
                screen.move_to(count - 1, screen.y)
            case "d":
                screen.move_to(screen.x, origin + count - 1)
            case "H" | "f":
                screen.move_to(second - 1, origin + count - 1)
            case "I" | "Z":
                self._move_by_tabs(count if final == "I" else (screen.x % TAB_CELLS > 0) - count)
            case "J" | "?J":
                screen.erase_in_display(first)
            case "K" | "?K":
                screen.erase_in_line(first)
            case "L":
                screen.insert_lines(screen.y, count)
                screen.x = 0
            case "M":
                screen.delete_lines(screen.y, count)
                screen.x = 0
            case "S":
                screen.scroll_up(count)
            case "T":
                screen.insert_lines(screen.top, count)
            case "@":
                line.insert(screen.column, across, screen.erase_pen, screen.columns)
            case "P":
                line.delete(screen.column, across)
            case "X":
                line.write(screen.column, " " * across, screen.erase_pen)
            case "b":
                screen.write(self._last_text[-1] * min(count, screen.columns))
            case "r":
                screen.set_margins(count - 1, (second or screen.rows) - 1)
            case "s":
                screen.save_cursor()
            case "u":
                screen.restore_cursor()
            case "h" | "l" if 4 in numbers:
                screen.inserts = final == "h"
            case "?h" | "?l":
                for mode in numbers:
                    self._set_mode(mode, final == "h")
            case "!p":
                self._reset_modes_and_margins()
            case "c" | ">c" if not first:
                self._answer("\x1b[>0;0;0c" if kind else "\x1b[?1;2c")
            case "n" if first == 5:
                self._answer("\x1b[0n")
            case "n" if first == 6:
                self._answer(f"\x1b[{screen.y - origin + 1};{screen.column + 1}R")

    def _set_mode(self, mode: int, on: bool) -> None:
        if mode in (47, 1047, 1049):
            self.screen.use_alternate(on)
        elif mode == _WRAPS:
            self.screen.wraps = on
        elif mode in (APPLICATION_KEYS, CURSOR_SHOWN, BRACKETED_PASTE, _ORIGIN):
            (self.modes.add if on else self.modes.discard)(mode)

    def _move_by_tabs(self, stops: int) -> None:
        if (screen := self.screen).x < screen.columns:
            screen.move_to((screen.x // TAB_CELLS + stops) * TAB_CELLS, screen.y)

    def _reset_modes_and_margins(self) -> None:
        screen = self.screen
        screen.pen, screen.wraps, screen.inserts = PLAIN, True, False
        screen.top, screen.bottom = 0, screen.rows - 1
        self.modes, self._draws_lines, self._charset = {CURSOR_SHOWN}, {"(": False, ")": False}, "("


class Backlog:
    """Queues output for the emulator, which is slower than a program can be.

    Lines that would only scroll by and be dropped are skipped. Nothing else is, so the screen always comes
    out right, and a program that floods it with more than lines has to wait.
    """

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._waiting = bytearray()
        self._lines = 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _FULL_BYTES or self._lines >= 8 * _MOST_LINES

    def add(self, output: bytes) -> None:
        self._waiting += output
        self._lines += output.count(b"\n")

    def draw_for(self, seconds: float) -> None:
        """Feed queued output to the emulator for about this long."""
        until = time.monotonic() + seconds
        screen = self._emulator.screen
        if screen.scrolls_whole_screen and screen.scrollback.is_head_full and self._emulator.is_between_codes:
            self._skip_scrolled_lines()
        self._emulator.feed(self._pop_bytes(_PIECE_BYTES))
        while self._waiting and time.monotonic() < until:
            self._emulator.feed(self._pop_bytes(_PIECE_BYTES))

    def _skip_scrolled_lines(self) -> None:
        """Drop waiting lines that the scrollback would not keep, applying only their last styles."""
        waiting = self._waiting
        needed = min(TAIL_BYTES, len(waiting) * _MOST_LINES // max(self._lines, 1))
        if len(waiting) - needed < _LEAST_SKIPPED_BYTES:
            return
        other = _MORE_THAN_STYLE.search(waiting, 0, len(waiting) - needed)
        end = waiting.rfind(b"\n", 0, other.start() if other else len(waiting) - needed) + 1
        if end < _LEAST_SKIPPED_BYTES or waiting.count(b"\n", end) < self._emulator.screen.rows:
            return
        lines, skipped = self._lines, self._pop_bytes(end)
        self._emulator.skip_rows(lines - self._lines)
        self._emulator.feed(b"".join(_STYLE.findall(skipped[-_LEAST_SKIPPED_BYTES:])))

    def _pop_bytes(self, size: int) -> bytes:
        taken = bytes(self._waiting[:size])
        del self._waiting[:size]
        self._lines -= taken.count(b"\n")
        return taken

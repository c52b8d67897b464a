"""A pseudo-terminal and its screen. The runtime keeps the screen, so a client only ever asks for a view."""

import asyncio
import contextlib
import math
import re
import time
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import KILL_AFTER_SECONDS, TERMINAL_INPUT_BYTES
from longwatch.core.terminals import Point, Sheet
from longwatch.system.pty import Pty
from longwatch.terminal.emulator import BRACKETED_PASTE, Backlog, Emulator

_TURN_SECONDS: Final = 0.004
_LAST_SECONDS: Final = 2 * KILL_AFTER_SECONDS
# An escape in pasted text could end the paste early, and have the rest run as if it were typed.
_NOT_TEXT: Final = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


class TerminalSession:
    def __init__(self, columns: int, rows: int) -> None:
        self.version = 1
        self.emulator = Emulator(columns, rows, self._reply_to_program)
        self.screen = self.emulator.screen
        self.pty = Pty(columns, rows, self._on_output)
        self._backlog = Backlog(self.emulator)
        self._drawing: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._give_up_at = math.inf

    @property
    def unfinished_from(self) -> Point:
        """Where the text that may still change starts: the cursor's line, or a full-screen program's top."""
        screen = self.screen
        y = 0 if screen.is_alternate else screen.y
        while y and screen.lines[y - 1].wrapped:
            y -= 1
        return Point(screen.cursor.row - screen.y + y)

    @property
    def last_line(self) -> str:
        shown = Sheet.model_construct(rest=tuple(line.to_row() for line in self.screen.lines))
        return shown.text().rpartition("\n")[2]

    def type(self, keys: str, *, pasted: bool) -> None:
        if pasted:
            keys = _NOT_TEXT.sub("", keys.replace("\r\n", "\r").replace("\n", "\r"))
            keys = f"\x1b[200~{keys}\x1b[201~" if BRACKETED_PASTE in self.emulator.modes else keys
        if not self.pty.write(keys.encode(errors="replace")):
            most = wording.size(TERMINAL_INPUT_BYTES)
            raise UserError(f"That was not sent: at most {most} can wait for the program to read it.")

    def resize(self, columns: int, rows: int) -> None:
        if (columns, rows) != (self.screen.columns, self.screen.rows):
            self.screen.resize(columns, rows)
            self.pty.resize(columns, rows)
            self.mark_changed()

    def mark_changed(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed.clear()

    async def wait_for_change(self, version: int, seconds: float) -> bool:
        if version == self.version:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._changed.wait()
        return version != self.version

    def limit_drawing(self) -> None:
        """Give up drawing soon, so that slow output does not hold up a Stop."""
        self._give_up_at = time.monotonic() + _LAST_SECONDS

    async def close(self) -> None:
        """Hang up the terminal, and wait until the last of its output is on the screen."""
        self.pty.hang_up()
        if self._drawing:
            await asyncio.shield(self._drawing)

    def _on_output(self, output: bytes) -> None:
        self._backlog.add(output)
        if self._backlog.is_full:
            self.pty.set_reading(False)
        self._drawing = self._drawing or asyncio.create_task(self._draw_backlog())

    async def _draw_backlog(self) -> None:
        while self._backlog and time.monotonic() < self._give_up_at:
            was_full = self._backlog.is_full
            self._backlog.draw_for(_TURN_SECONDS)
            if was_full and not self._backlog.is_full:
                self.pty.set_reading(True)
            self.mark_changed()
            # The pause is when a flood is read, and gets far enough ahead to be skipped.
            await asyncio.sleep(_TURN_SECONDS if self._backlog and not self._backlog.is_full else 0)
        self._drawing = None

    def _reply_to_program(self, reply: str) -> None:
        self.pty.write(reply.encode())

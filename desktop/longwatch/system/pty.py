"""A pseudo-terminal. Its far end is for a child, and its near end is read and written without blocking."""

import asyncio
import contextlib
import os
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.limits import KIB, TERMINAL_INPUT_BYTES

if sys.platform != "win32":
    import fcntl
    import termios

_READ_BYTES: Final = 256 * KIB
_IUTF8: Final = 0x4000


def with_controlling_tty(device: str, command: Sequence[str]) -> list[str]:
    """Wrap a command so that it opens `device`. A session leader's first terminal controls it."""
    return ["/bin/sh", "-c", 'exec "$@" <>"$0"', device, *command]


def require_ptys() -> None:
    if sys.platform == "win32":
        raise UserError("Terminals are not available on Windows. Run Longwatch in WSL to have them.")


def _open_pty() -> tuple[int, int, str]:
    if sys.platform != "win32":
        near, far = os.openpty()
        os.set_blocking(near, False)
        settings = termios.tcgetattr(far)
        settings[0] |= _IUTF8  # Backspace takes back a whole character.
        termios.tcsetattr(far, termios.TCSANOW, settings)
        return near, far, os.ttyname(far)
    raise NotImplementedError


class Pty:
    def __init__(self, columns: int, rows: int, on_output: Callable[[bytes], None]) -> None:
        require_ptys()
        try:
            self._near, self.far, self.device = _open_pty()
        except OSError as error:
            raise UserError(f"The system has no terminal to give: {error.strerror}.") from error
        self._loop = asyncio.get_running_loop()
        self._on_output = on_output
        self._unwritten = bytearray()
        self._is_open = True
        self.resize(columns, rows)
        self.set_reading(True)

    def set_reading(self, wanted: bool) -> None:
        """Start or stop reading output. While reading is stopped, a program that writes has to wait."""
        if self._is_open and wanted:
            self._loop.add_reader(self._near, self._read_output)
        elif self._is_open:
            self._loop.remove_reader(self._near)

    def write(self, keys: bytes) -> bool:
        """Send input to the program. False if it has left too much input unread."""
        if len(self._unwritten) + len(keys) > TERMINAL_INPUT_BYTES:
            return False
        if self._is_open:
            self._unwritten += keys
            self._flush_input()
        return True

    def resize(self, columns: int, rows: int) -> None:
        if sys.platform != "win32" and self._is_open:
            fcntl.ioctl(self._near, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def hang_up(self) -> None:
        """Deliver the last output, and close both ends."""
        if self._is_open:
            self._read_output()
            self._is_open = False
            self._loop.remove_reader(self._near)
            self._loop.remove_writer(self._near)
            os.close(self.far)
            os.close(self._near)

    def _read_output(self) -> None:
        output = bytearray()
        with contextlib.suppress(OSError):
            while len(output) < _READ_BYTES and (chunk := os.read(self._near, _READ_BYTES)):
                output += chunk
        if output:
            self._on_output(bytes(output))

    def _flush_input(self) -> None:
        try:
            del self._unwritten[: os.write(self._near, self._unwritten)]
        except BlockingIOError:
            pass
        except OSError:
            self._unwritten.clear()
        if self._unwritten:
            self._loop.add_writer(self._near, self._flush_input)
        else:
            self._loop.remove_writer(self._near)

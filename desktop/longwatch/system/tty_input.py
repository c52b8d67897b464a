"""Reads from the terminal: turns echo off, drops typed-ahead input, and bypasses a redirected stdin."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Iterator

if sys.platform == "win32":
    import ctypes
    import msvcrt

    _ENABLE_ECHO_INPUT = 4

    def discard_pending_input() -> None:
        while msvcrt.kbhit():
            msvcrt.getwch()

    @contextlib.contextmanager
    def echo_off() -> Iterator[None]:
        console, mode = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno())), ctypes.c_ulong()
        ctypes.windll.kernel32.GetConsoleMode(console, ctypes.byref(mode))
        ctypes.windll.kernel32.SetConsoleMode(console, mode.value & ~_ENABLE_ECHO_INPUT)
        try:
            yield
        finally:
            ctypes.windll.kernel32.SetConsoleMode(console, mode.value)

    def has_terminal() -> bool:
        return False

    async def read_from_terminal(prompt: str, *, echo: bool) -> str | None:
        return None

else:
    import select
    import termios

    def discard_pending_input() -> None:
        with contextlib.suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)

    @contextlib.contextmanager
    def echo_off(terminal: int = 0) -> Iterator[None]:
        before, quiet = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
        quiet[3] &= ~termios.ECHO
        termios.tcsetattr(terminal, termios.TCSANOW, quiet)
        try:
            yield
        finally:
            with contextlib.suppress(termios.error):  # The terminal may have hung up.
                termios.tcsetattr(terminal, termios.TCSANOW, before)

    def has_terminal() -> bool:
        try:
            os.close(os.open(os.ctermid(), os.O_RDWR))
        except OSError:
            return False
        return True

    async def read_from_terminal(prompt: str, *, echo: bool) -> str | None:
        """Read a line from the controlling terminal, whatever stdin is. None for Ctrl+D."""
        with contextlib.ExitStack() as held:
            held.callback(os.close, terminal := os.open(os.ctermid(), os.O_RDWR))
            if not echo:
                held.callback(os.write, terminal, b"\n")
                held.enter_context(echo_off(terminal))
            os.write(terminal, prompt.encode(errors="replace"))
            # Not the loop's own watch, which on macOS does not take this device.
            while not (await asyncio.to_thread(select.select, [terminal], [], [], 0.2))[0]:
                pass
            line = os.read(terminal, 4096)
        return line.decode(errors="replace").removesuffix("\n") if line else None

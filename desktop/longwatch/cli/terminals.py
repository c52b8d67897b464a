"""`longwatch ask '!command'`: prints a terminal's output as plain lines, and forwards what the user types."""

import asyncio
import contextlib
import os
import sys
import threading
from typing import Final

from longwatch.cli import stdin
from longwatch.cli.invocation import wants_json
from longwatch.cli.output import write
from longwatch.core.errors import UserError
from longwatch.core.runs import Run
from longwatch.rpc.methods.runs import StopRun, WaitForRun
from longwatch.rpc.methods.terminals import AwaitTerminal, ReadTerminal, TypeInTerminal
from longwatch.rpc.reconnecting_link import Link
from longwatch.system.tty_input import echo_off

_PAUSE_SECONDS: Final = 0.05
_ENDS_APART_SECONDS: Final = 0.25
_END_OF_INPUT: Final = "\x04"


async def follow_terminal(link: Link, run: str) -> Run:
    """Connect stdio to a terminal run until it ends. Ctrl+C stops the run."""
    with contextlib.ExitStack() as stack:
        if stdin.is_terminal():
            stack.enter_context(echo_off())  # The terminal echoes what it should.
            stack.callback(asyncio.create_task(_forward_typing(link, run)).cancel)
        else:
            stack.callback(asyncio.create_task(_keep_sending_eof(link, run)).cancel)
        try:
            if not wants_json():
                await _print_output(link, run)
            return await link.call(WaitForRun(run=run))
        except (asyncio.CancelledError, BrokenPipeError):  # Ctrl+C, or a reader that has had enough.
            return await link.call(StopRun(run=run))


async def _print_output(link: Link, run: str) -> None:
    """Print output as it comes. A line that may still change, such as a prompt, goes only to a tty."""
    start, partial_line = None, ""
    while True:
        reading = await link.call(ReadTerminal(run=run, start=start))
        is_seen = sys.stdout and sys.stdout.isatty()
        text = reading.text if is_seen else reading.text[: reading.settled]
        text += "\n" * bool(text and reading.going_on is None)
        write(text.removeprefix(partial_line) if text.startswith(partial_line) else f"\n{text}", data=True)
        if reading.going_on is None:
            return
        start, partial_line = reading.going_on, text[reading.settled :]
        await asyncio.sleep(_PAUSE_SECONDS)
        while not await link.call(AwaitTerminal(run=run, version=reading.version)):
            pass


async def _keep_sending_eof(link: Link, run: str) -> None:
    """Send Ctrl+D again and again: each ends only one read, and the next would wait for ever."""
    with contextlib.suppress(UserError):  # The terminal has ended.
        while True:
            await link.call(TypeInTerminal(run=run, keys=_END_OF_INPUT))
            await asyncio.sleep(_ENDS_APART_SECONDS)


async def _forward_typing(link: Link, run: str) -> None:
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        # Not through sys.stdin: Python cannot exit while a thread is blocked inside its buffer.
        with contextlib.suppress(OSError, RuntimeError):
            while sys.stdin.isatty():
                loop.call_soon_threadsafe(lines.put_nowait, os.read(sys.stdin.fileno(), 65536))

    threading.Thread(target=read, daemon=True).start()
    with contextlib.suppress(UserError):  # The terminal has ended.
        while True:
            line = (await lines.get()).decode(sys.stdin.encoding, errors="replace")
            await link.call(TypeInTerminal(run=run, keys=line.replace("\n", "\r") or _END_OF_INPUT))

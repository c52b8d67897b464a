"""Blocking reads of stdin that Ctrl+C can interrupt."""

import contextlib
import signal
import sys
from collections.abc import Iterator

from longwatch.cli.output import remark, write
from longwatch.core.errors import UserError
from longwatch.system.tty_input import echo_off


def is_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Let Ctrl+C raise in the block. asyncio would only cancel, which a blocking read ignores."""
    with contextlib.ExitStack() as stack:
        if callable(handler := signal.getsignal(signal.SIGINT)):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGINT, handler)
        yield


def read_all(most_bytes: int = -1) -> bytes:
    if sys.stdin is None:  # It was closed before we started.
        raise UserError("There is no stdin to read from.")
    with interruptible():
        return sys.stdin.buffer.read(most_bytes)


def read_secret(label: str) -> str:
    """Read all of stdin but its last line ending. On a terminal, read one line without showing it."""
    if is_terminal():
        with interruptible(), echo_off():
            write(label, to_stderr=True)
            given = sys.stdin.buffer.readline()
        remark("")
    else:
        given = read_all()
    try:
        return given.decode(sys.stdin.encoding).removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError:
        raise UserError(f"What came on stdin is not text in {sys.stdin.encoding}.") from None

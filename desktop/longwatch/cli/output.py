"""Prints to stdout and stderr. This has no slow import."""

import sys
from collections.abc import Sequence
from datetime import datetime

from longwatch.core import wording
from longwatch.core.invisible_characters import reveal_in_prose


def write(text: str, *, to_stderr: bool = False, data: bool = False) -> None:
    """Print with hidden characters named, also into a pipe: its far end is often a terminal.

    `data` is for a program to read, so it stays exact unless it goes straight to a terminal.
    """
    stream = sys.stderr if to_stderr else sys.stdout
    if stream is None:  # It was closed before we started.
        return
    if data and not stream.isatty():
        stream.buffer.write(text.encode(stream.encoding, errors="replace"))
    else:  # A `?` in place of a character would read as a wildcard in a command.
        stream.buffer.write(reveal_in_prose(text).encode(stream.encoding, errors="backslashreplace"))
    stream.flush()


def table(rows: Sequence[Sequence[str]]) -> str:
    """Line up the rows in columns. A newline in a cell cannot begin a row of its own."""
    return wording.columns([[reveal_in_prose(cell).replace("\n", " ") for cell in row] for row in rows])


def remark(text: str) -> None:
    """Print a line on stderr."""
    write(f"{text}\n", to_stderr=True)


def format_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp).astimezone():%Y-%m-%d %H:%M}"

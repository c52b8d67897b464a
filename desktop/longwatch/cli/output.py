"""Printing, with no import that is slow."""

import re
import sys
from datetime import datetime
from typing import Final

_CONTROLS: Final = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """With control characters shown and not obeyed: a model's text must not redraw a prompt."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def write(text: str, *, to_stderr: bool = False) -> None:
    stream = sys.stderr if to_stderr else sys.stdout
    if stream is None:  # It was closed before we started.
        return
    if stream.isatty():
        text = harmless(text)
    stream.buffer.write(text.encode(stream.encoding, errors="replace"))
    stream.flush()


def remark(text: str) -> None:
    write(f"{text}\n", to_stderr=True)


def moment(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp).astimezone():%Y-%m-%d %H:%M}"

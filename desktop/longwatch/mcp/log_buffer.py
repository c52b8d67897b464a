"""The stderr and log messages of a server, kept across its restarts, or of an outside agent."""

import asyncio
import re
from collections.abc import Callable, Sequence
from typing import Final

from longwatch.core.limits import MIB, SERVER_LOG_CHARACTERS

_LAST_LINES: Final = 15
_CHUNK_BYTES: Final = 4 * MIB
_PAUSE_SECONDS: Final = 0.02
_KEPT_BYTES: Final = 2 * SERVER_LOG_CHARACTERS
_CONTROLS: Final = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b][^\x07\x1b\n]*|[\x00-\x08\x0b-\x1f\x7f]")


class LogBuffer:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self.end = 0
        """How many characters were ever added."""
        self._mask = mask
        self._text = ""
        self._grown = asyncio.Event()

    def add(self, lines: str) -> None:
        lines = self._mask(_CONTROLS.sub("", lines)) + "\n"
        self.end += len(lines)
        self._text += lines
        if len(self._text) > 2 * SERVER_LOG_CHARACTERS:
            self._text = self._text[-SERVER_LOG_CHARACTERS:]
        self._grown.set()
        self._grown.clear()

    async def read_from(self, stderr: asyncio.StreamReader) -> None:
        """Log stderr in large chunks, keeping only what fits. Line by line, a flood would take all our time.

        Lines stay whole where possible, since a key that is cut in two would not be masked.
        """
        unfinished = b""
        while chunk := await stderr.read(_CHUNK_BYTES):
            lines, _, unfinished = (unfinished + chunk)[-_KEPT_BYTES:].rpartition(b"\n")
            if lines:
                self.add(lines.decode(errors="replace"))
            await asyncio.sleep(_PAUSE_SECONDS)
        if unfinished:
            self.add(unfinished.decode(errors="replace"))

    def since(self, position: int) -> str:
        """Return the text after a position. One past the end is from an earlier runtime, and means all."""
        wanted = self.end - position if position <= self.end else self.end
        return self._text[-min(wanted, SERVER_LOG_CHARACTERS) :] if wanted else ""

    def lines_since(self, position: int) -> list[str]:
        return [line for line in self.since(position).splitlines() if line.strip()]

    async def wait_for_more(self, position: int) -> None:
        if position == self.end:
            await self._grown.wait()


def quote_last_lines(lines: Sequence[str]) -> str:
    return "\n".join([" It said:", *(line[:300] for line in lines[-_LAST_LINES:])]) if lines else ""

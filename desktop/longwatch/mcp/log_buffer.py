"""A server's stderr and log messages, kept across its restarts."""

import asyncio
import re
from collections.abc import Callable
from typing import Final

from longwatch.core.limits import SERVER_LOG_CHARACTERS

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

    def since(self, position: int) -> str:
        """Return the text after a position. One past the end is from an earlier runtime, and means all."""
        wanted = self.end - position if position <= self.end else self.end
        return self._text[-min(wanted, SERVER_LOG_CHARACTERS) :] if wanted else ""

    async def wait_for_more(self, position: int) -> None:
        if position == self.end:
            await self._grown.wait()

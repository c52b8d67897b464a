"""Ways to wait that asyncio lacks: for the first of several, and under time limits that can be paused."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator


async def wait_for_first(*waits: Awaitable[object]) -> None:
    """Wait until one is done, and raise what it raised. The others are cancelled."""
    tasks = [asyncio.ensure_future(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    for error in [task.exception() for task in done]:
        if error:
            raise error


class IdleTimeouts:
    """The idle time limits of the calls to one server or plugin. All pause while it waits for a person."""

    def __init__(self) -> None:
        self._limits: dict[asyncio.Timeout, float] = {}
        self._pauses = 0

    @contextlib.asynccontextmanager
    async def limit(self, seconds: float) -> AsyncIterator[Callable[[], None]]:
        """Put an idle time limit on the block. Yields the function that restarts it."""
        async with asyncio.timeout(None) as timeout:
            self._limits[timeout] = seconds
            try:
                self._restart_timeout(timeout)
                yield lambda: self._restart_timeout(timeout)
            finally:
                del self._limits[timeout]

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Stop all the time limits during the block. Afterwards each starts again from the beginning."""
        self._pause_or_resume(+1)
        try:
            yield
        finally:
            self._pause_or_resume(-1)

    def _pause_or_resume(self, change: int) -> None:
        self._pauses += change
        for timeout in self._limits:
            self._restart_timeout(timeout)

    def _restart_timeout(self, timeout: asyncio.Timeout) -> None:
        if timeout in self._limits and not timeout.expired():
            now = asyncio.get_running_loop().time()
            timeout.reschedule(None if self._pauses else now + self._limits[timeout])

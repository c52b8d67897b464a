"""Repeats a request whenever its answer goes stale, at a limited rate."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Final

from longwatch.core.errors import UserError
from longwatch.ui.kit.tasks import Tasks

_PAUSE_SECONDS: Final = 0.5
_LONGEST_PAUSE_SECONDS: Final = 5
_PAUSE_FACTOR: Final = 10
"""A pause is this many times the last fetch, so that watching takes little of the runtime's time."""


class Refetch:
    def __init__(self, tasks: Tasks, fetch: Callable[[], Awaitable[None]]) -> None:
        self._tasks, self._fetch = tasks, fetch
        self._task: asyncio.Task[object] | None = None
        self._stale = False

    def schedule(self) -> None:
        """Mark the answer stale, so that it is fetched once any current fetch and its pause are over."""
        self._stale = True
        if self._task is None or self._task.done():
            self._task = self._tasks.start(self._fetch_while_stale())

    def restart(self) -> None:
        self.cancel()
        self.schedule()

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()
            self._task = None

    async def _fetch_while_stale(self) -> None:
        while self._stale:
            self._stale, began = False, time.monotonic()
            with contextlib.suppress(UserError):  # A lost runtime or deleted chat is shown elsewhere.
                await self._fetch()
            earned = _PAUSE_FACTOR * (time.monotonic() - began)
            await asyncio.sleep(min(max(earned, _PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))

"""Holds the plugins' segments of the status bar."""

import asyncio
from collections.abc import Callable
from typing import Final

from longwatch.core.plugins import Segment

_GATHER_SECONDS: Final = 0.05
_MOST_EACH: Final = 10


class StatusSegments:
    def __init__(self, on_change: Callable[[tuple[Segment, ...]], None]) -> None:
        self._on_change = on_change
        self._by_owner: dict[object, dict[str, Segment]] = {}
        self._timer: asyncio.TimerHandle | None = None

    @property
    def highest_priority_first(self) -> tuple[Segment, ...]:
        segments = (segment for own in self._by_owner.values() for segment in own.values())
        return tuple(sorted(segments, key=lambda segment: -segment.priority))

    def set(self, owner: object, segment: Segment) -> None:
        """Add or replace a segment. One with no text is removed."""
        own = self._by_owner.setdefault(owner, {})
        if not segment.text:
            own.pop(segment.key, None)
        elif segment.key in own or len(own) < _MOST_EACH:
            own[segment.key] = segment
        self._announce_soon()

    def clear(self, owner: object) -> None:
        if self._by_owner.pop(owner, None):
            self._announce_soon()

    def _announce_soon(self) -> None:
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._announce)

    def _announce(self) -> None:
        self._timer = None
        self._on_change(self.highest_priority_first)

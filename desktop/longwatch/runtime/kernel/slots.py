"""The limit on how many background runs work at once."""

import asyncio
import contextlib
from collections import Counter, OrderedDict
from collections.abc import Iterator

from longwatch.runtime.kernel.config import Configuration


class Slots:
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        configuration.listeners.append(lambda _: self.admit())
        self._holding: set[str] = set()
        self._aside: set[str] = set()
        self._resting: Counter[str] = Counter()
        self._queue: OrderedDict[str, asyncio.Event] = OrderedDict()

    def join(self, run: str) -> None:
        """Take a place at the end of the queue."""
        self._queue[run] = asyncio.Event()
        self.admit()

    async def turn(self, run: str) -> None:
        """Return once the run is no longer in the queue."""
        if admitted := self._queue.get(run):
            await admitted.wait()

    def step_aside(self, run: str) -> None:
        if run in self._holding:
            self.leave(run)
            self._aside.add(run)

    @contextlib.contextmanager
    def resting(self, run: str) -> Iterator[None]:
        """It stays aside until the last of its calls has stopped waiting for other agents."""
        self._resting[run] += 1
        self.step_aside(run)
        try:
            yield
        finally:
            self._resting -= Counter([run])

    def is_resting(self, run: str) -> bool:
        return run in self._resting

    def step_back_in(self, run: str) -> bool:
        """Someone has just answered it, so it goes to the front. Whether it has to wait there."""
        if run in self._aside and not self.is_resting(run):
            self._aside.remove(run)
            self._queue[run] = asyncio.Event()
            self._queue.move_to_end(run, last=False)
            self.admit()
        return run in self._queue

    def leave(self, run: str) -> None:
        self._holding.discard(run)
        self._aside.discard(run)
        self._queue.pop(run, None)
        self.admit()

    def admit(self) -> None:
        limit = self._configuration.current().runs.at_once
        while self._queue and len(self._holding) < limit:
            run, admitted = self._queue.popitem(last=False)
            self._holding.add(run)
            admitted.set()

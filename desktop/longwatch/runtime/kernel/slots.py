"""Limits how many background runs work at once."""

import asyncio
import contextlib
from collections import Counter, OrderedDict
from collections.abc import Iterator

from longwatch.runtime.kernel.config import Configuration


class Slots:
    def __init__(self, config: Configuration) -> None:
        self._config = config
        config.listeners.append(lambda _: self.fill_free_slots())
        self._holding: set[str] = set()
        self._released: set[str] = set()
        self._waiting_for_agents: Counter[str] = Counter()
        self._queue: OrderedDict[str, asyncio.Event] = OrderedDict()

    def join_queue(self, run: str) -> None:
        self._queue[run] = asyncio.Event()
        self.fill_free_slots()

    async def wait_for_slot(self, run: str) -> None:
        if admitted := self._queue.get(run):
            await admitted.wait()

    def release_while_waiting(self, run: str) -> None:
        """Free the slot of a run that waits for a person or for other agents."""
        if run in self._holding:
            self.release(run)
            self._released.add(run)

    @contextlib.contextmanager
    def waiting_for_agents(self, run: str) -> Iterator[None]:
        """Keep a run's slot free until the last of its calls has stopped waiting for other agents."""
        self._waiting_for_agents[run] += 1
        self.release_while_waiting(run)
        try:
            yield
        finally:
            self._waiting_for_agents -= Counter([run])

    def is_waiting_for_agents(self, run: str) -> bool:
        return run in self._waiting_for_agents

    def requeue_first(self, run: str) -> bool:
        """Put a run that has finished waiting at the front of the queue, and say whether it must wait."""
        if run in self._released and not self.is_waiting_for_agents(run):
            self._released.remove(run)
            self._queue[run] = asyncio.Event()
            self._queue.move_to_end(run, last=False)
            self.fill_free_slots()
        return run in self._queue

    def release(self, run: str) -> None:
        self._holding.discard(run)
        self._released.discard(run)
        self._queue.pop(run, None)
        self.fill_free_slots()

    def fill_free_slots(self) -> None:
        limit = self._config.current().runs.at_once
        while self._queue and len(self._holding) < limit:
            run, admitted = self._queue.popitem(last=False)
            self._holding.add(run)
            admitted.set()

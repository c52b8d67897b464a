"""Lets a run wait for other agents. It holds no slot, and its clock runs only while a worker's does."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Final

from longwatch.core import wording
from longwatch.core.crews import worker_state
from longwatch.core.errors import UserError
from longwatch.core.runs import Activity, Run, Status
from longwatch.core.workers import WorkerState
from longwatch.rpc.notices import ChatDeleted, LetterNotice, Notice, RunNotice
from longwatch.runtime.kernel.inbox import Inbox
from longwatch.runtime.kernel.slots import Slots
from longwatch.store.store import Store

_SHOW_SECONDS: Final = 0.2
_LIFE_SECONDS: Final = 10


class WorkerWait:
    def __init__(self, store: Store, slots: Slots, inbox: Inbox) -> None:
        self._store = store
        self._slots = slots
        self._inbox = inbox
        self._bell = asyncio.Event()
        self._stale: set[str] = set()

    async def until(self, run: str, is_over: Callable[[], object], seconds: float | None = None) -> None:
        """Wait until `is_over`, which is asked when a run ends, a message is posted or the run changes."""
        if is_over():
            return
        with self._slots.waiting_for_agents(run), contextlib.suppress(TimeoutError):
            self._update_status_soon(run)
            async with asyncio.timeout(seconds):
                while not is_over():
                    await self._bell.wait()
        await self._inbox.resume_after_wait(run)

    def update_waiters(self, notice: Notice) -> None:
        match notice:
            case RunNotice(run=run):
                for waiting in filter(self._slots.is_waiting_for_agents, filter(None, (run.id, run.parent))):
                    self._update_status_soon(waiting)
                may_go_on = (run.queued or run.workflow) and self._slots.is_waiting_for_agents(run.id)
                if run.has_ended or may_go_on:
                    self._wake_waiters()
            case LetterNotice() | ChatDeleted():
                self._wake_waiters()

    def _wake_waiters(self) -> None:
        self._bell.set()
        self._bell.clear()

    def _update_status_soon(self, run: str) -> None:
        """Schedule one update of the run's status. Workers change often, and each update is a commit."""
        if run not in self._stale:
            self._stale.add(run)
            asyncio.get_running_loop().call_later(_SHOW_SECONDS, self._update_status_from_workers, run)

    def _update_status_from_workers(self, run_id: str) -> None:
        self._stale.discard(run_id)
        runs = self._store.runs
        with contextlib.suppress(UserError):  # It was deleted, or the disk is full.
            if not self._slots.is_waiting_for_agents(run_id) or self._store.prompts.open_for(run_id):
                return
            run, workers = runs.get(run_id), runs.unended_workers_of(run_id)
            activity = Activity.USING_TOOL if any(each.is_working for each in workers) else Activity.IDLE
            detail, active_at = _describe_wait(workers), max(each.active_at for each in (run, *workers))
            is_news = (activity, detail) != (run.activity, run.detail)
            if run.status is Status.RUNNING and (is_news or active_at > run.active_at + _LIFE_SECONDS):
                runs.update(run_id, activity=activity, detail=detail, active_at=active_at)


def _describe_wait(workers: Sequence[Run]) -> str:
    match workers:
        case []:
            return "Waiting for a reply"
        case [Run(assignment=assignment) as only] if assignment:
            state = worker_state(only)
            return f"Waiting for {assignment.name}" + f", which is {state.words}" * (state in _HELD)
        case _:
            states = Counter(map(worker_state, workers))
            held = "".join(f", {states[state]} {state.words}" for state in _HELD if states[state])
            return f"Waiting for {wording.count(len(workers), 'worker')}{held}"


_HELD: Final = (WorkerState.NEEDS_YOU, WorkerState.SUSPENDED)

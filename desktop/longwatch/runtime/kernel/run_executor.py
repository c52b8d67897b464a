"""Runs one stretch of a run's work as a task, from its start or resume until it halts."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from longwatch.agent.halt import Halt
from longwatch.agent.run_log import RunLog
from longwatch.core.errors import UserError
from longwatch.core.runs import Reason, Run, Status
from longwatch.runtime.kernel.inbox import Inbox
from longwatch.runtime.kernel.slots import Slots
from longwatch.runtime.kernel.supervisor import ActiveRun
from longwatch.store.database import CannotSave
from longwatch.store.store import Store

log = logging.getLogger(__name__)

_GRACE_SECONDS: Final = 3
_TICK_SECONDS: Final = 10
_SHORTEST_TICK_SECONDS: Final = 0.25


@dataclass(eq=False, repr=False)
class RunExecutor(ActiveRun):
    """Waits for a slot, does a run's work, keeps its clock, and cancels the work when told to."""

    _store: Store
    _slots: Slots
    _inbox: Inbox
    _log_file: Path
    run: Run
    _work: Callable[["RunExecutor"], Awaitable[Halt]]
    _on_halt: Callable[[Halt], None]
    """Called once, when the run's tools are dead."""

    def __post_init__(self) -> None:
        self.finish_step: Callable[[], Coroutine[object, object, object]] | None = None
        """Lets the current step finish and no other begin. The work is cancelled once this returns."""
        self._halt: Halt | None = None
        self._helpers: list[asyncio.Task[object]] = []
        self._budget_changed = asyncio.Event()
        self._halted = asyncio.Event()
        if self.run.needs_slot:
            self._slots.join_queue(self.run.id)
        self.task = asyncio.create_task(self._wait_for_slot_and_work())
        # A callback, not a `finally`: a task that is cancelled before its first step runs none of its code.
        self.task.add_done_callback(lambda _: self._release_and_report_halt())

    @property
    def is_halting(self) -> bool:
        return self._halt is not None

    async def wait_until_halted(self) -> None:
        await self._halted.wait()

    def stop(self, halt: Halt) -> None:
        """Cancel the work at once. This overrules a suspension that is under way."""
        self._halt = halt
        self._inbox.withdraw_for_stopped_run(self.run.id)
        self._helpers.append(asyncio.create_task(self._finish_step_then_cancel(grace=0)))

    def wind_down(self, halt: Halt) -> None:
        """Start no other tool. The current one gets a few seconds, or before a restart, all that it needs."""
        if self._halt is None or self._halt.reason is Reason.SANDBOX_RESTART:
            self._halt = halt
            grace = None if halt.reason is Reason.SANDBOX_RESTART else _GRACE_SECONDS
            self._helpers.append(asyncio.create_task(self._finish_step_then_cancel(grace)))

    def on_budget_changed(self) -> None:
        self._budget_changed.set()

    def mark_running_and_start_clock(self, run_log: RunLog) -> None:
        self._store.runs.move(self.run.id, Status.RUNNING, self.run.reason, folder=run_log.chat.folder)
        self._helpers.append(asyncio.create_task(self._keep_time(run_log)))

    async def _finish_step_then_cancel(self, grace: float | None) -> None:
        if self.finish_step:
            self._helpers.append(finishing := asyncio.create_task(self.finish_step()))
            await asyncio.wait([finishing], timeout=grace)
        # Again and again: anyio swallows a cancellation that arrives just as it opens a connection.
        while self.task.cancel():
            await asyncio.sleep(_SHORTEST_TICK_SECONDS)

    async def _wait_for_slot_and_work(self) -> Halt:
        await self._slots.wait_for_slot(self.run.id)
        if self.run.status is Status.QUEUED:
            self._store.runs.move(self.run.id, Status.STARTING, self.run.reason)
        return await self._work(self)

    async def _keep_time(self, run_log: RunLog) -> None:
        """Save the run's clock and its last sign of life, and enforce its time budget in mid-step."""
        while True:
            run = run_log.current
            left = run.budget.minutes * 60 - run.worked(time.time()) if run.budget.minutes else _TICK_SECONDS
            if left <= 0 and run.is_working and (overrun := run.overrun(time.time())):
                self.wind_down(Halt.over_budget(run, overrun))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(max(left, _SHORTEST_TICK_SECONDS), _TICK_SECONDS)):
                    await self._budget_changed.wait()
            self._budget_changed.clear()
            if (run := run_log.current).is_working:
                with contextlib.suppress(CannotSave):  # The run's own next write reports it.
                    self._store.runs.update(run.id, active_at=max(run.active_at, run_log.active_at))

    def _release_and_report_halt(self) -> None:
        self._halted.set()
        for helper in self._helpers:
            helper.cancel()
        self._slots.release(self.run.id)
        if self.task.cancelled():
            halt = self._halt or Halt(Status.SUSPENDED, Reason.RUNTIME_RESTART)
        else:
            halt = self._halt_for_error(error) if (error := self.task.exception()) else self.task.result()
        # A Stop that came just too late must still keep the queued messages from starting.
        self._on_halt(self._halt if self._halt and self._halt.status is Status.STOPPED else halt)

    def _halt_for_error(self, error: BaseException) -> Halt:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        match error:
            case Halt():
                return error
            case CannotSave():
                return Halt(Status.SUSPENDED, error.reason, str(error))
            case UserError():
                detail = str(error)
            case _:
                log.error("A run failed", exc_info=error)
                detail = f"Longwatch hit a fault of its own: {error!r}. See {self._log_file}."
        return Halt(Status.FAILED, Reason.ERROR, self._store.masked(detail))

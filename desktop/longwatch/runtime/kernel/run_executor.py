"""One stretch of a run's work, from its start or resume until it halts."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.agent.goal_loop import run_loop
from longwatch.agent.halt import Halt
from longwatch.agent.run_log import RunLog
from longwatch.agent.services import Services
from longwatch.agent.sharing import check_may_work_in
from longwatch.agent.turn import Turn
from longwatch.core.errors import UserError
from longwatch.core.runs import Reason, Run, Status
from longwatch.runtime.features.plugin_runs.handler import PluginRuns
from longwatch.runtime.features.workflows.runner import WorkflowRunner
from longwatch.runtime.kernel.slots import Slots
from longwatch.runtime.readiness import check_model, make_scratch_folder
from longwatch.store.database import CannotSave

log = logging.getLogger(__name__)

START_SECONDS: Final = 30
_GRACE_SECONDS: Final = 3
_TICK_SECONDS: Final = 10
_SHORTEST_TICK_SECONDS: Final = 0.25


class Performers(NamedTuple):
    """Who does the work of the runs that no model leads."""

    routines: PluginRuns
    conductor: Callable[[RunLog], WorkflowRunner]


class RunExecutor:
    def __init__(
        self,
        services: Services,
        slots: Slots,
        performers: Performers,
        run: Run,
        on_halt: Callable[[Halt], None],
    ) -> None:
        """`on_halt` is called once, when the run's tools are dead."""
        self._services = services
        self._slots = slots
        self._performers = performers
        self._run = run
        self._turn: Turn | None = None
        self._halt: Halt | None = None
        self._helpers: list[asyncio.Task[None]] = []
        self._budget_changed = asyncio.Event()
        self._halted = asyncio.Event()
        if run.background:
            slots.join(run.id)
        self._task = asyncio.create_task(self._work())
        (crash_handler := services.sandboxes.git.crash_handler).hold()
        self._task.add_done_callback(lambda _: crash_handler.release())
        # A callback, not a `finally`: a task that is cancelled before its first step runs none of its code.
        self._task.add_done_callback(lambda _: self._finish(on_halt))

    @property
    def is_halting(self) -> bool:
        return self._halt is not None

    async def halted(self) -> None:
        await self._halted.wait()

    def stop(self, halt: Halt) -> None:
        """At once. It overrules a suspension that is under way."""
        self._halt = halt
        self._services.inbox.withdraw_from(self._run.id)
        self._helpers.append(asyncio.create_task(self._end(grace=0)))

    def wind_down(self, halt: Halt) -> None:
        """Start no other tool. The current one gets a few seconds, or before a restart, all that it needs."""
        if self._halt is None or self._halt.reason is Reason.SANDBOX_RESTART:
            self._halt = halt
            grace = None if halt.reason is Reason.SANDBOX_RESTART else _GRACE_SECONDS
            self._helpers.append(asyncio.create_task(self._end(grace)))

    def notice_budget(self) -> None:
        self._budget_changed.set()

    async def _end(self, grace: float | None) -> None:
        if self._turn and (run := self._turn.log.current).routine:
            await asyncio.wait([self._task], timeout=grace if run.working else 0)
        elif self._turn:
            self._helpers.append(shutting := asyncio.create_task(self._turn.gate.shut()))
            await asyncio.wait([shutting], timeout=grace)
        # Again and again: anyio swallows a cancellation that arrives just as it opens a connection.
        while self._task.cancel():
            await asyncio.sleep(_SHORTEST_TICK_SECONDS)

    async def _work(self) -> Halt:
        services, runs, run = self._services, self._services.store.runs, self._run
        await self._slots.turn(run.id)
        if run.status is Status.QUEUED:
            runs.move(run.id, Status.STARTING, run.reason)
        turn = self._turn = Turn(services, RunLog(services, run))
        with services.store.transaction():
            turn.log.tidy_for_pause()  # A full disk may have kept that from being saved at the time.
        check_may_work_in(turn.log.current.access, turn.log.chats[0], services.config())
        make_scratch_folder(services.store, turn.log.chat)
        if not run.routine:
            turn.log.check_folder()
        if turn.log.chat.isolated:
            await services.isolate(run.chat)
        chat = turn.log.chat
        if not run.routine:
            check_model(services, chat)
        await services.hooks.ready()
        await services.keys_loaded()
        if not run.routine:
            await services.sandboxes.situation(Path(chat.folder))  # An engine that is missing fails it here.
        turn.log.allowance.tool_list()
        if run.loop:
            await self._start_backend(turn.log.model)
        runs.move(run.id, Status.RUNNING, run.reason, folder=chat.folder)
        self._helpers.append(asyncio.create_task(self._keep_time(turn.log)))
        if run.routine:
            await self._performers.routines.perform(run.routine, turn)
            if turn.log.current.routine:
                await turn.await_workers()
                return Halt(Status.COMPLETED, Reason.FINISHED)
            check_model(services, turn.log.chat)
        if run.workflow:
            return await self._performers.conductor(turn.log).conduct()
        if not run.resumes and run.kind not in ("compaction", "worker"):
            await turn.begin()
        if run.loop:
            return await run_loop(services, turn)
        if run.kind == "compaction":
            done = await turn.compactor.make_room(keep_newest=False)
            result = "The history was summarised." if done else "There was nothing to summarise."
        else:
            result = await turn.run()
        runs.update(run.id, result=result)
        return Halt(Status.COMPLETED, Reason.FINISHED)

    async def _start_backend(self, model: str) -> None:
        """Nobody watches a loop, so it must not wait for ever on a locked keyring or a stuck engine."""
        try:
            async with asyncio.timeout(START_SECONDS):
                await self._services.backend.start(model)
        except TimeoutError:
            raise UserError(f"{model} did not start within {START_SECONDS} s. Try it in a chat.") from None

    async def _keep_time(self, run_log: RunLog) -> None:
        """Save the run's clock and its last sign of life, and enforce its time budget in mid-step."""
        while True:
            run = run_log.current
            left = run.budget.minutes * 60 - run.worked(time.time()) if run.budget.minutes else _TICK_SECONDS
            if left <= 0 and run.working and (overrun := run.overrun(time.time())):
                self.wind_down(Halt.over_budget(run, overrun))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(max(left, _SHORTEST_TICK_SECONDS), _TICK_SECONDS)):
                    await self._budget_changed.wait()
            self._budget_changed.clear()
            if (run := run_log.current).working:
                with contextlib.suppress(CannotSave):  # The run will meet that itself.
                    self._services.store.runs.update(run.id, active_at=max(run.active_at, run_log.active_at))

    def _finish(self, on_halt: Callable[[Halt], None]) -> None:
        self._halted.set()
        for helper in self._helpers:
            helper.cancel()
        self._slots.leave(self._run.id)
        if self._task.cancelled():
            halt = self._halt or Halt(Status.SUSPENDED, Reason.RUNTIME_RESTART)
        else:
            halt = self._halt_for(error) if (error := self._task.exception()) else self._task.result()
        # A Stop that came just too late must still keep the queued messages from starting.
        on_halt(self._halt if self._halt and self._halt.status is Status.STOPPED else halt)

    def _halt_for(self, error: BaseException) -> Halt:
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
                detail = f"Longwatch hit a fault of its own: {error!r}. See {self._services.paths.log_file}."
        return Halt(Status.FAILED, Reason.ERROR, self._services.mask(detail))

"""Starting, suspending, resuming and ending runs."""

import asyncio
import time
from collections.abc import Mapping
from functools import partial
from typing import Final

from longwatch.agent.halt import Halt
from longwatch.agent.run_log import RunLog
from longwatch.agent.services import Services
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.events import CommandRan
from longwatch.core.messages import UserMessage
from longwatch.core.plugins import Routine
from longwatch.core.record import new_id
from longwatch.core.runs import (
    BUDGET_REASONS,
    RUN_TITLE_CHARACTERS,
    Delivery,
    QueuedMessage,
    Reason,
    Run,
    Status,
)
from longwatch.runtime.features.crews.reports import crew_of, tell_of_orphans, tell_parent
from longwatch.runtime.features.terminals.service import TerminalService
from longwatch.runtime.kernel.run_executor import Performers, RunExecutor
from longwatch.runtime.kernel.slots import Slots
from longwatch.runtime.readiness import check_model
from longwatch.store.database import CannotSave

RESUME_WITHIN_SECONDS: Final = 15 * 60
INTERRUPTED: Final = Halt(Status.STOPPED, Reason.NEW_MESSAGE, "Your next message interrupted it.")
ORPHANED: Final = Halt(Status.STOPPED, Reason.PARENT, "The run that it worked for has ended.")

_HELD: Final = frozenset({Reason.USER, Reason.PARENT, *BUDGET_REASONS})
"""A run that was suspended for one of these goes on only when the user says so."""
_WHY_SUSPENDED: Final[Mapping[Reason, str]] = {
    Reason.USER: "You suspended it.",
    Reason.PARENT: "It goes on with the run that it works for.",
    Reason.RUNTIME_STOP: "Longwatch was stopped while it worked.",
    Reason.RUNTIME_RESTART: "Longwatch was shut down while it worked.",
    Reason.SANDBOX_RESTART: "It goes on once the container has restarted.",
    Reason.CRASH: "Longwatch was cut off while it worked.",
}


class Supervisor:
    def __init__(
        self, services: Services, slots: Slots, performers: Performers, terminals: TerminalService
    ) -> None:
        self.terminals = terminals
        self._performers = performers
        self._services = services
        self._store = services.store
        self._slots = slots
        self._work: dict[str, RunExecutor] = {}
        self._unsaved_halts: dict[str, Halt] = {}

    @property
    def busy(self) -> bool:
        return bool(self._work) or self.terminals.busy

    def begin(self, run: Run, message: UserMessage | None) -> Run:
        """Store a new run with its first message, and start it."""
        with self._store.transaction():
            if run.kind == "turn" and (chat_type := self._store.chats.get(run.chat).type):
                run = run.but(kind="plugin", routine=Routine(kind="chat", name=chat_type))
            run = self._store.runs.add(run)
            if run.routine and run.routine.kind == "command":
                self._store.journal.append(run.chat, run.id, CommandRan(text=run.routine.typed, output=""))
            if message:
                self._store.journal.append(run.chat, run.id, message)
            return self.start(run)

    def start(self, run: Run) -> Run:
        """Set a queued or suspended run to work, once the caller's transaction has committed."""
        runs = self._store.runs
        with self._store.transaction():
            if run.status is Status.SUSPENDED:
                status = Status.QUEUED if run.background else Status.STARTING
                run = runs.move(run.id, status, Reason.RESUMED, resumes=run.resumes + 1, resume_by=None)
            elif not run.background:
                run = runs.move(run.id, Status.STARTING, run.reason)
            self._store.beat()
            self._store.after_commit(partial(self._launch, run))
        return run

    def resume(self, run: Run) -> Run:
        """One that cannot work any more ends as interrupted."""
        if run.status is not Status.SUSPENDED:
            raise UserError(f"Run {run.id} is {run.status}. Only a suspended run can be resumed.")
        if run.kind == "terminal":
            raise UserError("A terminal cannot be resumed. Stop it, and run it again.")
        if run.routine:
            return self.put_down(run, _cut_off(run))
        try:
            check_model(self._services, self._store.chats.get(run.chat))
        except UserError as error:
            return self.put_down(run, Halt(Status.INTERRUPTED, Reason.CANNOT_RESUME, str(error)))
        return self.start(run)

    def notice_change(self, run: Run) -> None:
        """Act on a run's new budget, or on a message that interrupts it."""
        if run.interrupted_by:
            self._halt_at_once(run, INTERRUPTED)
        elif work := self._work.get(run.id):
            self._store.after_commit(work.notice_budget)

    async def stop(self, run: Run, reason: Reason = Reason.USER, detail: str = "") -> Run:
        """Return once it and its workers are at an end, and their tools dead. One that has ended stays so."""
        if run.kind == "terminal":
            return await self.terminals.stop(run.id)
        halt = Halt(Status.STOPPED, reason, detail)
        while work := self._work.get(run.id):
            work.stop(halt)
            await work.halted()
        run = self._store.runs.get(run.id)
        if run.id in self._unsaved_halts:
            self._unsaved_halts[run.id] = halt  # It must not go on when a lock goes.
        if not run.ended:
            run = self.put_down(run, halt)
        await self._workers_halted(run)
        return run

    async def suspend(self, run: Run, reason: Reason) -> Run:
        if work := self._work.get(run.id):
            work.wind_down(Halt(Status.SUSPENDED, reason))
            await work.halted()
            await self._workers_halted(run)
        if (unsaved := self._unsaved_halts.get(run.id)) and unsaved.reason is Reason.JOURNAL_LOCKED:
            self._unsaved_halts[run.id] = Halt(Status.SUSPENDED, reason)
        return self._store.runs.get(run.id)

    async def _workers_halted(self, run: Run) -> None:
        for worker in self._store.runs.below(run.id):  # Parents come first, and pass the halt on.
            if (work := self._work.get(worker.id)) and work.is_halting:
                await work.halted()

    async def close(self, reason: Reason) -> None:
        while self._work:  # A run that ends meanwhile may start the next one in its chat.
            await asyncio.gather(*(self.suspend(self._store.runs.get(run), reason) for run in self._work))
        await self.terminals.close(reason)

    def put_down(self, run: Run, halt: Halt, **changes: object) -> Run:
        """Save the new status of a run that is not working."""
        with self._store.transaction():
            if halt.status is Status.SUSPENDED and not run.interrupted_by:
                run = self._pause(run, halt, changes)
                return self._end(run, _cut_off(run)) if run.routine else run
            return self._end(run, INTERRUPTED if halt.status is Status.SUSPENDED else halt)

    def _pause(self, run: Run, halt: Halt, changes: dict[str, object]) -> Run:
        if halt.reason is Reason.RUNTIME_RESTART:
            if run.status is Status.QUEUED:
                return run  # It keeps its place behind those that were working.
            changes = {"resume_by": time.time() + RESUME_WITHIN_SECONDS}
        RunLog(self._services, run).tidy_for_pause()
        detail = halt.detail or _WHY_SUSPENDED[halt.reason]
        if halt.reason in _HELD:
            self._store.after_commit(partial(self._hold_crew, run))
        return self._store.runs.move(run.id, halt.status, halt.reason, detail, **changes)

    def _hold_crew(self, run: Run) -> None:
        """Its workers pause with it, and so does a run above it whose budget it has used up."""
        for worker in self._store.runs.unended_workers_of(run.id):
            if work := self._work.get(worker.id):
                work.wind_down(Halt(Status.SUSPENDED, Reason.PARENT))
        for above in self._store.runs.above(run):
            if (work := self._work.get(above.id)) and (overrun := above.overrun(time.time())):
                work.wind_down(Halt.over_budget(above, overrun))

    def _end(self, run: Run, halt: Halt) -> Run:
        """Its waiting messages start the next turn. After a failure or a Stop they only join the chat."""
        goes_on = halt.status is Status.COMPLETED or run.interrupted_by is not None
        if halt.reason is not Reason.FINISHED:
            run_log = RunLog(self._services, run)
            run_log.tidy_for_end()
            run_log.deliver(() if goes_on else run.queued)
        outcome = (run.outcome or "done") if halt.reason in (Reason.FINISHED, Reason.GOAL_MET) else None
        ended = self._store.runs.move(
            *(run.id, halt.status, halt.reason, halt.detail),
            outcome=outcome,
            queued=(),
            workflow=run.workflow and run.workflow.cut_off(),
        )
        if halt.status is Status.FAILED and (health := crew_of(self._store, ended).health).workers:
            ended = self._store.runs.update(run.id, diagnosis=health)
        tell_parent(self._store, ended)
        tell_of_orphans(self._store, ended, orphans := self._store.runs.unended_workers_of(run.id))
        for worker in orphans:
            self._halt_at_once(worker, ORPHANED)
        if goes_on and run.queued:
            self._follow_up(run, sorted(run.queued, key=_urgency))
        return ended

    def _halt_at_once(self, run: Run, halt: Halt) -> None:
        if work := self._work.get(run.id):
            self._store.after_commit(partial(work.stop, halt))
        else:
            self.put_down(run, halt)

    def _follow_up(self, last: Run, messages: list[QueuedMessage]) -> None:
        first, *rest = messages
        run = Run(
            id=new_id(),
            chat=last.chat,
            title=wording.one_line(first.message.title, RUN_TITLE_CHARACTERS),
            access=last.access,
            tools=last.tools,
            budget=last.budget,
            queued=tuple(
                each.but(delivery=Delivery.STEER) if each.delivery is Delivery.INTERRUPT else each
                for each in rest
            ),
            started_at=time.time(),
        )
        if last.assignment:  # Whoever waits for the worker goes on waiting.
            run = run.but(
                kind="worker", parent=last.parent, assignment=last.assignment.again(), title=last.title
            )
        self.begin(run, first.message)

    def _launch(self, run: Run) -> None:
        self._work[run.id] = RunExecutor(
            self._services, self._slots, self._performers, run, partial(self._halted, run.id)
        )

    def _halted(self, run_id: str, halt: Halt) -> None:
        del self._work[run_id]
        self._unsaved_halts[run_id] = halt
        self._save_halt(run_id)

    def _save_halt(self, run_id: str) -> None:
        try:
            with self._store.transaction():
                run = self.put_down(self._store.runs.get(run_id), self._unsaved_halts[run_id])
                # Its parent may have been resumed while it was winding down.
                has_parent = run.reason is Reason.PARENT and run.parent in self._work
                if run.status is Status.SUSPENDED and (has_parent or run.reason is Reason.JOURNAL_LOCKED):
                    self.start(run)
        except CannotSave as error:
            self._store.runs.suspend_unsaved(
                run_id, error.reason, str(error), partial(self._save_halt, run_id)
            )
        else:
            del self._unsaved_halts[run_id]


def _cut_off(run: Run) -> Halt:
    return Halt(Status.INTERRUPTED, Reason.CANNOT_RESUME, f"{run.detail} A plugin's work cannot be resumed.")


def _urgency(message: QueuedMessage) -> int:
    return (Delivery.INTERRUPT, Delivery.STEER, Delivery.QUEUE).index(message.delivery)

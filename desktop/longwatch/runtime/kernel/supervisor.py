"""Starts, suspends, resumes and ends runs of every kind, and stores each change of their status."""

import asyncio
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Final, Protocol

from longwatch.agent.halt import Halt
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.events import Event
from longwatch.core.record import new_id
from longwatch.core.runs import (
    BUDGET_REASONS,
    RUN_TITLE_CHARACTERS,
    Delivery,
    Kind,
    QueuedMessage,
    Reason,
    Run,
    Status,
)
from longwatch.runtime.kernel.config import Configuration
from longwatch.store.database import CannotSave
from longwatch.store.store import Store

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


class ActiveRun(Protocol):
    @property
    def is_halting(self) -> bool: ...

    def stop(self, halt: Halt) -> None:
        """Make the run stop at once."""

    def wind_down(self, halt: Halt) -> None:
        """Make the run stop after its current step."""

    async def wait_until_halted(self) -> None:
        """Return once it has stopped, and all that it started is dead."""

    def on_budget_changed(self) -> None:
        return


class RunHandler(Protocol):
    """Does the work of one kind of run."""

    def start(self, run: Run, on_halt: Callable[[Halt], None]) -> ActiveRun:
        """Set the run to work. It calls `on_halt` once, with the status that it should get."""

    def cannot_resume(self, run: Run) -> Halt | None:
        """Return how a suspended run ends instead, if it cannot go on."""

    def clean_up_after_halt(self, run: Run, halt: Halt) -> None:
        """Finish what the run left half written in its chat, in the transaction that saves the halt."""
        return


class Supervisor:
    def __init__(self, store: Store, config: Configuration) -> None:
        self._store = store
        self._config = config
        self.on_end: list[Callable[[Run], None]] = []
        """Called with each run that has ended, in the transaction that ends it."""
        self._handlers: dict[Kind, RunHandler] = {}
        self._active: dict[str, ActiveRun] = {}
        self._unsaved_halts: dict[str, Halt] = {}

    def add_handler(self, kind: Kind, handler: RunHandler) -> None:
        self._handlers[kind] = handler

    @property
    def is_busy(self) -> bool:
        return bool(self._active)

    def create(self, run: Run, first_event: Event | None) -> Run:
        """Store a new run with the event that asked for it, and start it."""
        with self._store.transaction():
            run = self._store.runs.add(run.in_chat_of_type(self._store.chats.get(run.chat).type))
            if first_event:
                self._store.journal.append(run.chat, run.id, first_event)
            return self.start(run)

    def start(self, run: Run) -> Run:
        """Set a queued or suspended run to work, once the caller's transaction has committed."""
        runs = self._store.runs
        with self._store.transaction():
            if run.status is Status.SUSPENDED:
                status = Status.QUEUED if run.needs_slot else Status.STARTING
                run = runs.move(run.id, status, Reason.RESUMED, resumes=run.resumes + 1, resume_by=None)
            elif run.status is Status.QUEUED and not run.needs_slot:
                run = runs.move(run.id, Status.STARTING, run.reason)
            self._store.save_heartbeat()
            self._store.after_commit(partial(self._start_handler, run))
        return run

    def resume(self, run: Run) -> Run:
        """Start a suspended run again. One that cannot work any more ends as interrupted."""
        if run.status is not Status.SUSPENDED:
            raise UserError(f"Run {run.id} is {run.status}. Only a suspended run can be resumed.")
        halt = self._handlers[run.kind].cannot_resume(run)
        return self.record_halt(run, halt) if halt else self.start(run)

    def may_resume_unasked(self, run: Run) -> bool:
        """Say whether the config lets a run resume by itself. A broken or blank one must not end it."""
        if self._config.settings().problem:
            return False
        return not (self._config.is_blank and self._handlers[run.kind].cannot_resume(run))

    def apply_change(self, run: Run) -> None:
        """Act on a run's new budget, or on a message that interrupts it."""
        if run.interruption:
            self._stop_or_record_halt(run, INTERRUPTED)
        elif active := self._active.get(run.id):
            self._store.after_commit(active.on_budget_changed)

    async def stop(self, run: Run, reason: Reason = Reason.USER, detail: str = "") -> Run:
        """Stop a run, and return once it and its workers have ended and their tools are dead."""
        halt = Halt(Status.STOPPED, reason, detail)
        while active := self._active.get(run.id):
            active.stop(halt)
            await active.wait_until_halted()
        run = self._store.runs.get(run.id)
        if run.id in self._unsaved_halts:
            self._unsaved_halts[run.id] = halt  # So that it does not resume when the journal is unlocked.
        if not run.has_ended:
            run = self.record_halt(run, halt)
        await self._wait_for_workers_to_halt(run)
        return run

    async def suspend(self, run: Run, reason: Reason) -> Run:
        if active := self._active.get(run.id):
            active.wind_down(Halt(Status.SUSPENDED, reason))
            await active.wait_until_halted()
            await self._wait_for_workers_to_halt(run)
        if (unsaved := self._unsaved_halts.get(run.id)) and unsaved.reason is Reason.JOURNAL_LOCKED:
            self._unsaved_halts[run.id] = Halt(Status.SUSPENDED, reason)
        return self._store.runs.get(run.id)

    async def _wait_for_workers_to_halt(self, run: Run) -> None:
        for worker in self._store.runs.descendants(run.id):  # Parents come first, and pass the halt on.
            if (active := self._active.get(worker.id)) and active.is_halting:
                await active.wait_until_halted()

    async def suspend_all(self, reason: Reason) -> None:
        """Suspend every active run. Terminals go last, since a step that is finishing may need one."""
        while self._active:  # A run that ends meanwhile may start the next one in its chat.
            runs = [*map(self._store.runs.get, self._active)]
            first = [run for run in runs if run.holds_its_chat] or runs
            await asyncio.gather(*(self.suspend(run, reason) for run in first))

    def record_halt(self, run: Run, halt: Halt) -> Run:
        """Save a halt. If the run ends, so do its workers, and its queued messages may start a turn."""
        with self._store.transaction():
            if halt.status is not Status.SUSPENDED:
                return self._end(run, halt)
            if run.interruption:
                return self._end(run, INTERRUPTED)
            run = self._save_suspension(run, halt)
            ending = None if run.is_resumable else self._handlers[run.kind].cannot_resume(run)
            return self._end(run, ending) if ending else run

    def _save_suspension(self, run: Run, halt: Halt) -> Run:
        changes = halt.changes
        if halt.reason is Reason.RUNTIME_RESTART:
            if run.status is Status.QUEUED:
                return run  # It keeps its place behind those that were working.
            changes = {"resume_by": time.time() + RESUME_WITHIN_SECONDS}
        self._handlers[run.kind].clean_up_after_halt(run, halt)
        detail = halt.detail or _WHY_SUSPENDED[halt.reason]
        if halt.reason in _HELD:
            self._store.after_commit(partial(self._suspend_crew, run))
        return self._store.runs.move(run.id, halt.status, halt.reason, detail, **changes)

    def _suspend_crew(self, run: Run) -> None:
        """Suspend the run's workers, and any run above it whose budget it has used up."""
        for worker in self._store.runs.unended_workers_of(run.id):
            if active := self._active.get(worker.id):
                active.wind_down(Halt(Status.SUSPENDED, Reason.PARENT))
        for above in self._store.runs.ancestors(run):
            if (active := self._active.get(above.id)) and (overrun := above.overrun(time.time())):
                active.wind_down(Halt.over_budget(above, overrun))

    def _end(self, run: Run, halt: Halt) -> Run:
        """End a run and its workers. Its queued messages start the next turn, or only join the chat."""
        goes_on = halt.status is Status.COMPLETED or run.interruption is not None
        if halt.reason is not Reason.FINISHED:
            self._handlers[run.kind].clean_up_after_halt(run, halt)
        for waiting in () if goes_on else run.queued:
            self._store.journal.append(run.chat, run.id, waiting.message)
        outcome = (run.outcome or "done") if halt.reason in (Reason.FINISHED, Reason.GOAL_MET) else None
        ended = self._store.runs.move(
            run.id, halt.status, halt.reason, halt.detail, outcome=outcome, queued=(), **halt.changes
        )
        for hook in self.on_end:
            hook(ended)
        for worker in self._store.runs.unended_workers_of(run.id):
            self._stop_or_record_halt(worker, ORPHANED)
        if goes_on and run.queued:
            self._start_follow_up(run, sorted(run.queued, key=_delivery_rank))
        return self._store.runs.get(run.id)

    def _stop_or_record_halt(self, run: Run, halt: Halt) -> None:
        if active := self._active.get(run.id):
            self._store.after_commit(partial(active.stop, halt))
        else:
            self.record_halt(run, halt)

    def _start_follow_up(self, last: Run, messages: list[QueuedMessage]) -> None:
        """Start the next turn with the first message, and queue the others in it."""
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
                kind="worker", parent=last.parent, assignment=last.assignment.for_new_run(), title=last.title
            )
        self.create(run, first.message)

    def _start_handler(self, run: Run) -> None:
        try:
            self._active[run.id] = self._handlers[run.kind].start(run, partial(self._on_halted, run.id))
        except UserError as error:
            self._on_halted(run.id, Halt(Status.FAILED, Reason.ERROR, str(error)))

    def _on_halted(self, run_id: str, halt: Halt) -> None:
        self._active.pop(run_id, None)
        self._unsaved_halts[run_id] = halt
        self._save_halt_and_maybe_resume(run_id)

    def _save_halt_and_maybe_resume(self, run_id: str) -> None:
        try:
            with self._store.transaction():
                run = self.record_halt(self._store.runs.get(run_id), self._unsaved_halts[run_id])
                # Its parent may have been resumed while it was winding down.
                has_parent = run.reason is Reason.PARENT and run.parent in self._active
                if run.status is Status.SUSPENDED and (has_parent or run.reason is Reason.JOURNAL_LOCKED):
                    self.start(run)
        except CannotSave as error:
            again = partial(self._save_halt_and_maybe_resume, run_id)
            self._store.runs.suspend_unsaved(run_id, error.reason, str(error), again)
        else:
            del self._unsaved_halts[run_id]


def _delivery_rank(message: QueuedMessage) -> int:
    return (Delivery.INTERRUPT, Delivery.STEER, Delivery.QUEUE).index(message.delivery)

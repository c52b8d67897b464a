"""Recovers the runs that the last runtime left. Its child processes must be dead by now."""

import contextlib
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Final

from longwatch.agent.halt import Halt
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.messages import UserMessage
from longwatch.core.runs import Activity, Reason, Run, Status
from longwatch.runtime.kernel.supervisor import ORPHANED, RESUME_WITHIN_SECONDS, Supervisor
from longwatch.store.database import CannotSave
from longwatch.store.store import Store

log = logging.getLogger(__name__)

_MOST_CRASHES: Final = 3


def recover(store: Store, supervisor: Supervisor) -> None:
    """Resume the runs that were cut off, oldest first, and then the queued ones in their old order."""
    deadline = store.last_heartbeat() + RESUME_WITHIN_SECONDS

    def recover_run(run: Run) -> None:
        # An intent that cannot be read would pass for a call that never began.
        if not store.journal.can_read_all_events_of(run.chat, run.id):
            raise UserError("One of its events cannot be read.")
        # The crash may have come between a parent's halt and its workers'.
        parent = next(iter(store.runs.ancestors(run)), None)
        if parent and not run.terminal and (parent.ended_at or 0) > run.started_at:
            supervisor.record_halt(run, ORPHANED)
            return
        is_held = parent and parent.status is Status.SUSPENDED and parent.reason is not Reason.SANDBOX_RESTART
        may_go_on = supervisor.may_resume_unasked(run) and not is_held
        if run.status is Status.QUEUED and may_go_on and time.time() < deadline and not run.interruption:
            supervisor.start(run)
            return
        if run.is_live:
            run = _count_crash_and_suspend(store, supervisor, run, deadline)
        if may_go_on and run.status is Status.SUSPENDED and time.time() < (run.resume_by or 0):
            supervisor.resume(run)

    with contextlib.suppress(CannotSave), store.transaction():
        store.prompts.close_unreadable()
        store.prompts.expire_unowned()
        for run, damaged in store.runs.unreadable():
            store.chats.ensure_row(run.chat)
            store.runs.add(run)
            _give_up(store, run.id, "Its record cannot be read.")
            note = Note(text=f"This is what was left of the run's record: {damaged}", level="warning")
            store.journal.append(run.chat, run.id, note)
    for run in sorted(store.runs.unended(), key=lambda run: run.status is Status.QUEUED and not run.resumes):
        if not store.runs.has_ended(run.id):  # A worker may have ended with its parent.
            _recover_or_give_up(store, run.id, recover_run)


def _count_crash_and_suspend(store: Store, supervisor: Supervisor, run: Run, deadline: float) -> Run:
    # One that was only waiting, for a person, a slot or a worker, cannot have caused the crash.
    was_waiting = run.activity is Activity.WAITING or run.status is Status.QUEUED
    crashes = run.crashes + (not (was_waiting or store.runs.count_unended_workers_of(run.id)))
    stuck = crashes >= _MOST_CRASHES
    detail = f"Longwatch was cut off {crashes} times before this run got any further." if stuck else ""
    resume_by = None if stuck else deadline
    # The time since its clock was last saved was mostly time with no runtime.
    changes = {"crashes": crashes, "resume_by": resume_by, "worked_seconds": run.worked_seconds}
    return supervisor.record_halt(run, Halt(Status.SUSPENDED, Reason.CRASH, detail, changes))


def _recover_or_give_up(store: Store, run: str, recover_run: Callable[[Run], None]) -> None:
    """Recover one run, or end it if that fails, so that one bad record cannot stop the runtime's start."""
    again = partial(_recover_or_give_up, store, run, recover_run)
    try:
        recover_run(store.runs.get(run))
    except CannotSave as error:
        store.runs.suspend_unsaved(run, error.reason, str(error), again)
    except Exception as error:  # noqa: BLE001
        log.warning("Run %s could not be recovered: %r", run, error)
        try:
            _give_up(store, run, str(error))
        except CannotSave as full:
            store.runs.suspend_unsaved(run, full.reason, str(full), again)


def _give_up(store: Store, run_id: str, cause: str) -> None:
    """End a run without reading its chat. The messages that waited in it join the chat."""
    run = store.runs.get(run_id)
    with store.transaction():
        store.chats.ensure_row(run.chat)
        for prompt in store.prompts.open_for(run.id):
            store.prompts.put(prompt.but(state="cancelled"))
        for message in run.queued:
            store.journal.append(run.chat, run.id, UserMessage(text=message.text))
        if run.is_live:
            store.runs.move(run.id, Status.SUSPENDED, Reason.CRASH)
        detail = f"What is stored of it is damaged. {cause}"
        store.runs.move(run.id, Status.INTERRUPTED, Reason.CANNOT_RESUME, detail, queued=())

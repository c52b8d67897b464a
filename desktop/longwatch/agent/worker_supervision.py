"""Makes a worker end with a report, within its limits of turns and time."""

import time
from typing import Final

from longwatch.agent.halt import Halt
from longwatch.agent.hooks import PromptInbox
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.core import wording
from longwatch.core.library import Role
from longwatch.core.limits import WORKER_MINUTES, WORKER_TURNS
from longwatch.core.messages import UserMessage
from longwatch.core.runs import Reason, Run, Status
from longwatch.core.workers import CORRECTIONS, MOST_REMINDERS, SUBMIT
from longwatch.tools.submit_result import worker_input_prompt

_TURNS_TO_WRAP_UP: Final = 3
_REMINDER: Final = f"You stopped without a result, and nobody reads your replies. Call {SUBMIT} now."
_WRAP_UP: Final = (
    f"Wrap up: call {SUBMIT} now. Say what is done and what is not, as `blocked` if it is unfinished."
)


def check_worker(log: RunLog, limits: EffectiveLimits) -> None:
    """Raise Halt for a worker that has reported or is past a limit. At a limit, first tell it to wrap up."""
    run = log.current
    if (assignment := run.assignment) is None:
        return
    if run.has_reported:
        raise Halt(Status.COMPLETED, Reason.FINISHED)
    if len(assignment.rejected) > CORRECTIONS:
        tries = wording.count(len(assignment.rejected), "time")
        raise Halt(Status.FAILED, Reason.ERROR, f"Its data did not fit the output schema, {tries}.")
    if (limit := _describe_reached_limit(run, limits.role())) is None:
        return
    if assignment.last_turn is None:
        with log.store.transaction():
            wrapping_up = assignment.but(last_turn=assignment.turns + _TURNS_TO_WRAP_UP)
            log.store.runs.update(run.id, assignment=wrapping_up)
            log.tell_model(f"You have reached your limit of {limit}. {_WRAP_UP}")
    elif assignment.turns >= assignment.last_turn:
        detail = f"It reached its limit of {limit}, and did not wrap up."
        raise Halt(Status.STOPPED, Reason.WORKER_LIMIT, detail)


async def remind_to_report(log: RunLog, inbox: PromptInbox, last_words: str) -> None:
    """Remind a worker that stopped without a result, and after several reminders ask the user."""
    run, store = log.current, log.store
    assignment = run.assignment
    assert assignment
    if assignment.unheeded < MOST_REMINDERS:
        reminded = assignment.but(reminders=assignment.reminders + 1, unheeded=assignment.unheeded + 1)
        with store.transaction():
            store.runs.update(run.id, assignment=reminded)
            log.tell_model(_REMINDER)
        return
    store.runs.update(run.id, outcome="needs_input")
    detail = f"It was reminded {MOST_REMINDERS} times. Tell it what to do, or stop it."
    detail += f"\n\nIt last said: {wording.gist(last_words, 1000)}" if last_words.strip() else ""
    prompt = await inbox.ask(
        worker_input_prompt(run, str(assignment.reminders), "stopped without a result", detail)
    )
    with store.transaction():
        store.runs.reset_worker_limits(run.id)
        if prompt.state == "answered":
            log.record(UserMessage(text=str(prompt.answer).strip() or "Go on."))


def _describe_reached_limit(run: Run, role: Role | None) -> str | None:
    assert run.assignment
    turns = (role and role.max_turns) or WORKER_TURNS
    seconds = ((role and role.max_minutes) or WORKER_MINUTES) * 60
    if run.assignment.turns >= turns:
        return wording.count(turns, "turn")
    worked = run.worked(time.time()) - run.assignment.since_seconds
    return wording.duration(seconds) if worked >= seconds else None

"""A run together with all the workers below it, and what they say to each other."""

from collections import Counter
from collections.abc import Sequence

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.messages import Sender, UserMessage
from longwatch.core.record import Record
from longwatch.core.runs import Activity, Run, Status
from longwatch.core.workers import CrewHealth, WorkerState


class Letter(Record):
    """A message between agents: one sent with the `irc` tool, or a worker's report to its parent."""

    key: str
    """Identifies the call or report that sent it. All copies of a message to `all` share one key."""
    crew: str
    """The id of the crew's lead run."""
    sender: Sender
    to: str
    """The name that it was addressed to, which may be `all`."""
    chat: str
    """The chat that receives this copy."""
    text: str
    access: Level = Level.OWNER
    at: float

    @property
    def message(self) -> UserMessage:
        return UserMessage(text=self.text, author="agent", sender=self.sender)


class Crew(Record):
    lead: Run
    runs: tuple[Run, ...]
    """The workers' runs, oldest first. A worker that took follow-ups has several."""
    messages: tuple[Letter, ...]
    health: CrewHealth

    def tokens_of(self, chat: str) -> int:
        """Sum the tokens of all runs in a worker's chat, including those of its own workers."""
        return sum(run.usage_with_workers.tokens for run in self.runs if run.chat == chat)


def worker_state(run: Run) -> WorkerState:
    match run.status:
        case Status.QUEUED:
            return WorkerState.QUEUED
        case Status.STARTING | Status.RUNNING:
            return WorkerState.NEEDS_YOU if run.activity is Activity.WAITING else WorkerState.WORKING
        case Status.SUSPENDED:
            return WorkerState.SUSPENDED
        case Status.COMPLETED:
            return WorkerState.RESTING
        case Status.STOPPED:
            return WorkerState.STOPPED
        case Status.FAILED | Status.INTERRUPTED:
            return WorkerState.FAILED


def latest_run_by_chat(runs: Sequence[Run]) -> dict[str, Run]:
    return {run.chat: run for run in runs}


def crew_health(lead: Run, runs: Sequence[Run], messages: int, now: float) -> CrewHealth:
    states = Counter(map(worker_state, latest_run_by_chat(runs).values()))
    return CrewHealth(
        workers={state: states[state] for state in WorkerState if states[state]},
        tokens=lead.usage_with_workers.tokens,
        cost=lead.usage_with_workers.cost,
        seconds=(lead.ended_at or now) - lead.started_at,
        reminders=sum(run.assignment.reminders for run in runs if run.assignment),
        messages=messages,
    )


def describe_workers(health: CrewHealth) -> str:
    states = ", ".join(f"{number} {state.words}" for state, number in health.workers.items())
    return wording.count(sum(health.workers.values()), "worker") + f" ({states})" * bool(states)


def describe_crew(health: CrewHealth) -> str:
    return f"{describe_workers(health)} · {describe_crew_usage(health)}"


def describe_crew_usage(health: CrewHealth) -> str:
    used = wording.tokens(health.tokens), wording.cost(health.cost), wording.duration(health.seconds)
    counts = wording.count(health.reminders, "reminder"), wording.count(health.messages, "message")
    return " · ".join(used + counts)

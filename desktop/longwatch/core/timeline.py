"""A run's events as steps, each with its duration and cost."""

from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

from longwatch.core.events import (
    Compacted,
    Entry,
    IterationEnded,
    PromptChanged,
    Retrying,
    RunMoved,
    ToolStarted,
)
from longwatch.core.messages import CallStatus, Reply, ToolCall, ToolResult
from longwatch.core.record import Record
from longwatch.core.runs import Status
from longwatch.core.tools import headline
from longwatch.core.usage import Usage

StepKind: TypeAlias = Literal["model", "tool", "prompt", "retry", "iteration", "compaction", "suspension"]


class Step(Record):
    kind: StepKind
    label: str
    number: int
    """The number of the event that records the step."""
    at: float
    """When it began."""
    seconds: float | None
    """None for a suspension that has not ended, and for a call whose outcome is unknown."""
    usage: Usage | None = None
    problem: str = ""
    """Such as `denied` or `outcome unknown`."""


def timeline(entries: Iterable[Entry]) -> tuple[Step, ...]:
    """Turn a run's events into steps, in the order they began. The step under way is left out."""
    return tuple(sorted(_build_steps(entries), key=lambda step: step.at))


def _build_steps(entries: Iterable[Entry]) -> Iterator[Step]:
    calls: dict[str, ToolCall] = {}
    started: dict[str, float] = {}
    suspension: Step | None = None
    since = 0.0

    def step(kind: StepKind, label: str, began: float) -> Step:
        began = min(began, entry.at)
        return Step(kind=kind, label=label, number=entry.number, at=began, seconds=entry.at - began)

    for entry in entries:
        rest = 0.0
        match event := entry.event:
            case Reply():
                calls |= {call.id: call for call in event.calls}
                yield step("model", event.model, since).but(usage=event.usage, problem=event.cut or "")
            case ToolStarted():
                started[event.call] = entry.at
            case ToolResult() if event.call in calls:
                done = step("tool", str(headline(calls[event.call])), entry.at - event.seconds)
                done = done.but(problem="" if event.status is CallStatus.OK else event.status.words)
                if event.status is CallStatus.UNKNOWN:
                    done = done.but(at=started.get(event.call, done.at), seconds=None)
                yield done
            case PromptChanged() if event.prompt.state != "open":
                yield step("prompt", f"Waited for you: {event.prompt.title}", event.prompt.opened_at)
            case Retrying():
                rest = event.seconds
                yield step("retry", event.cause, since).but(seconds=entry.at - min(since, entry.at) + rest)
            case IterationEnded():
                label = f"Iteration {event.iteration} ended" + (f": {event.remark}" if event.remark else "")
                problem = "failed" if event.verdict == "failed" else ""
                yield step("iteration", label, since).but(usage=event.usage, problem=problem)
            case Compacted():
                yield step("compaction", "Summarised older history", since).but(usage=event.usage)
            case RunMoved(status=Status.SUSPENDED):
                suspension = step("suspension", event.detail, entry.at).but(seconds=None)
            case RunMoved() if suspension:
                yield suspension.but(seconds=entry.at - suspension.at)
                suspension = None
        since = entry.at + rest
    if suspension:
        yield suspension

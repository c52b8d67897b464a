"""What makes a chat a worker's, and a run one of its assignments."""

from enum import StrEnum
from typing import Final

from longwatch.core.record import JsonObject, Record

LEAD: Final = "lead"
"""What a crew calls the agent in the chat that it works for."""
EVERYONE: Final = "all"
"""The name by which a message goes to all of a crew."""
SUBMIT: Final = "submit_result"
"""The tool that a worker ends with, and the origin of its prompts."""
MOST_REMINDERS: Final = 3
CORRECTIONS: Final = 2
"""How often data that does not fit its schema may be sent again."""


class Worker(Record):
    """Marks a chat as a worker's. The worker's task and each follow-up are runs in that chat."""

    name: str
    """Unique in its crew."""
    parent: str
    lead: str
    """The user's own chat at the top. `parent` is the chat that started the worker."""
    depth: int
    folders: tuple[str, ...] = ()
    """The folders that were attached to the parent's chat."""


class Assignment(Record):
    """What a worker's run was asked for, and the counters that limit it."""

    name: str
    role: str
    key: str | None = None
    """The call or the step by which its parent finds it again."""
    output_schema: JsonObject | None = None
    rejected: tuple[str, ...] = ()
    """The calls whose data did not fit."""
    reminders: int = 0
    unheeded: int = 0
    """The reminders since a person last spoke to the worker. The next three fields restart then too."""
    turns: int = 0
    since_seconds: float = 0.0
    last_turn: int | None = None
    """Set once it has been asked to wrap up."""

    @property
    def was_told_to_report(self) -> bool:
        return self.unheeded > 0 or self.last_turn is not None

    def restarted(self, worked_seconds: float) -> "Assignment":
        """Return the assignment with its limits counted from now."""
        return self.but(unheeded=0, turns=0, since_seconds=worked_seconds, last_turn=None)

    def for_new_run(self) -> "Assignment":
        """Return the same assignment with none of its counters."""
        return Assignment(name=self.name, role=self.role, key=self.key, output_schema=self.output_schema)


class WorkerState(StrEnum):
    QUEUED = "queued"
    WORKING = "working"
    NEEDS_YOU = "needs_you"
    SUSPENDED = "suspended"
    RESTING = "resting"
    """It has reported, and takes follow-ups."""
    FAILED = "failed"
    STOPPED = "stopped"

    @property
    def words(self) -> str:
        return "waiting for you" if self is WorkerState.NEEDS_YOU else self.value


class CrewHealth(Record):
    workers: dict[WorkerState, int]
    tokens: int
    cost: float | None
    """These two as the providers counted them, for the lead and all of its workers."""
    seconds: float
    reminders: int
    messages: int

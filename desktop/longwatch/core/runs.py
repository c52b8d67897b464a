"""Runs, and the one state machine that serves every kind."""

import math
from collections.abc import Mapping
from enum import StrEnum
from typing import Final, Literal, NamedTuple, TypeAlias

from pydantic import Field, JsonValue

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.messages import Attachment, UserMessage
from longwatch.core.plugins import Routine
from longwatch.core.record import Record
from longwatch.core.terminals import Terminal
from longwatch.core.usage import Usage
from longwatch.core.workers import Assignment, CrewHealth
from longwatch.core.workflows import Flow

Kind: TypeAlias = Literal[
    "turn", "task", "loop", "worker", "workflow", "compaction", "command", "plugin", "terminal"
]

RUN_TITLE_CHARACTERS: Final = 60
DEFAULT_ITERATIONS: Final = 10
MOST_ITERATIONS: Final = 10_000
SILENT_SECONDS: Final = 60
"""A working run with no sign of life for this long is shown as silent."""

_LONGEST_GAP_SECONDS: Final = 60


class Status(StrEnum):
    QUEUED = "queued"
    STARTING = "starting"
    RUNNING = "running"
    SUSPENDED = "suspended"
    COMPLETED = "completed"
    FAILED = "failed"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"


NEXT: Final[Mapping[Status, frozenset[Status]]] = {
    Status.QUEUED: frozenset({Status.STARTING, Status.SUSPENDED, Status.STOPPED}),
    Status.STARTING: frozenset({Status.RUNNING, Status.SUSPENDED, Status.FAILED, Status.STOPPED}),
    Status.RUNNING: frozenset({Status.SUSPENDED, Status.COMPLETED, Status.FAILED, Status.STOPPED}),
    Status.SUSPENDED: frozenset({Status.QUEUED, Status.STARTING, Status.STOPPED, Status.INTERRUPTED}),
    Status.COMPLETED: frozenset(),
    Status.FAILED: frozenset(),
    Status.STOPPED: frozenset(),
    Status.INTERRUPTED: frozenset(),
}


class Reason(StrEnum):
    """Why a run has its status, for programs. `Run.detail` says it for people."""

    REQUESTED = "requested"
    RESUMED = "resumed"
    FINISHED = "finished"
    USER = "user"
    ERROR = "error"
    RUNTIME_STOP = "runtime_stop"
    RUNTIME_RESTART = "runtime_restart"
    CRASH = "crash"
    CANNOT_RESUME = "cannot_resume"
    NEW_MESSAGE = "new_message"
    GOAL_MET = "goal_met"
    ITERATION_CAP = "iteration_cap"
    TIME_CAP = "time_cap"
    COST_CAP = "cost_cap"
    TOKEN_CAP = "token_cap"
    TOOLS_INVALID = "tools_invalid"
    REPEATING = "repeating"
    DISK_FULL = "disk_full"
    JOURNAL_LOCKED = "journal_locked"
    FOLDER_GONE = "folder_gone"
    SANDBOX_RESTART = "sandbox_restart"
    PARENT = "parent"
    WORKER_LIMIT = "worker_limit"


BUDGET_REASONS: Final = frozenset({Reason.TIME_CAP, Reason.COST_CAP, Reason.TOKEN_CAP})


class Activity(StrEnum):
    THINKING = "thinking"
    USING_TOOL = "using_tool"
    WAITING = "waiting"
    IDLE = "idle"
    """Waiting for a free slot or for the next attempt, and not for a person."""


class Delivery(StrEnum):
    """What a message does when it is sent during a run."""

    STEER = "steer"
    """Reaches the model at the run's next step."""
    QUEUE = "queue"
    """Starts the next turn, once this run has completed."""
    INTERRUPT = "interrupt"
    """Stops this run and starts the next turn, ahead of those queued."""


class QueuedMessage(Record):
    id: str
    text: str
    delivery: Delivery
    attachments: tuple[Attachment, ...] = ()

    @property
    def message(self) -> UserMessage:
        return UserMessage(text=self.text, attachments=self.attachments)


class Budget(Record):
    """The most that one run may use. What is left out has no limit."""

    cost: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    tokens: int | None = Field(default=None, gt=0)
    minutes: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Of working time, which leaves out waiting for a person, for a slot or for a retry."""


class Loop(Record):
    prompt: str
    goal: str | None = None
    iterations: int
    iteration: int = 1
    """The one under way, or the last."""
    failures: int = 0
    """How many iterations in a row have failed."""


class Progress(Record):
    """How far a tool says that it has got."""

    done: float
    total: float | None = None
    message: str = ""
    call: str = ""

    @property
    def percent(self) -> int | None:
        share = self.done / self.total if self.total else math.nan
        return math.floor(round(min(share, 1) * 100, 6)) if share >= 0 else None

    @property
    def words(self) -> str:
        """The message and the amount done, on one line."""
        amount = f"{self.done:,.10g}" if self.percent is None else f"{self.percent}%"
        return " · ".join(filter(None, (wording.one_line(self.message, 200), amount)))


class Overrun(NamedTuple):
    """The budget that a run has reached, as the reason and detail of its suspension."""

    reason: Reason
    detail: str


class Run(Record):
    id: str
    chat: str
    parent: str | None = None
    kind: Kind = "turn"
    schedule: str | None = None
    """The schedule that started it."""
    routine: Routine | None = None
    """What a run of the kind `plugin` runs. Such a run cannot be resumed, only run again."""
    terminal: Terminal | None = None
    """What a run of the kind `terminal` runs, beside its chat's turns. With a parent, it is the agent's."""
    assignment: Assignment | None = None
    """What a run of the kind `worker` was asked for."""
    workflow: Flow | None = None
    """The steps of a run of the kind `workflow`, and how each stands."""
    access: Level = Level.OWNER
    """The lowest level among whoever started the run and all who have steered it."""
    folder: str | None = None
    """Where it works, once it has begun. Its chat may have another folder by now."""
    title: str
    status: Status = Status.QUEUED
    reason: Reason = Reason.REQUESTED
    activity: Activity = Activity.IDLE
    detail: str = ""
    """What it is doing now, or why it is not."""
    progress: Progress | None = None
    """Of the call that is running."""
    outcome: Literal["done", "blocked", "needs_input"] | None = None
    resumes: int = 0
    result: str | None = None
    data: JsonValue = None
    """A structured result."""
    artifacts: tuple[str, ...] = ()
    """What a worker says that it made."""
    diagnosis: CrewHealth | None = None
    """For a run that failed in a crew, the crew's health at that moment."""
    usage: Usage = Usage()
    workers_usage: Usage = Usage()
    """The usage of all workers below the run. The budget applies to this and `usage` together."""
    changed: int = 0
    """How many files it changed, whether or not that was undone."""
    loop: Loop | None = None
    tools: tuple[str, ...] | None = None
    """Its tool list. None is every tool."""
    budget: Budget = Budget()
    queued: tuple[QueuedMessage, ...] = ()
    """Messages that were accepted and that the model has not had yet."""
    news: str = ""
    """What the model is to be told before its next reply."""
    crashes: int = 0
    """How many crashes have interrupted the run since it last made progress."""
    resume_by: float | None = None
    """A suspended run goes on by itself if a runtime starts before this time."""
    worked_seconds: float = 0.0
    """Its working time up to `updated_at`."""
    started_at: float
    active_at: float = 0.0
    """Its last sign of life, to within ten seconds."""
    updated_at: float = 0.0
    ended_at: float | None = None
    version: int = 0
    """Rises with every change; a client ignores a lower one than it has."""

    @property
    def has_ended(self) -> bool:
        return not NEXT[self.status]

    @property
    def is_live(self) -> bool:
        """Whether the run has neither ended nor been suspended."""
        return not self.has_ended and self.status is not Status.SUSPENDED

    @property
    def needs_slot(self) -> bool:
        """Whether the run needs one of the slots that limit how many runs work at once."""
        return self.kind in ("task", "loop", "worker")

    @property
    def usage_with_workers(self) -> Usage:
        return self.usage + self.workers_usage

    @property
    def has_reported(self) -> bool:
        return self.outcome in ("done", "blocked")

    @property
    def is_working(self) -> bool:
        return self.is_live and self.activity in (Activity.THINKING, Activity.USING_TOOL)

    @property
    def steering_messages(self) -> list[QueuedMessage]:
        """The queued messages that reach the model at the run's next step."""
        return [message for message in self.queued if message.delivery is Delivery.STEER]

    @property
    def interruption(self) -> QueuedMessage | None:
        return next((message for message in self.queued if message.delivery is Delivery.INTERRUPT), None)

    @property
    def holds_its_chat(self) -> bool:
        """Whether the chat's new messages go to this run. A chat has at most one such run."""
        return not self.has_ended and self.kind not in ("command", "terminal")

    @property
    def is_listed(self) -> bool:
        """Whether the run goes in the list of finished runs. Workers and typed commands do not."""
        is_typed_command = self.kind == "command" and self.schedule is None
        return self.has_ended and self.kind != "worker" and not is_typed_command

    @property
    def is_resumable(self) -> bool:
        return self.routine is None and self.kind != "terminal"

    @property
    def can_run_again(self) -> bool:
        """Whether the run is a terminal that has ended, or a plugin's run that ended unfinished."""
        cut_short = self.routine is not None and self.status is not Status.COMPLETED
        return self.has_ended and (cut_short or self.terminal is not None)

    @property
    def is_over_budget(self) -> bool:
        return self.overrun(self.updated_at) is not None

    def worked(self, now: float) -> float:
        """Return the seconds worked so far. A working run is saved often, so a long gap counts as sleep."""
        gap = now - self.updated_at
        return self.worked_seconds + (gap if self.is_working and 0 < gap < _LONGEST_GAP_SECONDS else 0.0)

    def overrun(self, now: float) -> Overrun | None:
        """Return the budget that the run has reached, if any."""
        budget, usage = self.budget, self.usage_with_workers
        if budget.minutes and self.worked(now) >= budget.minutes * 60:
            limit = wording.duration(budget.minutes * 60)
            return Overrun(Reason.TIME_CAP, f"It reached its budget of {limit}.")
        if budget.tokens and usage.tokens >= budget.tokens:
            return Overrun(Reason.TOKEN_CAP, f"It reached its budget of {wording.tokens(budget.tokens)}.")
        if budget.cost and usage.cost is None:
            return Overrun(
                Reason.COST_CAP, "It has a cost budget, but the provider did not say what it used."
            )
        if budget.cost and usage.cost is not None and usage.cost >= budget.cost:
            return Overrun(Reason.COST_CAP, f"It reached its budget of {wording.cost(budget.cost)}.")
        return None

    def moved(self, status: Status, reason: Reason, detail: str, now: float) -> "Run":
        """Return the run in a new status, or raise UserError if the state machine forbids the move."""
        if status not in NEXT[self.status]:
            raise UserError(f"Run {self.id} is {self.status}, so it cannot be {status}.")
        ended_at = None if NEXT[status] else now
        return self.but(
            status=status,
            reason=reason,
            detail=detail,
            activity=Activity.IDLE,
            progress=None,
            ended_at=ended_at,
            workflow=self.workflow.stopped() if self.workflow and ended_at else self.workflow,
        )

    def in_chat_of_type(self, chat_type: str | None) -> "Run":
        """Return the run as a plugin's run, if it is a turn in a chat that a plugin answers."""
        if self.kind == "turn" and chat_type:
            return self.but(kind="plugin", routine=Routine(kind="chat", name=chat_type))
        return self


class Health(Record):
    """Totals over every run but slash commands, those cleared from the panel included."""

    statuses: dict[Status, int]
    needs_you: int
    finished: int
    """How many finished runs have not been cleared."""
    tokens: int
    cost: float
    """Of the runs whose cost is known."""
    unpriced: int
    """How many runs' cost is not."""


class RunLimits(NamedTuple):
    """What a new run may use, and the schedule that starts it, if any."""

    access: Level
    tools: tuple[str, ...] | None = None
    budget: Budget | None = None
    schedule: str | None = None

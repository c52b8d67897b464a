"""The journal's events. A chat is a numbered list of them, and all else is derived."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field, JsonValue

from longwatch.core.messages import Reply, ToolResult, UserMessage
from longwatch.core.plugins import Tone
from longwatch.core.prompts import Prompt
from longwatch.core.record import JsonObject, Record
from longwatch.core.runs import Reason, Status
from longwatch.core.usage import Usage


class ToolStarted(Record):
    """The intent to run a call. With no result after it, the call may or may not have taken effect."""

    type: Literal["started"] = "started"
    call: str
    arguments: str | None = None
    """The arguments that the call runs with, if a plugin changed the model's."""
    repeatable: bool = False
    """True for a call that only reads, or that finds what it began. No other runs again after a crash."""


class InputRequested(Record):
    """An MCP server broke a call off to ask for input. Until the next `started`, the call is not running."""

    type: Literal["input"] = "input"
    id: str
    call: str
    opaque: JsonObject
    """The server's requests, and the state that it wants back with the answers."""


class PromptChanged(Record):
    type: Literal["prompt"] = "prompt"
    prompt: Prompt


class RunMoved(Record):
    """A run changed its status."""

    type: Literal["run"] = "run"
    status: Status
    reason: Reason
    detail: str = ""
    changed: int = 0
    """How many files the run had changed by then."""


class Retrying(Record):
    """A model call failed and will be made again. What it had streamed is void."""

    type: Literal["retrying"] = "retrying"
    cause: str
    attempt: int
    """The number of the attempt that comes next."""
    attempts: int
    seconds: float
    model: str | None = None
    """The model of the next attempt, when that is another."""


class IterationEnded(Record):
    type: Literal["iteration"] = "iteration"
    iteration: int
    verdict: Literal["met", "not_met", "unjudged", "failed"]
    """A loop with no goal, or one whose judge failed, leaves it unjudged."""
    remark: str = ""
    usage: Usage = Usage()
    """What the judge used."""


class Compacted(Record):
    """For the model, a summary takes the place of its oldest messages. The transcript keeps them."""

    type: Literal["compacted"] = "compacted"
    summary: str
    messages: int
    usage: Usage


class Withheld(Record):
    """A provider accepted the chat only without some content, which the model no longer gets."""

    type: Literal["withheld"] = "withheld"
    scope: Literal["newest", "all"]
    """What came after the model's last reply, or all tool results too."""
    cause: str


class AgentSession(Record):
    """The token with which an outside agent resumes its own session. The newest for an agent counts."""

    type: Literal["session"] = "session"
    agent: str
    chat: str
    """A fork has a copy of this event, but must not go on with the same session."""
    token: str
    messages: int
    """How many of the model's messages that record is sure to hold."""
    cost: float = 0.0
    """What the agent last said that the session had cost."""


class PlanStep(Record):
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


class Planned(Record):
    """An outside agent's whole plan as it stands now. It replaces the one before."""

    type: Literal["plan"] = "plan"
    steps: tuple[PlanStep, ...]


class Note(Record):
    """Something that the user should know. The model does not see it."""

    type: Literal["note"] = "note"
    text: str
    level: Tone = "info"


class CommandRan(Record):
    """A slash command and its answer, as plain text. The model sees neither.

    A plugin's command has two of these: its text when it starts, and its answer when it ends.
    """

    type: Literal["command"] = "command"
    text: str
    output: str
    data: JsonValue = None
    terminal: bool = False
    """True for the start of a terminal, which is its run's only event."""


Event: TypeAlias = Annotated[
    UserMessage
    | Reply
    | ToolStarted
    | InputRequested
    | ToolResult
    | PromptChanged
    | RunMoved
    | Retrying
    | IterationEnded
    | Compacted
    | Withheld
    | AgentSession
    | Planned
    | Note
    | CommandRan,
    Field(discriminator="type"),
]


class Entry(Record):
    """An event with its place in a chat's journal. Numbers start at 1 in each chat and have no gaps."""

    chat: str
    number: int
    at: float
    run: str | None
    event: Event

"""The rows of a transcript. Each is small enough to lay out within a frame."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

from longwatch.core.events import IterationEnded, Note, PlanStep, Retrying, RunMoved, Withheld
from longwatch.core.messages import Attachment, Reply, Sender, ToolCall, ToolResult, UserMessage
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.ui.transcript.blocks import Block


class Part(IntEnum):
    """The order of one event's rows."""

    HEAD = 0
    FOLDED = 1
    BODY = 2
    CALLS = 3
    FOOT = 4


class Key(NamedTuple):
    """A row's place. A reply that is being written has the number that its event will get."""

    event: int
    part: int = Part.HEAD
    place: int = 0


@dataclass(frozen=True)
class Row:
    key: Key


@dataclass(frozen=True)
class TextRow(Row):
    block: Block


@dataclass(frozen=True)
class FoldRow(Row):
    """The line that folds and unfolds reasoning, a summary, or what Longwatch told the model."""

    title: str
    unfolded: bool
    divides: bool = False


@dataclass(frozen=True)
class SenderRow(Row):
    sender: Sender


@dataclass(frozen=True)
class ActionsRow(Row):
    message: UserMessage | Reply


@dataclass(frozen=True)
class AttachmentsRow(Row):
    attachments: tuple[Attachment, ...]


@dataclass(frozen=True)
class EditorRow(Row):
    text: str
    has_files: bool


@dataclass(frozen=True)
class CallRow(Row):
    call: ToolCall
    stage: Literal["queued", "running", "asking"] = "queued"
    result: ToolResult | None = None
    changed: str | None = None
    """The arguments that a plugin put in place of the model's."""
    output: str = ""
    """The newest lines of a command, while it runs."""
    run: str = field(default="", compare=False)

    @property
    def ran(self) -> ToolCall:
        return self.call if self.changed is None else self.call.but(arguments=self.changed)


@dataclass(frozen=True)
class PlanRow(Row):
    steps: tuple[PlanStep, ...]


@dataclass(frozen=True)
class TerminalRow(Row):
    typed: str
    run: str


@dataclass(frozen=True)
class PromptRow(Row):
    prompt: Prompt


@dataclass(frozen=True)
class NoticeRow(Row):
    event: Note | Retrying | RunMoved | IterationEnded | Withheld
    at: float
    run: Run | None = None
    """The run that moved, once it has been looked up."""
    latest: bool = False
    """Whether this is still how the run stands, so that what it offers can be done."""


@dataclass(frozen=True)
class ChangesRow(Row):
    run: str
    files: int


@dataclass(frozen=True)
class WorkingRow(Row):
    caption: str = ""
    resting: bool = False

"""The data of each kind of transcript row. Each row is small enough to lay out within a frame."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from operator import attrgetter
from typing import Literal, NamedTuple

from longwatch.core.events import IterationEnded, Note, PlanStep, Retrying, RunMoved, Withheld
from longwatch.core.messages import Attachment, Reply, Sender, ToolCall, ToolResult, UserMessage
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.ui.transcript.markdown_blocks import Block


class RowPart(IntEnum):
    """The order of one event's rows."""

    HEAD = 0
    FOLDED = 1
    BODY = 2
    CALLS = 3
    FOOT = 4


class RowKey(NamedTuple):
    """A row's position. A reply that is being streamed has the number that its event will get."""

    event: int
    part: int = RowPart.HEAD
    place: int = 0


@dataclass(frozen=True)
class TranscriptRow:
    key: RowKey


@dataclass(frozen=True)
class TextRow(TranscriptRow):
    block: Block


@dataclass(frozen=True)
class FoldRow(TranscriptRow):
    """The line that folds and unfolds reasoning, a summary, or what Longwatch told the model."""

    title: str
    unfolded: bool
    divides: bool = False


@dataclass(frozen=True)
class SenderRow(TranscriptRow):
    sender: Sender


@dataclass(frozen=True)
class ActionsRow(TranscriptRow):
    message: UserMessage | Reply


@dataclass(frozen=True)
class AttachmentsRow(TranscriptRow):
    attachments: tuple[Attachment, ...]


@dataclass(frozen=True)
class EditorRow(TranscriptRow):
    text: str
    has_files: bool


@dataclass(frozen=True)
class CallRow(TranscriptRow):
    call: ToolCall
    stage: Literal["queued", "running", "asking"] = "queued"
    result: ToolResult | None = None
    changed: str | None = None
    """The arguments that a plugin put in place of the model's."""
    output: str = ""
    """The newest lines of a command, while it runs."""
    run: str = field(default="", compare=False)

    @property
    def call_as_run(self) -> ToolCall:
        """The call as it was run, with any arguments that a plugin replaced."""
        return self.call if self.changed is None else self.call.but(arguments=self.changed)


@dataclass(frozen=True)
class PlanRow(TranscriptRow):
    steps: tuple[PlanStep, ...]


@dataclass(frozen=True)
class TerminalRow(TranscriptRow):
    typed: str
    run: str


@dataclass(frozen=True)
class PromptRow(TranscriptRow):
    prompt: Prompt


@dataclass(frozen=True)
class NoticeRow(TranscriptRow):
    event: Note | Retrying | RunMoved | IterationEnded | Withheld
    at: float
    run: Run | None = None
    """The run whose status changed, once it has been fetched."""
    latest: bool = False
    """Whether the notice still describes the run, so that its buttons apply."""


@dataclass(frozen=True)
class ChangesRow(TranscriptRow):
    run: str
    files: int


@dataclass(frozen=True)
class WorkingRow(TranscriptRow):
    caption: str = ""
    resting: bool = False


class RowList(list[TranscriptRow]):
    def find(self, key: RowKey) -> int:
        """The index where the row with that key is, or would be."""
        return bisect_left(self, key, key=attrgetter("key"))

    def add(self, row: TranscriptRow) -> None:
        insort(self, row, key=attrgetter("key"))

    def replace_between(self, start: RowKey, end: RowKey, rows: Sequence[TranscriptRow]) -> None:
        self[self.find(start) : self.find(end)] = rows

    def change_fields(self, key: RowKey, **changes: object) -> None:
        index = self.find(key)
        self[index] = replace(self[index], **changes)  # type: ignore[arg-type]

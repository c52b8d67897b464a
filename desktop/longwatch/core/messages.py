"""What the user, the model and the tools say to each other, in no vendor's terms."""

from collections.abc import Callable, Sized
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple, TypeAlias

from pydantic import Field

from longwatch.core.errors import UserError
from longwatch.core.limits import MESSAGE_CHARACTERS
from longwatch.core.record import JsonObject, Record
from longwatch.core.usage import Usage


class Blob(Record):
    """Content that is stored once, by its SHA-256."""

    hash: str
    media_type: str
    size: int


class ToolSpec(Record):
    name: str
    description: str
    input_schema: JsonObject


class File(Record):
    """What the user can save or open: stored content, or a link to it."""

    name: str
    blob: Blob | None = None
    link: str | None = None
    server: str | None = None
    """The MCP server that can read the link."""


class Attachment(Record):
    """A file or a folder, or, with no kind, what an MCP server gave."""

    id: str = ""
    name: str
    kind: Literal["text", "image", "pdf", "document", "sheet", "slides", "folder"] | None = None
    size: int = 0
    summary: str = ""
    """A few words, such as `12 pages`."""
    tokens: int = 0
    """An estimate for all of its text and images."""
    thumbnail: Blob | None = None
    text: str
    """What the model gets, with the images. With `whole`, at most the start of that."""
    whole: Blob | None = None
    """All of its text. The model gets as much as it has room for."""
    images: tuple[Blob, ...] = ()
    files: tuple[File, ...] = ()
    """For the user to save or open, such as the original."""
    pdf: Blob | None = None
    """Goes in place of the text and the images to a model that takes it, and has room for its `pages`."""
    pages: int = 0
    folder: str | None = None
    """Its path. The chat's tools may read there unasked."""
    warning: str = ""
    """What of it the model does not get."""
    error: str | None = None
    """Why it could not be had, in full, for the user."""


class Sender(Record):
    """The agent of the crew that a message comes from."""

    kind: Literal["task", "message", "report"]
    name: str
    chat: str
    run: str = ""
    ending: str = ""
    """These two are a report's. The ending is its run's outcome, or the status of one that has none."""

    @property
    def title(self) -> str:
        """A heading for people, such as `Report from tester`."""
        remark = f" · {self.ending}" if self.ending not in ("", "done") else ""
        return f"{self.kind.capitalize()} from {self.name}{remark}"

    @property
    def preface(self) -> str:
        """The line that tells the model who is speaking, since it gets only text."""
        if self.kind == "report":
            how = "reports" if self.ending in ("done", "blocked") else "ended with no result"
            return f"Worker {self.name} (id {self.run}) {how}: {self.ending}."
        return f"[By irc from the agent {self.name}, not from the user]" if self.kind == "message" else ""


class UserMessage(Record):
    type: Literal["user"] = "user"
    text: str
    attachments: tuple[Attachment, ...] = ()
    author: Literal["user", "longwatch", "agent"] = "user"
    """Longwatch speaks in the user's place to begin a loop's iteration, to warn the model, or with no text,
    to add the resources and prompts that the user named."""
    sender: Sender | None = None
    """Which agent, if the author is one."""
    instructions: str = ""
    """For the system prompt of the turn that this message starts."""
    retry_of: int | None = None
    """The number of an earlier message. The model's history goes back to just before it."""

    @property
    def title(self) -> str:
        return self.text.strip() or ", ".join(each.name for each in self.attachments)

    @property
    def full_text(self) -> str:
        """The text for the model: the sender's preface, the message and its attachments."""
        source = self.sender.preface if self.sender else ""
        return "\n\n".join(filter(None, [source, self.text, *(each.text for each in self.attachments)]))

    @property
    def images(self) -> tuple[Blob, ...]:
        return tuple(image for each in self.attachments for image in each.images)


class Text(Record):
    type: Literal["text"] = "text"
    text: str
    opaque: JsonObject | None = None


class Reasoning(Record):
    type: Literal["reasoning"] = "reasoning"
    text: str
    opaque: JsonObject | None = None


CardKind: TypeAlias = Literal["worker", "message", "report"]


class CallDisplay(Record):
    """How the front ends show a call of a built-in tool."""

    summary: str
    card: CardKind | None
    may_start_workers: bool


class ToolCall(Record):
    type: Literal["call"] = "call"
    id: str
    """Our own, unique in the chat. The provider's id is among the opaque fields."""
    name: str
    arguments: str
    """As the model wrote them, which need not be valid JSON."""
    opaque: JsonObject | None = None
    outside: Literal["asks", "may_not_ask"] | None = None
    """Set for an outside agent's own tool: whether it is sure to ask before it has an effect."""
    summary_template: str | None = None
    """The summary line that a plugin declared for its tool, with `{argument}` placeholders."""
    display: CallDisplay | None = Field(default=None, exclude_if=lambda display: display is None)
    """Never stored: the journal adds it to each call that it hands out, from the tool's declaration."""

    @property
    def card(self) -> CardKind | None:
        return self.display.card if self.display else None


Part: TypeAlias = Annotated[Text | Reasoning | ToolCall, Field(discriminator="type")]

Cut: TypeAlias = Literal["length", "context", "paused", "filtered"]
"""Why a provider ended a reply early: the output limit, a full context window, a pause or a refusal."""


class Reply(Record):
    """One whole answer of a model. Its parts' opaque fields go back to its provider and to no other."""

    type: Literal["reply"] = "reply"
    model: str
    parts: tuple[Part, ...]
    usage: Usage = Usage()
    cut: Literal["stopped", Cut] | None = None
    stop_reason: str = ""
    """The provider's own words for why it cut the reply off."""
    joins: bool = False
    """Whether it adds to the reply before it. An outside agent goes on while its calls are still open."""

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text) and part.text)

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolCall))

    @property
    def is_finished(self) -> bool:
        """Whether the reply was not cut off, and has some text or a call."""
        return self.cut is None and bool(self.calls or self.text.strip())

    def map_calls(self, change: Callable[[ToolCall], ToolCall]) -> "Reply":
        parts = tuple(change(part) if isinstance(part, ToolCall) else part for part in self.parts)
        return self.but(parts=parts) if self.calls else self


class Delta(Record):
    """The next piece of a reply that is still being written."""

    kind: Literal["text", "reasoning"]
    text: str

    @property
    def as_part(self) -> Text | Reasoning:
        return (Text if self.kind == "text" else Reasoning)(text=self.text)


class CallStatus(StrEnum):
    OK = "ok"
    ERROR = "error"
    DENIED = "denied"
    STOPPED = "stopped"
    UNKNOWN = "unknown"

    @property
    def words(self) -> str:
        return "outcome unknown" if self is CallStatus.UNKNOWN else self.value


class SeenFile(NamedTuple):
    """The version of a file that the model has read, and how much of it."""

    digest: str
    lines: int | None = None
    """How many lines it knows from the start, or None if it knows the whole file."""


class ToolResult(Record):
    type: Literal["result"] = "result"
    call: str
    status: CallStatus
    text: str
    """What the model gets."""
    whole: Blob | None = None
    """The whole text, when `text` is only its head and tail."""
    error: str | None = None
    """An error in full, for the user, when the model gets it masked or shortened."""
    images: tuple[Blob, ...] = ()
    files: tuple[File, ...] = ()
    summary: str = ""
    """A few words for the tool's card, such as `84 lines`."""
    diff: str | None = None
    seen: dict[str, str] = Field(default_factory=dict)
    """The hash of each file that the call read or wrote, by resolved path."""
    seen_lines: dict[str, int] = Field(default_factory=dict)
    """For those of them that the model knows only in part, how many lines it knows from the start."""
    seconds: float = 0.0
    worker: str | None = None
    """The chat of the worker that the result is about."""


Message: TypeAlias = UserMessage | Reply | ToolResult


def checked_text(text: str, attachments: Sized = ()) -> str:
    """Return the text of a user's message, or raise UserError if it is empty or too long."""
    if not (text.strip() or len(attachments)):
        raise UserError("The message is empty.")
    if len(text) > MESSAGE_CHARACTERS:
        raise UserError(
            f"The message has {len(text):,} characters, and the limit is {MESSAGE_CHARACTERS:,}. "
            "Put the text in a file and ask the agent to read it."
        )
    return text

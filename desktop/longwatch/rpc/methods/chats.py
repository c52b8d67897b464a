"""The methods for chats, their messages and their slash commands."""

from pydantic import Field

from longwatch.core.access import Level
from longwatch.core.chats import Chat, ChatOptions, Command
from longwatch.core.events import Entry
from longwatch.core.forms import Option
from longwatch.core.record import Record
from longwatch.core.runs import Budget, Delivery, Run
from longwatch.core.search import Found
from longwatch.rpc.requests import Mutation, Request


class ListChats(Request[tuple[Chat, ...]]):
    """List chats, the last used first."""

    method = "chats.list"
    needs = Level.MEMBER


class Page(Record):
    chat: Chat
    entries: tuple[Entry, ...]
    """Oldest first. A page never parts a reply from its calls' prompts and results."""

    @property
    def has_older(self) -> bool:
        return bool(self.entries) and self.entries[0].number > 1


class ReadChat(Request[Page]):
    """Read about `limit` events that come just before a number, or the newest."""

    method = "chats.read"
    needs = Level.MEMBER
    chat: str
    before: int | None = Field(default=None, ge=0, lt=2**63)
    limit: int = Field(default=200, ge=1, le=5000)


class Subscribe(Request[None]):
    """Get an `event` notice for each event after a number, stored or new, and `delta` notices."""

    method = "chats.subscribe"
    needs = Level.MEMBER
    chat: str
    after: int = Field(default=0, ge=0, lt=2**63)


class Unsubscribe(Request[None]):
    """End a subscription."""

    method = "chats.unsubscribe"
    needs = Level.MEMBER
    chat: str


class Sent(Record):
    chat: Chat
    run: Run
    after: int
    """The number of the chat's last event before this message."""


class Send(Mutation[Sent]):
    """Start a turn or run a slash command, in a new chat if none is named.

    From the owner, `!command` starts a terminal, and `!!command` one in the sandbox. `plain` tells its
    program that the client shows only lines.

    If the chat has a run that has not ended, the message goes to it by `delivery`, and resumes it if it is
    suspended. `attachments` are staged ids, and with any the text may be empty.
    """

    method = "chats.send"
    needs = Level.MEMBER
    text: str
    attachments: tuple[str, ...] = ()
    chat: str | None = None
    options: ChatOptions = Field(default_factory=ChatOptions)
    delivery: Delivery = Delivery.STEER
    tools: tuple[str, ...] | None = None
    budget: Budget | None = None
    plain: bool = False


class Retry(Mutation[Sent]):
    """Send the user's message with that number again, in place of all that followed it.

    With no number, go on from where the last turn failed or was stopped.
    """

    method = "chats.retry"
    needs = Level.MEMBER
    chat: str
    message: int | None = Field(default=None, ge=0, lt=2**63)


class Fork(Mutation[Sent]):
    """Copy the chat up to the user's message with that number, and send `text` there in its place.

    It keeps that message's attachments, unless `attachments` lists others: staged ids, or ids of its own.
    """

    method = "chats.fork"
    needs = Level.MEMBER
    chat: str
    message: int = Field(ge=0, lt=2**63)
    text: str
    attachments: tuple[str, ...] | None = None


class UpdateChat(Mutation[Chat]):
    """Rename a chat or change its options. A new model, mode or effort holds from the next step."""

    method = "chats.update"
    needs = Level.MEMBER
    chat: str
    title: str | None = None
    options: ChatOptions = Field(default_factory=ChatOptions)


class DeleteChat(Mutation[None]):
    """Stop the chat's turn and its terminals, and delete the chat with its workers.

    Files in a folder that you chose stay. A scratch folder goes to the trash.
    """

    method = "chats.delete"
    needs = Level.TRUSTED
    chat: str


class ListCommands(Request[tuple[Command, ...]]):
    """List the slash commands. A connected MCP server's prompts are among them, as `server:name`."""

    method = "commands.list"
    needs = Level.MEMBER


class Completions(Record):
    start: int
    """An option's value replaces the text from this index on."""
    options: tuple[Option, ...] = ()
    hint: str = ""
    """What is expected here, such as an argument's name and description."""


class Complete(Request[Completions]):
    """Suggest how a draft goes on at its end: with an `@` path or resource, or a command's argument."""

    method = "commands.complete"
    needs = Level.MEMBER
    text: str
    folder: str | None = None


class Chunk(Record):
    base64: str
    last: bool


class ReadBlob(Request[Chunk]):
    """Read up to 1 MiB of a blob."""

    method = "blobs.read"
    needs = Level.MEMBER
    hash: str = Field(pattern="^[0-9a-f]{64}$")
    offset: int = Field(default=0, ge=0, lt=2**40)


class SearchChats(Request[tuple[Found, ...]]):
    """Find the chats with a title or a message that holds all the query's words, the newest match first.

    The query is plain text, and its last word may be unfinished.
    """

    method = "chats.search"
    needs = Level.MEMBER
    query: str
    limit: int = Field(default=20, ge=1, le=5000)

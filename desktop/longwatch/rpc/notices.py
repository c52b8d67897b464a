"""What the runtime tells clients unasked, as JSON-RPC notifications."""

from collections.abc import Mapping
from typing import ClassVar, Final, TypeAlias, get_args

from pydantic import Field

from longwatch.core.chats import Chat
from longwatch.core.config import Settings
from longwatch.core.crews import Letter
from longwatch.core.events import Entry
from longwatch.core.library import Stock
from longwatch.core.mcp_servers import ServerState
from longwatch.core.messages import Delta
from longwatch.core.models import Download
from longwatch.core.plugins import PluginState, Segment, Tone
from longwatch.core.prompts import Prompt
from longwatch.core.record import Record
from longwatch.core.runs import Run
from longwatch.core.sandbox import SandboxState
from longwatch.core.schedules import Schedule
from longwatch.core.usage import Usage


class Snapshot(Record):
    """All that `watch` follows. It replaces whatever the client knew."""

    method: ClassVar[str] = "snapshot"
    chats: tuple[Chat, ...]
    runs: tuple[Run, ...]
    """Those that have not ended. `runs.finished` has the others."""
    prompts: tuple[Prompt, ...]
    servers: tuple[ServerState, ...]
    downloads: tuple[Download, ...]
    settings: Settings
    today: Usage
    schedules: tuple[Schedule, ...]
    plugins: tuple[PluginState, ...]
    segments: tuple[Segment, ...]
    library: Stock = Stock()
    sandboxes: SandboxState = SandboxState()
    last_lines: dict[str, str] = Field(default_factory=dict)
    keyring_locked: bool = False


class ChatNotice(Record):
    """A chat was made or changed."""

    method: ClassVar[str] = "chat"
    chat: Chat


class ChatDeleted(Record):
    """A chat is gone, with its runs and prompts."""

    method: ClassVar[str] = "chat_deleted"
    chat: str


class RunNotice(Record):
    """A run was made or changed."""

    method: ClassVar[str] = "run"
    run: Run


class LetterNotice(Record):
    """An agent of a crew sent another a message or a report."""

    method: ClassVar[str] = "letter"
    letter: Letter


class RunsCleared(Record):
    """The finished runs were cleared from the panel."""

    method: ClassVar[str] = "runs_cleared"


class SchedulesNotice(Record):
    """A schedule changed or fired."""

    method: ClassVar[str] = "schedules"
    schedules: tuple[Schedule, ...]


class PromptNotice(Record):
    """A prompt was opened or closed."""

    method: ClassVar[str] = "prompt"
    prompt: Prompt


class ServersNotice(Record):
    """An MCP server changed."""

    method: ClassVar[str] = "servers"
    servers: tuple[ServerState, ...]


class PluginsNotice(Record):
    """A plugin changed, and so may the commands have."""

    method: ClassVar[str] = "plugins"
    plugins: tuple[PluginState, ...]


class LibraryNotice(Record):
    """The skills, prompt templates and roles were read again."""

    method: ClassVar[str] = "library"
    library: Stock


class SandboxesNotice(Record):
    """The engine, a folder's grants, a restart or a build changed."""

    method: ClassVar[str] = "sandboxes"
    sandboxes: SandboxState


class SegmentsNotice(Record):
    """The plugins' pieces of the status bar changed. The highest priority comes first."""

    method: ClassVar[str] = "segments"
    segments: tuple[Segment, ...]


class Notification(Record):
    """A plugin tells the user something. With a chat, it is also a note there."""

    method: ClassVar[str] = "notification"
    plugin: str
    text: str
    level: Tone
    chat: str | None = None


class DownloadsNotice(Record):
    """A download changed."""

    method: ClassVar[str] = "downloads"
    downloads: tuple[Download, ...]


class SettingsNotice(Record):
    """The settings changed. Only the owner is told."""

    method: ClassVar[str] = "settings"
    settings: Settings


class KeyringNotice(Record):
    """The keyring that holds Longwatch's keys was found locked, or was unlocked."""

    method: ClassVar[str] = "keyring"
    locked: bool


class ChangesNotice(Record):
    """More was changed, undone or redone in a chat."""

    method: ClassVar[str] = "changes"
    chat: str
    run: str | None = None
    """Set if no other run's changes are concerned."""


class UsageNotice(Record):
    """Today's usage grew."""

    method: ClassVar[str] = "usage"
    today: Usage


class EventNotice(Record):
    """An event of a subscribed chat."""

    method: ClassVar[str] = "event"
    entry: Entry


class DeltaNotice(Record):
    """A piece of the reply that a subscribed chat is writing.

    The next `reply` or `retrying` event replaces the pieces. A new subscription gets them from the start.
    """

    method: ClassVar[str] = "delta"
    chat: str
    delta: Delta


class OutputNotice(Record):
    """The newest lines of a command that is running in a subscribed chat. They replace the last ones."""

    method: ClassVar[str] = "output"
    chat: str
    call: str
    text: str


class LastLines(Record):
    """The last line of each terminal that is running, by its run. Only the owner is told."""

    method: ClassVar[str] = "last_lines"
    lines: dict[str, str]


class Stopping(Record):
    """The runtime was asked to exit. Unless it is a restart, a client should not start another unasked."""

    method: ClassVar[str] = "stopping"
    restart: bool


Notice: TypeAlias = (
    Snapshot
    | ChatNotice
    | ChatDeleted
    | RunNotice
    | LetterNotice
    | RunsCleared
    | SchedulesNotice
    | PromptNotice
    | ServersNotice
    | PluginsNotice
    | LibraryNotice
    | SandboxesNotice
    | SegmentsNotice
    | Notification
    | DownloadsNotice
    | SettingsNotice
    | KeyringNotice
    | ChangesNotice
    | UsageNotice
    | EventNotice
    | DeltaNotice
    | OutputNotice
    | LastLines
    | Stopping
)

NOTICES: Final[Mapping[str, type[Notice]]] = {notice.method: notice for notice in get_args(Notice)}

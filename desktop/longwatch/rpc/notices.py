"""What the runtime tells clients unasked, as JSON-RPC notifications."""

from collections.abc import Mapping
from typing import ClassVar, Final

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
from longwatch.core.tool_lists import ToolCatalog
from longwatch.core.usage import Usage


class Notice(Record):
    method: ClassVar[str]


class Snapshot(Notice):
    """All that `watch` follows. It replaces whatever the client knew."""

    method = "snapshot"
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
    tools: ToolCatalog = ToolCatalog()
    sandboxes: SandboxState = SandboxState()
    last_lines: dict[str, str] = Field(default_factory=dict)
    keyring_locked: bool = False


class ChatNotice(Notice):
    """A chat was made or changed."""

    method = "chat"
    chat: Chat


class ChatDeleted(Notice):
    """A chat is gone, with its runs and prompts."""

    method = "chat_deleted"
    chat: str


class RunNotice(Notice):
    """A run was made or changed."""

    method = "run"
    run: Run


class LetterNotice(Notice):
    """An agent of a crew sent another a message or a report."""

    method = "letter"
    letter: Letter


class RunsCleared(Notice):
    """The finished runs were cleared from the panel."""

    method = "runs_cleared"


class SchedulesNotice(Notice):
    """A schedule changed or fired."""

    method = "schedules"
    schedules: tuple[Schedule, ...]


class PromptNotice(Notice):
    """A prompt was opened or closed."""

    method = "prompt"
    prompt: Prompt


class ServersNotice(Notice):
    """An MCP server changed."""

    method = "servers"
    servers: tuple[ServerState, ...]


class PluginsNotice(Notice):
    """A plugin changed, and so may the commands have."""

    method = "plugins"
    plugins: tuple[PluginState, ...]


class LibraryNotice(Notice):
    """The skills, prompt templates and roles were read again."""

    method = "library"
    library: Stock


class SandboxesNotice(Notice):
    """The engine, a folder's grants, a restart or a build changed."""

    method = "sandboxes"
    sandboxes: SandboxState


class SegmentsNotice(Notice):
    """The plugins' pieces of the status bar changed. The highest priority comes first."""

    method = "segments"
    segments: tuple[Segment, ...]


class Notification(Notice):
    """A plugin tells the user something. With a chat, it is also a note there."""

    method = "notification"
    plugin: str
    text: str
    level: Tone
    chat: str | None = None


class DownloadsNotice(Notice):
    """A download changed."""

    method = "downloads"
    downloads: tuple[Download, ...]


class SettingsNotice(Notice):
    """The settings changed. Only the owner is told."""

    method = "settings"
    settings: Settings


class KeyringNotice(Notice):
    """The keyring that holds Longwatch's keys was found locked, or was unlocked."""

    method = "keyring"
    locked: bool


class ChangesNotice(Notice):
    """More was changed, undone or redone in a chat."""

    method = "changes"
    chat: str
    run: str | None = None
    """Set if no other run's changes are concerned."""


class UsageNotice(Notice):
    """Today's usage grew."""

    method = "usage"
    today: Usage


class EventNotice(Notice):
    """An event of a subscribed chat."""

    method = "event"
    entry: Entry


class DeltaNotice(Notice):
    """A piece of the reply that a subscribed chat is writing.

    The next `reply` or `retrying` event replaces the pieces. A new subscription gets them from the start.
    """

    method = "delta"
    chat: str
    delta: Delta


class OutputNotice(Notice):
    """The newest lines of a command that is running in a subscribed chat. They replace the last ones."""

    method = "output"
    chat: str
    call: str
    text: str


class LastLines(Notice):
    """The last line of each terminal that is running, by its run. Only the owner is told."""

    method = "last_lines"
    lines: dict[str, str]


class Stopping(Notice):
    """The runtime was asked to exit. Unless it is a restart, a client should not start another unasked."""

    method = "stopping"
    restart: bool


NOTICES: Final[Mapping[str, type[Notice]]] = {notice.method: notice for notice in Notice.__subclasses__()}

"""The window's mirror of the runtime's state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Final

from PySide6.QtCore import QObject, Signal

from longwatch.core.chats import Chat
from longwatch.core.config import Config, Settings
from longwatch.core.errors import UserError
from longwatch.core.events import CommandRan, RunMoved
from longwatch.core.library import Stock
from longwatch.core.mcp_servers import ServerState
from longwatch.core.models import Download
from longwatch.core.plugins import PluginState, Segment
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.core.sandbox import SandboxState
from longwatch.core.schedules import Schedule
from longwatch.core.tool_lists import ToolCatalog
from longwatch.core.usage import Usage
from longwatch.rpc import notices
from longwatch.rpc.methods.chats import ReadChat
from longwatch.rpc.methods.plugins import ActionResult, CallAction
from longwatch.rpc.methods.runs import GetRun
from longwatch.rpc.reconnecting_link import Link
from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost, SshAsker
from longwatch.ui.kit.form_drafts import FormDrafts
from longwatch.ui.kit.remote_paths import with_tilde

_EVENTS_SEARCHED: Final = 200
_ENDED_RUNS_KEPT: Final = 20
"""For each kind of run."""


class State(QObject):
    """Holds what the runtime's `watch` notices report. `settings` is None until the first connection."""

    chats_changed = Signal()
    runs_changed = Signal()
    run_began = Signal(object)
    run_ended = Signal(object)
    finished_changed = Signal()
    """Finished runs may have come or gone without a notice, so lists of them must be fetched again."""
    schedules_changed = Signal()
    prompts_changed = Signal()
    prompt_opened = Signal(object)
    prompt_closed = Signal(object)
    """If it closed while the runtime was out of reach, its state is the last that was known."""
    files_changed = Signal(str, str)
    """With the chat and the run whose files were changed, undone or redone. An empty id means any."""
    sandboxes_changed = Signal()
    restart_ended = Signal(object)
    """With a `Restart` that was seen under way."""
    servers_changed = Signal()
    plugins_changed = Signal()
    library_changed = Signal()
    segments_changed = Signal()
    notified = Signal(object)
    """With a plugin's `Notification`."""
    action_called = Signal(str)
    """With the name of its plugin."""
    downloads_changed = Signal()
    settings_changed = Signal()
    keyring_changed = Signal()
    usage_changed = Signal()
    link_changed = Signal()
    letter_received = Signal(object)
    output_received = Signal(object)
    """With an `OutputNotice`."""

    def __init__(self, paths: Paths, host: RemoteHost | None = None, ask: SshAsker | None = None) -> None:
        super().__init__()
        self.chats: dict[str, Chat] = {}
        self.runs: dict[str, Run] = {}
        """The runs that have not ended, and the last few that were seen to end."""
        self.schedules: tuple[Schedule, ...] = ()
        self.prompts: dict[str, Prompt] = {}
        """The open prompts, oldest first."""
        self.sandboxes = SandboxState()
        self.servers: tuple[ServerState, ...] = ()
        self.plugins: tuple[PluginState, ...] = ()
        self.library = Stock()
        self.tools = ToolCatalog()
        self.segments: tuple[Segment, ...] = ()
        """The highest priority comes first."""
        self.acting: list[str] = []
        """The plugin of each action that this window has called, until it returns."""
        self.downloads: tuple[Download, ...] = ()
        self.settings: Settings | None = None
        self.keyring_locked = False
        self.today = Usage()
        self.last_lines: dict[str, str] = {}
        """The last line of each running terminal."""
        self.form_drafts: FormDrafts = {}
        self.paths = paths
        """This computer's paths, even if the runtime is on another host."""
        self.link = Link(
            host or paths, on_notice=self._apply_notice, on_state=lambda _: self.link_changed.emit(), ask=ask
        )

    @property
    def config(self) -> Config:
        """The runtime's config, or the defaults until the runtime has been reached."""
        return self.settings.config if self.settings else Config()

    @property
    def title(self) -> str:
        """The window's title, which tells it and its tray icon from those of other hosts."""
        return f"Longwatch on {self.link.host.target}" if self.link.host else "Longwatch"

    def live_runs(self) -> list[Run]:
        """The live runs, oldest first, but no slash command, terminal, or worker whose parent is live."""
        live = {run.id: run for run in self.runs.values() if run.is_live and run.holds_its_chat}
        return sorted(
            (run for run in live.values() if run.parent not in live), key=lambda run: run.started_at
        )

    def lead_of(self, chat: str | None) -> Chat | None:
        """The user's own chat that a worker's chat works for. None for any other chat."""
        known = self.chats.get(chat or "")
        return self.chats.get(known.worker.lead) if known and known.worker else None

    def turn_of(self, chat: str | None) -> Run | None:
        """The chat's turn, task, loop or compaction that has not ended. It has at most one."""
        return next((run for run in self.runs.values() if run.chat == chat and run.holds_its_chat), None)

    async def latest_run(self, chat: str) -> Run:
        """Return the chat's current turn, or else fetch its latest run that is not a plugin's command."""
        if turn := self.turn_of(chat):
            return turn
        entries = (await self.link.call(ReadChat(chat=chat, limit=_EVENTS_SEARCHED))).entries
        # A plugin's command is a run like any other, with its text and its output in two events.
        ran = ((entry.run, entry.event) for entry in entries if isinstance(entry.event, CommandRan))
        commands = {run for run, event in ran if event.text and event.output}
        for entry in reversed(entries):
            if entry.run and entry.run not in commands and isinstance(entry.event, RunMoved):
                return await self.link.call(GetRun(run=entry.run))
        raise UserError("This chat has no run to show yet. Send a message to start one.")

    def short_path(self, path: str) -> str:
        """Write a path with `~` for the runtime's home. A worktree is named after its origin."""
        for chat in self.chats.values():
            if chat.worktree and chat.folder == path:
                return f"{self.short_path(chat.own_folder)} · worktree"
        return with_tilde(path, self.settings.home) if self.settings else path

    async def call_action(self, request: CallAction) -> ActionResult:
        """Call a plugin's action, and record that, so that the prompts it raises open by themselves."""
        self.acting.append(plugin := request.action.partition("/")[0])
        self.action_called.emit(plugin)
        try:
            return await self.link.call(request)
        finally:
            self.acting.remove(plugin)

    def _apply_notice(self, notice: notices.Notice) -> None:
        match notice:
            case notices.Snapshot():
                self._apply_snapshot(notice)
            case notices.ChatNotice(chat=chat):
                self.chats[chat.id] = chat
                self.chats_changed.emit()
            case notices.ChatDeleted(chat=gone):
                self._remove_chat(gone)
            case notices.RunNotice(run=run):
                self._update_run(run)
            case notices.LetterNotice():
                self.letter_received.emit(notice.letter)
            case notices.RunsCleared():
                self.finished_changed.emit()
            case notices.SchedulesNotice():
                self.schedules = notice.schedules
                self.schedules_changed.emit()
            case notices.PromptNotice(prompt=prompt):
                self._update_prompts((self.prompts | {prompt.id: prompt}).values())
            case notices.ChangesNotice():
                self.files_changed.emit(notice.chat, notice.run or "")
            case notices.SandboxesNotice():
                self._update_sandboxes(notice.sandboxes)
            case notices.ServersNotice():
                self.servers = notice.servers
                self.servers_changed.emit()
            case notices.PluginsNotice():
                self.plugins = notice.plugins
                self.plugins_changed.emit()
            case notices.LibraryNotice():
                self.library = notice.library
                self.library_changed.emit()
            case notices.SegmentsNotice():
                self.segments = notice.segments
                self.segments_changed.emit()
            case notices.Notification():
                self.notified.emit(notice)
            case notices.DownloadsNotice():
                self.downloads = notice.downloads
                self.downloads_changed.emit()
            case notices.SettingsNotice():
                self.settings = notice.settings
                self.settings_changed.emit()
            case notices.KeyringNotice():
                self.keyring_locked = notice.locked
                self.keyring_changed.emit()
            case notices.OutputNotice():
                self.output_received.emit(notice)
            case notices.LastLines():
                self.last_lines = notice.lines
            case notices.UsageNotice():
                self.today = notice.today
                self.usage_changed.emit()

    def _update_run(self, run: Run) -> None:
        known = self.runs.get(run.id)
        if known and known.version > run.version:
            return
        self.runs[run.id] = run
        if not known:
            self.run_began.emit(run)
        if run.has_ended:
            alike = (each for each in self.runs.values() if each.has_ended and each.kind == run.kind)
            ended = sorted(alike, key=lambda each: each.ended_at or each.started_at)
            for old in ended[:-_ENDED_RUNS_KEPT]:
                del self.runs[old.id]
            self.run_ended.emit(run)
        self.runs_changed.emit()

    def _update_prompts(self, prompts: Iterable[Prompt]) -> None:
        before, reported = self.prompts, {prompt.id: prompt for prompt in prompts}
        self.prompts = {name: prompt for name, prompt in reported.items() if prompt.state == "open"}
        self.prompts_changed.emit()
        for name in before.keys() - self.prompts.keys():
            self.prompt_closed.emit(reported.get(name, before[name]))
        for name, prompt in self.prompts.items():
            if name not in before:
                self.prompt_opened.emit(prompt)

    def _update_sandboxes(self, sandboxes: SandboxState) -> None:
        awaited = {restart.id for restart in self.sandboxes.restarts if not restart.has_ended}
        self.sandboxes = sandboxes
        for restart in sandboxes.restarts:
            if restart.has_ended and restart.id in awaited:
                self.restart_ended.emit(restart)
        self.sandboxes_changed.emit()

    def _remove_chat(self, chat: str) -> None:
        self.chats.pop(chat, None)
        self.runs = {run.id: run for run in self.runs.values() if run.chat != chat}
        for signal in (self.chats_changed, self.runs_changed, self.finished_changed):
            signal.emit()
        self._update_prompts(prompt for prompt in self.prompts.values() if prompt.chat != chat)

    def _apply_snapshot(self, snapshot: notices.Snapshot) -> None:
        self.chats = {chat.id: chat for chat in snapshot.chats}
        self.runs = {run.id: run for run in snapshot.runs}
        self.last_lines, self.keyring_locked = snapshot.last_lines, snapshot.keyring_locked
        self.servers, self.downloads, self.tools = snapshot.servers, snapshot.downloads, snapshot.tools
        self.plugins, self.segments, self.library = snapshot.plugins, snapshot.segments, snapshot.library
        self.settings, self.today, self.schedules = snapshot.settings, snapshot.today, snapshot.schedules
        for signal in (
            self.settings_changed,
            self.keyring_changed,
            self.chats_changed,
            self.runs_changed,
            self.finished_changed,
            self.schedules_changed,
            self.servers_changed,
            self.plugins_changed,
            self.library_changed,
            self.segments_changed,
            self.downloads_changed,
            self.usage_changed,
        ):
            signal.emit()
        self._update_sandboxes(snapshot.sandboxes)
        self._update_prompts(snapshot.prompts)
        self.files_changed.emit("", "")


def runs_with_depth(runs: Iterable[Run]) -> Iterator[tuple[Run, int]]:
    """Yield each run with its depth, a worker after its parent if that is among the runs."""
    known = {run.id: run for run in runs}
    below = defaultdict[str | None, list[Run]](list)
    for run in known.values():
        below[run.parent if run.assignment and run.parent in known else None].append(run)

    def under(parent: str | None, depth: int) -> Iterator[tuple[Run, int]]:
        for run in below[parent]:
            yield run, depth
            yield from under(run.id, depth + 1)

    return under(None, 0)

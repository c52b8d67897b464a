"""What the window remembers between launches. It is read before the first paint, so without pydantic."""

import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Final, TypeVar, get_args

from PySide6.QtCore import QObject, QTimer, Signal

from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost, window_paths
from longwatch.ui.kit.theme import Appearance

_FILE: Final = "window.json"
_SAVE_AFTER_MS: Final = 400

log = logging.getLogger(__name__)


@dataclass(eq=False)
class DraftFile:
    name: str = ""
    staged: str = ""
    """Its id in the runtime, once it is converted."""


@dataclass
class OutgoingMessage:
    """A message that has left the composer, and that the runtime has not yet accepted."""

    text: str
    files: list[DraftFile]
    lost: str = ""
    """The name of a file that failed or was removed while the message waited."""
    request: str = ""
    """The id under which it was sent, if it may have arrived."""


@dataclass(eq=False)
class Tab:
    chat: str = ""
    """Empty until the first message is sent. Until then the choices below are the tab's own."""
    folder: str = ""
    model: str = ""
    mode: str = ""
    effort: str = ""
    role: str = ""
    type: str = ""
    isolated: bool = False
    title: str = "New chat"
    draft: str = ""
    request: str = ""
    """The request id of an unconfirmed message, for as long as the draft is exactly that message."""
    files: list[DraftFile] = field(default_factory=list)
    file_problems: list[str] = field(default_factory=list)
    outbox: list[OutgoingMessage] = field(default_factory=list)
    """Messages that have left the composer and that the runtime has not yet accepted."""
    position: list[int] = field(default_factory=list)
    error: str = ""

    @property
    def is_blank(self) -> bool:
        """Whether the tab has no chat, draft or file."""
        return not (self.chat or self.draft or self.files or self.outbox)

    @property
    def has_text_or_files(self) -> bool:
        return bool(self.draft.strip() or self.files)

    @property
    def all_files(self) -> list[DraftFile]:
        return [*(file for message in self.outbox for file in message.files), *self.files]

    def remove_file(self, file: DraftFile) -> None:
        """Remove a file from the draft, or from an unsent message, which then notes the loss."""
        if file in self.files:
            self.files.remove(file)
        for message in self.outbox:
            if file in message.files:
                message.files.remove(file)
                message.lost = file.name

    def return_outbox_to_draft(self) -> None:
        if self.outbox:
            self.request = "" if self.has_text_or_files or self.outbox[1:] else self.outbox[0].request
        self.draft = "\n\n".join(filter(None, [*(message.text for message in self.outbox), self.draft]))
        self.files, self.outbox = self.all_files, []


@dataclass
class PanelState:
    open: bool = True
    width: int = 0


@dataclass
class Preferences:
    geometry: str = ""
    folder: str = ""
    model: str = ""
    """The last one chosen, which new tabs start with until `default_model` is no longer the default."""
    default_model: str = ""
    dismissed_servers: list[str] = field(default_factory=list)
    """The ids of folders' own MCP servers that are not to be offered again."""
    dismissed_restarts: list[str] = field(default_factory=list)
    quick_draft: str = ""
    knows_tray: bool = False
    """Whether the user has been told that a closed window stays in the tray."""


Part = TypeVar("Part", DraftFile, Tab, PanelState, Preferences)


class WindowMemory(QObject):
    """The tabs, drafts, panel sizes and preferences in window.json."""

    saving = Signal()
    """The last moment to write down what is too costly to track as it changes."""

    def __init__(self, paths: Paths, host: RemoteHost | None = None) -> None:
        super().__init__()
        self._file = window_paths(paths, host).data / _FILE
        saved = _read_json(self._file) or {"appearance": _read_json(paths.data / _FILE).get("appearance")}
        self.habits = _restore(Preferences(), saved.get("habits"))
        self.chats_panel = _restore(PanelState(), saved.get("chats_panel"))
        self.runs_panel = _restore(PanelState(), saved.get("runs_panel"))
        self.tabs = _parse_saved_tabs(saved.get("tabs")) or [self.new_tab()]
        self.closed_tabs = _parse_saved_tabs(saved.get("closed_tabs"))
        self.current = next(
            (tab for n, tab in enumerate(self.tabs) if n == saved.get("current")), self.tabs[0]
        )
        self.appearance: Appearance = next(
            (known for known in get_args(Appearance) if known == saved.get("appearance")), "system"
        )
        self._written = ""
        self._writer = ThreadPoolExecutor(max_workers=1)
        self._save_timer = QTimer(self, singleShot=True, interval=_SAVE_AFTER_MS)
        self._save_timer.timeout.connect(self._save)

    def new_tab(self) -> Tab:
        """Return a blank tab in the remembered folder, without adding it to `tabs`."""
        return Tab(folder=self.habits.folder)

    def save_soon(self) -> None:
        if not self._save_timer.isActive():
            self._save_timer.start()

    def save_now_and_wait(self) -> None:
        self._save()
        self._writer.submit(lambda: None).result()

    def _save(self) -> None:
        self.saving.emit()
        self._save_timer.stop()
        content = {
            "habits": self.habits,
            "chats_panel": self.chats_panel,
            "runs_panel": self.runs_panel,
            "tabs": [_as_saved(tab) for tab in self.tabs],
            "closed_tabs": [_as_saved(tab) for tab in self.closed_tabs],
            "current": self.tabs.index(self.current),
            "appearance": self.appearance,
        }
        # On a thread, since a busy disk can hold a sync for longer than a keystroke may take.
        self._writer.submit(self._write, json.dumps(content, default=asdict, indent=1))

    def _write(self, content: str) -> None:
        from longwatch.system.files import make_private_folder, write_atomically

        if content == self._written:
            return
        try:
            make_private_folder(self._file.parent)
            write_atomically(self._file, content.encode(), private=True)
            self._written = content
        except OSError as error:
            log.warning("Tabs and drafts could not be saved in %s: %s.", self._file, error.strerror)


def _read_json(file: Path) -> dict[str, object]:
    try:
        saved = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return saved if isinstance(saved, dict) else {}


def _as_saved(tab: Tab) -> Tab:
    """Copy a tab for saving. Unsent messages become its draft, and unready files become warnings."""
    copy = replace(tab, error="")
    copy.return_outbox_to_draft()
    copy.file_problems = [
        f"{file.name} was not ready when the window closed. Attach it again."
        for file in copy.files
        if not file.staged
    ]
    if copy.request or any(message.request for message in tab.outbox):
        way = "Sent again as it is, it counts once." if copy.request else "Look before you send it again."
        copy.file_problems.append(f"Your message was not confirmed, and may have arrived. {way}")
    copy.files = [file for file in copy.files if file.staged]
    return copy


def _restore(blank: Part, saved: object) -> Part:
    """Copy into `blank` each saved value that has the right type."""
    for each in fields(blank):
        if isinstance(saved, dict) and type(saved.get(each.name)) is type(getattr(blank, each.name)):
            setattr(blank, each.name, saved[each.name])
    return blank


def _parse_saved_tabs(saved: object) -> list[Tab]:
    tabs = [_restore(Tab(), each) for each in saved] if isinstance(saved, list) else []
    for tab in tabs:
        tab.outbox = []
        files = (_restore(DraftFile(), each) for each in tab.files)
        tab.files = [file for file in files if re.fullmatch(r"[0-9a-z-]{12,64}", file.staged)]
        tab.file_problems = [*map(str, tab.file_problems)]
        if [type(number) is int and abs(number) < 2**31 for number in tab.position] != [True, True]:
            tab.position = []
    return list({tab.chat or id(tab): tab for tab in tabs}.values())

"""Uploads the files of each tab's draft and tracks them until a message takes them. Has no widget."""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple, TypeAlias

from PySide6.QtCore import QBuffer, QMimeData, QObject, Signal
from PySide6.QtGui import QImage

from longwatch.core import wording
from longwatch.core.attachments import length_warning, vision_warning
from longwatch.core.errors import UserError
from longwatch.core.limits import MESSAGE_ATTACHMENTS
from longwatch.core.messages import Attachment
from longwatch.core.runs import Progress
from longwatch.rpc.attachment_upload import Pasted, RuntimeFolder, attach
from longwatch.rpc.client import Disconnected
from longwatch.rpc.methods.attachments import GetAttachment, RemoveAttachment
from longwatch.rpc.methods.models import GetModel
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import TabOptions
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.window_memory import DraftFile, OutgoingMessage, Tab

_PARALLEL_UPLOADS: Final = 3
"""Limited because each file is wholly in memory while it is copied."""


class PastedImage(NamedTuple):
    name: str
    image: QImage


class RemoteUrl(NamedTuple):
    """A dropped or pasted address that is not a local file."""

    name: str


Source: TypeAlias = Path | Pasted | RuntimeFolder | PastedImage | RemoteUrl


def can_attach(data: QMimeData) -> bool:
    """Whether a paste or drop is files or an image. Copied cells bring an image too, but count as text."""
    is_picture = data.hasImage() and re.fullmatch(r"((https?|data):\S+)?", data.text().strip())
    return bool(is_picture) or any(url.isLocalFile() for url in data.urls())


def sources_in(data: QMimeData) -> list[Source]:
    """The files, URLs or image to attach from dropped or pasted data."""
    if any(url.isLocalFile() for url in data.urls()):
        return [
            Path(url.toLocalFile()) if url.isLocalFile() else RemoteUrl(url.toDisplayString())
            for url in data.urls()
        ]
    name = time.strftime("Image %H.%M.%S.png")
    if content := bytes(data.data("image/png").data()):
        return [Pasted(name, content)]
    return [PastedImage(name, QImage(data.imageData() or QImage()))]


def name_of(source: Source) -> str:
    return os.fsencode(source.name or str(source)).decode(errors="replace")


def _encode_png(image: QImage) -> bytes:
    buffer = QBuffer()
    image.save(buffer, "png")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


@dataclass
class UploadState:
    attachment: Attachment | None = None
    progress: Progress = field(default_factory=lambda: Progress(done=0, message="Waiting"))
    work: asyncio.Task[object] | None = None


class ModelWarnings(NamedTuple):
    """Warnings about what the tab's model cannot see of its files, or has no room for."""

    unseen: str = ""
    too_long: str = ""


class DraftFiles(QObject):
    changed = Signal()
    progressed = Signal(object)
    """Carries the `DraftFile` whose upload made progress."""

    def __init__(self, state: State, tabs: Tabs, options: TabOptions) -> None:
        super().__init__(state)
        self._state, self._link, self._tabs, self._options = state, state.link, tabs, options
        self._tasks = Tasks(self, lambda problem: self._report_problem(tabs.current, problem))
        self._uploads: dict[DraftFile, UploadState] = {}
        self._upload_slots = asyncio.Semaphore(_PARALLEL_UPLOADS)
        for signal in (tabs.changed, state.link_changed):
            signal.connect(self._restore_uploads)

    def upload_of(self, file: DraftFile) -> UploadState:
        return self._uploads.get(file) or UploadState()

    def why_files_are_refused(self) -> str:
        """Why the current tab takes no files, or the empty string if it does."""
        plugin = self._options.chat_plugin()
        return f"{plugin.title} takes no attachments." if plugin and not plugin.type.attachments else ""

    def add(self, sources: Sequence[Source]) -> None:
        """Start uploading files for the current tab's draft, and report those that it cannot take."""
        tab, refusal = self._tabs.current, self.why_files_are_refused()
        room = 0 if refusal else max(MESSAGE_ATTACHMENTS - len(tab.files), 0)
        for source in sources[:room]:
            tab.request = ""
            tab.files.append(file := DraftFile(name_of(source)))
            self._uploads[file] = upload = UploadState()
            upload.work = self._tasks.start(self._upload(tab, file, source))
        if left := sources[room:]:
            cause = refusal or f"A message takes {MESSAGE_ATTACHMENTS} files. For more, attach their folder."
            which = f"and {len(left) - 1:,} more were" if len(left) > 1 else "was"
            self._report_problem(tab, f"{name_of(left[0])} {which} not attached. {cause}")
        self.changed.emit()

    def discard_files_and_uploads(self, files: Sequence[DraftFile]) -> None:
        for file in files:
            self._tabs.current.remove_file(file)
            if (upload := self._uploads.pop(file, None)) and upload.work:
                upload.work.cancel()
            if file.staged:
                self._tasks.start(self._delete_upload(file.staged))
        self.changed.emit()

    def dismiss_problems(self) -> None:
        self._tabs.current.file_problems.clear()
        self.changed.emit()

    async def wait_for_uploads(self, tab: Tab, message: OutgoingMessage) -> tuple[str, ...]:
        """Wait for a message's files and return their ids. Raises if one failed or brings a new warning."""
        files = message.files
        under_way = {work for file in files if not file.staged and (work := self.upload_of(file).work)}
        waited = bool(under_way)
        while under_way and not message.lost:
            _, under_way = await asyncio.wait(under_way, return_when=asyncio.FIRST_COMPLETED)
        if message.lost:
            raise UserError(f"Your message was not sent, because {message.lost} is not attached.")
        if waited and (await self.fetch_model_warnings(tab, files)).unseen:
            raise UserError("Your message was not sent, so that you see the warning below first.")
        return tuple(file.staged for file in files)

    def forget_sent_files(self, files: Sequence[DraftFile]) -> None:
        for file in files:
            self._uploads.pop(file, None)
        self.changed.emit()

    async def fetch_model_warnings(self, tab: Tab, files: Sequence[DraftFile]) -> ModelWarnings:
        ready = [each for file in files if (each := self.upload_of(file).attachment)]
        model = (self._state.chats.get(tab.chat) or self._options.with_defaults(tab)).model
        if not (ready and model) or self._options.chat_plugin(tab):
            return ModelWarnings()
        try:
            about = await self._link.call(GetModel(model=model))
        except UserError:
            return ModelWarnings()  # Sending to this model will tell what is wrong with it.
        return ModelWarnings(vision_warning(about, ready), length_warning(about, ready))

    async def _upload(self, tab: Tab, file: DraftFile, source: Source) -> None:
        upload = self._uploads[file]

        def advance(progress: Progress) -> None:
            upload.progress = progress
            self.progressed.emit(file)

        try:
            async with self._upload_slots:
                advance(Progress(done=0, message="Reading"))
                if isinstance(source, RemoteUrl):
                    raise UserError(f"{source.name} is not on this computer. Download it first.")
                if isinstance(source, PastedImage):
                    source = Pasted(source.name, await asyncio.to_thread(_encode_png, source.image))
                upload.attachment = await attach(self._link, source, advance)
        except UserError as error:
            named = str(error).startswith(file.name)
            self._drop_and_warn(tab, file, str(error) if named else f"{file.name} was not attached. {error}")
        else:
            file.staged = upload.attachment.id
            self.changed.emit()

    def _restore_uploads(self) -> None:
        """Fetch the details of files that an earlier window left in the draft, with only names and ids."""
        tab = self._tabs.current
        if self._link.state is LinkState.CONNECTED:
            for file in [each for each in tab.all_files if each not in self._uploads]:
                self._uploads[file] = upload = UploadState()
                upload.work = self._tasks.start(self._fetch_attachment(tab, file))

    async def _fetch_attachment(self, tab: Tab, file: DraftFile) -> None:
        upload = self.upload_of(file)
        try:
            upload.attachment = await self._link.call(GetAttachment(id=file.staged))
        except UserError as error:
            self._uploads.pop(file, None)
            if self._link.state is LinkState.CONNECTED and not isinstance(error, Disconnected):
                self._drop_and_warn(tab, file, f"{file.name} is no longer kept. Attach it again.")
        self.changed.emit()

    async def _delete_upload(self, staged: str) -> None:
        with contextlib.suppress(UserError):  # The runtime sweeps up what is never sent.
            await self._link.call(RemoveAttachment(id=staged))

    def _drop_and_warn(self, tab: Tab, file: DraftFile, problem: str) -> None:
        self._uploads.pop(file, None)
        tab.remove_file(file)
        self._report_problem(tab, problem)

    def _report_problem(self, tab: Tab, problem: str) -> None:
        tab.file_problems.append(wording.one_line(problem, 600))
        self.changed.emit()

"""Chips for the files that come with a result or a message."""

import base64
import re
from collections.abc import Callable, Coroutine
from typing import Final, NamedTuple

from PySide6.QtCore import QSize, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFrame

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.invisible import revealed
from longwatch.core.limits import MIB
from longwatch.core.messages import Blob, File
from longwatch.rpc.link import Link
from longwatch.rpc.methods.mcp import ReadResource
from longwatch.ui.kit.controls import Line, row, tooltip
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import COLUMN, GRID, Theme
from longwatch.ui.transcript.boxes import TextBox
from longwatch.ui.transcript.buttons import CopyButton, SmallButton
from longwatch.ui.transcript.handover import choose_place, file_name, harmless_ending, open_elsewhere, save
from longwatch.ui.transcript.output_dialog import OutputDialog
from longwatch.ui.transcript.row_view import column
from longwatch.ui.transcript.viewers import ImageDialog, content_of, decoded

_LINKED_BYTES: Final = 32 * MIB
_ICONS: Final = {"audio": "music", "video": "film", "image": "image", "text": "file-text"}


class Content(NamedTuple):
    name: str
    media_type: str
    source: Blob | bytes


def shown_name(name: str) -> str:
    return revealed(wording.one_line(name, 60))


def is_web_link(file: File) -> bool:
    return not file.blob and bool(re.match(r"https?://", file.link or "", re.IGNORECASE))


class Chip(QFrame):
    """An icon, a name, a few words about it, and what can be done with it."""

    failed = Signal(str)
    """The empty string takes back an earlier failure."""

    def __init__(self, theme: Theme, picture: str, name: str, detail: str) -> None:
        super().__init__()
        self.setObjectName("fileChip")
        self.setAccessibleName(f"{name}, {detail}")
        self.title = name
        self.detail = Line(detail, "muted")
        self.whole = column(self, sides=1, top=2, bottom=2)
        self.line = row(margins=(2 * GRID, 0, 2, 0))
        self.line.addWidget(Glyph(theme, picture, size=14))
        for part in (Line(name), self.detail):
            self.line.addSpacing(2 * GRID)
            self.line.addWidget(part)
        self.line.addSpacing(GRID)
        self.line.addStretch()
        self.whole.addLayout(self.line)


class WebChip(Chip):
    """The address is shown whole, since the name is only what the server says."""

    def __init__(self, theme: Theme, file: File) -> None:
        address = QUrl(file.link or "")
        super().__init__(theme, "globe", shown_name(file.name), "link")
        # In this form a host cannot pass for another by letters that look alike.
        exact = address.toString(QUrl.ComponentFormattingOption.FullyEncoded) or revealed(file.link or "")
        self.line.addWidget(CopyButton(theme, f"Copy the link to {self.title}", lambda: exact))
        name = f"Open {self.title} in the browser"
        self.line.addWidget(SmallButton(theme, "external-link", name, lambda: self._open(address)))
        below = row(margins=(4 * GRID + 14, 0, 2 * GRID, GRID))
        below.addWidget(TextBox(exact, "Address", "muted"))
        self.whole.addLayout(below)

    def sizeHint(self) -> QSize:
        return QSize(COLUMN, super().sizeHint().height())

    def _open(self, address: QUrl) -> None:
        opened = address.isValid() and QDesktopServices.openUrl(address)
        self.failed.emit("" if opened else "No browser could open this link. Copy it instead.")


class FileChip(Chip):
    """Stored content, or a link that its server reads when it is wanted."""

    parted = Signal(list)
    """The link leads to several contents, each of which wants a chip."""

    def __init__(self, theme: Theme, link: Link, lasting: Tasks, file: File | Content) -> None:
        if isinstance(file, File) and file.blob:
            file = Content(file.name, file.blob.media_type, file.blob)
        if isinstance(file, Content):
            size = len(file.source) if isinstance(file.source, bytes) else file.source.size
            kind = wording.one_line(file.media_type.partition(";")[0], 30)
            picture, detail = _ICONS.get(kind.partition("/")[0], "file"), f"{kind} · {wording.size(size)}"
        else:
            picture, detail = "link", f"on {file.server}" if file.server else "link"
        super().__init__(theme, picture, shown_name(file.name), detail)
        self._link, self._lasting, self._file = link, lasting, file
        self._parted = False
        self._tasks = Tasks(self, self.failed.emit, lambda: self.detail.setText(detail))
        if isinstance(file, File):
            self.setToolTip(tooltip(revealed(wording.one_line(file.link or "", 500))))
        self.line.addWidget(
            SmallButton(theme, "external-link", f"Open {self.title}", self._begin(self._open))
        )
        self.line.addWidget(SmallButton(theme, "download", f"Save {self.title}", self._begin(self._save)))

    def _begin(self, use: Callable[[Content, bytes], Coroutine[None, None, None]]) -> Callable[[], None]:
        async def fetch_and_use() -> None:
            content = await self._fetch()
            await use(content, await content_of(self._link, content.source))

        def begin() -> None:
            if not self._tasks.busy:
                self.failed.emit("")
                self.detail.setText("reading…")
                self._tasks.start(fetch_and_use())

        return begin

    async def _fetch(self) -> Content:
        file = self._file
        if isinstance(file, Content):
            return file
        if not (file.server and file.link):
            raise UserError(f"{self.title} is a link that no server can read.")
        answer = await self._link.call(
            ReadResource(server=file.server, uri=file.link, most_bytes=_LINKED_BYTES)
        )
        parts = (*answer.images, *answer.files)
        if any(part.base64 is None for part in parts):
            raise UserError(
                f"{self.title} is over {wording.size(_LINKED_BYTES)}, the most that is read of a link."
            )
        contents = [
            Content(part.name, part.media_type, base64.b64decode(part.base64 or "")) for part in parts
        ]
        if not contents:
            raise UserError(f"{file.server} has nothing at {wording.one_line(file.link, 200)}.")
        if len(contents) == 1:
            return contents[0]
        if not self._parted:
            self._parted = True
            self.parted.emit(contents)
        raise UserError(f"{self.title} has {len(contents):,} parts. Open or save them one by one.")

    async def _open(self, content: Content, whole: bytes) -> None:
        name = file_name(content.name, content.media_type)
        if ending := harmless_ending(whole):
            await open_elsewhere(name, whole, ending)
        elif image := await decoded(whole):
            ImageDialog(self.window(), self._link, whole, image, name).open()
        elif b"\0" not in whole:
            OutputDialog(self.window(), self._link, whole, name, name).open()
        else:
            raise UserError(
                f"{self.title} is not text, an image, sound, video or a PDF, and opening it might run it. "
                "Save it instead."
            )

    async def _save(self, content: Content, whole: bytes) -> None:
        # The chip goes when it scrolls out of sight, and a run may scroll it while the user chooses.
        name = file_name(content.name, content.media_type)
        lasting = self._lasting
        choose_place(self.window(), name, lambda path: lasting.start(save(path, whole)))

"""Thumbnails and chips for the images, files and links that come with a tool result or an attachment."""

import asyncio
import base64
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Final, NamedTuple

from PySide6.QtCore import QRectF, QSize, Qt, QUrl, Signal
from PySide6.QtGui import QColor, QDesktopServices, QPainter, QPainterPath, QPaintEvent, QPixmap, QPixmapCache
from PySide6.QtWidgets import QAbstractButton, QFrame, QWidget

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.limits import MIB
from longwatch.core.messages import Blob, File
from longwatch.rpc.methods.mcp import ReadResource
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.buttons import CopyButton, SmallButton
from longwatch.ui.kit.controls import Line, button, label, row, tooltip
from longwatch.ui.kit.flow_layout import FlowLayout
from longwatch.ui.kit.icons import Glyph, paint_icon
from longwatch.ui.kit.layout import beside, shrinkable_column
from longwatch.ui.kit.save_file import (
    choose_save_path,
    open_in_default_app,
    safe_extension,
    safe_file_name,
    save_file,
)
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.text_boxes import TextBox
from longwatch.ui.kit.theme import COLUMN, GRID, ICON, RADIUS, Theme
from longwatch.ui.kit.viewers import ImageDialog, OutputDialog, decode_image, read_content

_THUMBNAIL: Final = QSize(60 * GRID, 24 * GRID)
_LINKED_BYTES: Final = 32 * MIB
_ICONS: Final = {"audio": "music", "video": "film", "image": "image", "text": "file-text"}
_SHOWN_AT_FIRST: Final = 6
_SHOWN_PER_CLICK: Final = 24


class Thumbnail(QAbstractButton):
    failed = Signal(str)

    def __init__(self, theme: Theme, link: Link, blob: Blob) -> None:
        super().__init__()
        self._theme, self._link, self._blob = theme, link, blob
        self._pixmap = QPixmap()
        self._tasks = Tasks(self, self.failed.emit)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName(f"Image, {wording.size(blob.size)}")
        self.setToolTip(tooltip("Open the image"))
        self.clicked.connect(lambda: self._tasks.is_busy or self._tasks.start(self._open_image_dialog()))
        if not QPixmapCache.find(blob.hash, self._pixmap):
            self._tasks.start(self._load_pixmap())

    def sizeHint(self) -> QSize:
        least = _THUMBNAIL.height()
        return QSize(max(round(self._pixmap.deviceIndependentSize().width()), least), least)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, area = self._theme.colours, QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        outline = QPainterPath()
        outline.addRoundedRect(area, RADIUS - 2, RADIUS - 2)
        place = QRectF(0, 0, ICON, ICON)
        if not self._pixmap.isNull():
            place.setSize(self._pixmap.deviceIndependentSize())
        place.moveCenter(area.center())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(outline, QColor(colours.panel))
            painter.setClipPath(outline)
            if self._pixmap.isNull():
                paint_icon(painter, place, "image", colours.muted)
            else:
                painter.drawPixmap(place.topLeft().toPoint(), self._pixmap)
            painter.setClipping(False)
            painter.setPen(QColor(colours.accent if self.hasFocus() or self.underMouse() else colours.line))
            painter.drawPath(outline)

    async def _load_pixmap(self) -> None:
        if image := await decode_image(await self._link.read_blob(self._blob)):
            ratio, smooth = self.devicePixelRatio(), Qt.TransformationMode.SmoothTransformation
            size = image.size().scaled(_THUMBNAIL.boundedTo(image.size()), Qt.AspectRatioMode.KeepAspectRatio)
            small = await asyncio.to_thread(image.scaled, size.expandedTo(QSize(1, 1)) * ratio, mode=smooth)
            self._pixmap = QPixmap.fromImage(small)
            self._pixmap.setDevicePixelRatio(ratio)
            QPixmapCache.insert(self._blob.hash, self._pixmap)
            self.updateGeometry()
            self.update()

    async def _open_image_dialog(self) -> None:
        content = await self._link.read_blob(self._blob)
        if not (image := await decode_image(content)):
            raise UserError(f"This image ({wording.one_line(self._blob.media_type, 30)}) cannot be shown.")
        name = safe_file_name("image", self._blob.media_type)
        ImageDialog(self.window(), self._link, content, image, name).open()


class FileContent(NamedTuple):
    name: str
    media_type: str
    source: Blob | bytes


def display_name(name: str) -> str:
    return reveal_invisible(wording.one_line(name, 60))


def is_web_link(file: File) -> bool:
    return not file.blob and bool(re.match(r"https?://", file.link or "", re.IGNORECASE))


class ResultChip(QFrame):
    """The base of the chips: an icon, a name, a few words of detail, and room for buttons."""

    failed = Signal(str)
    """Carries an error message, or the empty string to clear an earlier one."""

    def __init__(self, theme: Theme, picture: str, name: str, detail: str) -> None:
        super().__init__()
        self.setObjectName("fileChip")
        self.setAccessibleName(f"{name}, {detail}")
        self.title = name
        self.detail = Line(detail, "muted")
        self.whole = shrinkable_column(self, sides=1, top=2, bottom=2)
        self.line = row(margins=(2 * GRID, 0, 2, 0))
        self.line.addWidget(Glyph(theme, picture, size=14))
        for part in (Line(name), self.detail):
            self.line.addSpacing(2 * GRID)
            self.line.addWidget(part)
        self.line.addSpacing(GRID)
        self.line.addStretch()
        self.whole.addLayout(self.line)


class WebChip(ResultChip):
    """A web link. Its address is shown in full, because the server chooses the name."""

    def __init__(self, theme: Theme, file: File) -> None:
        address = QUrl(file.link or "")
        super().__init__(theme, "globe", display_name(file.name), "link")
        # In this form a host cannot pass for another by letters that look alike.
        encoded = address.toString(QUrl.ComponentFormattingOption.FullyEncoded)
        exact = encoded or reveal_invisible(file.link or "")
        self.line.addWidget(CopyButton(theme, f"Copy the link to {self.title}", lambda: exact))
        name = f"Open {self.title} in the browser"
        self.line.addWidget(SmallButton(theme, "external-link", name, lambda: self._open(address)))
        below = beside(TextBox(exact, "Address", "muted"), margins=(4 * GRID + 14, 0, 2 * GRID, GRID))
        self.whole.addLayout(below)

    def sizeHint(self) -> QSize:
        return QSize(COLUMN, super().sizeHint().height())

    def _open(self, address: QUrl) -> None:
        opened = address.isValid() and QDesktopServices.openUrl(address)
        self.failed.emit("" if opened else "No browser could open this link. Copy it instead.")


class FileChip(ResultChip):
    """A stored file, or a link to an MCP resource that is read on Open or Save."""

    parts_found = Signal(list)
    """The link holds several contents, each of which needs its own chip."""

    def __init__(self, theme: Theme, link: Link, lasting_tasks: Tasks, file: File | FileContent) -> None:
        if isinstance(file, File) and file.blob:
            file = FileContent(file.name, file.blob.media_type, file.blob)
        if isinstance(file, FileContent):
            size = len(file.source) if isinstance(file.source, bytes) else file.source.size
            kind = wording.one_line(file.media_type.partition(";")[0], 30)
            picture, detail = _ICONS.get(kind.partition("/")[0], "file"), f"{kind} · {wording.size(size)}"
        else:
            picture, detail = "link", f"on {file.server}" if file.server else "link"
        super().__init__(theme, picture, display_name(file.name), detail)
        self._link, self._lasting_tasks, self._file = link, lasting_tasks, file
        self._parts_announced = False
        self._tasks = Tasks(self, self.failed.emit, lambda: self.detail.setText(detail))
        if isinstance(file, File):
            self.setToolTip(tooltip(reveal_invisible(wording.one_line(file.link or "", 500))))
        for sign, verb, use in (("external-link", "Open", self._open), ("download", "Save", self._save_as)):
            on_click = partial(self._fetch_then, use)
            self.line.addWidget(SmallButton(theme, sign, f"{verb} {self.title}", on_click))

    def _fetch_then(self, use: Callable[[str, bytes], Awaitable[None]]) -> None:
        """Read the content, and pass `use` a safe file name and the bytes."""

        async def fetch_and_use() -> None:
            content = await self._fetch_content()
            name = safe_file_name(content.name, content.media_type)
            await use(name, await read_content(self._link, content.source))

        if not self._tasks.is_busy:
            self.failed.emit("")
            self.detail.setText("reading…")
            self._tasks.start(fetch_and_use())

    async def _fetch_content(self) -> FileContent:
        """Return the content, reading a link from its server. For several parts, list them and raise."""
        file = self._file
        if isinstance(file, FileContent):
            return file
        if not (file.server and file.link):
            raise UserError(f"{self.title} is a link that no server can read.")
        request = ReadResource(server=file.server, uri=file.link, most_bytes=_LINKED_BYTES)
        answer = await self._link.call(request)
        parts = (*answer.images, *answer.files)
        if any(part.base64 is None for part in parts):
            raise UserError(
                f"{self.title} is over {wording.size(_LINKED_BYTES)}, the most that is read of a link."
            )
        contents = [
            FileContent(part.name, part.media_type, base64.b64decode(part.base64 or "")) for part in parts
        ]
        if not contents:
            raise UserError(f"{file.server} has nothing at {wording.one_line(file.link, 200)}.")
        if len(contents) == 1:
            return contents[0]
        if not self._parts_announced:
            self._parts_announced = True
            self.parts_found.emit(contents)
        raise UserError(f"{self.title} has {len(contents):,} parts. Open or save them one by one.")

    async def _open(self, name: str, whole: bytes) -> None:
        """Open the content in the default app if its type is safe, or else in a viewer of ours."""
        if ending := safe_extension(whole):
            await open_in_default_app(name, whole, ending)
        elif image := await decode_image(whole):
            ImageDialog(self.window(), self._link, whole, image, name).open()
        elif b"\0" not in whole:
            OutputDialog(self.window(), self._link, whole, name, name).open()
        else:
            raise UserError(
                f"{self.title} is not text, an image, sound, video or a PDF, and opening it might run it. "
                "Save it instead."
            )

    async def _save_as(self, name: str, whole: bytes) -> None:
        # The chip goes when it scrolls out of sight, and a run may scroll it while the user chooses.
        lasting_tasks = self._lasting_tasks
        choose_save_path(self.window(), name, lambda path: lasting_tasks.start(save_file(path, whole)))


class FileGallery(QWidget):
    """Images and files side by side. They appear a few at a time, as a result may hold thousands."""

    unfolding = Signal()

    def __init__(
        self, theme: Theme, link: Link, lasting_tasks: Tasks, images: Sequence[Blob], files: Sequence[File]
    ) -> None:
        super().__init__()
        self._theme, self._link, self._lasting_tasks = theme, link, lasting_tasks
        self._not_shown: list[Blob | File | FileContent] = [*images, *files]
        self._pictures, self._chips = QWidget(), QWidget()
        self._flows = {holder: FlowLayout(holder) for holder in (self._pictures, self._chips)}
        self._more = button("", self._show_more, "quiet")
        self._problem = label(look="bad", wrap=True)
        layout = shrinkable_column(self, spacing=2 * GRID)
        for part in (self._pictures, self._chips, self._problem):
            layout.addWidget(part)
            part.hide()
        layout.addWidget(self._more, alignment=Qt.AlignmentFlag.AlignLeft)
        self._show_next_batch(_SHOWN_AT_FIRST)

    def _show_more(self) -> None:
        self.unfolding.emit()
        self._show_next_batch(_SHOWN_PER_CLICK)

    def _show_next_batch(self, count: int) -> None:
        for item in self._not_shown[:count]:
            holder = self._pictures if isinstance(item, Blob) else self._chips
            self._flows[holder].addWidget(widget := self._make_widget(item))
            widget.failed.connect(self._show_problem)
            widget.show()
            holder.show()
        del self._not_shown[:count]
        if not self._not_shown and self._more.hasFocus():
            self.focusPreviousChild()  # Qt would pass it to the next widget, which may be an Allow button.
        self._more.setText(f"Show more ({len(self._not_shown):,} left)")
        self._more.setVisible(bool(self._not_shown))

    def _make_widget(self, item: Blob | File | FileContent) -> Thumbnail | WebChip | FileChip:
        if isinstance(item, Blob):
            return Thumbnail(self._theme, self._link, item)
        if isinstance(item, File) and is_web_link(item):
            return WebChip(self._theme, item)
        chip = FileChip(self._theme, self._link, self._lasting_tasks, item)
        chip.parts_found.connect(self._add_parts)
        return chip

    def _add_parts(self, parts: list[FileContent]) -> None:
        self._not_shown[:0] = parts
        self._show_next_batch(min(len(parts), _SHOWN_PER_CLICK))

    def _show_problem(self, problem: str) -> None:
        self._problem.setText(wording.one_line(problem, 600))
        self._problem.setVisible(bool(problem))

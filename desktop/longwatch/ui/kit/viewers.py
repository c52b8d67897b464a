"""Dialogs that show an image, or a long text page by page, without running anything in the content."""

import asyncio
import base64
import math
import re
from pathlib import Path
from typing import Final

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QTextOption
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QSpinBox, QWidget

from longwatch.core import wording
from longwatch.core.limits import KIB
from longwatch.core.messages import Blob
from longwatch.rpc.methods.chats import ReadBlob
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.layout import Stretch, beside, shrinkable_column, stack
from longwatch.ui.kit.save_file import choose_save_path, save_file
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID

_SMALLEST: Final = QSize(110 * GRID, 70 * GRID)
_PAGE_BYTES: Final = 64 * KIB
_LONGEST_OVERHANG: Final = KIB
_REST_OF_CHARACTER: Final = re.compile(rb"[\x80-\xbf]{0,3}")


async def read_content(link: Link, source: Blob | bytes) -> bytes:
    return source if isinstance(source, bytes) else await link.read_blob(source)


async def decode_image(content: bytes) -> QImage | None:
    """Decode a PNG, JPEG, GIF, WebP or BMP on a thread. None for anything else."""
    # An SVG can name other files, and Qt would read them.
    kinds = ("png", "jpeg", "gif", "webp", "bmp")
    images = (QImage.fromData(content, kind) for kind in kinds)  # type: ignore[arg-type]
    return await asyncio.to_thread(next, (each for each in images if not each.isNull()), None)


class Viewer(QDialog):
    """The base of the viewers: widgets added to `parts` appear above a bar with Save as and Close."""

    def __init__(self, parent: QWidget, link: Link, source: Blob | bytes, title: str, name: str) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(wording.one_line(title, 80))
        self.link, self.source = link, source
        self.bytes = len(source) if isinstance(source, bytes) else source.size
        self.status = label(wording.size(self.bytes), "muted", wrap=True)
        self.tasks = Tasks(self, self.status.setText)
        save = button("Save as…", lambda: choose_save_path(self, name, self._start_saving))
        close = button("Close", self.reject)
        self.parts, self.bar = stack(), beside(Stretch(self.status), save, close)
        whole = shrinkable_column(self, sides=4 * GRID, top=4 * GRID, bottom=4 * GRID, spacing=2 * GRID)
        whole.addLayout(self.parts, 1)
        whole.addLayout(self.bar)
        self.setMinimumSize(_SMALLEST)
        close.setFocus()

    def _start_saving(self, path: Path) -> None:
        self.status.setText("Saving…")
        self.tasks.start(self._write_to_file(path))

    async def _write_to_file(self, path: Path) -> None:
        await save_file(path, await read_content(self.link, self.source))
        self.status.setText(f"Saved as {path.name}")


class ImageDialog(Viewer):
    def __init__(self, parent: QWidget, link: Link, content: bytes, image: QImage, name: str) -> None:
        super().__init__(parent, link, content, name, name)
        self.status.setText(f"{image.width()} × {image.height()} pixels · {wording.size(len(content))}")
        self.parts.addWidget(Picture(image), 1)
        self.resize((image.size() + QSize(8 * GRID, 18 * GRID)).boundedTo(parent.window().size()))


class Picture(QWidget):
    """An image, drawn as large as there is room for, up to its own size."""

    def __init__(self, image: QImage) -> None:
        super().__init__()
        self._image = self._fitted = image
        self.setAccessibleName(f"Image, {image.width()} by {image.height()} pixels")

    def paintEvent(self, event: QPaintEvent) -> None:
        whole = self._image.size()
        size = whole.scaled(self.size().boundedTo(whole), Qt.AspectRatioMode.KeepAspectRatio)
        # A painter's own scaling skips pixels, which makes small print unreadable.
        if self._fitted.size() != (pixels := size * self.devicePixelRatio()):
            self._fitted = self._image.scaled(pixels, mode=Qt.TransformationMode.SmoothTransformation)
        area = QRect(self.rect().topLeft(), size)
        area.moveCenter(self.rect().center())
        with QPainter(self) as painter:
            painter.drawImage(area, self._fitted)


class OutputDialog(Viewer):
    def __init__(
        self, parent: QWidget, link: Link, source: Blob | bytes, title: str, name: str = "result.txt"
    ) -> None:
        super().__init__(parent, link, source, title, name)
        short = isinstance(source, bytes) and len(source) < KIB
        self.resize((QSize(160, 90) * GRID if short else QSize(220, 160) * GRID).boundedTo(parent.size()))
        self._text = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "Text")
        self._text.setObjectName("wholeOutput")
        self._text.setWordWrapMode(QTextOption.WrapMode.WrapAnywhere)
        pages = max(math.ceil(self.bytes / _PAGE_BYTES), 1)
        self._page = named(QSpinBox(prefix="Page ", suffix=f" of {pages}", minimum=1, maximum=pages), "Page")
        self._page.setObjectName("outputPage")
        self._page.setKeyboardTracking(False)
        self._page.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self._page.valueChanged.connect(self._go_to_page)
        self._previous = button("Previous", self._page.stepDown)
        self._next = button("Next", self._page.stepUp)

        self.parts.addWidget(self._text, 1)
        for place, widget in enumerate((self._previous, self._page, self._next)):
            self.bar.insertWidget(place, widget)
            widget.setVisible(pages > 1)
        self._text.setFocus()
        self._go_to_page(1)

    def _go_to_page(self, page: int) -> None:
        self._previous.setEnabled(page > 1)
        self._next.setEnabled(page < self._page.maximum())
        self.tasks.start(self._load_page(page))

    async def _load_page(self, page: int) -> None:
        content = await self._read_page_bytes((page - 1) * _PAGE_BYTES)
        if page == self._page.value():
            start = _page_boundary(content, 0) if page > 1 else 0
            text = content[start : _page_boundary(content, _PAGE_BYTES)].decode(errors="replace")
            self._text.setPlainText(printable(text))

    async def _read_page_bytes(self, offset: int) -> bytes:
        if isinstance(self.source, bytes):
            return self.source[offset : offset + _PAGE_BYTES + _LONGEST_OVERHANG]
        chunk = await self.link.call(ReadBlob(hash=self.source.hash, offset=offset))
        return base64.b64decode(chunk.base64)


def _page_boundary(content: bytes, place: int) -> int:
    """The offset at which a page ends: after the line at `place`, or at least after the character."""
    if (line_end := content.find(b"\n", place, place + _LONGEST_OVERHANG)) >= 0:
        return line_end + 1
    rest = _REST_OF_CHARACTER.match(content, place)
    return rest.end() if rest else place

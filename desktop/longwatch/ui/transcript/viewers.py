"""Dialogs that show content without running anything in it."""

import asyncio
from pathlib import Path
from typing import Final

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QDialog, QLayout, QWidget

from longwatch.core import wording
from longwatch.core.messages import Blob
from longwatch.rpc.link import Link
from longwatch.ui.kit.controls import button, column, label, row
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.handover import choose_place, save

_SMALLEST: Final = QSize(110 * GRID, 70 * GRID)


async def content_of(link: Link, source: Blob | bytes) -> bytes:
    return source if isinstance(source, bytes) else await link.read_blob(source)


async def decoded(content: bytes) -> QImage | None:
    # An SVG can name other files, and Qt would read them.
    kinds = ("png", "jpeg", "gif", "webp", "bmp")
    images = (QImage.fromData(content, kind) for kind in kinds)  # type: ignore[arg-type]
    return await asyncio.to_thread(next, (each for each in images if not each.isNull()), None)


class Viewer(QDialog):
    """What goes in `parts` is above a bar that saves the content."""

    def __init__(self, parent: QWidget, link: Link, source: Blob | bytes, title: str, name: str) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(wording.one_line(title, 80))
        self.link, self.source = link, source
        self.bytes = len(source) if isinstance(source, bytes) else source.size
        self.status = label(wording.size(self.bytes), "muted", wrap=True)
        self.tasks = Tasks(self, self.status.setText)
        self.parts, self.bar = column(spacing=2 * GRID), row(spacing=2 * GRID)
        self.bar.addWidget(self.status, 1)
        self.bar.addWidget(button("Save as…", lambda: choose_place(self, name, self._save_to)))
        self.bar.addWidget(close := button("Close", self.reject))
        whole = column(self, margins=(4 * GRID,) * 4, spacing=2 * GRID)
        whole.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        whole.addLayout(self.parts, 1)
        whole.addLayout(self.bar)
        self.setMinimumSize(_SMALLEST)
        close.setFocus()

    def _save_to(self, path: Path) -> None:
        self.status.setText("Saving…")
        self.tasks.start(self._save(path))

    async def _save(self, path: Path) -> None:
        await save(path, await content_of(self.link, self.source))
        self.status.setText(f"Saved as {path.name}")


class ImageDialog(Viewer):
    def __init__(self, parent: QWidget, link: Link, content: bytes, image: QImage, name: str) -> None:
        super().__init__(parent, link, content, name, name)
        self.status.setText(f"{image.width()} × {image.height()} pixels · {wording.size(len(content))}")
        self.parts.addWidget(Picture(image), 1)
        self.resize((image.size() + QSize(8 * GRID, 18 * GRID)).boundedTo(parent.window().size()))


class Picture(QWidget):
    """As large as there is room for, up to its own size."""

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

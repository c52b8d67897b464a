"""A small picture that opens larger."""

import asyncio
from typing import Final

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPixmap, QPixmapCache
from PySide6.QtWidgets import QAbstractButton

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.messages import Blob
from longwatch.rpc.link import Link
from longwatch.ui.kit.controls import tooltip
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, ICON, RADIUS, Theme
from longwatch.ui.transcript.handover import file_name
from longwatch.ui.transcript.viewers import ImageDialog, decoded

_THUMBNAIL: Final = QSize(60 * GRID, 24 * GRID)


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
        self.clicked.connect(lambda: self._tasks.busy or self._tasks.start(self._open()))
        if not QPixmapCache.find(blob.hash, self._pixmap):
            self._tasks.start(self._load())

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

    async def _load(self) -> None:
        if image := await decoded(await self._link.read_blob(self._blob)):
            ratio, smooth = self.devicePixelRatio(), Qt.TransformationMode.SmoothTransformation
            size = image.size().scaled(_THUMBNAIL.boundedTo(image.size()), Qt.AspectRatioMode.KeepAspectRatio)
            small = await asyncio.to_thread(image.scaled, size.expandedTo(QSize(1, 1)) * ratio, mode=smooth)
            self._pixmap = QPixmap.fromImage(small)
            self._pixmap.setDevicePixelRatio(ratio)
            QPixmapCache.insert(self._blob.hash, self._pixmap)
            self.updateGeometry()
            self.update()

    async def _open(self) -> None:
        content = await self._link.read_blob(self._blob)
        if not (image := await decoded(content)):
            raise UserError(f"This image ({wording.one_line(self._blob.media_type, 30)}) cannot be shown.")
        ImageDialog(
            self.window(), self._link, content, image, file_name("image", self._blob.media_type)
        ).open()

"""The picture and the few words by which any chip shows an attachment."""

from typing import Final

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QPixmap, QPixmapCache
from PySide6.QtWidgets import QAbstractButton

from longwatch.core import wording
from longwatch.core.limits import CHARACTERS_A_TOKEN
from longwatch.core.messages import Attachment, Blob
from longwatch.rpc.link import Link
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.transcript.viewers import decoded

_PICTURES: Final = {
    None: "paperclip",
    "text": "file-text",
    "image": "image",
    "pdf": "file-text",
    "document": "file-text",
    "sheet": "sheet",
    "slides": "presentation",
    "folder": "folder",
}
_SQUARE: Final = QRect(0, 0, 96, 96)
_EDGE: Final = QColor(128, 128, 128, 110)
"""Without it, a white page is lost on a white chip."""


def amount(attachment: Attachment) -> str:
    if attachment.error is not None:
        return "not attached"
    if attachment.kind:
        return wording.tokens(attachment.tokens)
    amounts = [wording.tokens(max(len(attachment.text) // CHARACTERS_A_TOKEN, 1))]
    amounts += [wording.count(len(attachment.images), "image")] if attachment.images else []
    amounts += [wording.count(len(attachment.files), "file")] if attachment.files else []
    return ", ".join(amounts)


def show_picture(chip: QAbstractButton, theme: Theme, link: Link, attachment: Attachment) -> None:
    """The icon of its kind, and then its thumbnail if it has one."""
    if attachment.error is not None or attachment.warning:
        chip.setIcon(icon(theme, "triangle-alert", "bad" if attachment.error is not None else "attention"))
        return
    chip.setIcon(icon(theme, _PICTURES[attachment.kind]))
    if blob := attachment.thumbnail:
        if QPixmapCache.find(_key(blob), known := QPixmap()):
            chip.setIcon(known)
        else:  # Should it fail, the icon will do.
            Tasks(chip, lambda _: None).start(_load(chip, link, blob))


async def _load(chip: QAbstractButton, link: Link, blob: Blob) -> None:
    if image := await decoded(await link.read_blob(blob)):
        QPixmapCache.insert(_key(blob), square := _squared(image))
        chip.setIcon(square)


def _key(blob: Blob) -> str:
    return f"square {blob.hash}"


def _squared(image: QImage) -> QPixmap:
    side = min(image.width(), image.height())
    middle = image.copy((image.width() - side) // 2, (image.height() - side) // 2, side, side)
    square, outline = QPixmap(_SQUARE.size()), QPainterPath()
    square.fill(Qt.GlobalColor.transparent)
    outline.addRoundedRect(_SQUARE, 12, 12)
    with QPainter(square) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillPath(
            outline, middle.scaled(_SQUARE.size(), mode=Qt.TransformationMode.SmoothTransformation)
        )
        painter.setClipPath(outline)
        painter.strokePath(outline, QPen(_EDGE, 8))
    return square

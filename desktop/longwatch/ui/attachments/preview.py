"""How an attachment is shown: its icon, its size, its chip in a transcript, and what the model gets."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Final

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QPixmap, QPixmapCache
from PySide6.QtWidgets import QAbstractButton, QWidget

from longwatch.core import wording
from longwatch.core.limits import CHARACTERS_A_TOKEN
from longwatch.core.messages import Attachment, Blob
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.controls import label, tab_button, tooltip
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.file_chips import FileGallery, display_name
from longwatch.ui.kit.flow_layout import FlowLayout
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import shrinkable_column
from longwatch.ui.kit.scroll_areas import MaxHeightScroll
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.text_boxes import TextBox
from longwatch.ui.kit.theme import GRID, ICON, Theme
from longwatch.ui.kit.viewers import OutputDialog, Picture, Viewer, decode_image
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import AttachmentsRow

_ICONS: Final = {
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
"""A thumbnail's outline, without which a white page is lost on a white chip."""
_ERROR_CHARACTERS: Final = 4000
_TALLEST_GALLERY: Final = 38 * GRID
_CHIPS_AT_FIRST: Final = 4
_LONG_TOKENS: Final = 4000
_IF_LONG: Final = "A model with no room for all of it gets only its start, and a way to read the rest."


def describe_size(attachment: Attachment) -> str:
    """The attachment's size in tokens, with any image and file counts, or "not attached"."""
    if attachment.error is not None:
        return "not attached"
    if attachment.kind:
        return wording.tokens(attachment.tokens)
    amounts = [wording.tokens(max(len(attachment.text) // CHARACTERS_A_TOKEN, 1))]
    amounts += [wording.count(len(attachment.images), "image")] if attachment.images else []
    amounts += [wording.count(len(attachment.files), "file")] if attachment.files else []
    return ", ".join(amounts)


def set_attachment_icon(chip: QAbstractButton, theme: Theme, link: Link, attachment: Attachment) -> None:
    """Give a chip the icon of the attachment's kind, and then its thumbnail if it has one."""
    if attachment.error is not None or attachment.warning:
        chip.setIcon(icon(theme, "triangle-alert", "bad" if attachment.error is not None else "attention"))
        return
    chip.setIcon(icon(theme, _ICONS[attachment.kind]))
    if blob := attachment.thumbnail:
        key = f"square {blob.hash}"
        if QPixmapCache.find(key, known := QPixmap()):
            chip.setIcon(known)
        else:  # Should it fail, the icon will do.
            Tasks(chip, lambda _: None).start(_load_thumbnail_as_icon(chip, link, blob, key))


async def _load_thumbnail_as_icon(chip: QAbstractButton, link: Link, blob: Blob, cache_key: str) -> None:
    if image := await decode_image(await link.read_blob(blob)):
        QPixmapCache.insert(cache_key, square := _square_thumbnail(image))
        chip.setIcon(square)


def _square_thumbnail(image: QImage) -> QPixmap:
    side = min(image.width(), image.height())
    middle = image.copy((image.width() - side) // 2, (image.height() - side) // 2, side, side)
    square, outline = QPixmap(_SQUARE.size()), QPainterPath()
    square.fill(Qt.GlobalColor.transparent)
    outline.addRoundedRect(_SQUARE, 12, 12)
    with QPainter(square) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        scaled = middle.scaled(_SQUARE.size(), mode=Qt.TransformationMode.SmoothTransformation)
        painter.fillPath(outline, scaled)
        painter.setClipPath(outline)
        painter.strokePath(outline, QPen(_EDGE, 8))
    return square


def make_preview_dialog(
    parent: QWidget, theme: Theme, link: Link, lasting_tasks: Tasks, attachment: Attachment, *, sent: bool
) -> Viewer:
    is_picture = attachment.kind == "image"
    text = attachment.whole or attachment.text.encode(errors="replace")
    dialog = (
        _ImageViewer(parent, link, attachment.images[0], attachment.name)
        if is_picture
        else OutputDialog(parent, link, text, attachment.name, "attachment.txt")
    )
    above: list[QWidget] = []
    if attachment.error:
        cause = printable(attachment.error[:_ERROR_CHARACTERS])
        above += [label("Why it is not attached", "section"), TextBox(cause, "Error")]
    if attachment.warning:
        above.append(label(attachment.warning, "attention", wrap=True))
    images = () if is_picture and len(attachment.images) == 1 else attachment.images
    if images or attachment.files:
        gallery = FileGallery(theme, link, lasting_tasks, images, attachment.files)
        above.append(MaxHeightScroll(gallery, _TALLEST_GALLERY))
    above.append(label("What the model got" if sent else "What the model will get", "section"))
    if attachment.pdf:
        above.append(label("A model that reads PDFs gets the file itself instead.", "muted", wrap=True))
    if attachment.whole and attachment.tokens > _LONG_TOKENS:
        above.append(label(_IF_LONG, "muted", wrap=True))
    for place, part in enumerate(above):
        dialog.parts.insertWidget(place, part)
    if attachment.kind:
        dialog.status.setText(" · ".join(filter(None, (attachment.summary, describe_size(attachment)))))
    return dialog


class _ImageViewer(Viewer):
    def __init__(self, parent: QWidget, link: Link, image: Blob, name: str) -> None:
        ending = image.media_type.removeprefix("image/")
        super().__init__(parent, link, image, name, f"{PurePath(name).stem}.{ending}")
        self.resize((QSize(220, 160) * GRID).boundedTo(parent.size()))
        self._placeholder = QWidget()
        self.parts.addWidget(self._placeholder, 1)
        self.tasks.start(self._load_image(image))

    async def _load_image(self, blob: Blob) -> None:
        if image := await decode_image(await self.link.read_blob(blob)):
            self._placeholder.hide()
            self.parts.addWidget(Picture(image), 1)


class AttachmentsView(RowView[AttachmentsRow]):
    """The chips under a sent message, each of which opens its attachment's preview."""

    def __init__(self, parent: QWidget, context: RowContext, row: AttachmentsRow) -> None:
        super().__init__(parent, context, row)
        layout, chips = shrinkable_column(self, top=GRID, spacing=GRID), QWidget()
        layout.addWidget(chips)
        self._flow = FlowLayout(chips, at_the_right=True)
        self._flow.setSpacing(GRID)
        every = row.attachments
        # The button takes a chip's room itself.
        folded = len(every) > _CHIPS_AT_FIRST + 2 and not context.unfolded.get(row.key)
        self._add_chips(every[:_CHIPS_AT_FIRST] if folded else every)
        if folded:
            self._more = tab_button(f"Show {len(every) - _CHIPS_AT_FIRST} more", self._show_all, "quiet")
            layout.addWidget(self._more, alignment=Qt.AlignmentFlag.AlignRight)
        for attachment in every:
            if attachment.error:
                which = f"{display_name(attachment.name)}: " if len(every) > 1 else ""
                cause = label(which + wording.one_line(attachment.error, 300), "bad", wrap=True)
                cause.setAlignment(Qt.AlignmentFlag.AlignRight)
                layout.addWidget(cause)

    def _add_chips(self, attachments: Sequence[Attachment]) -> None:
        for chip in map(self._make_chip, attachments):
            self._flow.addWidget(chip)
            chip.show()

    def _show_all(self) -> None:
        self.context.unfolding.emit()
        self.context.unfolded[self.row.key] = True
        self._add_chips(self.row.attachments[_CHIPS_AT_FIRST:])
        if self._more.hasFocus():
            self.focusPreviousChild()  # Qt would pass it to the next widget, which may be an Allow button.
        self._more.hide()

    def _make_chip(self, attachment: Attachment) -> QWidget:
        words = f"{display_name(attachment.name)} · {describe_size(attachment)}"
        # Qt has no setting for the gap after an icon.
        chip = named(tab_button(f" {words}", lambda: self._open_preview(attachment)), words)
        chip.setObjectName("attachment")
        chip.setToolTip(tooltip("See what the model got"))
        chip.setIconSize(QSize(ICON, ICON))
        chip.setCursor(Qt.CursorShape.PointingHandCursor)
        set_attachment_icon(chip, self.context.theme, self.context.conversation.link, attachment)
        return chip

    def _open_preview(self, attachment: Attachment) -> None:
        theme, chat = self.context.theme, self.context.conversation
        dialog = make_preview_dialog(self.window(), theme, chat.link, chat.tasks, attachment, sent=True)
        self.context.destroyed.connect(dialog.close)
        dialog.open()

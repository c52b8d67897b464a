"""What the model gets of an attachment."""

from pathlib import PurePath
from typing import Final

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from longwatch.core.messages import Attachment, Blob
from longwatch.rpc.link import Link
from longwatch.ui.attachments.bounded import Bounded
from longwatch.ui.attachments.looks import amount
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.transcript.boxes import TextBox
from longwatch.ui.transcript.exact import printable
from longwatch.ui.transcript.output_dialog import OutputDialog
from longwatch.ui.transcript.shelf import Shelf
from longwatch.ui.transcript.viewers import Picture, Viewer, decoded

_ERROR_CHARACTERS: Final = 4000
_TALLEST_SHELF: Final = 38 * GRID
_LONG_TOKENS: Final = 4000
_IF_LONG: Final = "A model with no room for all of it gets only its start, and a way to read the rest."


def preview(
    parent: QWidget, theme: Theme, link: Link, lasting: Tasks, attachment: Attachment, *, sent: bool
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
        above.append(Bounded(Shelf(theme, link, lasting, images, attachment.files), _TALLEST_SHELF))
    above.append(label("What the model got" if sent else "What the model will get", "section"))
    if attachment.pdf:
        above.append(label("A model that reads PDFs gets the file itself instead.", "muted", wrap=True))
    if attachment.whole and attachment.tokens > _LONG_TOKENS:
        above.append(label(_IF_LONG, "muted", wrap=True))
    for place, part in enumerate(above):
        dialog.parts.insertWidget(place, part)
    if attachment.kind:
        dialog.status.setText(" · ".join(filter(None, (attachment.summary, amount(attachment)))))
    return dialog


class _ImageViewer(Viewer):
    def __init__(self, parent: QWidget, link: Link, image: Blob, name: str) -> None:
        ending = image.media_type.removeprefix("image/")
        super().__init__(parent, link, image, name, f"{PurePath(name).stem}.{ending}")
        self.resize((QSize(220, 160) * GRID).boundedTo(parent.size()))
        self._waiting = QWidget()
        self.parts.addWidget(self._waiting, 1)
        self.tasks.start(self._load(image))

    async def _load(self, blob: Blob) -> None:
        if image := await decoded(await self.link.read_blob(blob)):
            self._waiting.hide()
            self.parts.addWidget(Picture(image), 1)

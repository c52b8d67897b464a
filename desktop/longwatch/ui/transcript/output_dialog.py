"""A text of any length, a page at a time."""

import base64
import math
import re
from typing import Final

from PySide6.QtCore import QSize
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import (
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from longwatch.core.limits import KIB
from longwatch.core.messages import Blob
from longwatch.rpc.link import Link
from longwatch.rpc.methods.chats import ReadBlob
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.exact import printable
from longwatch.ui.transcript.viewers import Viewer

_PAGE_BYTES: Final = 64 * KIB
_LONGEST_OVERHANG: Final = KIB
_REST_OF_CHARACTER: Final = re.compile(rb"[\x80-\xbf]{0,3}")


class OutputDialog(Viewer):
    def __init__(
        self, parent: QWidget, link: Link, source: Blob | bytes, title: str, name: str = "result.txt"
    ) -> None:
        super().__init__(parent, link, source, title, name)
        short = isinstance(source, bytes) and len(source) < KIB
        self.resize((QSize(160, 90) * GRID if short else QSize(220, 160) * GRID).boundedTo(parent.size()))
        self._text = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self._text.setObjectName("wholeOutput")
        self._text.setAccessibleName("Text")
        self._text.setWordWrapMode(QTextOption.WrapMode.WrapAnywhere)
        pages = max(math.ceil(self.bytes / _PAGE_BYTES), 1)
        self._page = QSpinBox(prefix="Page ", suffix=f" of {pages}", minimum=1, maximum=pages)
        self._page.setObjectName("outputPage")
        self._page.setAccessibleName("Page")
        self._page.setKeyboardTracking(False)
        self._page.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self._page.valueChanged.connect(self._turn)
        self._previous = button("Previous", self._page.stepDown)
        self._next = button("Next", self._page.stepUp)

        self.parts.addWidget(self._text, 1)
        for place, widget in enumerate((self._previous, self._page, self._next)):
            self.bar.insertWidget(place, widget)
            widget.setVisible(pages > 1)
        self._text.setFocus()
        self._turn(1)

    def _turn(self, page: int) -> None:
        self._previous.setEnabled(page > 1)
        self._next.setEnabled(page < self._page.maximum())
        self.tasks.start(self._show(page))

    async def _show(self, page: int) -> None:
        content = await self._read((page - 1) * _PAGE_BYTES)
        if page == self._page.value():
            start = _boundary(content, 0) if page > 1 else 0
            text = content[start : _boundary(content, _PAGE_BYTES)].decode(errors="replace")
            self._text.setPlainText(printable(text))

    async def _read(self, offset: int) -> bytes:
        if isinstance(self.source, bytes):
            return self.source[offset : offset + _PAGE_BYTES + _LONGEST_OVERHANG]
        chunk = await self.link.call(ReadBlob(hash=self.source.hash, offset=offset))
        return base64.b64decode(chunk.base64)


def _boundary(content: bytes, place: int) -> int:
    """Where a page really ends and the next begins: after the line, or at least after the character."""
    if (line_end := content.find(b"\n", place, place + _LONGEST_OVERHANG)) >= 0:
        return line_end + 1
    rest = _REST_OF_CHARACTER.match(content, place)
    return rest.end() if rest else place

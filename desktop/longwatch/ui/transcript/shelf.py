"""The images and files of a result or an attachment, side by side."""

from collections.abc import Sequence
from typing import Final

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from longwatch.core import wording
from longwatch.core.messages import Blob, File
from longwatch.rpc.link import Link
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.transcript.chips import Content, FileChip, WebChip, is_web_link
from longwatch.ui.transcript.flow import Flow
from longwatch.ui.transcript.row_view import column
from longwatch.ui.transcript.thumbnail import Thumbnail

_AT_FIRST: Final = 6
_AT_A_TIME: Final = 24


class Shelf(QWidget):
    """A result may hold thousands of links, so they come a few at a time."""

    unfolding = Signal()

    def __init__(
        self, theme: Theme, link: Link, lasting: Tasks, images: Sequence[Blob], files: Sequence[File]
    ) -> None:
        super().__init__()
        self._theme, self._link, self._lasting = theme, link, lasting
        self._waiting: list[Blob | File | Content] = [*images, *files]
        self._pictures, self._chips = QWidget(), QWidget()
        self._flows = {holder: Flow(holder) for holder in (self._pictures, self._chips)}
        self._more = button("", self._show_more, "quiet")
        self._problem = label(look="bad", wrap=True)
        layout = column(self, spacing=2 * GRID)
        for part in (self._pictures, self._chips, self._problem):
            layout.addWidget(part)
            part.hide()
        layout.addWidget(self._more, alignment=Qt.AlignmentFlag.AlignLeft)
        self._add(_AT_FIRST)

    def _show_more(self) -> None:
        self.unfolding.emit()
        self._add(_AT_A_TIME)

    def _add(self, count: int) -> None:
        for item in self._waiting[:count]:
            holder = self._pictures if isinstance(item, Blob) else self._chips
            self._flows[holder].addWidget(widget := self._make(item))
            widget.failed.connect(self._say)
            widget.show()
            holder.show()
        del self._waiting[:count]
        if not self._waiting and self._more.hasFocus():
            self.focusPreviousChild()  # Qt would pass it to the next widget, which may be an Allow button.
        self._more.setText(f"Show more ({len(self._waiting):,} left)")
        self._more.setVisible(bool(self._waiting))

    def _make(self, item: Blob | File | Content) -> Thumbnail | WebChip | FileChip:
        if isinstance(item, Blob):
            return Thumbnail(self._theme, self._link, item)
        if isinstance(item, File) and is_web_link(item):
            return WebChip(self._theme, item)
        chip = FileChip(self._theme, self._link, self._lasting, item)
        chip.parted.connect(self._add_parts)
        return chip

    def _add_parts(self, parts: list[Content]) -> None:
        self._waiting[:0] = parts
        self._add(min(len(parts), _AT_A_TIME))

    def _say(self, problem: str) -> None:
        self._problem.setText(wording.one_line(problem, 600))
        self._problem.setVisible(bool(problem))

"""The chip of one file in the composer."""

import re
from collections.abc import Iterable
from itertools import pairwise, takewhile
from operator import eq
from typing import Final

from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QProgressBar, QSizePolicy, QStyle, QStyleOption

from longwatch.core.messages import Attachment
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.attachments.draft_files import UploadState
from longwatch.ui.attachments.preview import describe_size, set_attachment_icon
from longwatch.ui.kit.buttons import SmallButton
from longwatch.ui.kit.controls import Line, tooltip
from longwatch.ui.kit.file_chips import display_name
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import Stretch, beside, stack
from longwatch.ui.kit.theme import GRID, Theme

_START_OF_A_WORD: Final = re.compile(r"[^\W_]{0,6}\Z")
_WIDTH: Final = 50 * GRID
_PICTURE: Final = 8 * GRID


class FileName(Line):
    """A file name, elided so that it still differs from the names beside it."""

    def __init__(self, name: str) -> None:
        super().__init__(name, cut=Qt.TextElideMode.ElideMiddle)
        self.shared = 0
        """How many of its first characters another name has too."""

    def elided_text(self) -> str:
        """The name elided to fit, keeping in sight the word that tells it from similar names."""
        name, usual = self.text(), super().elided_text()
        head, _, tail = usual.partition("…")
        word = _START_OF_A_WORD.search(name[: self.shared])
        if usual == name or not word or self.shared < len(head) or word.start() >= len(name) - len(tail):
            return usual
        room = self.contentsRect().width()
        return self.fontMetrics().elidedText(f"…{name[word.start() :]}", Qt.TextElideMode.ElideRight, room)


def set_shared_prefix_lengths(names: Iterable[FileName]) -> None:
    """Set each name's `shared`, so that eliding keeps the part in which it differs from the others."""
    in_order = sorted(names, key=FileName.text)
    for name in in_order:
        name.shared = 0
        name.update()
    for one, other in pairwise(in_order):
        if one.text() != other.text():
            other.shared = sum(takewhile(bool, map(eq, one.text(), other.text())))
            one.shared = max(one.shared, other.shared)


class DraftChip(QAbstractButton):
    """One attached file. The chip is a single Tab stop: Enter and Space click it, Delete removes it."""

    remove_requested = Signal()
    focused = Signal()

    def __init__(self, theme: Theme, link: Link, name: str) -> None:
        super().__init__()
        self._theme, self._link, self._name = theme, link, display_name(name)
        self.attachment: Attachment | None = None
        self.setObjectName("draftChip")
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleDescription("Enter previews it and Delete removes it")
        self.setIcon(icon(theme, "hourglass"))
        self.title = FileName(self._name)
        self._detail = Line(look="muted")
        self._remove = SmallButton(theme, "x", f"Cancel {self._name}", self.remove_requested.emit)
        self._remove.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        texts = Stretch(stack(self.title, beside(self._detail, Stretch(self._bar)), gap=0))
        self.setLayout(beside(texts, self._remove, gap=0, margins=(_PICTURE + 3 * GRID, GRID, GRID, GRID)))
        self.setFixedWidth(_WIDTH)
        self.setMinimumHeight(_PICTURE + 3 * GRID)

    def show_upload(self, upload: UploadState) -> None:
        if self.attachment:
            return
        self.attachment = attachment = upload.attachment
        if attachment is None:
            progress = upload.progress
            self._show_detail(progress.message or "Converting")
            self._bar.setValue(round(100 * progress.done / progress.total) if progress.total else 0)
            return
        self._show_detail(describe_size(attachment))
        self._bar.hide()
        self._remove.setAccessibleName(f"Remove {self._name}")
        self._remove.setToolTip(tooltip("Remove (Delete)"))
        about = (self._name, attachment.summary, attachment.warning, "Click to see what the model will get")
        self.setToolTip(tooltip("\n".join(filter(None, about))))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        set_attachment_icon(self, self._theme, self._link, attachment)

    def event(self, event: QEvent) -> bool:
        """Emit `focused` when the chip gets the focus."""
        if event.type() == QEvent.Type.FocusIn:
            self.focused.emit()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.remove_requested.emit()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.click()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        option = QStyleOption()
        option.initFrom(self)
        # Only a thumbnail has sizes. A line icon looks heavy that large.
        side = _PICTURE if self.icon().availableSizes() else 5 * GRID
        place = QRect(0, 0, side, side)
        place.moveCenter(QRect(6, 0, _PICTURE, self.height()).center())
        with QPainter(self) as painter:
            self.style().drawPrimitive(QStyle.PrimitiveElement.PE_Widget, option, painter, self)
            self.icon().paint(painter, place)

    def _show_detail(self, detail: str) -> None:
        self._detail.setText(detail)
        self.setAccessibleName(f"{self._name} · {detail}")

"""The chip of one file in the composer."""

from typing import Final

from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QProgressBar, QSizePolicy, QStyle, QStyleOption

from longwatch.core.messages import Attachment
from longwatch.rpc.link import Link
from longwatch.ui.attachments.drafts import Standing
from longwatch.ui.attachments.file_name import FileName
from longwatch.ui.attachments.looks import amount, show_picture
from longwatch.ui.kit.controls import Line, column, row, tooltip
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.transcript.buttons import SmallButton
from longwatch.ui.transcript.chips import shown_name

_WIDTH: Final = 50 * GRID
_PICTURE: Final = 8 * GRID


class DraftChip(QAbstractButton):
    """It is one stop for Tab: Enter and Space click it, and Delete removes it."""

    remove_wanted = Signal()
    focused = Signal()

    def __init__(self, theme: Theme, link: Link, name: str) -> None:
        super().__init__()
        self._theme, self._link, self._name = theme, link, shown_name(name)
        self.attachment: Attachment | None = None
        self.setObjectName("draftChip")
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleDescription("Enter previews it and Delete removes it")
        self.setIcon(icon(theme, "hourglass"))
        self.title = FileName(self._name)
        self._detail = Line(look="muted")
        self._remove = SmallButton(theme, "x", f"Cancel {self._name}", self.remove_wanted.emit)
        self._remove.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        foot = row(spacing=2 * GRID)
        foot.addWidget(self._detail)
        foot.addWidget(self._bar, 1)
        words = column()
        words.addWidget(self.title)
        words.addLayout(foot)
        whole = row(self, margins=(_PICTURE + 3 * GRID, GRID, GRID, GRID))
        whole.addLayout(words, 1)
        whole.addWidget(self._remove)
        self.setFixedWidth(_WIDTH)
        self.setMinimumHeight(_PICTURE + 3 * GRID)

    def show_standing(self, standing: Standing) -> None:
        if self.attachment:
            return
        self.attachment = attachment = standing.attachment
        if attachment is None:
            progress = standing.progress
            self._say(progress.message or "Converting")
            self._bar.setValue(round(100 * progress.done / progress.total) if progress.total else 0)
            return
        self._say(amount(attachment))
        self._bar.hide()
        self._remove.setAccessibleName(f"Remove {self._name}")
        self._remove.setToolTip(tooltip("Remove (Delete)"))
        about = (self._name, attachment.summary, attachment.warning, "Click to see what the model will get")
        self.setToolTip(tooltip("\n".join(filter(None, about))))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        show_picture(self, self._theme, self._link, attachment)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn:
            self.focused.emit()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.remove_wanted.emit()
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

    def _say(self, detail: str) -> None:
        self._detail.setText(detail)
        self.setAccessibleName(f"{self._name} · {detail}")

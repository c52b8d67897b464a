"""What came with a message: a chip for each attachment, which shows what the model got."""

from collections.abc import Sequence
from typing import Final

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QWidget

from longwatch.core import wording
from longwatch.core.messages import Attachment
from longwatch.ui.attachments.looks import amount, show_picture
from longwatch.ui.attachments.preview import preview
from longwatch.ui.kit.controls import button, label, tooltip
from longwatch.ui.kit.theme import GRID, ICON
from longwatch.ui.transcript.chips import shown_name
from longwatch.ui.transcript.flow import Flow
from longwatch.ui.transcript.row_view import RowView, Scene, column
from longwatch.ui.transcript.rows import AttachmentsRow

_AT_FIRST: Final = 4


class AttachmentsView(RowView[AttachmentsRow]):
    def __init__(self, parent: QWidget, scene: Scene, row: AttachmentsRow) -> None:
        super().__init__(parent, scene, row)
        layout, chips = column(self, top=GRID, spacing=GRID), QWidget()
        layout.addWidget(chips)
        self._flow = Flow(chips, at_the_right=True)
        self._flow.setSpacing(GRID)
        every = row.attachments
        # The button takes a chip's room itself.
        folded = len(every) > _AT_FIRST + 2 and not scene.unfolded.get(row.key)
        self._add(every[:_AT_FIRST] if folded else every)
        if folded:
            self._more = button(f"Show {len(every) - _AT_FIRST} more", self._unfold, "quiet")
            self._more.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            layout.addWidget(self._more, alignment=Qt.AlignmentFlag.AlignRight)
        for attachment in every:
            if attachment.error:
                which = f"{shown_name(attachment.name)}: " if len(every) > 1 else ""
                cause = label(which + wording.one_line(attachment.error, 300), "bad", wrap=True)
                cause.setAlignment(Qt.AlignmentFlag.AlignRight)
                layout.addWidget(cause)

    def _add(self, attachments: Sequence[Attachment]) -> None:
        for chip in map(self._make_chip, attachments):
            self._flow.addWidget(chip)
            chip.show()

    def _unfold(self) -> None:
        self.scene.unfolding.emit()
        self.scene.unfolded[self.row.key] = True
        self._add(self.row.attachments[_AT_FIRST:])
        if self._more.hasFocus():
            self.focusPreviousChild()  # Qt would pass it to the next widget, which may be an Allow button.
        self._more.hide()

    def _make_chip(self, attachment: Attachment) -> QWidget:
        words = f"{shown_name(attachment.name)} · {amount(attachment)}"
        # Qt has no setting for the gap after an icon.
        chip = button(f" {words}", lambda: self._preview(attachment))
        chip.setObjectName("attachment")
        chip.setAccessibleName(words)
        chip.setToolTip(tooltip("See what the model got"))
        chip.setIconSize(QSize(ICON, ICON))
        chip.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        chip.setCursor(Qt.CursorShape.PointingHandCursor)
        show_picture(chip, self.scene.theme, self.scene.conversation.link, attachment)
        return chip

    def _preview(self, attachment: Attachment) -> None:
        theme, conversation = self.scene.theme, self.scene.conversation
        dialog = preview(self.window(), theme, conversation.link, conversation.tasks, attachment, sent=True)
        self.scene.destroyed.connect(dialog.close)
        dialog.open()

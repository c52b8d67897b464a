"""The line above what another agent of the crew said, which must not pass for the user's words."""

from typing import Final

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QWidget

from longwatch.core.wording import one_line
from longwatch.ui.kit.controls import button, tooltip
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.row_view import RowView, Scene, column
from longwatch.ui.transcript.rows import SenderRow

_ICONS: Final = {"task": "flag", "message": "message-square", "report": "bot"}


class SenderLine(RowView[SenderRow]):
    def __init__(self, parent: QWidget, scene: Scene, row: SenderRow) -> None:
        super().__init__(parent, scene, row)
        sender, name = row.sender, one_line(row.sender.name, 40)
        words = sender.but(name=name).title
        # Qt has no setting for the gap after an icon.
        line = button(f" {words}", lambda: scene.chat_wanted.emit(sender.chat), "quiet")
        line.setObjectName("sender")
        line.setAccessibleName(words)
        line.setToolTip(tooltip(f"Open the chat of {name}"))
        line.setIcon(icon(scene.theme, _ICONS[sender.kind]))
        line.setIconSize(QSize(14, 14))
        line.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        column(self, top=4 * GRID).addWidget(line, alignment=Qt.AlignmentFlag.AlignLeft)

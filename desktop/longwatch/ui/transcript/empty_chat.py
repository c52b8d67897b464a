"""What a chat shows before its first message."""

from collections.abc import Callable
from typing import Final

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from longwatch.core.wording import one_line
from longwatch.ui.kit.controls import Line, button, column, label, row
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.theme import GRID, GUTTER, Theme
from longwatch.ui.shell.tab_options import Answerer

_FULL_HEIGHT: Final = 56 * GRID


class EmptyChat(QWidget):
    def __init__(self, theme: Theme, browse: Callable[[], None], suggest: Callable[[str], None]) -> None:
        super().__init__()
        self._glyph = Glyph(theme, "message-square", "accent", 8 * GRID)
        self._heading = Line(look="heading")
        self._about = label(wrap=True)
        self._about.setObjectName("about")
        self._about.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._about.setMaximumWidth(115 * GRID)
        self._browse = button("Choose a folder…", browse)
        self._explore = button("Explain this folder", lambda: suggest("Explain what is in this folder."))
        about = row()
        about.addStretch()
        about.addWidget(self._about, 1)
        about.addStretch()
        steps = row(margins=(0, 2 * GRID, 0, 0), spacing=2 * GRID)
        steps.addStretch()
        for step in (self._browse, self._explore, button("See the commands", lambda: suggest("/"))):
            steps.addWidget(step)
        steps.addStretch()
        parts = column(self, margins=(GUTTER, 0, GUTTER, 0), spacing=3 * GRID)
        parts.addStretch()
        parts.addWidget(self._glyph, 0, Qt.AlignmentFlag.AlignHCenter)
        parts.addWidget(self._heading, 0, Qt.AlignmentFlag.AlignHCenter)
        parts.addLayout(about)
        parts.addLayout(steps)
        parts.addStretch()

    def minimumSizeHint(self) -> QSize:
        """Allow any height, to make room for a composer that is full of files."""
        return QSize(super().minimumSizeHint().width(), 0)

    def heightForWidth(self, width: int) -> int:
        return 0

    def resizeEvent(self, event: QResizeEvent) -> None:
        for part in (self._glyph, self._about):
            part.setVisible(self.height() >= _FULL_HEIGHT)

    def show_folder_or_plugin(self, folder: str | None, answerer: Answerer | None) -> None:
        self._glyph.change("puzzle" if answerer else "message-square", "accent")
        self._heading.setText(answerer.title if answerer else "What shall we work on?")
        self._browse.setVisible(folder is None and not answerer)
        self._explore.setVisible(folder is not None and not answerer)
        if answerer:
            self._about.setText(f"{one_line(answerer.type.description, 400)}\n{answerer.standing}".strip())
            return
        where = f"in {one_line(folder, 60)}" if folder else "in a folder that you choose"
        self._about.setText(
            f"The agent can read and edit files {where}, run commands and call your MCP servers. "
            "You decide what it may do without asking."
        )

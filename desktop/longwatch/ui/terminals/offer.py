"""Above the composer: says that a draft is a command, and offers the sandbox for it."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QCheckBox, QWidget

from longwatch.core.terminals import Wanted
from longwatch.rpc.link import Link
from longwatch.ui.composer.editor import Editor
from longwatch.ui.kit.controls import Line, row, tooltip
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.theme import GRID, Theme


class Offer(QWidget):
    def __init__(self, theme: Theme, editor: Editor, link: Link) -> None:
        super().__init__()
        self.setObjectName("terminalOffer")
        self._editor, self._link = editor, link
        self._words = Line(look="muted")
        self._sandbox = QCheckBox("In the sandbox")
        self._sandbox.setObjectName("choice")
        self._sandbox.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._sandbox.setToolTip(tooltip("The same as starting with !!"))
        self._sandbox.clicked.connect(self._respell)
        parts = row(self, margins=(4 * GRID, 0, 3 * GRID, 0), spacing=2 * GRID)
        parts.addWidget(Glyph(theme, "terminal", size=14))
        parts.addWidget(self._words, 1)
        parts.addWidget(self._sandbox)

    def describe(self, wanted: Wanted) -> None:
        what = "Runs" if wanted.command else "Opens a shell"
        where = "in the sandbox" if wanted.sandboxed else self._link.placed("on this computer")
        self._words.setText(f"{what} {where}. The model does not see its output.")
        self._sandbox.setChecked(wanted.sandboxed)

    def _respell(self, sandboxed: bool) -> None:
        start = QTextCursor(self._editor.document())
        if sandboxed:
            start.insertText("!")
        else:
            start.deleteChar()
        self._editor.setFocus()

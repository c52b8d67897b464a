"""The chosen file: what became of it, and its diff."""

import asyncio
from typing import Final

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QWidget

from longwatch.core.changes import FileChange, Scope
from longwatch.rpc.link import Link
from longwatch.rpc.methods.changes import DiffChanges
from longwatch.ui.changes import words
from longwatch.ui.changes.diff_view import DiffView
from longwatch.ui.changes.words import Item
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.controls import Line, button, column, row, tooltip
from longwatch.ui.kit.layout import Text, stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, GUTTER, Theme

_KEY_REPEAT_SECONDS: Final = 0.1


class FilePane(QWidget):
    rewrite_wanted = Signal(str, object)

    def __init__(self, theme: Theme, link: Link) -> None:
        super().__init__()
        self._link = link
        self._scope = Scope()
        self._item: Item | None = None
        self._activity = Activity(theme)
        self._activity.setContentsMargins(4 * GRID, 2 * GRID, 4 * GRID, 2 * GRID)
        self._filling = Tasks(self, self._activity.fail)
        self._path = Line(look="strong", cut=Qt.TextElideMode.ElideMiddle)
        self._about, self._caution = Text(look="muted"), Text(look="attention")
        self.rewrite = button("", self._rewrite)
        self.diff = DiffView(theme)
        self._instead = Text(look="muted")
        self._instead.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._instead.setMargin(GUTTER)
        self._head = QFrame()
        self._head.setObjectName("changesBar")
        head = row(self._head, margins=(4 * GRID, 2 * GRID, 4 * GRID, 2 * GRID), spacing=3 * GRID)
        head.addLayout(stack(self._path, self._about, self._caution, gap=0), 1)
        head.addWidget(self.rewrite)
        parts = column(self)
        for part, stretch in ((self._head, 0), (self._activity, 0), (self.diff, 1), (self._instead, 1)):
            parts.addWidget(part, stretch)

    def show_item(self, scope: Scope, item: Item | None) -> None:
        scope = scope.but(paths=(item.path,) if item else ())
        # While a key is held, the runtime is not asked about each file that goes by.
        pause = _KEY_REPEAT_SECONDS if self._activity.busy else 0
        self._activity.cancel()
        if scope != self._scope:
            self._filling.cancel()
            self.diff.empty()
        self._scope, self._item = scope, item
        self._instead.put(instead := words.instead_of_lines(item) if item else "No file matches.")
        self.diff.setVisible(not instead)
        self._head.setVisible(item is not None)
        self.rewrite.setVisible(isinstance(item, FileChange))
        if item:
            self._path.setText(words.name(item.path))
            self._path.setToolTip(tooltip(words.name(item.path)))
            self._about.put(words.about(item))
            self._caution.put(words.caution(item))
            self.rewrite.setText(f"{self._direction.capitalize()} file…")
            if not instead:
                self._activity.run("Comparing…", self._fetch(item.path, pause))

    @property
    def _direction(self) -> words.Direction:
        return "redo" if isinstance(self._item, FileChange) and self._item.undone else "undo"

    def _rewrite(self) -> None:
        if isinstance(self._item, FileChange):
            self.rewrite_wanted.emit(self._direction, self._scope)

    async def _fetch(self, path: str, pause: float) -> None:
        await asyncio.sleep(pause)
        diff = await self._link.call(DiffChanges(scope=self._scope))
        self._filling.start_afresh("diff", self.diff.show_diff(path, diff))

"""The changed files, of which one is chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter

from longwatch.core.changes import FileChange
from longwatch.ui.changes import words
from longwatch.ui.changes.words import Item
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.painted_list import PaintedList, write


class FileList(PaintedList):
    moved = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__("Changed files", QFontMetrics(theme.small).height() + 3 * GRID)
        self.setObjectName("changedFiles")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._theme = theme
        self._items: Sequence[Item] = ()
        self.selectionModel().currentChanged.connect(self.moved)

    @property
    def item(self) -> Item | None:
        row = self.currentIndex().row()
        return self._items[row] if 0 <= row < len(self._items) else None

    def show_items(self, items: Sequence[Item]) -> None:
        """The chosen file stays chosen, wherever it now is."""
        path, self._items = self.item and self.item.path, items
        self.blockSignals(True)
        self.show_rows([_Row(self._theme, each, lambda: self.item) for each in items])
        self._go_to(next((row for row, each in enumerate(items) if each.path == path), 0))
        self.blockSignals(False)
        self.moved.emit()

    def step(self, by: int) -> None:
        self._go_to(min(max(self.currentIndex().row() + by, 0), len(self._items) - 1))

    def _go_to(self, row: int) -> None:
        if row != self.currentIndex().row():
            self.setCurrentIndex(self.model().index(row, 0))


@dataclass(frozen=True)
class _Row:
    theme: Theme
    item: Item
    chosen: Callable[[], Item | None]

    @property
    def told(self) -> str:
        item = self.item
        undone = "undone" * (isinstance(item, FileChange) and item.undone)
        return " · ".join(
            filter(None, (words.name(item.path), words.about(item), *words.counts([item]), undone))
        )

    def paint(self, painter: QPainter, area: QRect, *, hovered: bool, focused: bool) -> None:
        item, colours, small = self.item, self.theme.colours, self.theme.small
        fill = colours.selection if self.chosen() is item else colours.hover if hovered else "transparent"
        painter.setPen(QColor(colours.accent if focused else "transparent"))
        painter.setBrush(QColor(fill))
        painter.drawRoundedRect(area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
        line, badge = area.adjusted(2 * GRID, 0, -2 * GRID, 0), words.badge(item)
        (bold := QFont(self.theme.code)).setBold(True)
        write(painter, line, badge.letter, bold, vars(colours)[badge.token])
        line.adjust(4 * GRID + 2, 0, 0, 0)
        added, removed = words.counts([item])
        for text, colour in ((removed, colours.bad), (added, colours.good), (words.tag(item), colours.muted)):
            if text:
                line.adjust(0, 0, -write(painter, line, text, small, colour, right=True) - 6, 0)
        in_force = isinstance(item, FileChange) and not item.undone
        (font := QFont(small)).setStrikeOut(isinstance(item, FileChange) and item.undone)
        folder, _, name = words.name(item.path).rpartition("/")
        name = QFontMetrics(font).elidedText(name, Qt.TextElideMode.ElideMiddle, line.width())
        taken = write(painter, line, name, font, colours.text if in_force else colours.muted)
        if line.width() - taken > 8 * GRID:
            write(painter, line.adjusted(taken + 2 * GRID, 0, 0, 0), folder, small, colours.muted)

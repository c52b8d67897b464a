"""A layout that places widgets left to right and wraps them into lines."""

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtWidgets import QLayout, QLayoutItem, QWidget

from longwatch.ui.kit.theme import GRID


class FlowLayout(QLayout):
    def __init__(self, owner: QWidget, *, at_the_right: bool = False) -> None:
        super().__init__(owner)
        self._items: list[QLayoutItem] = []
        self._at_the_right = at_the_right
        self.setContentsMargins(0, 0, 0, 0)
        self.setSpacing(2 * GRID)

    def addItem(self, item: QLayoutItem) -> None:
        self._items.append(item)

    def count(self) -> int:
        return len(self._items)

    def itemAt(self, index: int) -> QLayoutItem | None:
        return self._items[index] if index < len(self._items) else None

    def takeAt(self, index: int) -> QLayoutItem | None:
        return self._items.pop(index) if index < len(self._items) else None

    def expandingDirections(self) -> Qt.Orientation:
        return Qt.Orientation(0)

    def hasHeightForWidth(self) -> bool:
        return True

    def heightForWidth(self, width: int) -> int:
        return max((place.bottom() + 1 for _, place in self._item_rects(width)), default=0)

    def sizeHint(self) -> QSize:
        return QSize(0, 0)

    def setGeometry(self, area: QRect) -> None:
        super().setGeometry(area)
        for item, place in self._item_rects(area.width()):
            item.setGeometry(place.translated(area.topLeft()))

    def _item_rects(self, width: int) -> list[tuple[QLayoutItem, QRect]]:
        lines: list[list[tuple[QLayoutItem, QRect]]] = []
        left = top = bottom = 0
        for item in (each for each in self._items if not each.isEmpty()):
            size = item.sizeHint().boundedTo(QSize(width, item.sizeHint().height()))
            if item.hasHeightForWidth():
                size.setHeight(item.heightForWidth(size.width()))
            if not lines or left + size.width() > width:
                lines.append([])
                left, top = 0, bottom
            lines[-1].append((item, QRect(QPoint(left, top), size)))
            left += size.width() + self.spacing()
            bottom = max(bottom, top + size.height() + self.spacing())
        return [
            (item, place.translated(width - line[-1][1].right() - 1 if self._at_the_right else 0, 0))
            for line in lines
            for item, place in line
        ]

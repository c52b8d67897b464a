"""The geometry of a workflow's graph: boxes on a grid, and the lines that run in the gaps between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Final

from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, QSize
from PySide6.QtGui import QPainterPath

from longwatch.ui.crews.plan import Arrow, Cell, Plan
from longwatch.ui.kit.theme import GRID

MARGIN: Final = 3 * GRID
COLUMN_GAP: Final = 9 * GRID
_ROW_GAP: Final = 3 * GRID
_LOOP: Final = 3 * GRID
"""How far below the boxes a line runs that takes work back."""
_CORNER: Final = 2 * GRID
_HEAD: Final = 4


@dataclass(frozen=True)
class Wires:
    plan: Plan
    box: QSize
    has_loops: bool

    @property
    def size(self) -> QSize:
        columns, rows = self.plan.extent
        last = self.place(Cell(columns - 1, rows - 1))
        return QSize(last.right() + 1 + MARGIN, last.bottom() + GRID + self.has_loops * _LOOP + 1)

    def place(self, cell: Cell) -> QRect:
        left = MARGIN + cell.column * (self.box.width() + COLUMN_GAP)
        top = GRID + cell.row * (self.box.height() + _ROW_GAP + self.has_loops * 2 * GRID)
        return QRect(left, top, self.box.width(), self.box.height())

    def forward(self, arrow: Arrow) -> QPainterPath:
        path = QPainterPath(self._side(arrow.cells[0], right=True))
        for before, after in pairwise(arrow.cells):
            start, end = self._side(before, right=True), self._side(after, right=False)
            middle = (start.x() + end.x()) / 2 - _HEAD / 2
            bends = QPointF(middle, start.y()), QPointF(middle, end.y())
            path.lineTo(start)
            if self._can_share_trunk(before.column):
                _go_round(path, [*bends, end])
            else:
                path.cubicTo(*bends, end - QPointF(_HEAD + 1, 0))
                path.lineTo(end)
        return _pointed(path, QPointF(1, 0))

    def back(self, judge: str, judged: str) -> QPainterPath:
        """From under one box to under the other."""
        origin, goal = (QRectF(self.place(self.plan.cells[name])) for name in (judge, judged))
        start, end = QPointF(origin.center().x(), origin.bottom()), QPointF(goal.center().x(), goal.bottom())
        down, gap = QPointF(0, _LOOP), goal.right() + 2 * GRID
        climb = [QPointF(gap, start.y()) + down, QPointF(gap, end.y()) + down] * (start.y() != end.y())
        _go_round(path := QPainterPath(start), [start + down, *climb, end + down, end])
        return path

    def back_head(self, judged: str) -> QPainterPath:
        goal = QRectF(self.place(self.plan.cells[judged]))
        return _pointed(QPainterPath(QPointF(goal.center().x(), goal.bottom() + 1)), QPointF(0, -1))

    def _side(self, cell: Cell, *, right: bool) -> QPointF:
        box = QRectF(self.place(cell))
        return QPointF(box.right() if right else box.left() - 1, box.center().y())

    def _can_share_trunk(self, column: int) -> bool:
        """Square corners would join lines that have nothing to do with each other, unless all meet all."""
        hops = (hop for arrow in self.plan.arrows for hop in pairwise(arrow.cells))
        rows = {(before.row, after.row) for before, after in hops if before.column == column}
        return len(rows) == len({before for before, _ in rows}) * len({after for _, after in rows})


def _go_round(path: QPainterPath, points: Sequence[QPointF]) -> None:
    """Through the points, with round corners."""
    for corner, following in pairwise(points):
        back, on = QLineF(corner, path.currentPosition()), QLineF(corner, following)
        if back.length() and on.length():
            radius = min(_CORNER, back.length(), on.length() / 2)
            path.lineTo(back.pointAt(radius / back.length()))
            path.quadTo(corner, on.pointAt(radius / on.length()))
    path.lineTo(points[-1])


def _pointed(path: QPainterPath, heading: QPointF) -> QPainterPath:
    tip, across = path.currentPosition(), QPointF(heading.y(), heading.x())
    path.moveTo(tip - (heading + across) * _HEAD)
    path.lineTo(tip)
    path.lineTo(tip - (heading - across) * _HEAD)
    return path

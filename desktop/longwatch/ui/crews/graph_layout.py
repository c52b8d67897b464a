"""The geometry of a workflow's graph: boxes on a grid, and the lines that run in the gaps between them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Final, NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, QSize
from PySide6.QtGui import QPainterPath

from longwatch.core.workflows import WorkflowStep
from longwatch.ui.kit.theme import GRID


class Cell(NamedTuple):
    column: int
    row: int


class Arrow(NamedTuple):
    source: str
    target: str
    cells: tuple[Cell, ...]
    """One in each column on its way. No step is in those between its ends."""


class GridLayout(NamedTuple):
    cells: dict[str, Cell]
    arrows: list[Arrow]

    @property
    def extent(self) -> Cell:
        """How many columns and rows it takes."""
        taken = [*self.cells.values(), *(cell for arrow in self.arrows for cell in arrow.cells)]
        return Cell(max(cell.column for cell in taken) + 1, max(cell.row for cell in taken) + 1)


def lay_out_steps(steps: Sequence[WorkflowStep]) -> GridLayout:
    """A step is right of all that it needs, and as level with them as there is room for."""
    needs, columns = _nearest_needs(steps), _columns(steps)
    reach = {need: columns[name] for name in sorted(needs, key=columns.__getitem__) for need in needs[name]}
    # A step has a row in its own column, and a lane in each further one that its arrows cross.
    rows: dict[tuple[str, int], int] = {}
    for column in range(max(columns.values()) + 1):
        wishes = {
            name: min((rows[need, column - 1] for need in needs[name]), default=0)
            for name in needs
            if columns[name] == column
        }
        wishes |= {name: rows[name, column - 1] for name in reach if columns[name] < column < reach[name]}
        free = 0
        for name in sorted(wishes, key=wishes.__getitem__):
            rows[name, column] = max(wishes[name], free)
            free = rows[name, column] + 1
    cells = {name: Cell(column, rows[name, column]) for name, column in columns.items()}
    arrows = [
        Arrow(
            need,
            name,
            (*(Cell(at, rows[need, at]) for at in range(columns[need], columns[name])), cells[name]),
        )
        for name in needs
        for need in needs[name]
    ]
    return GridLayout(cells, arrows)


def workflow_outline(steps: Sequence[WorkflowStep]) -> str:
    """Such as `code + manual → check`."""
    stages = defaultdict[int, list[str]](list)
    for name, column in _columns(steps).items():
        stages[column].append(name)
    return " → ".join(" + ".join(names) for names in stages.values())


def _columns(steps: Sequence[WorkflowStep]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for step in steps:
        columns[step.name] = max((columns[need] + 1 for need in step.needs), default=0)
    return columns


def _nearest_needs(steps: Sequence[WorkflowStep]) -> dict[str, list[str]]:
    """Without those that follow from the others, whose arrows would say nothing."""
    before: dict[str, set[str]] = {}
    nearest: dict[str, list[str]] = {}
    for step in steps:
        implied = {name for need in step.needs for name in before[need]}
        before[step.name] = implied | {*step.needs}
        nearest[step.name] = [need for need in dict.fromkeys(step.needs) if need not in implied]
    return nearest


MARGIN: Final = 3 * GRID
COLUMN_GAP: Final = 9 * GRID
_ROW_GAP: Final = 3 * GRID
_LOOP: Final = 3 * GRID
"""How far below the boxes a line runs that takes work back."""
_CORNER: Final = 2 * GRID
_HEAD: Final = 4


@dataclass(frozen=True)
class GraphGeometry:
    plan: GridLayout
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

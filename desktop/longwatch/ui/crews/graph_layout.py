"""Lays out a workflow's graph: the grid cell of each step, and the lines in the gaps between them."""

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
    """The cell that the arrow crosses in each column. Only the first and the last hold a step."""


class GridLayout(NamedTuple):
    cells: dict[str, Cell]
    arrows: list[Arrow]

    @property
    def extent(self) -> Cell:
        """The number of columns and rows."""
        taken = [*self.cells.values(), *(cell for arrow in self.arrows for cell in arrow.cells)]
        return Cell(max(cell.column for cell in taken) + 1, max(cell.row for cell in taken) + 1)


def lay_out_steps(steps: Sequence[WorkflowStep]) -> GridLayout:
    """Place each step to the right of all that it needs, and as level with them as room allows."""
    needs, columns = _direct_needs(steps), _assign_columns(steps)
    reach = {need: columns[name] for name in sorted(needs, key=columns.__getitem__) for need in needs[name]}
    # A step has a row in its own column, and a lane in each further one that its arrows cross.
    rows: dict[tuple[str, int], int] = {}
    for column in range(max(columns.values()) + 1):
        wanted = {
            name: min((rows[need, column - 1] for need in needs[name]), default=0)
            for name in needs
            if columns[name] == column
        }
        wanted |= {name: rows[name, column - 1] for name in reach if columns[name] < column < reach[name]}
        free = 0
        for name in sorted(wanted, key=wanted.__getitem__):
            rows[name, column] = max(wanted[name], free)
            free = rows[name, column] + 1
    cells = {name: Cell(column, rows[name, column]) for name, column in columns.items()}
    arrows = [
        Arrow(need, name, (*(Cell(at, rows[need, at]) for at in range(columns[need], cell.column)), cell))
        for name, cell in cells.items()
        for need in needs[name]
    ]
    return GridLayout(cells, arrows)


def workflow_outline(steps: Sequence[WorkflowStep]) -> str:
    """Return the steps on one line, such as `code + manual → check`."""
    stages = defaultdict[int, list[str]](list)
    for name, column in _assign_columns(steps).items():
        stages[column].append(name)
    return " → ".join(" + ".join(names) for names in stages.values())


def _assign_columns(steps: Sequence[WorkflowStep]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for step in steps:
        columns[step.name] = max((columns[need] + 1 for need in step.needs), default=0)
    return columns


def _direct_needs(steps: Sequence[WorkflowStep]) -> dict[str, list[str]]:
    """Return each step's needs, without those implied by the others, which need no arrow."""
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
"""The distance below the boxes of a line that sends work back."""
_CORNER: Final = 2 * GRID
_HEAD: Final = 4


@dataclass(frozen=True)
class GraphGeometry:
    """Turns a grid layout into the rectangles of the steps and the paths of the arrows."""

    plan: GridLayout
    box: QSize
    has_loops: bool

    @property
    def size(self) -> QSize:
        columns, rows = self.plan.extent
        last = self.cell_rect(Cell(columns - 1, rows - 1))
        return QSize(last.right() + 1 + MARGIN, last.bottom() + GRID + self.has_loops * _LOOP + 1)

    def cell_rect(self, cell: Cell) -> QRect:
        left = MARGIN + cell.column * (self.box.width() + COLUMN_GAP)
        top = GRID + cell.row * (self.box.height() + _ROW_GAP + self.has_loops * 2 * GRID)
        return QRect(left, top, self.box.width(), self.box.height())

    def arrow_path(self, arrow: Arrow) -> QPainterPath:
        path = QPainterPath(self._side_midpoint(arrow.cells[0], right=True))
        for before, after in pairwise(arrow.cells):
            start, end = self._side_midpoint(before, right=True), self._side_midpoint(after, right=False)
            middle = (start.x() + end.x()) / 2 - _HEAD / 2
            bends = QPointF(middle, start.y()), QPointF(middle, end.y())
            path.lineTo(start)
            if self._can_share_vertical_line(before.column):
                _add_rounded_line(path, [*bends, end])
            else:
                path.cubicTo(*bends, end - QPointF(_HEAD + 1, 0))
                path.lineTo(end)
        return _add_arrowhead(path, QPointF(1, 0))

    def loop_path(self, judge: str, judged: str) -> QPainterPath:
        """Return the line from under a verifying step back to under the step that it verifies."""
        origin, goal = (QRectF(self.cell_rect(self.plan.cells[name])) for name in (judge, judged))
        start, end = QPointF(origin.center().x(), origin.bottom()), QPointF(goal.center().x(), goal.bottom())
        down, gap = QPointF(0, _LOOP), goal.right() + 2 * GRID
        climb = [QPointF(gap, start.y()) + down, QPointF(gap, end.y()) + down] * (start.y() != end.y())
        _add_rounded_line(path := QPainterPath(start), [start + down, *climb, end + down, end])
        return path

    def loop_arrowhead(self, judged: str) -> QPainterPath:
        goal = QRectF(self.cell_rect(self.plan.cells[judged]))
        return _add_arrowhead(QPainterPath(QPointF(goal.center().x(), goal.bottom() + 1)), QPointF(0, -1))

    def _side_midpoint(self, cell: Cell, *, right: bool) -> QPointF:
        box = QRectF(self.cell_rect(cell))
        return QPointF(box.right() if right else box.left() - 1, box.center().y())

    def _can_share_vertical_line(self, column: int) -> bool:
        """Whether every arrow's source here feeds every target. Otherwise square corners would mislead."""
        hops = (hop for arrow in self.plan.arrows for hop in pairwise(arrow.cells))
        rows = {(before.row, after.row) for before, after in hops if before.column == column}
        return len(rows) == len({before for before, _ in rows}) * len({after for _, after in rows})


def _add_rounded_line(path: QPainterPath, points: Sequence[QPointF]) -> None:
    for corner, following in pairwise(points):
        back, on = QLineF(corner, path.currentPosition()), QLineF(corner, following)
        if back.length() and on.length():
            radius = min(_CORNER, back.length(), on.length() / 2)
            path.lineTo(back.pointAt(radius / back.length()))
            path.quadTo(corner, on.pointAt(radius / on.length()))
    path.lineTo(points[-1])


def _add_arrowhead(path: QPainterPath, heading: QPointF) -> QPainterPath:
    tip, across = path.currentPosition(), QPointF(heading.y(), heading.x())
    path.moveTo(tip - (heading + across) * _HEAD)
    path.lineTo(tip)
    path.lineTo(tip - (heading - across) * _HEAD)
    return path

"""Where a workflow's steps and arrows go on a grid. No widget is here."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from longwatch.core.workflows import WorkflowStep


class Cell(NamedTuple):
    column: int
    row: int


class Arrow(NamedTuple):
    source: str
    target: str
    cells: tuple[Cell, ...]
    """One in each column on its way. No step is in those between its ends."""


class Plan(NamedTuple):
    cells: dict[str, Cell]
    arrows: list[Arrow]

    @property
    def extent(self) -> Cell:
        """How many columns and rows it takes."""
        taken = [*self.cells.values(), *(cell for arrow in self.arrows for cell in arrow.cells)]
        return Cell(max(cell.column for cell in taken) + 1, max(cell.row for cell in taken) + 1)


def plan_of(steps: Sequence[WorkflowStep]) -> Plan:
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
    return Plan(cells, arrows)


def outline(steps: Sequence[WorkflowStep]) -> str:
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

"""A workflow's steps as a graph, from left to right."""

from collections.abc import Mapping, Sequence
from typing import Final

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from longwatch.ui.crews.plan import Cell, plan_of
from longwatch.ui.crews.step_facts import StepFacts
from longwatch.ui.crews.step_node import StepNode
from longwatch.ui.crews.wires import COLUMN_GAP, MARGIN, Wires
from longwatch.ui.kit.theme import GRID, Theme

_NARROWEST: Final = 37 * GRID
_USUAL: Final = 48 * GRID
_WIDEST: Final = 64 * GRID
_MOVES: Final[Mapping[int, Cell]] = {
    Qt.Key.Key_Left: Cell(-1, 0),
    Qt.Key.Key_Right: Cell(1, 0),
    Qt.Key.Key_Up: Cell(0, -1),
    Qt.Key.Key_Down: Cell(0, 1),
}


class Graph(QScrollArea):
    """Tab stops at one step, and the arrows reach the rest."""

    opened = Signal(str)
    retry_wanted = Signal(str)

    def __init__(self, theme: Theme, steps: Sequence[StepFacts]) -> None:
        super().__init__()
        self.setObjectName("graph")
        self.setAccessibleName("Steps of the workflow")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
        self._canvas = _Canvas(theme, steps)
        self.nodes = self._canvas.nodes
        self._most_height = 0
        self._current = self.nodes[steps[0].step.name]
        self.setWidget(self._canvas)
        for node in self.nodes.values():
            node.opened.connect(self.opened)
            node.retry_wanted.connect(self.retry_wanted)
        self._rest_on(self._current)
        self.show_steps(steps)

    def show_steps(self, steps: Sequence[StepFacts]) -> None:
        """It follows the work, unless the user is busy in it."""
        for facts in steps:
            self.nodes[facts.step.name].show_facts(facts)
        self._canvas.update()
        active = (each for state in ("failed", "working") for each in steps if each.step.state == state)
        node = self.nodes[first.step.name] if (first := next(active, None)) else self._current
        if node is not self._current and not (
            self.underMouse() or self.isAncestorOf(self.window().focusWidget())
        ):
            self._rest_on(node)

    def fit(self, most_height: int) -> None:
        self._most_height = most_height
        columns, bar = self._canvas.wires.plan.extent.column, self.verticalScrollBar().sizeHint().width()
        room = self.width() - bar * (self._canvas.height() > most_height) - 2 * MARGIN + COLUMN_GAP
        wanted = min(max(_USUAL, *(node.wanted_width() for node in self.nodes.values())), _WIDEST)
        fitting = room // columns - COLUMN_GAP
        # If it has to scroll anyway, there is nothing to gain from narrow boxes.
        self._canvas.arrange(min(fitting, wanted) if fitting >= _NARROWEST else wanted - 4 * GRID)
        self.setFixedHeight(min(self._canvas.height() + bar * (fitting < _NARROWEST), most_height))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.fit(self._most_height)
        super().resizeEvent(event)
        self._rest_on(self._current)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.verticalScrollBar().maximum():
            super().wheelEvent(event)
        else:
            QApplication.sendEvent(self.horizontalScrollBar(), event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (move := _MOVES.get(event.key())) is None:
            event.ignore()
            return
        cells = self._canvas.wires.plan.cells
        here = cells[self._current.facts.step.name]
        ahead = {
            name: abs(cell.row - here.row)
            for name, cell in cells.items()
            if cell.column == here.column + move.column
            and (move.column or (cell.row - here.row) * move.row > 0)
        }
        if ahead:
            self._rest_on(self.nodes[min(ahead, key=ahead.__getitem__)])
            self._current.setFocus()

    def _rest_on(self, node: StepNode) -> None:
        self._current.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._current = node
        node.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFocusProxy(node)
        self.ensureWidgetVisible(node, node.width() + COLUMN_GAP, 2 * MARGIN)


class _Canvas(QWidget):
    def __init__(self, theme: Theme, steps: Sequence[StepFacts]) -> None:
        super().__init__()
        self.setObjectName("graph")
        self._theme = theme
        self.nodes = {facts.step.name: StepNode(self, theme, facts) for facts in steps}
        self._loops = [(facts.step.name, judged) for facts in steps for judged in facts.step.verifies]
        self.wires = Wires(plan_of([facts.step for facts in steps]), QSize(), bool(self._loops))
        self.arrange(_USUAL)

    def arrange(self, width: int) -> None:
        box = QSize(width, 2 * self.fontMetrics().height() + 5 * GRID)
        if box == self.wires.box:
            return
        self.wires = wires = Wires(self.wires.plan, box, self.wires.has_loops)
        self._paths = [(arrow, wires.forward(arrow)) for arrow in wires.plan.arrows]
        for name, node in self.nodes.items():
            node.setGeometry(wires.place(wires.plan.cells[name]))
        self.setFixedSize(wires.size)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._theme.colours
        faint = QColor(colours.muted if self._theme.dark else colours.line).darker(
            190 if self._theme.dark else 115
        )
        steps = {name: node.facts.step for name, node in self.nodes.items()}
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            # Where lines share a stretch, the one that carries a result is on top.
            for arrow, path in sorted(self._paths, key=lambda each: steps[each[0].source].state == "done"):
                _stroke(
                    painter, path, QColor(colours.muted) if steps[arrow.source].state == "done" else faint
                )
            for judge, judged in self._loops:
                used = steps[judge].returns or steps[judge].state == "objecting"
                colour = QColor(colours.attention) if used else faint
                _stroke(painter, self.wires.back(judge, judged), colour, Qt.PenStyle.DashLine)
                _stroke(painter, self.wires.back_head(judged), colour)


def _stroke(
    painter: QPainter, path: QPainterPath, colour: QColor, style: Qt.PenStyle = Qt.PenStyle.SolidLine
) -> None:
    painter.strokePath(path, QPen(colour, 1.5, style, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin))

"""Draws a workflow's steps as a graph, from left to right."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QFrame, QScrollArea, QWidget

from longwatch.core import wording
from longwatch.core.crews import Crew, latest_run_by_chat
from longwatch.core.runs import Run, Status
from longwatch.core.workflows import Flow, StepState
from longwatch.ui.crews.graph_layout import COLUMN_GAP, MARGIN, Cell, GraphGeometry, lay_out_steps
from longwatch.ui.crews.labels import worker_status
from longwatch.ui.kit.controls import Line, has_focus_within, label, restyle, tab_button, tooltip
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, beside, stack
from longwatch.ui.kit.painted_list import INDENT, MARK_SIZE, OPENING_KEYS
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.run_marks import Mark, format_elapsed, mark_of

_MARKS: Final[Mapping[str, Mark]] = {
    "waiting": Mark("circle", "muted", "Waiting"),
    "working": Mark("bullet", "accent", "Working"),
    "objecting": Mark("undo-2", "attention", "Sends it back"),
    "done": Mark("circle-check", "good", "Done"),
    "failed": Mark("circle-x", "bad", "Failed"),
}
_NOT_REACHED: Final = Mark("circle", "muted", "Not reached")


@dataclass(frozen=True)
class StepSummary:
    step: StepState
    mark: Mark
    status: str
    round: str
    """Such as `2/3`, once its work was sent back or it sent work back."""
    chat: str | None
    """The chat of the step's worker."""

    @property
    def accessible_text(self) -> str:
        step = self.step
        lines = [
            f"{step.role}: {wording.one_line(step.task, 300)}",
            self.status,
            self.round and f"Round {self.round.replace('/', ' of ')}",
            step.needs and f"Needs {', '.join(step.needs)}",
            step.verifies and f"Verifies {', '.join(step.verifies)}",
            wording.gist(step.detail, 600),
        ]
        return "\n".join(line for line in lines if line)


def summarise_steps(crew: Crew, flow: Flow) -> list[StepSummary]:
    chats, latest = {run.id: run.chat for run in crew.runs}, latest_run_by_chat(crew.runs)
    return [
        _summarise_step(crew.lead, flow, step, latest.get(chats.get(step.run or "", "")))
        for step in flow.steps
    ]


def _summarise_step(lead: Run, flow: Flow, step: StepState, worker: Run | None) -> StepSummary:
    mark = _NOT_REACHED if step.state == "waiting" and lead.has_ended else _MARKS[step.state]
    status = mark.meaning
    if worker and step.state == "working" and not worker.has_ended:
        mark, status = mark_of(worker), worker_status(worker)
    elif worker and step.state == "failed" and worker.status is Status.STOPPED:
        mark = mark_of(worker)
        status = mark.meaning
    elif worker and worker.ended_at and step.state == "done":
        status = f"{status} · {format_elapsed(worker.ended_at - worker.started_at)}"
    judges = (each for each in flow.steps if each.returns and (each is step or step.name in each.verifies))
    judge = max(judges, key=lambda each: each.returns, default=None)
    count = f"{judge.returns + 1}/{judge.max_returns + 1}" if judge else ""
    return StepSummary(step, mark, status, count, worker.chat if worker else None)


_SIDE: Final = 2 * GRID


class StepNode(QFrame):
    def __init__(
        self, theme: Theme, summary: StepSummary, navigator: Navigator, retry: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.setObjectName("step")
        self.summary, self._navigator, name = summary, navigator, summary.step.name
        self._mark, self._name = Glyph(theme, "circle", size=MARK_SIZE), Line(name, "strong")
        self._role, self._status = label(summary.step.role, "muted"), Line(look="muted")
        self._round = label(look="attention")
        self.retry = tab_button("Retry", lambda: retry(name))
        self.retry.setAccessibleName(f"Retry {name}")
        head = beside(self._mark, Stretch(self._name), self._role, gap=INDENT - MARK_SIZE)
        foot = beside(Stretch(self._status), self._round, self.retry, gap=GRID, margins=(INDENT, 0, 0, 0))
        self.setLayout(stack(Stretch(head), Stretch(foot), gap=0, margins=(_SIDE, GRID, _SIDE, GRID)))
        self._draw()

    def wanted_width(self) -> int:
        self.ensurePolished()
        return self._name.sizeHint().width() + self._role.sizeHint().width() + INDENT + 3 * _SIDE + 2

    def show_summary(self, summary: StepSummary) -> None:
        if summary != self.summary:
            self.summary = summary
            self._draw()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._role.setVisible(self.wanted_width() <= self.width() and self._role.text() != self._name.text())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._open_worker_chat()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.hasFocus() and event.key() in OPENING_KEYS:
            self._open_worker_chat()
        else:
            super().keyPressEvent(event)

    def _open_worker_chat(self) -> None:
        if self.summary.chat:
            self._navigator.open_chat(self.summary.chat)

    def _draw(self) -> None:
        summary, failed = self.summary, self.summary.step.state == "failed"
        self._mark.set_icon(summary.mark.icon, summary.mark.token)
        self._status.setText(summary.status)
        self._round.setText(f"round {summary.round}")
        self._round.setVisible(bool(summary.round) and not failed)
        if self.retry.hasFocus() and not failed:
            self.setFocus()
        self.retry.setVisible(failed)
        restyle(self, "waiting" if summary.step.state == "waiting" else summary.mark.token)
        self.setCursor(Qt.CursorShape.PointingHandCursor if summary.chat else Qt.CursorShape.ArrowCursor)
        self.setAccessibleName(f"{summary.step.name} · {summary.mark.meaning}")
        self.setAccessibleDescription(summary.accessible_text)
        self.setToolTip(tooltip(f"{summary.step.name}\n{summary.accessible_text}"))


_NARROWEST: Final = 37 * GRID
_USUAL: Final = 48 * GRID
_WIDEST: Final = 64 * GRID
_MOVES: Final[Mapping[int, Cell]] = {
    Qt.Key.Key_Left: Cell(-1, 0),
    Qt.Key.Key_Right: Cell(1, 0),
    Qt.Key.Key_Up: Cell(0, -1),
    Qt.Key.Key_Down: Cell(0, 1),
}


class WorkflowGraph(QScrollArea):
    """The scrolling graph. Tab stops at one step, and the arrow keys reach the rest."""

    def __init__(
        self, theme: Theme, steps: Sequence[StepSummary], navigator: Navigator, retry: Callable[[str], None]
    ) -> None:
        """`retry` is called with the name of a failed step."""
        super().__init__()
        self.setObjectName("graph")
        self.setAccessibleName("Steps of the workflow")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
        self.nodes = {summary.step.name: StepNode(theme, summary, navigator, retry) for summary in steps}
        self._canvas = _Canvas(theme, self.nodes)
        self._most_height = 0
        self._current = self.nodes[steps[0].step.name]
        self.setWidget(self._canvas)
        self._make_current(self._current)
        self.show_steps(steps)

    def show_steps(self, steps: Sequence[StepSummary]) -> None:
        """Update the steps and scroll to the active one, unless the pointer or the focus is in the graph."""
        for summary in steps:
            self.nodes[summary.step.name].show_summary(summary)
        self._canvas.update()
        active = (each for state in ("failed", "working") for each in steps if each.step.state == state)
        node = self.nodes[first.step.name] if (first := next(active, None)) else self._current
        if node is not self._current and not (self.underMouse() or has_focus_within(self)):
            self._make_current(node)

    def fit_within(self, most_height: int) -> None:
        self._most_height = most_height
        columns, bar = self._canvas.shape.plan.extent.column, self.verticalScrollBar().sizeHint().width()
        room = self.width() - bar * (self._canvas.height() > most_height) - 2 * MARGIN + COLUMN_GAP
        wanted = min(max(_USUAL, *(node.wanted_width() for node in self.nodes.values())), _WIDEST)
        fitting = room // columns - COLUMN_GAP
        # If it has to scroll anyway, there is nothing to gain from narrow boxes.
        self._canvas.set_node_width(min(fitting, wanted) if fitting >= _NARROWEST else wanted - 4 * GRID)
        self.setFixedHeight(min(self._canvas.height() + bar * (fitting < _NARROWEST), most_height))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.fit_within(self._most_height)
        super().resizeEvent(event)
        self._make_current(self._current)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.verticalScrollBar().maximum():
            super().wheelEvent(event)
        else:
            QApplication.sendEvent(self.horizontalScrollBar(), event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (move := _MOVES.get(event.key())) is None:
            event.ignore()
            return
        cells = self._canvas.shape.plan.cells
        here = cells[self._current.summary.step.name]
        ahead = {
            name: abs(cell.row - here.row)
            for name, cell in cells.items()
            if cell.column == here.column + move.column
            and (move.column or (cell.row - here.row) * move.row > 0)
        }
        if ahead:
            self._make_current(self.nodes[min(ahead, key=ahead.__getitem__)])
            self._current.setFocus()

    def _make_current(self, node: StepNode) -> None:
        """Scroll to `node` and make it the graph's only tab stop."""
        self._current.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._current = node
        node.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFocusProxy(node)
        self.ensureWidgetVisible(node, node.width() + COLUMN_GAP, 2 * MARGIN)


class _Canvas(QWidget):
    def __init__(self, theme: Theme, nodes: Mapping[str, StepNode]) -> None:
        super().__init__()
        self.setObjectName("graph")
        self._theme, self.nodes = theme, nodes
        for node in nodes.values():
            node.setParent(self)
        steps = [node.summary.step for node in nodes.values()]
        self._loops = [(step.name, judged) for step in steps for judged in step.verifies]
        self.shape = GraphGeometry(lay_out_steps(steps), QSize(), bool(self._loops))
        self.set_node_width(_USUAL)

    def set_node_width(self, width: int) -> None:
        box = QSize(width, 2 * self.fontMetrics().height() + 5 * GRID)
        if box == self.shape.box:
            return
        self.shape = shape = GraphGeometry(self.shape.plan, box, self.shape.has_loops)
        self._paths = [(arrow, shape.arrow_path(arrow)) for arrow in shape.plan.arrows]
        for name, node in self.nodes.items():
            node.setGeometry(shape.cell_rect(shape.plan.cells[name]))
        self.setFixedSize(shape.size)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._theme.colours
        faint = QColor(colours.muted).darker(190) if self._theme.dark else QColor(colours.line).darker(115)
        steps = {name: node.summary.step for name, node in self.nodes.items()}
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            # Where lines share a stretch, the one that carries a result is on top.
            for arrow, path in sorted(self._paths, key=lambda each: steps[each[0].source].state == "done"):
                is_done = steps[arrow.source].state == "done"
                _draw_path(painter, path, QColor(colours.muted) if is_done else faint)
            for judge, judged in self._loops:
                used = steps[judge].returns or steps[judge].state == "objecting"
                colour = QColor(colours.attention) if used else faint
                _draw_path(painter, self.shape.loop_path(judge, judged), colour, Qt.PenStyle.DashLine)
                _draw_path(painter, self.shape.loop_arrowhead(judged), colour)


def _draw_path(
    painter: QPainter, path: QPainterPath, colour: QColor, style: Qt.PenStyle = Qt.PenStyle.SolidLine
) -> None:
    painter.strokePath(path, QPen(colour, 1.5, style, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin))

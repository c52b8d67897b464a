"""The strip above a lead's transcript: its workflow, its workers, their messages and their health."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from typing import Final

from PySide6.QtCore import QEvent, QObject, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QFrame, QWidget

from longwatch.core import wording
from longwatch.core.crews import Crew, health_of, in_words, latest_runs, work_in_words, workers_in_words
from longwatch.core.workers import WorkerState
from longwatch.core.workflows import Flow
from longwatch.ui.crews.graph import Graph
from longwatch.ui.crews.rows import CrewRow
from longwatch.ui.crews.step_facts import steps_of
from longwatch.ui.crews.words import diagnosis_of, nested
from longwatch.ui.kit.controls import Line, button, column, label, literal, row, set_tab_order, tooltip
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.cards import MARK
from longwatch.ui.runs.painted_list import PaintedList
from longwatch.ui.shell.run_marks import NEEDS_YOU, mark_of

_GRAPHS_SHARE: Final = 0.36
_LISTS_SHARE: Final = 0.24
_TICK_MS: Final = 1000


class Part(StrEnum):
    STEPS = "Steps"
    WORKERS = "Workers"
    MESSAGES = "Messages"


class CrewStrip(QFrame):
    """For one crew. A workflow's begins unfolded."""

    chat_wanted = Signal(str)
    retry_wanted = Signal(str, str)
    """With the run and the step."""

    def __init__(self, window: QWidget, theme: Theme, crew: Crew, now: Callable[[], float]) -> None:
        super().__init__()
        self.setObjectName("timeline")
        self._window, self._theme, self.crew, self._now = window, theme, crew, now
        flow = crew.lead.workflow
        self._part = Part.STEPS if flow else Part.WORKERS
        self._rows: Sequence[CrewRow] = ()
        self._row_height = QFontMetrics(theme.small).height() + 2 * GRID
        self._fold = button(
            f"Workflow {wording.one_line(flow.name, 24)}" if flow else "Crew", self._draw, "quiet"
        )
        self._mark, self._standing = Glyph(theme, "bullet", size=MARK), Line(look="muted")
        self._parts = {part: button(part, partial(self._choose, part), "quiet") for part in Part}
        self._graph = Graph(theme, steps_of(crew, flow)) if flow else None
        self._list = PaintedList("Crew", self._row_height)
        self._trouble, self._health = Line(look="bad"), label(look="muted", wrap=True)
        self._tick = QTimer(self, singleShot=True, interval=_TICK_MS)
        self._lay_out()
        self._tick.timeout.connect(self._draw)
        self._list.chosen.connect(lambda index: self.chat_wanted.emit(self._rows[index].chat))
        if self._graph:
            self._graph.opened.connect(self.chat_wanted)
            self._graph.retry_wanted.connect(lambda step: self.retry_wanted.emit(self.crew.lead.id, step))
        window.installEventFilter(self)

    def show_crew(self, crew: Crew) -> None:
        self.crew = crew
        self._draw()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Show):
            self._draw()
        return False

    def _choose(self, part: Part) -> None:
        self._part = part
        self._fold.setChecked(True)
        self._draw()

    def _draw(self) -> None:
        crew, lead, unfolded = self.crew, self.crew.lead, self._fold.isChecked()
        health = health_of(lead, crew.runs, len(crew.messages), self._now())
        mark = NEEDS_YOU if WorkerState.NEEDS_YOU in health.workers else mark_of(lead)
        self._fold.setIcon(icon(self._theme, "chevron-down" if unfolded else "chevron-right"))
        self._mark.change(mark.icon, mark.token)
        self._standing.setText(
            f"{mark.meaning} · {lead.workflow.standing if lead.workflow else workers_in_words(health)}"
        )
        counts = {Part.STEPS: "", Part.WORKERS: "", Part.MESSAGES: f" · {len(crew.messages):,}"}
        for part, control in self._parts.items():
            control.setText(literal(part + counts[part]))
            control.setChecked(unfolded and part is self._part)
        self._parts[Part.MESSAGES].setVisible(bool(crew.messages))
        if lead.workflow:
            self._health.setText(diagnosis_of(lead) or in_words(health))
        else:
            self._health.setText(work_in_words(health))
        self._health.setVisible(unfolded)
        self._draw_graph(lead.workflow, shown=unfolded and self._part is Part.STEPS)
        self._draw_list(shown=unfolded and self._part is not Part.STEPS)
        if unfolded and not lead.ended and not self.isHidden():
            self._tick.start()

    def _draw_graph(self, flow: Flow | None, *, shown: bool) -> None:
        # Once it has ended, the transcript says why.
        failed = flow.being("failed") if flow and shown and not self.crew.lead.ended else []
        causes = [f"{step.name} failed: {wording.gist(step.detail, 300)}" for step in failed]
        self._trouble.setText(" ".join(causes))
        self._trouble.setToolTip(tooltip("\n".join(causes)))
        self._trouble.setVisible(bool(causes))
        if flow and self._graph:
            self._graph.setVisible(shown)
            self._graph.fit(int(self._window.height() * _GRAPHS_SHARE))
            self._graph.show_steps(steps_of(self.crew, flow))

    def _draw_list(self, *, shown: bool) -> None:
        self._list.setVisible(shown)
        if not shown:
            return
        if self._part is Part.MESSAGES:
            self._rows = [CrewRow.of_letter(self._theme, each) for each in reversed(self.crew.messages)]
        else:
            latest = latest_runs(self.crew.runs)
            depths = {run.chat: depth for run, depth in nested(self.crew.runs)}
            self._rows = [
                CrewRow.of_worker(self._theme, self.crew, latest[chat], depth)
                for chat, depth in depths.items()
            ]
        most = int(self._window.height() * _LISTS_SHARE) // self._row_height
        self._list.show_rows(self._rows)
        self._list.setFixedHeight(min(len(self._rows), most) * self._row_height)

    def _lay_out(self) -> None:
        self._fold.setObjectName("fold")
        self._fold.setIconSize(QSize(12, 12))
        head = row(margins=(0, 0, 3 * GRID, 0), spacing=GRID)
        head.addWidget(self._fold)
        head.addSpacing(GRID)
        head.addWidget(self._mark)
        head.addWidget(self._standing, 1)
        for control in self._parts.values():
            control.setObjectName("part")
            head.addWidget(control)
        for control in (self._fold, *self._parts.values()):
            control.setCheckable(True)
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._fold.setChecked(self._graph is not None)
        parts = column(self, margins=(0, GRID, 0, GRID), spacing=GRID)
        head.insertSpacing(0, 2 * GRID)
        parts.addLayout(head)
        for part in filter(None, (self._graph, self._list, self._trouble, self._health)):
            parts.addWidget(part)
        for line in (self._trouble, self._health):
            line.setContentsMargins(3 * GRID, 0, 3 * GRID, GRID)
        self._parts[Part.STEPS].setVisible(self._graph is not None)
        nodes = self._graph.nodes.values() if self._graph else ()
        set_tab_order(
            [
                self._fold,
                *self._parts.values(),
                *(stop for node in nodes for stop in (node, node.retry)),
                self._list,
            ]
        )

"""The strip above a lead's transcript: its workflow, its workers, their messages and their health."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Final, Self

from PySide6.QtCore import QEvent, QObject, QRect, QTimer
from PySide6.QtGui import QFontMetrics, QPainter
from PySide6.QtWidgets import QFrame

from longwatch.core import crews, wording
from longwatch.core.crews import Crew, Letter
from longwatch.core.runs import Run
from longwatch.core.workers import WorkerState
from longwatch.core.workflows import Flow
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.crews.labels import short_gist, worker_status, worker_tokens
from longwatch.ui.crews.workflow_graph import WorkflowGraph, summarise_steps
from longwatch.ui.kit.buttons import fold_button
from longwatch.ui.kit.controls import Line, label, literal, set_tab_order, tab_button, tooltip
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.layout import Stretch, beside, stack
from longwatch.ui.kit.painted_list import (
    INDENT,
    MARK_SIZE,
    PaintedList,
    paint_row_background,
    paint_status_icon,
    paint_text,
)
from longwatch.ui.kit.theme import GRID, Theme, bold_font
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.run_marks import NEEDS_YOU, Mark, diagnosis_text, format_clock, mark_of
from longwatch.ui.shell.state import runs_with_depth

_TITLE_CHARACTERS: Final = 44


@dataclass(frozen=True)
class CrewRow:
    """A row for a worker, or for a message between workers."""

    theme: Theme
    chat: str
    """The chat that a click opens."""
    mark: Mark
    title: str
    text: str
    aside: str
    depth: int = 0

    @classmethod
    def for_worker(cls, theme: Theme, crew: Crew, run: Run, depth: int) -> Self:
        title = wording.one_line(run.title, _TITLE_CHARACTERS)
        return cls(theme, run.chat, mark_of(run), title, worker_status(run), worker_tokens(crew, run), depth)

    @classmethod
    def for_message(cls, theme: Theme, letter: Letter) -> Self:
        mark, title = Mark("message-square", "muted", "Message"), f"{letter.sender.name} → {letter.to}"
        return cls(theme, letter.sender.chat, mark, title, short_gist(letter.text), format_clock(letter.at))

    @property
    def accessible_text(self) -> str:
        return " · ".join(filter(None, (self.title, self.text, self.aside)))

    def paint(self, painter: QPainter, area: QRect, *, hovered: bool, focused: bool) -> None:
        colours, font = self.theme.colours, self.theme.small
        paint_row_background(painter, area, self.theme, hovered=hovered, focused=focused)
        line = area.adjusted(3 * GRID + self.depth * INDENT, 0, -2 * GRID, 0)
        paint_status_icon(painter, line, self.mark.icon, vars(colours)[self.mark.token])
        taken = paint_text(painter, line, self.aside, font, colours.muted, right=True)
        line.adjust(INDENT, 0, -taken - 3 * GRID, 0)
        taken = paint_text(painter, line, self.title, bold_font(font, 1), colours.text)
        line.adjust(taken + 3 * GRID, 0, 0, 0)
        paint_text(painter, line, self.text, font, colours.muted)


_GRAPHS_SHARE: Final = 0.36
_LISTS_SHARE: Final = 0.24
_TICK_MS: Final = 1000


class StripTab(StrEnum):
    STEPS = "Steps"
    WORKERS = "Workers"
    MESSAGES = "Messages"


class CrewStrip(QFrame):
    """Shows one crew. It starts unfolded for a workflow."""

    def __init__(
        self, frame: Frame, link: Link, crew: Crew, navigator: Navigator, retry: Callable[[str], None]
    ) -> None:
        """`retry` is called with the name of a failed step."""
        super().__init__()
        self.setObjectName("timeline")
        self._window, self._theme, self.crew, self._now = frame, frame.theme, crew, link.now
        theme, flow = frame.theme, crew.lead.workflow
        self._tab = StripTab.STEPS if flow else StripTab.WORKERS
        self._rows: Sequence[CrewRow] = ()
        self._row_height = QFontMetrics(theme.small).height() + 2 * GRID
        heading = f"Workflow {wording.one_line(flow.name, 24)}" if flow else "Crew"
        self._fold = fold_button(heading, self._draw)
        self._mark, self._status = Glyph(theme, "bullet", size=MARK_SIZE), Line(look="muted")
        self._tab_buttons = {tab: tab_button(tab, partial(self._show_tab, tab), "quiet") for tab in StripTab}
        self._graph = WorkflowGraph(theme, summarise_steps(crew, flow), navigator, retry) if flow else None
        self._list = PaintedList("Crew", self._row_height)
        self._failures, self._health = Line(look="bad"), label(look="muted", wrap=True)
        self._tick = QTimer(self, singleShot=True, interval=_TICK_MS)
        self._lay_out()
        self._tick.timeout.connect(self._draw)
        self._list.chosen.connect(lambda index: navigator.open_chat(self._rows[index].chat))
        frame.installEventFilter(self)

    def show_crew(self, crew: Crew) -> None:
        self.crew = crew
        self._draw()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Show):
            self._draw()
        return False

    def _show_tab(self, tab: StripTab) -> None:
        self._tab = tab
        self._fold.setChecked(True)
        self._draw()

    def _draw(self) -> None:
        crew, lead, unfolded = self.crew, self.crew.lead, self._fold.isChecked()
        health = crews.crew_health(lead, crew.runs, len(crew.messages), self._now())
        mark = NEEDS_YOU if WorkerState.NEEDS_YOU in health.workers else mark_of(lead)
        self._fold.setIcon(icon(self._theme, "chevron-down" if unfolded else "chevron-right"))
        self._mark.set_icon(mark.icon, mark.token)
        count = f" · {len(crew.messages):,}"
        for part, control in self._tab_buttons.items():
            control.setText(literal(part + count * (part is StripTab.MESSAGES)))
            control.setChecked(unfolded and part is self._tab)
        self._tab_buttons[StripTab.MESSAGES].setVisible(bool(crew.messages))
        if lead.workflow:
            self._status.setText(f"{mark.meaning} · {lead.workflow.progress_text}")
            self._health.setText(diagnosis_text(lead) or crews.describe_crew(health))
        else:
            self._status.setText(f"{mark.meaning} · {crews.describe_workers(health)}")
            self._health.setText(crews.describe_crew_usage(health))
        self._health.setVisible(unfolded)
        self._draw_graph(lead.workflow, shown=unfolded and self._tab is StripTab.STEPS)
        self._draw_list(shown=unfolded and self._tab is not StripTab.STEPS)
        if unfolded and not lead.has_ended and not self.isHidden():
            self._tick.start()

    def _draw_graph(self, flow: Flow | None, *, shown: bool) -> None:
        # Once the workflow has ended, the transcript explains its failed steps instead.
        failed = flow.steps_in("failed") if flow and shown and not self.crew.lead.has_ended else []
        causes = [f"{step.name} failed: {wording.gist(step.detail, 300)}" for step in failed]
        self._failures.setText(" ".join(causes))
        self._failures.setToolTip(tooltip("\n".join(causes)))
        self._failures.setVisible(bool(causes))
        if flow and self._graph:
            self._graph.setVisible(shown)
            self._graph.fit_within(int(self._window.height() * _GRAPHS_SHARE))
            self._graph.show_steps(summarise_steps(self.crew, flow))

    def _draw_list(self, *, shown: bool) -> None:
        self._list.setVisible(shown)
        if not shown:
            return
        if self._tab is StripTab.MESSAGES:
            self._rows = [CrewRow.for_message(self._theme, each) for each in reversed(self.crew.messages)]
        else:
            latest = crews.latest_run_by_chat(self.crew.runs)
            depths = {run.chat: depth for run, depth in runs_with_depth(self.crew.runs)}
            self._rows = [
                CrewRow.for_worker(self._theme, self.crew, latest[chat], depth)
                for chat, depth in depths.items()
            ]
        most = int(self._window.height() * _LISTS_SHARE) // self._row_height
        self._list.show_rows(self._rows)
        self._list.setFixedHeight(min(len(self._rows), most) * self._row_height)

    def _lay_out(self) -> None:
        for control in self._tab_buttons.values():
            control.setObjectName("part")
            control.setCheckable(True)
        self._fold.setChecked(self._graph is not None)
        head = beside(self._fold, self._mark, Stretch(self._status), *self._tab_buttons.values(), gap=GRID)
        head.setContentsMargins(0, 0, 3 * GRID, 0)
        head.insertSpacing(1, GRID)
        head.insertSpacing(0, 2 * GRID)
        parts = filter(None, (self._graph, self._list, self._failures, self._health))
        self.setLayout(stack(head, *parts, gap=GRID, margins=(0, GRID, 0, GRID)))
        for line in (self._failures, self._health):
            line.setContentsMargins(3 * GRID, 0, 3 * GRID, GRID)
        self._tab_buttons[StripTab.STEPS].setVisible(self._graph is not None)
        nodes = self._graph.nodes.values() if self._graph else ()
        in_graph = (stop for node in nodes for stop in (node, node.retry))
        set_tab_order([self._fold, *self._tab_buttons.values(), *in_graph, self._list])

"""The strip above a transcript that lists one run's steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Final

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QFontMetrics, QHideEvent, QPainter, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame

from longwatch.core import wording
from longwatch.core.messages import CallStatus
from longwatch.core.runs import Run
from longwatch.core.timeline import Step, StepKind
from longwatch.rpc.methods.runs import GetRun, GetTimeline
from longwatch.ui.kit.buttons import fold_button
from longwatch.ui.kit.controls import Line, icon_button, tooltip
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
from longwatch.ui.kit.refetch import Refetch
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.card_content import card_content
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.run_marks import Mark, format_clock
from longwatch.ui.shell.state import State

_MARKS: Final[Mapping[StepKind, Mark]] = {
    "model": Mark("brain", "muted", "Model"),
    "tool": Mark("wrench", "muted", "Tool"),
    "prompt": Mark("circle-question-mark", "attention", "Prompt"),
    "retry": Mark("rotate-cw", "attention", "Retry"),
    "iteration": Mark("repeat", "accent", "Iteration"),
    "compaction": Mark("fold-vertical", "muted", "Summary"),
    "suspension": Mark("circle-pause", "attention", "Suspension"),
}


@dataclass(frozen=True)
class TimelineRow:
    theme: Theme
    step: Step
    live_mark: Mark | None = None

    @property
    def accessible_text(self) -> str:
        parts = (self._label, self.step.problem, self._usage_text, self._duration_text)
        return " · ".join(filter(None, parts))

    def paint(self, painter: QPainter, area: QRect, *, hovered: bool, focused: bool) -> None:
        step, colours, font = self.step, self.theme.colours, self.theme.small
        paint_row_background(painter, area, self.theme, hovered=hovered, focused=focused)
        line, digit = area.adjusted(2 * GRID, 0, -2 * GRID, 0), QFontMetrics(font).horizontalAdvance("0")
        if not self.live_mark:
            paint_text(painter, line, format_clock(step.at), font, colours.muted)
        line.adjust(8 * digit, 0, 0, 0)
        mark = self.live_mark or _MARKS[step.kind]
        alarm = colours.attention if step.problem == CallStatus.UNKNOWN.words else colours.bad
        paint_status_icon(painter, line, mark.icon, alarm if step.problem else vars(colours)[mark.token])
        paint_text(painter, line, self._duration_text, font, colours.muted, right=True)
        line.adjust(INDENT, 0, -9 * digit, 0)
        for text, colour in ((self._usage_text, colours.muted), (step.problem, alarm)):
            if text:
                line.adjust(0, 0, -paint_text(painter, line, text, font, colour, right=True) - 2 * GRID, 0)
        paint_text(painter, line, self._label, font, colours.text)

    @property
    def _label(self) -> str:
        prefix = {"suspension": "Suspended. ", "retry": "Tried again. "}.get(self.step.kind, "")
        return prefix + wording.one_line(self.step.label, 400)

    @property
    def _usage_text(self) -> str:
        usage = self.step.usage
        if not (usage and usage.tokens):
            return ""
        cost = "" if usage.cost is None else f" · {_format_step_cost(usage.cost)}"
        return wording.tokens(usage.tokens) + cost

    @property
    def _duration_text(self) -> str:
        if self.live_mark:
            return "now"
        return "" if self.step.seconds is None else wording.duration(self.step.seconds)


def _format_step_cost(dollars: float) -> str:
    """Format a cost with three decimals, since most steps cost a few cents or less."""
    return f"${dollars:.3f}" if 0.0005 <= dollars < 1 else wording.cost(dollars)


_SHARE_OF_WINDOW: Final = 0.24


class Timeline(QFrame):
    def __init__(
        self, frame: Frame, state: State, navigator: Navigator, run: Run, close: Callable[[], None]
    ) -> None:
        super().__init__()
        self.setObjectName("timeline")
        self._theme, self._state, self._navigator, self._run = frame.theme, state, navigator, run
        self._steps: tuple[Step, ...] = ()
        self._at_end = True
        self._refetch = Refetch(Tasks(self, frame.composer.show_error), self._fetch_and_show_steps)
        self._row_height = QFontMetrics(frame.theme.small).height() + 2 * GRID
        self._fold = fold_button("Timeline", self._draw)
        self._mark, self._totals = Glyph(frame.theme, "bullet", size=MARK_SIZE), Line(look="muted")
        self.list = PaintedList("Steps", self._row_height)
        self._lay_out(close)
        self.list.chosen.connect(self._show_step_in_transcript)
        self.list.verticalScrollBar().valueChanged.connect(self._remember_if_at_end)
        self.list.verticalScrollBar().rangeChanged.connect(self._scroll_to_newest_if_at_end)
        state.runs_changed.connect(self._on_runs_changed)
        state.finished_changed.connect(self._refetch_if_shown)

    def show_run(self, run: Run) -> None:
        if run.id != self._run.id:
            self._steps = ()
        self._run = run
        self._draw()
        self._refetch.restart()

    def unfold(self) -> None:
        self._fold.setChecked(True)
        self._draw()

    def showEvent(self, event: QShowEvent) -> None:
        self._refetch.restart()

    def hideEvent(self, event: QHideEvent) -> None:
        self._refetch.cancel()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_height()

    def _on_runs_changed(self) -> None:
        run = self._state.runs.get(self._run.id)
        if run and run.version > self._run.version and self.isVisible():
            self._run = run
            self._refetch.schedule()

    def _refetch_if_shown(self) -> None:
        """Fetch again after a reconnection, since the run may have ended meanwhile."""
        if self.isVisible():
            self._refetch.schedule()

    async def _fetch_and_show_steps(self) -> None:
        link, run = self._state.link, self._run.id
        self._steps, self._run = await link.call(GetTimeline(run=run)), await link.call(GetRun(run=run))
        self._draw()

    def _draw(self) -> None:
        run, content = self._run, card_content(self._state, self._run, self._state.link.now())
        totals = (content.mark.meaning, wording.count(len(self._steps), "step"), content.time, content.spent)
        self._totals.setText(" · ".join(filter(None, (*totals, content.notes))))
        self._totals.setToolTip(tooltip(content.accessible_text))
        self._mark.set_icon(content.mark.icon, content.mark.token)
        rows = [TimelineRow(self._theme, step) for step in self._steps]
        if run.is_live:
            doing = Step(kind="model", label=content.warning or content.detail, number=0, at=0, seconds=None)
            rows.append(TimelineRow(self._theme, doing, content.mark))
        self._fold.setIcon(icon(self._theme, "chevron-down" if self._fold.isChecked() else "chevron-right"))
        self.list.setVisible(self._fold.isChecked() and bool(rows))
        self.list.show_rows(rows)
        self._fit_height()

    def _remember_if_at_end(self, value: int) -> None:
        self._at_end = value == self.list.verticalScrollBar().maximum()

    def _scroll_to_newest_if_at_end(self, _least: int, most: int) -> None:
        if self._at_end or not most:
            self._at_end = True
            self.list.verticalScrollBar().setValue(most)

    def _fit_height(self) -> None:
        most = int(self.window().height() * _SHARE_OF_WINDOW) // self._row_height
        self.list.setFixedHeight(min(self.list.model().rowCount(), most) * self._row_height)

    def _show_step_in_transcript(self, index: int) -> None:
        if self._steps:
            self._navigator.show_event(self._steps[min(index, len(self._steps) - 1)].number)

    def _lay_out(self, on_close: Callable[[], None]) -> None:
        self._fold.setChecked(True)
        close = icon_button(icon(self._theme, "x"), "Close the timeline", on_close)
        close.setIconSize(QSize(12, 12))
        close.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        head = beside(self._fold, self._mark, Stretch(self._totals), close, gap=GRID)
        head.setContentsMargins(0, 0, 3 * GRID, 0)
        head.insertSpacing(1, GRID)
        self.setLayout(stack(head, self.list, gap=0, margins=(2 * GRID, GRID, 0, GRID)))

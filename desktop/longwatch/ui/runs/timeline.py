"""The strip above a transcript that lists one run's steps."""

from collections.abc import Callable
from typing import Final

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics, QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame

from longwatch.core import wording
from longwatch.core.runs import Run
from longwatch.core.timeline import Step
from longwatch.rpc.methods.runs import GetRun, GetTimeline
from longwatch.ui.kit.controls import Line, button, column, icon_button, row, tooltip
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.cards import MARK
from longwatch.ui.runs.facts import describe
from longwatch.ui.runs.painted_list import PaintedList
from longwatch.ui.runs.refetch import Refetch
from longwatch.ui.runs.steps import StepRow
from longwatch.ui.shell.state import State

_SHARE_OF_WINDOW: Final = 0.24


class Timeline(QFrame):
    step_chosen = Signal(int)
    """With the number of its event."""
    dismissed = Signal()

    def __init__(self, theme: Theme, state: State, run: Run, show_error: Callable[[str], None]) -> None:
        super().__init__()
        self.setObjectName("timeline")
        self._theme, self._state, self._run = theme, state, run
        self._steps: tuple[Step, ...] = ()
        self._following = True
        self._refetch = Refetch(Tasks(self, show_error), self._fetch)
        self._row_height = QFontMetrics(theme.small).height() + 2 * GRID
        self._fold = button("Timeline", self._draw, "quiet")
        self._mark, self._totals = Glyph(theme, "bullet", size=MARK), Line(look="muted")
        self.list = PaintedList("Steps", self._row_height)
        self._lay_out()
        self.list.chosen.connect(self._choose)
        self.list.verticalScrollBar().valueChanged.connect(self._note_position)
        self.list.verticalScrollBar().rangeChanged.connect(self._keep_up)
        state.runs_changed.connect(self._follow)
        state.finished_changed.connect(self._refetch_if_shown)

    def show_run(self, run: Run) -> None:
        if run.id != self._run.id:
            self._steps = ()
        self._run = run
        self._draw()
        self._refetch.now()

    def unfold(self) -> None:
        self._fold.setChecked(True)
        self._draw()

    def showEvent(self, event: QShowEvent) -> None:
        self._refetch.now()

    def hideEvent(self, event: QHideEvent) -> None:
        self._refetch.cancel()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _follow(self) -> None:
        run = self._state.runs.get(self._run.id)
        if run and run.version > self._run.version and self.isVisible():
            self._run = run
            self._refetch.soon()

    def _refetch_if_shown(self) -> None:
        """The run may have ended while there was no connection."""
        if self.isVisible():
            self._refetch.soon()

    async def _fetch(self) -> None:
        link, run = self._state.link, self._run.id
        self._steps, self._run = await link.call(GetTimeline(run=run)), await link.call(GetRun(run=run))
        self._draw()

    def _draw(self) -> None:
        run, facts = self._run, describe(self._state, self._run, self._state.link.now())
        totals = (facts.mark.meaning, wording.count(len(self._steps), "step"), facts.time, facts.spent)
        self._totals.setText(" · ".join(filter(None, (*totals, facts.notes))))
        self._totals.setToolTip(tooltip(facts.told))
        self._mark.change(facts.mark.icon, facts.mark.token)
        rows = [StepRow(self._theme, step) for step in self._steps]
        if run.live:
            doing = Step(kind="model", label=facts.warning or facts.detail, number=0, at=0, seconds=None)
            rows.append(StepRow(self._theme, doing, facts.mark))
        self._fold.setIcon(icon(self._theme, "chevron-down" if self._fold.isChecked() else "chevron-right"))
        self.list.setVisible(self._fold.isChecked() and bool(rows))
        self.list.show_rows(rows)
        self._fit()

    def _note_position(self, value: int) -> None:
        self._following = value == self.list.verticalScrollBar().maximum()

    def _keep_up(self, _least: int, most: int) -> None:
        """The list follows the newest step only while it is at its end."""
        if self._following or not most:
            self._following = True
            self.list.verticalScrollBar().setValue(most)

    def _fit(self) -> None:
        most = int(self.window().height() * _SHARE_OF_WINDOW) // self._row_height
        self.list.setFixedHeight(min(self.list.model().rowCount(), most) * self._row_height)

    def _choose(self, index: int) -> None:
        if self._steps:
            self.step_chosen.emit(self._steps[min(index, len(self._steps) - 1)].number)

    def _lay_out(self) -> None:
        self._fold.setObjectName("fold")
        self._fold.setCheckable(True)
        self._fold.setChecked(True)
        self._fold.setIconSize(QSize(12, 12))
        close = icon_button(icon(self._theme, "x"), "Close the timeline", self.dismissed.emit)
        close.setIconSize(QSize(12, 12))
        for control in (self._fold, close):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        head = row(margins=(0, 0, 3 * GRID, 0), spacing=GRID)
        head.addWidget(self._fold)
        head.addSpacing(GRID)
        head.addWidget(self._mark)
        head.addWidget(self._totals, 1)
        head.addWidget(close)
        parts = column(self, margins=(2 * GRID, GRID, 0, GRID))
        parts.addLayout(head)
        parts.addWidget(self.list)

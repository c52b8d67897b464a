"""The Runs panel: open prompts, and the live, suspended and finished runs."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Final

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from longwatch.core.changes import Scope
from longwatch.core.sandbox import Restart
from longwatch.rpc.methods import runs as rpc
from longwatch.rpc.methods.sandbox import CancelRestart
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.buttons import fold_button
from longwatch.ui.kit.controls import column, label, set_tab_order, tab_button, tooltip
from longwatch.ui.kit.dialogs import confirm
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import Stretch, beside, boxed
from longwatch.ui.kit.refetch import Refetch
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.card_content import (
    CardAction,
    CardContent,
    ImageBuild,
    PanelSection,
    group_by_section,
    totals_text,
)
from longwatch.ui.runs.cards import CardSections, SectionItem
from longwatch.ui.runs.sandbox_work import SandboxWork
from longwatch.ui.shell.actions import Actions
from longwatch.ui.shell.frame import HEADER_HEIGHT, Placeholder
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window_memory import WindowMemory

if TYPE_CHECKING:
    from longwatch.ui.runs.finished_list import FinishedRuns

_GATHER_MS: Final = 50
_TICK_MS: Final = 1000
_REQUESTS: Final[dict[CardAction, type[rpc.StopRun | rpc.SuspendRun | rpc.ResumeRun]]] = {
    CardAction.SUSPEND: rpc.SuspendRun,
    CardAction.RESUME: rpc.ResumeRun,
    CardAction.STOP: rpc.StopRun,
}
_NOTHING_RUNS: Final = (
    "Nothing is running. Send a message, or start a task, a loop or a workflow with New run. "
    "Runs go on when you close the window."
)


class RunsPanel(QWidget):
    escape_pressed = Signal()

    def __init__(
        self,
        theme: Theme,
        state: State,
        memory: WindowMemory,
        actions: Actions,
        navigator: Navigator,
        show_error: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._theme, self._state, self._navigator, self._show_error = theme, state, navigator, show_error
        self._tasks = Tasks(self, show_error)
        self._totals_refetch = Refetch(self._tasks, self._fetch_and_show_totals)
        self._sandbox_work = SandboxWork(state, memory)
        self._finished_count = 0
        self.finished: FinishedRuns | None = None
        self._filter = QLineEdit(placeholderText="Filter by title, kind or status")
        self._empty = label(look="muted", wrap=True)
        self._sections = CardSections(theme, state, self._perform_action, self._resume_all, self._refresh)
        self._fold = fold_button("", self._refresh)
        self._clear = tab_button(
            "Clear finished", lambda: self._tasks.start(self._confirm_and_clear_finished()), "quiet"
        )
        self._parts = column(self)
        self._below = column(margins=(3 * GRID, 0, 0, 0))
        self._summary = label(look="muted", wrap=True)
        self._refresh_timer = QTimer(self, singleShot=True)
        self._lay_out(actions)
        self._refresh_timer.timeout.connect(self._refresh)
        self._filter.textChanged.connect(self._on_filter_changed)
        for signal in (state.runs_changed, state.prompts_changed, state.chats_changed, state.link_changed):
            signal.connect(self._schedule_refresh)
        state.sandboxes_changed.connect(self._schedule_refresh)
        for signal in (state.runs_changed, state.prompts_changed, state.finished_changed):
            signal.connect(self._schedule_totals_fetch)

    def show_and_focus_filter(self) -> None:
        self._filter.show()
        self._filter.setFocus()
        self._filter.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """On Esc, close the filter and leave the panel."""
        if event.key() == Qt.Key.Key_Escape:
            self.escape_pressed.emit()
            self._filter.clear()
            self._filter.hide()
        else:
            super().keyPressEvent(event)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()
        self._totals_refetch.restart()

    def hideEvent(self, event: QHideEvent) -> None:
        self._refresh_timer.stop()
        self._totals_refetch.cancel()

    @property
    def _query(self) -> str:
        return self._filter.text().strip()

    def _schedule_refresh(self) -> None:
        """Refresh after a short wait, so that the several notices of one step are drawn once."""
        if self.isVisible() and not 0 <= self._refresh_timer.remainingTime() <= _GATHER_MS:
            self._refresh_timer.start(_GATHER_MS)

    def _refresh(self) -> None:
        state, now = self._state, self._state.link.now()
        work = [] if self._query else self._sandbox_work.visible_items(now)
        members: dict[PanelSection, Sequence[SectionItem]] = {
            **group_by_section(state, self._query),
            PanelSection.SANDBOX: work,
        }
        self._sections.show_items(members, now)
        self._sections.setVisible(any(members.values()))
        self._empty.setText("No live or suspended run matches." if self._query else _NOTHING_RUNS)
        self._empty.setVisible(self._sections.isHidden() and state.settings is not None)
        self._update_finished_section()
        ages = any(run.is_live for run in state.runs.values())
        ages |= any(not each.run for each in state.prompts.values())
        if (ages or work) and state.link.state is LinkState.CONNECTED:
            self._refresh_timer.start(_TICK_MS)

    def _update_finished_section(self) -> None:
        unfolded = self._fold.isChecked() and self._finished_count > 0
        if unfolded and not self.finished:
            self.finished = self._make_finished_list()
        if self.finished:
            self.finished.setVisible(unfolded)
        # Unfolded, the finished runs get half of the room at least. Folded, they get what is left.
        self._parts.setStretchFactor(self._below, int(unfolded))
        matches = f"{self.finished.count_text} of " if unfolded and self._query and self.finished else ""
        self._fold.setText(f"Finished · {matches}{self._finished_count:,}")
        self._fold.setIcon(icon(self._theme, "chevron-down" if unfolded else "chevron-right"))
        self._fold.setVisible(self._finished_count > 0)
        self._clear.setVisible(unfolded and not self._query)

    def _make_finished_list(self) -> "FinishedRuns":
        from longwatch.ui.runs.finished_list import FinishedRuns

        finished = FinishedRuns(self._theme, self._state, self._perform_action, self._show_error)
        finished.set_query(self._query)
        finished.changed.connect(self._schedule_refresh)
        self._below.insertWidget(0, finished, 1)
        set_tab_order([self._fold, self._clear, finished])
        return finished

    def _on_filter_changed(self) -> None:
        if self.finished:
            self.finished.set_query(self._query)
        if self._query:
            self._fold.setChecked(True)
        self._schedule_refresh()

    def _schedule_totals_fetch(self) -> None:
        if self.isVisible():
            self._totals_refetch.schedule()

    async def _fetch_and_show_totals(self) -> None:
        health = await self._state.link.call(rpc.GetHealth())
        self._summary.setText(text := totals_text(health, self._state))
        self._summary.setVisible(bool(text))
        self._finished_count = health.finished
        self._update_finished_section()

    def _perform_action(self, action: CardAction, content: CardContent) -> None:
        if content.work:
            opens_log = action is CardAction.OPEN and CardAction.LOG in content.actions
            self._perform_sandbox_action(CardAction.LOG if opens_log else action, content.work)
        elif action is CardAction.REVIEW or content.run is None:
            self._navigator.review_prompt(content.prompt)
        elif action is CardAction.OPEN:
            self._navigator.open_run(content.run)
        elif action is CardAction.STEER:
            self._navigator.open_chat(content.run.chat)
        elif action is CardAction.AGAIN and content.run.terminal:
            self._navigator.rerun_terminal(content.run)
        elif action is CardAction.CHANGES:
            self._navigator.open_changes("review", Scope(chat=content.run.chat, run=content.run.id))
        elif action is CardAction.AGAIN:
            self._navigator.open_run(content.run)  # With its chat open, the run's prompts open by themselves.
            self._tasks.start(self._state.link.call(rpc.RunAgain(run=content.run.id)))
        elif action in (CardAction.LIMITS, CardAction.RAISE):
            self._navigator.edit_limits(content.run.id)
        else:
            self._tasks.start(self._state.link.call(_REQUESTS[action](run=content.run.id)))

    def _perform_sandbox_action(self, action: CardAction, work: Restart | ImageBuild) -> None:
        if action is CardAction.LOG:
            self._navigator.show_build_log(work.folder)
        elif action is CardAction.CANCEL:
            self._tasks.start(self._state.link.call(CancelRestart(restart=work.id)))
        elif action is CardAction.DISMISS:
            self._sandbox_work.dismiss(work.id)
            self._schedule_refresh()

    def _resume_all(self) -> None:
        self._tasks.start(self._state.link.call(rpc.ResumeAll()))

    async def _confirm_and_clear_finished(self) -> None:
        text = "They leave this panel. No chat is deleted, and the totals still count them."
        if await confirm(self.window(), "Clear the finished runs?", text, "Clear"):
            await self._state.link.call(rpc.ClearFinished())

    def _make_header(self, actions: Actions) -> QWidget:
        new = tab_button("New run", actions["run.new"].trigger, "quiet")
        new.setObjectName("link")
        new.setIcon(icon(self._theme, "plus", "accent"))
        new.setIconSize(QSize(12, 12))
        new.setToolTip(tooltip(f"Start a task, a loop, a workflow or a schedule ({actions.keys('run.new')})"))
        title, search = Stretch(label("Runs", "strong")), actions.button("view.filter", "list-filter")
        header = Placeholder("header")
        header.setFixedHeight(HEADER_HEIGHT)
        header.append_widget(boxed(beside(title, search, new, gap=GRID, margins=(4 * GRID, 0, 3 * GRID, 0))))
        return header

    def _lay_out(self, actions: Actions) -> None:
        self._filter.hide()
        self._filter.setObjectName("filter")
        self._filter.setAccessibleName("Filter runs")
        self._empty.setContentsMargins(4 * GRID, 3 * GRID, 4 * GRID, 0)
        self._fold.setLayoutDirection(Qt.LayoutDirection.RightToLeft)
        self._clear.setObjectName("link")
        self._summary.setObjectName("health")
        self._summary.setToolTip(tooltip("All runs so far, with those that were cleared"))
        self._summary.hide()
        heading = beside(self._fold, None, self._clear, gap=0, margins=(9, GRID, 3 * GRID, 2))
        self._below.addStretch()
        parts = self._parts
        for part in (self._make_header(actions), self._filter, self._empty):
            parts.addWidget(part)
        parts.addWidget(self._sections, 1)
        parts.addLayout(heading)
        parts.addLayout(self._below)
        parts.addWidget(self._summary)

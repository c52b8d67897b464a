"""Chooses the crew strip of each open chat: that of its latest run, or of the run that was opened."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from longwatch.core.crews import Letter
from longwatch.core.runs import Run
from longwatch.rpc.methods.crews import RetryStep
from longwatch.ui.crews.tracker import CrewTracker
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tabs import Tabs

if TYPE_CHECKING:
    from longwatch.ui.crews.strip import CrewStrip


class CrewStrips(QObject):
    def __init__(self, frame: Frame, state: State, tabs: Tabs, navigator: Navigator) -> None:
        super().__init__(frame)
        self._frame, self._state, self._tabs, self._navigator = frame, state, tabs, navigator
        self._tasks = Tasks(self, frame.composer.show_error)
        self._searches = Tasks(self, lambda _: None)
        self._trackers: dict[str, CrewTracker] = {}
        self._strips: dict[str, CrewStrip] = {}
        self._searched: set[str] = set()
        """The chats whose latest crew has been looked for. The two dicts above are by chat too."""
        tabs.changed.connect(self._on_tabs_changed)
        state.finished_changed.connect(self._refetch_all)
        state.run_began.connect(self._track_or_drop_crew)
        state.runs_changed.connect(self._pass_runs_to_trackers)
        state.letter_received.connect(self._pass_message_to_trackers)

    def open(self, run: Run) -> None:
        """Show this run's crew in its chat, in place of any other. A worker's run is ignored."""
        known = self._trackers.get(run.chat)
        if run.assignment or (known and known.run == run.id):
            return
        self._drop_crew(run.chat)
        self._searched.add(run.chat)
        self._trackers[run.chat] = tracker = CrewTracker(self, self._state.link, run.id)
        tracker.changed.connect(self._show_current_strip)
        tracker.merge_runs(self._state.runs)

    def _has_tab(self, chat: str) -> bool:
        return any(tab.chat == chat for tab in self._tabs.all)

    def _track_or_drop_crew(self, run: Run) -> None:
        """Track the run's crew, or drop the chat's old crew if the run belongs to none."""
        lead = self._state.runs.get(run.parent or "") if run.assignment else run
        if lead and lead.kind not in ("command", "terminal", "compaction") and self._has_tab(lead.chat):
            if run.workflow or run.assignment:
                self.open(lead)
            else:
                self._drop_crew(run.chat)

    def _on_tabs_changed(self) -> None:
        """Drop the crews of closed tabs, look up the current chat's crew once, and show its strip."""
        for chat in [each for each in self._searched if not self._has_tab(each)]:
            self._drop_crew(chat)
            self._searched.remove(chat)
        chat = self._tabs.current.chat
        if chat in self._state.chats and chat not in self._searched:
            self._searched.add(chat)
            self._searches.start(self._track_latest_crew(chat))
        self._show_current_strip()

    async def _track_latest_crew(self, chat: str) -> None:
        turn = self._state.turn_of(chat)
        leads = (each.worker.lead for each in self._state.chats.values() if each.worker)
        if (turn and turn.workflow) or chat in leads:
            run = await self._state.latest_run(chat)
            if chat not in self._trackers and self._has_tab(chat):
                self.open(run)

    def _refetch_all(self) -> None:
        """Fetch every crew again, since anything may have happened while there was no connection."""
        for tracker in self._trackers.values():
            tracker.refetch.schedule()
        self._searched &= self._trackers.keys()
        self._on_tabs_changed()

    def _pass_runs_to_trackers(self) -> None:
        for tracker in self._trackers.values():
            tracker.merge_runs(self._state.runs)

    def _pass_message_to_trackers(self, letter: Letter) -> None:
        for tracker in self._trackers.values():
            tracker.add_message(letter)

    def _show_current_strip(self) -> None:
        current = self._tabs.current.chat
        for chat, strip in self._strips.items():
            if chat != current:
                self._hide_strip(strip)
        crew = tracker.crew if (tracker := self._trackers.get(current)) else None
        if crew and (crew.runs or crew.lead.workflow):
            if current not in self._strips:
                from longwatch.ui.crews.strip import CrewStrip

                retry = partial(self._retry_step, crew.lead.id)
                self._strips[current] = CrewStrip(self._frame, self._state.link, crew, self._navigator, retry)
                self._frame.banner.append_widget(self._strips[current])
            self._strips[current].show()
            self._strips[current].show_crew(crew)

    def _retry_step(self, run: str, step: str) -> None:
        self._tasks.start(self._state.link.call(RetryStep(run=run, step=step)))

    def _hide_strip(self, strip: "CrewStrip") -> None:
        self._frame.take_focus_from(strip)
        strip.hide()

    def _drop_crew(self, chat: str) -> None:
        if tracker := self._trackers.pop(chat, None):
            tracker.deleteLater()
        if strip := self._strips.pop(chat, None):
            self._hide_strip(strip)
            strip.deleteLater()

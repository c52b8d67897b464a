"""Which crew each open chat shows: that of its latest run, or of the one that was opened."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from longwatch.core.crews import Letter
from longwatch.core.runs import Run
from longwatch.rpc.methods.crews import RetryStep
from longwatch.ui.crews.tracker import CrewTracker
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.runs.timeline_manager import latest_run
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tabs import Tabs

if TYPE_CHECKING:
    from longwatch.ui.crews.strip import CrewStrip


class CrewStrips(QObject):
    chat_wanted = Signal(str)

    def __init__(self, frame: Frame, state: State, tabs: Tabs) -> None:
        super().__init__(frame)
        self._frame, self._state, self._tabs = frame, state, tabs
        self._tasks = Tasks(self, frame.composer.show_error)
        self._searches = Tasks(self, lambda _: None)
        self._watches: dict[str, CrewTracker] = {}
        self._strips: dict[str, CrewStrip] = {}
        self._searched: set[str] = set()
        """These three are by chat."""
        tabs.changed.connect(self._follow_tabs)
        state.finished_changed.connect(self._catch_up)
        state.run_began.connect(self._run_began)
        state.runs_changed.connect(self._pass_runs_on)
        state.letter_came.connect(self._letter_came)

    @property
    def strip(self) -> "CrewStrip | None":
        return self._strips.get(self._tabs.current.chat)

    def open(self, run: Run) -> None:
        known = self._watches.get(run.chat)
        if run.assignment or (known and known.run == run.id):
            return
        self._forget(run.chat)
        self._searched.add(run.chat)
        self._watches[run.chat] = watch = CrewTracker(self, self._state.link, run.id)
        watch.changed.connect(self._show)
        watch.look_in(self._state.runs)

    def _is_open(self, chat: str) -> bool:
        return any(tab.chat == chat for tab in self._tabs.all)

    def _run_began(self, run: Run) -> None:
        lead = self._state.runs.get(run.parent or "") if run.assignment else run
        if lead and lead.kind not in ("command", "terminal", "compaction") and self._is_open(lead.chat):
            if run.workflow or run.assignment:
                self.open(lead)
            else:
                self._forget(run.chat)

    def _follow_tabs(self) -> None:
        for chat in [each for each in self._searched if not self._is_open(each)]:
            self._forget(chat)
            self._searched.remove(chat)
        chat = self._tabs.current.chat
        if chat in self._state.chats and chat not in self._searched:
            self._searched.add(chat)
            self._searches.start(self._search(chat))
        self._show()

    async def _search(self, chat: str) -> None:
        turn = self._state.turn_of(chat)
        leads = (each.worker.lead for each in self._state.chats.values() if each.worker)
        if (turn and turn.workflow) or chat in leads:
            run = await latest_run(self._state, chat)
            if chat not in self._watches and self._is_open(chat):
                self.open(run)

    def _catch_up(self) -> None:
        """Anything may have happened while there was no connection."""
        for watch in self._watches.values():
            watch.refetch.soon()
        self._searched &= self._watches.keys()
        self._follow_tabs()

    def _pass_runs_on(self) -> None:
        for watch in self._watches.values():
            watch.look_in(self._state.runs)

    def _letter_came(self, letter: Letter) -> None:
        for watch in self._watches.values():
            watch.take_letter(letter)

    def _show(self) -> None:
        current = self._tabs.current.chat
        for chat, strip in self._strips.items():
            if chat != current:
                self._hide(strip)
        crew = watch.crew if (watch := self._watches.get(current)) else None
        if crew and (crew.runs or crew.lead.workflow):
            if current not in self._strips:
                from longwatch.ui.crews.strip import CrewStrip

                strip = CrewStrip(self._frame, self._frame.theme, crew, self._state.link.now)
                self._strips[current] = strip
                strip.chat_wanted.connect(self.chat_wanted)
                strip.retry_wanted.connect(self._retry)
                self._frame.banner.fill(strip)
            self._strips[current].show()
            self._strips[current].show_crew(crew)

    def _retry(self, run: str, step: str) -> None:
        self._tasks.start(self._state.link.call(RetryStep(run=run, step=step)))

    def _hide(self, strip: "CrewStrip") -> None:
        if strip.isAncestorOf(self._frame.focusWidget()):
            self._frame.composer.setFocus()
        strip.hide()

    def _forget(self, chat: str) -> None:
        if watch := self._watches.pop(chat, None):
            watch.deleteLater()
        if strip := self._strips.pop(chat, None):
            self._hide(strip)
            strip.deleteLater()

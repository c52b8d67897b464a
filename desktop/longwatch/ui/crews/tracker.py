"""Keeps one crew up to date. The window's state cannot, since it lacks runs that it did not see end."""

from collections.abc import Mapping
from typing import Final

from PySide6.QtCore import QObject, QTimer, Signal

from longwatch.core.crews import Crew, Letter, latest_run_by_chat
from longwatch.core.runs import Run
from longwatch.rpc.methods.crews import GetCrew
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.refetch import Refetch
from longwatch.ui.kit.tasks import Tasks

_GATHER_MS: Final = 100


class CrewTracker(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, link: Link, run: str) -> None:
        """Track the crew that `run` leads or works in."""
        super().__init__(parent)
        self.crew: Crew | None = None
        self._link, self.run = link, run
        self._window_runs: Mapping[str, Run] = {}
        self._messages: dict[str, Letter] = {}
        # A large crew brings hundreds of notices a second. They are drawn together.
        self._batch_timer = QTimer(self, singleShot=True, interval=_GATHER_MS)
        self._batch_timer.timeout.connect(self.changed)
        self.refetch = Refetch(Tasks(self, lambda _: None), self._fetch_crew)
        self.refetch.restart()

    def merge_runs(self, runs: Mapping[str, Run]) -> None:
        """Update the crew from all the runs that the window knows."""
        self._window_runs = runs
        if self.crew:
            # A run that we hold as unended is missing only if it ended while we were disconnected.
            if any(not run.has_ended and run.id not in runs for run in (self.crew.lead, *self.crew.runs)):
                self.refetch.schedule()
            self._merge_updates(self.crew)

    def add_message(self, letter: Letter) -> None:
        if letter.crew == self.run and letter.sender.kind == "message":
            self._messages.setdefault(letter.key, letter)
            if self.crew:
                self._merge_updates(self.crew)

    def latest_run_in(self, chat: str | None) -> Run | None:
        return latest_run_by_chat(self.crew.runs).get(chat or "") if self.crew else None

    async def _fetch_crew(self) -> None:
        crew = await self._link.call(GetCrew(run=self.run))
        self._messages = {letter.key: letter for letter in crew.messages} | self._messages
        self._merge_updates(crew)
        self.changed.emit()

    def _merge_updates(self, crew: Crew) -> None:
        known = {run.id: run for run in (crew.lead, *crew.runs)}
        for run in self._window_runs.values():
            old = known.get(run.id)
            if run.version > old.version if old else run.assignment and run.parent in known:
                known[run.id] = run
        lead, *runs = known.values()
        crew = crew.but(lead=lead, runs=tuple(runs), messages=tuple(self._messages.values()))
        if crew != self.crew and not self._batch_timer.isActive():
            self._batch_timer.start()
        self.crew = crew

"""One crew, kept up to date. The window's state lacks the runs that it did not see end."""

from collections.abc import Mapping
from typing import Final

from PySide6.QtCore import QObject, QTimer, Signal

from longwatch.core.crews import Crew, Letter, latest_runs
from longwatch.core.runs import Run
from longwatch.rpc.methods.crews import GetCrew
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.refetch import Refetch
from longwatch.ui.kit.tasks import Tasks

_GATHER_MS: Final = 100


class CrewTracker(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, link: Link, run: str) -> None:
        """Of the crew that this run leads or works in."""
        super().__init__(parent)
        self.crew: Crew | None = None
        self._link, self.run = link, run
        self._told: Mapping[str, Run] = {}
        self._letters: dict[str, Letter] = {}
        # A large crew brings hundreds of notices a second. They are drawn together.
        self._gathering = QTimer(self, singleShot=True, interval=_GATHER_MS)
        self._gathering.timeout.connect(self.changed)
        self.refetch = Refetch(Tasks(self, lambda _: None), self._fetch)
        self.refetch.now()

    def look_in(self, runs: Mapping[str, Run]) -> None:
        """With all that the window knows."""
        self._told = runs
        if self.crew:
            # One that has not ended is missing only if it ended while there was no connection.
            if any(not run.ended and run.id not in runs for run in (self.crew.lead, *self.crew.runs)):
                self.refetch.soon()
            self._take(self.crew)

    def take_letter(self, letter: Letter) -> None:
        if letter.crew == self.run and letter.sender.kind == "message":
            self._letters.setdefault(letter.key, letter)
            if self.crew:
                self._take(self.crew)

    def latest_in(self, chat: str | None) -> Run | None:
        return latest_runs(self.crew.runs).get(chat or "") if self.crew else None

    async def _fetch(self) -> None:
        crew = await self._link.call(GetCrew(run=self.run))
        self._letters = {letter.key: letter for letter in crew.messages} | self._letters
        self._take(crew)
        self.changed.emit()

    def _take(self, crew: Crew) -> None:
        known = {run.id: run for run in (crew.lead, *crew.runs)}
        for run in self._told.values():
            old = known.get(run.id)
            if run.version > old.version if old else run.assignment and run.parent in known:
                known[run.id] = run
        lead, *runs = known.values()
        crew = crew.but(lead=lead, runs=tuple(runs), messages=tuple(self._letters.values()))
        if crew != self.crew and not self._gathering.isActive():
            self._gathering.start()
        self.crew = crew

"""Tracks the status of one terminal's run, even if it ended before the window opened."""

import contextlib
from collections.abc import Mapping

from PySide6.QtCore import QObject, Signal

from longwatch.core.errors import UserError
from longwatch.core.runs import Run
from longwatch.rpc.methods.runs import GetRun
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.tasks import Tasks


class TerminalRunWatch(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, link: Link, run: str) -> None:
        super().__init__(parent)
        self.run: Run | None = None
        self._link, self._id = link, run
        self._tasks = Tasks(self, lambda _: None)

    def update_from(self, runs: Mapping[str, Run]) -> None:
        if run := runs.get(self._id):
            self._keep_if_newer(run)
        elif not (self.run and self.run.ended) and not self._tasks.busy:
            self._tasks.start(self._fetch_run())

    async def _fetch_run(self) -> None:
        with contextlib.suppress(UserError):  # Its chat or the runtime has gone, which the window says.
            self._keep_if_newer(await self._link.call(GetRun(run=self._id)))

    def _keep_if_newer(self, run: Run) -> None:
        if self.run is None or run.version > self.run.version:
            self.run = run
            self.changed.emit()

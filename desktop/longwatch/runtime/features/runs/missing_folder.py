"""Resumes the runs that were suspended because their folder had gone, once it is back."""

import asyncio
import contextlib
import os
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.runs import Reason, Run, Status
from longwatch.rpc.notices import Notice, RunNotice
from longwatch.runtime.kernel.supervisor import Supervisor
from longwatch.store.store import Store

_POLL_SECONDS: Final = 1.0


class MissingFolderWatch:
    def __init__(self, store: Store, supervisor: Supervisor) -> None:
        self._store = store
        self._supervisor = supervisor
        self._suspended = asyncio.Event()

    @property
    def runs_waiting_for_folder(self) -> list[Run]:
        return [run for run in self._store.runs.unended() if _waits_for_folder(run)]

    def wake_if_folder_lost(self, notice: Notice) -> None:
        if isinstance(notice, RunNotice) and _waits_for_folder(notice.run):
            self._suspended.set()

    async def resume_runs_forever(self) -> None:
        while True:
            while waiting := self.runs_waiting_for_folder:
                for run in waiting:
                    with contextlib.suppress(UserError):  # It is tried again at the next look.
                        await self._resume_if_back(run)
                await asyncio.sleep(_POLL_SECONDS)
            self._suspended.clear()
            await self._suspended.wait()

    async def _resume_if_back(self, run: Run) -> None:
        runs = self._store.runs
        # On a thread, since a network drive that is away can take long to say so.
        if await asyncio.to_thread(os.path.isdir, self._store.chats.get(run.chat).folder):
            run = runs.get(run.id)
            is_held = any(above.status is Status.SUSPENDED for above in runs.ancestors(run))
            if _waits_for_folder(run) and not is_held and self._supervisor.may_resume_unasked(run):
                self._supervisor.resume(run)


def _waits_for_folder(run: Run) -> bool:
    return run.status is Status.SUSPENDED and run.reason is Reason.FOLDER_GONE

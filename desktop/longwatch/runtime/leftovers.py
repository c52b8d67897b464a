"""Removes what a deleted chat left outside the journal: its scratch folder, and its files in sandboxes."""

import asyncio
import contextlib
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Final

from longwatch.core.chats import Chat
from longwatch.core.config import Config
from longwatch.mcp.confinement import folder_of
from longwatch.rpc.notices import Notice, RunNotice
from longwatch.sandbox.belongings import Belongings, Period, with_files_to_remove
from longwatch.store.store import Store
from longwatch.system.files import move_to_trash
from longwatch.system.paths import Paths, real_path

log: Final = logging.getLogger(__name__)


class Leftovers:
    """A sandbox's home and /tmp serve all chats in a folder, so a file is told by when it last changed.

    The last chat of a folder takes everything with it. Any other takes what changed while one of its runs
    was under way, except that what a run which has not ended may have written waits for that run's end.
    """

    def __init__(self, store: Store, paths: Paths, config: Callable[[], Config]) -> None:
        self._store = store
        self._paths = paths
        self._config = config
        self._is_pending = True
        self._run_ended = asyncio.Event()
        self._sweeping = asyncio.Lock()

    def periods_of(self, chats: Sequence[Chat]) -> dict[Path, list[Period]]:
        """When the chats worked in each of their folders. Ask before they are deleted."""
        periods: dict[Path, list[Period]] = defaultdict(list)
        for chat in chats:
            periods[Path(chat.folder)] += []
            for run in self._store.runs.all_in(chat.id):
                folder = run.terminal.folder if run.terminal else run.folder or chat.folder
                periods[Path(folder)].append((run.started_at, run.ended_at or time.time()))
        return periods

    async def remove(self, periods: dict[Path, list[Period]]) -> None:
        """Remove the files of chats that have just been deleted."""
        in_use = self._folders_in_use()
        async with self._sweeping:
            for folder, worked in periods.items():
                everything = [(0.0, time.time())]
                Belongings(self._paths, folder).mark_for_removal(worked if folder in in_use else everything)
        await self._sweep()
        for folder in periods:
            is_scratch = folder.parent == real_path(self._paths.scratch)
            if is_scratch and not any(each.is_relative_to(folder) for each in self._folders_in_use()):
                await asyncio.to_thread(_remove_scratch, folder)

    def notice(self, notice: Notice) -> None:
        if self._is_pending and isinstance(notice, RunNotice) and notice.run.ended:
            self._run_ended.set()

    async def run(self) -> None:
        """Finish the removals that had to wait, also those of the last runtime."""
        while True:
            await self._sweep()
            await self._run_ended.wait()
            self._run_ended.clear()

    async def _sweep(self) -> None:
        async with self._sweeping:
            self._is_pending = True
            for folder in with_files_to_remove(self._paths):
                belongings = Belongings(self._paths, folder)
                await asyncio.to_thread(belongings.remove_marked, before=self._busy_since(folder))
            self._is_pending = bool(with_files_to_remove(self._paths))

    def _busy_since(self, folder: Path) -> float:
        chats = {chat.id for chat in self._store.chats.all() if Path(chat.folder) == folder}
        starts = (run.started_at for run in self._store.runs.unended() if run.chat in chats)
        return min(starts, default=math.inf)

    def _folders_in_use(self) -> set[Path]:
        chats = (folder for chat in self._store.chats.all() for folder in (chat.folder, chat.own_folder))
        schedules = filter(None, (schedule.options.folder for schedule in self._store.schedules.all()))
        servers = (folder_of(server, self._paths) for server in self._config().mcp.values())
        return {*map(Path, chats), *map(Path, schedules), *servers}


def _remove_scratch(folder: Path) -> None:
    """It may hold the only copy of a file, so unless it is empty it goes to the system's trash."""
    with contextlib.suppress(OSError):
        folder.rmdir()
    if folder.exists() and not move_to_trash(folder):
        log.warning("%s could not be moved to the trash, so it stays.", folder)

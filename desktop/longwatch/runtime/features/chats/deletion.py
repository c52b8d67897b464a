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
from longwatch.core.events import InputRequested, ToolStarted
from longwatch.core.messages import Reply, ToolCall, ToolResult
from longwatch.core.runs import Run
from longwatch.mcp.launcher import sandbox_folder
from longwatch.rpc.notices import Notice, RunNotice
from longwatch.sandbox.git.quarantine import Quarantine
from longwatch.sandbox.state_dir import Period, StateDir, folders_with_marked_files
from longwatch.store.store import Store
from longwatch.system.files import move_to_trash
from longwatch.system.paths import Paths, real_path

log: Final = logging.getLogger(__name__)

_CTIME_LAG_SECONDS: Final = 0.01
"""The kernel stamps files with a clock that is up to one tick behind."""


class DeletedChatFiles:
    """Removes a deleted chat's files from a sandbox's home and /tmp, which serve all chats in a folder.

    The last chat of a folder takes everything with it. Any other sends to the trash what last changed
    during its calls and terminals. A file that an unended run may have written waits for that run's end.
    """

    def __init__(self, store: Store, paths: Paths, config: Callable[[], Config]) -> None:
        self._store = store
        self._paths = paths
        self._config = config
        self._set_aside = Quarantine(paths)
        self._is_pending = True
        self._run_ended = asyncio.Event()
        self._sweeping = asyncio.Lock()

    def periods_of(self, chats: Sequence[Chat]) -> dict[Path, list[Period]]:
        """Return when the chats may have written files, for each folder. Ask before they are deleted."""
        periods: dict[Path, list[Period]] = defaultdict(list)
        for chat in chats:
            periods[Path(chat.folder)] += []
            for run in self._store.runs.all_in(chat.id):
                folder = run.terminal.folder if run.terminal else run.folder or chat.folder
                periods[Path(folder)] += self._writing_periods(run)
        return periods

    async def remove_after_deletion(self, periods: dict[Path, list[Period]]) -> None:
        in_use, now = self._folders_in_use(), time.time()
        async with self._sweeping:
            for folder, worked in periods.items():
                state_dir = StateDir(self._paths, folder)
                if folder in in_use:
                    state_dir.mark_for_removal(worked)
                else:
                    state_dir.mark_for_removal([(0.0, now)])  # In case a crash cuts this short.
                    await asyncio.to_thread(state_dir.remove_all, before=now)
        await self._remove_set_aside()
        await self._remove_marked_files()
        for folder in periods:
            is_scratch = folder.parent == real_path(self._paths.scratch)
            if is_scratch and not any(each.is_relative_to(folder) for each in self._folders_in_use()):
                await asyncio.to_thread(_remove_scratch, folder)

    def retry_removals_on_run_end(self, notice: Notice) -> None:
        if self._is_pending and isinstance(notice, RunNotice) and notice.run.has_ended:
            self._run_ended.set()

    async def finish_removals_forever(self) -> None:
        """Finish the removals that had to wait, also those of the last runtime."""
        await self._remove_set_aside()
        while True:
            await self._remove_marked_files()
            await self._run_ended.wait()
            self._run_ended.clear()

    def _writing_periods(self, run: Run) -> list[Period]:
        """Return the times of a run's calls, or its whole time if it has a process between calls."""
        end = run.ended_at or time.time()
        whole = [(run.started_at, end)]
        if run.terminal:
            return whole
        periods: list[Period] = []
        open_calls: dict[str, float] = {}
        for entry in self._store.journal.of_run(run.chat, run.id):
            match entry.event:
                case Reply(parts=parts) if any(isinstance(each, ToolCall) and each.outside for each in parts):
                    return whole
                case ToolStarted(call=call):
                    open_calls.setdefault(call, entry.at - _CTIME_LAG_SECONDS)
                case ToolResult(call=call) | InputRequested(call=call) if call in open_calls:
                    periods.append((open_calls.pop(call), entry.at))
        return [*periods, *((start, end) for start in open_calls.values())]

    async def _remove_set_aside(self) -> None:
        """Remove the git hooks and configs that were taken back from chats which no longer exist."""
        if chats := await asyncio.to_thread(self._set_aside.chats_with_versions):
            deleted = chats - {chat.id for chat in self._store.chats.get_many(chats)}
            await asyncio.to_thread(self._set_aside.remove_chats, deleted)

    async def _remove_marked_files(self) -> None:
        async with self._sweeping:
            self._is_pending = True
            for folder in folders_with_marked_files(self._paths):
                state_dir = StateDir(self._paths, folder)
                await asyncio.to_thread(state_dir.remove_marked, before=self._first_run_start(folder))
            self._is_pending = bool(folders_with_marked_files(self._paths))

    def _first_run_start(self, folder: Path) -> float:
        chats = {chat.id for chat in self._store.chats.all() if Path(chat.folder) == folder}
        starts = (run.started_at for run in self._store.runs.unended() if run.chat in chats)
        return min(starts, default=math.inf)

    def _folders_in_use(self) -> set[Path]:
        chats = (folder for chat in self._store.chats.all() for folder in (chat.folder, chat.own_folder))
        schedules = filter(None, (schedule.options.folder for schedule in self._store.schedules.all()))
        servers = (sandbox_folder(server, self._paths) for server in self._config().mcp.values())
        return {*map(Path, chats), *map(Path, schedules), *servers}


def _remove_scratch(folder: Path) -> None:
    """Remove a scratch folder. Unless it is empty it goes to the trash, since it may hold an only copy."""
    with contextlib.suppress(OSError):
        folder.rmdir()
    if folder.exists() and not move_to_trash(folder):
        log.warning("%s could not be moved to the trash, so it stays.", folder)

"""Records the calls whose writes cannot be watched, by a scan before and after each.

A scan cannot tell who wrote. So a call that ran beside another writer, such as a terminal, marks
its changes as shared.
"""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.changes.no_copy_prompt import NoCopyPrompt, Recording
from longwatch.changes.scan import ScanCancelled
from longwatch.changes.undo_log import UndoLog
from longwatch.changes.undo_thread import UndoThread, await_despite_stop, background_task
from longwatch.core import wording
from longwatch.core.errors import Denied, UserError
from longwatch.core.limits import SNAPSHOT_FILES
from longwatch.sandbox.git import protected_paths
from longwatch.store.snapshots import SnapshotStep
from longwatch.store.store import Store

_QUIET_SECONDS: Final = 0.5
_BACKGROUND_SCAN_SECONDS: Final = 10.0


@dataclass(eq=False)
class _Call:
    step: SnapshotStep
    """It has an id once the first scan is done."""
    had_other_writer: bool = False
    cancelled: threading.Event = field(default_factory=threading.Event)


class ScannedCalls:
    def __init__(self, thread: UndoThread, store: Store) -> None:
        self._thread = thread
        self._store = store
        self._calls: list[_Call] = []

    @contextlib.asynccontextmanager
    async def record(self, step: SnapshotStep, question: NoCopyPrompt | None) -> AsyncIterator[Recording]:
        """Record a call. With no question it is one in the background, which cannot be made to wait."""
        async with contextlib.AsyncExitStack() as stack:
            for folder in (step.folder, *map(str, protected_paths.main_repository(Path(step.folder)))):
                await stack.enter_async_context(
                    self._scan_around(_Call(step._replace(folder=folder)), question)
                )
            yield Recording(question)

    def note_other_writer(self, folder: str, *, but_there: bool = False) -> None:
        """Mark the calls in overlapping folders as shared. `but_there` skips those in this very folder."""
        for call in self._calls:
            if _folders_overlap(call.step.folder, folder) and not (but_there and call.step.folder == folder):
                call.had_other_writer = True

    def note_question(self, run: str | None) -> None:
        """Mark a run's calls as shared, since the user may edit files while a prompt is open."""
        for call in self._calls:
            call.had_other_writer |= call.step.run == run and bool(call.step.id)

    async def recover(self) -> None:
        """End the calls of the last runtime. Nobody knows who else wrote while there was none."""
        for step in await self._thread.submit(lambda undo_log: [*undo_log.recorder.open]):
            await self._thread.record(step, partial(_finish_recording, _Call(step, had_other_writer=True)))

    @contextlib.asynccontextmanager
    async def _scan_around(self, call: _Call, question: NoCopyPrompt | None) -> AsyncIterator[None]:
        def begin(undo_log: UndoLog) -> None:
            call.step = undo_log.recorder.begin(call.step, in_background=question is None)

        self._register(call)
        try:
            if await self._copy_or_ask(call, question):
                await self._thread.submit(begin)
            async with (
                contextlib.nullcontext() if question else background_task(self._scan_periodically(call.step))
            ):
                yield
        finally:
            call.cancelled.set()
            await await_despite_stop(self._end_call(call))

    def _register(self, call: _Call) -> None:
        """Add a call, and mark overlapping calls as shared. The recorder separates those of one folder."""
        folder = call.step.folder
        others = [run.terminal.folder for run in self._store.runs.unended() if run.terminal]
        others += {each.step.folder for each in self._calls} - {folder}
        call.had_other_writer = any(_folders_overlap(folder, other) for other in others)
        self.note_other_writer(folder, but_there=True)
        self._calls.append(call)

    async def _copy_or_ask(self, call: _Call, question: NoCopyPrompt | None) -> bool:
        """Copy the folder, and ask about what does not fit. Returns whether the scan itself worked."""
        worked, unsaved, cause = await self._copy_folder(call, shows_progress=question is not None)
        if unsaved and question:
            if not await question.ask_to_proceed(unsaved, cause):
                raise Denied(question.refusal)
            if question.was_asked:  # What changed meanwhile is not the call's.
                worked, _, _ = await self._copy_folder(call, shows_progress=False)
        return worked

    async def _copy_folder(self, call: _Call, *, shows_progress: bool) -> tuple[bool, list[str], str]:
        def prepare(undo_log: UndoLog) -> list[str]:
            with contextlib.suppress(ScanCancelled):
                return undo_log.recorder.copy_folder(call.step.folder, call.cancelled)
            return []

        preparing = self._thread.submit(prepare)
        _, unfinished = await asyncio.wait([preparing], timeout=_QUIET_SECONDS)
        if unfinished and shows_progress and call.step.run:
            self._store.runs.update(call.step.run, detail="Taking a snapshot of the folder")
        limit = f"{wording.size(self._thread.limit)} (keep_mib under [changes]) and {SNAPSHOT_FILES:,} files"
        try:
            return True, await preparing, f"a folder's copy must fit the free space, {limit}"
        except (UserError, OSError) as error:
            return False, [call.step.folder], str(error).rstrip(".")

    async def _scan_periodically(self, step: SnapshotStep) -> None:
        while step.id:
            await asyncio.sleep(_BACKGROUND_SCAN_SECONDS)
            with contextlib.suppress(UserError, OSError):
                await self._thread.record(step, lambda undo_log: undo_log.recorder.scan(step.folder))

    async def _end_call(self, call: _Call) -> None:
        try:
            await self._thread.record(call.step, partial(_finish_recording, call))
            self._thread.submit_cleanup(lambda undo_log: undo_log.prune(call.step.folder))
        except Exception as error:  # noqa: BLE001 - the call's result must still be saved
            if call.step.id:
                self._thread.warn_chat(call.step, "What this call changed could not be recorded.", error)
        finally:
            self._calls.remove(call)


def _finish_recording(call: _Call, undo_log: UndoLog) -> bool:
    return bool(call.step.id) and undo_log.recorder.finish(call.step, shared=call.had_other_writer)


def _folders_overlap(one: str, other: str) -> bool:
    return Path(one).is_relative_to(other) or Path(other).is_relative_to(one)

"""Records the calls whose writes are known one by one: the file tools', and commands' under bubblewrap."""

import asyncio
import concurrent.futures
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.changes.edit_collector import EditCollector
from longwatch.changes.no_copy_prompt import NoCopyPrompt, Recording
from longwatch.changes.originals import Bounds, Originals
from longwatch.changes.undo_log import UndoLog
from longwatch.changes.undo_thread import UndoThread, await_despite_stop, background_task
from longwatch.core.errors import Denied, UserError
from longwatch.core.record import new_id
from longwatch.sandbox.git import protected_paths
from longwatch.sandbox.writes import Pause, WriteKind, WriteListener
from longwatch.store.snapshots import SnapshotStep
from longwatch.system.files import other_hard_links

_FIRST_WAIT_SECONDS: Final = 0.1
_LONGEST_WAIT_SECONDS: Final = 2.0
_PATHS_LISTED_AT_ONCE: Final = 1000
_RESULT_FIRST_SECONDS: Final = 0.03
"""Saving a result takes many times longer while a long listing competes for the interpreter's lock."""


class _Call:
    """Lets the thread that saves a call's files ask the user, until the call ends."""

    def __init__(self, step: SnapshotStep, bounds: Bounds, folder: Path, question: NoCopyPrompt) -> None:
        self.originals = Originals(step, bounds, folder, self._ask_to_skip_copy)
        self.collector = EditCollector(self.originals)
        self._question = question
        self._loop = asyncio.get_running_loop()
        self._answer: concurrent.futures.Future[bool] | None = None

    def stop(self) -> None:
        """Abort any copy under way, and withdraw the question about it."""
        self.originals.stopped.set()
        if self._answer:
            self._answer.cancel()

    def _ask_to_skip_copy(self, path: str, size: int, cause: str) -> bool:
        asking = self._question.ask_to_proceed([path], cause, size)
        self._answer = asyncio.run_coroutine_threadsafe(asking, self._loop)
        if self.originals.stopped.is_set():
            self._answer.cancel()
        with contextlib.suppress(concurrent.futures.CancelledError, UserError):
            return self._answer.result()
        return False


class WatchedCalls:
    def __init__(self, thread: UndoThread, home: Path, on_write: Callable[[str], None]) -> None:
        """Each call gets a folder in `home`. `on_write` is told each chat folder that a command writes to."""
        self.has_leftovers = False
        self._thread = thread
        self._home = home
        self._on_write = on_write
        self._calls: list[_Call] = []
        self._recording: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def record_file_tool(
        self, step: SnapshotStep, file: Path, question: NoCopyPrompt
    ) -> AsyncIterator[Recording]:
        """Record a file tool's call, which changes one file and may make the folders above it."""
        call = await self._begin_call(step, question, is_command=False)

        def save() -> OSError | None:
            try:
                for above in reversed(file.parents):
                    if not os.path.lexists(above):
                        call.originals.before(WriteKind.CREATE, str(above))
                for name in (file, *other_hard_links(file, Path(step.folder))):
                    call.originals.before(WriteKind.OVERWRITE, str(name))
            except OSError as error:
                return error
            return None

        saving = asyncio.ensure_future(asyncio.to_thread(save))
        try:
            if error := await asyncio.shield(saving):
                raise Denied(question.refusal or f"{file} could not be saved for Undo: {error.strerror}.")
            yield Recording(question)
        finally:
            await await_despite_stop(self._end_call(call, lambda: saving))

    @contextlib.asynccontextmanager
    async def record_command(self, step: SnapshotStep, question: NoCopyPrompt) -> AsyncIterator[Recording]:
        """Record a command, each of whose writes waits until its file is saved."""
        call = await self._begin_call(step, question)
        loop, has_written = asyncio.get_running_loop(), asyncio.Event()

        def on_write() -> None:
            has_written.set()
            self._on_write(step.folder)

        roots = call.originals.bounds.roots
        listener = WriteListener(call.originals, roots, partial(loop.call_soon_threadsafe, on_write))
        try:
            async with background_task(self._record_in_pauses(call, listener, has_written)):
                yield Recording(question, listener)
        finally:
            await await_despite_stop(self._end_call(call, partial(asyncio.to_thread, listener.close)))

    async def record_leftovers(self, deleted_chat: str = "") -> None:
        """Record the calls whose end could not be saved, for a crash, a full disk or a missing folder."""

        def record(folder: Path, undo_log: UndoLog) -> SnapshotStep | None:
            originals = Originals.left_in(folder)
            if originals and originals.step.chat == deleted_chat:
                originals.discard()
            elif originals and not Path(originals.step.folder).is_dir():
                self.has_leftovers = True
            if originals is None or not (folder.exists() and Path(originals.step.folder).is_dir()):
                return None
            originals.shared = {*originals.paths}  # Nobody knows who else has written since.
            undo_log.recorder.record(EditCollector(originals))
            return originals.step

        await self.wait_for_records()
        self.has_leftovers = False
        for folder in sorted({*self._home.glob("*")} - {each.originals.folder for each in self._calls}):
            if step := await self._thread.submit(partial(record, folder)):
                await self._thread.record(step, lambda _: True)

    async def wait_for_records(self) -> None:
        """Return once the calls that have ended are recorded."""
        if self._recording:
            await asyncio.wait(self._recording)

    async def _begin_call(
        self, step: SnapshotStep, question: NoCopyPrompt, *, is_command: bool = True
    ) -> _Call:
        await self.wait_for_records()
        roots = [step.folder, *map(str, protected_paths.main_repository(Path(step.folder)))]
        bounds = Bounds(roots, partial(self._thread.secret_paths, step.folder), is_command)
        self._calls.append(call := _Call(step, bounds, self._home / new_id(), question))
        return call

    async def _record_in_pauses(
        self, call: _Call, listener: WriteListener, has_written: asyncio.Event
    ) -> None:
        def record(undo_log: UndoLog) -> bool:
            with listener.paused() as pause:
                is_due = bool(pause) and not call.originals.stopped.is_set()
                return is_due and self._record_edits(call, pause, undo_log)

        wait = _FIRST_WAIT_SECONDS
        while True:
            if not (listener.is_busy or call.originals.paths):
                await has_written.wait()
            # Only files that are still open may be left, and looking at those gets less urgent.
            is_fresh = has_written.is_set() or listener.is_busy
            wait = _FIRST_WAIT_SECONDS if is_fresh else min(2 * wait, _LONGEST_WAIT_SECONDS)
            has_written.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(has_written.wait(), wait)
                continue
            with contextlib.suppress(UserError, OSError):  # The originals stay for the next try.
                await self._thread.record(call.originals.step, record)

    async def _end_call(self, call: _Call, saving_ends: Callable[[], Awaitable[object]]) -> None:
        call.stop()
        await saving_ends()
        # All is saved by now. Listing very many files can go on while the model reads the result.
        has_many = len(call.originals.paths) > _PATHS_LISTED_AT_ONCE
        task = asyncio.create_task(self._record_the_rest(call, _RESULT_FIRST_SECONDS if has_many else 0))
        self._recording.add(task)
        task.add_done_callback(self._recording.discard)
        if not has_many:
            await task

    async def _record_the_rest(self, call: _Call, delay: float) -> None:
        originals = call.originals
        try:
            await asyncio.sleep(delay)
            if originals.has_been_used:
                await self._thread.record(originals.step, partial(self._record_edits, call, None))
                self._thread.submit_cleanup(UndoLog.prune)
        except Exception as error:  # noqa: BLE001 - the call's result must still be saved
            self.has_leftovers = True
            self._thread.warn_chat(
                originals.step, "What this call changed is saved, but not listed yet.", error
            )
        finally:
            originals.close()
            self._calls.remove(call)

    def _record_edits(self, call: _Call, pause: Pause | None, undo_log: UndoLog) -> bool:
        """Record the call's edits, marking as shared the paths that another call also touched."""
        for other in [*self._calls]:
            if other is not call:
                both = {path for path in call.originals.paths if path in other.originals.paths}
                call.originals.shared |= both
                other.originals.shared |= both
        return undo_log.recorder.record(call.collector, pause)

"""Runs the undo log's work on a thread of its own, and publishes the results."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from longwatch.changes.undo_log import UndoLog
from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.limits import MIB
from longwatch.rpc.notices import ChangesNotice, Notice
from longwatch.sandbox.boundary import secret_paths
from longwatch.store.snapshots import SnapshotStep
from longwatch.store.store import Store
from longwatch.system.children import wait_despite_cancel
from longwatch.system.paths import Paths

log = logging.getLogger(__name__)

T = TypeVar("T")


class UndoThread:
    def __init__(
        self, store: Store, paths: Paths, config: Callable[[], Config], publish: Callable[[Notice], None]
    ) -> None:
        self.limit = 0
        """The store's size limit in bytes, as of the newest work. The thread must not read the config."""
        self._store = store
        self._paths = paths
        self._config = config
        self._publish = publish
        self._thread = ThreadPoolExecutor(1, "snapshots")

    def submit(self, work: Callable[[UndoLog], T]) -> asyncio.Future[T]:
        """Run `work` after all that was queued before it."""
        self.limit = self._config().changes.keep_mib * MIB
        return asyncio.wrap_future(self._thread.submit(lambda: work(self._undo_log)))

    def submit_cleanup(self, work: Callable[[UndoLog], None]) -> None:
        """Queue work that nobody waits for."""

        def report(done: asyncio.Future[None]) -> None:
            if not done.cancelled() and (error := done.exception()):
                log.warning("The snapshots could not be cleaned up: %s", error)

        self.submit(work).add_done_callback(report)

    async def record(self, step: SnapshotStep, work: Callable[[UndoLog], bool]) -> None:
        """Run `work`, and if it says that files changed, count them again for the step's runs."""
        counts = await self.submit(lambda undo_log: undo_log.count_files(step) if work(undo_log) else {})
        for run, files in counts.items():
            with contextlib.suppress(UserError):
                self.publish_changes(self._store.runs.update(run, changed=files).chat, run)

    def publish_changes(self, chat: str, run: str | None = None) -> None:
        self._publish(ChangesNotice(chat=chat, run=run))

    def warn_chat(self, step: SnapshotStep, text: str, error: Exception | None = None) -> None:
        if error and not isinstance(error, UserError | OSError):
            log.error(text, exc_info=error)
        with contextlib.suppress(UserError):
            note = Note(text=f"{text} {error or ''}".strip(), level="warning")
            self._store.journal.append(self._store.chats.get(step.chat).id, step.run, note)

    def secret_paths(self, folder: str) -> set[str]:
        """Return the paths that must never be copied out of the folder."""
        return set(map(str, secret_paths(Path(folder), self._paths)))

    def close(self) -> None:
        if "_undo_log" in vars(self):
            self._thread.submit(self._undo_log.snapshots.close)
        self._thread.shutdown()

    @cached_property
    def _undo_log(self) -> UndoLog:
        return UndoLog(self._paths.snapshots, self.secret_paths, lambda: self.limit)


@contextlib.asynccontextmanager
async def background_task(work: Coroutine[None, None, None]) -> AsyncIterator[None]:
    """Run `work` as a task for the length of the block."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()


async def await_despite_stop(work: Coroutine[None, None, None]) -> None:
    """Await the work to its end and swallow any cancellation, so a Stop leaves no effect unsaved."""
    with contextlib.suppress(asyncio.CancelledError):
        await wait_despite_cancel(asyncio.ensure_future(work))

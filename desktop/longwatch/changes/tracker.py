"""The runtime's entry point for recording and undoing changes. It chooses how each call is recorded."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from longwatch.changes.no_copy_prompt import NoCopyPrompt, Recording
from longwatch.changes.scanned_calls import ScannedCalls
from longwatch.changes.undo_log import UndoLog
from longwatch.changes.undo_thread import UndoThread
from longwatch.changes.watched_calls import WatchedCalls
from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.permissions import Access, Effect
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.rpc.notices import ChatDeleted, Notice, PromptNotice, RunNotice
from longwatch.store.snapshots import SnapshotStep, calls_folder
from longwatch.store.store import Store
from longwatch.system.paths import Paths

log = logging.getLogger(__name__)


@dataclass(eq=False)
class ChangeTracker:
    _store: Store
    _paths: Paths
    _config: Callable[[], Config]
    _publish: Callable[[Notice], None]
    _ask: Callable[[Prompt], Awaitable[Prompt]]

    def __post_init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._thread = thread = UndoThread(self._store, self._paths, self._config, self._publish)
        self._scanned = ScannedCalls(thread, self._store)
        self.note_other_writer = self._scanned.note_other_writer
        self._watched = WatchedCalls(thread, calls_folder(self._paths.snapshots), self.note_other_writer)
        self.submit, self.publish_changes, self.close = thread.submit, thread.publish_changes, thread.close
        self.wait_for_records = self._watched.wait_for_records
        self.record_leftovers = self._watched.record_leftovers

    def recording(
        self, run: Run, call: str, folder: Path, access: Access, *, can_watch: bool
    ) -> AbstractAsyncContextManager[Recording]:
        """Save what a call may destroy, and record what it changes during the block.

        Raises Denied if something cannot be saved and the user will not do without.
        """
        if access.effect is Effect.READ or access.host or access.is_outside(folder):
            return nullcontext(Recording())
        step, question = self.new_step(run, str(folder)), self._no_copy_prompt(run, call, folder)
        if access.path:
            return self._watched.record_file_tool(step, Path(access.path), question)
        return (self._watched.record_command if can_watch else self._scanned.record)(step, question)

    def recording_terminal(
        self, terminal: Run, folder: Path, *, can_watch: bool
    ) -> AbstractAsyncContextManager[Recording]:
        """Record a command that the agent leaves running, as part of the run that began it."""
        if terminal.parent is None:
            return nullcontext(Recording())
        step = self.new_step(self._store.runs.get(terminal.parent), str(folder))
        if can_watch:
            return self._watched.record_command(step, self._no_copy_prompt(terminal, None, folder))
        return self._scanned.record(step, None)

    def recording_between_calls(self, run: Run, folder: Path) -> AbstractAsyncContextManager[Recording]:
        """Record what changes outside the run's calls, for an outside agent that may act without asking."""
        return self._scanned.record(self.new_step(run, str(folder)), None)

    async def digests_if_created_by(self, chat: str, path: Path) -> set[str]:
        """Return a set with a file's digest, if the chat alone made and wrote it. A moved file is not new."""
        edits = await self.submit(lambda undo_log: undo_log.snapshots.edits(chat, None, 0))
        own = [edit for edit in edits if edit.path == str(path)]
        is_theirs_alone = [edit.before for edit in own] == [None, *(edit.after for edit in own[:-1])]
        if not (is_theirs_alone and own[-1].after) or any(edit.shared for edit in own):
            return set()
        moved = {edit.before.content for edit in edits if edit.before and not edit.after}
        return set() if own[0].after and own[0].after.content in moved else {own[-1].after.content}

    def new_step(self, run: Run, folder: str) -> SnapshotStep:
        """Build the undo step for a run's next call, linked to its lead run if they share a folder."""
        store = self._store
        step = SnapshotStep(folder, run.chat, run.id, store.journal.last_number(run.chat))
        for lead in store.runs.ancestors(run)[-1:]:
            if store.chats.get(lead.chat).folder == folder:
                number = store.journal.last_number(lead.chat)
                return step._replace(lead_chat=lead.chat, lead_run=lead.id, lead_number=number)
        return step

    async def update_file_counts(self, step: SnapshotStep) -> None:
        await self._thread.record(step, lambda _: True)

    def on_notice(self, notice: Notice) -> None:
        """Note other writers and open prompts, retry unsaved recordings, and forget deleted chats."""
        match notice:
            case RunNotice(run=run) if run.terminal:
                self.note_other_writer(run.terminal.folder)
            case RunNotice() if self._watched.has_leftovers:  # The disk or the folder may be back.
                self._record_leftovers_soon()
            case PromptNotice(prompt=prompt):
                self._scanned.note_question(prompt.run)
            case ChatDeleted(chat=chat) if self._paths.snapshots.exists():
                self._thread.submit_cleanup(lambda undo_log: undo_log.forget(chat=chat))
                self._record_leftovers_soon(chat)
            case _:
                pass

    async def recover(self) -> None:
        """Finish the recordings, undos and redos that the last runtime left."""
        try:
            await self.record_leftovers()
            if self._paths.snapshots.exists():
                for step, done in await self.submit(lambda undo_log: [*undo_log.finish_rewrites()]):
                    warning = f"Longwatch was cut off while it rewrote files. {done.describe('finish')}"
                    self._thread.warn_chat(step, warning)
                await self._scanned.recover()
                self._thread.submit_cleanup(UndoLog.prune)
        except (UserError, OSError) as error:
            log.warning("The snapshots could not be recovered: %s", error)

    def _record_leftovers_soon(self, deleted_chat: str = "") -> None:
        async def record() -> None:
            with suppress(UserError, OSError):  # The next review tries again.
                await self._watched.record_leftovers(deleted_chat)

        self._tasks.add(task := asyncio.create_task(record()))
        task.add_done_callback(self._tasks.discard)

    def _no_copy_prompt(self, run: Run, call: str | None, folder: Path) -> NoCopyPrompt:
        lead = [run, *self._store.runs.ancestors(run)][-1]
        project = self._store.chats.get(lead.chat).own_folder
        return NoCopyPrompt(self._ask, self._config, run, call, folder, project)

"""Recording what runs change in their folders, and listing, undoing and redoing it."""

import os
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

from longwatch.changes.tracker import ChangeTracker
from longwatch.changes.undo_log import RewriteOptions, UndoLog
from longwatch.core import wording
from longwatch.core.changes import ChangeSet, Rewrite, Scope
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.rpc.methods import changes as rpc
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.lifecycle import Phase
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.store.snapshots import damaged_store_warnings
from longwatch.store.store import Store

T = TypeVar("T")


class ChangeMethods:
    def __init__(self, store: Store, changes: ChangeTracker) -> None:
        self._store = store
        self._changes = changes

    @endpoint(Transaction.NONE)
    async def list(self, request: rpc.ListChanges) -> ChangeSet:
        return await self._run_on_undo_log(request.scope, UndoLog.list)

    @endpoint(Transaction.NONE)
    async def diff(self, request: rpc.DiffChanges) -> str:
        return self._store.masked(await self._run_on_undo_log(request.scope, UndoLog.diff))

    @endpoint(Transaction.INTENT_FIRST)
    async def undo(self, request: rpc.UndoChanges) -> Rewrite:
        return await self._undo_or_redo(request.scope, RewriteOptions(True, request.trial, request.confirmed))

    @endpoint(Transaction.INTENT_FIRST)
    async def redo(self, request: rpc.RedoChanges) -> Rewrite:
        return await self._undo_or_redo(request.scope, RewriteOptions(undo=False, trial=request.trial))

    async def _undo_or_redo(self, scope: Scope, options: RewriteOptions) -> Rewrite:
        verb: Literal["undo", "redo"] = "undo" if options.undo else "redo"
        chat = self._chat_of(scope)
        if (run := self._store.runs.unended_in(chat.id)) and run.is_live and scope.run in (None, run.id):
            raise UserError(f"Run {run.id} is still at work. Stop or suspend it, then {verb}.")
        if not options.trial:
            self._changes.note_other_writer(chat.folder, but_there=True)
        result = await self._run_on_undo_log(
            scope, lambda undo_log, chat, scope: undo_log.rewrite(chat, scope, options)
        )
        if options.trial:
            return result
        if result.outcome == "done":
            self._tell_user_and_model(self._chat_of(scope), result, verb)
        self._changes.publish_changes(chat.id, scope.run)
        return result

    def _tell_user_and_model(self, chat: Chat, result: Rewrite, verb: Literal["undo", "redo"]) -> None:
        did = "undid" if verb == "undo" else "restored"
        news = f"[The user {did} your changes to {wording.listed(result.paths, 30)}.]"
        with self._store.transaction():
            self._store.journal.append(chat.id, None, Note(text=result.describe(verb)))
            self._store.chats.put(chat.with_news(news))

    async def _run_on_undo_log(self, scope: Scope, work: Callable[[UndoLog, Chat, Scope], T]) -> T:
        chat = self._chat_of(scope)
        paths, without = _relative_names(scope.paths, chat), _relative_names(scope.without, chat)
        scope = scope.but(paths=paths, without=without)
        try:
            await self._changes.record_leftovers()
            return await self._changes.submit(lambda undo_log: work(undo_log, chat, scope))
        except OSError as error:
            raise UserError(f"{error.filename or chat.folder} cannot be read: {error.strerror}.") from None

    def _chat_of(self, scope: Scope) -> Chat:
        if chat := self._store.runs.get(scope.run).chat if scope.run else scope.chat:
            return self._store.chats.get(chat)
        raise UserError("Name a run or a chat.")


def _relative_names(paths: tuple[str, ...], chat: Chat) -> tuple[str, ...]:
    names = (os.path.normpath(path).removeprefix(chat.folder + os.sep) for path in paths)
    return tuple(name.replace(os.sep, "/") for name in names)


def setup(kernel: Kernel) -> ChangeTracker:
    changes = ChangeTracker(
        kernel.store, kernel.paths, kernel.config.current, kernel.events.publish, kernel.inbox.ask
    )
    kernel.router.add(ChangeMethods(kernel.store, changes))
    kernel.events.listeners.append(changes.on_notice)
    kernel.lifecycle.alert_sources.append(partial(damaged_store_warnings, kernel.paths.snapshots))
    kernel.lifecycle.add_hook(Phase.STARTING, changes.recover)
    kernel.lifecycle.add_hook(Phase.STOPPED, changes.wait_for_records)
    kernel.lifecycle.resources.callback(changes.close)
    return changes

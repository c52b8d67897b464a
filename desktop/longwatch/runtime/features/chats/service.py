"""Makes, reads, searches, changes and deletes chats."""

import asyncio
import base64
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from longwatch.agent.permissions import check_may_work_in, may_use_path, not_shared_error
from longwatch.backends.contract import Backend
from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.chats import Chat, ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.limits import BLOB_CHUNK_BYTES, TITLE_CHARACTERS
from longwatch.core.messages import Attachment
from longwatch.core.permissions import Mode
from longwatch.core.record import new_id
from longwatch.core.runs import Delivery, Run
from longwatch.core.search import Found, SnippetFinder, query_phrases
from longwatch.library.file_formats import NO_ROLE
from longwatch.library.library import Library
from longwatch.rpc.methods import chats as rpc
from longwatch.runtime.features.chats.deletion import DeletedChatFiles
from longwatch.runtime.features.library import check_role
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.folders import absolute_path, existing_folder
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.runtime.kernel.supervisor import Supervisor
from longwatch.store.store import Store
from longwatch.system.paths import real_path
from longwatch.tools.tool import Toolbox

_SNIPPETS_A_CHAT: Final = 3
_QUERY_CHARACTERS: Final = 1000


class ChatSearch:
    def __init__(self, store: Store) -> None:
        self._store = store

    @endpoint(Transaction.NONE)
    def search(self, request: rpc.SearchChats) -> tuple[Found, ...]:
        # The start of a pasted page finds it as well as the whole would, since it may end in mid-word.
        if not (sought := query_phrases(request.query[:_QUERY_CHARACTERS])):
            return ()
        matches = self._store.index.find(sought, chats=request.limit, each=_SNIPPETS_A_CHAT)
        snipper, snippets = SnippetFinder(sought), defaultdict(list)
        for chat, number, text, is_markdown in self._store.journal.searchable_texts(matches):
            snippets[chat].append(snipper.snippet(number, text, is_markdown=is_markdown))
        return tuple(
            Found(id=chat.id, title=chat.title, updated_at=chat.updated_at, snippets=tuple(snippets[chat.id]))
            for chat in self._store.chats.get_many(matches)
        )


_SETTLE_FIRST: Final = "This chat has work in a worktree. Apply it, keep it as a branch or discard it first."
_SETTLE_WORKERS_FIRST: Final = (
    "A worker of this chat has work in a worktree. Say what should become of it first."
)


@dataclass(eq=False)
class ChatService:
    _store: Store
    _config: Configuration
    _supervisor: Supervisor
    _toolbox: Toolbox
    _backend: Backend
    _library: Library
    _plugins: PluginHost
    _leftovers: DeletedChatFiles
    _scratch: Path

    def blank(self) -> Chat:
        """Return a new chat with the configured defaults, not stored yet."""
        config, chat_id, now = self._config.current(), new_id(), time.time()
        return Chat(
            id=chat_id,
            title="New chat",
            folder=self._scratch_folder(chat_id),
            scratch=True,
            model=config.model,
            mode=config.permissions.mode,
            effort=config.effort,
            created_at=now,
            updated_at=now,
        )

    def blank_like(self, chat: Chat) -> Chat:
        """Return a new chat with the same folder, model, mode and role, not stored yet."""
        blank = self.blank().but(
            model=chat.model, mode=chat.mode, effort=chat.effort, role=chat.role, started_by=chat.started_by
        )
        if chat.scratch:
            return blank
        return blank.but(folder=chat.own_folder, scratch=False, isolated=chat.isolated)

    def with_checked_options(self, chat: Chat, options: ChatOptions, access: Level) -> Chat:
        """Return the chat with a client's options, or raise if that client may not choose them."""
        config = self._config.current()
        # Before it is looked for, so that a member does not learn which folders exist.
        is_new = options.folder not in (None, "", chat.folder)
        if is_new and not may_use_path(access, absolute_path(options.folder or ""), config):
            raise not_shared_error(options.folder or "", config)
        if chat.worker:
            chat = chat.but(mode=self._store.chats.get(chat.worker.lead).mode)
            asked = self.with_options(chat, options)
            if asked.mode != chat.mode or _folder_or_role_differs(asked, chat):
                raise UserError(
                    "A worker keeps its role, and has the mode and the folder of the chat that it works for."
                )
        if options.mode not in (None, chat.mode):
            access.require(Level.OWNER, "Choosing a permission mode")
        if options.role not in (None, chat.role) and chat.role and self._store.runs.unended_in(chat.id):
            access.require(Level.TRUSTED, "Changing the role of a run")  # It may be what limits its tools.
        if options.type not in (None, chat.type):
            if self._store.journal.last_number(chat.id):
                raise UserError("Only a new chat can be given a type.")
            chat = chat.but(type=self._plugins.index.chat_types.find(options.type or "").it.shown.name)
        asked = self.with_options(chat, options)
        if not asked.worker:
            check_may_work_in(access, asked, config)
        moved = _folder_or_role_differs(asked, chat)
        if moved and chat.mode in (Mode.EDITS, Mode.ALL) and self._store.journal.last_number(chat.id):
            # The owner's next turn would act there unasked.
            access.require(Level.TRUSTED, f"Changing the folder or role of a chat in the mode {chat.mode}")
        return asked

    def attachments_for(
        self, chat: Chat, ids: Sequence[str], known: Sequence[Attachment] = ()
    ) -> tuple[Attachment, ...]:
        """Return the staged attachments with these ids, or raise if the chat takes none."""
        if ids and chat.type and not self._plugins.index.chat_types.find(chat.type).it.shown.attachments:
            raise UserError(f"A chat of the type {chat.type} takes no attachments. Remove them.")
        return self._store.staged.get_all(ids, known)

    def delivery_to(self, run: Run, asked: Delivery) -> Delivery:
        """Return how a message reaches a run. It is queued for a plugin's run that cannot be steered."""
        if asked is not Delivery.STEER or run.routine is None:
            return asked
        chat_types = self._plugins.index.chat_types
        answerer = chat_types.get(run.routine.name) if run.routine.kind == "chat" else None
        return asked if answerer and answerer.it.shown.steering else Delivery.QUEUE

    def with_options(self, chat: Chat, options: ChatOptions) -> Chat:
        """Validate the options and return the chat with them applied, not stored yet."""
        if options.role not in (None, chat.role):
            chat = self._with_role(chat, options.role or "", has_model=options.model is not None)
        if options.model is not None:
            self._config.checked()
            self._backend.check(options.model)
        if options.folder is not None:
            folder = str(existing_folder(options.folder)) if options.folder else self._scratch_folder(chat.id)
            if folder not in (chat.folder, chat.own_folder):
                self._check_folder_can_change(chat)
                chat = chat.but(folder=folder, scratch=not options.folder)
        if options.isolated not in (None, chat.isolated):
            self._check_folder_can_change(chat)
            chat = chat.but(isolated=options.isolated)
        if chat.isolated and not _is_in_a_repository(Path(chat.own_folder)):
            if options.isolated:
                raise UserError(f"A worktree needs a git repository, and {chat.own_folder} is in none.")
            chat = chat.but(isolated=chat.worktree is not None)
        return chat.but(
            model=options.model or chat.model or self._config.current().model,
            mode=options.mode or chat.mode,
            effort=options.effort or chat.effort,
        )

    @endpoint(Transaction.NONE)
    def list(self, request: rpc.ListChats) -> tuple[Chat, ...]:
        return tuple(chat for chat in self._store.chats.all() if not chat.worker)

    @endpoint(Transaction.NONE)
    def read(self, request: rpc.ReadChat) -> rpc.Page:
        chat = self._store.chats.get(request.chat)
        entries = self._store.journal.page(chat.id, request.before, request.limit)
        return rpc.Page(chat=chat, entries=tuple(entries))

    @endpoint(Transaction.NONE)
    def read_blob(self, request: rpc.ReadBlob) -> rpc.Chunk:
        content = self._store.blobs.read(request.hash, request.offset, BLOB_CHUNK_BYTES)
        return rpc.Chunk(base64=base64.b64encode(content).decode(), last=len(content) < BLOB_CHUNK_BYTES)

    @endpoint(Transaction.ATOMIC)
    def update(self, request: rpc.UpdateChat, access: Level) -> Chat:
        chat = self.with_checked_options(self._store.chats.get(request.chat), request.options, access)
        if request.title is not None:
            if not request.title.strip():
                raise UserError("A title cannot be empty.")
            chat = chat.but(title=wording.one_line(request.title, TITLE_CHARACTERS), titled=True)
        return self._store.chats.put(chat)

    @endpoint(Transaction.INTENT_FIRST)
    async def delete(self, request: rpc.DeleteChat) -> None:
        """Stop a chat's runs, and delete it with its workers and its files in sandboxes."""
        chat = self._store.chats.get(request.chat)
        if chat.worker:
            raise UserError("A worker is deleted with the chat that it works for.")
        self._check_no_worktree(chat.id)
        while runs := self._unended_with_crew(chat):
            await asyncio.gather(*map(self._supervisor.stop, runs))
        self._check_no_worktree(chat.id)  # A run may have made one before it stopped.
        chats = self._chat_and_workers(self._store.chats.get(chat.id))
        periods = self._leftovers.periods_of(chats)
        periods.setdefault(Path(self._scratch_folder(chat.id)), [])
        with self._store.transaction():
            for each in chats[::-1]:
                self._store.sandboxes.forget_restarts_of(each.id)
                self._store.blobs.release(each.id)
                self._store.receipts.erase_results_of(each.id)
                self._store.chats.delete(each.id)
        await self._leftovers.remove_after_deletion(periods)
        await asyncio.to_thread(self._store.chats.delete_from_backups, [each.id for each in chats])

    def _check_no_worktree(self, chat_id: str) -> None:
        chat = self._store.chats.get(chat_id)
        if any(each.worktree for each in self._chat_and_workers(chat)):
            raise UserError(_SETTLE_FIRST if chat.worktree else _SETTLE_WORKERS_FIRST)

    def _chat_and_workers(self, chat: Chat) -> Sequence[Chat]:
        return [chat, *self._store.chats.crew_of(chat.id)]

    def _unended_with_crew(self, chat: Chat) -> Sequence[Run]:
        chats = {each.id for each in self._chat_and_workers(chat)}
        return [run for run in self._store.runs.unended() if run.chat in chats]

    def _check_folder_can_change(self, chat: Chat) -> None:
        if self._store.runs.unended_in(chat.id):
            raise UserError("The folder cannot change during a turn. Stop it, or wait until it ends.")
        if any(run.is_live for run in self._store.runs.terminals_in(chat.id)):
            raise UserError("The folder cannot change while a terminal runs in it. Stop that first.")
        if chat.worktree:
            raise UserError(_SETTLE_FIRST)

    def _with_role(self, chat: Chat, name: str, *, has_model: bool) -> Chat:
        """Return the chat in that role. One that leaves its role keeps its model and effort."""
        if name.lower() in ("", NO_ROLE):
            return chat.but(role=None)
        role = self._library.role(name.lower())
        try:
            check_role(role, self._toolbox, self._backend, with_model=not has_model)
        except UserError as error:
            raise UserError(f"The role in {role.path} cannot be used. {error}") from None
        return chat.but(role=role.name, model=role.model or chat.model, effort=role.effort or chat.effort)

    def _scratch_folder(self, chat: str) -> str:
        return str(real_path(self._scratch / chat))


def _folder_or_role_differs(one: Chat, other: Chat) -> bool:
    return (one.folder, one.role, one.isolated) != (other.folder, other.role, other.isolated)


def _is_in_a_repository(folder: Path) -> bool:
    return any(os.path.lexists(each / ".git") for each in (folder, *folder.parents))

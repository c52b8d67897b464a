"""Gives a chat a worktree as a run starts, asks what to do with it as the run ends, and then removes it."""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.changes.tracker import ChangeTracker
from longwatch.changes.worktree_branches import clean_branches, save_commits
from longwatch.changes.worktree_contents import WorktreeContents
from longwatch.changes.worktrees import (
    KEPT_FILES,
    Worktrees,
    changed_paths,
    delete_tree,
    edits_of,
    files_to_keep,
    unversioned_edits,
)
from longwatch.core import wording
from longwatch.core.changes import Rewrite, Worktree
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.prompts import Prompt
from longwatch.core.record import new_id
from longwatch.core.runs import Run
from longwatch.rpc.notices import ChatDeleted, Notice, RunNotice
from longwatch.runtime.features.worktrees import messages
from longwatch.runtime.kernel.inbox import PromptHandler
from longwatch.store.snapshots import SnapshotStep
from longwatch.store.store import Store
from longwatch.system.paths import real_path

log = logging.getLogger(__name__)

_UNCHANGED: Final = "The folder was not changed."


class _Kept(NamedTuple):
    message: str
    prompt: Prompt | None
    """Asks what becomes of the files that were kept, if any were."""


class ChatWorktrees(PromptHandler):
    def __init__(self, store: Store, changes: ChangeTracker, worktrees: Worktrees, home: Path) -> None:
        self._store = store
        self._changes = changes
        self._worktrees = worktrees
        self._home = home
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tasks: set[asyncio.Task[None]] = set()

    def recover(self) -> None:
        """Repair what a crash left: worktrees never offered, and prompts about worktrees that are gone."""
        for prompt in self._store.prompts.open():
            if prompt.about_worktree and prompt.chat and not self._store.chats.get(prompt.chat).worktree:
                self._store.prompts.put(prompt.but(state="cancelled"))
        for chat in self._store.chats.in_worktrees():
            self._run_in_background(self._offer_or_remove_if_idle(chat.id))
        for chat in self._store.chats.get_many(home.name for home in self._home.glob("*")):
            self._run_in_background(self._remove_crash_leftover(chat.id))

    def offer_or_delete_on_notice(self, notice: Notice) -> None:
        if isinstance(notice, ChatDeleted):  # Its run may have left a half-made worktree.
            self._run_in_background(self._worktrees.delete_home(self._home / notice.chat))
        if isinstance(notice, RunNotice) and notice.run.has_ended and notice.run.kind != "command":
            with contextlib.suppress(UserError):
                own = self._store.chats.get(notice.run.chat)
                crew = self._store.chats.crew_of(own.id) if notice.run.workflow else ()
                lead = [self._store.chats.get(own.worker.lead)] if own.worker else []
                for chat in (own, *crew, *lead):
                    if chat.worktree:
                        self._run_in_background(self._offer_or_remove_if_idle(chat.id))

    async def can_create_in(self, folder: Path) -> bool:
        try:
            return bool(await self._worktrees.repository_of(folder))
        except UserError:
            return False

    async def enter(self, chat_id: str) -> None:
        """Give an isolated chat its worktree, unless it has one. Call it before each stretch of a run."""
        if not self._store.chats.get(chat_id).isolated:
            return
        async with self._locks[chat_id]:
            chat = self._store.chats.get(chat_id)
            if chat.worktree:
                self._cancel_offers(chat, "The work goes on.")
                return
            worktree = await self._worktrees.create(Path(chat.folder), real_path(self._home / chat.id))
            with self._store.transaction():
                sandbox = self._store.sandboxes.of(worktree.origin)
                self._store.sandboxes.put(sandbox.but(folder=worktree.folder, network_decided=True))
                when = "once this step is done" if chat.worker else "only if you apply it"
                message = f"This work happens in a worktree. The folder changes {when}."
                self._move_chat_with_note(chat, worktree.folder, worktree, message)

    def handles(self, prompt: Prompt) -> bool:
        return prompt.about_worktree

    async def prepare(self, prompt: Prompt) -> str:
        """Apply, keep or discard as answered, and say how it went. A failure leaves the prompt open."""
        if prompt.chat is None:
            return await self._keep_or_delete_files(prompt)
        async with self._locks[prompt.chat]:
            chat = self._store.chats.get(prompt.chat)
            if (worktree := chat.worktree) is None:
                raise UserError("That answer came too late: the worktree is gone.")
            if running := self._unended_run_titles(chat):
                raise UserError(f"Stop what is still running in the worktree: {wording.listed(running)}")
            if prompt.id not in (each.id for each in self._open_offers(chat)):
                raise UserError("That answer came too late: the worktree has changed.")
            if prompt.answer == "discard":
                return await self._discard(chat, worktree)
            contents, message = await self._worktrees.contents(worktree), ""
            if prompt.answer == "apply":
                runs = self._store.runs
                run = runs.last_to_change_files_in(chat.id) or runs.last_work_in(chat.id)
                number = self._store.journal.last_number(chat.id)
                step = SnapshotStep(worktree.origin, chat.id, run.id if run else None, number)
                result = await self._apply_to_folder(step, contents)
                message = result.describe("apply")
                if result.outcome == "conflict" or result.left:
                    raise UserError(f"{message} The worktree is still there, and can be kept as a branch.")
            rest = await self._save_unapplied_work(chat, contents, as_branch=prompt.answer == "branch")
            message = f"{message} {rest.message}".strip() if message else f"{_UNCHANGED} {rest.message}"
            news = f"[{message}]" if rest.message else ""
            await self._detach_and_remove(chat, worktree, message, rest.prompt, news=news)
            return message

    async def merge(self, chat_id: str, into: Run, record: Callable[[str], None]) -> None:
        """Apply a step's work as its workflow's, or keep it on a branch if it conflicts.

        `record` is told what kept it out, if anything, in the transaction that gives the worktree up.
        """
        async with self._locks[chat_id]:
            chat = self._store.chats.get(chat_id)
            if (worktree := chat.worktree) is None:
                record("")
                return
            self._cancel_offers(chat, "Its workflow went on.")
            contents = await self._worktrees.contents(worktree)
            step = self._changes.new_step(into, worktree.origin)
            result = await self._apply_to_folder(step, contents)
            await self._changes.update_file_counts(step)
            fits = not (result.outcome == "conflict" or result.left)
            rest = await self._save_unapplied_work(chat, contents, as_branch=not fits)
            message = f"{result.describe('apply')} {rest.message}".strip()
            with self._store.transaction():
                self._move_chat_out_of_worktree(chat, worktree, message, rest.prompt)
                if fits and rest.message:  # Few people open a worker's chat.
                    note = Note(text=f"From the step {chat.name_in_crew}: {rest.message}")
                    self._store.journal.append(into.chat, into.id, note)
                record("" if fits else message)
            await self._remove_from_disk(chat, worktree)

    async def close(self) -> None:
        if tasks := [task for task in self._tasks if task.cancel()]:
            await asyncio.wait(tasks)

    async def _offer_or_remove_if_idle(self, chat_id: str) -> None:
        """Remove an idle worktree with no changes, or else ask about it, replacing an outdated offer."""
        async with self._locks[chat_id]:
            chat = self._store.chats.get(chat_id)
            if (worktree := chat.worktree) is None or self._is_in_use(chat):
                return
            is_gone = not Path(worktree.top).exists()
            if is_gone and not Path(worktree.git_folder).exists():
                self._cancel_offers(chat, message := "The worktree is gone.")
                await self._detach_and_remove(chat, worktree, message)
                return
            try:
                contents = await self._worktrees.contents(worktree)
                if is_gone or contents.is_empty:
                    await self._remove_unasked(chat, contents, is_gone=is_gone)
                    return
                warnings = await self._worktrees.hook_warnings(contents, with_files=True)
                detail = messages.describe_worktree_contents(contents, warnings)
            except UserError as error:
                detail = str(error)
            is_offered = any(each.detail == self._store.masked(detail) for each in self._open_offers(chat))
            if not (is_offered or self._is_in_use(chat)):
                with self._store.transaction():
                    self._cancel_offers(chat, "The worktree has changed.")
                    self._store.prompts.put(messages.offer_prompt(chat, detail))

    async def _remove_unasked(self, chat: Chat, contents: WorktreeContents, *, is_gone: bool) -> None:
        """Remove a worktree that has no changes, or whose files someone has deleted. Its commits are kept."""
        why = "The worktree is gone." if is_gone else "Nothing has changed in the worktree."
        self._cancel_offers(chat, why)
        if is_gone or not self._unended_run_titles(chat):
            message = why if is_gone else "Nothing changed in the worktree, so it was removed."
            rest = await self._save_unapplied_work(chat, contents, as_branch=False)
            message = f"{message} {rest.message}".strip()
            await self._detach_and_remove(chat, contents.worktree, message, rest.prompt)

    async def _remove_crash_leftover(self, chat: str) -> None:
        async with self._locks[chat]:
            if not self._store.chats.get(chat).worktree:
                await self._worktrees.delete_home(self._home / chat)

    async def _apply_to_folder(self, step: SnapshotStep, contents: WorktreeContents) -> Rewrite:
        worktree, changed = contents.worktree, await changed_paths(contents)
        self._changes.note_other_writer(worktree.origin, but_there=True)
        return await self._changes.submit(
            lambda undo_log: undo_log.apply(
                step, lambda store: [*edits_of(worktree, changed, store), *unversioned_edits(contents, store)]
            )
        )

    async def _save_unapplied_work(self, chat: Chat, contents: WorktreeContents, *, as_branch: bool) -> _Kept:
        """Save all that the user's folder does not have: commits on branches, and files in a folder."""
        worktree, saved = contents.worktree, await save_commits(contents, chat.title, with_files=as_branch)
        uncommittable = sorted(prefix + path for prefix, each in saved.items() for path in each.uncommittable)
        files: dict[str, Path | bytes] = {
            f"earlier versions/{name}": content
            for each in saved.values()
            for name, content in each.committed_versions.items()
        }
        files |= await asyncio.to_thread(files_to_keep, contents, uncommittable if as_branch else [])
        place = self._home / KEPT_FILES / f"{Path(worktree.top).name[:50]}-{(prompt := new_id())}"
        await self._worktrees.gather_kept_files(worktree, files, place.name)
        if any(run.is_live for run in self._store.runs.terminals_in(chat.id)):
            raise UserError(
                "A terminal was started in the worktree meanwhile. Answer again once it has ended."
            )
        message = messages.describe_saved_commits(contents, saved, uncommittable, as_branch=as_branch)
        message += messages.describe_hooks(contents, await self._worktrees.hook_warnings(contents))
        if not files:
            return _Kept(" ".join(message), None)
        message.append(messages.describe_kept_files(place, [*files]))
        return _Kept(" ".join(message), messages.kept_files_prompt(prompt, place, [*files], worktree))

    async def _discard(self, chat: Chat, worktree: Worktree) -> str:
        message = ["The worktree was discarded."]
        with contextlib.suppress(UserError):  # One that git cannot read can be discarded all the same.
            contents = await self._worktrees.contents(worktree)
            await clean_branches(root := contents.checkouts[0])
            message += messages.describe_branches_and_stashes(root.history)
            message += messages.describe_hooks(contents, await self._worktrees.hook_warnings(contents))
        await self._worktrees.discard_gathered(worktree)  # An earlier answer may have failed half way.
        await self._detach_and_remove(chat, worktree, " ".join(message), news=f"[{' '.join(message)}]")
        return " ".join(message)

    async def _keep_or_delete_files(self, prompt: Prompt) -> str:
        place = next((self._home / KEPT_FILES).glob(f"*-{prompt.id}"), None)
        if place is None:
            return "The files are no longer there."
        if prompt.answer == "keep":
            return f"The files stay in {place}."
        await delete_tree(place)
        return "The files were deleted."

    async def _detach_and_remove(
        self, chat: Chat, worktree: Worktree, message: str, kept: Prompt | None = None, news: str = ""
    ) -> None:
        """Detach the chat first, so that a half-deleted worktree is never taken for the agent's work."""
        with self._store.transaction():
            self._move_chat_out_of_worktree(chat, worktree, message, kept, news)
        await self._remove_from_disk(chat, worktree)

    def _move_chat_out_of_worktree(
        self, chat: Chat, worktree: Worktree, message: str, kept: Prompt | None, news: str = ""
    ) -> None:
        self._store.sandboxes.delete(worktree.folder)
        self._move_chat_with_note(chat, worktree.origin, None, message, news)
        if kept:
            self._store.prompts.put(kept)

    async def _remove_from_disk(self, chat: Chat, worktree: Worktree) -> None:
        self._worktrees.move_out_kept_files(Path(worktree.top).parent)  # Before their prompt can be answered.
        with contextlib.suppress(UserError):  # A full or damaged store must not keep the worktree on disk.
            await self._changes.submit(
                lambda undo_log: undo_log.forget(folders=(worktree.folder, worktree.git_folder))
            )
        await self._worktrees.remove(worktree)
        self._changes.publish_changes(chat.id)

    def _move_chat_with_note(
        self, chat: Chat, folder: str, worktree: Worktree | None, message: str, news: str = ""
    ) -> None:
        chat = self._store.chats.get(chat.id)
        self._store.chats.put(chat.but(folder=folder, worktree=worktree).with_news(news))
        self._store.journal.append(chat.id, None, Note(text=message))

    def _unended_run_titles(self, chat: Chat) -> list[str]:
        crew = (each for each in self._store.chats.crew_of(chat.id) if each.own_folder == chat.folder)
        there = {chat.id, *(each.id for each in crew)}
        return [run.title for run in self._store.runs.unended() if run.chat in there]

    def _is_in_use(self, chat: Chat) -> bool:
        """Whether a run works in the chat, or the chat is a step of a workflow that has not ended."""
        above = self._store.runs.unended_in(chat.worker.parent) if chat.worker else None
        return bool(self._store.runs.unended_in(chat.id) or (above and above.workflow))

    def _cancel_offers(self, chat: Chat, why: str) -> None:
        for prompt in self._open_offers(chat):
            self._store.prompts.put(prompt.but(state="cancelled", note=why))

    def _open_offers(self, chat: Chat) -> list[Prompt]:
        return [each for each in self._store.prompts.open() if each.about_worktree and each.chat == chat.id]

    def _run_in_background(self, work: Coroutine[object, object, None]) -> None:
        async def reporting() -> None:
            try:
                await work
            except UserError as error:
                log.warning("A worktree could not be offered: %s", error)

        self._tasks.add(task := asyncio.create_task(reporting()))
        task.add_done_callback(self._tasks.discard)

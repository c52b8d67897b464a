"""A chat's worktree: made as a run starts, offered as it ends, and removed only when that is answered."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Final

from longwatch.changes.changes import Changes
from longwatch.changes.worktrees import Harvest, Worktrees, delete, edits_of
from longwatch.core import wording
from longwatch.core.changes import WORKTREE, Rewrite, Worktree
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.options import Option
from longwatch.core.prompts import Prompt
from longwatch.core.record import new_id
from longwatch.core.runs import Run
from longwatch.rpc.notices import Notice, RunNotice
from longwatch.store.snapshots import Step
from longwatch.store.store import Store
from longwatch.system.paths import real_path

log = logging.getLogger(__name__)

_OPTIONS: Final = (
    Option(value="apply", label="Apply", description="Merge it into the folder's files. You can undo that."),
    Option(value="branch", label="Keep as a branch", description="Commit it to a new branch."),
    Option(value="discard", label="Discard", description="Delete it for good."),
)


class Isolation:
    def __init__(self, store: Store, changes: Changes, worktrees: Worktrees, home: Path) -> None:
        self._store = store
        self._changes = changes
        self._worktrees = worktrees
        self._home = home
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self) -> None:
        """A crash may have come between a run's end and the offer, or between the answer and its commit."""
        for prompt in self._store.prompts.open():
            if prompt.about_worktree and prompt.chat and not self._store.chats.get(prompt.chat).worktree:
                self._store.prompts.put(prompt.but(state="cancelled"))
        for chat in self._store.chats.in_worktrees():
            self._soon(self._offer(chat.id))
        for chat in self._store.chats.among(home.name for home in self._home.glob("*")):
            self._soon(self._clear(chat.id))

    def notice(self, notice: Notice) -> None:
        if isinstance(notice, RunNotice) and notice.run.ended and notice.run.kind != "command":
            with contextlib.suppress(UserError):
                own = self._store.chats.get(notice.run.chat)
                crew = self._store.chats.crew_of(own.id) if notice.run.workflow else ()
                lead = [self._store.chats.get(own.worker.lead)] if own.worker else []
                for chat in (own, *crew, *lead):
                    if chat.worktree:
                        self._soon(self._offer(chat.id))

    async def is_possible_in(self, folder: Path) -> bool:
        try:
            return bool(await self._worktrees.repository_of(folder))
        except UserError:
            return False

    async def enter(self, chat_id: str) -> None:
        """Before each stretch of a run."""
        async with self._locks[chat_id]:
            chat = self._store.chats.get(chat_id)
            if chat.worktree:
                self._withdraw(chat, "The work goes on.")
                return
            worktree = await self._worktrees.create(Path(chat.folder), real_path(self._home / chat.id))
            with self._store.transaction():
                sandbox = self._store.sandboxes.of(worktree.origin)
                self._store.sandboxes.put(sandbox.but(folder=worktree.folder, network_decided=True))
                when = "once this step is done" if chat.worker else "only if you apply it"
                said = f"This work happens in a worktree. The folder changes {when}."
                self._move(chat, worktree.folder, worktree, said)

    async def settle(self, prompt: Prompt) -> str:
        """Carry out an answer before it is saved, and say how it went. A failure leaves the prompt open."""
        assert prompt.chat
        async with self._locks[prompt.chat]:
            chat = self._store.chats.get(prompt.chat)
            if (worktree := chat.worktree) is None:
                raise UserError("That answer came too late: the worktree is gone.")
            if running := self._running_in(chat):
                raise UserError(f"Stop what is still running in the worktree: {wording.listed(running)}")
            if prompt.id not in (each.id for each in self._offers(chat)):
                raise UserError("That answer came too late: the worktree has changed.")
            said = "The worktree was discarded."
            if prompt.answer == "apply":
                run = self._store.runs.last_to_change_files_in(chat.id) or self._store.runs.last_work_in(
                    chat.id
                )
                number = self._store.journal.last_number(chat.id)
                step = Step(worktree.origin, chat.id, run.id if run else None, number)
                result = await self._apply(step, worktree, await self._worktrees.harvest(worktree))
                said = result.words("apply")
                if result.outcome == "conflict" or result.left:
                    raise UserError(f"{said} The worktree is still there, and can be kept as a branch.")
            elif prompt.answer == "branch":
                name = await self._worktrees.branch(
                    worktree, await self._worktrees.harvest(worktree), chat.title
                )
                said = f"The worktree's work is on the branch {name}, and not in the folder."
            await self._leave(chat, worktree, said, news="" if prompt.answer == "apply" else f"[{said}]")
            return said

    async def merge(self, chat_id: str, into: Run, record: Callable[[str], None]) -> None:
        """Apply a step's work as its workflow's, or keep it on a branch if it conflicts.

        `record` is told what kept it out, if anything, in the transaction that gives the worktree up.
        """
        async with self._locks[chat_id]:
            chat = self._store.chats.get(chat_id)
            if (worktree := chat.worktree) is None:
                record("")
                return
            self._withdraw(chat, "Its workflow went on.")
            work, step = await self._worktrees.harvest(worktree), self._changes.step_of(into, worktree.origin)
            result = await self._apply(step, worktree, work)
            await self._changes.recount(step)
            said, fits = result.words("apply"), not (result.outcome == "conflict" or result.left)
            if not fits:
                said += (
                    f" The work is on the branch {await self._worktrees.branch(worktree, work, chat.title)}."
                )
            with self._store.transaction():
                self._give_up(chat, worktree, " ".join([said, *_losses(work)]))
                record("" if fits else said)
            await self._remove(chat, worktree)

    async def close(self) -> None:
        if tasks := [task for task in self._tasks if task.cancel()]:
            await asyncio.wait(tasks)

    async def _offer(self, chat_id: str) -> None:
        """Also as a terminal ends, which may have made an open offer untrue."""
        async with self._locks[chat_id]:
            chat = self._store.chats.get(chat_id)
            if (worktree := chat.worktree) is None or self._is_in_use(chat):
                return
            if not Path(worktree.top).exists():
                self._withdraw(chat, said := "The worktree is gone.")
                await self._leave(chat, worktree, said)
                return
            try:
                work = await self._worktrees.harvest(worktree)
            except UserError as error:
                detail = str(error)
            else:
                if work.is_empty(worktree.base):
                    self._withdraw(chat, "Nothing has changed in the worktree.")
                    if not self._running_in(chat):
                        await self._leave(
                            chat, worktree, "Nothing changed in the worktree, so it was removed."
                        )
                    return
                detail = _described(work)
            is_offered = any(each.detail == self._store.masked(detail) for each in self._offers(chat))
            if not (is_offered or self._is_in_use(chat)):
                with self._store.transaction():
                    self._withdraw(chat, "The worktree has changed.")
                    self._store.prompts.put(_prompt(chat, detail))

    async def _clear(self, chat: str) -> None:
        """What a crash left of one that was being made or removed."""
        async with self._locks[chat]:
            if not self._store.chats.get(chat).worktree:
                await delete(self._home / chat)

    async def _apply(self, step: Step, worktree: Worktree, work: Harvest) -> Rewrite:
        changed = await self._worktrees.with_old_contents(worktree, work)
        self._changes.disturb(worktree.origin, but_there=True)
        return await self._changes.do(
            lambda ledger: ledger.apply(step, lambda keep: [*edits_of(worktree, changed, keep)])
        )

    async def _leave(self, chat: Chat, worktree: Worktree, said: str, news: str = "") -> None:
        """The record goes first: half of a worktree must never be taken for work that deleted the rest."""
        with self._store.transaction():
            self._give_up(chat, worktree, said, news)
        await self._remove(chat, worktree)

    def _give_up(self, chat: Chat, worktree: Worktree, said: str, news: str = "") -> None:
        self._store.sandboxes.delete(worktree.folder)
        self._move(chat, worktree.origin, None, said, news)

    async def _remove(self, chat: Chat, worktree: Worktree) -> None:
        with contextlib.suppress(UserError):  # A full or damaged store must not keep the worktree on disk.
            await self._changes.do(lambda ledger: ledger.forget(folder=worktree.folder))
        await self._worktrees.remove(worktree)
        self._changes.announce(chat.id)

    def _move(self, chat: Chat, folder: str, worktree: Worktree | None, said: str, news: str = "") -> None:
        chat = self._store.chats.get(chat.id)
        self._store.chats.put(chat.but(folder=folder, worktree=worktree).with_news(news))
        self._store.journal.append(chat.id, None, Note(text=said))

    def _running_in(self, chat: Chat) -> list[str]:
        crew = (each for each in self._store.chats.crew_of(chat.id) if each.own_folder == chat.folder)
        there = {chat.id, *(each.id for each in crew)}
        return [run.title for run in self._store.runs.unended() if run.chat in there]

    def _is_in_use(self, chat: Chat) -> bool:
        """The worktree of a step is its workflow's to deal with, until that has ended."""
        above = self._store.runs.unended_in(chat.worker.parent) if chat.worker else None
        return bool(self._store.runs.unended_in(chat.id) or (above and above.workflow))

    def _withdraw(self, chat: Chat, why: str) -> None:
        for prompt in self._offers(chat):
            self._store.prompts.put(prompt.but(state="cancelled", note=why))

    def _offers(self, chat: Chat) -> list[Prompt]:
        return [each for each in self._store.prompts.open() if each.about_worktree and each.chat == chat.id]

    def _soon(self, work: Coroutine[object, object, None]) -> None:
        async def reporting() -> None:
            try:
                await work
            except UserError as error:
                log.warning("A worktree could not be offered: %s", error)

        self._tasks.add(task := asyncio.create_task(reporting()))
        task.add_done_callback(self._tasks.discard)


def _described(work: Harvest) -> str:
    files = f"{wording.count(len(work.files), 'file')} changed: {wording.listed(work.files)}."
    return "\n".join([files if work.files else "No file changed.", *_losses(work)])


def _losses(work: Harvest) -> list[str]:
    going = {
        "Git ignores these, so they": work.ignored,
        "The files in these submodules": work.submodules,
        "These commits are on no branch, so they": work.abandoned,
    }
    return [
        f"{what} go with the worktree: {wording.listed(names)}." for what, names in going.items() if names
    ]


def _prompt(chat: Chat, detail: str) -> Prompt:
    which = f"the worktree of the step {chat.worker.name}" if chat.worker else "this chat's worktree"
    return Prompt(
        id=new_id(),
        chat=chat.id,
        kind="select",
        origin=WORKTREE,
        title=f"What should become of {which}?",
        detail=detail,
        options=_OPTIONS,
        opened_at=time.time(),
    )

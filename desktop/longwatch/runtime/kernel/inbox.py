"""The one inbox: every question for a person is opened and answered here."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.limits import MESSAGE_CHARACTERS
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Activity
from longwatch.rpc.methods.inbox import Answer, Dismiss, ListPrompts
from longwatch.runtime.kernel.router import Commit, Transaction, endpoint
from longwatch.runtime.kernel.slots import Slots
from longwatch.store.database import CannotSave
from longwatch.store.store import Store


class PromptHandler(Protocol):
    """Carries out the answers to one kind of prompt, where that takes more than telling the asker."""

    def handles(self, prompt: Prompt) -> bool: ...

    async def prepare(self, answered: Prompt, /) -> str:
        """Do the work that has to wait, and return the note to store. An error leaves the prompt open."""
        return answered.note

    def apply(self, answered: Prompt, access: Level) -> None:
        """Make the changes that are committed with the answer. An error leaves the prompt open."""
        return


class Inbox:
    def __init__(self, store: Store, slots: Slots, conceal: Callable[[str], None]) -> None:
        self._store = store
        self._slots = slots
        self._conceal = conceal
        self.handlers: list[PromptHandler] = []
        self._waiting: dict[str, asyncio.Future[Prompt]] = {}

    async def ask(self, prompt: Prompt) -> Prompt:
        """Open the prompt, and return it once it is closed. Meanwhile its run holds no slot."""
        runs, prompts = self._store.runs, self._store.prompts
        stored = prompts.find(prompt.id)
        if stored and stored.state != "open":
            return stored
        with self._store.transaction():
            if stored is None:
                prompts.put(prompt)
            if prompt.run:
                runs.update(prompt.run, activity=Activity.WAITING, detail=wording.one_line(prompt.title, 200))
        if prompt.run:
            self._slots.release_while_waiting(prompt.run)
        closed = self._waiting[prompt.id] = asyncio.get_running_loop().create_future()
        try:
            answered: Prompt = await closed
        finally:
            del self._waiting[prompt.id]
            if prompt.fleeting and (left := prompts.find(prompt.id)) and left.state == "open":
                with contextlib.suppress(CannotSave):
                    prompts.put(left.but(state="expired"))
        if prompt.run:
            await self.resume_after_wait(prompt.run)
        return answered

    def withdraw(self, prompt: str, why: str = "") -> None:
        """Cancel a prompt that is still open, and wake its asker."""
        if (stored := self._store.prompts.find(prompt)) and stored.state == "open":
            with contextlib.suppress(CannotSave):
                self._close(stored.but(state="cancelled", note=why))

    def withdraw_for_stopped_run(self, run: str) -> None:
        """Cancel a run's prompts whose askers are waiting to hear that there is no answer."""
        for prompt in self._store.prompts.open_for(run):
            if prompt.fleeting or prompt.from_plugin:
                self.withdraw(prompt.id, "Its run was stopped.")

    async def resume_after_wait(self, run: str) -> None:
        """Return once a run that has waited for a person has a slot again, and show it as working."""
        runs = self._store.runs
        if self._store.prompts.open_for(run) or runs.has_ended(run):
            return
        if self._slots.requeue_first(run):
            runs.update(run, activity=Activity.IDLE, detail="Waiting for its turn")
            await self._slots.wait_for_slot(run)
        # Another of its calls may have begun to wait meanwhile, or still wait.
        if self._slots.is_waiting_for_agents(run):
            self._slots.release_while_waiting(run)
            if runs.get(run).activity is not Activity.WAITING:
                return
        runs.update(run, activity=Activity.THINKING, detail="Going on", active_at=time.time())

    @endpoint(Transaction.NONE)
    def list(self, request: ListPrompts) -> tuple[Prompt, ...]:
        return self._store.prompts.open()

    @endpoint(Transaction.PREPARED)
    async def answer(self, request: Answer, access: Level) -> Commit[Prompt]:
        """Let the prompt's handlers prepare the answer, and return the commit that stores it."""
        if len(str(request.value)) + len(request.note) > MESSAGE_CHARACTERS:
            raise UserError(f"An answer may hold up to {MESSAGE_CHARACTERS:,} characters.")
        prompt = self._prompt_if_permitted(access, request.prompt)
        for handler in self._handlers_of(prompt):
            request = request.but(note=await handler.prepare(prompt.with_answer(request.value, request.note)))
        return Commit(partial(self._commit_answer, request, access))

    def _commit_answer(self, request: Answer, access: Level) -> Prompt:
        prompt = self._prompt_if_permitted(access, request.prompt).with_answer(request.value, request.note)
        for handler in self._handlers_of(prompt):
            handler.apply(prompt, access)
        return self._close(prompt)

    def _handlers_of(self, prompt: Prompt) -> Iterator[PromptHandler]:
        return (handler for handler in self.handlers if handler.handles(prompt))

    @endpoint(Transaction.ATOMIC)
    def dismiss(self, request: Dismiss, access: Level) -> Prompt:
        prompt = self._prompt_if_permitted(access, request.prompt)
        if not prompt.from_plugin:
            raise UserError(f"Prompt {prompt.id} needs an answer. Only a plugin's can be dismissed.")
        if prompt.state != "open":
            raise UserError(f"That came too late: prompt {prompt.id} was already {prompt.state}.")
        return self._close(prompt.but(state="cancelled", note="It was dismissed."))

    def _prompt_if_permitted(self, access: Level, prompt: str) -> Prompt:
        found = self._store.prompts.get(prompt)
        access.require(found.needs, f"Answering prompt {prompt}")
        return found

    def _close(self, prompt: Prompt) -> Prompt:
        """Store a closed prompt and wake its asker. A secret answer reaches the asker, and is not stored."""
        if prompt.secret and isinstance(prompt.answer, str):
            self._conceal(prompt.answer)
        with self._store.transaction():
            stored = self._store.prompts.put(prompt.but(answer=None) if prompt.secret else prompt)
            if closed := self._waiting.get(prompt.id):
                self._store.after_commit(lambda: None if closed.done() else closed.set_result(prompt))
        return stored

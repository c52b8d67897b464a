"""The one inbox: every question for a person is opened and answered here."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from functools import partial

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.limits import MESSAGE_CHARACTERS
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Activity
from longwatch.rpc.methods.inbox import Answer, Dismiss, ListPrompts
from longwatch.runtime.kernel.config import ConfigIncomplete, Configuration
from longwatch.runtime.kernel.router import Then
from longwatch.runtime.kernel.slots import Slots
from longwatch.store.database import CannotSave
from longwatch.store.store import Store


class Inbox:
    def __init__(
        self, store: Store, configuration: Configuration, slots: Slots, conceal: Callable[[str], None]
    ) -> None:
        self.settle_worktree: Callable[[Prompt], Awaitable[str]] | None = None
        self._conceal = conceal
        self._store = store
        self._configuration = configuration
        self._slots = slots
        self._waiting: dict[str, asyncio.Future[Prompt]] = {}

    async def ask(self, prompt: Prompt) -> Prompt:
        """A run that waits for a person holds no slot, and its clock stands still."""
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
            self._slots.step_aside(prompt.run)
        closed = self._waiting[prompt.id] = asyncio.get_running_loop().create_future()
        try:
            answered: Prompt = await closed
        finally:
            del self._waiting[prompt.id]
            if prompt.fleeting and (left := prompts.find(prompt.id)) and left.state == "open":
                with contextlib.suppress(CannotSave):
                    prompts.put(left.but(state="expired"))
        if prompt.run:
            await self.go_on(prompt.run)
        return answered

    def withdraw(self, prompt: str, why: str = "") -> None:
        if (stored := self._store.prompts.find(prompt)) and stored.state == "open":
            with contextlib.suppress(CannotSave):
                self._close(stored.but(state="cancelled", note=why))

    def withdraw_from(self, run: str) -> None:
        for prompt in self._store.prompts.open_for(run):
            if prompt.fleeting or (prompt.wish and prompt.from_plugin):
                self.withdraw(prompt.id, "Its run was stopped.")

    async def go_on(self, run: str) -> None:
        runs = self._store.runs
        if self._store.prompts.open_for(run) or runs.has_ended(run):
            return
        if self._slots.step_back_in(run):
            runs.update(run, activity=Activity.IDLE, detail="Waiting for its turn")
            await self._slots.turn(run)
        if self._slots.is_resting(run):  # Another of its calls began to wait meanwhile, or still does.
            self._slots.step_aside(run)
            if runs.get(run).activity is not Activity.WAITING:
                return
        runs.update(run, activity=Activity.THINKING, detail="Going on", active_at=time.time())

    def list(self, request: ListPrompts) -> tuple[Prompt, ...]:
        return self._store.prompts.open()

    async def answer(self, request: Answer, access: Level) -> Then[Prompt]:
        if len(str(request.value)) + len(request.note) > MESSAGE_CHARACTERS:
            raise UserError(f"An answer may hold up to {MESSAGE_CHARACTERS:,} characters.")
        if self.settle_worktree and (prompt := self._for(access, request.prompt)).about_worktree:
            request = request.but(note=await self.settle_worktree(prompt.answered(request.value, "")))
        return Then(partial(self._answer, request, access))

    def _answer(self, request: Answer, access: Level) -> Prompt:
        prompt = self._for(access, request.prompt).answered(request.value, request.note)
        if prompt.rule and prompt.answer == "always":
            access.require(Level.OWNER, "Saving a rule")
            try:
                self._configuration.save_rule(prompt.rule)
            except ConfigIncomplete as error:  # This very run keeps the file from counting.
                raise UserError(
                    "The rule was not saved, because config.toml is half written, empty or missing. "
                    "Put it back and answer again, or allow this call once."
                ) from error
        return self._close(prompt)

    def dismiss(self, request: Dismiss, access: Level) -> Prompt:
        prompt = self._for(access, request.prompt)
        if not prompt.from_plugin:
            raise UserError(f"Prompt {prompt.id} needs an answer. Only a plugin's can be dismissed.")
        if prompt.state != "open":
            raise UserError(f"That came too late: prompt {prompt.id} was already {prompt.state}.")
        return self._close(prompt.but(state="cancelled", note="It was dismissed."))

    def _for(self, access: Level, prompt: str) -> Prompt:
        found = self._store.prompts.get(prompt)
        access.require(found.needs, f"Answering prompt {prompt}")
        return found

    def _close(self, prompt: Prompt) -> Prompt:
        """The asker gets the answer as it was given, and everyone else as it is stored."""
        if prompt.secret and isinstance(prompt.answer, str):
            self._conceal(prompt.answer)
        with self._store.transaction():
            stored = self._store.prompts.put(prompt.but(answer=None) if prompt.secret else prompt)
            if restart := stored.accepted_restart(time.time()):
                self._store.sandboxes.put_restart(restart)
            if closed := self._waiting.get(prompt.id):
                self._store.after_commit(lambda: None if closed.done() else closed.set_result(prompt))
        return stored

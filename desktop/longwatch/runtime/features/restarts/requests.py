"""An agent's or a plugin's request for a restart. It is always a prompt."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from longwatch.core.access import Level
from longwatch.core.messages import CallStatus
from longwatch.core.options import Option
from longwatch.core.prompts import Prompt
from longwatch.core.record import new_id
from longwatch.core.runs import Activity
from longwatch.core.sandbox import NOTHING_TO_RESTART, NOTHING_TO_SWAP, Grants, Restart, Wish
from longwatch.rpc.notices import Notice, RunNotice
from longwatch.runtime.features.restarts.grant_requests import (
    lacking,
    swaps_a_container,
    terminals_inside,
    to_pause,
)
from longwatch.runtime.kernel.inbox import PromptHandler
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.database import CannotSave
from longwatch.store.store import Store
from longwatch.tools.request_restart import RestartOrigin
from longwatch.tools.tool import Output


class RestartRequests(PromptHandler):
    def __init__(self, store: Store, sandboxes: Sandboxes) -> None:
        self._store = store
        self._sandboxes = sandboxes
        self._changed = asyncio.Event()
        self._is_any_open = True
        self._refreshing = False
        store.sandboxes.listeners.append(self._pulse)

    async def request(
        self, asker: RestartOrigin, reason: str, wanted: Grants, ask: Callable[[Prompt], Awaitable[Prompt]]
    ) -> Output:
        """Return once it is refused, or done, or has failed. A call that asked before takes up its prompt."""
        asker.access.require(Level.TRUSTED, "Restarting the sandbox")
        earlier = self._store.prompts.of_call(asker.chat.id, asker.call) if asker.call else ()
        prompt = next((each for each in earlier if each.wish and not each.from_plugin), None)
        if prompt is None:
            sandbox = self._store.sandboxes.of(asker.chat.folder)
            if await self._sandboxes.engine_of(sandbox) == "none":
                return Output(NOTHING_TO_RESTART, CallStatus.ERROR)
            add = await lacking(self._sandboxes, sandbox, wanted)
            if not add and not swaps_a_container(self._sandboxes, sandbox.folder, add):
                return Output("The sandbox has all that already." if wanted else NOTHING_TO_SWAP)
            prompt = self._prompt(asker, reason, Wish(folder=sandbox.folder, add=add))
        self._is_any_open = True
        prompt = await ask(prompt)
        if prompt.answer != "yes":
            why = f" They say: {prompt.note}" if prompt.note and prompt.state == "answered" else ""
            return Output(f"The user did not allow the restart, so nothing changed.{why}", CallStatus.DENIED)
        if prompt.run and not self._store.runs.has_ended(prompt.run):
            self._store.runs.update(prompt.run, activity=Activity.IDLE, detail="Waiting for the sandbox")
        restart = await self.ended(prompt.id)
        if restart.stage == "failed":
            return Output(restart.detail, CallStatus.ERROR, "failed")
        return Output(restart.detail, summary="done")

    def handles(self, prompt: Prompt) -> bool:
        return prompt.wish is not None

    def apply(self, answered: Prompt, access: Level) -> None:
        if restart := self._store.masked(answered).accepted_restart(time.time()):
            self._store.sandboxes.put_restart(restart)

    async def ended(self, restart: str) -> Restart:
        while not (found := self._store.sandboxes.restart(restart)).ended:
            await self._changed.wait()
        return found

    def notice(self, notice: Notice) -> None:
        """An open prompt keeps saying which runs it would pause."""
        if isinstance(notice, RunNotice) and self._is_any_open and not self._refreshing:
            self._refreshing = True
            asyncio.get_running_loop().call_soon(self._refresh)

    def _refresh(self) -> None:
        self._refreshing = self._is_any_open = False
        for prompt in self._store.prompts.open():
            if prompt.wish:
                self._is_any_open = True
                if (wish := self._with_pauses(prompt.wish, prompt.run)) != prompt.wish:
                    with contextlib.suppress(CannotSave):
                        self._store.prompts.put(prompt.but(wish=wish))

    def _with_pauses(self, wish: Wish, asking: str | None) -> Wish:
        pauses = swaps_a_container(self._sandboxes, wish.folder, wish.add)
        runs = to_pause(self._store, wish.folder) if pauses else ()
        ends = terminals_inside(self._store, wish.folder) if pauses else ()
        return wish.but(
            pauses=tuple(run.title for run in runs if run.id != asking), ends=tuple(run.title for run in ends)
        )

    def _prompt(self, asker: RestartOrigin, reason: str, wish: Wish) -> Prompt:
        title, yes = "Change the sandbox?", "Allow"
        if wish.add.container:
            title, yes = "Use a container for this folder?", "Use a container"
        elif swaps_a_container(self._sandboxes, wish.folder, wish.add):
            title, yes = "Restart the container?", "Restart"
        return Prompt(
            id=new_id(),
            chat=asker.chat.id,
            kind="restart",
            origin=asker.plugin or "request_restart",
            from_plugin=asker.plugin is not None,
            title=title,
            detail=reason,
            wish=self._with_pauses(wish, asker.run.id if asker.run else None),
            options=(Option(value="yes", label=yes), Option(value="no", label="Deny")),
            opened_at=time.time(),
        )

    def _pulse(self) -> None:
        self._changed.set()
        self._changed.clear()

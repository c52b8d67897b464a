"""Checks the grants that are wanted for a sandbox, and asks the user when an agent or a plugin wants them."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from longwatch.core.access import Level
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.forms import Option
from longwatch.core.limits import PACKAGES, REFERENCE_FOLDERS
from longwatch.core.messages import CallStatus
from longwatch.core.prompts import Prompt
from longwatch.core.record import new_id
from longwatch.core.runs import Activity, Run, Status
from longwatch.core.sandbox import NOTHING_TO_RESTART, NOTHING_TO_SWAP, FolderSandbox, Grants, Restart, Wish
from longwatch.rpc.notices import Notice, RunNotice
from longwatch.runtime.kernel.inbox import PromptHandler
from longwatch.sandbox.boundary import resolve_reference_folder
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.database import CannotSave
from longwatch.store.store import Store
from longwatch.tools.tool import Output


async def missing_grants(sandboxes: Sandboxes, sandbox: FolderSandbox, wanted: Grants) -> Grants:
    """Return the wanted grants that a sandbox lacks, with paths resolved. Raises if one is not allowed."""
    folder, engine = Path(sandbox.folder), await sandboxes.engine_of(sandbox)
    mounts = [resolve_reference_folder(written, folder, sandboxes.paths) for written in wanted.mounts]
    for mount in mounts:
        if mount.is_relative_to(folder):
            raise UserError(f"{mount} is in the folder, so the sandbox has it already.")
    if not engine.confines and wanted.but(mounts=()):
        raise UserError("There is no sandbox, so commands have all your rights already.")
    config = sandboxes.config
    has = sandbox.grants | Grants(network=config.network, packages=config.packages)
    moves = engine.can_move_to_container and bool(wanted.packages or wanted.container)
    add = (Grants() | wanted.but(mounts=tuple(map(str, mounts)))) - has
    if moves:
        await sandboxes.engines.container_engine()
    check_grant_limits(sandbox.grants | add)
    return add.but(container=moves)


def check_grant_limits(grants: Grants) -> None:
    if len(grants.mounts) > REFERENCE_FOLDERS:
        raise UserError(f"A folder can have {REFERENCE_FOLDERS} reference folders. Withdraw one first.")
    if len(grants.packages) > PACKAGES:
        raise UserError(f"A container can have {PACKAGES} packages. Put more in its base image.")


def runs_in(store: Store, folder: str) -> list[Run]:
    """Return the agent's unended runs in a folder, except those that wait for a restart."""
    asking = {restart.run for restart in store.sandboxes.unended_restarts()}
    agents = (run for run in store.runs.unended() if run.is_resumable and run.id not in asking)
    return [run for run in agents if store.chats.get(run.chat).folder == folder]


def runs_to_pause(store: Store, folder: str) -> list[Run]:
    """Return the runs that a restart must pause. One that waits for a person or a slot needs none."""
    live = (run for run in runs_in(store, folder) if run.status in (Status.STARTING, Status.RUNNING))
    return [run for run in live if run.activity is not Activity.WAITING]


def sandboxed_terminals(store: Store, folder: str) -> list[Run]:
    runs = store.runs.unended()
    return [run for run in runs if run.terminal and run.terminal.sandboxed and run.terminal.folder == folder]


def needs_container_swap(sandboxes: Sandboxes, folder: str, add: Grants) -> bool:
    return add.container or sandboxes.needs_restart(folder)


class RestartOrigin(NamedTuple):
    """Who asks for a restart of the sandbox: a run's call, or a plugin."""

    chat: Chat
    run: Run | None
    call: str | None = None
    plugin: str | None = None

    @property
    def access(self) -> Level:
        """The asker's access level. A plugin outside a run has the owner's, who installed it."""
        return self.run.access if self.run else Level.OWNER


class RestartRequests(PromptHandler):
    def __init__(self, store: Store, sandboxes: Sandboxes) -> None:
        self._store = store
        self._sandboxes = sandboxes
        self._changed = asyncio.Event()
        self._is_any_open = True
        self._refreshing = False
        store.sandboxes.listeners.append(self._wake_waiters)

    async def request(
        self, asker: RestartOrigin, reason: str, wanted: Grants, ask: Callable[[Prompt], Awaitable[Prompt]]
    ) -> Output:
        """Ask for a restart, and return once it is refused or has ended. A resumed call reuses its prompt."""
        asker.access.require(Level.TRUSTED, "Restarting the sandbox")
        earlier = self._store.prompts.of_call(asker.chat.id, asker.call) if asker.call else ()
        prompt = next((each for each in earlier if each.wish and not each.from_plugin), None)
        if prompt is None:
            sandbox = self._store.sandboxes.of(asker.chat.folder)
            if not (await self._sandboxes.engine_of(sandbox)).confines:
                return Output(NOTHING_TO_RESTART, CallStatus.ERROR)
            add = await missing_grants(self._sandboxes, sandbox, wanted)
            if not add and not needs_container_swap(self._sandboxes, sandbox.folder, add):
                return Output("The sandbox has all that already." if wanted else NOTHING_TO_SWAP)
            prompt = self._build_prompt(asker, reason, Wish(folder=sandbox.folder, add=add))
        self._is_any_open = True
        prompt = await ask(prompt)
        if prompt.answer != "yes":
            why = f" They say: {prompt.note}" if prompt.note and prompt.state == "answered" else ""
            return Output(f"The user did not allow the restart, so nothing changed.{why}", CallStatus.DENIED)
        if prompt.run and not self._store.runs.has_ended(prompt.run):
            self._store.runs.update(prompt.run, activity=Activity.IDLE, detail="Waiting for the sandbox")
        restart = await self.wait_until_ended(prompt.id)
        if restart.stage == "failed":
            return Output(restart.detail, CallStatus.ERROR, "failed")
        return Output(restart.detail, summary="done")

    def handles(self, prompt: Prompt) -> bool:
        return prompt.wish is not None

    def apply(self, answered: Prompt, access: Level) -> None:
        """Queue the restart that an answered prompt accepts, if any."""
        if restart := self._store.masked(answered).accepted_restart(time.time()):
            self._store.sandboxes.put_restart(restart)

    async def wait_until_ended(self, restart: str) -> Restart:
        while not (found := self._store.sandboxes.get_restart(restart)).has_ended:
            await self._changed.wait()
        return found

    def refresh_prompts_on_run_change(self, notice: Notice) -> None:
        if isinstance(notice, RunNotice) and self._is_any_open and not self._refreshing:
            self._refreshing = True
            asyncio.get_running_loop().call_soon(self._refresh_prompts)

    def _refresh_prompts(self) -> None:
        self._refreshing = self._is_any_open = False
        for prompt in self._store.prompts.open():
            if prompt.wish:
                self._is_any_open = True
                if (wish := self._with_affected_runs(prompt.wish, prompt.run)) != prompt.wish:
                    with contextlib.suppress(CannotSave):
                        self._store.prompts.put(prompt.but(wish=wish))

    def _with_affected_runs(self, wish: Wish, asking: str | None) -> Wish:
        pauses = needs_container_swap(self._sandboxes, wish.folder, wish.add)
        runs = runs_to_pause(self._store, wish.folder) if pauses else ()
        ends = sandboxed_terminals(self._store, wish.folder) if pauses else ()
        return wish.but(
            pauses=tuple(run.title for run in runs if run.id != asking), ends=tuple(run.title for run in ends)
        )

    def _build_prompt(self, asker: RestartOrigin, reason: str, wish: Wish) -> Prompt:
        title, yes = "Change the sandbox?", "Allow"
        if wish.add.container:
            title, yes = "Use a container for this folder?", "Use a container"
        elif needs_container_swap(self._sandboxes, wish.folder, wish.add):
            title, yes = "Restart the container?", "Restart"
        return Prompt(
            id=new_id(),
            chat=asker.chat.id,
            kind="restart",
            origin=asker.plugin or "request_restart",
            from_plugin=asker.plugin is not None,
            title=title,
            detail=reason,
            wish=self._with_affected_runs(wish, asker.run.id if asker.run else None),
            options=(Option(value="yes", label=yes), Option(value="no", label="Deny")),
            opened_at=time.time(),
        )

    def _wake_waiters(self) -> None:
        self._changed.set()
        self._changed.clear()

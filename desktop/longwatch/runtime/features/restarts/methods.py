"""The sandbox's methods, and /restart. A person's own request needs no prompt."""

import time
from functools import partial

from longwatch.core.errors import UserError
from longwatch.core.record import new_id
from longwatch.core.sandbox import NOTHING_TO_RESTART, NOTHING_TO_SWAP, Grants, Restart, SandboxState
from longwatch.rpc.methods import sandbox as rpc
from longwatch.runtime.features.restarts.grant_requests import RestartRequests, missing_grants
from longwatch.runtime.features.restarts.service import RestartRunner
from longwatch.runtime.kernel.commands import CommandHandler
from longwatch.runtime.kernel.folders import absolute_path, existing_folder
from longwatch.runtime.kernel.router import Commit, Transaction, endpoint
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.store import Store


class SandboxMethods:
    def __init__(
        self, store: Store, sandboxes: Sandboxes, requests: RestartRequests, runner: RestartRunner
    ) -> None:
        self._store = store
        self._records = store.sandboxes
        self._sandboxes = sandboxes
        self._requests = requests
        self._runner = runner

    @endpoint(Transaction.NONE)
    async def get(self, request: rpc.GetSandboxes) -> SandboxState:
        await self._sandboxes.choose()
        return self._sandboxes.state

    @endpoint(Transaction.PREPARED)
    async def restart(self, request: rpc.RestartSandbox) -> Commit[Restart]:
        latest = (chat.folder for chat in self._store.chats.all())
        folder = str(existing_folder(request.folder)) if request.folder else next(latest, None)
        await self._sandboxes.choose()
        return Commit(partial(self._restart_if_needed, folder, None))

    @endpoint(Transaction.PREPARED)
    async def change(self, request: rpc.ChangeGrants) -> Commit[Restart]:
        """Check the grants to add to or withdraw from a folder's sandbox, and queue the change."""
        folder = (existing_folder if request.add else absolute_path)(request.folder)
        sandbox, remove = self._records.of(folder), request.remove
        if remove.network and self._sandboxes.config.network:
            raise UserError(
                "config.toml gives every folder the network. Set network = false under [sandbox]."
            )
        add = Grants()
        if request.add:
            mounts = tuple(str(absolute_path(mount)) for mount in request.add.mounts)
            add = await missing_grants(self._sandboxes, sandbox, request.add.but(mounts=mounts))
        withdrawn = (*remove.mounts, *(str(absolute_path(mount)) for mount in remove.mounts))
        packages = sandbox.grants.packages if remove.container else remove.packages
        remove = remove.but(mounts=withdrawn, packages=packages)
        asked = Restart(id=new_id(), folder=str(folder), add=add, remove=remove, asked_at=time.time())
        return Commit(partial(self._queue_or_apply_change, asked))

    @endpoint(Transaction.NONE)
    async def wait(self, request: rpc.WaitForRestart) -> Restart:
        return await self._requests.wait_until_ended(request.restart)

    @endpoint(Transaction.ATOMIC)
    def cancel(self, request: rpc.CancelRestart) -> Restart:
        return self._runner.cancel(self._records.get_restart(request.restart))

    @endpoint(Transaction.NONE)
    def read_build_log(self, request: rpc.ReadBuildLog) -> str:
        return self._sandboxes.builds.read(absolute_path(request.folder))

    async def choose_engine_and_get_restart_handler(self, argument: str) -> CommandHandler:
        await self._sandboxes.choose()
        return lambda call: self._restart_if_needed(call.chat.folder, call.chat.id).detail

    def _restart_if_needed(self, folder: str | None, chat: str | None) -> Restart:
        state = self._sandboxes.state
        restart = Restart(id=new_id(), folder=folder or "", chat=chat, asked_at=time.time())
        engine = self._sandboxes.engines[state.engine] if state.engine else None
        if engine and not engine.confines:
            return self._record_as_done(restart, NOTHING_TO_RESTART)
        if state.problem:
            raise UserError(state.problem)
        is_per_command = engine and not engine.needs_restart
        if folder is None or (is_per_command and not state.of(folder).grants.container):
            detail = NOTHING_TO_SWAP if folder else "There is nothing to restart yet."
            return self._record_as_done(restart, detail)
        return self._records.put_restart(restart.but(detail="The container is restarting."))

    def _queue_or_apply_change(self, asked: Restart) -> Restart:
        before = self._records.of(asked.folder)
        after = before.after([asked])
        is_queued = any(each.folder == asked.folder for each in self._records.unended_restarts())
        if (is_queued and (asked.add or asked.remove)) or (
            after.grants != before.grants and absolute_path(asked.folder).is_dir()
        ):
            return self._records.put_restart(asked)
        self._records.put(after)
        detail = "Nothing changed." if after.grants == before.grants else "It is withdrawn."
        return self._record_as_done(asked, detail)

    def _record_as_done(self, restart: Restart, detail: str) -> Restart:
        return self._records.put_restart(restart.but(stage="done", detail=detail, ended_at=time.time()))

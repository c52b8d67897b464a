"""Implements `ctx`, which a plugin uses on its own thread."""

import asyncio
import json
import subprocess
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from pydantic import ValidationError

from longwatch import plugin
from longwatch.core import wording
from longwatch.core.chats import Chat
from longwatch.core.limits import PLUGIN_VALUE_BYTES
from longwatch.core.messages import CallStatus
from longwatch.core.plugins import Segment
from longwatch.core.record import explain
from longwatch.plugin import Finished, Message, PluginError, Report, Restarted, Run
from longwatch.runtime.features.crews.service import WorkerSpec
from longwatch.runtime.features.plugins.dialogs import PluginDialogs
from longwatch.runtime.features.plugins.invocation import Invocation
from longwatch.runtime.features.restarts.grant_requests import RestartOrigin
from longwatch.runtime.features.restarts.tools import RestartArguments
from longwatch.system import socket_address
from longwatch.system.files import make_private_folder
from longwatch.tools import output_schemas
from longwatch.tools.tool import Output

T = TypeVar("T")


class ContextOwner(Protocol):
    """The loaded plugin. Its methods are for the runtime's loop."""

    config: object

    def spawn(self, task: Callable[[plugin.Context], Awaitable[object]]) -> None: ...

    def set_segment(self, segment: Segment) -> None: ...


class PluginContext:
    def __init__(self, owner: ContextOwner, invocation: Invocation) -> None:
        self._owner = owner
        self._invocation = invocation
        self._paths = invocation.services.paths
        chat, run = invocation.call_context.chat, invocation.call_context.run
        self.ui = PluginDialogs(invocation, owner.set_segment)
        self.storage = _Storage(invocation)
        self.secrets = _Secrets(invocation)
        self.chat = chat.id if chat else invocation.call_context.gone
        self.folder = Path(chat.folder) if chat else None
        self.project = _project_folder(chat, invocation) if chat else None
        self.run = Run(run.id, run.title, run.status.value, run.result) if run else None
        self.config_folder = self._paths.config

    @property
    def data_folder(self) -> Path:
        """The plugin's own folder, which is created if it is missing."""
        make_private_folder(folder := self._paths.data / "plugins" / self._invocation.plugin)
        return folder

    @property
    def private_paths(self) -> Sequence[Path]:
        return Path(socket_address.address(self._paths)), self._paths.data

    def config(self, shape: type[T]) -> T:
        if not isinstance(self._owner.config, shape):
            raise TypeError(f"the plugin was not made with config={shape.__name__}")
        return self._owner.config

    def spawn(self, task: Callable[[plugin.Context], Awaitable[object]]) -> None:
        if not callable(task):
            raise TypeError("spawn takes a function, which it calls with a context")
        self._invocation.call_in_runtime(lambda: self._owner.spawn(task))

    async def execute(
        self,
        *command: str,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
        stdin: str = "",
        timeout: float | None = None,
    ) -> Finished:
        services = self._invocation.services

        async def run() -> Finished:
            spawning = services.children.spawn(
                command,
                folder=folder or self.folder or Path.home(),
                environment={"PATH": await services.sandboxes.engines.trusted_path(), **(environment or {})},
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
            async with spawning as process, asyncio.timeout(timeout):
                out, err = await process.communicate(stdin.encode())
            return Finished(
                process.returncode or 0, out.decode(errors="replace"), err.decode(errors="replace")
            )

        return await self._invocation.run_in_runtime(run)

    async def request_restart(
        self, reason: str, *, packages: Sequence[str] = (), mounts: Sequence[str] = (), network: bool = False
    ) -> Restarted:
        invocation, chat = self._invocation, self._invocation.call_context.chat
        if chat is None:
            raise PluginError("A restart is for a chat's folder, and this is not about a chat.")
        try:
            given = {"reason": reason, "packages": packages, "mounts": mounts, "network": network}
            asked = RestartArguments.model_validate(given)
        except ValidationError as error:
            raise PluginError(f"That restart cannot be asked for: {explain(error)}.") from None
        asker = RestartOrigin(chat, invocation.call_context.run, plugin=invocation.plugin)
        ask = partial(invocation.ask, timeout=None)

        async def request() -> Output:
            with invocation.timeouts.paused():
                return await invocation.services.restarter.request(asker, asked.reason, asked.wanted, ask)

        output = await invocation.run_in_runtime(request)
        return Restarted(output.status is CallStatus.OK, output.text)

    async def spawn_agent(
        self,
        role: str,
        task: str,
        *,
        background: bool = False,
        output_schema: Mapping[str, Any] | None = None,
        share_context: bool = False,
    ) -> Report:
        invocation = self._invocation
        parent, crews = invocation.call_context.run, invocation.services.crews
        if parent is None:
            raise PluginError("A worker needs a run to work for, and this is not part of one.")
        schema = None if output_schema is None else json.loads(json.dumps(dict(output_schema)))

        async def spawn() -> Report:
            output_schemas.check_schema(schema)
            worker = crews.spawn(parent, WorkerSpec(str(role), str(task), None, schema, share_context))
            if not background:
                with invocation.timeouts.paused():
                    crews.take_report(parent, worker := await crews.wait_for_end(parent, worker))
            report = Report(worker.id, worker.status.value, worker.detail)
            if worker.outcome not in ("done", "blocked"):
                return report
            outcome: Literal["done", "blocked"] = "done" if worker.outcome == "done" else "blocked"
            return Report(
                worker.id, report.status, "", outcome, worker.result or "", worker.artifacts, worker.data
            )

        return await invocation.run_in_runtime(spawn)

    async def steering(self) -> list[Message]:
        return await self._invocation.get_from_runtime(self._invocation.call_context.steering)


def _project_folder(chat: Chat, invocation: Invocation) -> Path | None:
    leads = invocation.services.store.chats.get_many([chat.worker.lead]) if chat.worker else [chat]
    return next((Path(lead.own_folder) for lead in leads if not lead.scratch), None)


class _Storage:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._plugin = invocation.plugin
        self._values = invocation.services.store.plugin_values

    async def get(self, key: str, default: Any = None) -> Any:
        stored = await self._invocation.get_from_runtime(lambda: self._values.get(self._plugin, str(key)))
        return default if stored is None else json.loads(stored)

    async def set(self, key: str, value: Any) -> None:
        stored = None if value is None else json.dumps(value, allow_nan=False)
        if stored and len(stored) > PLUGIN_VALUE_BYTES:
            raise ValueError(f"a stored value may be up to {wording.size(PLUGIN_VALUE_BYTES)}")
        await self._invocation.get_from_runtime(lambda: self._values.put(self._plugin, str(key), stored))

    async def keys(self) -> list[str]:
        return await self._invocation.get_from_runtime(lambda: self._values.keys(self._plugin))


class _Secrets:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._keys = invocation.services.keys
        self._prefix = f"{{{invocation.plugin}}}/"  # No server's ${secret:NAME} can name these.

    async def get(self, name: str) -> str | None:
        return await self._call(partial(self._keys.secret, self._prefix + name))

    async def set(self, name: str, value: str | None) -> None:
        if value:
            await self._call(partial(self._keys.save_secret, self._prefix + name, value, "unless_cancelled"))
        else:
            await self._call(partial(self._keys.remove_secret, self._prefix + name))

    async def _call(self, work: Callable[[], T]) -> T:
        async def call() -> T:
            with self._invocation.timeouts.paused():  # The keyring may be asking for its password.
                return await asyncio.to_thread(work)

        return await self._invocation.run_in_runtime(call)

    def mask(self, text: str) -> str:
        return self._keys.mask(text)

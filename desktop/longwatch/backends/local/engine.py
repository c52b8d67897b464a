"""Starting and ending the process that holds a model in memory."""

import asyncio
import json
import logging
import re
import secrets
import subprocess
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from longwatch.backends.contract import TransientError
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.local.engine_process import READY
from longwatch.backends.provider_connection import ProviderConnection
from longwatch.core.errors import UserError
from longwatch.core.models import LOCAL
from longwatch.core.wording import one_line
from longwatch.system.children import Children
from longwatch.system.launch import own_command

IDLE_SECONDS: Final = 300.0
_KILLED: Final = -9
_ILLEGAL_INSTRUCTION: Final = -4

_log: Final = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelToLoad:
    path: Path
    context_window: int


@dataclass(frozen=True)
class _LoadedModel:
    load: ModelToLoad
    process: asyncio.subprocess.Process
    connection: ProviderConnection
    resources: AsyncExitStack


class LocalEngine:
    def __init__(
        self, children: Children, silence_seconds: float, idle_seconds: float = IDLE_SECONDS
    ) -> None:
        self._children = children
        self._silence_seconds = silence_seconds
        self._idle_seconds = idle_seconds
        self._lock = asyncio.Lock()
        self._running: _LoadedModel | None = None
        self._idle: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._lock.locked()

    @asynccontextmanager
    async def serving(self, load: ModelToLoad) -> AsyncIterator[ProviderConnection]:
        """Load a model and hold it exclusively, so that no reply has its model unloaded under it."""
        async with self._lock:
            if self._idle:
                self._idle.cancel()
            running = self._running
            if not running or running.load != load or running.process.returncode is not None:
                await self._unload()
                running = self._running = await self._spawn_and_connect(load)
            try:
                yield running.connection
            except TransientError:
                await self._unload()  # It is dying or stuck, so the next attempt gets a new one.
                raise
            finally:
                self._idle = asyncio.create_task(self._unload_when_idle())

    async def close(self) -> None:
        if self._idle:
            self._idle.cancel()
            await asyncio.wait([self._idle])
        await self._unload()

    async def _unload_when_idle(self) -> None:
        await asyncio.sleep(self._idle_seconds)
        async with self._lock:
            await self._unload()

    async def _unload(self) -> None:
        running, self._running = self._running, None
        if running:
            await running.resources.aclose()

    async def _spawn_and_connect(self, load: ModelToLoad) -> _LoadedModel:
        key = secrets.token_urlsafe(32)
        settings = {"path": str(load.path), "context_window": load.context_window, "key": key}
        async with AsyncExitStack() as resources:
            spawning = self._children.spawn(own_command("--local-engine"), stdin=subprocess.PIPE)
            process = await resources.enter_async_context(spawning)
            assert process.stdin
            assert process.stdout
            process.stdin.write(json.dumps(settings).encode() + b"\n")
            output: list[str] = []
            async for line in process.stdout:
                output.append(line.decode(errors="replace").strip())
                if output[-1].startswith(READY):
                    break
            else:
                cause = _why_load_failed(output, await process.wait())
                raise UserError(f"{load.path.name} could not be loaded: {cause}")
            resources.callback(asyncio.create_task(_copy_output_to_log(process.stdout)).cancel)
            url = f"{output[-1].removeprefix(READY)}/v1"
            endpoint = ProviderEndpoint(LOCAL, "openai", url, key, built_in=True)
            connection = await ProviderConnection.open(endpoint, self._silence_seconds)
            resources.push_async_callback(connection.aclose)
            return _LoadedModel(load, process, connection, resources.pop_all())


async def _copy_output_to_log(output: asyncio.StreamReader) -> None:
    async for line in output:
        _log.info("llama.cpp: %s", line.decode(errors="replace").rstrip())


def _why_load_failed(output: list[str], exit_code: int) -> str:
    if exit_code == _KILLED or any(re.search("failed to allocate|out of memory", line) for line in output):
        return (
            "there is not enough free memory. "
            "Choose a smaller model, or lower context_window under [local] in config.toml."
        )
    if exit_code == _ILLEGAL_INSTRUCTION:
        return "this processor lacks instructions that the engine needs. Use a model server or a provider."
    # llama.cpp marks errors with an E, and its first is the cause of the rest. Python's cause comes last.
    errors = [found[1] for line in output if (found := re.match(r"[\d.]+ E .*?: (.+)", line))]
    cause = next(filter(None, [*errors, *reversed(output)]), f"the engine ended with code {exit_code}")
    cause = one_line(cause.removeprefix("error loading model: "), 300).rstrip(".")
    return f"{cause}. Download the file again, or choose another model."

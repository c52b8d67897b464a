"""An outside agent's stay in a container of its own, which lasts for one command."""

import asyncio
import contextlib
import socket
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from longwatch.sandbox.containers import scripts
from longwatch.sandbox.containers.container import Container
from longwatch.sandbox.engine import Launch


class Visit:
    def __init__(
        self, container: Callable[[], AbstractAsyncContextManager[Container]], bridge: Path | None
    ) -> None:
        """`bridge` is the socket that `scripts.CALL` reaches from inside."""
        self._container = container
        self._bridge = bridge

    def shell(self, line: str) -> Sequence[str]:
        return Container.shell(line)

    @contextlib.asynccontextmanager
    async def spawn(self, launch: Launch) -> AsyncIterator[asyncio.subprocess.Process]:
        async with self._container() as container:
            listening = asyncio.create_task(self._listen(container))
            try:
                async with container.spawn(launch) as process:
                    yield process
            finally:
                listening.cancel()
                await asyncio.wait([listening])

    async def _listen(self, container: Container) -> None:
        if self._bridge is None:
            return
        async with container.script(scripts.LISTEN) as door, asyncio.TaskGroup() as calls:
            assert door.stdout
            async for line in door.stdout:
                if line.strip().isdigit():
                    calls.create_task(self._answer(container, line.strip().decode()))

    async def _answer(self, container: Container, caller: str) -> None:
        if sys.platform == "win32":  # It has no such socket to lead to.
            return
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as line:
            line.connect(str(self._bridge))
            async with container.script(scripts.ANSWER, caller, stdio=line.fileno()) as carrier:
                await carrier.wait()

"""Runs commands in a folder's long-lived container, or in an outside agent's ephemeral one."""

import asyncio
import contextlib
import socket
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Final

import psutil

from longwatch.core.errors import UserError
from longwatch.core.record import new_id
from longwatch.sandbox.engines.container import scripts
from longwatch.sandbox.engines.container.client import ContainerClient
from longwatch.sandbox.engines.protocol import Launch, SandboxDied
from longwatch.system.children import wait_despite_cancel
from longwatch.system.process_tree import is_alive
from longwatch.system.pty import with_controlling_tty

_KILLED: Final = (125, 137, 255)
_NEVER_TYPED: Final = "ctrl-^,ctrl-],ctrl-^,ctrl-]"
"""The client holds back the first of its detach keys, which by default is a shell's Ctrl+P."""


class Container:
    def __init__(self, client: ContainerClient, name: str, identity: str) -> None:
        self.name = name
        self.users = 0
        self.used_at = time.monotonic()
        self._client = client
        self._identity = identity
        self._first_process: psutil.Process | None = None

    async def is_running(self) -> bool:
        """Check the container's first process, since asking the engine costs half as much as a command."""
        if self._first_process and is_alive(self._first_process):
            return True
        wanted = "{{.State.Running}} {{.State.Pid}}"
        result = await self._client.run_unchecked("container", "inspect", "--format", wanted, self.name)
        if result.status or not result.text.startswith("true"):
            return False
        _, pid = result.text.split()
        with contextlib.suppress(psutil.Error):  # On macOS and Windows the engine is on another kernel.
            if (process := psutil.Process(int(pid))).cmdline()[-1:] == [self.name]:
                self._first_process = process
                return is_alive(process)
        return self._first_process is None

    @staticmethod
    def shell(line: str) -> Sequence[str]:
        return ["/bin/sh", "-c", scripts.SHELL, "sh", line]

    @contextlib.asynccontextmanager
    async def spawn(self, launch: Launch) -> AsyncIterator[asyncio.subprocess.Process]:
        if launch.listener:  # Nothing was copied beforehand, and nothing would be saved.
            raise UserError(
                "The folder has moved to a container meanwhile, so this did not run. Try it again."
            )
        client, token = self._client, f"{self._identity}.{new_id()}"
        # Variables are passed under other names, so that the client keeps its own PATH and HOME.
        passed = {
            f"{scripts.PASSED}_{number}": f"{name}={value}"
            for number, (name, value) in enumerate(launch.environment.items())
        }
        passed[scripts.PASSED] = " ".join(passed)
        script = [
            *([scripts.MERGED] if launch.stderr == asyncio.subprocess.STDOUT else []),
            *([scripts.LINGERING] if launch.stdin == asyncio.subprocess.PIPE else []),
            scripts.RUN,
        ]
        command = [
            *(client.program, "exec", "--workdir", str(launch.folder)),
            *(["--interactive"] if launch.stdin != asyncio.subprocess.DEVNULL else []),
            *(["--tty", "--detach-keys", _NEVER_TYPED] if launch.tty else []),
            *(word for name in passed for word in ("--env", name)),
            *(self.name, "/bin/sh", "-c", "\n".join(script), "sh", token, *launch.command),
        ]
        status = None
        self.users += 1
        try:
            async with client.children.spawn(
                with_controlling_tty(launch.tty, command) if launch.tty else command,
                environment={**client.environment, **passed},
                stdin=launch.stdin,
                stdout=launch.stdout,
                stderr=launch.stderr,
            ) as process:
                yield process
                status = process.returncode
        finally:
            try:
                if status is None or status < 0 or status in _KILLED:
                    # The command does not end with its client.
                    await wait_despite_cancel(asyncio.ensure_future(self.end_processes(token)))
            finally:
                self.users -= 1
                self.used_at = time.monotonic()
        if status and not await self.is_running():
            raise SandboxDied("The container died under this command. The next command gets a new one.")

    def spawn_script(
        self, script: str, *arguments: str, stdio: int = asyncio.subprocess.PIPE
    ) -> AbstractAsyncContextManager[asyncio.subprocess.Process]:
        """Start one of `scripts`, which may be left running until the container is removed."""
        client = self._client
        return client.children.spawn(
            [client.program, "exec", "--interactive", self.name, "/bin/sh", "-c", script, "sh", *arguments],
            environment=client.environment,
            stdin=stdio,
            stdout=stdio,
            stderr=asyncio.subprocess.DEVNULL,
        )

    def killed_with_runtime(self) -> AbstractAsyncContextManager[None]:
        """Kill the container if this runtime is killed during the block."""
        client = self._client
        return client.children.run_if_killed([client.program, "kill", self.name], client.environment)

    async def end_processes(self, token: str) -> None:
        await self._client.run_unchecked("exec", self.name, "/bin/sh", "-c", scripts.END, "sh", token)

    async def remove(self) -> None:
        await self._client.remove(self.name)


class EphemeralContainer:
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
            listening = asyncio.create_task(self._accept_bridge_calls(container))
            try:
                async with container.spawn(launch) as process:
                    yield process
            finally:
                listening.cancel()
                await asyncio.wait([listening])

    async def _accept_bridge_calls(self, container: Container) -> None:
        if self._bridge is None:
            return
        async with container.spawn_script(scripts.LISTEN) as listener, asyncio.TaskGroup() as calls:
            assert listener.stdout
            async for line in listener.stdout:
                if line.strip().isdigit():
                    calls.create_task(self._relay_bridge_call(container, line.strip().decode()))

    async def _relay_bridge_call(self, container: Container, caller: str) -> None:
        if sys.platform == "win32":  # Windows has no Unix socket to relay to.
            return
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as line:
            line.connect(str(self._bridge))
            async with container.spawn_script(scripts.ANSWER, caller, stdio=line.fileno()) as carrier:
                await carrier.wait()

"""The engine `none`, which runs commands directly on this computer."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Final

from longwatch.sandbox.engines.protocol import CommandRunner, Launch, Layout, SandboxEngine
from longwatch.sandbox.environment import OutsideAgent
from longwatch.system.children import Children
from longwatch.system.launch import shell_command
from longwatch.system.pty import with_controlling_tty


class HostRunner:
    def __init__(self, children: Children, path: str) -> None:
        self._children = children
        self._path = path

    def shell(self, line: str) -> Sequence[str]:
        return shell_command(line)

    def spawn(self, launch: Launch) -> AbstractAsyncContextManager[asyncio.subprocess.Process]:
        return self._children.spawn(
            with_controlling_tty(launch.tty, launch.command) if launch.tty else launch.command,
            folder=launch.folder,
            environment={"PATH": self._path, **launch.environment},
            stdin=launch.stdin,
            stdout=launch.stdout,
            stderr=launch.stderr,
            prepare=launch.listener.attach if launch.listener else None,
        )


class HostEngine(SandboxEngine):
    name, program_name = "none", ""
    confines, is_started = False, True

    async def probe(self, program: str, path: str) -> str:
        return ""

    async def open(
        self, layout: Layout, host: CommandRunner, agent: OutsideAgent | None, log: Callable[[str], None]
    ) -> CommandRunner:
        return host


NO_SANDBOX: Final = HostEngine()

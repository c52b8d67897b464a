"""Keeps a process ready to review git's control files as soon as the runtime is killed."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from longwatch.system.children import Children
from longwatch.system.launch import own_command, own_environment
from longwatch.system.paths import Paths


class CrashHandler:
    """Owns the crash handler's process. All commands share it: two would end each other after a crash."""

    def __init__(self, children: Children, paths: Paths) -> None:
        self._children = children
        self._paths = paths
        self._users = 0
        self._waiting: contextlib.AsyncExitStack | None = None
        self._starting = asyncio.Lock()
        self._closing: set[asyncio.Task[None]] = set()

    def hold(self) -> None:
        """Keep the process alive until `release`, so that each command of a run need not start it again."""
        self._users += 1

    def release(self) -> None:
        """Undo one `hold`, and end the process once nothing uses it."""
        self._users -= 1
        if self._waiting and not self._users:
            self._closing.add(closing := asyncio.create_task(self._waiting.aclose()))
            closing.add_done_callback(self._closing.discard)
            self._waiting = None

    @contextlib.asynccontextmanager
    async def ready(self) -> AsyncIterator[None]:
        """Start the handler's process if need be, and keep it alive during the block."""
        self.hold()
        try:
            async with self._starting:
                if self._waiting is None:
                    command, stack = own_command("--after-crash"), contextlib.AsyncExitStack()
                    environment = own_environment(self._paths)
                    await stack.enter_async_context(self._children.run_if_killed(command, environment))
                    self._waiting = stack
            yield
        finally:
            self.release()

"""The one interface behind which commands run."""

import asyncio
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from longwatch.core.config import Sandbox
from longwatch.core.errors import UserError
from longwatch.sandbox.boundary import Mount
from longwatch.sandbox.writes import WriteListener


class SandboxDied(UserError):
    """The sandbox ended under a command, which got as far as it got."""


@dataclass(frozen=True)
class Layout:
    """All that a sandbox is made from."""

    folder: Path
    mounts: tuple[Mount, ...]
    environment: Mapping[str, str]
    config: Sandbox
    """With the folder's network and packages."""
    restarts: int


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    """It may hold secrets, so it is never put on a command line."""
    stdin: int = subprocess.DEVNULL
    stdout: int = subprocess.PIPE
    stderr: int = subprocess.STDOUT
    tty: str | None = None
    """The device behind the three, if they are a terminal. It becomes the command's controlling one."""
    listener: WriteListener | None = None
    """What must see each of its writes first. A container cannot have one."""


class CommandRunner(Protocol):
    """Where a folder's commands run now."""

    def shell(self, line: str) -> Sequence[str]: ...

    def spawn(self, launch: Launch) -> AbstractAsyncContextManager[asyncio.subprocess.Process]:
        """Run a command for the length of the block. Leaving it, in any way, ends all that it started."""

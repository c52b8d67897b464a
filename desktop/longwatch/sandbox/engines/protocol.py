"""What a sandbox engine must provide, and what it is given."""

import asyncio
import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from longwatch.core.config import Sandbox
from longwatch.core.errors import UserError
from longwatch.core.sandbox import Engine
from longwatch.sandbox.boundary import Mount
from longwatch.sandbox.environment import OutsideAgent
from longwatch.sandbox.writes import WriteListener
from longwatch.system.launch import own_command


class SandboxDied(UserError):
    """The sandbox ended while a command was running, so the command may be half done."""


@dataclass(frozen=True)
class Layout:
    """The mounts, variables and settings that a sandbox is made from."""

    folder: Path
    mounts: tuple[Mount, ...]
    environment: Mapping[str, str]
    config: Sandbox
    """The sandbox settings, with the folder's network and packages merged in."""
    restarts: int


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables that may hold secrets, and so are never put on a command line."""
    stdin: int = subprocess.DEVNULL
    stdout: int = subprocess.PIPE
    stderr: int = subprocess.STDOUT
    tty: str | None = None
    """The terminal device behind the three streams, if any. It becomes the controlling terminal."""
    listener: WriteListener | None = None
    """Sees each of the command's writes first. Only an engine that `watches_writes` takes one."""


class CommandRunner(Protocol):
    """Starts commands in one folder's sandbox, or on the host."""

    def shell(self, line: str) -> Sequence[str]:
        """Return the command that runs a line of shell code."""

    def spawn(self, launch: Launch) -> AbstractAsyncContextManager[asyncio.subprocess.Process]:
        """Run a command for the length of the block. Leaving it, in any way, ends all that it started."""


class SandboxEngine(Protocol):
    """One way to confine commands. Subclass it, and add a line to `registry.ENGINES`.

    The defaults suit an engine that runs this computer's programs, and keeps nothing between commands.
    """

    name: Engine
    program_name: str
    """The program to find on the PATH and give to `probe`."""
    confines: bool = True
    watches_writes: bool = False
    """Whether a `Launch` may have a listener, which holds each write until its file is saved."""
    has_own_programs: bool = False
    """Whether commands get an image's programs and packages, on Linux, and not this computer's."""
    needs_restart: bool = False
    """Whether a folder's commands share a sandbox that outlives them, so that new grants need a new one."""
    is_started: bool = False
    """Whether the engine is ready for good, and needs no more probing."""
    fix: str = ""
    """What the user can do about the last probe's failure, if that is known."""

    async def probe(self, program: str, path: str) -> str:
        """Try the engine's program, whose helpers are on `path`. Return its error, or "" if it works."""

    async def open(
        self, layout: Layout, host: CommandRunner, agent: OutsideAgent | None, log: Callable[[str], None]
    ) -> CommandRunner:
        """Return a runner for a sandbox with this layout. `log` gets the lines of any image build."""

    def program_mounts(self, path: str, folder: Path) -> Sequence[Mount]:
        """Return the mounts that commands need in order to run the programs on the user's PATH."""
        return ()

    def bridge_command(self, socket: Path) -> Sequence[str]:
        """Return the command by which an outside agent connects its stdio to this socket of ours."""
        return own_command("--bridge", str(socket))

    def was_uninstalled(self) -> bool:
        """Say whether the program that passed the last probe is gone."""
        return False

    def has_leftovers(self) -> bool:
        """Say whether an earlier runtime may have left commands running, which `probe` would end."""
        return False

    async def remove_outdated(self, folder: Path, restarts: int) -> None:
        """Remove a folder's sandboxes, except those in use and those with this restart count."""
        return

    async def remove_idle(self, busy_folders: Collection[Path]) -> None:
        """Remove the sandboxes that have long been idle, except the newest of each busy folder."""
        return

    async def remove_unused_images(self, base: str, package_lists: Sequence[Sequence[str]]) -> None:
        """Remove the images that were built, except those of this base with one of these lists."""
        return

    @property
    def can_move_to_container(self) -> bool:
        """Whether a folder that wants packages must leave this engine for one with its own programs."""
        return self.confines and not self.has_own_programs

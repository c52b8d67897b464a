"""Finding out which engines work on this computer."""

import asyncio
import contextlib
import dataclasses
import shutil
import sys
from collections.abc import Mapping
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.sandbox import CONTAINER_ENGINES, Engine
from longwatch.sandbox.engines import bubblewrap
from longwatch.sandbox.engines.container.client import ContainerClient
from longwatch.sandbox.engines.container.engine import ContainerEngine, has_containers
from longwatch.sandbox.state_dir import has_been_used, without_sandbox_folders
from longwatch.system.children import Children
from longwatch.system.files import make_private_folder
from longwatch.system.login_shell import LoginShell
from longwatch.system.paths import Paths

_ROOTLESS: Final[Mapping[Engine, str]] = {
    "podman": "{{.Host.Security.Rootless}}",
    "docker": "{{.SecurityOptions}}",
}


class EngineChoice(NamedTuple):
    engine: Engine
    problem: str = ""
    lost: bool = False
    """Whether `auto` finds none on a computer that had one."""


class EngineRegistry:
    """A container engine that worked is not tried again. Bubblewrap is, each time that one is chosen."""

    def __init__(self, children: Children, login_shell: LoginShell, paths: Paths) -> None:
        self.bubblewrap = ""
        """Its program."""
        self.sees_writes = False
        """Whether each write of a command under bubblewrap can be held until its file is saved."""
        self.cure = ""
        """What would make bubblewrap work, if that is known."""
        self.fleets: dict[Engine, ContainerEngine] = {}
        self._has_worked = paths.sandboxes / "has-worked"
        self._children = children
        self._login_shell = login_shell
        self._paths = paths
        self._trying = asyncio.Lock()

    async def choose(self, wanted: Engine | None) -> EngineChoice:
        """With none wanted, the best that works."""
        if wanted:
            trouble = await self.trouble(wanted)
            cure = self.cure if wanted == "bubblewrap" else ""
            return EngineChoice(
                wanted,
                trouble
                and (
                    f"config.toml asks for the sandbox {wanted}, but {trouble}. "
                    f"{cure or 'Fix that.'} "
                    "Or choose another engine on the Sandbox page of Settings or under [sandbox]."
                ),
            )
        troubles = []
        for engine in ("bubblewrap", *CONTAINER_ENGINES):
            troubles.append(await self.trouble(engine))
            if not troubles[-1]:
                return EngineChoice(engine)
        causes = "; ".join(troubles)
        if not (self._has_worked.exists() or has_been_used(self._paths)):
            return EngineChoice("none", f"No sandbox works here: {causes}. {self.cure}".strip())
        problem = (
            f"The sandbox has stopped working: {causes}. {self.cure or 'Fix that, and it is used again.'} "
            'To work without one, choose None on the Sandbox page of Settings, or set engine = "none".'
        )
        return EngineChoice("none", problem, lost=True)

    async def recover(self) -> None:
        """End what the last runtime left running inside containers."""
        for engine in CONTAINER_ENGINES:
            if has_containers(self._paths, engine):
                await self.trouble(engine)

    async def container_engine(self) -> Engine:
        troubles = []
        for engine in CONTAINER_ENGINES:
            troubles.append(await self.trouble(engine))
            if not troubles[-1]:
                return engine
        raise UserError(f"Packages need a container, but {', and '.join(troubles)}.")

    async def trouble(self, engine: Engine) -> str:
        """Why it cannot be used, or nothing."""
        async with self._trying:
            if engine == "none" or engine in self.fleets:
                return ""
            path = await self.trusted_path()
            program = shutil.which("bwrap" if engine == "bubblewrap" else engine, path=path)
            if program is None:
                return f"{engine} is not installed"
            if engine == "bubblewrap":
                complaint = await self._try_bubblewrap(program)
            else:
                complaint = await self._try_containers(ContainerClient(engine, program, path, self._children))
            if not (complaint or self._has_worked.exists()):
                with contextlib.suppress(OSError):  # Its first use leaves a trace too.
                    make_private_folder(self._has_worked.parent)
                    self._has_worked.touch()
            return complaint and f"{engine} does not work ({wording.one_line(complaint, 300).rstrip('.')})"

    async def trusted_path(self) -> str:
        return without_sandbox_folders(await self._login_shell.path(), self._paths)

    async def _try_bubblewrap(self, program: str) -> str:
        said = await self._children.output([program, *bubblewrap.TRIAL])
        self.cure = bubblewrap.apparmor_fix(said.errors) if said.status else ""
        if said.status:
            return said.errors or f"exit status {said.status}"
        if program != self.bubblewrap:
            self.sees_writes = await bubblewrap.can_watch_writes(program, self._children)
        self.bubblewrap = program
        return ""

    async def _try_containers(self, client: ContainerClient) -> str:
        if sys.platform == "win32":
            return "a container cannot have a Windows folder at its own path; run Longwatch in WSL"
        said = await client.attempt("info", "--format", _ROOTLESS[client.name])
        if said.status or "Cannot connect" in said.errors:
            return said.errors or f"exit status {said.status}"
        rootless = said.text.strip() == "true" or "rootless" in said.text
        await (fleet := ContainerEngine(dataclasses.replace(client, rootless=rootless), self._paths)).adopt()
        self.fleets[client.name] = fleet
        return ""

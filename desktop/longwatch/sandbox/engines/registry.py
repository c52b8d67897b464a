"""The table of sandbox engines, and the choice of one that works on this computer."""

import asyncio
import contextlib
import shutil
from collections.abc import Callable, Iterable, Mapping
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.sandbox import Engine
from longwatch.sandbox.engines.bubblewrap import BubblewrapEngine
from longwatch.sandbox.engines.container.engine import ContainerEngine
from longwatch.sandbox.engines.host import NO_SANDBOX
from longwatch.sandbox.engines.protocol import SandboxEngine
from longwatch.sandbox.state_dir import any_folder_had_sandbox, without_sandbox_folders
from longwatch.system.children import Children
from longwatch.system.files import make_private_folder
from longwatch.system.login_shell import LoginShell
from longwatch.system.paths import Paths

ENGINES: Final[Mapping[Engine, Callable[[Engine, Children, Paths], SandboxEngine]]] = {
    "bubblewrap": BubblewrapEngine,
    "podman": ContainerEngine,
    "docker": ContainerEngine,
}
"""The engines that confine, in the order in which `auto` tries them."""


class EngineChoice(NamedTuple):
    engine: SandboxEngine
    problem: str = ""
    lost: bool = False
    """Whether `auto` finds none on a computer that had one."""


class EngineRegistry:
    """Holds one of each engine, and probes them. One that is not started is probed at each choice."""

    def __init__(self, children: Children, login_shell: LoginShell, paths: Paths) -> None:
        self._engines = {name: make(name, children, paths) for name, make in ENGINES.items()}
        self._has_worked = paths.sandboxes / "has-worked"
        self._login_shell = login_shell
        self._paths = paths
        self._probing = asyncio.Lock()

    def __getitem__(self, name: Engine) -> SandboxEngine:
        return NO_SANDBOX if name == NO_SANDBOX.name else self._engines[name]

    @property
    def started(self) -> list[SandboxEngine]:
        return [each for each in self._engines.values() if each.is_started]

    @property
    def suggested_fix(self) -> str:
        """What would make an engine work that failed its probe, if that is known."""
        return next((each.fix for each in self._engines.values() if each.fix), "")

    async def choose(self, wanted: Engine | None) -> EngineChoice:
        """Probe the wanted engine, or with none wanted, find the best that works."""
        if wanted:
            if not (cause := await self._probe(engine := self[wanted])):
                return EngineChoice(engine)
            problem = (
                f"config.toml asks for the sandbox {wanted}, but {cause}. {engine.fix or 'Fix that.'} "
                "Or choose another engine on the Sandbox page of Settings or under [sandbox]."
            )
            return EngineChoice(engine, problem)
        working, failures = await self._first_working(self._engines.values())
        if working:
            return EngineChoice(working)
        causes = "; ".join(failures)
        if not (self._has_worked.exists() or any_folder_had_sandbox(self._paths)):
            return EngineChoice(NO_SANDBOX, f"No sandbox works here: {causes}. {self.suggested_fix}".strip())
        problem = (
            f"The sandbox has stopped working: {causes}. "
            f"{self.suggested_fix or 'Fix that, and it is used again.'} "
            'To work without one, choose None on the Sandbox page of Settings, or set engine = "none".'
        )
        return EngineChoice(NO_SANDBOX, problem, lost=True)

    async def container_engine(self) -> SandboxEngine:
        """Return the first working engine that has programs of its own. Raises UserError if none works."""
        containers = (each for each in self._engines.values() if each.has_own_programs)
        working, failures = await self._first_working(containers)
        if working is None:
            raise UserError(f"Packages need a container, but {', and '.join(failures)}.")
        return working

    async def recover(self) -> None:
        """Probe each engine that has leftovers, which ends what the last runtime left in containers."""
        for engine in self._engines.values():
            if engine.has_leftovers():
                await self._probe(engine)

    async def trusted_path(self) -> str:
        """Return the user's PATH without the folders that a sandboxed command can write to."""
        return without_sandbox_folders(await self._login_shell.path(), self._paths)

    async def _first_working(
        self, engines: Iterable[SandboxEngine]
    ) -> tuple[SandboxEngine | None, list[str]]:
        """Return the first engine that passes its probe, and why each before it failed."""
        failures: list[str] = []
        for engine in engines:
            if not (cause := await self._probe(engine)):
                return engine, failures
            failures.append(cause)
        return None, failures

    async def _probe(self, engine: SandboxEngine) -> str:
        """Return why an engine cannot be used, or "" if it can."""
        async with self._probing:
            if engine.is_started:
                return ""
            path = await self.trusted_path()
            if (program := shutil.which(engine.program_name, path=path)) is None:
                return f"{engine.name} is not installed"
            error = await engine.probe(program, path)
            if not (error or self._has_worked.exists()):
                with contextlib.suppress(OSError):  # Its first use leaves a trace too.
                    make_private_folder(self._has_worked.parent)
                    self._has_worked.touch()
            return error and f"{engine.name} does not work ({wording.one_line(error, 300).rstrip('.')})"

"""Chooses each folder's sandbox engine, and opens the sandbox in which its commands run."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from longwatch.core.config import Config, Sandbox
from longwatch.core.errors import UserError
from longwatch.core.sandbox import FolderSandbox, Grants, SandboxState
from longwatch.sandbox.boundary import Boundary, Mount, Reach, why_forbidden
from longwatch.sandbox.engines.container.images import BuildLogs
from longwatch.sandbox.engines.host import NO_SANDBOX, HostRunner
from longwatch.sandbox.engines.protocol import CommandRunner, Layout, SandboxEngine
from longwatch.sandbox.engines.registry import EngineChoice, EngineRegistry
from longwatch.sandbox.environment import OutsideAgent, mounts_and_variables, write_identity_files
from longwatch.sandbox.git.guard import GitGuard
from longwatch.sandbox.model_advice import SandboxInfo
from longwatch.sandbox.state_dir import StateDir, remove_stale_state
from longwatch.sandbox.writable_area import WritableArea
from longwatch.store.sandboxes import SandboxTable
from longwatch.system.children import Children
from longwatch.system.login_shell import LoginShell
from longwatch.system.paths import Paths, real_path


@dataclass(frozen=True)
class OpenSandbox:
    runner: CommandRunner
    area: WritableArea
    """What the sandbox can write to. Give it to `GitGuard.watching` around the command."""


@dataclass(eq=False)
class Sandboxes:
    _records: SandboxTable
    _config: Callable[[], Config]
    _children: Children
    _login_shell: LoginShell
    paths: Paths
    _on_change: Callable[[SandboxState], None]

    def __post_init__(self) -> None:
        self.engines = EngineRegistry(self._children, self._login_shell, self.paths)
        self.git = GitGuard(self.paths, self._children, self.engines.trusted_path)
        self.builds = BuildLogs(self.paths, self.publish_state)
        self._choices: dict[str, EngineChoice] = {NO_SANDBOX.name: EngineChoice(NO_SANDBOX)}
        self._with_identity: set[Path] = set()
        self._is_stale = False
        self._published: SandboxState | None = None
        self._records.listeners.append(self.publish_state)

    @property
    def config(self) -> Sandbox:
        return self._config().sandbox

    @property
    def state(self) -> SandboxState:
        config, container = self.config, self._container_engine
        choice = self._choices.get(config.engine)
        return SandboxState(
            engine=choice.engine.name if choice else None,
            container_engine=container.name if container else None,
            problem=choice.problem if choice else "",
            lost=bool(self._why_lost),
            network=config.network,
            folders=self._records.folders(),
            restarts=self._records.newest_restarts(),
            builds=dict(self.builds.newest_lines),
        )

    @property
    def confines(self) -> bool:
        """Whether file access is confined. True until the engine is known, and when the sandbox is lost."""
        choice = self._choices.get(self.config.engine)
        return choice is None or choice.engine.confines or choice.lost

    def publish_state(self) -> None:
        if (state := self.state) != self._published:
            self._published = state
            self._on_change(state)

    async def recover(self) -> None:
        """End what the last runtime left running inside containers, and review what its commands wrote."""
        await self.engines.recover()
        await self.git.recover()

    async def choose(self) -> EngineChoice:
        """Return the configured engine, probing it if it is new, stale or failed, and publish the state."""
        wanted = self.config.engine
        choice = self._choices.get(wanted)
        is_gone = choice and choice.engine.was_uninstalled()
        if choice is None or self._is_stale or is_gone or (choice.problem and wanted != "auto"):
            self._is_stale = False
            choice = self._choices[wanted] = await self.engines.choose(None if wanted == "auto" else wanted)
            moved = (each.grants.container for each in self._records.folders())
            if choice.engine.can_move_to_container and any(moved):
                with contextlib.suppress(UserError):
                    await self.engines.container_engine()
            self.publish_state()
        return choice

    async def retry_if_lost(self) -> None:
        """Look again for a sandbox that was lost, which the user may have fixed."""
        self._is_stale |= bool(self._why_lost)
        await self.choose()

    def invalidate(self) -> None:
        """Probe the engines and read git's identity again at the next use: the user may have changed them."""
        self._with_identity.clear()
        self._is_stale = True

    async def engine_of(self, sandbox: FolderSandbox) -> SandboxEngine:
        """Return the engine for a folder's commands. Raises UserError if the one it needs does not work."""
        choice = await self.choose()
        if choice.problem and choice.engine.confines:
            raise UserError(choice.problem)
        if not (choice.engine.can_move_to_container and sandbox.grants.container):
            return choice.engine
        return self._container_engine or await self.engines.container_engine()

    async def describe(self, folder: Path, *, may_ask: bool = False) -> SandboxInfo:
        sandbox = self._records.of(folder)
        engine = await self.engine_of(sandbox)
        references = tuple(map(str, self._reference_folders(sandbox)))
        return SandboxInfo(engine, folder, self._has_network(sandbox), references, may_ask, self._why_lost)

    async def can_watch(self, folder: Path) -> bool:
        """Whether the folder's commands can be started with a listener for their writes."""
        with contextlib.suppress(UserError):  # The command itself will say why there is no sandbox.
            return (await self.engine_of(self._records.of(folder))).watches_writes
        return False

    def needs_restart(self, folder: str) -> bool:
        """Whether a change to the folder's grants replaces a running sandbox."""
        name = self.state.engine_of(folder)
        return name is not None and self.engines[name].needs_restart

    def has_network(self, folder: Path) -> bool:
        return not self.confines or self._has_network(self._records.of(folder))

    def reference_folders(self, folder: Path) -> list[Path]:
        return self._reference_folders(self._records.of(folder))

    def boundary(self, folder: Path, attached: Collection[str]) -> Boundary:
        """Return the boundary for file tools, which leaves out the system's programs."""
        readable = [Mount(Path(each), Reach.READ) for each in attached]
        return self._build_boundary(self._records.of(folder), readable)

    def writable_area(self, folder: Path) -> WritableArea:
        return WritableArea.of(self.boundary(folder, ())) if self.confines else WritableArea()

    async def open_host(self) -> OpenSandbox:
        """Return a runner that uses no sandbox at all."""
        return OpenSandbox(HostRunner(self._children, await self._login_shell.path()), WritableArea())

    async def open(
        self,
        folder: Path,
        *,
        also: Sequence[Path] = (),
        programs: Sequence[Path] = (),
        agent: OutsideAgent | None = None,
        proposed: FolderSandbox | None = None,
    ) -> OpenSandbox:
        """Open a folder's sandbox. It can read `also`, and treats `programs` like folders on the PATH.

        With `proposed`, it has those grants, even if they are not in force. It may build an image.
        """
        sandbox = proposed or self._records.of(folder)
        if agent:
            sandbox = sandbox.but(grants=sandbox.grants | Grants(network=True))
        engine = await self.engine_of(sandbox)
        if self._why_lost:
            raise UserError(self._why_lost)
        folder, path = Path(sandbox.folder), await self._login_shell.path()
        host = HostRunner(self._children, path)
        if not engine.confines:
            return OpenSandbox(host, WritableArea())
        skills = [real_path(self.paths.skills)] if self.paths.skills.exists() else []
        readable = [Mount(each, Reach.READ, real_path(each)) for each in (*also, *skills) if each.exists()]
        readable += engine.program_mounts(":".join([path, *map(str, programs)]), folder)
        try:
            readable += agent.prepare_login_mounts(self.paths) if agent else []
            boundary = self._build_boundary(sandbox, readable)
            layout, area = await self._build_layout(sandbox, boundary), WritableArea.of(boundary)
            if agent:
                layout = dataclasses.replace(layout, mounts=agent.with_own_home(layout.mounts, self.paths))
            with self.builds.logging(folder) as log:
                return OpenSandbox(await engine.open(layout, host, agent, log), area)
        except OSError as error:
            raise UserError(f"The sandbox for {folder} could not be set up: {error}.") from error

    async def remove_outdated(self, sandbox: FolderSandbox) -> None:
        """Remove the folder's containers from earlier restarts, and from restarts that failed."""
        for engine in self.engines.started:
            await engine.remove_outdated(Path(sandbox.folder), sandbox.restarts)

    async def remove_idle(self, busy_folders: Collection[Path]) -> None:
        for engine in self.engines.started:
            await engine.remove_idle(busy_folders)

    async def remove_stale(self, folders_in_use: Collection[Path]) -> None:
        """Delete unused images, old quarantined files and stale sandbox state folders."""
        granted = [(), *(each.grants.packages for each in self._records.folders())]
        package_lists = [self.config.packages + each for each in granted]
        for engine in self.engines.started:
            await engine.remove_unused_images(self.config.image, package_lists)
        await asyncio.to_thread(self.git.quarantine.remove_old)
        await asyncio.to_thread(remove_stale_state, self.paths, folders_in_use)

    @property
    def _why_lost(self) -> str:
        choice = self._choices.get(self.config.engine)
        return choice.problem if choice and choice.lost else ""

    @property
    def _container_engine(self) -> SandboxEngine | None:
        return next((each for each in self.engines.started if each.has_own_programs), None)

    def _has_network(self, sandbox: FolderSandbox) -> bool:
        return sandbox.grants.network or self.config.network

    def _reference_folders(self, sandbox: FolderSandbox) -> list[Path]:
        """Return the granted folders, except any that has become a link, which nobody granted."""
        granted = map(Path, sandbox.grants.mounts)
        return [
            each
            for each in granted
            if real_path(each) == each and each.is_dir() and not why_forbidden(each, self.paths)
        ]

    def _build_boundary(self, sandbox: FolderSandbox, readable: Sequence[Mount]) -> Boundary:
        mounts = [*readable, *(Mount(place, Reach.READ) for place in self._reference_folders(sandbox))]
        return Boundary.around(Path(sandbox.folder), mounts, self.paths, self.git.created_by_commands)

    async def _build_layout(self, sandbox: FolderSandbox, boundary: Boundary) -> Layout:
        """Create the folder's state and git identity files, and return its sandbox's layout."""
        folder, grants, config = boundary.folder, sandbox.grants, self.config
        (state := StateDir(self.paths, folder)).create_or_touch()
        if folder not in self._with_identity or not state.git_config.exists():
            await write_identity_files(state, folder, self._children, await self.engines.trusted_path())
            self._with_identity.add(folder)
        agent = await self._login_shell.variable("SSH_AUTH_SOCK") if grants.ssh_agent else None
        mounts, environment = mounts_and_variables(boundary, state, grants, agent)
        packages = tuple(sorted({*config.packages, *grants.packages}))
        config = config.but(engine="auto", network=self._has_network(sandbox), packages=packages)
        return Layout(folder, mounts, environment, config, sandbox.restarts)

"""The Podman and Docker engine, which keeps a running container for each folder.

A container is named after its layout. So the next runtime finds it again, and a changed layout gets a new one
while the old one finishes what it is doing.
"""

import asyncio
import contextlib
import csv
import dataclasses
import hashlib
import io
import os
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import IDLE_EXIT_SECONDS
from longwatch.core.record import new_id
from longwatch.core.sandbox import Engine
from longwatch.sandbox.boundary import Mount, Reach
from longwatch.sandbox.engines.container import scripts
from longwatch.sandbox.engines.container.client import ContainerClient
from longwatch.sandbox.engines.container.container import Container, EphemeralContainer
from longwatch.sandbox.engines.container.images import Images
from longwatch.sandbox.engines.protocol import CommandRunner, Layout, SandboxEngine
from longwatch.sandbox.environment import OutsideAgent
from longwatch.sandbox.removal import remove_tree
from longwatch.sandbox.state_dir import StateDir
from longwatch.system.children import Children, wait_despite_cancel
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths

_LABEL: Final = "app.longwatch"
_ROOTLESS_FIELDS: Final = {"podman": "{{.Host.Security.Rootless}}", "docker": "{{.SecurityOptions}}"}


class ContainerEngine(SandboxEngine):
    has_own_programs = needs_restart = True

    def __init__(self, name: Engine, children: Children, paths: Paths) -> None:
        self.name = self.program_name = name
        self._paths = paths
        self._client = ContainerClient(name, "", "", children)
        """Replaced by `probe`, as `_images` is, once the program is known."""
        self._images = Images(self._client, paths.identity)
        self._state_folder = paths.sandboxes / name
        """Has a folder for each container, made before the container is."""
        self._agent_prefix = f"longwatch-{paths.identity[:8]}-agent-"
        self._known: dict[str, Container] = {}
        self._starting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def probe(self, program: str, path: str) -> str:
        """Check that the engine answers, then adopt the containers that an earlier runtime left."""
        if sys.platform == "win32":
            return "a container cannot have a Windows folder at its own path; run Longwatch in WSL"
        client = ContainerClient(self.name, program, path, self._client.children)
        info = await client.run_unchecked("info", "--format", _ROOTLESS_FIELDS[self.name])
        if info.status or "Cannot connect" in info.errors:
            return info.errors or f"exit status {info.status}"
        rootless = info.text.strip() == "true" or "rootless" in info.text
        self._client = dataclasses.replace(client, rootless=rootless)
        self._images = Images(self._client, self._paths.identity)
        await self._adopt_containers()
        self.is_started = True
        return ""

    async def open(
        self, layout: Layout, host: CommandRunner, agent: OutsideAgent | None, log: Callable[[str], None]
    ) -> CommandRunner:
        if agent is None:
            return await self._ensure_container(layout, log)
        image = await self._images.pull_or_build(layout.config.image, layout.config.packages, log)
        return EphemeralContainer(partial(self._temporary_container, image, layout), agent.bridge)

    def bridge_command(self, socket: Path) -> Sequence[str]:
        return ["/bin/sh", "-c", scripts.CALL]

    def has_leftovers(self) -> bool:
        return any(self._state_folder.glob("*"))

    async def remove_unused_images(self, base: str, package_lists: Sequence[Sequence[str]]) -> None:
        await self._images.remove_all_except(base, package_lists)

    async def remove_outdated(self, folder: Path, restarts: int) -> None:
        current = f"{self._name_prefix(folder)}{restarts}-"
        unused = [each for each in self._containers_of(folder) if not each.users]
        await asyncio.gather(*(self._remove(each) for each in unused if not each.name.startswith(current)))

    async def remove_idle(self, busy_folders: Collection[Path]) -> None:
        newest = {
            max(self._containers_of(folder), key=lambda each: each.used_at, default=None)
            for folder in busy_folders
        }
        for container in [*self._known.values()]:
            is_idle = not container.users and time.monotonic() - container.used_at >= IDLE_EXIT_SECONDS
            if is_idle and container not in newest:
                await self._remove(container)

    async def _adopt_containers(self) -> None:
        """Take over an earlier runtime's containers, ending its commands and removing its agents."""
        self._known = {note.name: self._new_container(note.name) for note in self._state_folder.glob("*")}
        of_agents = [each for name, each in self._known.items() if name.startswith(self._agent_prefix)]
        await asyncio.gather(*map(self._remove, of_agents))
        commands = (each.end_processes(f"{self._paths.identity}.") for each in self._known.values())
        await asyncio.gather(self._images.remove_build_containers(), *commands)

    async def _ensure_container(self, layout: Layout, log: Callable[[str], None]) -> Container:
        """Return a running container with this layout, starting or replacing one if need be."""
        name = f"{self._name_prefix(layout.folder)}{layout.restarts}-{_fingerprint(layout)}"
        async with self._starting[name]:
            if not (name in self._known and await self._known[name].is_running()):
                image = await self._images.pull_or_build(layout.config.image, layout.config.packages, log)
                await wait_despite_cancel(asyncio.ensure_future(self._start_container(name, image, layout)))
            self._known[name].used_at = time.monotonic()
            return self._known[name]

    async def _remove(self, container: Container) -> None:
        async with self._starting[container.name]:
            if self._known.get(container.name) is container:
                del self._known[container.name]
                await container.remove()
                await asyncio.to_thread(remove_tree, self._state_folder / container.name)

    @contextlib.asynccontextmanager
    async def _temporary_container(self, image: str, layout: Layout) -> AsyncIterator[Container]:
        name = f"{self._agent_prefix}{new_id()}"
        try:
            await wait_despite_cancel(asyncio.ensure_future(self._start_container(name, image, layout)))
            async with self._known[name].killed_with_runtime():
                yield self._known[name]
        finally:
            if container := self._known.get(name):
                await wait_despite_cancel(asyncio.ensure_future(self._remove(container)))
            self._starting.pop(name, None)

    async def _start_container(self, name: str, image: str, layout: Layout) -> None:
        container = self._new_container(name)
        if self._known.pop(name, None):
            await container.remove()
        make_private_folder(self._state_folder / name)
        self._known[name] = container
        try:
            await self._client.run_checked(
                *("run", "--detach", "--name", name, *self._client.user_options),
                *("--label", f"{_LABEL}={self._paths.identity}"),
                *("--label", f"{_LABEL}.folder={layout.folder}"),
                *_run_options(layout, self._state_folder / name),
                *("--entrypoint", "/bin/sh", image, "-c", scripts.IDLE, name),
                doing="start the container",
            )
            if not await container.is_running():
                logs = await self._client.run_unchecked("logs", "--tail", "5", name)
                output = wording.one_line(logs.text + logs.errors, 600)
                raise UserError(f"The container of {image} ended as soon as it started. {output}".strip())
        except UserError:
            await self._known.pop(name).remove()
            remove_tree(self._state_folder / name)
            raise

    def _containers_of(self, folder: Path) -> list[Container]:
        return [each for name, each in self._known.items() if name.startswith(self._name_prefix(folder))]

    def _name_prefix(self, folder: Path) -> str:
        return f"longwatch-{self._paths.identity[:8]}-{StateDir(self._paths, folder).key}-"

    def _new_container(self, name: str) -> Container:
        return Container(self._client, name, self._paths.identity)


def _fingerprint(layout: Layout) -> str:
    """Hash a layout and its inodes. A mount follows a file, so a replaced one needs a new container."""
    inodes = [os.lstat(mount.source or mount.target).st_ino for mount in layout.mounts]
    return hashlib.sha256(ascii((layout, inodes)).encode()).hexdigest()[:8]


def _run_options(layout: Layout, blanks: Path) -> Iterator[str]:
    """Yield a layout as options of `run`. `blanks` holds the empty folders that are mounted."""
    config = layout.config
    yield from ("--read-only", "--cap-drop", "ALL", "--security-opt", "no-new-privileges")
    yield from ("--security-opt", "label=disable")  # SELinux would otherwise have the folder relabelled.
    yield from ("--network", "host" if config.network else "none")
    yield from ("--memory", f"{config.memory_mib}m", "--pids-limit", str(config.processes))
    yield from ("--stop-timeout", "0")  # Podman's `rm` would wait, and has no `--time` before version 4.
    for name, value in layout.environment.items():
        yield from ("--env", f"{name}={value}")
    for number, mount in enumerate(layout.mounts):
        source = mount.source or mount.target
        if mount.fresh or mount.reach is Reach.NONE:
            source = _make_blank_folder(mount, layout, blanks / str(number))
        fields = ["type=bind", f"source={source}", f"target={mount.target.as_posix()}"]
        yield from ("--mount", _csv_line(fields + ["readonly"] * (mount.reach is not Reach.WRITE)))


def _make_blank_folder(hidden: Mount, layout: Layout, blank: Path) -> Path:
    """Make an empty folder with a mount point for each mount below it. Podman would fill a tmpfs."""
    for mount in (each for each in layout.mounts if each.target.is_relative_to(hidden.target)):
        place = blank / mount.target.relative_to(hidden.target)
        place.parent.mkdir(parents=True, exist_ok=True)
        is_folder = mount.fresh or (mount.source or mount.target).is_dir()
        place.mkdir(exist_ok=True) if is_folder else place.touch()
    return blank


def _csv_line(fields: list[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow(fields)
    return line.getvalue().removesuffix("\n")

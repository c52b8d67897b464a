"""The containers that one engine runs for this data folder.

A container is named after its layout. So the next runtime finds it again, and a changed layout gets a new one
while the old one finishes what it is doing.
"""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import IDLE_EXIT_SECONDS
from longwatch.core.record import new_id
from longwatch.sandbox.belongings import Belongings
from longwatch.sandbox.containers import scripts
from longwatch.sandbox.containers.client import Client
from longwatch.sandbox.containers.container import Container
from longwatch.sandbox.containers.images import Images
from longwatch.sandbox.containers.options import fingerprint, run_options
from longwatch.sandbox.containers.visit import Visit
from longwatch.sandbox.engine import Layout
from longwatch.sandbox.removal import remove_tree
from longwatch.system.children import wait_despite_cancel
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths

_LABEL: Final = "app.longwatch"


def has_containers(paths: Paths, engine: str) -> bool:
    return any((paths.sandboxes / engine).glob("*"))


class Fleet:
    def __init__(self, client: Client, paths: Paths) -> None:
        self.images = Images(client, paths.identity)
        self._client = client
        self._paths = paths
        self._notes = paths.sandboxes / client.name
        """A folder for each container, made before the container is."""
        self._visitors = f"longwatch-{paths.identity[:8]}-agent-"
        self._known: dict[str, Container] = {}
        self._starting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def adopt(self) -> None:
        """Take over an earlier runtime's containers, without its commands and its agents."""
        self._known = {note.name: self._container(note.name) for note in self._notes.glob("*")}
        visited = [each for name, each in self._known.items() if name.startswith(self._visitors)]
        await asyncio.gather(*map(self.remove, visited))
        commands = (each.end(f"{self._paths.identity}.") for each in self._known.values())
        await asyncio.gather(self.images.end_builds(), *commands)

    async def provide(self, layout: Layout, log: Callable[[str], None]) -> Container:
        """A running container with this layout. A dead one is replaced."""
        name = f"{self._prefix(layout.folder)}{layout.restarts}-{fingerprint(layout)}"
        async with self._starting[name]:
            if not (name in self._known and await self._known[name].is_running()):
                image = await self.images.provide(layout.config.image, layout.config.packages, log)
                await wait_despite_cancel(asyncio.ensure_future(self._start(name, image, layout)))
            self._known[name].used_at = time.monotonic()
            return self._known[name]

    async def visit(self, layout: Layout, bridge: Path | None, log: Callable[[str], None]) -> Visit:
        image = await self.images.provide(layout.config.image, layout.config.packages, log)
        return Visit(partial(self._for_once, image, layout), bridge)

    async def retire(self, folder: Path, restarts: int) -> None:
        """Remove the folder's containers but for those in use, and those of this many restarts."""
        current = f"{self._prefix(folder)}{restarts}-"
        old = [each for each in self._of(folder) if not each.users and not each.name.startswith(current)]
        await asyncio.gather(*map(self.remove, old))

    async def remove_unused(self, at_work: Collection[Path]) -> None:
        newest = {max(self._of(folder), key=lambda each: each.used_at, default=None) for folder in at_work}
        for container in [*self._known.values()]:
            is_idle = not container.users and time.monotonic() - container.used_at >= IDLE_EXIT_SECONDS
            if is_idle and container not in newest:
                await self.remove(container)

    async def remove(self, container: Container) -> None:
        async with self._starting[container.name]:
            if self._known.get(container.name) is container:
                del self._known[container.name]
                await container.remove()
                await asyncio.to_thread(remove_tree, self._notes / container.name)

    @contextlib.asynccontextmanager
    async def _for_once(self, image: str, layout: Layout) -> AsyncIterator[Container]:
        name = f"{self._visitors}{new_id()}"
        try:
            await wait_despite_cancel(asyncio.ensure_future(self._start(name, image, layout)))
            async with self._known[name].leashed():
                yield self._known[name]
        finally:
            if container := self._known.get(name):
                await wait_despite_cancel(asyncio.ensure_future(self.remove(container)))
            self._starting.pop(name, None)

    async def _start(self, name: str, image: str, layout: Layout) -> None:
        container = self._container(name)
        if self._known.pop(name, None):
            await container.remove()
        make_private_folder(self._notes / name)
        self._known[name] = container
        try:
            await self._client.call(
                *("run", "--detach", "--name", name, *self._client.as_the_user),
                *(
                    "--label",
                    f"{_LABEL}={self._paths.identity}",
                    "--label",
                    f"{_LABEL}.folder={layout.folder}",
                ),
                *run_options(layout, self._notes / name),
                *("--entrypoint", "/bin/sh", image, "-c", scripts.IDLE, name),
                doing="start the container",
            )
            if not await container.is_running():
                last_words = await self._client.attempt("logs", "--tail", "5", name)
                said = wording.one_line(last_words.text + last_words.errors, 600)
                raise UserError(f"The container of {image} ended as soon as it started. {said}".strip())
        except UserError:
            await self._known.pop(name).remove()
            remove_tree(self._notes / name)
            raise

    def _of(self, folder: Path) -> list[Container]:
        return [each for name, each in self._known.items() if name.startswith(self._prefix(folder))]

    def _prefix(self, folder: Path) -> str:
        return f"longwatch-{self._paths.identity[:8]}-{Belongings(self._paths, folder).key}-"

    def _container(self, name: str) -> Container:
        return Container(self._client, name, self._paths.identity)

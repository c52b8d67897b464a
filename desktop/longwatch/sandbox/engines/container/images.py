"""Builds the image for a base and a list of packages once, and keeps the build's log for clients."""

import asyncio
import contextlib
import hashlib
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import BUILD_LOG_BYTES, BUILD_SECONDS
from longwatch.sandbox.engines.container import scripts
from longwatch.sandbox.engines.container.client import ContainerClient
from longwatch.sandbox.state_dir import StateDir
from longwatch.system.children import wait_despite_cancel
from longwatch.system.paths import Paths

_PUBLISH_SECONDS: Final = 0.2


class BuildLogs:
    def __init__(self, paths: Paths, on_change: Callable[[], None]) -> None:
        self.newest_lines: dict[str, str] = {}
        self._paths = paths
        self._on_change = on_change
        self._publish_timer: asyncio.TimerHandle | None = None

    @contextlib.contextmanager
    def logging(self, folder: Path) -> Iterator[Callable[[str], None]]:
        """Yield a function that logs a line of a build. The last build's log stays until the first line."""
        began = False

        def add(line: str) -> None:
            nonlocal began
            log = StateDir(self._paths, folder).build_log
            with contextlib.suppress(OSError), log.open("a" if began else "w", encoding="utf-8") as file:
                print(line, file=file)
            began, self.newest_lines[str(folder)] = True, wording.one_line(line, 200)
            if not self._publish_timer:
                self._publish_timer = asyncio.get_running_loop().call_later(
                    _PUBLISH_SECONDS, self._notify_change
                )

        try:
            yield add
        finally:
            if began:
                self.newest_lines.pop(str(folder), None)
                self._on_change()

    def read(self, folder: Path) -> str:
        try:
            log = StateDir(self._paths, folder).build_log.read_bytes()
            return log[-BUILD_LOG_BYTES:].decode(errors="replace")
        except OSError:
            return ""

    def _notify_change(self) -> None:
        self._publish_timer = None
        self._on_change()


# The names arrive as arguments, so no shell reads them.
_INSTALL: Final = f"""{scripts.MERGED}
if command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update && apt-get install --yes --no-install-recommends "$@" && apt-get clean
elif command -v apk >/dev/null; then apk add --no-cache "$@"
elif command -v dnf >/dev/null; then dnf install --assumeyes "$@" && dnf clean all
else echo "This image has no apt-get, apk or dnf to install packages with." >&2; exit 1
fi
"""
_LAST_LINES: Final = 6
_LISTINGS: Final = 5


class Images:
    def __init__(self, client: ContainerClient, identity: str) -> None:
        self._client = client
        self._repository = f"localhost/longwatch-{identity}"
        self._building: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def pull_or_build(self, base: str, packages: Sequence[str], log: Callable[[str], None]) -> str:
        """Return the image's name, once it exists. `log` gets each line of any pull or build."""
        async with self._building[base]:
            if not (found := await self._id_of(base)):
                await self._run_logged(["pull", base], log, f"The image {base} could not be pulled.")
                found = await self._id_of(base)
        if not packages:
            return base
        tag = self._tag_name_for(found, packages)
        async with self._building[tag]:
            if not await self._id_of(tag):
                await self._build(tag, base, packages, log)
        return tag

    async def remove_all_except(self, base: str, package_lists: Sequence[Sequence[str]]) -> None:
        """Remove our other images. The engine refuses to remove one that a container uses."""
        listed = await self._client.run_unchecked("images", "--format", "{{.Repository}}:{{.Tag}}")
        ours = {image for image in listed.text.split() if image.startswith(self._repository)}
        if ours and (found := await self._id_of(base)):
            for image in ours - {self._tag_name_for(found, packages) for packages in package_lists}:
                await self._client.run_unchecked("rmi", image)

    async def remove_build_containers(self, alias: str = "") -> None:
        """Remove the containers that Podman leaves of interrupted builds. Their base's alias marks ours."""
        if self._client.name == "podman":
            for _ in range(_LISTINGS):  # One fails if any container goes away meanwhile.
                listed = await self._client.run_unchecked(
                    "ps", "--all", "--external", "--format", "{{.Names}}"
                )
                if not listed.status:
                    break
            ours = f"{alias or self._repository}-".removeprefix("localhost/")
            if left := [name for name in listed.text.split() if name.startswith(ours)]:
                await self._client.remove(*left)

    def _tag_name_for(self, base_id: str, packages: Sequence[str]) -> str:
        digest = hashlib.sha256(json.dumps([base_id, sorted(set(packages))]).encode()).hexdigest()
        return f"{self._repository}:{digest[:12]}"

    async def _id_of(self, image: str) -> str:
        result = await self._client.run_unchecked("image", "inspect", "--format", "{{.Id}}", image)
        return "" if result.status else result.text.strip()

    async def _build(self, tag: str, base: str, packages: Sequence[str], log: Callable[[str], None]) -> None:
        alias = f"{self._repository}-{tag.rpartition(':')[2]}"
        await self._client.run_checked("tag", base, alias, doing=f"use {base}")
        with tempfile.TemporaryDirectory(prefix="longwatch-build-") as context:
            run = json.dumps(["/bin/sh", "/tmp/install", *sorted(packages)])
            Path(context, "install").write_text(_INSTALL, newline="\n")
            Path(context, "Dockerfile").write_text(f"FROM {alias}\nUSER 0\nCOPY install /tmp/\nRUN {run}\n")
            building = ["build", "--force-rm", "--network", "host", "--tag", tag, context]
            building += ["--layers=false"] * (self._client.name == "podman")
            failure = f"The image with {', '.join(packages)} could not be built."
            try:
                await self._run_logged(building, log, failure)
            finally:
                await wait_despite_cancel(asyncio.ensure_future(self._clean_up_build(alias)))

    async def _clean_up_build(self, alias: str) -> None:
        await self.remove_build_containers(alias)
        await self._client.run_unchecked("rmi", alias)

    async def _run_logged(self, arguments: Sequence[str], log: Callable[[str], None], failure: str) -> None:
        client, last = self._client, list[str]()
        log(f"$ {client.name} {arguments[0]}")
        try:
            async with (
                client.children.spawn([client.program, *arguments], environment=client.environment) as work,
                asyncio.timeout(BUILD_SECONDS),
            ):
                assert work.stdout
                async for written in work.stdout:
                    if line := written.decode(errors="replace").rstrip().rpartition("\r")[2]:
                        last = [*last[1 - _LAST_LINES :], wording.one_line(line, 300)]
                        log(line)
                if await work.wait():
                    raise UserError("\n".join([f"{failure} The log ends:", *last]))
        except TimeoutError:
            raise UserError(f"{failure} It took more than {wording.duration(BUILD_SECONDS)}.") from None

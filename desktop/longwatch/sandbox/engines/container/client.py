"""Runs the `podman` or `docker` command."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.sandbox import Engine
from longwatch.system.children import Children, CommandOutput

_ITS_VARIABLES: Final = (
    "CONTAINER",
    "DOCKER_",
    "PODMAN_",
    "BUILDAH_",
    "REGISTRY_",
    "XDG_",
    "DBUS_",
    "SSH_AUTH",
)
_SECONDS: Final = 60


@dataclass(frozen=True)
class ContainerClient:
    name: Engine
    program: str
    path: str
    """The PATH on which the program finds its own helpers."""
    children: Children
    rootless: bool = False

    @property
    def environment(self) -> Mapping[str, str]:
        own = {name: value for name, value in os.environ.items() if name.startswith(_ITS_VARIABLES)}
        return own | {"PATH": self.path}

    @property
    def user_options(self) -> list[str]:
        """The options that make the files which a container creates belong to the user."""
        if sys.platform == "win32":
            return []
        if self.rootless and self.name == "docker":
            return ["--user", "0:0"]
        # keep-id alone leaves an image's USER in force, who could not write to the folder.
        return [*["--userns", "keep-id"] * self.rootless, "--user", f"{os.getuid()}:{os.getgid()}"]

    async def run_unchecked(self, *arguments: str) -> CommandOutput:
        return await self.children.output(
            [self.program, *arguments], environment=self.environment, seconds=_SECONDS, adopt=False
        )

    async def remove(self, *containers: str) -> None:
        """Remove containers, with the anonymous volumes that their image's VOLUME lines gave them."""
        await self.run_unchecked("rm", "--force", "--volumes", *containers)

    async def run_checked(self, *arguments: str, doing: str) -> None:
        result = await self.run_unchecked(*arguments)
        if result.status:
            raise UserError(f"{self.name.title()} could not {doing}: {wording.one_line(result.errors, 600)}")

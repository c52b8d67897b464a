"""An engine's own command."""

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
    """Where it finds its own helpers."""
    children: Children
    rootless: bool = False

    @property
    def environment(self) -> Mapping[str, str]:
        own = {name: value for name, value in os.environ.items() if name.startswith(_ITS_VARIABLES)}
        return own | {"PATH": self.path}

    @property
    def as_the_user(self) -> list[str]:
        """The options by which what a container creates belongs to the user."""
        if sys.platform == "win32":
            return []
        if self.rootless and self.name == "docker":
            return ["--user", "0:0"]
        # keep-id alone leaves an image's USER in force, who could not write to the folder.
        return [*["--userns", "keep-id"] * self.rootless, "--user", f"{os.getuid()}:{os.getgid()}"]

    async def attempt(self, *arguments: str) -> CommandOutput:
        return await self.children.output(
            [self.program, *arguments], environment=self.environment, seconds=_SECONDS, adopt=False
        )

    async def remove(self, *containers: str) -> None:
        """With the nameless volumes that an image's VOLUME lines gave them."""
        await self.attempt("rm", "--force", "--volumes", *containers)

    async def call(self, *arguments: str, doing: str) -> str:
        said = await self.attempt(*arguments)
        if said.status:
            raise UserError(f"{self.name.title()} could not {doing}: {wording.one_line(said.errors, 600)}")
        return said.text.strip()

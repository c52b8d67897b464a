"""What an outside agent brings into a folder's sandbox."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.sandbox import CONTAINER_ENGINES, Engine
from longwatch.sandbox.boundary import Mount, Reach, refusal
from longwatch.sandbox.containers import scripts
from longwatch.sandbox.engine import Layout
from longwatch.sandbox.furnishing import HOME
from longwatch.system.files import make_private_folder
from longwatch.system.launch import own_command
from longwatch.system.paths import Paths, real_path

_BRIDGE_SOCKET: Final = HOME.with_name("bridge")


def bridge_command(engine: Engine, socket: Path) -> Sequence[str]:
    """What joins its stdio to that socket, from where a guest runs."""
    if engine in CONTAINER_ENGINES:
        return ["/bin/sh", "-c", scripts.CALL]
    return own_command("--bridge", str(socket if engine == "none" else _BRIDGE_SOCKET))


@dataclass(frozen=True)
class Guest:
    login: Sequence[str]
    """What it may change. Those in the user's home are also in its own."""
    bridge: Path | None

    def at_own_paths(self, paths: Paths) -> list[Mount]:
        return [Mount(place, Reach.WRITE, real) for place, real in self._logins(paths)]

    @property
    def socket(self) -> list[Mount]:
        return [Mount(_BRIDGE_SOCKET, Reach.READ, self.bridge)] if self.bridge else []

    def moved_into(self, layout: Layout, paths: Paths) -> Layout:
        """Not into the folder's own home, where any command could leave something for it to load."""
        others = (mount for mount in layout.mounts if mount.target != HOME)
        return replace(layout, mounts=(*others, *self._home(paths)))

    def _home(self, paths: Paths) -> Iterator[Mount]:
        yield Mount(HOME, Reach.WRITE, fresh=True)
        for place, real in self._logins(paths):
            if place.is_relative_to(Path.home()):
                yield Mount(HOME / place.relative_to(Path.home()), Reach.WRITE, real)

    def _logins(self, paths: Paths) -> Iterator[tuple[Path, Path]]:
        for written in sorted(self.login):
            place = Path.home() / written.removeprefix("~/")
            real = real_path(written, Path.home())
            if what := refusal(real, paths):
                raise UserError(
                    f"{written} is {what}, so it cannot be an agent's login. Name a narrower place."
                )
            if not (real.exists() or real.suffix):  # Its sessions must outlast the turn.
                make_private_folder(real)
            if real.exists():
                yield place, real

"""What an outside agent brings into a folder's sandbox."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError
from longwatch.sandbox.boundary import Mount, Reach, refusal
from longwatch.sandbox.furnishing import HOME
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths, real_path

BRIDGE_SOCKET: Final = HOME.with_name("bridge")


@dataclass(frozen=True)
class Guest:
    login: Sequence[str]
    """What it may change. Those in the user's home are also in its own."""
    bridge: Path | None

    def at_own_paths(self, paths: Paths) -> list[Mount]:
        return [Mount(place, Reach.WRITE, real) for place, real in self._logins(paths)]

    def furniture(self, paths: Paths) -> Iterator[Mount]:
        """Not the folder's own home, where any command could leave something for it to load."""
        yield Mount(HOME, Reach.WRITE, fresh=True)
        for place, real in self._logins(paths):
            if place.is_relative_to(Path.home()):
                yield Mount(HOME / place.relative_to(Path.home()), Reach.WRITE, real)
        if self.bridge:
            yield Mount(BRIDGE_SOCKET, Reach.READ, self.bridge)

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

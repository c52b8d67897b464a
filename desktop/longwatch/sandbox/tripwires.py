"""Undoing what a command did to a protected path that no mount could hold."""

import contextlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from longwatch.core.record import new_id


class Tripwires:
    def __init__(self, paths: Iterable[Path]) -> None:
        """Each path is absent, or a link."""
        self._links = {path: _link(path) for path in paths}

    def reset(self) -> list[str]:
        """Say what was put back. Nothing is deleted, since the user may have made it meanwhile."""
        said = []
        for path, link in self._links.items():
            if _link(path) == link and (link or not os.path.lexists(path)):
                continue
            with contextlib.suppress(OSError):
                if os.path.lexists(path):
                    aside = path.rename(path.with_name(f"{path.name.lstrip('.')}.from-sandbox-{new_id()}"))
                    said.append(f"{path} may not be made or changed in the sandbox. It was moved to {aside}.")
                if link:
                    path.symlink_to(link)
        return said

    def reset_and_tell(self, tell: Callable[[str], None]) -> None:
        for remark in self.reset():
            tell(remark)


def _link(path: Path) -> Path | None:
    try:
        return path.readlink()
    except OSError:
        return None

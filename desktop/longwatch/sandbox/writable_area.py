"""What a sandbox can write to, and the protected paths in it that no mount can hold."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from longwatch.core.record import new_id
from longwatch.sandbox.boundary import Boundary, Reach
from longwatch.sandbox.git.control_files import inode_at, is_below, is_below_any
from longwatch.system.nofollow import open_parent


@dataclass(frozen=True)
class WritableArea:
    """The folders that one command can write to, and the paths in them that are protected.

    It is stored as JSON while the command runs.
    """

    roots: Sequence[str] = ()
    """The folder, and the repository that it is a worktree of. There are none without a sandbox."""
    hidden: Sequence[str] = ()
    read_only: Mapping[str, int] = field(default_factory=dict)
    """The inode of each read-only mount. A mount is lost if the user replaces its file, as git does."""
    unmountable: Mapping[str, str] = field(default_factory=dict)
    """Protected paths that no mount can hold. Each must stay absent, or stay a link to this target."""

    @staticmethod
    def of(boundary: Boundary) -> "WritableArea":
        roots = [*map(str, boundary.roots)]
        mounts = {str(mount.target): mount.reach for mount in boundary.mounts}
        inside = {path: reach for path, reach in mounts.items() if is_below_any(path, roots)}
        return WritableArea(
            roots,
            [path for path, reach in inside.items() if reach is Reach.NONE],
            {path: inode_at(path) for path, reach in inside.items() if reach is not Reach.WRITE},
            {str(path): _link_target(path) for path in boundary.unmountable},
        )

    def can_write(self, path: str) -> bool:
        return is_below_any(path, self.roots) and not any(
            is_below(path, place) and inode_at(place) == inode for place, inode in self.read_only.items()
        )

    def changed_unmountable(self) -> list[str]:
        return [
            path
            for path, link in self.unmountable.items()
            if _link_target(Path(path)) != link or (not link and os.path.lexists(path))
        ]

    def restore(self, unmountable: Iterable[str]) -> list[str]:
        """Restore these paths, and return a remark for each. What was there is kept: it may be the user's."""
        remarks = []
        for written in unmountable:
            path, link = Path(written), self.unmountable[written]
            with contextlib.suppress(OSError), temporarily_writable(path.parent):
                if os.path.lexists(path):
                    aside = move_aside(path)
                    remarks.append(
                        f"{path} may not be made or changed in the sandbox. It was moved to {aside}."
                    )
                if link:
                    path.symlink_to(link)
        return remarks


def move_aside(path: Path, to: Path | None = None) -> Path:
    """Rename a file so that no program finds it, move it on to `to` if possible, and return where it is."""
    aside = path.with_name(f"{path.name.lstrip('.')[:100]}.from-sandbox-{new_id()}")
    with open_parent(path) as (folder, name):
        os.rename(name, aside.name, src_dir_fd=folder, dst_dir_fd=folder)
    with contextlib.suppress(OSError):
        if to:
            return Path(shutil.move(aside, to))
    return aside


@contextlib.contextmanager
def temporarily_writable(folder: Path) -> Iterator[None]:
    """Make a folder writable for the block. A command may have made it read-only to keep a file in it."""
    mode = folder.lstat().st_mode
    if is_locked := stat.S_ISDIR(mode) and not mode & stat.S_IWUSR:
        folder.chmod(mode | stat.S_IWUSR)
    try:
        yield
    finally:
        if is_locked:
            folder.chmod(mode)


def _link_target(path: Path) -> str:
    try:
        return str(path.readlink())
    except OSError:
        return ""

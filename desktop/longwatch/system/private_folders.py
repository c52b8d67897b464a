"""Closes Longwatch's own folders to other users, also those that were made with a looser mode."""

import contextlib
import os
import stat
import sys
from pathlib import Path

from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths


def make_all_private(paths: Paths) -> None:
    """Make the top folders, and restrict them and what lies directly in them.

    One that cannot be changed, as on a read-only disk, is left for the doctor to report.
    """
    filled = (paths.data, paths.logs, paths.scratch, paths.worktrees)
    # By default, the data and the logs each have a folder of ours above them.
    above = [folder.parent for folder in filled if folder.parent.name == "longwatch"]
    for folder in (paths.config, *above, *filled):
        with contextlib.suppress(OSError):
            make_private_folder(folder)
            _restrict(folder.resolve())
    for folder in (*filled, paths.data / "plugins"):
        with contextlib.suppress(OSError):
            for path in folder.iterdir():
                _restrict(path)
    _restrict(paths.memory)


def _restrict(path: Path) -> None:
    """Take away others' rights. A link, the home and a folder such as /tmp are not ours to change."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            found = path.lstat()
            is_ours = found.st_uid == os.getuid() and not found.st_mode & stat.S_ISVTX
            is_loose = found.st_mode & 0o077 and not stat.S_ISLNK(found.st_mode)
            if is_ours and is_loose and not Path.home().resolve().is_relative_to(path):
                path.chmod(stat.S_IMODE(found.st_mode) & ~0o077)

"""Opens a resolved path without following any symbolic link.

What a path leads to is judged before it is opened. In between, a command could swap a part of it for a link.
Opened from here, that fails. Windows has no sandbox to get out of, and opens paths as usual.
"""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal


@contextlib.contextmanager
def open_parent(path: Path, *, create: bool = False) -> Iterator[tuple[int | None, str]]:
    """Open the path's parent folder. Yields its descriptor, for `dir_fd`, and the name in it."""
    if sys.platform == "win32":
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield None, str(path)
        return
    flags = os.O_RDONLY | os.O_DIRECTORY
    if sys.platform == "linux":
        flags |= os.O_PATH  # It passes through a folder that may not be listed.
    folder = os.open(path.anchor, flags)
    try:
        for depth, name in enumerate(path.parent.parts[1:], 2):
            if create:
                with contextlib.suppress(OSError):  # Opening it says why.
                    os.mkdir(name, dir_fd=folder)
            try:
                folder, above = _open_nofollow(name, flags, folder), folder
            except OSError as error:
                if error.filename:
                    error.filename = str(Path(*path.parts[:depth]))
                raise
            os.close(above)
        yield folder, path.name or "."
    finally:
        os.close(folder)


def open_file(path: Path, access: Literal["rb", "r+b"] = "rb") -> BinaryIO:
    """Open a file that exists. A device or a pipe is refused unopened, since opening may block or act."""
    with open_parent(path) as (folder, name):
        mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
        if stat.S_ISDIR(mode):
            raise IsADirectoryError(errno.EISDIR, "it is a folder")
        if not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            raise OSError(errno.ENODEV, "it is a device, pipe or socket, not a file")
        return open(name, access, opener=lambda name, flags: _open_nofollow(name, flags, folder))


def list_folder(path: Path) -> list[tuple[str, bool]]:
    """List each name in the folder, with whether it is a folder."""
    with open_parent(path) as (folder, name), contextlib.ExitStack() as stack:
        opened: int | str = name
        if sys.platform != "win32":
            stack.callback(os.close, opened := _open_nofollow(name, os.O_RDONLY | os.O_DIRECTORY, folder))
        with os.scandir(opened) as entries:
            return [(each.name, each.is_dir(follow_symlinks=False)) for each in entries]


def try_lstat(path: str) -> os.stat_result | None:
    """Return the status of what is at a path, or None if it cannot be read."""
    try:
        return os.lstat(path)
    except OSError:
        return None


def _open_nofollow(name: str, flags: int, folder: int | None) -> int:
    if sys.platform != "win32":
        flags |= os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        return os.open(name, flags, dir_fd=folder)
    except OSError as error:
        may_be_link = error.errno in (errno.ELOOP, errno.ENOTDIR)
        if may_be_link and stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
            cause = "a part of its path has become a link, or links lead in a circle"
            raise OSError(errno.ELOOP, cause) from None
        raise

"""A file with no name, which a command writes in place of a control file."""

import contextlib
import os
import stat
import sys
from pathlib import Path

from longwatch.sandbox.git.baseline import Version
from longwatch.sandbox.git.controls import LARGEST_BYTES
from longwatch.system.nofollow import open_parent

if sys.platform == "linux":
    import fcntl


class Draft:
    def __init__(self, path: Path, descriptor: int) -> None:
        self._path = path
        self._file = os.fdopen(descriptor, "r+b")
        self._name = f"/proc/self/fd/{descriptor}"

    @staticmethod
    def open(path: Path, flags: int, mode: int) -> tuple["Draft", int]:
        """Do as `os.open` would, but leave the file's bytes alone, and return a descriptor of a draft.

        A new file is created empty, so that the command finds it there.
        """
        with open_parent(path) as (folder, name):
            # This raises what the command's own call would.
            real = os.open(name, flags & ~os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=folder)
            os.close(real)
            try:
                draft = Draft(path, os.open(".", os.O_TMPFILE | os.O_RDWR, 0o600, dir_fd=folder))
            except OSError:  # Not every file system has those.
                draft = Draft(path, os.memfd_create("draft"))
        if now := Version.at(str(path)):
            draft._file.write(b"" if flags & os.O_TRUNC else now.content or b"")
            draft._file.flush()
            mode = now.mode
        theirs = os.open(draft._name, flags & (os.O_ACCMODE | os.O_APPEND))
        fcntl.flock(theirs, fcntl.LOCK_EX)  # The lock lasts until the last copy of the descriptor is closed.
        os.fchmod(theirs, mode & 0o777)
        return draft, theirs

    @property
    def is_closed(self) -> bool:
        """Whether the command has finished writing."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (OSError, ValueError):
            return False
        return True

    def version(self) -> Version:
        self._file.seek(0)
        mode = stat.S_IMODE(os.fstat(self._file.fileno()).st_mode)
        return Version.of(stat.S_IFREG | mode, self._file.read(LARGEST_BYTES + 1))

    def link(self) -> bool:
        """Try to give this very file the path. A checkout has noted its inode and time in git's index."""
        with contextlib.suppress(OSError), open_parent(self._path) as (folder, name):
            os.unlink(name, dir_fd=folder)
            os.link(self._name, name, dst_dir_fd=folder, follow_symlinks=True)
            return True
        return False

    def close(self) -> None:
        self._file.close()

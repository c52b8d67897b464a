"""Copying files of any size without filling the disk."""

import contextlib
import errno
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, Final

from longwatch.core import wording
from longwatch.core.limits import MIB

_LEFT_FREE: Final = 64 * MIB
_MOST_LEFT_FREE: Final = 1024 * MIB
_FICLONE: Final = 0x40049409


def room_in(folder: Path) -> int:
    """How much can be put there. Some space always stays free, for the journal and for other programs."""
    usage = shutil.disk_usage(folder)
    return usage.free - min(usage.total // 8, _LEFT_FREE)


def require_room(folder: Path, size: int) -> None:
    """Raise OSError unless that much fits and leaves as much room again, up to 1 GiB."""
    if room_in(folder) < size + min(size, _MOST_LEFT_FREE):
        free = wording.size(shutil.disk_usage(folder).free)
        raise OSError(errno.ENOSPC, f"only {free} is free on the disk of Longwatch's data folder")


def copy_to(source: BinaryIO, target: Path, check: Callable[[], None] = lambda: None) -> None:
    """Make a private, synced copy that has the source's time. `check` can end a long copy by raising."""
    found, draft = os.fstat(source.fileno()), target.with_name(f"{target.name}.part")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as copy:
            if not _clone(source, copy):
                require_room(target.parent, found.st_size)
                copy_bytes(source, copy, found.st_size, check)
            os.fsync(copy.fileno())
        os.utime(draft, ns=(found.st_atime_ns, found.st_mtime_ns))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def copy_bytes(
    source: BinaryIO, target: BinaryIO, size: int, check: Callable[[], None] = lambda: None
) -> None:
    """Copy the first `size` bytes, and no more even if the source is still growing."""
    source.seek(0)
    while size and (chunk := source.read(min(size, 4 * MIB))):
        check()
        size -= target.write(chunk)
    target.flush()


def _clone(source: BinaryIO, target: BinaryIO) -> bool:
    """Share the source's blocks, which takes no time and no space. Btrfs and XFS can."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.ioctl(target.fileno(), _FICLONE, source.fileno())
            return True
    return False

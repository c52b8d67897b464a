"""File operations: atomic writes, private folders, hard links, the trash, and copies that spare the disk."""

import contextlib
import errno
import os
import shutil
import stat
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO, Final

from longwatch.core import wording
from longwatch.core.attachments import check_size
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.system.nofollow import open_file, open_parent, try_lstat
from longwatch.system.paths import Paths

_LEFT_FREE: Final = 64 * MIB
_MOST_LEFT_FREE: Final = 1024 * MIB
_FICLONE: Final = 0x40049409


def make_private_folder(folder: Path) -> None:
    """Make a folder that only its owner can enter, and likewise each missing parent."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except FileNotFoundError:
        if folder.parent == folder:
            raise
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def mode_of(path: Path) -> int | None:
    """Return the permission bits. None for a missing path, and on Windows, where they mean nothing."""
    return stat.S_IMODE(path.stat().st_mode) if os.name == "posix" and path.exists() else None


def open_attachment(path: Path, name: str) -> tuple[BinaryIO, int]:
    """Open the file at a resolved path and return it with its size, if it can be attached."""
    try:
        found = path.stat()
        if not stat.S_ISREG(found.st_mode):
            raise UserError(f"{name} is a device, pipe or socket, not a file.")
        check_size(name, found.st_size)
        return open_file(path), found.st_size
    except OSError as error:
        raise UserError(f"{name} cannot be read: {str(error.strerror).lower()}.") from error


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """Replace the file that `path` leads to, keeping its mode and owner, and sync it."""
    if private:
        make_private_folder(path.parent)
    replace_file(Path(os.path.realpath(path)), content, private=private)


def replace_file(path: Path, content: bytes, *, private: bool = False) -> None:
    """Atomically replace the file at a resolved path, following no link."""
    with open_parent(path, create=True) as (folder, name):
        try:
            before = os.lstat(name, dir_fd=folder)
        except FileNotFoundError:
            before = None
        draft = _temporary_name(name)
        opener = partial(os.open, mode=0o600 if private or before else 0o666, dir_fd=folder)
        try:
            with open(draft, "xb", opener=opener) as file:
                file.write(content)
                file.flush()
                if before and stat.S_ISREG(before.st_mode) and not private:
                    _copy_owner_and_mode(file.fileno(), before)
                os.fsync(file.fileno())
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(draft, dir_fd=folder)
            raise
    sync_folder(path.parent)


def other_hard_links(path: Path, folder: Path) -> list[Path]:
    """Find a file's other hard links below `folder`. If it has any anywhere, this may walk the whole tree."""
    if (file := try_lstat(str(path))) is None:
        return []
    names: list[Path] = []
    unlisted = [str(folder)] if stat.S_ISREG(file.st_mode) else []
    while unlisted and len(names) < file.st_nlink - 1:
        with contextlib.suppress(OSError), os.scandir(unlisted.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    unlisted.append(entry.path)
                elif entry.inode() == file.st_ino and os.path.samestat(os.lstat(entry), file):
                    names += {Path(entry.path)} - {path}
    return names


def replace_keeping_links(path: Path, content: bytes, others: Sequence[Path]) -> None:
    """Like `replace_file`, but the hard links in `others` change too. The rest keep the old content."""
    if not others:
        replace_file(path, content)
        return
    file = path.lstat()
    linked = [each for each in others if os.path.lexists(each) and os.path.samestat(each.lstat(), file)]
    if file.st_nlink == len(linked) + 1:
        _write_in_place(path, content)
        return
    replace_file(path, content)
    for other in linked:
        _replace_with_hard_link(other, path)


def _replace_with_hard_link(path: Path, target: Path) -> None:
    with open_parent(target) as (source_folder, source), open_parent(path) as (folder, name):
        draft = _temporary_name(name)
        os.link(source, draft, src_dir_fd=source_folder, dst_dir_fd=folder)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    sync_folder(path.parent)


def _temporary_name(name: str) -> str:
    return str(Path(name).with_name(f".longwatch-{os.urandom(6).hex()}"))


def _write_in_place(path: Path, content: bytes) -> None:
    with open_file(path, "r+b") as file:
        descriptor, size = file.fileno(), file.seek(0, os.SEEK_END)
        try:
            # The new end goes first, so that a full disk leaves the old content whole.
            _write_at(descriptor, size, content[size:])
        except OSError:
            os.ftruncate(descriptor, size)
            raise
        _write_at(descriptor, 0, content[:size])
        os.ftruncate(descriptor, len(content))
        os.fsync(descriptor)


def _write_at(descriptor: int, offset: int, content: bytes) -> None:
    os.lseek(descriptor, offset, os.SEEK_SET)
    while content:
        content = content[os.write(descriptor, content) :]


def _copy_owner_and_mode(draft: int, before: os.stat_result) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(PermissionError):
            os.fchown(draft, before.st_uid, before.st_gid)
        os.fchmod(draft, stat.S_IMODE(before.st_mode))


def move_to_trash(path: Path) -> bool:
    """Move a file or a folder to the system's trash. False if its disk has none that can be used."""
    from send2trash import send2trash

    try:
        send2trash(path)
    except OSError:
        return False
    return True


def sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def usable_space(folder: Path) -> int:
    """Return the bytes that may be written there. A reserve stays free for the journal and others."""
    usage = shutil.disk_usage(folder)
    return usage.free - min(usage.total // 8, _LEFT_FREE)


def require_room(folder: Path, size: int) -> None:
    """Raise OSError unless `size` bytes fit and leave as much free again, up to 1 GiB."""
    if usable_space(folder) < size + min(size, _MOST_LEFT_FREE):
        free = wording.size(shutil.disk_usage(folder).free)
        raise OSError(errno.ENOSPC, f"only {free} is free on the disk of Longwatch's data folder")


def copy_to(source: BinaryIO, target: Path, check: Callable[[], None] = lambda: None) -> None:
    """Make a private, synced copy with the source's times. `check` can end a long copy by raising."""
    found, draft = os.fstat(source.fileno()), target.with_name(f"{target.name}.part")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as copy:
            if not _try_reflink(source, copy):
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


def _try_reflink(source: BinaryIO, target: BinaryIO) -> bool:
    """Share the source's blocks, which takes no time and no space. Btrfs and XFS can."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.ioctl(target.fileno(), _FICLONE, source.fileno())
            return True
    return False


def make_all_private(paths: Paths) -> None:
    """Create Longwatch's top folders, and close them and their direct entries to other users.

    One that cannot be changed, as on a read-only disk, is left for the doctor to report.
    """
    filled = (paths.data, paths.logs, paths.scratch, paths.worktrees)
    # By default, the data and the logs each have a folder of ours above them.
    above = [folder.parent for folder in filled if folder.parent.name == "longwatch"]
    for folder in (paths.config, *above, *filled):
        with contextlib.suppress(OSError):
            make_private_folder(folder)
            _remove_others_access(folder.resolve())
    for folder in (*filled, paths.data / "plugins"):
        with contextlib.suppress(OSError):
            for path in folder.iterdir():
                _remove_others_access(path)
    _remove_others_access(paths.memory)


def _remove_others_access(path: Path) -> None:
    """Clear the group and other bits. Links, the home and folders such as /tmp are left alone."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            found = path.lstat()
            is_ours = found.st_uid == os.getuid() and not found.st_mode & stat.S_ISVTX
            is_loose = found.st_mode & 0o077 and not stat.S_ISLNK(found.st_mode)
            if is_ours and is_loose and not Path.home().resolve().is_relative_to(path):
                path.chmod(stat.S_IMODE(found.st_mode) & ~0o077)

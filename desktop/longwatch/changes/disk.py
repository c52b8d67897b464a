"""Reads and writes one path exactly, following no link on the way."""

import contextlib
import errno
import hashlib
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, Final

from longwatch.core.limits import COMPARED_BYTES, KIB, MIB
from longwatch.core.snapshots import Kind, Node
from longwatch.system.nofollow import open_file, open_parent

DRAFT_NAMES: Final = re.compile(r"\.longwatch-[0-9a-f]{12}")
"""Matches the files and folders that exist only during a write. Scans skip them."""
_SAMPLES: Final = 4
_SAMPLE_BYTES: Final = 16 * KIB
_SECOND: Final = 1_000_000_000
_KINDS: Final = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.FOLDER, stat.S_IFLNK: Kind.LINK}
ABSENT: Final = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
"""The errors which say that there is nothing at a path. Below anything but a real folder, nothing is."""


def look(path: Path, like: Iterable[Node | None] = ()) -> Node | None:
    """Describe what is at the path now. A large file is only sampled: see `ContentStore.describe`.

    Format 1 named large files by their SHA-256, so a file is named that way if a node in `like` is.
    """
    try:
        with accessible(path.parent), open_parent(path) as (folder, name):
            found = os.lstat(name, dir_fd=folder)
        kind, mode = kind_of(found.st_mode), mode_of(found.st_mode)
        if kind not in (Kind.FILE, Kind.LINK):
            return Node(kind, mode)
        others = [each for each in like if each and each.size == found.st_size]
        if found.st_size <= COMPARED_BYTES or any(each.mtime is None for each in others):
            content = read_content(path, kind)
            return Node(kind, mode, digest(content), len(content))
        with open_content(path) as file:
            likeness = fingerprint(file, found.st_size, found.st_mtime_ns)
    except OSError as error:
        return None if error.errno in ABSENT else Node(Kind.UNREADABLE)
    return Node(kind, mode, f"{likeness}@{found.st_ino}", found.st_size)


def read_content(path: Path, kind: Kind) -> bytes:
    """Return a file's bytes, or a link's target."""
    if kind is Kind.LINK:
        with accessible(path.parent), open_parent(path) as (folder, name):
            return os.fsencode(os.readlink(name, dir_fd=folder))
    with open_content(path) as file:
        return file.read(os.fstat(file.fileno()).st_size + 1)


def open_content(path: Path) -> BinaryIO:
    """Open a file for reading, even if its owner has taken that right from it or from a folder above."""
    try:
        return open_file(path)
    except PermissionError:
        with accessible(path):
            return open_file(path)


@contextlib.contextmanager
def accessible(path: Path) -> Iterator[None]:
    """Make a path and the folders above it readable for the block, even after `chmod -R 644`."""
    with contextlib.ExitStack() as stack:
        if not os.access(f"{path}/." if os.path.isdir(path) else path, os.R_OK):  # noqa: PTH112 - pathlib's may raise
            for each in (*reversed(path.parents), path):
                with contextlib.suppress(OSError):
                    mode = each.lstat().st_mode
                    needed = 0o400 if stat.S_ISREG(mode) else 0o500 if each == path else 0o100
                    if needed & ~mode:
                        set_mode(each, stat.S_IMODE(mode) | needed)
                        stack.callback(set_mode, each, stat.S_IMODE(mode))
        yield


def draft_name(number: int) -> str:
    """Return the name of a hidden temporary file or folder."""
    return f".longwatch-{number:012x}"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def fingerprint(file: BinaryIO, size: int, mtime: int) -> str:
    """Hash a large file's size and samples of it, and append its mtime. See `Node.content_key`."""
    samples = hashlib.sha256(b"%d" % size)
    for number in range(_SAMPLES):
        file.seek((size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
        samples.update(file.read(_SAMPLE_BYTES))
    return f"{samples.hexdigest()[:32]}@{mtime}"


def whole_digest(path: Path, size: int) -> str:
    """The SHA-256 of a file's first `size` bytes. The file is read again only once its ctime has changed."""
    with open_content(path) as file:
        found = os.fstat(file.fileno())
    is_stable = sys.platform != "win32" and has_reliable_ctime(found, time.time_ns())  # Windows has no ctime.
    read = _read_digest if is_stable else _read_digest.__wrapped__
    return read(path, size, (found.st_dev, found.st_ino, found.st_ctime_ns))


@lru_cache(maxsize=4096)
def _read_digest(path: Path, size: int, _version: tuple[int, int, int]) -> str:
    whole = hashlib.sha256()
    with open_content(path) as file:
        while size and (chunk := file.read(min(size, MIB))):
            whole.update(chunk)
            size -= len(chunk)
    return whole.hexdigest()


def has_reliable_ctime(found: os.stat_result, at: int) -> bool:
    """Whether a change after `at` must give the file a new ctime.

    Clocks of file systems tick every few milliseconds, and some every two seconds.
    """
    tick = _SECOND // 20 if found.st_ctime_ns % (_SECOND // 100) else 2 * _SECOND
    return found.st_ctime_ns + tick < at


def kind_of(mode: int) -> Kind:
    return _KINDS.get(stat.S_IFMT(mode), Kind.SPECIAL)


def mode_of(mode: int) -> int:
    return stat.S_IMODE(mode) if stat.S_ISREG(mode) or stat.S_ISDIR(mode) else 0


def remove(path: Path, kind: Kind) -> None:
    with open_parent(path) as (folder, name):
        (os.rmdir if kind is Kind.FOLDER else os.unlink)(name, dir_fd=folder)


def move(source: Path, target: Path) -> None:
    with open_parent(source) as (old_folder, old_name), open_parent(target) as (new_folder, new_name):
        os.replace(old_name, new_name, src_dir_fd=old_folder, dst_dir_fd=new_folder)


def make_folder(path: Path) -> None:
    """Make a folder that is private until `set_mode`."""
    with open_parent(path) as (folder, name):
        os.mkdir(name, 0o700, dir_fd=folder)


def put(path: Path, node: Node, fill: Callable[[BinaryIO], None], *, target: bytes = b"") -> None:
    """Atomically replace what is at the path with a file that `fill` writes, or a link to `target`."""
    with open_parent(path) as (folder, name):
        draft = str(Path(name).with_name(draft_name(0)))  # Always the same, so that one left by a crash goes.
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
        try:
            if node.kind is Kind.LINK:
                os.symlink(os.fsdecode(target), draft, dir_fd=folder)
            else:
                with open(draft, "xb", opener=partial(os.open, mode=0o600, dir_fd=folder)) as file:
                    fill(file)
                    _copy_owner(file.fileno(), name, folder)
                    _set_metadata_and_sync(file, node, draft)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(draft, dir_fd=folder)
            raise


def overwrite(path: Path, node: Node, fill: Callable[[BinaryIO], None]) -> None:
    """Write into the file that is there, so that its other names get the same bytes."""
    with (
        open_parent(path) as (folder, name),
        open(name, "r+b", opener=partial(_open_no_follow, folder=folder)) as file,
    ):
        fill(file)
        file.truncate()
        _set_metadata_and_sync(file, node, name)


def set_mode(path: Path, mode: int) -> None:
    if sys.platform == "win32":
        return
    with open_parent(path) as (folder, name):
        if sys.platform != "linux":
            os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)
            return
        opened = _open_no_follow(name, os.O_PATH, folder)  # O_PATH needs no permission on the file.
    try:
        os.chmod(f"/proc/self/fd/{opened}", mode)  # noqa: PTH101
    finally:
        os.close(opened)


def _open_no_follow(name: str, flags: int, folder: int | None) -> int:
    if sys.platform != "win32":
        flags |= os.O_NOFOLLOW | os.O_NONBLOCK
    return os.open(name, flags, dir_fd=folder)


def _copy_owner(draft: int, name: str, folder: int | None) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            old = os.lstat(name, dir_fd=folder)
            os.fchown(draft, old.st_uid, old.st_gid)


def _set_metadata_and_sync(file: BinaryIO, node: Node, name: str) -> None:
    """Give a written file its mode and sync it. A large one gets its time too, which is part of its name."""
    file.flush()
    if sys.platform != "win32":
        os.fchmod(file.fileno(), node.mode)
    if node.mtime is not None:
        os.utime(name if sys.platform == "win32" else file.fileno(), ns=(node.mtime, node.mtime))
    os.fsync(file.fileno())

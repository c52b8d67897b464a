"""Saves each file just before a call destroys it, for calls whose writes are known one by one.

That holds for the file tools, and for commands under bubblewrap. What is saved waits in a folder of the
call's own, beside a log of each path's first state, so that the next runtime can record it after a crash.
"""

import contextlib
import errno
import json
import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Final, NamedTuple, TypeAlias

from longwatch.changes import disk
from longwatch.changes.caches import is_cache
from longwatch.changes.content_store import holds, link, rescue
from longwatch.changes.git_data import repository_of
from longwatch.core.limits import COMPARED_BYTES
from longwatch.core.snapshots import Node
from longwatch.sandbox.removal import remove_tree
from longwatch.sandbox.writes import WriteKind
from longwatch.store.snapshots import SnapshotStep, large_files_beside
from longwatch.system.files import copy_to, make_private_folder, write_atomically
from longwatch.system.nofollow import list_folder

Inode: TypeAlias = tuple[int, int]
"""A file's st_dev and st_ino."""

_LOG: Final = "log"
_DONE: Final = ".done"
_DESTROYING: Final = (WriteKind.OVERWRITE, WriteKind.UPDATE, WriteKind.DELETE)
_WATCHED: Final = ""
_OUTSIDE: Final = "outside"
_MOST_FOLLOWED: Final = 64
_FILE_NAMES: Final = sys.getfilesystemencoding()
_O_PATH: Final[int] = getattr(os, "O_PATH", 0)


class Original(NamedTuple):
    """What was at a path before the call first touched it."""

    mode: int
    device: int
    number: int
    mtime: int
    size: int
    target: str = ""
    """The target, if it is a link."""

    @property
    def inode(self) -> Inode:
        return self.device, self.number

    @property
    def name(self) -> str:
        """The file name of its saved copy."""
        return f"{self.device}-{self.number}-{self.mtime}"


class Rewriting(NamedTuple):
    """When a call last opened a file that was there before it, or put another in its place."""

    at: float
    may_only_read: bool


class Replaced(NamedTuple):
    """A file that a command was writing until something else put another in its place."""

    path: str
    original: Original | None
    last: Path
    """A copy of it as the command left it."""


class Bounds(NamedTuple):
    """Where a call's writes are recorded."""

    roots: Sequence[str]
    private: Callable[[], Collection[str]]
    """What must never be copied."""
    is_command: bool = True
    """A command's writes are each seen, and are not recorded in caches. A file tool only names its file."""


class Originals:
    """An observer of one call's writes. Only one thread at a time may use it."""

    def __init__(
        self,
        step: SnapshotStep,
        bounds: Bounds,
        folder: Path,
        may_lose: Callable[[str, int, str], bool] = lambda *_: False,
    ) -> None:
        """`may_lose` gets a path that cannot be saved, its size and the reason. It may ask the user."""
        self.step = step
        self.paths: dict[str, Original | None] = {}
        """Each path that was touched and is not yet recorded. None if nothing was there."""
        self.intact: dict[Inode, Original] = {}
        """The files whose first bytes are still on the disk, wherever they have been moved."""
        self.rewritten: dict[str, Rewriting] = {}
        self.replaced: list[Replaced] = []
        self.shared: set[str] = set()
        """The paths that something else may have written to meanwhile."""
        self.caches: set[str] = set()
        self.has_been_used = False
        """Whether the call has touched anything in its folders."""
        self.stopped = threading.Event()
        self.bounds = bounds
        self.folder = folder
        self._may_lose = may_lose
        self._copied: dict[Inode, Original] = {}
        """Saved files that have other names, which may yet be touched."""
        self._followed: dict[str, int] = {}
        """A descriptor of the very file that the command has opened at each path."""
        self._closed: dict[str, int] = {}
        """The ctime of each of those that the command is known to have closed."""
        self._maybe_replaced: set[str] = set()
        """The paths that another of the command's threads may be deleting or replacing right now."""
        self._places = dict.fromkeys(bounds.roots, _WATCHED)
        self._log: int | None = None

    @classmethod
    def left_in(cls, folder: Path) -> "Originals | None":
        """Read what a crash left. A copy that the log has lost, to a power cut, goes to the trash."""
        originals = None
        if folder.suffix == _DONE:
            remove_tree(folder)
        with contextlib.suppress(OSError, ValueError):
            header, *fields, _ = map(os.fsdecode, (folder / _LOG).read_bytes().split(b"\0"))
            step, roots = json.loads(header)
            originals = cls(SnapshotStep(*step), Bounds(roots, tuple), folder)
            for path, was in zip(fields[::2], fields[1::2], strict=False):
                originals.paths[path] = Original(*json.loads(was)) if was else None
        known = {each.name for each in originals.paths.values() if each} if originals else set()
        for file in folder.glob("*-*-*"):
            if file.name not in known and not file.suffix:
                rescue(file)
        if originals is None:
            remove_tree(folder)
        return originals

    def before(self, write: WriteKind, path: str) -> bool:
        """Note the path's first state, and save its file if this write would destroy it."""
        is_watched = self._is_watched(path)
        if is_watched:
            if path in self._followed:
                self.notice_other_writer(path)
                self._close_followed_file(path)
            found = self._note_touch(path)
            if write in (WriteKind.DELETE, WriteKind.METADATA):
                self._maybe_replaced.add(path)
            elif found and stat.S_ISREG(found.st_mode) and path not in self._maybe_replaced:
                self.follow(path)
            if self.paths.get(path) and write not in (WriteKind.DELETE, WriteKind.METADATA):
                self.rewritten[path] = Rewriting(time.time(), write is WriteKind.UPDATE)
        else:  # A file may have been moved into a cache, or have another name there.
            found = _lstat(path) if self.intact and self.cache_at(path.rpartition(os.sep)[0]) else None
        if found and write in _DESTROYING and (original := self.intact.get((found.st_dev, found.st_ino))):
            self._save(path, original, in_place=write is not WriteKind.DELETE)
        return is_watched

    def before_new_file(self, folder: str, path: str) -> bool:
        """Log that nothing was at a path. The usual case is inlined, since a command may make thousands."""
        if (
            not self._log
            or self._places.get(folder) != _WATCHED
            or path in self.paths
            or path in self._private
        ):
            return self.before(WriteKind.CREATE, path)
        os.write(self._log, f"{path}\0\0".encode(_FILE_NAMES, "surrogateescape"))
        self.paths[path] = None
        return True

    def before_move(self, source: str, target: str, *, replaces: bool, exchange: bool) -> bool:
        if not (self._is_watched(source) | self._is_watched(target) or self.intact):
            return False  # Such as each .pyc file of an install.
        if not replaces and os.path.lexists(target):
            return False  # It will fail. `mv` tries this first.
        overwrites = self.before(WriteKind.METADATA if exchange else WriteKind.DELETE, target)
        moves = [self._note_move(source, target), exchange and self._note_move(target, source)]
        return overwrites or any(moves)

    def follow(self, path: str, *, closed_at: int | None = None) -> None:
        """Remember which file the command has at a path, and with `closed_at` its ctime once it was closed.

        The descriptor keeps the file readable after it is replaced, and its inode's number from being reused.
        """
        if not (_O_PATH and self.bounds.is_command) or repository_of(path):
            return
        if path not in self._followed:
            if len(self._followed) >= _MOST_FOLLOWED:
                self._close_followed_file(next(iter(self._followed)))
            with contextlib.suppress(OSError):
                self._followed[path] = os.open(path, _O_PATH | os.O_NOFOLLOW)
        if closed_at and path in self._followed:
            self._closed[path] = closed_at

    def notice_other_writer(self, path: str) -> None:
        """Check a followed file for a change that the listener did not see.

        An editor's save by rename ends the command's change, and the path counts as untouched again.
        """
        if (file := self._followed.get(path)) is None or (found := _lstat(path)) is None:
            return
        if os.path.samestat(found, own := os.fstat(file)):
            if self._closed.get(path, found.st_ctime_ns) != found.st_ctime_ns:
                self.shared.add(path)
            return
        last = self.folder / f"{len(self.replaced)}.last"
        try:
            with Path(f"/proc/self/fd/{file}").open("rb") as source:
                copy_to(source, last)
            last.chmod(stat.S_IMODE(own.st_mode))
        except OSError:
            self.shared.add(path)
        else:
            self.replaced.append(Replaced(path, self.paths.pop(path), last))
            self.rewritten.pop(path, None)
        self._close_followed_file(path)

    @property
    def followed(self) -> list[str]:
        return [*self._followed]

    def cache_at(self, folder: str) -> str:
        """The cache that a folder is or lies in, or nothing."""
        place = self._place_of(folder)
        return "" if place == _OUTSIDE else place

    def becomes_cache(self, folder: str) -> bool:
        """Say whether a folder that the call has made is now a cache, and if so stop recording in it."""
        if not self._is_cache(folder):
            return False
        self._places = {path: at for path, at in self._places.items() if not path.startswith(folder + os.sep)}
        self._places[folder] = folder
        return True

    def forget_recorded(self, staying: Iterable[str]) -> None:
        """Forget all paths but these, now that they are recorded."""
        self.paths = {path: self.paths[path] for path in staying}
        self.rewritten = {path: each for path, each in self.rewritten.items() if path in self.paths}
        self.caches.clear()
        self.replaced.clear()
        self._maybe_replaced &= self.paths.keys()
        for path in self._followed.keys() - self.paths.keys():
            self._close_followed_file(path)
        originals = [each for each in self.paths.values() if each]
        self._copied = {each.inode: each for each in originals if each.inode in self._copied}
        self.intact = {each.inode: each for each in originals if each.inode in self.intact}
        if self._log is not None:
            write_atomically(self.folder / _LOG, self._serialize_log(), private=True)
            self._close_log()
            needed = {_LOG, *(each.name for each in originals)}
            for name in {each.name for each in self.folder.iterdir()} - needed:
                (self.folder / name).unlink()

    def close(self) -> None:
        self._close_log()
        for path in self.followed:
            self._close_followed_file(path)

    def discard(self) -> None:
        """Close the log, and delete it along with the saved copies."""
        self.close()
        with contextlib.suppress(FileNotFoundError):
            # Renamed first, so that half of it is never taken for a call that is yet to be recorded.
            remove_tree(self.folder.rename(self.folder.with_suffix(_DONE)))

    def _close_followed_file(self, path: str) -> None:
        if path in self._followed:
            os.close(self._followed.pop(path))
        self._closed.pop(path, None)

    def _note_move(self, source: str, target: str) -> bool:
        """Log both ends of a move. A file that is only moved needs no copy, unless it goes into a cache."""
        arrives = self.before(WriteKind.CREATE, target)
        self._close_followed_file(target)
        is_for_a_cache = self.cache_at(target.rpartition(os.sep)[0])
        leaves = self.before(WriteKind.DELETE if is_for_a_cache else WriteKind.METADATA, source)
        is_ours = self._place_of(source.rpartition(os.sep)[0]) != _OUTSIDE
        if (arrives or leaves) and is_ours and _is_folder(source) and self.cache_at(source) != source:
            for name, _ in list_folder(Path(source)):
                self._note_move(f"{source}{os.sep}{name}", f"{target}{os.sep}{name}")
        return arrives or leaves

    def _is_watched(self, path: str) -> bool:
        """Say whether writes to this path are recorded, and note any cache that it lies in."""
        above = path.rpartition(os.sep)[0]
        if (place := self._places.get(above)) is None:
            place = self._place_of(above)
        if place not in (_WATCHED, _OUTSIDE):
            self.caches.add(place)
        self.has_been_used |= place != _OUTSIDE
        return place == _WATCHED and path not in self._private

    def _place_of(self, folder: str) -> str:
        """Whether what is in a folder is watched, or outside, or else the cache that holds it."""
        if folder not in self._places:
            above, is_below, _ = folder.rpartition(os.sep)
            place = self._place_of(above) if is_below else _OUTSIDE
            if place == _WATCHED:
                place = _OUTSIDE if folder in self._private else folder if self._is_cache(folder) else place
            self._places[folder] = place
        return self._places[folder]

    def _is_cache(self, folder: str) -> bool:
        return self.bounds.is_command and is_cache(folder)

    @cached_property
    def _private(self) -> Collection[str]:
        return self.bounds.private()

    def _note_touch(self, path: str) -> os.stat_result | None:
        """Log the path's state if this is its first touch, and return what is there now."""
        found = _lstat(path)
        if not (found or os.access(self.step.folder, os.F_OK)):  # The command can still reach it. We cannot.
            raise OSError(errno.ESTALE, "the folder has been moved")
        if path in self.paths:
            return found
        original = None
        if found:
            if stat.S_ISDIR(found.st_mode) and self.cache_at(path):
                self.caches.add(path)
                return None
            target = os.readlink(path) if stat.S_ISLNK(found.st_mode) else ""  # noqa: PTH115
            original = Original(
                found.st_mode, found.st_dev, found.st_ino, found.st_mtime_ns, found.st_size, target
            )
            if stat.S_ISREG(found.st_mode):  # It may be known already, by another name.
                inode = original.inode
                original = self._copied.get(inode) or self.intact.setdefault(inode, original)
        self._log_first_state(path, original)
        return found

    def _log_first_state(self, path: str, original: Original | None) -> None:
        with contextlib.suppress(OSError):  # A full disk. Saving the file fails too, and the user is asked.
            os.write(self._log or self._open_log(), _encode_log_entry(path, original))
        self.paths[path] = original

    def _save(self, path: str, original: Original, *, in_place: bool) -> None:
        """Save a file: by a hard link if it is to be deleted, and by a copy if it is to be changed."""
        saved = self.folder / original.name
        if in_place and not os.access(path, os.W_OK):
            return
        if not in_place and (saved.exists() or link(Path(path), saved)):
            return
        try:
            self._copy(Path(path), saved)
        except OSError as error:
            if error.errno in disk.ABSENT and not os.path.lexists(path):
                return
            if self.stopped.is_set() or not self._may_lose(path, original.size, _describe_error(error)):
                raise
            saved.unlink(missing_ok=True)
        del self.intact[original.inode]
        if (found := _lstat(path)) and found.st_nlink > 1:
            self._copied[original.inode] = original

    def _copy(self, path: Path, saved: Path) -> None:
        log = self._log or self._open_log()
        with disk.open_content(path) as source:
            is_large = os.fstat(source.fileno()).st_size > COMPARED_BYTES
            node = disk.look(path) if is_large else None
            if not (node and self._link_stored_copy(node, path, saved)):
                copy_to(source, saved, self._raise_if_stopped)
        os.fsync(log)

    def _link_stored_copy(self, node: Node, path: Path, saved: Path) -> bool:
        stored = large_files_beside(self.folder) / node.content
        if not holds(stored, node) or stored.samefile(path):
            return False
        is_same = disk.whole_digest(stored, node.size) == disk.whole_digest(path, node.size)
        return is_same and link(stored, saved)

    def _raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise OSError(errno.ECANCELED, "the call was stopped")

    def _open_log(self) -> int:
        if not (self.folder / _LOG).exists():
            make_private_folder(self.folder)
            (self.folder / _LOG).write_bytes(self._serialize_log())
        self._log = os.open(self.folder / _LOG, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
        return self._log

    def _close_log(self) -> None:
        if self._log is not None:
            os.close(self._log)
            self._log = None

    def _serialize_log(self) -> bytes:
        header = json.dumps([self.step, self.bounds.roots]).encode() + b"\0"
        return b"".join([header, *(_encode_log_entry(*each) for each in self.paths.items())])


def _describe_error(error: OSError) -> str:
    reason = error.strerror or str(error)
    return reason[:1].lower() + reason[1:]


def _encode_log_entry(path: str, original: Original | None) -> bytes:
    return os.fsencode(f"{path}\0{json.dumps(original) if original else ''}\0")


def _lstat(path: str) -> os.stat_result | None:
    # Most paths are new, and `access` says so at less cost than an exception.
    if os.name != "posix" or os.access(path, os.F_OK, follow_symlinks=False):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return os.lstat(path)
    return None


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)  # noqa: PTH112, PTH114 - pathlib's may raise

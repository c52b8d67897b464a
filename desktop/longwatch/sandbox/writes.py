"""Tells an observer of each file that a sandboxed command is about to change, before the change happens."""

import contextlib
import ctypes
import errno
import logging
import os
import struct
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Final, NamedTuple, Protocol

from longwatch.system.seccomp import AT_FDCWD, WRITING_FLAGS, Filter, HeldCall, ReturnProbe

log = logging.getLogger(__name__)

_QUIET_SECONDS: Final = 0.05
_FOLDERS_KNOWN_SECONDS: Final = 0.2
_MOST_LINKS: Final = 40
_PATHS_BEFORE_PRUNING: Final = 100_000
_AT_SYMLINK_NOFOLLOW, _AT_SYMLINK_FOLLOW = 0x100, 0x400
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
_O_NOFOLLOW: Final[int] = getattr(os, "O_NOFOLLOW", 0)


class WriteKind(Enum):
    CREATE = auto()
    """Makes a new name, and changes nothing if the name is taken."""
    OVERWRITE = auto()
    """Changes a file's bytes in place, or creates it."""
    UPDATE = auto()
    """Opens a file for reading and writing, as a database does even to read it."""
    DELETE = auto()
    METADATA = auto()
    """Changes a file's mode, or gives it another name."""


class Observer(Protocol):
    """Its methods get paths with no link in them, and return whether they care about that path.

    They run while the command waits. Raising OSError makes the command's call fail with that error.
    """

    def before(self, write: WriteKind, path: str) -> bool: ...

    def before_new_file(self, folder: str, path: str) -> bool:
        """The same as `before` with CREATE, where it is known that nothing is at this path in the folder."""
        return self.before(WriteKind.CREATE, path)

    def before_move(self, source: str, target: str, *, replaces: bool, exchange: bool) -> bool: ...


class WriteInterceptor(Protocol):
    """Decides what a write to certain paths does. Its methods may raise, as an observer's may."""

    @property
    def drafts(self) -> dict[Any, str]:
        """The path of each file that `open` has given a descriptor for, and that is yet to be written."""

    def concerns(self, path: str, /) -> bool:
        """Say whether to ask the other methods about this path."""

    def names_of_concern(self, folder: str) -> Collection[str] | None:
        """Return the casefolded names in a folder that it is concerned with, or None if any may be."""

    def write_finished_drafts(self) -> None:
        """Write the drafts that the command has finished."""

    def before_create(self, path: str) -> None: ...

    def open(self, path: str, flags: int, mode: int) -> int | None:
        """Return a descriptor that the command gets instead of the file's, if any. The caller closes it."""

    def before_move(self, source: str, target: str, save: Callable[[str], object]) -> None:
        """Replace files that are about to be moved, if need be, after calling `save` with each."""

    def before_hard_link(self, path: str) -> None: ...

    def allows_symlink(self, path: str, text: str) -> bool: ...

    def allows_mode(self, path: str, mode: int) -> bool: ...


class Pause(NamedTuple):
    quiet_seconds: float
    """For how long the command has written nothing. Zero while it is still writing."""
    under_way: Collection[str]
    """The paths of the writes that were allowed, and may not have happened yet."""


class NoObserver(Observer):
    """The observer of a command whose files are not saved. Its listener still lists what it writes."""

    def before(self, write: WriteKind, path: str) -> bool:
        return False

    def before_move(self, source: str, target: str, *, replaces: bool, exchange: bool) -> bool:
        return False


class _Path(NamedTuple):
    """Which arguments of a system call name a path."""

    text: int | None
    folder: int | None = None
    """The descriptor that a relative path starts from. With none, it starts from the working folder."""


class _KnownFolder(NamedTuple):
    """A folder within the first shared one, with no link in its path."""

    start: str
    """Its path from the shared folder, with a slash at the end."""
    special_names: Collection[str]


_PLAIN, _AT = _Path(0), _Path(1, 0)
_WRITES: Final[Mapping[str, tuple[WriteKind, _Path]]] = {
    **dict.fromkeys(("open", "creat", "truncate", "truncate64"), (WriteKind.OVERWRITE, _PLAIN)),
    **dict.fromkeys(("openat", "openat2"), (WriteKind.OVERWRITE, _AT)),
    **dict.fromkeys(("unlink", "rmdir"), (WriteKind.DELETE, _PLAIN)),
    "unlinkat": (WriteKind.DELETE, _AT),
    **dict.fromkeys(("mkdir", "mknod"), (WriteKind.CREATE, _PLAIN)),
    **dict.fromkeys(("mkdirat", "mknodat"), (WriteKind.CREATE, _AT)),
    **dict.fromkeys(("symlink", "link"), (WriteKind.CREATE, _Path(1))),
    "symlinkat": (WriteKind.CREATE, _Path(2, 1)),
    "linkat": (WriteKind.CREATE, _Path(3, 2)),
    "chmod": (WriteKind.METADATA, _PLAIN),
    "fchmod": (WriteKind.METADATA, _Path(None, 0)),
    **dict.fromkeys(("fchmodat", "fchmodat2"), (WriteKind.METADATA, _AT)),
}
_LINKED: Final = {"link": _PLAIN, "linkat": _AT}
_MOVES: Final[Mapping[str, tuple[_Path, _Path]]] = {
    "rename": (_PLAIN, _Path(1)),
    **dict.fromkeys(("renameat", "renameat2"), (_AT, _Path(3, 2))),
}


class WriteListener:
    """Serves one command. `on_write` is called on the listener's thread, at the first write after a pause."""

    def __init__(
        self, observer: Observer, folders: Sequence[str] = (), on_write: Callable[[], object] = lambda: None
    ) -> None:
        """`folders` are known to look the same inside the sandbox and from here."""
        self.written: set[str] = set()
        """Each path that the command has tried to create, write or delete. It may still hold one open."""
        self.moved_or_chmodded: set[str] = set()
        """Each path that it has tried to move, replace, chmod or link to. That affects all below it too."""
        self.interceptor: WriteInterceptor | None = None
        self.launcher = ""
        """The program that makes the sandbox. Its own writes are not reported."""
        self._parent = 0
        self._prune_at = _PATHS_BEFORE_PRUNING
        self._shared = tuple(f"{each}/" for each in folders)
        self._top: int | None = None
        """A descriptor of the first shared folder, which the command still reaches if the user moves it."""
        self._observer = observer
        self._on_write = on_write
        self._filter: Filter | None = None
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()
        self._written_at = 0.0
        self.is_busy = False
        """Whether there has been a write since the last quiet pause."""
        self._writers: dict[int, str] = {}
        """The threads whose last write may still be under way, each with its path."""
        self._probes: dict[tuple[int, str], ReturnProbe] = {}
        self._root: tuple[int, int] | None = None
        self._real_folders = {""}
        """Paths that are known to have no link in them, until `_forget_at`."""
        self._known_folders: dict[str, _KnownFolder] = {}
        self._forget_at = 0.0

    def attach(self) -> None:
        """Hold the writes of the calling thread, for good, and of each process that it starts."""
        self._parent = threading.get_native_id() if self.launcher else 0
        made: SimpleQueue[Filter | None] = SimpleQueue()
        # Started first: a thread inherits the filter, and the listener would then wait for itself.
        self._thread = threading.Thread(
            target=self._answer_calls, args=(made.get,), name="writes", daemon=True
        )
        self._thread.start()
        try:
            self._filter = Filter()
        finally:
            made.put(self._filter)

    def close(self) -> None:
        """Stop listening, and return once the observer is no longer in use."""
        if self._filter and self._thread:
            self._filter.stop()
            self._thread.join()
            self._filter.close()
            self._close_root()
            if self._top:
                os.close(self._top)
                self._top = None

    def prune_paths(self) -> None:
        """Forget the paths that no longer exist, once there are many: a server may write for days."""
        both = (self.written, self.moved_or_chmodded)
        if sum(map(len, both)) > self._prune_at:
            for paths in both:
                # All are taken out first, so that a path which is added again meanwhile stays.
                paths.difference_update(old := paths.copy())
                paths.update([*filter(os.path.lexists, old)])
            self._prune_at = max(_PATHS_BEFORE_PRUNING, 2 * sum(map(len, both)))

    @contextlib.contextmanager
    def paused(self) -> Iterator[Pause | None]:
        """Hold new writes during the block. Yields None if the observer is busy, as with a long copy."""
        if not self._lock.acquire(timeout=_QUIET_SECONDS):
            yield None
            return
        try:
            known = self._probes
            self._probes = {each: known.get(each) or ReturnProbe(each[0]) for each in self._writers.items()}
            self._writers = dict(each for each, probe in self._probes.items() if not probe.has_returned())
            seconds = time.monotonic() - self._written_at
            drafts = self.interceptor.drafts.copy() if self.interceptor else {}
            under_way = {*self._writers.values(), *drafts.values()}
            self.is_busy = bool(under_way) or seconds < _QUIET_SECONDS
            yield Pause(0 if self.is_busy else seconds, under_way)
        finally:
            self._lock.release()

    def _answer_calls(self, wait_for_filter: Callable[[], Filter | None]) -> None:
        if (held := wait_for_filter()) is None:
            return
        with contextlib.suppress(OSError, IndexError):
            self._top = os.open(self._shared[0], os.O_RDONLY)
        for call in self._after_setup(held):
            with self._lock:
                held.answer(call, self._error_for(held, call))  # Ignored if the interceptor has answered.

    def _error_for(self, held: Filter, call: HeldCall) -> int:
        """Report a call, and return the errno that it must fail with, or 0."""
        if (now := time.monotonic()) > self._forget_at:  # The user, too, can put a link in a folder's place.
            self._real_folders, self._known_folders, self._forget_at = {""}, {}, now + _FOLDERS_KNOWN_SECONDS
        try:
            if path := self._report(held, call):
                self._writers[call.thread], self._written_at = path, time.monotonic()
                self._probes.pop((call.thread, path), None)
                if not self.is_busy:
                    self.is_busy = True
                    self._on_write()
        except OSError as refusal:
            self._forget_at = 0
            return refusal.errno or errno.EIO
        except Exception:
            log.exception("A write could not be examined")
            return errno.EIO
        return 0

    def _report_new_file(self, thread: int, path: str) -> bool:
        """Quickly report the next of many new files. Returns False if the call needs `_report`."""
        above, _, name = path.rpartition("/")
        with self._lock:
            start, special_names = self._known_folders.get(above) or self._learn_folder(above)
            if (
                not (start and name)
                or (now := time.monotonic()) > self._forget_at
                or name.casefold() in special_names
                or os.access(start + name, os.F_OK, dir_fd=self._top, follow_symlinks=False)
            ):
                return False
            self.written.add(path)
            try:
                if not self._observer.before_new_file(above, path):
                    return True
            except Exception:  # noqa: BLE001 - `_report` meets it again, and fails the call
                return False
            self._writers[thread], self._written_at = path, now
            return self.is_busy  # The first write after a pause is left to `_report`, which announces it.

    def _learn_folder(self, folder: str) -> _KnownFolder:
        """Describe a folder if its new files can be reported quickly, and otherwise give it no `start`."""
        if not (self._top and folder in self._real_folders and f"{folder}/".startswith(self._shared[0])):
            return _KnownFolder("", ())
        names = self.interceptor.names_of_concern(folder) if self.interceptor else ()
        if names is None:
            return _KnownFolder("", ())
        self._known_folders[folder] = _KnownFolder(f".{folder[len(self._shared[0]) - 1 :]}/", names)
        return self._known_folders[folder]

    def _after_setup(self, held: Filter) -> Iterator[HeldCall]:
        """Yield the held calls, less the many by which the launcher builds the sandbox before the command."""
        calls, own = held.calls(self._report_new_file), {self._parent}
        for call in calls:
            if call.thread not in own and not _runs_program(call.thread, self.launcher):
                yield call
                break
            own.add(call.thread)
            held.answer(call)
        yield from calls

    def _report(self, held: Filter, call: HeldCall) -> str:
        """Tell the observer of a call. Returns the path that is written, if the observer cares."""
        if (interceptor := self.interceptor) and interceptor.drafts:
            interceptor.write_finished_drafts()
        if call.name in _MOVES:
            source, target = (
                self._resolve(call.thread, _path_argument(held, call, each), follow=False)
                for each in _MOVES[call.name]
            )
            flags = call.arguments[4] if call.name == "renameat2" else 0
            self._forget_folder(source, target)
            self.moved_or_chmodded.update((source, target))
            replaces, exchange = not flags & _RENAME_NOREPLACE, bool(flags & _RENAME_EXCHANGE)
            is_concerned = interceptor and (interceptor.concerns(source) or interceptor.concerns(target))
            if interceptor and is_concerned and (exchange or _can_move_to(target, replaces=replaces)):
                self._known_folders.clear()
                for old, new in [(source, target), *[(target, source)] * exchange]:
                    interceptor.before_move(old, new, partial(self._observer.before, WriteKind.DELETE))
            cares = self._observer.before_move(source, target, replaces=replaces, exchange=exchange)
            return target if cares else ""
        write, place = _WRITES[call.name]
        path = _path_argument(held, call, place)
        follow = write in (WriteKind.OVERWRITE, WriteKind.METADATA)
        if call.name.startswith("open"):
            flags = call.arguments[1 if call.name == "open" else 2]
            if call.name == "openat2":  # Its flags are the first field of a struct.
                flags = int.from_bytes(held.read(call, flags, 8), sys.byteorder)
            if not flags & WRITING_FLAGS:
                return ""
            if flags & os.O_RDWR and not flags & os.O_TRUNC:
                write = WriteKind.UPDATE
            if flags & os.O_CREAT and (flags & os.O_EXCL or not flags & WRITING_FLAGS & ~os.O_CREAT):
                write = WriteKind.CREATE
            follow = not (flags & _O_NOFOLLOW or (flags & os.O_CREAT and flags & os.O_EXCL))
        elif call.name == "fchmodat2":
            follow = not call.arguments[3] & _AT_SYMLINK_NOFOLLOW
        path = self._resolve(call.thread, path, follow=follow)
        if write is WriteKind.CREATE and "link" in call.name:
            self._forget_folder(path)
            if linked := _LINKED.get(call.name):  # It can now be written by its new name.
                follow = call.name == "linkat" and bool(call.arguments[4] & _AT_SYMLINK_FOLLOW)
                source = self._resolve(call.thread, _path_argument(held, call, linked), follow=follow)
                self.moved_or_chmodded.add(source)
                self._observer.before(WriteKind.METADATA, source)
                for each in (source, path):
                    if interceptor and interceptor.concerns(each):
                        interceptor.before_hard_link(each)
        (self.moved_or_chmodded if write is WriteKind.METADATA else self.written).add(path)
        cares = self._observer.before(write, path)
        if interceptor and write is not WriteKind.DELETE and interceptor.concerns(path):
            self._known_folders.clear()  # The interceptor may learn of more paths.
            _intercept(interceptor, held, call, path)
            # Another file will take its place, as with a move.
            if path in interceptor.drafts.copy().values():
                self._observer.before(WriteKind.DELETE, path)
        return path if cares else ""

    def _forget_folder(self, *paths: str) -> None:
        """Clear the cache of real folders if it holds one of these, since a link may replace it."""
        if not self._real_folders.isdisjoint(paths):
            self._real_folders, self._known_folders = {""}, {}

    def _resolve(self, thread: int, path: str, *, follow: bool) -> str:
        """Return a path without links, as that thread sees it. `follow` is for a link at its very end."""
        above, _, name = path.rpartition("/")
        is_plain = above in self._real_folders and name not in ("", ".", "..")
        if is_plain and not (follow and self._link_at(thread, path)):
            return path
        return self._follow_links(thread, path, follow=follow)

    def _follow_links(self, thread: int, path: str, *, follow: bool) -> str:
        """`os.path.realpath` as that thread sees the files: its /tmp, its home and its /proc are not ours."""
        real, names, links = "", [name for name in path.split("/")[::-1] if name], 0
        while names and links < _MOST_LINKS:
            name = names.pop()
            step = real if name == "." else real.rpartition("/")[0] if name == ".." else f"{real}/{name}"
            if step in self._real_folders or not (names or follow):
                real = step
            elif target := self._link_at(thread, step):
                names += [each for each in target.split("/")[::-1] if each]
                real, links = "" if target.startswith("/") else real, links + 1
            else:
                real = step
                if names and not real.startswith("/proc"):
                    self._real_folders.add(real)
        return real

    def _link_at(self, thread: int, path: str) -> str | None:
        """Where a link leads, in the files of that thread's sandbox. None for anything but a link."""
        root = None
        try:
            if path.startswith(("/proc/self", "/proc/thread-self")):
                path = "/".join([f"/proc/{thread}", *path.split("/")[3:]])
            elif not path.startswith(self._shared):
                path, root = f".{path}", self._root_of(thread)
            # Most paths are new, and `access` says so at less cost than an exception.
            exists = os.access(path, os.F_OK, dir_fd=root, follow_symlinks=False)
            return os.readlink(path, dir_fd=root) if exists else None
        except OSError:
            return None

    def _root_of(self, thread: int) -> int:
        """A descriptor of the thread's root folder. Going through /proc for each path would be slow."""
        if self._root is None or self._root[0] != thread:
            self._close_root()
            self._root = thread, os.open(f"/proc/{thread}/root", os.O_RDONLY)
        return self._root[1]

    def _close_root(self) -> None:
        if self._root:
            os.close(self._root[1])
            self._root = None


def _path_argument(held: Filter, call: HeldCall, place: _Path) -> str:
    """Return the absolute path that a call names, which may have links in it."""
    path = "" if place.text is None else held.read_path(call, call.arguments[place.text])
    if path[:1] == "/":
        return path
    folder = AT_FDCWD if place.folder is None else ctypes.c_int(call.arguments[place.folder]).value
    start = os.readlink(f"/proc/{call.thread}/{'cwd' if folder == AT_FDCWD else f'fd/{folder}'}")  # noqa: PTH115
    return f"{start}/{path}" if path else start


def _intercept(interceptor: WriteInterceptor, held: Filter, call: HeldCall, path: str) -> None:
    """Ask an interceptor about a call that writes one path, and answer it unless it may go on as it is."""
    write, place = _WRITES[call.name]
    first, second, *_ = call.arguments[(place.text or 0) + 1 :]
    if write is WriteKind.METADATA:
        if not interceptor.allows_mode(path, first & 0o7777):
            held.answer(call, result=0)
        return
    interceptor.before_create(path)
    if call.name.startswith("symlink"):
        if not interceptor.allows_symlink(path, held.read_path(call, call.arguments[0])):
            held.answer(call, result=0)
    elif call.name.startswith(("open", "creat")):
        flags, mode = first, second
        if call.name == "creat":
            flags, mode = os.O_CREAT | os.O_WRONLY | os.O_TRUNC, first
        elif call.name == "openat2":
            flags, mode = struct.unpack("=QQ", held.read(call, first, 16))
        if (descriptor := interceptor.open(path, flags & 0x7FFFFFFF, mode & 0o777)) is not None:
            try:
                held.answer_with_descriptor(call, descriptor, flags)
            finally:
                os.close(descriptor)


def _can_move_to(target: str, *, replaces: bool) -> bool:
    """Say whether a move to this path can succeed. `mv` tries a folder's own name before a name in it."""
    if not (replaces and (path := Path(target)).is_dir()) or path.is_symlink():
        return replaces or not os.path.lexists(target)
    return not any(path.iterdir())


def _runs_program(thread: int, program: str) -> bool:
    try:
        return bool(program) and Path(f"/proc/{thread}/exe").samefile(program)
    except OSError:
        return False

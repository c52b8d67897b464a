"""Turns the paths that a watched call has touched into edits, by comparing each with its original.

This is done whenever a command pauses, and not only at its end. A file that the command has finished with is
then recorded at once, so that what the user saves in it afterwards does not count as the command's.
"""

import contextlib
import os
import signal
import stat
import sys
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final

from longwatch.changes import disk
from longwatch.changes.content_store import ContentStore
from longwatch.changes.git_data import is_object, repository_of
from longwatch.changes.originals import Inode, Original, Originals
from longwatch.core.errors import UserError
from longwatch.core.limits import COMPARED_BYTES, MIB
from longwatch.core.snapshots import Edit, Kind, Node
from longwatch.sandbox.git.protected_paths import makes_git_run
from longwatch.sandbox.writes import Pause
from longwatch.system.nofollow import open_parent, try_lstat

_NEW_FILES_COPIED: Final = 1000
_NEW_BYTES_COPIED: Final = 64 * MIB
"""Past these, a call's new files are not copied until something is about to destroy them."""
_VERSIONS_OF_A_FILE: Final = 3
"""A file that is written again and again, such as a log, then waits for the end of the call."""
_QUIET_SECONDS_FOR_A_PATH: Final = 0.0002
_LONG_PAUSE_SECONDS: Final = 2
_FINISHED_SECONDS: Final = 0.3
_OWN_WRITE_SECONDS: Final = 1
_READING: Final = os.O_RDONLY | sum(getattr(os, each, 0) for each in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_CACHE: Final = Node(Kind.CACHE)


class EditCollector:
    def __init__(self, originals: Originals) -> None:
        self.originals = originals
        self._versions: Counter[str] = Counter()
        self._path_by_inode: dict[Inode, str] = {}
        """Where each original was last seen."""
        self._original_inodes: set[Inode] = set()
        self._copies: dict[Original, Node | None] = {}
        self._in_place: set[str] = set()
        self._files_copied = self._bytes_copied = 0

    def collect(self, contents: ContentStore, pause: Pause | None) -> tuple[list[Edit], Collection[str]]:
        """Save the contents. Return the edits, and the paths that the command may not have finished with.

        With no pause, the call has ended.
        """
        if not Path(self.originals.step.folder).is_dir():
            raise UserError(f"The folder {self.originals.step.folder} is gone.")
        paths, replaced, final = self.originals.paths, self.originals.replaced, pause is None
        for path in self.originals.followed:
            self.originals.notice_other_writer(path)
        # Reading many files holds the command up, so that waits for a longer pause.
        enough = min(len(paths) * _QUIET_SECONDS_FOR_A_PATH, _LONG_PAUSE_SECONDS)
        ready = (
            paths if pause is None or pause.quiet_seconds > enough else self._finished_files(pause.under_way)
        )
        earlier = [each.original for each in replaced if each.original]
        # An original with no copy was moved, and is found only when all paths are looked at.
        is_early = ready is not paths and not all(map(self._has_copy, earlier))
        if is_early or not (ready or final or replaced or self.originals.caches):
            return [], paths
        self._original_inodes = {each.inode for each in (*earlier, *paths.values()) if each}
        self._in_place.clear()
        # Copies are named first, so that a name which an earlier move recorded stands for the earlier bytes.
        originals = filter(None, (*earlier, *map(paths.get, ready)))
        self._copies = {each: self._copy_of(each, contents) for each in originals}
        afters = dict(self._read_ready_nodes(ready, contents, final=final))
        still_there = {node.content for node in afters.values() if node} if self._original_inodes else set()
        edits = [Edit(cache, _CACHE, _CACHE) for cache in sorted(self.originals.caches)]
        for path, original, last in replaced:
            after = contents.describe(last, pin=True, inode=original and original.number)
            before = original and self._save_original(
                path, original, afters | {path: after}, still_there, contents
            )
            if after and before != after:
                contents.save(after, last, may_link=True)
                edits.append(Edit(path, before, after))
        for path, after in afters.items():
            original = paths[path]
            before = original and self._save_original(path, original, afters, still_there, contents)
            if before != after:
                edits.append(Edit(path, before, after, False, path in self._in_place))
        if final:
            return edits, []
        self._versions.update(afters.keys())
        return edits, [path for path in paths if path not in afters and not self._is_in_cache(path)]

    def _finished_files(self, under_way: Collection[str]) -> list[str]:
        """Return the files that a busy command rewrote a while ago, and that the user may now edit."""
        before, originals = time.time() - _FINISHED_SECONDS, self.originals
        return [
            path
            for path, rewriting in originals.rewritten.items()
            if rewriting.at < before and path not in under_way and not repository_of(path)
            if (original := originals.paths[path]) and self._has_copy(original)
        ]

    def _has_copy(self, original: Original) -> bool:
        return (self.originals.folder / original.name).exists()

    def _copy_of(self, original: Original, contents: ContentStore) -> Node | None:
        """Describe the original's saved copy, if it has one. One that was only deleted is not read whole."""
        if not self._has_copy(original):
            return None
        saved, is_intact = self.originals.folder / original.name, original.inode in self.originals.intact
        return contents.describe(saved, pin=not is_intact, inode=original.number)

    def _is_in_cache(self, path: str) -> bool:
        return bool(self.originals.cache_at(path.rpartition(os.sep)[0]))

    def _read_ready_nodes(
        self, ready: Iterable[str], contents: ContentStore, *, final: bool
    ) -> Iterator[tuple[str, Node | None]]:
        by_folder: dict[str, list[str]] = {}
        for path in ready:
            by_folder.setdefault(path.rpartition(os.sep)[0], []).append(path)
        for above, paths in sorted(by_folder.items()):
            if self.originals.cache_at(above):  # Only a file that was moved into a new cache counts there.
                inodes = self._original_inodes
                paths = [path for path in paths if inodes and _inode_at(path) in inodes]
            with contextlib.ExitStack() as stack:
                try:
                    folder, _ = stack.enter_context(open_parent(Path(above, "file")))
                except OSError as error:
                    yield from ((path, _node_after_error(path, error, contents)) for path in paths)
                    continue
                yield from self._read_and_save_nodes_in(folder, len(above) + 1, paths, contents, final=final)

    def _read_and_save_nodes_in(
        self, folder: int | None, name_at: int, paths: Sequence[str], contents: ContentStore, *, final: bool
    ) -> Iterator[tuple[str, Node | None]]:
        for path in paths:
            name, original = path if folder is None else path[name_at:], self.originals.paths[path]
            try:
                found = os.lstat(name, dir_fd=folder)
                is_moved = (inode := (found.st_dev, found.st_ino)) in self.originals.intact
                if inode in self._original_inodes:
                    self._path_by_inode[inode] = path
                    is_same_file = original and original.inode == inode and stat.S_ISREG(original.mode)
                    if is_same_file and stat.S_ISREG(found.st_mode) and found.st_nlink > 1:
                        self._in_place.add(path)
                if not (final or is_moved) and self._postpone_if_busy(path, name, folder, found):
                    continue
                if original and (last := self.originals.rewritten.get(path)) and last.may_only_read:
                    # Only the command's opening of it was seen, so a write long after may be anybody's.
                    is_late = found.st_mtime > last.at + _OWN_WRITE_SECONDS
                    self.originals.shared |= {path} if is_late else set()
                yield path, self._read_and_save_node(path, name, folder, found, contents)
            except OSError as error:
                yield path, _node_after_error(path, error, contents)

    def _postpone_if_busy(self, path: str, name: str, folder: int | None, found: os.stat_result) -> bool:
        """Return whether to record this path later, and follow a file that is still being written."""
        if repository_of(path) and makes_git_run(Path(path)):
            return True  # The git guard may revert it when the command ends.
        if not stat.S_ISREG(found.st_mode):
            return False
        is_busy = self._versions[path] >= (1 if found.st_size > COMPARED_BYTES else _VERSIONS_OF_A_FILE)
        is_open = _is_open_for_writing(name, folder)
        if must_wait := is_open or (is_busy and not repository_of(path)):
            self.originals.follow(path, closed_at=None if is_open else found.st_ctime_ns)
        return must_wait

    def _read_and_save_node(
        self, path: str, name: str, folder: int | None, found: os.stat_result, contents: ContentStore
    ) -> Node:
        is_new = self.originals.paths[path] is None
        if stat.S_ISREG(found.st_mode) and found.st_size <= COMPARED_BYTES:
            file = os.open(name, _READING, dir_fd=folder)
            try:
                content = os.read(file, found.st_size + 1)
            finally:
                os.close(file)
            if is_new:
                self._files_copied += 1
                self._bytes_copied += len(content)
            skips_copy = is_new and (
                self._files_copied > _NEW_FILES_COPIED or self._bytes_copied > _NEW_BYTES_COPIED
            )
            is_copied = (not skips_copy or repository_of(path)) and contents.reserve_room(len(content))
            name = contents.save_content(content) if is_copied else disk.digest(content)
            return Node(Kind.FILE, found.st_mode & 0o7777, name, len(content))
        if stat.S_ISDIR(found.st_mode) and is_new and self.originals.becomes_cache(path):
            return _CACHE
        is_written = (found.st_dev, found.st_ino) not in self.originals.intact and not is_object(path)
        node = contents.describe(Path(path), pin=is_written) or Node(Kind.UNREADABLE)
        if node.kind is Kind.LINK:
            contents.save(node, Path(path), may_link=False)
        return node

    def _save_original(
        self,
        path: str,
        original: Original,
        afters: dict[str, Node | None],
        still_there: set[str],
        contents: ContentStore,
    ) -> Node:
        kind, mode = disk.kind_of(original.mode), disk.mode_of(original.mode)
        if kind is Kind.LINK:
            target = os.fsencode(original.target)
            return Node(kind, mode, contents.save_content(target), len(target))
        if kind is not Kind.FILE:
            return Node(kind, mode)
        saved, place = self.originals.folder / original.name, self._path_by_inode.get(original.inode, path)
        if (node := self._copies[original]) is None:
            is_unchanged = self._is_unchanged(place, original)
            if is_unchanged and (node := afters.get(place) or contents.describe(Path(place))):
                return node._replace(mode=mode) if node.kind is Kind.FILE else node
            return Node(Kind.UNSAVED)
        has_other_names = saved.stat().st_nlink > 1
        if node.kind is not Kind.FILE:
            return node
        is_alive = has_other_names and node.content in still_there
        if node.mtime is None or not (is_alive or afters[path] == node):
            # A link is no safe copy while the file can still be written to, but it beats none.
            try:
                can_change = has_other_names or _is_open_for_writing(str(saved), None)
                contents.save(node, saved, may_link=not can_change or is_object(path))
            except OSError:
                contents.save(node, saved, may_link=True)
        return node._replace(mode=mode)

    def _is_unchanged(self, place: str, original: Original) -> bool:
        try:
            with disk.accessible(Path(place).parent):
                found = os.lstat(place)
        except OSError:
            return False
        has_its_time = found.st_mtime_ns == original.mtime and found.st_size == original.size
        return found.st_ino == original.number and (has_its_time or original.inode in self.originals.intact)


def _node_after_error(path: str, error: OSError, contents: ContentStore) -> Node | None:
    try:
        return None if error.errno in disk.ABSENT else contents.describe_and_save(Path(path))
    except OSError:
        return Node(Kind.UNREADABLE)


def _inode_at(path: str) -> Inode | None:
    return (found.st_dev, found.st_ino) if (found := try_lstat(path)) else None


def _is_open_for_writing(name: str, folder: int | None) -> bool:
    """Whether a process has the file open for writing, by a read lease. True where there are no leases."""
    if sys.platform != "linux":
        return True
    import fcntl

    file = os.open(name, _READING, dir_fd=folder)
    try:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # A lease that is broken sends SIGIO, which kills.
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return True
    finally:
        os.close(file)
    return False

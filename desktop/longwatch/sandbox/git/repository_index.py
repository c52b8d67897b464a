"""Finds the git repositories at any depth of a folder, and lists again only what has changed."""

# A node_modules has tens of thousands of folders, and pathlib is several times slower.
# ruff: noqa: PTH118

import os
import threading
import time
from collections.abc import Collection
from typing import Final, NamedTuple

from longwatch.sandbox.git.control_files import inode_at
from longwatch.system.inotify import Inotify
from longwatch.system.nofollow import try_lstat

_SIGNS: Final = (".git", "head")
_COARSEST_CLOCK_NS: Final = 2 * 10**9


class FoundRepositories(NamedTuple):
    places: list[str]
    """The folders that have a `.git` or a `HEAD`, each before those in it."""
    locked: list[str]
    """The folders that could not be searched."""


class RepositoryIndex:
    """Lists the repositories below one root, and keeps the list current.

    A folder is watched with inotify where the system allows it. Otherwise its change time is compared.
    """

    def __init__(self, root: str, hidden: Collection[str]) -> None:
        self.hidden = hidden
        self._root = root
        self._most_watches = 0
        self._root_inode: int | None = None
        self._children: dict[str, dict[str, int]] = {}
        """For each folder, the name and inode of those in it."""
        self._places: set[str] = set()
        self._locked: set[str] = set()
        self._found = FoundRepositories([], [])
        self._inotify = Inotify()
        self._watches: dict[str, int] = {}
        self._watched: dict[int, str] = {}
        self._unwatched: dict[str, int | None] = {}
        """Each with its change time, unless that is too recent to rely on."""
        self._lock = threading.Lock()

    @property
    def watch_count(self) -> int:
        return len(self._watches)

    def result_if_unchanged(self) -> FoundRepositories | None:
        """Return the last result if it surely still holds. That is quicker than starting a thread."""
        if not self._lock.acquire(blocking=False):
            return None
        try:
            is_quiet = self._watches and not self._unwatched and self._inotify.is_quiet()
            return self._found if is_quiet and inode_at(self._root) == self._root_inode else None
        finally:
            self._lock.release()

    def refresh(self, most_watches: int) -> FoundRepositories:
        """Rescan the folders that have changed, and return all the repositories now known."""
        with self._lock:
            self._most_watches = most_watches
            pending = sorted(self._take_changed_folders(), reverse=True)
            while pending:
                if (folder := pending.pop()) in self._children:
                    pending += self._scan_folder(folder)
            self._found = FoundRepositories(sorted(self._places), sorted(self._locked))
            return self._found

    def _take_changed_folders(self) -> list[str]:
        fired, inode = self._inotify.take_fired(), inode_at(self._root)
        if fired is None or inode != self._root_inode:
            self._forget_tree(self._root)
            self._root_inode, self._children[self._root] = inode, {}
            return [self._root]
        stale = [self._watched[watch] for watch in fired if watch in self._watched]
        return stale + [
            each for each, then in self._unwatched.items() if not then or _changed_at(each) != then
        ]

    def _scan_folder(self, folder: str) -> list[str]:
        """Read a folder's entries, and return the folders in it that are new."""
        self._watch(folder)  # First, so that no change falls between the two.
        before, now = self._children[folder], {}
        self._places.discard(folder)
        self._locked.discard(folder)
        try:
            with os.scandir(os.path.join(folder, ".")) as entries:  # The dot needs the right to search it.
                for entry in entries:
                    if entry.name.lower() in _SIGNS:
                        self._places.add(folder)
                    if entry.is_dir(follow_symlinks=False):
                        now[entry.name] = entry.inode()
        except OSError as error:
            self._unwatched[folder] = None
            if isinstance(error, PermissionError):
                self._locked.add(folder)
        self._children[folder] = now
        for name, _ in before.items() - now.items():
            self._forget_tree(os.path.join(folder, name))
        added = (os.path.join(folder, name) for name, _ in now.items() - before.items())
        new: dict[str, dict[str, int]] = {path: {} for path in added if path not in self.hidden}
        self._children |= new
        return [*new]

    def _watch(self, folder: str) -> None:
        self._unwatch(folder)
        watch = self._inotify.add(folder) if len(self._watches) < self._most_watches else None
        if watch is None:
            changed_at = _changed_at(folder)
            self._unwatched[folder] = changed_at if changed_at < time.time_ns() - _COARSEST_CLOCK_NS else None
        else:
            self._watches[folder], self._watched[watch] = watch, folder

    def _unwatch(self, folder: str) -> None:
        self._unwatched.pop(folder, None)
        watch = self._watches.pop(folder, None)
        # A folder that was moved keeps its watch, which may be listed under the new path already.
        if watch is not None and self._watched.get(watch) == folder:
            del self._watched[watch]
            self._inotify.remove(watch)

    def _forget_tree(self, top: str) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            pending += (os.path.join(folder, name) for name in self._children.pop(folder, ()))
            self._places.discard(folder)
            self._locked.discard(folder)
            self._unwatch(folder)


def _changed_at(folder: str) -> int:
    return found.st_ctime_ns if (found := try_lstat(folder)) else 0

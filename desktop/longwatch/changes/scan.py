"""Brings a folder's listing up to date with the disk, and copies each file that is new in it.

Calls whose writes cannot be watched, such as an MCP tool's or a command's in a container, have a scan before
and after them.
"""

import contextlib
import dataclasses
import os
import re
import threading
import time
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Final, NamedTuple, TypeAlias, TypeVar

from longwatch.changes import disk
from longwatch.changes.caches import is_cache
from longwatch.changes.content_store import ContentStore
from longwatch.changes.git_data import is_object
from longwatch.core.limits import COMPARED_BYTES, SNAPSHOT_FILES
from longwatch.core.snapshots import KEPT, Edit, Kind, Node, Stamp, is_a
from longwatch.store.snapshots import SeenPath
from longwatch.system.nofollow import try_lstat

T = TypeVar("T")


@dataclass(eq=False)
class FolderListing:
    """A folder's tree as a snapshot holds it. Unchanged parts are shared with the last scan's."""

    nodes: dict[str, Node] = field(default_factory=dict)
    stamps: dict[str, Stamp | None] = field(default_factory=dict)
    """The stamps of all but folders. None marks a file that could change again in the same tick."""
    folders: dict[str, "FolderListing"] = field(default_factory=dict)
    stamp: Stamp | None = None
    rules: str = ""

    @cached_property
    def tree_size(self) -> "TreeSize":
        weights = [*map(self.size_of, self.nodes), TreeSize(0, 0)]
        return TreeSize(*map(sum, zip(*weights, strict=True)))

    def size_of(self, name: str) -> "TreeSize":
        """Count the files and bytes that a copy of one entry takes."""
        if name in self.folders:
            return TreeSize(self.folders[name].tree_size.files + 1, self.folders[name].tree_size.size)
        is_linked = name.startswith("pack-")  # Git's packs are saved as hard links, which take no space.
        return TreeSize(self.nodes[name].kind in KEPT, 0 if is_linked else self.nodes[name].size)

    def stored_entry(self, name: str) -> SeenPath | None:
        if inner := self.folders.get(name):
            return SeenPath(self.nodes[name], inner.stamp, inner.rules)
        return SeenPath(self.nodes[name], self.stamps.get(name)) if name in self.nodes else None

    def without(self, names: Container[str]) -> "FolderListing":
        """Return a copy without these names, which has no stamp and so is not taken as up to date."""

        def others(part: dict[str, T]) -> dict[str, T]:
            return {name: value for name, value in part.items() if name not in names}

        return FolderListing(others(self.nodes), others(self.stamps), others(self.folders))

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[str, SeenPath]]) -> "FolderListing":
        listings = {"": cls()}
        for path, seen in rows:
            above, _, name = path.rpartition("/")
            listings[above].nodes[name] = seen.node
            if seen.node.kind is Kind.FOLDER:
                listings[above].folders[name] = listings[path] = cls(stamp=seen.stamp, rules=seen.rules)
            elif seen.node.kind not in (Kind.REPOSITORY, Kind.PRIVATE):
                listings[above].stamps[name] = seen.stamp
        return listings[""]


class TreeSize(NamedTuple):
    files: int
    size: int


class ListingDifference(NamedTuple):
    path: str
    """The path relative to the scanned folder."""
    old: SeenPath | None
    new: SeenPath | None
    is_known: bool
    """False below a folder that one side did not look into, where a file is not known to be absent."""

    def as_edit(self, folder: str) -> Edit | None:
        before, after = self.old and self.old.node, self.new and self.new.node
        edit = Edit(os.path.normpath(f"{folder}/{self.path}"), before, after)
        changed = before != after
        if edit.unkept_kind and self.old and self.new:
            kinds = {self.old.node.kind, self.new.node.kind}
            if kinds in ({Kind.CACHE}, {Kind.LARGE}):
                changed = self.old.stamp != self.new.stamp
            elif kinds & {Kind.IGNORED, Kind.REPOSITORY}:  # Format 1 did not look at these.
                changed = False
        return edit if changed and self.is_known else None


def differences(
    old: FolderListing, new: FolderListing, above: str = "", *, is_known: bool = True
) -> Iterator[ListingDifference]:
    if old is new:
        return
    for name in sorted({*old.nodes, *new.nodes}):
        was, now = old.stored_entry(name), new.stored_entry(name)
        if was != now:
            yield ListingDifference(above + name, was, now, is_known)
        if any(each and is_a(each.node, Kind.FOLDER) for each in (was, now)):
            yield from differences(
                old.folders.get(name) or FolderListing(),
                new.folders.get(name) or FolderListing(),
                f"{above}{name}/",
                is_known=is_known and all(each.node.kind in KEPT for each in (was, now) if each),
            )


NameTree: TypeAlias = dict[str, "NameTree"]
"""The names to look at, each with those below it."""

_LOOSE_OBJECTS: Final = re.compile(r".*/\.git/objects/[0-9a-f]{2}")
_DEEPEST: Final = 100
_stamp: Callable[[os.stat_result], Stamp] = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")


def stamp_of(path: str) -> Stamp | None:
    """Return the `lstat` fields that show whether a path has changed, or None if it is missing."""
    return _stamp(found) if (found := try_lstat(path)) else None


class ScanCancelled(Exception):
    """The call that needed the scan was stopped."""


@dataclass(eq=False)
class Scan:
    _folder: str
    _private: Callable[[], Collection[str]]
    _contents: ContentStore
    _limit: int
    """The most bytes to copy of the folder."""
    during_call: bool
    """If so, what was kept stays so: a call must not hide a change by making its folder too large."""
    cancelled: threading.Event | None

    def __post_init__(self) -> None:
        self.unsaved: list[str] = []
        """The files that are in the listing, but for whose copies there was no room."""
        self._folder = self._folder.rstrip("/")
        self._allowance = self._limit
        self._rules = f"limit {self._limit}"
        self._began = time.time_ns()

    def run(self, old: FolderListing, paths: Iterable[str] | None = None) -> FolderListing:
        """Return the folder's new listing. All is measured first, and then what fits is copied."""
        try:
            found = os.lstat(self._folder or "/")
        except FileNotFoundError:
            return FolderListing()
        only = None if paths is None else _nest_paths(paths, self._folder)
        new = self._list_folder(self._folder, found, old, only)
        assert new
        self._copy_new_files(self._folder, old, new)
        return new

    def _list_folder(
        self, folder: str, found: os.stat_result, old: FolderListing, only: NameTree | None
    ) -> FolderListing | None:
        """List a folder without copying anything. Return None if it is too large."""
        self._raise_if_cancelled()
        if only is None and old.stamp == _stamp(found) and (quick := self._reuse_if_unchanged(folder, old)):
            return quick
        names = os.listdir(folder or "/") if only is None else [*only]  # noqa: PTH208 - speed counts here
        # The next scan applies the limit and looks for caches.
        rules = "" if self.during_call else self._rules
        stamp = self._stamp_if_stable(found)
        new = FolderListing(stamp=stamp, rules=rules) if only is None else old.without(only)
        may_be_dropped = not (self.during_call and (old.nodes or folder == self._folder))
        files = size = 0
        for name in names:
            if self._add_entry(new, old, folder, name, None if only is None else only[name]):
                more = new.size_of(name)
                files, size = files + more.files, size + more.size
                if may_be_dropped and folder != self._folder and self._share_of_limit(files, size) > 1:
                    return None
        is_too_large = may_be_dropped and self._share_of_limit(files, size) > 1
        return self._drop_largest(new, folder) if is_too_large else new

    def _reuse_if_unchanged(self, folder: str, old: FolderListing) -> FolderListing | None:
        """Reuse the listing of a folder with the same names and no changed file. Most are such."""
        if old.rules != self._rules and not self.during_call:
            return None
        if _LOOSE_OBJECTS.fullmatch(folder) and None not in old.stamps.values():
            return old
        try:
            if [*map(_stamp, map(os.lstat, map(f"{folder}/".__add__, old.stamps)))] != [*old.stamps.values()]:
                return None
            new = old
            for name, inner in old.folders.items():
                found = os.lstat(path := f"{folder}/{name}")
                if not self.during_call and inner.rules != self._rules and is_cache(path):
                    return None
                if (now := self._list_folder(path, found, inner, None)) is not inner:
                    if new is old:
                        new = dataclasses.replace(old.without(()), stamp=old.stamp, rules=old.rules)
                    _set_subfolder(new, name, now, found)
        except OSError:
            return None
        return new if new is old or self.during_call or self._share_of_limit(*new.tree_size) <= 1 else None

    def _add_entry(
        self, new: FolderListing, old: FolderListing, folder: str, name: str, only: NameTree | None
    ) -> bool:
        """Add a folder's entry to the new listing, and return whether the entry exists."""
        path, known = f"{folder}/{name}", old.nodes.get(name)
        try:
            found = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        if disk.DRAFT_NAMES.fullmatch(name):
            return False
        kind, was_kept = self._classify(path, found, known), known is not None and known.kind in KEPT
        is_same = old.stamps.get(name) == _stamp(found) and (
            was_kept or self.during_call or old.rules == self._rules
        )
        if kind is Kind.PRIVATE:
            new.nodes[name] = Node(kind)
        elif known and is_same and (kind in KEPT or known.kind is kind):
            new.nodes[name], new.stamps[name] = known, _stamp(found)
        elif known and not was_kept and kind is Kind.FOLDER and only is not None and self.during_call:
            # If a part were listed now, a call under way would later seem to have made the rest.
            new.nodes[name], new.stamps[name] = known, _stamp(found)
        elif kind is Kind.FOLDER:
            self._add_folder(new, old.folders.get(name) or FolderListing(), path, found, only)
        elif kind in KEPT:
            new.nodes[name] = Node(kind, disk.mode_of(found.st_mode), size=found.st_size)
            new.stamps[name] = self._stamp_if_stable(found)
        else:
            new.nodes[name], new.stamps[name] = Node(kind), _stamp(found)
        return True

    def _add_folder(
        self,
        new: FolderListing,
        inner: FolderListing,
        path: str,
        found: os.stat_result,
        only: NameTree | None,
    ) -> None:
        name, is_too_deep = path.rpartition("/")[2], path.count("/") > _DEEPEST
        try:
            # A call must not hide a change by making its folder unreadable.
            with disk.accessible(Path(path)) if self.during_call else contextlib.nullcontext():
                listing = None if is_too_deep else self._list_folder(path, found, inner, only)
                _set_subfolder(new, name, listing, found)
        except OSError:
            new.nodes[name], new.stamps[name] = Node(Kind.UNREADABLE), _stamp(found)

    def _classify(self, path: str, found: os.stat_result, known: Node | None) -> Kind:
        kind = disk.kind_of(found.st_mode)
        if self.during_call and is_a(known, kind):
            return kind
        if not is_a(known, kind) and path in self._private():
            return Kind.PRIVATE
        if kind is Kind.FOLDER and is_cache(path):
            return Kind.CACHE
        is_too_large = kind is Kind.FILE and found.st_size > self._limit and not self.during_call
        return Kind.LARGE if is_too_large and not is_object(path) else kind

    def _stamp_if_stable(self, found: os.stat_result) -> Stamp | None:
        return _stamp(found) if disk.has_reliable_ctime(found, self._began) else None

    def _copy_new_files(self, folder: str, old: FolderListing, new: FolderListing) -> None:
        if new is old:
            return
        for name, node in new.nodes.items():
            if node.kind is Kind.FOLDER:
                inner = old.folders.get(name) or FolderListing()
                self._copy_new_files(f"{folder}/{name}", inner, new.folders[name])
            elif node.kind in KEPT and not node.content:
                self._raise_if_cancelled()
                path = Path(folder, name)
                try:
                    new.nodes[name] = self._save_file(path, node)
                except OSError:
                    new.nodes[name] = now = self._contents.describe(path, pin=True) or Node(Kind.UNREADABLE)
                    if now.kind in KEPT:
                        new.stamps[name] = None  # So that the next scan tries again.
                        self.unsaved.append(str(path))

    def _save_file(self, path: Path, node: Node) -> Node:
        """Save a file and return its node. Raises OSError if there is no room, or it is over the limit."""
        if node.size <= COMPARED_BYTES:
            if not self._contents.reserve_room(node.size):
                raise OSError("no room")
            content = disk.read_content(path, node.kind)
            return node._replace(content=self._contents.save_content(content), size=len(content))
        may_link, found = is_object(str(path)), self._contents.describe(path) or Node(Kind.UNREADABLE)
        if found.kind is Kind.FILE:
            if not (may_link or self._contents.is_saved(found)):
                if found.size > self._allowance:
                    raise OSError("over the limit")
                self._allowance -= found.size
            self._contents.save(found, path, may_link=may_link, check=self._raise_if_cancelled)
        return found

    def _raise_if_cancelled(self) -> None:
        if self.cancelled and self.cancelled.is_set():
            raise ScanCancelled

    def _share_of_limit(self, files: int, size: int) -> float:
        """Return how much of the limits a tree takes. Over 1 is too much."""
        return max(files / SNAPSHOT_FILES, size / max(self._limit, 1))

    def _drop_largest(self, top: FolderListing, folder: str) -> FolderListing:
        """Leave out the largest entries of the chat's own folder, which cannot be left out whole."""
        weights = {name: top.size_of(name) for name in top.nodes}
        files, size = map(sum, zip(*weights.values(), strict=True))
        for name in sorted(weights, key=lambda name: -self._share_of_limit(*weights[name])):
            if self._share_of_limit(files, size) <= 1:
                break
            files, size = files - weights[name].files, size - weights[name].size
            with contextlib.suppress(OSError):
                _set_subfolder(top, name, None, os.lstat(f"{folder}/{name}"))
        return top


def _set_subfolder(
    into: FolderListing, name: str, listing: FolderListing | None, found: os.stat_result
) -> None:
    """Put a subfolder's listing in `into`, or with no listing, mark the entry as too large to keep."""
    if listing:
        into.nodes[name], into.folders[name] = Node(Kind.FOLDER, disk.mode_of(found.st_mode)), listing
    else:
        into.folders.pop(name, None)
        into.nodes[name], into.stamps[name] = Node(Kind.LARGE), _stamp(found)


def _nest_paths(paths: Iterable[str], folder: str) -> NameTree:
    top: NameTree = {}
    for path in paths:
        level = top
        for name in Path(path).relative_to(folder).parts:
            level = level.setdefault(name, {})
    return top

"""Bringing a folder's listing up to date with the disk."""

import contextlib
import dataclasses
import hashlib
import os
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Final, TypeAlias

from longwatch.changes.disk import kind_of, mode_of, read_content
from longwatch.changes.listing import Listing, Weight
from longwatch.core.limits import SNAPSHOT_BYTES, SNAPSHOT_FILES
from longwatch.core.snapshots import KEPT, Kind, Node, Stamp, is_a
from longwatch.store.snapshots import HoldsKey
from longwatch.system.gitignore import GitIgnore

Only: TypeAlias = dict[str, "Only"]
"""The names to look at, each with those below it."""

_DRAFT: Final = re.compile(r"\.longwatch-[0-9a-f]{12}")
_DEEPEST: Final = 100
_SECOND: Final = 1_000_000_000
_stamp: Callable[[os.stat_result], Stamp] = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")


def stamp_of(path: str) -> Stamp | None:
    try:
        return _stamp(os.lstat(path))
    except OSError:
        return None


class GivenUp(Exception):
    """Whoever wanted the scan no longer does."""


class Scan:
    def __init__(
        self,
        folder: str,
        private: Callable[[], Collection[str]],
        keep: Callable[[bytes], str],
        *,
        sticky: bool,
        given_up: threading.Event | None = None,
    ) -> None:
        """If `sticky`, what was kept stays so: a call must not hide a change by ignoring its file."""
        self._folder = folder.rstrip("/")
        self._private = private
        self._keep = keep
        self._sticky = sticky
        self._given_up = given_up or threading.Event()
        self._began = time.time_ns()
        self._ignore = GitIgnore(Path(self._folder or "/"))

    def of(self, old: Listing, paths: Iterable[str] | None = None) -> Listing:
        """First all is measured, and only then is that copied which fits."""
        try:
            found = os.lstat(self._folder or "/")
        except FileNotFoundError:
            return Listing()
        only = None if paths is None else _tree(Path(path).relative_to(self._folder).parts for path in paths)
        new = self._survey(self._folder, found, old, only)
        assert new
        self._copy(self._folder, old, new)
        return new

    def _survey(self, folder: str, found: os.stat_result, old: Listing, only: Only | None) -> Listing | None:
        """None if it is too large."""
        self._go_on()
        if only is None and old.stamp == _stamp(found) and (quick := self._if_same(folder, old)):
            return quick
        names = os.listdir(folder or "/") if only is None else [*only]  # noqa: PTH208 - speed counts here
        rules = self._rules(folder)
        new = Listing(stamp=self._settled(found), rules=rules) if only is None else old.without(only)
        files = size = 0
        for name in names:
            if self._add(new, old, folder, name, rules, None if only is None else only[name]):
                more = new.weight_of(name)
                files, size = files + more.files, size + more.size
                if folder != self._folder and _excess(Weight(files, size)) > 1:
                    return None
        return _trimmed(new, folder) if _excess(Weight(files, size)) > 1 else new

    def _if_same(self, folder: str, old: Listing) -> Listing | None:
        """The way that nearly every folder takes: it has the same names, and no file has changed."""
        rules = self._rules(folder)
        try:
            stamps = [*map(_stamp, map(os.lstat, map(f"{folder}/".__add__, old.stamps)))]
            if rules != old.rules or stamps != [*old.stamps.values()]:
                return None
            new = old
            for name, inner in old.folders.items():
                found = os.lstat(path := f"{folder}/{name}")
                if (now := self._survey(path, found, inner, None)) is not inner:
                    if new is old:
                        new = dataclasses.replace(old.without(()), stamp=old.stamp, rules=old.rules)
                    _put(new, name, now, found)
        except OSError:
            return None
        return new if new is old or _excess(new.weight) <= 1 else None

    def _add(self, new: Listing, old: Listing, folder: str, name: str, rules: str, only: Only | None) -> bool:
        """Whether there is such a thing."""
        path, known = f"{folder}/{name}", old.nodes.get(name)
        try:
            found = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        if _DRAFT.fullmatch(name):
            return False
        kind = self._kind(path, found, known if old.rules == rules else None)
        if kind is Kind.IGNORED and self._sticky and known and known.kind in KEPT:
            kind, new.rules = kind_of(found), ""
        if kind in (Kind.REPOSITORY, Kind.PRIVATE):
            new.nodes[name] = Node(kind)
        elif known and Kind.IGNORED not in (kind, known.kind) and old.stamps.get(name) == _stamp(found):
            new.nodes[name], new.stamps[name] = known, _stamp(found)
        elif known and known.kind not in KEPT and kind is Kind.FOLDER and only is not None and self._sticky:
            # If a part were listed now, a call under way would later seem to have made the rest.
            new.nodes[name], new.stamps[name] = known, _stamp(found)
        elif kind is Kind.FOLDER:
            self._add_folder(new, old.folders.get(name) or Listing(), path, found, only)
        elif kind in KEPT:
            new.nodes[name] = Node(kind, mode_of(found), size=found.st_size)
            new.stamps[name] = self._settled(found)
        else:
            new.nodes[name], new.stamps[name] = Node(kind), _stamp(found)
        return True

    def _add_folder(
        self, new: Listing, inner: Listing, path: str, found: os.stat_result, only: Only | None
    ) -> None:
        name, is_too_deep = path.rpartition("/")[2], path.count("/") > _DEEPEST
        try:
            _put(new, name, None if is_too_deep else self._survey(path, found, inner, only), found)
        except OSError:
            new.nodes[name], new.stamps[name] = Node(Kind.UNREADABLE), _stamp(found)

    def _kind(self, path: str, found: os.stat_result, known: Node | None) -> Kind:
        """`known` is what it was under the same rules. Matching them is what a first scan spends on."""
        kind = kind_of(found)
        if path == f"{self._folder}/.git":
            return Kind.REPOSITORY
        if is_a(known, kind):
            return kind
        if path in self._private():
            return Kind.PRIVATE
        is_gits = "/.git/" in f"{path.removeprefix(self._folder)}/"
        return (
            Kind.IGNORED
            if not is_gits and self._ignore.ignores(path, is_folder=kind is Kind.FOLDER)
            else kind
        )

    def _rules(self, folder: str) -> str:
        """A digest of the ignore files that apply in the folder."""
        files = self._ignore.files_in(folder or "/")
        return hashlib.sha256(ascii(files).encode()).hexdigest()[:16] if files else "none"

    def _settled(self, found: os.stat_result) -> Stamp | None:
        """Clocks of file systems tick every few milliseconds, and some every two seconds."""
        tick = _SECOND // 20 if found.st_ctime_ns % (_SECOND // 100) else 2 * _SECOND
        return _stamp(found) if found.st_ctime_ns + tick < self._began else None

    def _copy(self, folder: str, old: Listing, new: Listing) -> None:
        if new is old:
            return
        for name, node in new.nodes.items():
            if node.kind is Kind.FOLDER:
                self._copy(f"{folder}/{name}", old.folders.get(name) or Listing(), new.folders[name])
            elif node.kind in KEPT and not node.content:
                self._go_on()
                try:
                    content = read_content(Path(folder, name), node.kind)
                    new.nodes[name] = node._replace(content=self._keep(content), size=len(content))
                except HoldsKey as refusal:
                    new.nodes[name] = refusal.node
                except OSError:
                    new.nodes[name] = Node(Kind.UNREADABLE)

    def _go_on(self) -> None:
        if self._given_up.is_set():
            raise GivenUp


def _put(into: Listing, name: str, listing: Listing | None, found: os.stat_result) -> None:
    if listing:
        into.nodes[name], into.folders[name] = Node(Kind.FOLDER, mode_of(found)), listing
    else:
        into.folders.pop(name, None)
        into.nodes[name], into.stamps[name] = Node(Kind.LARGE), _stamp(found)


def _excess(weight: Weight) -> float:
    """Over 1, it is too much."""
    return max(weight.files / SNAPSHOT_FILES, weight.size / SNAPSHOT_BYTES)


def _trimmed(top: Listing, folder: str) -> Listing:
    """The chat's own folder cannot be left out, so the heaviest things in it are."""
    weights = {name: top.weight_of(name) for name in top.nodes}
    files, size = map(sum, zip(*weights.values(), strict=True))
    for name in sorted(weights, key=lambda name: -_excess(weights[name])):
        if _excess(Weight(files, size)) <= 1:
            break
        files, size = files - weights[name].files, size - weights[name].size
        with contextlib.suppress(OSError):
            _put(top, name, None, os.lstat(f"{folder}/{name}"))
    return top


def _tree(paths: Iterable[tuple[str, ...]]) -> Only:
    top: Only = {}
    for parts in paths:
        level = top
        for name in parts:
            level = level.setdefault(name, {})
    return top

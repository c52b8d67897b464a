"""Records what calls change: a watched call by the paths that it touched, any other by scans around it."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Final

from longwatch.changes.content_store import ContentStore
from longwatch.changes.edit_collector import EditCollector
from longwatch.changes.git_data import normalize_git_edits
from longwatch.changes.scan import FolderListing, ListingDifference, Scan, differences, stamp_of
from longwatch.core.snapshots import KEPT, Edit, Kind
from longwatch.sandbox.writes import Pause
from longwatch.store.snapshots import Snapshots, SnapshotStep

_FOLDERS_IN_MEMORY: Final = 8


class ChangeRecorder:
    def __init__(
        self, snapshots: Snapshots, private: Callable[[str], Collection[str]], limit: Callable[[], int]
    ) -> None:
        """`private` gives what must not be copied out of a folder, and `limit` the most bytes to copy."""
        self.open = snapshots.steps("open")
        """The scanned calls that are under way."""
        self._background: set[int] = set()
        self._snapshots = snapshots
        self._private = private
        self._limit = limit
        self._listings: dict[str, FolderListing] = {}

    def record(self, collector: EditCollector, pause: Pause | None = None) -> bool:
        """Record the changes that a watched call has finished making. Returns whether there were any.

        With no pause, the call has ended.
        """
        originals, step = collector.originals, collector.originals.step
        with self._snapshots.transaction():
            edits, waiting = collector.collect(ContentStore(self._snapshots), pause)
            by_root: dict[str, list[Edit]] = {}
            for edit in normalize_git_edits(edits, ContentStore(self._snapshots, edits)):
                is_inside = edit.path.startswith(step.folder + os.sep)
                root = step.folder if is_inside else originals.bounds.roots[-1]
                marked = edit._replace(shared=True) if edit.path in originals.shared else edit
                by_root.setdefault(root, []).append(marked)
        self.note_known_edits(edits)  # First, since what a scanned call did to these paths came before.
        with self._snapshots.transaction():
            for root, own in by_root.items():
                self._snapshots.add_edits(self._snapshots.add_step(step._replace(folder=root), "closed"), own)
        if pause is None:
            originals.discard()
        elif edits or originals.replaced or len(waiting) < len(originals.paths):
            originals.forget_recorded(waiting)
        return bool(by_root)

    def copy_folder(self, folder: str, cancelled: threading.Event) -> list[str]:
        """Copy what a scanned call might destroy. Returns what could not be copied, for want of space."""
        with self._snapshots.transaction():
            listing, unsaved = self._scan_and_record(folder, None, cancelled=cancelled)
            skipped = self._snapshots.too_large_or_unreadable(folder)
            too_large = [f"{folder}/{path}" for path, why in skipped if why is Kind.LARGE]
        self._cache_listing(folder, listing)
        return sorted([*too_large, *unsaved])

    def begin(self, step: SnapshotStep, *, in_background: bool = False) -> SnapshotStep:
        """Start a scanned call, after `copy_folder`. A background one gets what no other call claims."""
        with self._snapshots.transaction():
            if step.folder not in self._listings:  # Its copy was dropped since, as when a chat is deleted.
                self._cache_listing(step.folder, self._scan_and_record(step.folder, None)[0])
            step = self._snapshots.add_step(step, "open")
        self.open.append(step)
        if in_background:
            self._background.add(step.id)
        return step

    def scan(self, folder: str) -> bool:
        """Record what the calls under way there have changed so far. Returns whether anything has."""
        with self._snapshots.transaction():
            old, (listing, _) = self._listings.get(folder), self._scan_and_record(folder, None)
        self._cache_listing(folder, listing)
        return listing is not old

    def finish(self, step: SnapshotStep, *, shared: bool) -> bool:
        """End a scanned call. Returns whether it changed anything."""
        try:
            with self._snapshots.transaction():
                listing, _ = self._scan_and_record(step.folder, [step.target] if step.target else None)
                changed = self._snapshots.close_step(step, shared=shared)
        finally:
            self.open.remove(step)
            self._background.discard(step.id)
        self._cache_listing(step.folder, listing)
        return changed

    def note_known_edits(self, edits: Sequence[Edit]) -> None:
        """Rescan the paths of edits whose maker is known, so that no scanned call is credited with them."""
        for folder in {step.folder for step in self.open}:
            if within := {each.path: each for each in edits if each.path.startswith(folder + os.sep)}:
                with self._snapshots.transaction():
                    listing, _ = self._scan_and_record(folder, within, known=within)
                self._cache_listing(folder, listing)

    def clear_cache(self) -> None:
        """Drop the listings in memory, since the store may have dropped their folders."""
        self._listings.clear()

    def _scan_and_record(
        self,
        folder: str,
        paths: Iterable[str] | None,
        *,
        known: dict[str, Edit] | None = None,
        cancelled: threading.Event | None = None,
    ) -> tuple[FolderListing, list[str]]:
        calls, contents = [step for step in self.open if step.folder == folder], ContentStore(self._snapshots)
        old = self._listings.get(folder) or FolderListing.from_rows(self._snapshots.last_seen(folder))
        private = cache(partial(self._private, folder))
        scan = Scan(folder, private, contents, self._limit(), during_call=bool(calls), cancelled=cancelled)
        new = scan.run(old, paths)
        found = [*differences(old, new)]
        if calls:
            edits = _before_known_edits(_edits_from(found, folder), known or {})
            makers = [step for step in calls if step.id not in self._background] or calls
            shared = len(makers) > 1 or makers[0].id in self._background
            meant = normalize_git_edits((edit._replace(shared=shared) for edit in edits), contents)
            for step in makers:
                self._snapshots.add_edits(step, meant)
        self._snapshots.update_last_seen(folder, {each.path: each.new for each in found})
        return new, scan.unsaved

    def _cache_listing(self, folder: str, listing: FolderListing) -> None:
        self._listings.pop(folder, None)
        self._listings[folder] = listing
        if len(self._listings) > _FOLDERS_IN_MEMORY:
            del self._listings[next(iter(self._listings))]


def _edits_from(found: list[ListingDifference], folder: str) -> Iterator[Edit]:
    """Turn differences into edits. A moved file that has no copy is not undoable, rather than new."""
    olds = (each.old for each in found if each.old and each.old.node.kind not in KEPT)
    unkept = {old.stamp[1:]: old.node for old in olds if old.stamp}  # A move changes only the ctime.
    moved: tuple[str, ...] = ()
    for each in found:
        if (edit := each.as_edit(folder)) and not edit.path.startswith(moved):
            if unkept and (stamp := stamp_of(edit.path)) and stamp[1:] in unkept:
                edit, moved = edit._replace(before=unkept[stamp[1:]]), (*moved, edit.path + os.sep)
            yield edit


def _before_known_edits(edits: Iterable[Edit], known: dict[str, Edit]) -> Iterator[Edit]:
    """Yield the edits, cutting each path that has a known edit short at the state before that edit."""
    for edit in edits:
        if edit.path not in known:
            yield edit
        elif edit.before != known[edit.path].before:
            yield edit._replace(after=known[edit.path].before)

"""Lists, undoes and prunes recorded changes. It waits on the disk, so it has a thread of its own."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from longwatch.changes.change_list import ChangeList
from longwatch.changes.content_store import ContentStore
from longwatch.changes.disk import draft_name
from longwatch.changes.git_data import GIT, repository_of
from longwatch.changes.merge import chains
from longwatch.changes.recorder import ChangeRecorder
from longwatch.changes.undo_plan import WritePlan, plan_writes
from longwatch.changes.undo_writer import PlanWriter, find_moves
from longwatch.core import wording
from longwatch.core.changes import ChangeSet, Rewrite, Scope, Unkept
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.limits import CHANGES_KEPT_DAYS, LISTED_CHANGES, PATCH_CHARACTERS
from longwatch.core.snapshots import Edit, Kind, is_a
from longwatch.store.snapshots import Snapshots, SnapshotStep


class RewriteOptions(NamedTuple):
    undo: bool
    trial: bool = False
    confirmed: bool = False


class UndoLog:
    def __init__(
        self, file: Path, private: Callable[[str], Collection[str]], limit: Callable[[], int]
    ) -> None:
        """`private` gives what must not be copied out of a folder, and `limit` the store's size in bytes."""
        self.snapshots = Snapshots(file)
        self.recorder = ChangeRecorder(self.snapshots, private, limit)
        self._limit = limit
        self._size_when_pruned = 0

    def count_files(self, step: SnapshotStep) -> dict[str, int]:
        """Count the files changed by the step's run, and by the run that leads its crew."""
        own_and_lead = ((step.run, step.chat), (step.lead_run, step.lead_chat))
        runs = {run: chat for run, chat in own_and_lead if run and chat}
        with self.snapshots.transaction():
            return {
                run: len(ChangeList(self.snapshots.edits(chat, run, 0), step.folder, self.snapshots).rows)
                for run, chat in runs.items()
            }

    def list(self, chat: Chat, scope: Scope) -> ChangeSet:
        with self._open_change_list(chat, scope) as changes:
            rows = sorted(changes.rows_in_scope(scope), key=lambda row: changes.sort_key(row.edit))
            # A repository is listed however many files changed, since it may have been deleted.
            listed = sorted(rows, key=lambda row: not row.edit.path.endswith(GIT))[:LISTED_CHANGES]
            paths = {row.edit.path for row in listed}
            skipped = self.snapshots.too_large_or_unreadable(chat.folder)[:LISTED_CHANGES]
            return ChangeSet(
                files=tuple(changes.describe_row(row) for row in rows if row.edit.path in paths),
                more=len(rows[LISTED_CHANGES:]),
                unkept=changes.unkept(scope)[:LISTED_CHANGES],
                caches=changes.changed_caches(scope)[:LISTED_CHANGES],
                skipped=tuple(Unkept(path=changes.display_name(path), why=why) for path, why in skipped),
                pruned=self.snapshots.were_pruned(chat.id, scope.run, scope.since),
            )

    def diff(self, chat: Chat, scope: Scope) -> str:
        parts, length = [], 0
        with self._open_change_list(chat, scope) as changes:
            for row in changes.rows_in_scope(scope):
                parts.append(changes.diff(row))
                if (length := length + len(parts[-1])) > PATCH_CHARACTERS:
                    limit = wording.size(PATCH_CHARACTERS)
                    raise UserError(f"That diff is over the limit of {limit}. Ask for fewer files.")
        return "".join(parts)

    def rewrite(self, chat: Chat, scope: Scope, options: RewriteOptions) -> Rewrite:
        """Undo or redo a scope's changes. The whole plan is stored before the first file is touched."""
        if not Path(chat.own_folder).is_dir():
            raise UserError(f"The folder {chat.own_folder} is gone. Put it back, or make an empty one there.")
        with self._open_change_list(chat, scope) as changes:
            if not scope.paths and self.snapshots.were_pruned(chat.id, scope.run, scope.since):
                raise UserError(
                    "Some of these changes are no longer kept, so they cannot be taken back as a whole. "
                    "Choose files, or a later message. keep_mib under [changes] sets how much is kept."
                )
            edits = [each for each in changes.edits_in(scope) if each.undone != options.undo]
            left_out = [each.inverse for each in changes.excluded_edits(scope)] if options.undo else ()
            # A log or a build's output that has been written to again does not hold up the rest.
            plan = plan_writes(
                [each.inverse for each in edits[::-1]] if options.undo else self._redo_edits(edits, changes),
                changes.contents,
                lambda path: changes.is_ignored(Edit(path, None, None)),
                left_out,
                self._edits_due_first(edits, undo=options.undo),
            )
            result = _summarize_plan(plan, changes, changes.unkept(scope) if options.undo else ())
            shared = {each.path for each in edits if each.shared and each.path in plan.writes}
            if options.undo and shared and not (options.confirmed or plan.conflicts):
                return result.but(outcome="shared", paths=changes.display_names(shared))
            if plan.conflicts or options.trial:
                return result
            _save_before_writing(plan, changes.contents)
            step = self._store_plan(plan, SnapshotStep(chat.folder, chat.id, None, 0))
            left = plan.left.keys()
            done = (each for each in edits if left.isdisjoint((each.path, repository_of(each.path))))
            self.snapshots.begin_rewrite(done, step)
            if options.undo:
                self._save_writes_for_redo(edits, plan)
        return _with_failures(result, self._write_stored_plan(step, changes.contents), changes)

    def apply(self, step: SnapshotStep, edits: Callable[[ContentStore], Sequence[Edit]]) -> Rewrite:
        """Write edits that were made elsewhere, such as in a worktree, and record them as the step's."""
        changes = ChangeList((), step.folder, self.snapshots)
        with self.snapshots.transaction():
            plan = plan_writes(edits(changes.contents), changes.contents)
            if plan.conflicts:
                return _summarize_plan(plan, changes, ())
            _save_before_writing(plan, changes.contents)
            self.snapshots.add_edits(self.snapshots.add_step(step, "closed"), plan.writes.values())
            writing = self._store_plan(plan, step)
        plan.left = {path: why for path, why in plan.left.items() if not Path(path).is_dir()}
        result = _summarize_plan(plan, changes, ())
        return _with_failures(result, self._write_stored_plan(writing, changes.contents), changes)

    def finish_rewrites(self) -> Iterator[tuple[SnapshotStep, Rewrite]]:
        """Finish the undos and redos that a crash interrupted."""
        for step in self.snapshots.steps("writing"):
            changes = ChangeList(self.snapshots.edits_of(step), step.folder, self.snapshots)
            result = Rewrite(outcome="done", paths=changes.display_names(each.path for each in changes.edits))
            yield step, _with_failures(result, self._write_stored_plan(step, changes.contents), changes)

    def prune(self, folder_in_use: str = "") -> None:
        """Shrink the store to its size limit, as far as that drops no change of the last few days."""
        limit, size = self._limit(), self.snapshots.size_in_bytes
        # Pruning again is no use until more has come.
        if size > limit and size > self._size_when_pruned + limit / 10:
            in_use = [folder_in_use, *(step.folder for step in self.recorder.open)]
            before = time.time() - CHANGES_KEPT_DAYS * 24 * 3600
            with self._deletion_transaction():
                self.snapshots.drop_superseded()
                self.snapshots.drop_unreferenced_contents()
                while self.snapshots.size_in_bytes > limit * 0.8 and self.snapshots.drop_oldest(
                    before, in_use
                ):
                    self.snapshots.drop_unreferenced_contents()
            self._size_when_pruned = self.snapshots.size_in_bytes
        self._size_when_pruned = min(self._size_when_pruned, size)

    def forget(self, *, chat: str = "", folders: Sequence[str] = ()) -> None:
        """Delete all the recorded changes and saved copies of a chat, or of some folders."""
        in_use = [step.folder for step in self.recorder.open if step.chat != chat]
        with self._deletion_transaction():
            if chat:
                self.snapshots.forget_chat(chat, in_use)
            for folder in folders:
                self.snapshots.forget_folder(folder)
            self.snapshots.drop_unreferenced_contents()
        if chat:
            self.snapshots.scrub(chat)

    @contextlib.contextmanager
    def _deletion_transaction(self) -> Iterator[None]:
        self.recorder.clear_cache()
        with self.snapshots.transaction():
            yield
        self.snapshots.delete_dropped_files()

    @contextlib.contextmanager
    def _open_change_list(self, chat: Chat, scope: Scope) -> Iterator[ChangeList]:
        with self.snapshots.transaction():
            edits = self.snapshots.edits(chat.id, scope.run, scope.since)
            yield ChangeList(edits, chat.folder, self.snapshots)

    def _save_writes_for_redo(self, edits: Sequence[Edit], plan: WritePlan) -> None:
        """Store what an undo writes to each file. A file that it moves back is redone as a move instead."""
        moved = {path for pair in find_moves([*plan.writes.values()]).items() for path in pair}
        for path, chain in chains(edits).items():
            write = None if path in moved else plan.writes.get(path)
            if write and is_a(write.before or write.after, Kind.FILE) and not repository_of(path):
                self.snapshots.save_undo_write(chain, write)

    def _redo_edits(self, edits: Sequence[Edit], changes: ChangeList) -> Sequence[Edit]:
        """Return the edits to redo. A file that is still as its undo left it gets that write's inverse."""
        writes = filter(None, map(self.snapshots.undo_write, chains(edits).values()))
        intact = (each for each in writes if changes.contents.look(each.path, [each.after]) == each.after)
        exact = {each.path: each.inverse for each in intact}
        return [*(each for each in edits if each.path not in exact), *exact.values()]

    def _edits_due_first(self, edits: Sequence[Edit], *, undo: bool) -> dict[str, Sequence[Edit]]:
        """Return other runs' edits to these files that should be undone or redone first, by path."""
        bounds = {each.path: each.id for each in (edits[::-1] if undo else edits)}
        doubtful = {each[:3] for each in edits if each.shared}  # Calls that overlap each record these.
        nets: list[Edit] = []
        for others in self.snapshots.other_edits_of_paths(edits, undone=not undo).values():
            due = (
                each
                for each in others
                if (each.id > bounds[each.path]) == undo
                and not (each.unkept_kind or each[:3] in doubtful or repository_of(each.path))
            )
            nets += (net for chain in chains(due).values() for net in chain)
        found: dict[str, Sequence[Edit]] = {}
        for net in sorted(nets, key=lambda net: net.id, reverse=undo):
            found[net.path] = [*found.get(net.path, ()), net.inverse if undo else net]
        return found

    def _store_plan(self, plan: WritePlan, step: SnapshotStep) -> SnapshotStep:
        step = self.snapshots.add_step(step, "writing")
        self.snapshots.add_edits(step, plan.writes.values())
        return step

    def _write_stored_plan(self, step: SnapshotStep, contents: ContentStore) -> dict[str, str]:
        edits = self.snapshots.edits_of(step)
        left = PlanWriter(edits, contents, Path(step.folder, draft_name(step.id))).write()
        self.recorder.note_known_edits([each for each in edits if each.path not in left])
        with self.snapshots.transaction():
            self.snapshots.end_rewrite(step, left)
        return left


def _save_before_writing(plan: WritePlan, contents: ContentStore) -> None:
    """Save what the plan would destroy, so that it can be redone, and the small files that it will need."""
    edits = [*plan.writes.values()]
    moves = find_moves(edits)
    sources = {*moves.values()}
    copied = Counter(each.after.content for each in edits if each.after and each.path not in moves)
    for edit in edits:
        path, before, after, in_place = edit.path, edit.before, edit.after, edit.in_place
        with contextlib.suppress(OSError):  # What has no copy is deleted only by way of the trash.
            stays = before and after and before.content == after.content
            is_moved = before and path in sources and not copied[before.content]
            if before and not (stays or is_moved or contents.is_saved(before)):
                contents.save(before, Path(path), may_link=not (in_place or path in sources))
            if after and after.mtime is None and path not in moves and not contents.is_saved(after):
                contents.save_content(contents.read(after))


def _summarize_plan(plan: WritePlan, changes: ChangeList, unkept: Sequence[Unkept]) -> Rewrite:
    if plan.conflicts:
        return Rewrite(outcome="conflict", paths=changes.display_names(plan.conflicts))
    written = {path for path, edit in plan.writes.items() if edit.before != edit.after}
    deleted = (
        path for path in written if plan.writes[path].after is None and repository_of(path) in (None, path)
    )
    left = (Unkept(path=changes.display_name(path), why=why) for path, why in sorted(plan.left.items()))
    return Rewrite(
        outcome="done" if written else "nothing",
        paths=changes.display_names(written),
        deleted=changes.display_names(deleted),
        merged=changes.display_names(plan.merged),
        renamed=tuple(
            (changes.display_name(has), changes.display_name(gets))
            for row in changes.rows
            if row.was and {row.was, row.edit.path} <= written
            for has, gets in permutations((row.was, row.edit.path))
            if plan.writes[has].after is None and plan.writes[gets].after
        ),
        refs=tuple(plan.refs[:LISTED_CHANGES]),
        left=(*unkept, *left),
    )


def _with_failures(result: Rewrite, left: dict[str, str], changes: ChangeList) -> Rewrite:
    failed = {changes.display_name(path): why for path, why in left.items()}
    return result.but(
        paths=tuple(path for path in result.paths if path not in failed),
        deleted=tuple(path for path in result.deleted if path not in failed),
        left=(*result.left, *(Unkept(path=path, why=why) for path, why in failed.items())),
        failed=bool(failed),
    )

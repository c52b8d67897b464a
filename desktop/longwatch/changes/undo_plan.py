"""Plans what to write so that some edits take effect on the files as they are now.

An undo plans its edits backwards. A redo and the applying of a worktree plan theirs forwards.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from longwatch.changes.caches import is_cache
from longwatch.changes.content_store import ContentStore
from longwatch.changes.disk import accessible
from longwatch.changes.git_data import repository_of
from longwatch.changes.git_undo_plan import RepositoryPlanner
from longwatch.changes.merge import Conflict, apply_edits, can_reorder, chains
from longwatch.core.snapshots import Edit, Kind, Node, is_a
from longwatch.system.nofollow import list_folder


@dataclass
class WritePlan:
    writes: dict[str, Edit] = field(default_factory=dict)
    """For each path, the edit from what is there now to what is to be there."""
    merged: set[str] = field(default_factory=set)
    conflicts: set[str] = field(default_factory=set)
    """The paths that cannot be merged. While there is one, nothing is written."""
    left: dict[str, str] = field(default_factory=dict)
    """The paths that stay as they are without blocking the rest, each with the reason."""
    refs: list[str] = field(default_factory=list)
    """What happens to git's refs, in words."""


def plan_writes(
    edits: Sequence[Edit],
    contents: ContentStore,
    may_stay: Callable[[str], bool] = lambda _: False,
    left_out: Sequence[Edit] = (),
    skipped: Mapping[str, Sequence[Edit]] | None = None,
) -> WritePlan:
    """Plan the writes for some edits. A conflict in a path that `may_stay` does not block the others.

    `left_out` are edits that belong with these, but that will not or cannot be made. `skipped` are other
    runs' edits that should be made before these, by path.
    """
    plan = WritePlan()
    repositories: dict[str, dict[str, list[Edit]]] = {}
    found = chains(edits)
    for path, chain in found.items():
        top = repository_of(path)
        if top and (top != path or is_a(chain[0].before or chain[0].after, Kind.FOLDER)):
            repositories.setdefault(top, {})[path] = chain
        else:
            _plan_path(plan, path, chain, contents)
    _follow_moves(plan, found, contents)
    for path, others in (skipped or {}).items():
        if path in found and not can_reorder(contents.look(path), found[path], others, contents):
            plan.conflicts.add(path)
    for top, inside in repositories.items():
        spare = [each for each in edits if each.before == each.after and repository_of(each.path) == top]
        part = RepositoryPlanner(top, inside, spare, contents).plan()
        plan.writes |= part.writes
        plan.left |= part.left
        plan.refs += part.refs
    _skip_files_without_copy(plan, contents)
    _check_parents(plan, contents, may_stay)
    unmade = [edit for path in plan.left for edit in found.get(path, ())]
    _keep_sole_copies(plan, [*left_out, *unmade])
    _keep_nonempty_folders(plan)
    _check_parents(plan, contents, may_stay)
    return plan


def _plan_path(plan: WritePlan, path: str, chain: Sequence[Edit], contents: ContentStore) -> None:
    now = contents.look(path, [*(each.before for each in chain), *(each.after for each in chain)])
    try:
        then = apply_edits(now, chain, contents)
    except Conflict:
        plan.conflicts.add(path)
        return
    if then != now:
        plan.writes[path] = Edit(path, now, then, in_place=all(each.in_place for each in chain))
        if then and chain[-1].after and then.content != chain[-1].after.content:
            plan.merged.add(path)


def _follow_moves(plan: WritePlan, found: Mapping[str, Sequence[Edit]], contents: ContentStore) -> None:
    """Resolve the conflict of a file that was moved and then edited, by moving it back with the edits."""
    if not plan.conflicts:
        return
    arrivals = {
        edit.after.content: path
        for path, edit in plan.writes.items()
        if edit.after and edit.after.size and not edit.before
    }
    for path in sorted(plan.conflicts):
        first, *others = found[path]
        now = contents.look(path)
        was_to_go = not (first.after or others) and is_a(now, Kind.FILE)
        if was_to_go and first.before and (home := arrivals.pop(first.before.content, None)):
            plan.conflicts.remove(path)
            plan.writes |= {path: Edit(path, now, None), home: Edit(home, None, now)}
            plan.merged.add(home)


def _skip_files_without_copy(plan: WritePlan, contents: ContentStore) -> None:
    """Drop the writes whose content is gone. Damage in the store thus shows before anything is deleted."""
    for path, edit in [*plan.writes.items()]:
        if edit.after and not contents.is_saved(edit.after) and not contents.find_in_folder(edit.after):
            del plan.writes[path]
            plan.left[path] = "no copy of it is left"


def _keep_sole_copies(plan: WritePlan, unmade: Sequence[Edit]) -> None:
    """Drop the writes that would destroy what may be the only copy of a file that is not restored."""
    wanted = {each.after.content for each in unmade if each.after and each.after.size}
    lost = tuple(Path(each.path).stem for each in unmade if each.unkept_kind)
    for path, edit in [*plan.writes.items()] if wanted or lost else ():
        if edit.before and edit.before.kind is Kind.FILE and not repository_of(path):
            is_large = edit.before.mtime is not None
            may_hold_lost = lost and edit.after is None and (is_large or Path(path).name.startswith(lost))
            if may_hold_lost or edit.before.content in wanted:
                del plan.writes[path]
                plan.left[path] = "it may be the only copy of a file that is not coming back"


def _keep_nonempty_folders(plan: WritePlan) -> None:
    """Delete a folder only if all in it is deleted too, or is a cache."""
    for path in sorted(plan.writes, reverse=True):
        edit = plan.writes[path]
        if is_a(edit.before, Kind.FOLDER) and not is_a(edit.after, Kind.FOLDER):
            with accessible(Path(path)):
                inside = {str(Path(path, name)): is_folder for name, is_folder in list_folder(Path(path))}
            staying = [each for each in inside if each not in plan.writes or plan.writes[each].after]
            if all(inside[each] and is_cache(each) for each in staying):
                plan.writes |= {each: Edit(each, Node(Kind.CACHE), None) for each in staying}
                continue
            del plan.writes[path]
            if edit.after:
                plan.conflicts.add(path)
            else:
                plan.left[path] = "it holds other files"


def _check_parents(plan: WritePlan, contents: ContentStore, may_stay: Callable[[str], bool]) -> None:
    """Mark writes with no folder as conflicts, plan read-only folders, and skip conflicts that `may_stay`."""
    parents: dict[str, Node | None] = {}
    for path, edit in [*plan.writes.items()]:
        above = os.path.dirname(path)  # noqa: PTH120 - there may be 50,000 of these
        if above not in parents:
            parents[above] = plan.writes[above].after if above in plan.writes else contents.look(above)
        parent = parents[above]
        if edit.after and not is_a(parent, Kind.FOLDER):
            plan.conflicts.add(path)
        elif parent and parent.kind is Kind.FOLDER and ~parent.mode & 0o300:
            plan.writes.setdefault(above, Edit(above, parent, parent))
    for path in [*filter(may_stay, plan.conflicts)]:
        plan.conflicts.remove(path)
        plan.writes.pop(path, None)
        plan.left[path] = "it has changed since"

"""The text that describes changed files: badges, counts, warnings and totals."""

from collections.abc import Iterator, Sequence
from typing import Final, Literal, NamedTuple, TypeAlias

from longwatch.core import wording
from longwatch.core.changes import ChangeSet, FileChange, Unkept
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.limits import COMPARED_BYTES

Direction: TypeAlias = Literal["undo", "redo"]
ChangedItem: TypeAlias = FileChange | Unkept

_KINDS: Final = {
    "text": "file",
    "binary": "binary file",
    "long": "large file",
    "missing": "file",
    "link": "link",
    "folder": "folder",
    "repository": "git repository",
}


class Badge(NamedTuple):
    letter: str
    token: str


_BADGES: Final = {
    "added": Badge("A", "good"),
    "deleted": Badge("D", "bad"),
    "modified": Badge("M", "attention"),
    "renamed": Badge("R", "accent"),
}


def status_badge(item: ChangedItem) -> Badge:
    if isinstance(item, Unkept):
        return Badge("!", "muted")
    return _BADGES[item.how]._replace(token="muted") if item.undone else _BADGES[item.how]


def display_path(path: str) -> str:
    """Return a path on one line, with invisible characters spelled out."""
    return reveal_invisible(path).replace("\n", "⟨U+000A⟩").replace("\t", "⟨U+0009⟩")


def row_tag(item: ChangedItem) -> str:
    """Return the word that a file's row shows beside its line counts, or in place of them."""
    if isinstance(item, Unkept):
        return "not kept"
    if item.undone:
        return "undone"
    if item.ignored:
        return "ignored"
    if item.history_deleted:
        return "history deleted"
    if item.kind == "long":
        return "large"
    return item.kind if item.kind not in ("text", "missing") else "mode" * bool(item.modes)


def line_counts(files: Sequence[ChangedItem]) -> tuple[str, str]:
    """Return "+N" and "−N" for the changes that are not undone. A count of zero is empty."""
    texts = [each for each in files if isinstance(each, FileChange) and each.kind == "text"]
    added = sum(each.added for each in texts if not each.undone)
    removed = sum(each.removed for each in texts if not each.undone)
    return f"+{added:,}" * bool(added), f"−{removed:,}" * bool(removed)


def describe_change(item: ChangedItem) -> str:
    if isinstance(item, Unkept):
        return f"Changed, but not kept: {item.why}"
    how = f"{item.how.capitalize()} {_KINDS[item.kind]}"
    parts = [f"{how}, from {display_path(item.was)}" if item.was else how]
    if item.kind in ("binary", "long"):
        parts.append(wording.size(item.size))
    if item.ignored:
        parts.append("ignored by git")
    if item.modes:
        parts.append("mode {:o} → {:o}".format(*item.modes))
    return " · ".join(parts)


def undone_or_shared_warning(item: ChangedItem) -> str:
    if isinstance(item, Unkept):
        return ""
    if item.undone:
        return "Undone. This is the change that was taken back."
    return "Something else may have written it, so this may not be the agent’s change." * item.shared


def no_diff_reason(item: ChangedItem) -> str:
    """Say why a file has no diff to show. Empty if it has one."""
    if isinstance(item, Unkept):
        return "No copy of it is kept, so this change cannot be shown or undone."
    if item.kind != "repository" and (item.added or item.removed):
        return ""
    return {
        "binary": "A binary file has no lines to compare.",
        "long": f"Text over {wording.size(COMPARED_BYTES)} is not compared. It is undone like any other.",
        "folder": "Only the folder itself changed.",
        "missing": "It has changed since, and no copy of this version is kept.",
        "repository": "\n".join(map(display_path, item.details))
        or "The repository’s history came or went as a whole.",
    }.get(item.kind, "Its text is the same." if item.how in ("modified", "renamed") else "The file is empty.")


def file_totals_text(changes: ChangeSet) -> str:
    listed, undone = len(changes.files), sum(each.undone for each in changes.files)
    parts = [f"{wording.count(listed + changes.more, 'file')} changed"] if listed else []
    if _paths_with_deleted_history(changes):  # First, since a narrow window cuts the line's end.
        parts.insert(0, "Git history deleted")
    if undone:
        parts.append("undone" if undone == listed else f"{undone:,} undone")
    if changes.unkept:
        number = len(changes.unkept)
        parts.append(f"{number:,} not kept" if listed else f"{wording.count(number, 'change')} not kept")
    return " · ".join(parts)


def available_directions(changes: ChangeSet) -> list[Direction]:
    """Return which of undo and redo have files to work on."""
    undone = {each.undone for each in changes.files}
    both: tuple[Direction, ...] = ("undo", "redo")
    return [each for each in both if (each == "redo") in undone]


def _paths_with_deleted_history(changes: ChangeSet) -> list[str]:
    return [display_path(each.path) for each in changes.files if each.history_deleted and not each.undone]


def data_loss_warning(changes: ChangeSet) -> str:
    """Say which files would be beyond recall if a chat were deleted. Empty if there are none."""
    files = (each for each in changes.files if not (each.undone or each.history_deleted))
    in_force = [each for each in files if each.kind not in ("folder", "link")]
    deleted = [display_path(each.path) for each in in_force if each.how == "deleted"]
    changed = (each for each in in_force if each.how in ("modified", "renamed"))
    replaced = [
        display_path(each.path)
        for each in changed
        if each.removed or (each.kind in ("binary", "long") and not each.was)
    ]
    parts = []
    if deleted:
        parts.append(f"{wording.count(len(deleted), 'file')} that it deleted: {wording.listed(deleted, 5)}")
    if replaced:
        number = wording.count(len(replaced), "file")
        parts.append(f"the earlier version of {number}: {wording.listed(replaced, 5)}")
    opening = "It"
    if histories := _paths_with_deleted_history(changes):
        opening = f"This chat deleted the git history in {wording.listed(histories, 5)}. It"
        parts.insert(0, "that history")
    if not parts:
        return ""
    copies = ", and of ".join(parts)
    return f"{opening} may hold the only copy of {copies}. Undo its changes first if you need that."


def coverage_gaps(changes: ChangeSet) -> Iterator[str]:
    """Yield a sentence for each kind of change that the file list leaves out."""
    if changes.more:
        rest = wording.count(changes.more, "more file")
        yield f"The list and the line counts leave out {rest}, which Undo all includes."
    if changes.pruned:
        yield "Older changes were dropped to save space, and cannot be shown or undone."
    if changes.caches:
        caches = wording.listed([*map(display_path, changes.caches)], 3)
        yield f"Caches changed too, and are not undone: {caches}."
    if changes.skipped:
        skipped = wording.listed([display_path(str(each)) for each in changes.skipped], 3)
        yield f"Skipped, so changes there may go unseen: {skipped}."

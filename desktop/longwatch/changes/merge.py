"""Applies a file's edits on top of other writers' changes, with a three-way merge of text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Final, NamedTuple

from longwatch.changes.content_store import ContentStore, NoCopy
from longwatch.core.diffs import changes
from longwatch.core.limits import MIB
from longwatch.core.snapshots import Edit, Kind, Node
from longwatch.system.text_file import TextFile

_LINE: Final = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class _Patch(NamedTuple):
    start: int
    stop: int
    lines: tuple[str, ...]


def merge_text(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Merge two versions of a base. Return None if they touch the same lines, or are not text."""
    if (file := TextFile.decode(base)) is None:
        return None
    versions, codec = [base, ours, theirs], (file.encoding, "surrogateescape")
    try:
        texts = [each.decode(*codec) for each in versions]
        if [text.encode(*codec) for text in texts] != versions or any("\0" in text for text in texts):
            return None
    except UnicodeError:
        return None
    old, *sides = map(_LINE.findall, texts)
    patches = sorted({patch for side in sides for patch in _diff_as_patches(old, side)})
    if any(_overlap(first, second) for first, second in pairwise(patches)):
        return None
    for patch in reversed(patches):
        old[patch.start : patch.stop] = patch.lines
    if not all(line.endswith(("\n", "\r")) for line in old[:-1]):
        return None  # One side added lines after what the other made the last.
    return "".join(old).encode(*codec)


def _diff_as_patches(old: list[str], new: list[str]) -> list[_Patch]:
    found = changes(old, new)
    return [_Patch(each.old.start, each.old.stop, (*new[each.new.start : each.new.stop],)) for each in found]


def _overlap(first: _Patch, second: _Patch) -> bool:
    """Whether two patches touch the same lines. Two insertions at one place do, having no order."""
    return first.stop > second.start or first.start == first.stop == second.start == second.stop


_MERGED_BYTES: Final = 16 * MIB


class Conflict(Exception):
    """An edit and a later one cannot both hold."""


def chains(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    """Group edits by path, joining those with no other writer's between them and dropping no-ops."""
    found: defaultdict[str, list[Edit]] = defaultdict(list)
    for edit in edits:
        chain = found[edit.path]
        if chain and chain[-1].after == edit.before:
            last = chain.pop()
            shared, in_place = edit.shared or last.shared, edit.in_place and last.in_place
            edit = edit._replace(before=last.before, shared=shared, in_place=in_place)
        if edit.before != edit.after:
            chain.append(edit)
    return {path: chain for path, chain in found.items() if chain}


def apply_edits(node: Node | None, chain: Iterable[Edit], contents: ContentStore) -> Node | None:
    """Return what `node` becomes when the edits are made to it, merging if need be. Raises Conflict."""
    for edit in chain:
        node = _apply_edit(node, edit.before, edit.after, contents)
    return node


def can_reorder(
    node: Node | None, chain: Sequence[Edit], skipped: Sequence[Edit], contents: ContentStore
) -> bool:
    """Whether making `chain` before the edits that should precede it still leads to the same end."""
    if any(each.changes_kind for each in (*skipped, *chain)):
        return False
    try:
        in_order = apply_edits(node, [*skipped, *chain], contents)
        return in_order == apply_edits(node, [*chain, *skipped], contents)
    except Conflict:
        return True  # Whichever meets the conflict reports it.


def _apply_edit(
    now: Node | None, before: Node | None, after: Node | None, contents: ContentStore
) -> Node | None:
    if now and before and after and now.kind is before.kind is after.kind:
        mode = (now.mode & ~(before.mode ^ after.mode)) | (after.mode & (before.mode ^ after.mode))
        if after.content in (before.content, now.content):
            return now._replace(mode=mode)
        if contents.are_same(now, before):
            return after._replace(mode=mode)
        if contents.are_same(now, after):
            return now._replace(mode=mode)
        if now.kind is Kind.FILE and (content := _merge_contents(before, now, after, contents)) is not None:
            return contents.save_file(content, mode)
    elif contents.are_same(now, before):
        return after
    elif contents.are_same(now, after):
        return now
    raise Conflict


def _merge_contents(before: Node, now: Node, after: Node, contents: ContentStore) -> bytes | None:
    if max(before.size, now.size, after.size) > _MERGED_BYTES:
        return None
    try:
        base, ours, theirs = map(contents.read, (before, now, after))
    except NoCopy:
        return None
    return theirs if ours == base else merge_text(base, ours, theirs)

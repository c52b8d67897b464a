"""Making one change in a text that has had others since."""

import re
from itertools import pairwise
from typing import Final, NamedTuple

from longwatch.core.diffs import changes
from longwatch.system.text_file import TextFile

_LINE: Final = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class _Patch(NamedTuple):
    start: int
    stop: int
    lines: tuple[str, ...]


def merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """The base with the changes of both. None if they touch the same lines, or if it is not text."""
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
    patches = sorted({patch for side in sides for patch in _patches(old, side)})
    if any(_collide(first, second) for first, second in pairwise(patches)):
        return None
    for patch in reversed(patches):
        old[patch.start : patch.stop] = patch.lines
    if not all(line.endswith(("\n", "\r")) for line in old[:-1]):
        return None  # One side added lines after what the other made the last.
    return "".join(old).encode(*codec)


def _patches(old: list[str], new: list[str]) -> list[_Patch]:
    found = changes(old, new)
    return [_Patch(each.old.start, each.old.stop, (*new[each.new.start : each.new.stop],)) for each in found]


def _collide(first: _Patch, second: _Patch) -> bool:
    """Two insertions at one place do, since nothing says which comes first."""
    return first.stop > second.start or first.start == first.stop == second.start == second.stop

"""Comparing texts line by line."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Final, NamedTuple, TypeAlias

from longwatch.core.invisible_characters import reveal_newlines
from longwatch.core.limits import DIFF_CHARACTERS

_CONTEXT: Final = 3
# difflib takes cubic time at worst, so a stretch with more pairs of lines is first split at anchors.
_MOST_PAIRS: Final = 10_000
_MOST_SPLITS: Final = 8
_RUN_LENGTHS: Final = (1, 16)

_Pair: TypeAlias = tuple[int, int]
"""A line's place in the old text and in the new."""


class Diff(NamedTuple):
    text: str
    added: int
    removed: int


class LineChange(NamedTuple):
    old: range
    new: range


def split_lines(text: str) -> list[str]:
    """Split into lines as editors do. `str.splitlines` also breaks at form feeds and the like."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


def patch(before: str, after: str) -> Iterator[str]:
    """Yield the lines of unified-diff hunks that turn `before` into exactly `after`."""
    return _format_hunks(_exact_lines(before), _exact_lines(after))


def diff(name: str, before: str, after: str) -> Diff:
    """Return a unified diff for a tool's card: it ignores line endings, and is cut if too long."""
    split = split_lines if "\r" in before and "\n" not in before else _card_lines
    body = [*_format_hunks(split(before), split(after))]
    text = "\n".join([f"--- a/{reveal_newlines(name)}", f"+++ b/{reveal_newlines(name)}", *body])
    if len(text) > DIFF_CHARACTERS:
        text = f"{text[:DIFF_CHARACTERS]}\n\\ The rest of this change is too long to show."
    signs = [line[0] for line in body]
    return Diff(text + "\n", signs.count("+"), signs.count("-"))


def _card_lines(text: str) -> list[str]:
    """Split into lines, keeping a CR that changes what a shell reads: alone, or after a backslash."""
    lines = re.split(r"(?<!\\)\r\n|\n", text)
    return lines if lines[-1] else lines[:-1]


def _exact_lines(text: str) -> list[str]:
    """Split into lines without loss, marking a missing final newline as git does."""
    *lines, last = text.split("\n")
    return [*lines, f"{last}\n\\ No newline at end of file"] if last else lines


def _format_hunks(old: list[str], new: list[str]) -> Iterator[str]:
    hunks: list[list[LineChange]] = []
    for change in changes(old, new):
        if not hunks or change.old.start - hunks[-1][-1].old.stop > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(change)
    return (line for hunk in hunks for line in _format_hunk(hunk, old, new))


def changes(
    old: list[str], new: list[str], old_at: int = 0, new_at: int = 0, splits: int = _MOST_SPLITS
) -> Iterator[LineChange]:
    """Yield the ranges that differ between two stretches of lines, which begin at `old_at` and `new_at`."""
    if old == new:
        return
    head = common_prefix_length(old, new)
    tail = common_prefix_length(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    old_at, new_at = old_at + head, new_at + head
    if len(old) * len(new) <= _MOST_PAIRS:
        for kind, i, i_end, j, j_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if kind != "equal":
                yield LineChange(range(old_at + i, old_at + i_end), range(new_at + j, new_at + j_end))
    elif splits and (anchors := _find_anchors(old, new)):
        i = j = 0
        for i_end, j_end in [*anchors, (len(old), len(new))]:
            yield from changes(old[i:i_end], new[j:j_end], old_at + i, new_at + j, splits - 1)
            i, j = i_end + 1, j_end + 1
    else:
        yield LineChange(range(old_at, old_at + len(old)), range(new_at, new_at + len(new)))


def common_prefix_length(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (index for index, (left, right) in enumerate(zip(old, new, strict=False)) if left != right)
    return next(differing, min(len(old), len(new)))


def _find_anchors(old: list[str], new: list[str]) -> list[_Pair]:
    """Pair up lines to split a long diff at: starts of runs unique to both sides, or else repeats."""
    for length in _RUN_LENGTHS:
        in_old, in_new = _index_runs(old, length), _index_runs(new, length)
        shared = [(places, in_new[run]) for run, places in in_old.items() if run in in_new]
        if unique := [(left[0], right[0]) for left, right in shared if len(left) == len(right) == 1]:
            return _longest_increasing(unique)
    repeats = (pair for left, right in shared for pair in zip(left, right, strict=False))
    return _longest_increasing(sorted(repeats))


def _index_runs(lines: list[str], length: int) -> dict[tuple[str, ...], list[int]]:
    """Map each run of `length` lines to the positions where it begins."""
    places: dict[tuple[str, ...], list[int]] = {}
    for place in range(len(lines) - length + 1):
        places.setdefault(tuple(lines[place : place + length]), []).append(place)
    return places


def _longest_increasing(pairs: list[_Pair]) -> list[_Pair]:
    """Return the most pairs that are in order on both sides, by patience sorting."""
    tops: list[_Pair] = []
    previous: dict[_Pair, _Pair | None] = {}
    for pair in pairs:
        pile = bisect_left(tops, pair[1], key=lambda top: top[1])
        previous[pair] = tops[pile - 1] if pile else None
        tops[pile : pile + 1] = [pair]
    rise = tops[-1:]
    while rise and (earlier := previous[rise[-1]]):
        rise.append(earlier)
    return rise[::-1]


def _format_hunk(hunk: list[LineChange], old: list[str], new: list[str]) -> Iterator[str]:
    first, last = hunk[0], hunk[-1]
    lead, trail = min(_CONTEXT, first.old.start), min(_CONTEXT, len(old) - last.old.stop)
    old_span = _format_range(first.old.start - lead, last.old.stop + trail)
    yield f"@@ -{old_span} +{_format_range(first.new.start - lead, last.new.stop + trail)} @@"
    done = first.old.start - lead
    for change in hunk:
        yield from (f" {line}" for line in old[done : change.old.start])
        yield from (f"-{old[place]}" for place in change.old)
        yield from (f"+{new[place]}" for place in change.new)
        done = change.old.stop
    yield from (f" {line}" for line in old[done : done + trail])


def _format_range(start: int, stop: int) -> str:
    return str(stop) if stop - start == 1 else f"{start + (stop > start)},{stop - start}"

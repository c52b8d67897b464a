"""Parses one file's diff into numbered lines, and highlights them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import PurePosixPath
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.diffs import common_prefix_length
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.ui.kit.syntax_highlighting import StyledSpan, highlight, unclosed_opener

REMARK: Final = "@"

_HUNK: Final = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_WORD: Final = re.compile(r"\w+|.")
_LONGEST_LINE: Final = 1000
_MOST_TO_COLOUR: Final = 8000
_LOOK_BACK: Final = 1000
_MOST_PAIRS: Final = 20


class NumberedLine(NamedTuple):
    sign: str
    text: str
    old: int | None = None
    new: int | None = None
    is_continuation: bool = False
    """Whether this continues a line that Qt would take too long to lay out whole."""


def parse_diff(diff: str) -> Iterator[NumberedLine]:
    """Yield one file's numbered lines from a unified diff, with a remark for each unchanged stretch."""
    rows = diff.removesuffix("\n").split("\n")
    # Line ends are shown only where they differ, or else a change of them would look like none.
    mixed = "\r\n" in diff and bool(re.search(r"^(?!--- |\+\+\+ )[-+ ].*(?<!\r)\n(?!\\)", diff, re.MULTILINE))
    old = new = 1
    inside = False
    for row in rows:
        sign = row[:1]
        if row.startswith("diff --git"):
            if row != rows[0]:  # A folder took the file's place, and these are the files in it.
                return
            inside = False
        elif hunk := _HUNK.match(row):
            if (gap := int(hunk[1]) - old) > 0:
                yield NumberedLine(REMARK, f"⋯ {wording.count(gap, 'unchanged line')}")
            old, new, inside = int(hunk[1]), int(hunk[2]), True
        elif inside and sign == "\\":
            yield NumberedLine(REMARK, row[2:])
        elif inside:
            text = row[1:] if mixed else row[1:].removesuffix("\r")
            numbers = None if sign == "+" else old, None if sign == "-" else new
            yield NumberedLine(sign, reveal_invisible(text[:_LONGEST_LINE]), *numbers)
            for start in range(_LONGEST_LINE, len(text), _LONGEST_LINE):
                piece = reveal_invisible(text[start : start + _LONGEST_LINE])
                yield NumberedLine(sign, piece, is_continuation=True)
            old, new = old + (sign != "+"), new + (sign != "-")


def highlight_lines(
    lines: Sequence[NumberedLine], wanted: range, language: str
) -> Iterator[tuple[int, list[StyledSpan]]]:
    """Yield each wanted line's syntax spans. Old and new text are lexed apart: mixed, they are no program."""
    for is_remark, group in groupby(wanted, lambda index: lines[index].sign == REMARK):
        stretch = [*group]
        if is_remark or sum(len(lines[index].text) for index in stretch) > _MOST_TO_COLOUR:
            continue
        for other in "+-":
            if side := [index for index in stretch if lines[index].sign != other]:
                code = "\n".join(lines[index].text for index in side)
                spans = highlight(code, language, _open_construct(lines, stretch[0], other))
                yield from zip(side, _split_spans_by_line(spans), strict=True)


def changed_span(lines: Sequence[NumberedLine], index: int) -> range:
    """Return the characters of a line that its counterpart lacks, where a few lines replaced as many."""
    line = lines[index]
    start = max(index - 2 * _MOST_PAIRS, 0)
    signs = "".join(each.sign for each in lines[start : index + 2 * _MOST_PAIRS])
    for found in re.finditer(r"(-+)(\++)", signs):
        pairs = len(found[1])
        if found.start() <= index - start < found.end() and pairs == len(found[2]) < _MOST_PAIRS:
            return _differing_words(line.text, lines[index + (pairs if line.sign == "-" else -pairs)].text)
    return range(0)


def language_of(path: str) -> str:
    file, languages = PurePosixPath(path), _languages_by_pattern()
    return languages.get(file.name) or languages.get(f"*{file.suffix.lower()}", "")


def _differing_words(text: str, other: str) -> range:
    """Return the range of whole words not shared with `other`. Empty if only the indent is shared."""
    ours, theirs = _WORD.findall(text), _WORD.findall(other)
    head = common_prefix_length(ours, theirs)
    tail = common_prefix_length(ours[head:][::-1], theirs[head:][::-1])
    before, after = "".join(ours[:head]), "".join(ours[len(ours) - tail :])
    return range(len(before), len(text) - len(after)) if before.strip() or after else range(0)


def _open_construct(lines: Sequence[NumberedLine], index: int, other: str) -> str:
    """Return the string or comment that is still open at `index`, if the hunk starts near enough to tell."""
    start = index
    while start and lines[start - 1].sign != REMARK:
        start -= 1
        if index - start > _LOOK_BACK:
            return ""
    return unclosed_opener("\n".join(each.text for each in lines[start:index] if each.sign != other))


def _split_spans_by_line(spans: Sequence[StyledSpan]) -> list[list[StyledSpan]]:
    lines: list[list[StyledSpan]] = [[]]
    for span in spans:
        first, *rest = span.text.split("\n")
        lines[-1].append(span._replace(text=first))
        lines += ([span._replace(text=text)] for text in rest)
    return lines


@cache
def _languages_by_pattern() -> Mapping[str, str]:
    """Map file patterns to languages. Pygments' own search imports lexers and looks for plugins."""
    from pygments.lexers import get_all_lexers

    found: dict[str, str] = {}
    for _, aliases, patterns, _ in get_all_lexers(plugins=False):
        for pattern in patterns if aliases else ():
            if pattern not in found or pattern.removeprefix("*.") in aliases:
                found[pattern] = aliases[0]
    return found

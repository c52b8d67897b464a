"""Prepares program output, tool arguments and diffs for display, with no character hidden."""

import json
import re
from typing import Final, Literal, NamedTuple

from longwatch.core.invisible_characters import reveal_invisible

_HUNK: Final = re.compile(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})(?:,\d+)? @@")
_TERMINAL_CODE: Final = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)")
_CONTROL: Final = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


class DiffLine(NamedTuple):
    sign: Literal["+", "-", " ", "@"]
    """`@` marks a gap or a remark, which is not a line of the file."""
    number: int | None
    text: str


def printable(output: str) -> str:
    """A program's output without the codes that were meant for a terminal."""
    return _CONTROL.sub("\ufffd", _TERMINAL_CODE.sub("", output).replace("\r", "\n"))


def arguments_text(arguments: str) -> str:
    """A call's arguments as `name: value` lines, or as they were written if they are no JSON object."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        return reveal_invisible(arguments)
    lines = []
    for name, value in parsed.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
        lines.append(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}")
    return reveal_invisible("\n".join(lines))


def diff_lines(diff: str) -> list[DiffLine]:
    lines: list[DiffLine] = []
    old = new = 0
    in_hunk = False
    for line in diff.removesuffix("\n").split("\n"):
        text = reveal_invisible(line[1:] if line.endswith("\\\r") else line[1:].removesuffix("\r"))
        if hunk := _HUNK.match(line):
            if in_hunk:
                lines.append(DiffLine("@", None, "⋯"))
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
        elif in_hunk and line.startswith("+"):
            lines.append(DiffLine("+", new, text))
            new += 1
        elif in_hunk and line.startswith("-"):
            lines.append(DiffLine("-", old, text))
            old += 1
        elif in_hunk and line.startswith(" "):
            lines.append(DiffLine(" ", new, text))
            old, new = old + 1, new + 1
        elif not line.startswith(("--- ", "+++ ")):
            lines.append(DiffLine("@", None, reveal_invisible(line.removeprefix("\\ "))))
    return lines


def count_added_and_removed(diff: str) -> tuple[int, int]:
    hunks = diff[max(diff.find("\n@@"), 0) :] if diff.startswith("--- ") else diff
    return hunks.count("\n+"), hunks.count("\n-")

"""Amounts in words, the same in the window, on the command line and for the model."""

import re
from collections.abc import Sequence
from datetime import datetime

_MARKS = (
    r"(?m)^ *```.*|^#+ |`([^`\n]+)`|(?<![\w*])\*\*(\w[^*\n]*)\*\*|(?<!\S)\*(\w[\w ]*)(?<! )\*(?![\w*])"
    r"|\[([^][\n]+)\]\(https?:[^\s()]*\)"
)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def tokens(number: int) -> str:
    if number < 1000:
        return count(number, "token")
    if number < 999_500:
        return f"{number / 1000:.{1 if number < 9950 else 0}f}k tokens"
    return f"{number / 1_000_000:.1f}M tokens"


def cost(dollars: float | None) -> str:
    if dollars is None:
        return "cost unknown"
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def duration(seconds: float) -> str:
    if 0 < seconds < 0.1:
        return "<0.1 s"
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def size(number: int) -> str:
    for unit, step in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if number >= step:
            return f"{number / step:.1f}".removesuffix(".0") + f" {unit}"
    return count(number, "byte")


def one_line(text: str, most: int) -> str:
    """The text on one line of at most `most` characters, cut at a word where one is near."""
    line = " ".join(text.split(maxsplit=most)[:most])
    if len(line) <= most:
        return line
    start = line[: most - 1]
    words = start.rpartition(" ")[0]
    return (words if len(words) > most * 2 // 3 else start) + "…"


def gist(markdown: str, most: int) -> str:
    """Its start on one line, without the commonest marks."""
    bare = re.sub(_MARKS, lambda found: next(filter(None, found.groups()), ""), markdown[: 4 * most])
    return one_line(bare, most)


def opening(text: str, most: int) -> str:
    """The first sentence or line, within `most` characters."""
    return one_line(re.split(r"(?<=[.!?])\s|\n\s*\n", text.strip()[: most * 4], maxsplit=1)[0], most)


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells, lined up for a fixed-width font."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def moment(time: datetime, now: datetime) -> str:
    """Such as `Tomorrow at 09:30`. Both times are in the same zone."""
    date = f"{time:%A} {time.day} {time:%B}" + ("" if time.year == now.year else f" {time.year}")
    day = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}.get((time.date() - now.date()).days, date)
    return f"{day} at {time:%H:%M:%S}".removesuffix(":00")

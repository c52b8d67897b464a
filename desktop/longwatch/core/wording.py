"""Formats counts, costs, times, sizes and short texts for the window, the command line and the model."""

import re
from collections.abc import Sequence
from datetime import datetime

_MARKS = (
    r"(?m)^ *```.*|^#+ |`([^`\n]+)`|(?<![\w*])\*\*(\w[^*\n]*)\*\*|(?<!\S)\*(\w[\w ]*)(?<! )\*(?![\w*])"
    r"|\[([^][\n]+)\]\(https?:[^\s()]*\)"
)


def count(number: int, noun: str) -> str:
    """Format a number with its noun, such as `3 files`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join names with commas, and end with `and 3 more` after the first `most`."""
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
    """Shorten text to one line of at most `most` characters, cut at a word where one is near."""
    line = " ".join(text.split(maxsplit=most)[:most])
    if len(line) <= most:
        return line
    start = line[: most - 1]
    words = start.rpartition(" ")[0]
    return (words if len(words) > most * 2 // 3 else start) + "…"


def gist(markdown: str, most: int) -> str:
    """Shorten Markdown to one line, without the commonest marks."""
    bare = re.sub(_MARKS, lambda found: next(filter(None, found.groups()), ""), markdown[: 4 * most])
    return one_line(bare, most)


def opening(text: str, most: int) -> str:
    """Return a text's first sentence or paragraph, within `most` characters."""
    return one_line(re.split(r"(?<=[.!?])\s|\n\s*\n", text.strip()[: most * 4], maxsplit=1)[0], most)


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Line up rows of cells for a fixed-width font."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def moment(time: datetime, now: datetime) -> str:
    """Format a time relative to now, such as `Tomorrow at 09:30`. Both must be in the same zone."""
    date = f"{time:%A} {time.day} {time:%B}" + ("" if time.year == now.year else f" {time.year}")
    day = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}.get((time.date() - now.date()).days, date)
    return f"{day} at {time:%H:%M:%S}".removesuffix(":00")

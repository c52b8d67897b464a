"""Reads what follows `/loop` and `/schedule`. No shell quoting: a prompt is prose, full of apostrophes."""

import re
from typing import Final, NamedTuple

from longwatch.core.errors import UserError
from longwatch.core.runs import DEFAULT_ITERATIONS, MOST_ITERATIONS

LOOP_USAGE: Final = "TEXT [--until GOAL] [--iterations N]"

_LOOP_OPTION: Final = re.compile(r"(?<!\S)--(until|iterations)(?:[\s=]+|$)")
_QUOTED: Final = re.compile(r"""(["'])(.+?)\1(?:\s+(.*))?""", re.DOTALL)
_COUNT: Final = re.compile(r"([0-9]{1,5})(?:\s+(.*))?", re.DOTALL)
_SCHEDULE: Final = re.compile(r"""(?:(@\w+)|"([^"]+)"|'([^']+)'|(\S+(?:\s+\S+){4}))\s+(\S.*)""", re.DOTALL)


class LoopArguments(NamedTuple):
    text: str
    until: str | None
    iterations: int


def read_loop(argument: str) -> LoopArguments:
    """Words after a number, or after a goal in quotes, belong to the text."""
    misspelt = UserError(f"Write it as /loop {LOOP_USAGE}, with N from 1 to {MOST_ITERATIONS:,}.")
    first, *rest = (piece.strip() for piece in _LOOP_OPTION.split(argument))
    names, values = rest[::2], rest[1::2]
    if len(set(names)) < len(names) or not all(values):
        raise misspelt
    pieces, goal, iterations = [first], None, DEFAULT_ITERATIONS
    for name, value in zip(names, values, strict=True):
        if name == "until":
            quoted = _QUOTED.fullmatch(value)
            goal, more = quoted.group(2, 3) if quoted else (value, None)
        elif count := _COUNT.fullmatch(value):
            iterations, more = int(count[1]), count[2]
        else:
            raise misspelt
        pieces.append(more)
    text = " ".join(filter(None, pieces))
    if not (text and 1 <= iterations <= MOST_ITERATIONS):
        raise misspelt
    return LoopArguments(text, goal, iterations)


def read_schedule(argument: str) -> tuple[str, str]:
    """The cron expression and the text."""
    found = _SCHEDULE.fullmatch(argument)
    if found is None:
        raise UserError(
            "Write it as /schedule CRON TEXT, as in: /schedule 30 9 * * mon-fri Triage the tickets"
        )
    return next(filter(None, found.groups())), found[5]

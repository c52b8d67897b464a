"""Text styles, and the SGR escape codes that change them."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Final, NamedTuple

from longwatch.core.terminals import DEFAULT_COLOUR, RGB, Look

_SETS_LOOK: Final = {
    1: Look.BOLD,
    2: Look.FAINT,
    3: Look.ITALIC,
    4: Look.UNDERLINED,
    7: Look.REVERSED,
    8: Look.HIDDEN,
    9: Look.STRUCK,
}
_CLEARS_LOOK: Final = {20 + code: look for code, look in _SETS_LOOK.items() if code > 2} | {
    22: Look.BOLD | Look.FAINT
}
_FOREGROUNDS: Final = {30 + n: n for n in range(8)} | {90 + n: 8 + n for n in range(8)} | {39: DEFAULT_COLOUR}


class Pen(NamedTuple):
    """The style that text is written in: foreground colour, background colour and attribute flags."""

    ink: int = DEFAULT_COLOUR
    paper: int = DEFAULT_COLOUR
    look: int = 0


PLAIN: Final = Pen()


def parse_parameter(digits: str) -> int:
    return int(digits[:5]) if digits.isdecimal() else 0


@lru_cache(maxsize=1024)
def apply_sgr(pen: Pen, parameters: str) -> Pen:
    """Return the style after `CSI parameters m`."""
    ink, paper, look = pen
    words = iter(parameters.split(";"))
    for word in words:
        code, *parts = map(parse_parameter, word.split(":"))
        if code == 0:
            ink, paper, look = PLAIN
        elif code in (38, 48, 58):
            # With colons, a colour space may come before the red.
            colour = _parse_colour(iter(parts[:1] + parts[1:][-3:]) if parts else map(parse_parameter, words))
            ink, paper = colour if code == 38 else ink, colour if code == 48 else paper
        elif code in _SETS_LOOK:
            look = look & ~int(_SETS_LOOK[code]) if parts == [0] else look | int(_SETS_LOOK[code])
        elif code in _CLEARS_LOOK:
            look &= ~int(_CLEARS_LOOK[code])
        else:
            ink, paper = _FOREGROUNDS.get(code, ink), _FOREGROUNDS.get(code - 10, paper)
    return Pen(ink, paper, look)


def _parse_colour(numbers: Iterator[int]) -> int:
    match next(numbers, 0):
        case 5:
            return next(numbers, 0) % 256
        case 2:
            return RGB + int.from_bytes(bytes(part % 256 for part in islice(numbers, 3)))
        case _:
            return DEFAULT_COLOUR

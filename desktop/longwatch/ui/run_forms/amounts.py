"""Parses and formats costs, tokens and times as people type them. Ambiguous input is refused."""

import re
from decimal import Decimal
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError

_NUMBER: Final = r"[0-9.,]*[0-9]"
_THOUSANDS: Final = r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*"
_FACTORS: Final = {"": 1, "k": 1000, "m": 1_000_000}
_LARGEST: Final = 10**12


def read_cost(text: str) -> float:
    hint = "Give US dollars, such as $5 or 0.50."
    found = re.fullmatch(rf"(?:us)?\$?({_NUMBER})(?:\$|usd|dollars?)?", _normalise(text))
    if not found:
        raise _unreadable_error(text, hint)
    return float(_check_range(_parse_number(found[1], text, hint), text))


def read_tokens(text: str) -> int:
    hint = "Give a whole number of tokens, such as 200k or 1.5M."
    found = re.fullmatch(rf"({_NUMBER})([km]?)(?:tokens?)?", _normalise(text))
    if not found:
        raise _unreadable_error(text, hint)
    number = _parse_number(found[1], text, hint, whole=not found[2]) * _FACTORS[found[2]]
    if number != int(number):
        raise _unreadable_error(text, hint)
    return int(_check_range(number, text))


def read_minutes(text: str) -> float:
    hint = "Give minutes or hours, such as 45 or 1h 30m."
    pattern = rf"(?:({_NUMBER})(?:h|hrs?|hours?))?(?:({_NUMBER})(?:m|mins?|minutes?)?)?"
    found = re.fullmatch(pattern, _normalise(text))
    if not found:
        raise _unreadable_error(text, hint)
    hours, minutes = (_parse_number(part or "0", text, hint) for part in found.groups())
    return float(_check_range(hours * 60 + minutes, text))


def read_count(text: str, most: int) -> int:
    hint = f"Give a whole number from 1 to {most:,}."
    number = _parse_number(_normalise(text), text, hint, whole=True)
    if number != int(number) or not 1 <= number <= most:
        raise UserError(hint)
    return int(number)


def write_cost(dollars: float) -> str:
    return f"${dollars:.2f}" if round(dollars, 2) == dollars else f"${_format_decimal(dollars)}"


def write_tokens(number: int) -> str:
    for suffix, factor in (("M", 1_000_000), ("k", 1000)):
        if number >= factor and number % (factor // 10) == 0:
            return _format_decimal(number / factor) + suffix
    return f"{number:,}"


def write_minutes(minutes: float) -> str:
    return f"{_format_decimal(minutes)} min"


def _normalise(text: str) -> str:
    """Lower the case and drop spaces, except those between digits that do not mark thousands."""
    text = re.sub(r"(?<=[0-9])[\s_'](?=[0-9]{3}(?![0-9]))", "", text.lower())
    return re.sub(r"(?<![0-9])\s+|\s+(?![0-9])", "", text)


def _parse_number(digits: str, text: str, hint: str, *, whole: bool = False) -> Decimal:
    """Parse digits in which a point or a comma may mark either decimals or thousands."""
    if grouped := re.fullmatch(rf"{_THOUSANDS}(?:(?!\1)[.,]([0-9]+))?", digits):
        mark = grouped[1]
        if not (whole or grouped[2] or digits.count(mark) > 1):
            large, small = digits.replace(mark, ""), _format_decimal(float(digits.replace(",", ".")))
            raise UserError(f"{_quoted(text)} could mean {large} or {small}. Write the one you mean.")
        digits = digits.replace(mark, "")
    if not re.fullmatch(r"[0-9]{0,15}[.,]?[0-9]{1,20}", digits):
        raise _unreadable_error(text, hint)
    return Decimal(digits.replace(",", "."))


def _format_decimal(number: float) -> str:
    """Format a number, never with three decimals after a whole part, which would read as thousands."""
    text = f"{Decimal(repr(number)).normalize():f}"
    return f"{text}0" if re.fullmatch(_THOUSANDS, text) else text


def _check_range(number: Decimal, text: str) -> Decimal:
    if not 0 < number <= _LARGEST:
        fault = "too large" if number else "nothing at all"
        raise UserError(f"{_quoted(text)} is {fault}. For no limit, leave the field empty.")
    return number


def _unreadable_error(text: str, hint: str) -> UserError:
    return UserError(f"{_quoted(text)} is not clear. {hint}" if text.strip() else hint)


def _quoted(text: str) -> str:
    return f"“{wording.one_line(text, 30)}”"

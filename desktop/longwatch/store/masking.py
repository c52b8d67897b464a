"""Keeping keys out of what is stored."""

from collections.abc import Callable
from enum import Enum
from typing import Any, Final

from longwatch.core.record import Record

# A stand-in key can be a plain word, as `lm-studio` is. Hiding it in these fields would break the record.
_READ_BY_PROGRAMS: Final = frozenset(
    """
    access activity author binds call chat crew cut folder hash id key kind model name needs opaque outcome
    parent reason rejected role run seen state status tools type verdict verifies worker zone
    """.split()  # noqa: SIM905 - a list of strings would take a screen
)


def masked(value: Any, mask: Callable[[str], str]) -> Any:
    """A record or a piece of JSON, with every text in it masked."""
    match value:
        case str() if not isinstance(value, Enum):
            return mask(value)
        case Record():
            fields = (
                (name, each) for name, each in vars(value).items() if each and name not in _READ_BY_PROGRAMS
            )
            return value.but(**{name: masked(each, mask) for name, each in fields})
        case dict():
            return {name: masked(each, mask) for name, each in value.items()}
        case tuple() | list():
            return type(value)(masked(each, mask) for each in value)
        case _:
            return value

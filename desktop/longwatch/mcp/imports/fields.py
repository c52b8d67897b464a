"""Reading loosely typed values from another app's server entry."""

import math
import re
from typing import Final

from longwatch.core.errors import UserError

LONGEST: Final = 32_000
_UNFIT: Final = re.compile(r"[\0\ud800-\udfff]")
_TRUTHS: Final = {"true": True, "yes": True, "on": True, "1": True}
_TRUTHS.update(dict.fromkeys(("false", "no", "off", "0"), False))


class Fields:
    """Each method takes out a value that may go by several keys. Keys that are never taken stay `unread`."""

    def __init__(self, table: object) -> None:
        if not isinstance(table, dict):
            raise UserError("It should be an object with names and values.")
        self._left = {str(key): value for key, value in table.items() if value not in (None, "", [], {})}

    @property
    def unread(self) -> list[str]:
        return [key for key, value in self._left.items() if value is not False]

    def peek(self, key: str) -> object:
        return self._left.get(key)

    def take(self, *keys: str) -> object:
        """Remove all these keys, and return the value of the first that was present."""
        values = [self._left.pop(key) for key in keys if key in self._left]
        return values[0] if values else None

    def flatten(self, key: str) -> None:
        """If the key holds an object, treat its members as the entry's own."""
        if isinstance(self.peek(key), dict):
            self._left |= Fields(self.take(key))._left

    def text(self, *keys: str) -> str | None:
        value = self.take(*keys)
        return None if value is None else as_text(value, keys[0]).strip()

    def texts(self, *keys: str) -> list[str]:
        """Take a list, or one text that holds its items."""
        value = self.take(*keys)
        if isinstance(value, str):
            return as_text(value, keys[0]).replace(",", " ").split()
        if not isinstance(value, list | None):
            raise UserError(f"{keys[0]} should be a list.")
        # Codex may give a variable as an object with its name.
        items = (each.get("name") if isinstance(each, dict) else each for each in value or ())
        return [as_text(each, f"Each of {keys[0]}") for each in items]

    def table(self, *keys: str) -> dict[str, str]:
        """Take a mapping of names to text, which may also be written as a list of pairs."""
        value = self.take(*keys) or {}
        if isinstance(value, list):
            value = dict(_name_and_value(each, keys[0]) for each in value)
        if not isinstance(value, dict):
            raise UserError(f"{keys[0]} should be an object with names and values.")
        return {
            _checked_name(name, keys[0]): as_text(each, f"{name} in {keys[0]}")
            for name, each in value.items()
            if each is not None
        }

    def flag(self, key: str) -> bool | None:
        text = self.text(key)
        if text is not None and text.lower() not in _TRUTHS:
            raise UserError(f"{key} should be true or false.")
        return None if text is None else _TRUTHS[text.lower()]

    def number(self, *keys: str) -> float | None:
        """Take a number. Zero gives None too, since apps use it for the default."""
        try:
            number = float(self.text(*keys) or 0)
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            raise UserError(f"{keys[0]} should be a number, and not below zero.")
        return number or None


def as_text(value: object, name: str) -> str:
    if not isinstance(value, str | int | float):
        raise UserError(f"{name} should be text.")
    if isinstance(value, int) and value.bit_length() > 256:
        raise UserError(f"{name} is too large a number.")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > LONGEST:
        raise UserError(f"{name} is over the limit of {LONGEST:,} characters.")
    if _UNFIT.search(text):
        raise UserError(f"{name} holds characters that are not text.")
    return text


def _name_and_value(item: object, name: str) -> tuple[str, object]:
    match item:
        case {"name": str(key), "value": value}:
            return key, value
        case str() if found := re.fullmatch(r"([\w.-]+)(?:=|: *)(.*)", item, re.DOTALL):
            return found[1], found[2]
    raise UserError(f"{name} should be an object with names and values.")


def _checked_name(key: str, name: str) -> str:
    if not re.fullmatch(r"[\w.()-]+", key.strip()):
        raise UserError(f"A name in {name} is empty, or holds spaces or signs.")
    return key.strip()

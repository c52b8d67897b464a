"""The cron expressions that have a plain name, and times of day as people type them."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Final, NamedTuple

from longwatch.core.errors import UserError


class Repeat(StrEnum):
    HOURLY = "Every hour"
    DAILY = "Every day"
    WEEKDAYS = "On weekdays"
    WEEKLY = "Every week"
    MONTHLY = "Every month"
    CUSTOM = "Custom"


WEEKDAYS: Final[Mapping[str, str]] = {
    name[:3].lower(): f"on {name}"
    for name in ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
}
DAYS: Final[Mapping[str, str]] = {str(day): f"on day {day}" for day in range(1, 29)} | {
    "L": "on the last day"
}
"""Only those that every month has."""

_WEEKDAY_NUMBERS: Final = dict(zip("12345670", (*WEEKDAYS, "sun"), strict=True))


class Timetable(NamedTuple):
    repeat: Repeat
    hour: int = 9
    minute: int = 0
    weekday: str = "mon"
    day: str = "1"

    @classmethod
    def of(cls, cron: str) -> "Timetable":
        found = re.fullmatch(r"([0-5]?[0-9]) (\*|[01]?[0-9]|2[0-3]) (\S+) \* (\S+)", " ".join(cron.split()))
        if not found:
            return cls(Repeat.CUSTOM)
        minute, hour, day = int(found[1]), found[2], found[3].upper()
        weekday = _WEEKDAY_NUMBERS.get(found[4], found[4].lower())
        match hour, day, weekday:
            case "*", "*", "*":
                return cls(Repeat.HOURLY, minute=minute)
            case "*", _, _:
                return cls(Repeat.CUSTOM)
            case _, "*", "*":
                return cls(Repeat.DAILY, int(hour), minute)
            case _, "*", "mon-fri" | "1-5":
                return cls(Repeat.WEEKDAYS, int(hour), minute)
            case _, "*", _ if weekday in WEEKDAYS:
                return cls(Repeat.WEEKLY, int(hour), minute, weekday=weekday)
            case _, _, "*" if day in DAYS:
                return cls(Repeat.MONTHLY, int(hour), minute, day=day)
        return cls(Repeat.CUSTOM)

    @property
    def cron(self) -> str:
        hour = "*" if self.repeat is Repeat.HOURLY else self.hour
        day = self.day if self.repeat is Repeat.MONTHLY else "*"
        weekday = {Repeat.WEEKDAYS: "mon-fri", Repeat.WEEKLY: self.weekday}.get(self.repeat, "*")
        return f"{self.minute} {hour} {day} * {weekday}"


def read_time(text: str) -> tuple[int, int]:
    """The hour and the minute."""
    if found := re.fullmatch(r"([0-9]{1,2})(?:[:.]?([0-5][0-9]))? ?(?:([ap])m?)?", text.strip().lower()):
        hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
        if half and 1 <= hour <= 12:
            return hour % 12 + (12 if half == "p" else 0), minute
        if not half and hour < 24:
            return hour, minute
    raise UserError("Give a time of day, such as 09:30 or 5 pm.")


def read_minute(text: str) -> int:
    if found := re.fullmatch(r":?([0-5]?[0-9])", text.strip()):
        return int(found[1])
    raise UserError("Give the minute of the hour, from 0 to 59.")

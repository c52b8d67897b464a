"""The fields for when a schedule fires: presets, the cron expression, and a preview of the next times."""

import re
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum
from typing import Final, NamedTuple
from zoneinfo import available_timezones

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QCompleter, QLineEdit

from longwatch.core.errors import UserError
from longwatch.rpc.methods.schedules import PreviewSchedule
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.fields import Dropdown, Form, named, refuse
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, framed, stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID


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
"""The days that every month has."""

_WEEKDAY_NUMBERS: Final = dict(zip("12345670", (*WEEKDAYS, "sun"), strict=True))


class Timetable(NamedTuple):
    """A cron expression that has a plain name, such as "Every day"."""

    repeat: Repeat
    hour: int = 9
    minute: int = 0
    weekday: str = "mon"
    day: str = "1"

    @classmethod
    def from_cron(cls, cron: str) -> "Timetable":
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


def parse_hour_and_minute(text: str) -> tuple[int, int]:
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


_SHOWN_TIMES: Final = 3
_FIRING: Final = (
    "A firing is skipped while the last run has not ended, and missed ones run once. "
    "It runs with the permission mode below and your saved rules."
)


class TimingFields(Form):
    """Edits the cron expression that is saved. The presets write it, and follow it when it is typed."""

    def __init__(self, link: Link, cron: str, zone: str) -> None:
        super().__init__()
        self._link = link
        self._previews = Tasks(self, self._show_error)
        self._repeat = Dropdown({repeat: repeat.value for repeat in Repeat})
        self._weekday = named(Dropdown(WEEKDAYS), "Day of the week")
        self._day = named(Dropdown(DAYS), "Day of the month")
        self._at = label()
        self._time = named(QLineEdit("09:00"), "Time of day")
        self._minute = named(QLineEdit("0"), "Minute of the hour")
        self._cron = QLineEdit(cron, placeholderText="min hour day month weekday")
        self._zone = _ZoneChoice(zone)
        self._description, self._times = WrappedText(look="strong"), WrappedText(look="muted")
        self._lay_out()
        for choice in (self._repeat, self._weekday, self._day):
            choice.activated.connect(self._fill_cron_from_preset)
        for field in (self._time, self._minute):
            field.textEdited.connect(self._fill_cron_from_preset)
        self._cron.textEdited.connect(self._fill_preset_from_cron)
        self._zone.currentTextChanged.connect(self._start_preview)
        self._fill_preset_from_cron()

    def read_timing(self) -> PreviewSchedule:
        """Check the fields, and return a request that holds their cron expression and time zone."""
        try:
            self._read_preset()
        except UserError as error:
            refuse(self._minute if self._repeat.value is Repeat.HOURLY else self._time, str(error))
        if not self._cron.text().strip():
            refuse(self._cron, "Give a cron expression, or choose how it repeats.")
        return self._preview_request()

    def _lay_out(self) -> None:
        self._cron.setProperty("setup", "cron")
        for field in (self._time, self._minute):
            field.setFixedWidth(self.fontMetrics().horizontalAdvance("00:00 am") + 6 * GRID)
        preset = beside(self._repeat, self._weekday, self._day, self._at, self._time, self._minute)
        for choice in (self._repeat, self._weekday, self._day):
            choice.setMinimumContentsLength(2)
            preset.setStretchFactor(choice, 1)
        self.add("Repeats", self._repeat, within=preset)
        lines = stack(self._description, self._times, gap=GRID // 2, margins=(3 * GRID, 2 * GRID) * 2)
        forecast = framed("forecast", lines)
        # An error is shorter than the times, and the form must not jump while someone types.
        forecast.setMinimumHeight((_SHOWN_TIMES + 1) * self.fontMetrics().lineSpacing() + 4 * GRID)
        line = beside(Stretch(self._cron), label("in"), Stretch(self._zone))
        self.add("Cron", self._cron, _FIRING, within=stack(line, forecast))

    def _read_preset(self) -> Timetable | None:
        table = Timetable(self._repeat.value, weekday=self._weekday.value, day=self._day.value)
        if table.repeat is Repeat.CUSTOM:
            return None
        if table.repeat is Repeat.HOURLY:
            return table._replace(minute=read_minute(self._minute.text()))
        hour, minute = parse_hour_and_minute(self._time.text())
        return table._replace(hour=hour, minute=minute)

    def _fill_cron_from_preset(self) -> None:
        with suppress(UserError):  # The preview says what is wrong.
            if table := self._read_preset():
                self._cron.setText(table.cron)
        self._show_preset_fields()
        self._start_preview()

    def _fill_preset_from_cron(self) -> None:
        table = Timetable.from_cron(self._cron.text())
        self._repeat.select(table.repeat)
        if table.repeat is not Repeat.CUSTOM:
            self._weekday.select(table.weekday)
            self._day.select(table.day)
            self._time.setText(f"{table.hour:02}:{table.minute:02}")
            self._minute.setText(str(table.minute))
        self._show_preset_fields()
        self._start_preview()

    def _show_preset_fields(self) -> None:
        repeat = self._repeat.value
        self._weekday.setVisible(repeat is Repeat.WEEKLY)
        self._day.setVisible(repeat is Repeat.MONTHLY)
        self._at.setText("at minute" if repeat is Repeat.HOURLY else "at")
        self._at.setVisible(repeat is not Repeat.CUSTOM)
        self._minute.setVisible(repeat is Repeat.HOURLY)
        self._time.setVisible(repeat not in (Repeat.HOURLY, Repeat.CUSTOM))

    def _preview_request(self) -> PreviewSchedule:
        return PreviewSchedule(cron=self._cron.text(), zone=self._zone.zone or None)

    def _start_preview(self) -> None:
        self._previews.start_replacing("preview", self._fetch_and_show_next_firings())

    async def _fetch_and_show_next_firings(self) -> None:
        self._read_preset()
        forecast = await self._link.call(self._preview_request())
        self._description.put(forecast.when, "strong")
        self._times.put("\n".join(forecast.times[:_SHOWN_TIMES]))

    def _show_error(self, message: str) -> None:
        self._description.put(message, "bad")
        self._times.put("")


class _ZoneChoice(Dropdown[str]):
    """Chooses a time zone. Typing any part of a name narrows the list."""

    def __init__(self, zone: str) -> None:
        self._zones = {name.replace("_", " ").lower(): name for name in sorted(available_timezones())}
        super().__init__({name: name.replace("_", " ") for name in self._zones.values()})
        self.setAccessibleName("Time zone")
        self.setEditable(True)
        self.setMinimumContentsLength(8)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        completer = self.completer()
        assert completer
        completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        popup = completer.popup()
        assert popup
        popup.setProperty("setup", "completions")
        popup.setItemDelegate(self.itemDelegate())
        self.select(zone)
        self.setEditText(zone.replace("_", " "))

    @property
    def zone(self) -> str:
        typed = self.currentText().strip()
        return self._zones.get(typed.lower(), typed)

"""The fields for when a schedule fires, over what they mean in words."""

from contextlib import suppress
from typing import Final
from zoneinfo import available_timezones

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QCompleter, QFrame, QLineEdit

from longwatch.core.errors import UserError
from longwatch.rpc.link import Link
from longwatch.rpc.methods.schedules import PreviewSchedule
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.fields import Choice, Form, named, refuse
from longwatch.ui.kit.layout import Text, beside, stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID
from longwatch.ui.schedules.timetable import DAYS, WEEKDAYS, Repeat, Timetable, read_minute, read_time

_SHOWN_TIMES: Final = 3
_FIRING: Final = (
    "A firing is skipped while the last run has not ended, and missed ones run once. "
    "It runs with the permission mode below and your saved rules."
)


class TimingFields(Form):
    """The cron text is what is saved. The presets write it, and follow it when it is typed."""

    def __init__(self, link: Link, cron: str, zone: str) -> None:
        super().__init__()
        self._link = link
        self._previews = Tasks(self, self._show_error)
        self._repeat = Choice({repeat: repeat.value for repeat in Repeat})
        self._weekday = named(Choice(WEEKDAYS), "Day of the week")
        self._day = named(Choice(DAYS), "Day of the month")
        self._at = label()
        self._time = named(QLineEdit("09:00"), "Time of day")
        self._minute = named(QLineEdit("0"), "Minute of the hour")
        self._cron = QLineEdit(cron, placeholderText="min hour day month weekday")
        self._zone = _Zones(zone)
        self._words, self._times = Text(look="strong"), Text(look="muted")
        self._lay_out()
        for choice in (self._repeat, self._weekday, self._day):
            choice.activated.connect(self._write_cron)
        for field in (self._time, self._minute):
            field.textEdited.connect(self._write_cron)
        self._cron.textEdited.connect(self._follow_cron)
        self._zone.currentTextChanged.connect(self._preview)
        self._follow_cron()

    def timing(self) -> PreviewSchedule:
        try:
            self._preset()
        except UserError as error:
            refuse(self._minute if self._repeat.value is Repeat.HOURLY else self._time, str(error))
        if not self._cron.text().strip():
            refuse(self._cron, "Give a cron expression, or choose how it repeats.")
        return self._request()

    def _lay_out(self) -> None:
        self._cron.setProperty("setup", "cron")
        for field in (self._time, self._minute):
            field.setFixedWidth(self.fontMetrics().horizontalAdvance("00:00 am") + 6 * GRID)
        preset = beside(self._repeat, self._weekday, self._day, self._at, self._time, self._minute)
        for choice in (self._repeat, self._weekday, self._day):
            choice.setMinimumContentsLength(2)
            preset.setStretchFactor(choice, 1)
        self.add("Repeats", self._repeat, within=preset)
        forecast, lines = QFrame(), stack(self._words, self._times, gap=GRID // 2)
        forecast.setProperty("setup", "forecast")
        forecast.setLayout(lines)
        # An error is shorter than the times, and the form must not jump while someone types.
        forecast.setMinimumHeight((_SHOWN_TIMES + 1) * self.fontMetrics().lineSpacing() + 4 * GRID)
        lines.setContentsMargins(3 * GRID, 2 * GRID, 3 * GRID, 2 * GRID)
        line = beside(self._cron, label("in"), self._zone)
        for half in (self._cron, self._zone):
            line.setStretchFactor(half, 1)
        self.add("Cron", self._cron, _FIRING, within=stack(line, forecast))

    def _preset(self) -> Timetable | None:
        table = Timetable(self._repeat.value, weekday=self._weekday.value, day=self._day.value)
        if table.repeat is Repeat.CUSTOM:
            return None
        if table.repeat is Repeat.HOURLY:
            return table._replace(minute=read_minute(self._minute.text()))
        hour, minute = read_time(self._time.text())
        return table._replace(hour=hour, minute=minute)

    def _write_cron(self) -> None:
        with suppress(UserError):  # The preview says what is wrong.
            if table := self._preset():
                self._cron.setText(table.cron)
        self._show_preset()
        self._preview()

    def _follow_cron(self) -> None:
        table = Timetable.of(self._cron.text())
        self._repeat.select(table.repeat)
        if table.repeat is not Repeat.CUSTOM:
            self._weekday.select(table.weekday)
            self._day.select(table.day)
            self._time.setText(f"{table.hour:02}:{table.minute:02}")
            self._minute.setText(str(table.minute))
        self._show_preset()
        self._preview()

    def _show_preset(self) -> None:
        repeat = self._repeat.value
        self._weekday.setVisible(repeat is Repeat.WEEKLY)
        self._day.setVisible(repeat is Repeat.MONTHLY)
        self._at.setText("at minute" if repeat is Repeat.HOURLY else "at")
        self._at.setVisible(repeat is not Repeat.CUSTOM)
        self._minute.setVisible(repeat is Repeat.HOURLY)
        self._time.setVisible(repeat not in (Repeat.HOURLY, Repeat.CUSTOM))

    def _request(self) -> PreviewSchedule:
        return PreviewSchedule(cron=self._cron.text(), zone=self._zone.zone or None)

    def _preview(self) -> None:
        self._previews.cancel()
        self._previews.start(self._show_forecast())

    async def _show_forecast(self) -> None:
        self._preset()
        forecast = await self._link.call(self._request())
        self._words.put(forecast.when, "strong")
        self._times.put("\n".join(forecast.times[:_SHOWN_TIMES]))

    def _show_error(self, message: str) -> None:
        self._words.put(message, "bad")
        self._times.put("")


class _Zones(Choice[str]):
    """Typing any part of a name narrows the list."""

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

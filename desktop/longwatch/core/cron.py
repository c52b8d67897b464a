"""When a cron expression fires in a time zone.

As in Debian's cron, a job at a fixed time runs once on the days when the clocks change: right after a
skipped hour, and in the first of a repeated one. A job with `*` for its minute or hour follows real time.
"""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Final
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from longwatch.core import wording
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.schedules import Forecast

_SHORTHANDS: Final = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_SHOWN_TIMES: Final = 5


def next_firing(cron: str, zone: str, after: float) -> float | None:
    return next((time.timestamp() for time in _firings(cron, zone, after)), None)


def forecast(cron: str, zone: str, now: float) -> Forecast:
    """Describe a cron expression and its next few times. Raises UserError if it never fires."""
    today = datetime.fromtimestamp(now, _load_zone(zone))
    times = tuple(
        f"{wording.moment(time, today)} {time:%Z}" for time in islice(_firings(cron, zone, now), _SHOWN_TIMES)
    )
    if not times:
        raise UserError(f"{cron!r} names a day that never comes.")
    return Forecast(when=_parse_cron(cron, today).explain(), zone=zone, times=times)


def _firings(cron: str, zone: str, after: float) -> Iterator[datetime]:
    for time in _parse_cron(cron, datetime.fromtimestamp(after, _load_zone(zone))):
        # Asked during the second of a repeated hour, cronsim names a time in the first, which has passed.
        if time.timestamp() > after:
            after = time.timestamp()
            yield time


def _parse_cron(cron: str, start: datetime) -> CronSim:
    try:
        return CronSim(_SHORTHANDS.get(cron.strip().lower(), cron), start)
    except (CronSimError, ValueError) as error:
        raise UserError(
            f"{wording.one_line(cron, 60)!r} is not a cron expression: {str(error).lower()}. "
            "Give minute, hour, day, month and weekday, as in 30 9 * * mon-fri."
        ) from None


def _load_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        name = wording.one_line(name, 60)
        hint = did_you_mean(name, available_timezones()) or " Use a name such as Europe/Oslo."
        raise UserError(f"There is no time zone {name}.{hint}") from None

"""Work that starts by the clock."""

from longwatch.core.access import Level
from longwatch.core.chats import ChatOptions
from longwatch.core.record import Record
from longwatch.core.runs import Budget


class Schedule(Record):
    id: str
    text: str
    """A prompt or a slash command."""
    cron: str
    zone: str
    when: str
    """The cron expression in words."""
    options: ChatOptions
    """Its mode is always set, to the creator's: a later change of the default gives it no more rights."""
    tools: tuple[str, ...] | None = None
    budget: Budget = Budget()
    access: Level = Level.OWNER
    """The creator's access level, which the schedule's runs get."""
    plugin: str | None = None
    """Set for a plugin's job, which can be switched off but not changed."""
    enabled: bool = True
    next_at: float | None
    last_run: str | None = None
    last_fired_at: float | None = None
    skipped: int = 0
    """How many firings since the last run were skipped because it had not ended."""


class Forecast(Record):
    when: str
    zone: str
    times: tuple[str, ...]
    """The next few times that the schedule fires, in words."""

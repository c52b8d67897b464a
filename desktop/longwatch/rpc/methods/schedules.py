"""The methods for schedules."""

from pydantic import Field

from longwatch.core.access import Level
from longwatch.core.chats import ChatOptions
from longwatch.core.runs import Budget
from longwatch.core.schedules import Forecast, Schedule
from longwatch.rpc.requests import Mutation, Request


class ListSchedules(Request[tuple[Schedule, ...]]):
    """List the schedules."""

    method = "schedules.list"
    needs = Level.MEMBER


class PreviewSchedule(Request[Forecast]):
    """Put a cron expression and its next times into words. The zone is the runtime's unless one is given."""

    method = "schedules.preview"
    needs = Level.MEMBER
    cron: str
    zone: str | None = None


class SaveSchedule(Mutation[Schedule]):
    """Add a schedule for a prompt or a slash command, or replace the one named."""

    method = "schedules.save"
    needs = Level.TRUSTED
    schedule: str | None = None
    text: str
    cron: str
    zone: str | None = None
    options: ChatOptions = Field(default_factory=ChatOptions)
    tools: tuple[str, ...] | None = None
    budget: Budget | None = None


class EnableSchedule(Mutation[Schedule]):
    """Switch a schedule on or off. Firings are not made up for the time that it was off."""

    method = "schedules.enable"
    needs = Level.TRUSTED
    schedule: str
    enabled: bool


class RemoveSchedule(Mutation[None]):
    """Remove a schedule. Its runs and their chats stay."""

    method = "schedules.remove"
    needs = Level.TRUSTED
    schedule: str

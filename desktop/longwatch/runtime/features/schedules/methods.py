"""The `schedules.*` methods, and `/schedule`."""

import re
import time
from collections.abc import Callable
from typing import Final

from longwatch.core import cron
from longwatch.core.access import Level
from longwatch.core.chats import Chat, ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.messages import checked_text
from longwatch.core.record import new_id
from longwatch.core.runs import Budget, RunLimits
from longwatch.core.schedules import Forecast, Schedule
from longwatch.rpc.methods.schedules import (
    EnableSchedule,
    ListSchedules,
    PreviewSchedule,
    RemoveSchedule,
    SaveSchedule,
)
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.runs.launcher import Launcher
from longwatch.runtime.kernel.commands import CommandCall, CommandTable
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.router import Commit, Transaction, endpoint
from longwatch.store.store import Store

_SCHEDULE: Final = re.compile(r"""(?:(@\w+)|"([^"]+)"|'([^']+)'|(\S+(?:\s+\S+){4}))\s+(\S.*)""", re.DOTALL)


class ScheduleMethods:
    def __init__(
        self,
        store: Store,
        configuration: Configuration,
        chats: ChatService,
        launcher: Launcher,
        commands: CommandTable,
        on_change: Callable[[], None],
    ) -> None:
        self._schedules = store.schedules
        self._configuration = configuration
        self._chats = chats
        self._launcher = launcher
        self._commands = commands
        self._on_change = on_change

    @endpoint(Transaction.NONE)
    def list(self, request: ListSchedules) -> tuple[Schedule, ...]:
        return self._schedules.all()

    @endpoint(Transaction.NONE)
    def preview(self, request: PreviewSchedule) -> Forecast:
        return cron.forecast(request.cron, request.zone or self._configuration.settings().zone, time.time())

    @endpoint(Transaction.PREPARED)
    async def save(self, request: SaveSchedule, access: Level) -> Commit[Schedule]:
        await self._commands.loaded()
        self._chats.with_checked_options(self._chats.blank(), request.options, access)
        return Commit(lambda: self.add(request, access))

    def add(self, wanted: SaveSchedule, access: Level) -> Schedule:
        forecast = self.preview(PreviewSchedule(cron=wanted.cron, zone=wanted.zone))
        chat = self._chats.with_options(self._chats.blank(), wanted.options)
        budget = wanted.budget or Budget()
        if not self._commands.check(checked_text(wanted.text), access):
            self._launcher.check(chat, RunLimits(access, wanted.tools, budget))
        options = wanted.options.but(model=chat.model, effort=chat.effort) if chat.role else wanted.options
        schedule = Schedule(
            id=new_id(),
            text=wanted.text,
            cron=" ".join(wanted.cron.split()),
            zone=forecast.zone,
            when=forecast.when,
            options=options.but(
                folder=None if chat.scratch else chat.own_folder, mode=chat.mode, role=chat.role
            ),
            tools=wanted.tools,
            budget=budget,
            access=access,
            next_at=None,
        )
        if wanted.schedule is not None:
            old = self._users_schedule(wanted.schedule)
            schedule = schedule.but(
                id=old.id, enabled=old.enabled, last_run=old.last_run, last_fired_at=old.last_fired_at
            )
        return self._store_with_next_time(schedule)

    @endpoint(Transaction.ATOMIC)
    def enable(self, request: EnableSchedule) -> Schedule:
        return self._store_with_next_time(self._schedules.get(request.schedule).but(enabled=request.enabled))

    @endpoint(Transaction.ATOMIC)
    def remove(self, request: RemoveSchedule) -> None:
        self._schedules.delete(self._users_schedule(request.schedule).id)

    def command(self, call: CommandCall) -> str:
        expression, text = parse_schedule(call.argument)
        options, (access, tools, budget, _) = _options_of(call.chat), call.limits
        request = SaveSchedule(text=text, cron=expression, options=options, tools=tools, budget=budget)
        schedule = self.add(request, access)
        return f"Scheduled as {schedule.id}: {schedule.when} ({schedule.zone})."

    def _users_schedule(self, schedule: str) -> Schedule:
        found = self._schedules.get(schedule)
        if found.plugin:
            raise UserError(f"That is a job of the plugin {found.plugin}. It can only be switched off.")
        return found

    def _store_with_next_time(self, schedule: Schedule) -> Schedule:
        next_at = cron.next_firing(schedule.cron, schedule.zone, time.time()) if schedule.enabled else None
        self._on_change()
        return self._schedules.put(schedule.but(next_at=next_at))


def parse_schedule(argument: str) -> tuple[str, str]:
    """Split what follows /schedule into the cron expression and the text."""
    found = _SCHEDULE.fullmatch(argument)
    if found is None:
        raise UserError(
            "Write it as /schedule CRON TEXT, as in: /schedule 30 9 * * mon-fri Triage the tickets"
        )
    return next(filter(None, found.groups())), found[5]


def _options_of(chat: Chat) -> ChatOptions:
    return ChatOptions(
        folder="" if chat.scratch else chat.own_folder,
        isolated=chat.isolated or None,
        model=chat.model,
        mode=chat.mode,
        effort=chat.effort,
        role=chat.role,
    )

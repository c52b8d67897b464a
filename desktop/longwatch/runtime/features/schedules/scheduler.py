"""Saves schedules, by the `schedules.*` methods and `/schedule`, and starts the runs that are due."""

import asyncio
import contextlib
import logging
import re
import time
from dataclasses import dataclass
from functools import partial
from typing import Final, NoReturn

from longwatch.core import cron
from longwatch.core.access import Level
from longwatch.core.chats import Chat, ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.messages import checked_text
from longwatch.core.plugins import Routine
from longwatch.core.record import new_id
from longwatch.core.runs import Budget, Run, RunLimits
from longwatch.core.schedules import Forecast, Schedule
from longwatch.rpc.methods import schedules as rpc
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.runs.launcher import Launcher, RunSpec
from longwatch.runtime.kernel.commands import CommandCall, CommandTable, PreparedCommand
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.router import Commit, Transaction, endpoint
from longwatch.store.store import Store

log = logging.getLogger(__name__)

# Timers stand still while the computer sleeps, so the wall clock is looked at again this often.
_LOOK_SECONDS: Final = 20
_SCHEDULE: Final = re.compile(r"""(?:(@\w+)|"([^"]+)"|'([^']+)'|(\S+(?:\s+\S+){4}))\s+(\S.*)""", re.DOTALL)


@dataclass(eq=False)
class Scheduler:
    _store: Store
    _config: Configuration
    _chats: ChatService
    _launcher: Launcher
    _commands: CommandTable

    def __post_init__(self) -> None:
        self._changed = asyncio.Event()

    def wake(self) -> None:
        self._changed.set()

    @endpoint(Transaction.NONE)
    def list(self, request: rpc.ListSchedules) -> tuple[Schedule, ...]:
        return self._store.schedules.all()

    @endpoint(Transaction.NONE)
    def preview(self, request: rpc.PreviewSchedule) -> Forecast:
        return cron.forecast(request.cron, request.zone or self._config.settings().zone, time.time())

    @endpoint(Transaction.PREPARED)
    async def save(self, request: rpc.SaveSchedule, access: Level) -> Commit[Schedule]:
        await self._commands.loaded()
        self._chats.with_checked_options(self._chats.blank(), request.options, access)
        return Commit(lambda: self.add(request, access))

    def add(self, wanted: rpc.SaveSchedule, access: Level) -> Schedule:
        """Validate and store a schedule. It replaces the one that `wanted` names, if any."""
        forecast = self.preview(rpc.PreviewSchedule(cron=wanted.cron, zone=wanted.zone))
        chat = self._chats.with_options(self._chats.blank(), wanted.options)
        budget = wanted.budget or Budget()
        if not self._commands.check(checked_text(wanted.text), access):
            self._launcher.require_run_can_work(chat, RunLimits(access, wanted.tools, budget))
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
            old = self._require_editable(wanted.schedule)
            schedule = schedule.but(
                id=old.id, enabled=old.enabled, last_run=old.last_run, last_fired_at=old.last_fired_at
            )
        return self._store_and_reschedule(schedule)

    @endpoint(Transaction.ATOMIC)
    def enable(self, request: rpc.EnableSchedule) -> Schedule:
        return self._store_and_reschedule(
            self._store.schedules.get(request.schedule).but(enabled=request.enabled)
        )

    @endpoint(Transaction.ATOMIC)
    def remove(self, request: rpc.RemoveSchedule) -> None:
        self._store.schedules.delete(self._require_editable(request.schedule).id)

    def command(self, call: CommandCall) -> str:
        """Handle /schedule: add a schedule with this chat's options."""
        expression, text = split_cron_and_text(call.argument)
        options, (access, tools, budget, _) = _options_from_chat(call.chat), call.limits
        request = rpc.SaveSchedule(text=text, cron=expression, options=options, tools=tools, budget=budget)
        schedule = self.add(request, access)
        return f"Scheduled as {schedule.id}: {schedule.when} ({schedule.zone})."

    def _require_editable(self, schedule: str) -> Schedule:
        found = self._store.schedules.get(schedule)
        if found.plugin:
            raise UserError(f"That is a job of the plugin {found.plugin}. It can only be switched off.")
        return found

    def _store_and_reschedule(self, schedule: Schedule) -> Schedule:
        next_at = cron.next_firing(schedule.cron, schedule.zone, time.time()) if schedule.enabled else None
        self.wake()
        return self._store.schedules.put(schedule.but(next_at=next_at))

    async def reload(self) -> str:
        """Work out the next times again, since a time zone's rules may have changed. Due ones stay due."""
        now, schedules = time.time(), self._store.schedules.all()
        with self._store.transaction():
            for each in schedules:
                if each.next_at and each.next_at > now:
                    self._store.schedules.put(each.but(next_at=cron.next_firing(each.cron, each.zone, now)))
        self.wake()
        return f"{sum(each.enabled for each in schedules)} enabled"

    async def fire_due_schedules_forever(self) -> None:
        await self._commands.loaded()
        while True:
            now = time.time()
            for schedule in self._store.schedules.all():
                if schedule.next_at is not None and schedule.next_at <= now:
                    command = await self._parse_or_defer_error(schedule)
                    await self._store.journal.wait_until_unlocked()
                    self._fire(schedule.id, command)
            self._changed.clear()
            times = [each.next_at for each in self._store.schedules.all() if each.next_at]
            # One that is still due could not fire, and is tried again at the next look.
            soonest = min([now + _LOOK_SECONDS, *(moment for moment in times if moment > now)])
            wait = soonest - time.time() if times else None
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._changed.wait()

    async def _parse_or_defer_error(self, schedule: Schedule) -> PreparedCommand | str:
        try:
            return await self._commands.parse(schedule.text, schedule.access)
        except UserError as error:
            return PreparedCommand(schedule.text, "", partial(_raise_error, error))

    def _fire(self, schedule_id: str, command: PreparedCommand | str) -> None:
        """Start a schedule's run, and commit its next time with it. Missed firings together make one."""
        now = time.time()
        try:
            self._config.checked()
            schedule = self._store.schedules.get(schedule_id)
            if not schedule.enabled:
                return
            with self._store.transaction():
                if schedule.last_run and not self._store.runs.has_ended(schedule.last_run):
                    schedule = schedule.but(skipped=schedule.skipped + 1)
                else:
                    run = self._start_run(schedule, command)
                    schedule = schedule.but(last_run=run.id, last_fired_at=now, skipped=0)
                next_at = cron.next_firing(schedule.cron, schedule.zone, now)
                self._store.schedules.put(schedule.but(next_at=next_at))
        except UserError as error:
            log.warning("Schedule %s has to wait: %s", schedule_id, error)

    def _start_run(self, schedule: Schedule, command: PreparedCommand | str) -> Run:
        chat = self._new_chat(schedule)
        limits = RunLimits(schedule.access, schedule.tools, schedule.budget, schedule.id)
        if schedule.plugin:
            spec = RunSpec.of_plugin(Routine(kind="job", name=schedule.id), schedule.id)
            return self._launcher.launch(self._shared_chat_of_job(schedule, chat), spec, limits).run
        if isinstance(command, PreparedCommand):
            return self._commands.run(chat, command, limits).run
        return self._launcher.launch(chat, RunSpec.background(command), limits).run

    def _new_chat(self, schedule: Schedule) -> Chat:
        chat, options = self._chats.blank(), schedule.options
        if options.folder:
            chat = chat.but(folder=options.folder, scratch=False)
        return chat.but(**options.model_dump(exclude={"folder"}, exclude_none=True))

    def _shared_chat_of_job(self, schedule: Schedule, blank: Chat) -> Chat:
        try:
            return self._store.chats.get(self._store.runs.get(schedule.last_run or "").chat)
        except UserError:
            return blank.but(title=schedule.id, titled=True)


def _raise_error(error: UserError, call: CommandCall) -> NoReturn:
    raise error


def split_cron_and_text(argument: str) -> tuple[str, str]:
    found = _SCHEDULE.fullmatch(argument)
    if found is None:
        raise UserError(
            "Write it as /schedule CRON TEXT, as in: /schedule 30 9 * * mon-fri Triage the tickets"
        )
    return next(filter(None, found.groups())), found[5]


def _options_from_chat(chat: Chat) -> ChatOptions:
    return ChatOptions(
        folder="" if chat.scratch else chat.own_folder,
        isolated=chat.isolated or None,
        model=chat.model,
        mode=chat.mode,
        effort=chat.effort,
        role=chat.role,
    )

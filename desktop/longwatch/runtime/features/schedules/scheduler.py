"""Starts the runs of the schedules that are due."""

import asyncio
import contextlib
import logging
import time
from functools import partial
from typing import Final, NoReturn

from longwatch.core import cron
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.plugins import Routine
from longwatch.core.runs import Run, RunLimits
from longwatch.core.schedules import Schedule
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.runs.launcher import Launcher, RunSpec
from longwatch.runtime.kernel.commands import CommandCall, CommandTable, PreparedCommand
from longwatch.runtime.kernel.config import Configuration
from longwatch.store.store import Store

log = logging.getLogger(__name__)

# Timers stand still while the computer sleeps, so the wall clock is looked at again this often.
_LOOK_SECONDS: Final = 20


class Scheduler:
    def __init__(
        self,
        store: Store,
        configuration: Configuration,
        chats: ChatService,
        launcher: Launcher,
        commands: CommandTable,
    ) -> None:
        self._store = store
        self._configuration = configuration
        self._chats = chats
        self._launcher = launcher
        self._commands = commands
        self._changed = asyncio.Event()

    def wake(self) -> None:
        self._changed.set()

    async def reload(self) -> str:
        """Work out the next times again, since a time zone's rules may have changed. Due ones stay due."""
        now, schedules = time.time(), self._store.schedules.all()
        with self._store.transaction():
            for each in schedules:
                if each.next_at and each.next_at > now:
                    self._store.schedules.put(each.but(next_at=cron.next_firing(each.cron, each.zone, now)))
        self.wake()
        return f"{sum(each.enabled for each in schedules)} enabled"

    async def run(self) -> None:
        await self._commands.loaded()
        while True:
            now = time.time()
            for schedule in self._store.schedules.all():
                if schedule.next_at is not None and schedule.next_at <= now:
                    command = await self._parse_text(schedule)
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

    async def _parse_text(self, schedule: Schedule) -> PreparedCommand | str:
        try:
            return await self._commands.parse(schedule.text, schedule.access)
        except UserError as error:
            return PreparedCommand(schedule.text, "", partial(_refuse, error))

    def _fire(self, schedule_id: str, command: PreparedCommand | str) -> None:
        """Start a schedule's run, and commit its next time with it. Missed firings together make one."""
        now = time.time()
        try:
            self._configuration.checked()
            schedule = self._store.schedules.get(schedule_id)
            if not schedule.enabled:
                return
            with self._store.transaction():
                if schedule.last_run and not self._store.runs.has_ended(schedule.last_run):
                    schedule = schedule.but(skipped=schedule.skipped + 1)
                else:
                    schedule = schedule.but(
                        last_run=self._start_run(schedule, command).id, last_fired_at=now, skipped=0
                    )
                self._store.schedules.put(
                    schedule.but(next_at=cron.next_firing(schedule.cron, schedule.zone, now))
                )
        except UserError as error:
            log.warning("Schedule %s has to wait: %s", schedule_id, error)

    def _start_run(self, schedule: Schedule, command: PreparedCommand | str) -> Run:
        chat, limits = (
            self._new_chat(schedule),
            RunLimits(schedule.access, schedule.tools, schedule.budget, schedule.id),
        )
        if schedule.plugin:
            spec = RunSpec.of_plugin(Routine(kind="job", name=schedule.id), schedule.id)
            return self._launcher.launch(self._chat_of_job(schedule, chat), spec, limits).run
        if isinstance(command, PreparedCommand):
            return self._commands.run(chat, command, limits).run
        return self._launcher.launch(chat, RunSpec.background(command), limits).run

    def _new_chat(self, schedule: Schedule) -> Chat:
        chat, options = self._chats.blank(), schedule.options
        if options.folder:
            chat = chat.but(folder=options.folder, scratch=False)
        return chat.but(**options.model_dump(exclude={"folder"}, exclude_none=True))

    def _chat_of_job(self, schedule: Schedule, blank: Chat) -> Chat:
        """Return the one chat that all runs of a plugin's job share."""
        try:
            return self._store.chats.get(self._store.runs.get(schedule.last_run or "").chat)
        except UserError:
            return blank.but(title=schedule.id, titled=True)


def _refuse(error: UserError, call: CommandCall) -> NoReturn:
    raise error

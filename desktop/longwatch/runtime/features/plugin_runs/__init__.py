"""The runs that plugins do: their slash commands, their scheduled jobs, and answers in their own chats."""

import contextlib
import time
from collections.abc import Iterator
from functools import partial

from longwatch.core import cron
from longwatch.core.chats import ChatOptions
from longwatch.core.plugins import Routine
from longwatch.core.schedules import Schedule
from longwatch.rpc.methods.chats import Sent
from longwatch.runtime.features.agent.run_handler import TurnRunner
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.plugin_runs.handler import PluginRunHandler
from longwatch.runtime.features.plugins.declarations import ReadyCommand
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.features.plugins.index import PluginIndex
from longwatch.runtime.features.plugins.signatures import description_of
from longwatch.runtime.features.runs.launcher import Launcher, RunSpec
from longwatch.runtime.features.runs.methods import RunMethods
from longwatch.runtime.features.schedules.scheduler import Scheduler
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.commands import CommandCall, CommandEntry
from longwatch.store.database import CannotSave
from longwatch.store.store import Store


class PluginCommands:
    def __init__(self, host: PluginHost, store: Store, chats: ChatService, launcher: Launcher) -> None:
        self._host = host
        self._store = store
        self._chats = chats
        self._launcher = launcher

    def entries(self) -> Iterator[CommandEntry]:
        for _, command in self._host.index.commands.values():
            complete = command.line.complete if command.line else None
            handler = partial(self._show_help_or_start_run, command)
            yield CommandEntry(command.shown, handler, complete, check=command.arguments)

    def _show_help_or_start_run(self, command: ReadyCommand, call: CommandCall) -> str | Sent:
        if command.line and command.line.wants_help(call.argument):
            return f"{description_of(command.function)}\n\n{command.line.help()}".strip()
        command.arguments(call.argument)  # A mistake is refused before there is a run.
        routine = Routine(kind="command", name=command.shown.name, text=call.argument)
        spec = RunSpec.of_plugin(routine, routine.slash_command)
        if not self._store.runs.unended_in(call.chat.id):
            return self._launcher.launch(call.chat, spec, call.limits)
        own_chat = self._chats.blank_like(call.chat).but(title=call.title)
        run = self._launcher.launch(own_chat, spec, call.limits).run
        return f"This chat is busy, so it runs as {run.id} in a chat of its own."


def setup(
    kernel: Kernel,
    host: PluginHost,
    turns: TurnRunner,
    chats: ChatService,
    runs: RunMethods,
    scheduler: Scheduler,
) -> None:
    def schedule_jobs(index: PluginIndex) -> None:
        if index.all_loaded_or_failed:
            with contextlib.suppress(CannotSave):
                _sync_schedules(kernel.store, index, kernel.config.settings().zone)
            scheduler.wake()

    host.listeners.append(schedule_jobs)
    kernel.runs.add_handler("plugin", PluginRunHandler(turns, host, kernel.store))
    kernel.commands.sources.append(PluginCommands(host, kernel.store, chats, runs.launcher).entries)


def _sync_schedules(store: Store, index: PluginIndex, own_zone: str) -> None:
    """Keep a schedule for each job. A plugin that has failed keeps its own, so no firing is forgotten."""
    pending = {state.name for state in index.states if state.status in ("loading", "failed")}
    stored = {each.id: each for each in store.schedules.all() if each.plugin}
    with store.transaction():
        for name, schedule in stored.items():
            if name not in index.jobs and schedule.plugin not in pending:
                store.schedules.delete(name)
        for name, (by, job) in index.jobs.items():
            old, zone = stored.get(name), job.zone or own_zone
            if old and (old.cron, old.zone) == (job.cron, zone):
                continue
            enabled, now = old is None or old.enabled, time.time()
            schedule = Schedule(
                id=name,
                plugin=by.name,
                text=name,
                cron=job.cron,
                zone=zone,
                when=cron.forecast(job.cron, zone, now).when,
                options=ChatOptions(),
                enabled=enabled,
                next_at=cron.next_firing(job.cron, zone, now) if enabled else None,
                last_run=old.last_run if old else None,
            )
            store.schedules.put(schedule)

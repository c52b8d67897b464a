"""Schedules: runs that start at set times."""

from longwatch.core.access import Level
from longwatch.core.chats import Command
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.runs.methods import RunMethods
from longwatch.runtime.features.schedules.scheduler import Scheduler
from longwatch.runtime.kernel import Kernel


def setup(kernel: Kernel, chats: ChatService, runs: RunMethods) -> Scheduler:
    store = kernel.store
    scheduler = Scheduler(store, kernel.config, chats, runs.launcher, kernel.commands)
    kernel.router.add(scheduler)
    command = Command(
        name="schedule", argument="CRON TEXT", summary="Do this at set times", needs=Level.TRUSTED
    )
    kernel.commands.add(30, command, scheduler.command)
    kernel.reloaders["schedules"] = scheduler.reload
    kernel.subscriptions.snapshot_parts.append(lambda _: {"schedules": store.schedules.all()})
    kernel.lifecycle.background_tasks.append(scheduler.fire_due_schedules_forever)
    kernel.lifecycle.reasons_to_stay.append(lambda: any(each.enabled for each in store.schedules.all()))
    return scheduler

"""Keeping a schedule for each job that a plugin declares."""

import time

from longwatch.core import cron
from longwatch.core.chats import ChatOptions
from longwatch.core.schedules import Schedule
from longwatch.runtime.features.plugins.index import Index
from longwatch.store.store import Store


def keep_schedules(store: Store, index: Index, own_zone: str) -> None:
    """A plugin that is loading or has failed keeps its own, so that no firing is forgotten."""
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

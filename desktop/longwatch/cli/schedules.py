"""`longwatch schedules`."""

from typing import Any

import click

from longwatch.cli.invocation import async_json_command, call, show, show_table
from longwatch.cli.options import RunOptions, work_options
from longwatch.cli.output import format_time
from longwatch.core import wording
from longwatch.core.schedules import Schedule
from longwatch.rpc.methods.schedules import EnableSchedule, ListSchedules, RemoveSchedule, SaveSchedule


@click.group(invoke_without_command=True)
@async_json_command
async def schedules() -> None:
    """List the scheduled jobs, or add, switch or remove one."""
    if click.get_current_context().invoked_subcommand is None:
        found = await call(ListSchedules())
        rows = [(each.id, _describe_timing(each), wording.one_line(each.text, 60)) for each in found]
        show_table(found, rows, empty="There are no schedules. Add one with `longwatch schedules add`.")


@schedules.command()
@click.argument("cron")
@click.argument("text")
@click.option("--zone", metavar="NAME", help="A time zone such as Europe/Oslo. Default: the runtime's.")
@work_options
@async_json_command
async def add(cron: str, text: str, zone: str | None, **given: Any) -> None:
    """Run TEXT, a prompt or a slash command, at the times of CRON, such as '30 9 * * mon-fri'."""
    work = RunOptions.parse(given, here=True)
    _show_schedule(await call(SaveSchedule(text=text, cron=cron, zone=zone, **work._asdict())))


@schedules.command()
@click.argument("schedule", metavar="ID")
@async_json_command
async def enable(schedule: str) -> None:
    """Switch a schedule on."""
    _show_schedule(await call(EnableSchedule(schedule=schedule, enabled=True)))


@schedules.command()
@click.argument("schedule", metavar="ID")
@async_json_command
async def disable(schedule: str) -> None:
    """Switch a schedule off."""
    _show_schedule(await call(EnableSchedule(schedule=schedule, enabled=False)))


@schedules.command()
@click.argument("schedule", metavar="ID")
@async_json_command
async def remove(schedule: str) -> None:
    """Remove a schedule. Its runs and their chats stay."""
    await call(RemoveSchedule(schedule=schedule))
    show(None, "Removed.")


def _show_schedule(schedule: Schedule) -> None:
    show(schedule, f"{schedule.id}  {_describe_timing(schedule)}")


def _describe_timing(schedule: Schedule) -> str:
    state = f"next {format_time(schedule.next_at)}" if schedule.next_at else "off"
    skipped = f", {wording.count(schedule.skipped, 'firing')} skipped" if schedule.skipped else ""
    return f"{schedule.when} ({schedule.zone}), {state}{skipped}"

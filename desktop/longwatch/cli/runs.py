"""`longwatch run` and `longwatch runs`."""

import json
from pathlib import Path
from typing import Any

import click
from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from longwatch.cli import changes, crews
from longwatch.cli.invocation import (
    advise,
    async_json_command,
    call,
    host,
    lowered_access,
    show,
    show_table,
    wants_json,
)
from longwatch.cli.options import (
    RunOptions,
    attach_option,
    chat_option,
    limit_options,
    preparing_run,
    text_argument,
    work_options,
)
from longwatch.cli.output import format_time
from longwatch.cli.run_list import print_runs
from longwatch.core import tool_lists, wording
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.invisible_characters import reveal_in_prose
from longwatch.core.runs import (
    BUDGET_REASONS,
    DEFAULT_ITERATIONS,
    MOST_ITERATIONS,
    Budget,
    Delivery,
    Reason,
    Run,
    Status,
)
from longwatch.core.timeline import Step
from longwatch.rpc.methods import runs as rpc
from longwatch.rpc.methods.terminals import ReadTerminal
from longwatch.system.remote_host import with_host_name


@click.command("run")
@text_argument
@click.option(
    "--workflow", metavar="NAME", help="Have a workflow's workers do it. `longwatch skills` lists them."
)
@click.option("--until", metavar="GOAL", help="Make it a loop that ends when a judge finds this goal met.")
@click.option(
    "--iterations",
    type=click.IntRange(1, MOST_ITERATIONS),
    metavar="N",
    help=f"Make it a loop of at most N iterations. With --until, the default is {DEFAULT_ITERATIONS}.",
)
@chat_option
@attach_option
@work_options
@async_json_command
async def start(
    text: str,
    workflow: str | None,
    until: str | None,
    iterations: int | None,
    chat: str | None,
    attach: tuple[Path, ...],
    **given: Any,
) -> None:
    """Start a background run and print its id. A task ends when the model replies with no tool call."""
    if workflow is not None and (until is not None or iterations is not None):
        raise click.UsageError("--workflow does not go with --until or --iterations.")
    work = RunOptions.parse(given, here=chat is None)
    request = rpc.StartRun(
        text=text, chat=chat, workflow=workflow, until=until, iterations=iterations, **work._asdict()
    )
    async with preparing_run(attach, chat, work.options) as ids:
        sent = await call(request.but(attachments=ids))
    show(sent.run, sent.run.id)


@click.group(
    invoke_without_command=True, commands=[changes.diff, changes.undo, changes.redo, crews.crew, crews.retry]
)
@async_json_command
async def runs() -> None:
    """List runs, newest first, or act on one."""
    if click.get_current_context().invoked_subcommand is None:
        print_runs(to_jsonable_python(await call(rpc.ListRuns())), as_json=wants_json())


@runs.command("show")
@click.argument("run", metavar="ID")
@async_json_command
async def show_run(run: str) -> None:
    """Show a run, and of a terminal the output that is kept."""
    await _show_details(await _with_terminal_output(await call(rpc.GetRun(run=run))))


@runs.command()
@click.argument("run", metavar="ID")
@async_json_command
async def wait(run: str) -> None:
    """Wait until a run has ended, and show it. The exit code is 0 if it completed."""
    await say_if_suspended(run)
    ended = await call(rpc.WaitForRun(run=run))
    await _show_details(await _with_terminal_output(ended))
    require_completed(ended)


@runs.command()
@click.argument("run", metavar="ID")
@async_json_command
async def suspend(run: str) -> None:
    """Put a run aside. Its current tool gets a few seconds to finish."""
    _show_status(await call(rpc.SuspendRun(run=run)))


@runs.command()
@click.argument("run", metavar="[ID]", required=False)
@click.option("--all", "every", is_flag=True, help="Resume every suspended run that is within its budget.")
@limit_options
@async_json_command
async def resume(run: str | None, every: bool, **given: Any) -> None:
    """Go on with a suspended run, with a higher budget if it needs one."""
    if every == (run is not None):
        raise click.UsageError("Give either a run's id or --all.")
    if every and any(value is not None for value in given.values()):
        raise click.UsageError("A budget or a tool list is for one run. Give its id in place of --all.")
    if run is None:
        all_resumed = await call(rpc.ResumeAll())
        rows = [(each.id, each.status, each.detail) for each in all_resumed]
        show_table(all_resumed, rows, empty="No run could be resumed.")
        return
    await _update_limits(run, given)
    resumed = await call(rpc.ResumeRun(run=run))
    _show_status(resumed)
    if resumed.status is Status.INTERRUPTED:
        raise UserError(resumed.detail)


@runs.command()
@click.argument("run", metavar="ID")
@async_json_command
async def again(run: str) -> None:
    """Start a terminal or a plugin's run once more, from its beginning, and print the new run's id."""
    sent = await call(rpc.RunAgain(run=run))
    show(sent.run, sent.run.id)


@runs.command("set")
@click.argument("run", metavar="ID")
@limit_options
@async_json_command
async def set_limits(run: str, **given: Any) -> None:
    """Change the tool list or a budget of a run that has not ended."""
    await _show_details(await _update_limits(run, given))


@runs.command()
@click.argument("run", metavar="ID")
@async_json_command
async def timeline(run: str) -> None:
    """List a run's steps, with their duration and cost."""
    steps = await call(rpc.GetTimeline(run=run))
    show_table(steps, list(map(_step_row, steps)), empty="It has not finished a step yet.")


@runs.command()
@click.argument("run", metavar="ID")
@async_json_command
async def stop(run: str) -> None:
    """End a run and all that its tools started."""
    _show_status(await call(rpc.StopRun(run=run)))


@runs.command()
@click.argument("run", metavar="ID")
@click.argument("text")
@click.option("--queue", "delivery", flag_value="queue", help="Send it once the run has completed.")
@click.option("--interrupt", "delivery", flag_value="interrupt", help="Stop the run and send it now.")
@async_json_command
async def steer(run: str, text: str, delivery: str | None) -> None:
    """Give a run a message at its next step, or a worker that has ended a follow-up."""
    steered = await call(rpc.SteerRun(run=run, text=text, delivery=Delivery(delivery or Delivery.STEER)))
    show(
        steered,
        "The message is accepted." + f" The worker goes on as run {steered.id}." * (steered.id != run),
    )


async def say_if_suspended(run: str) -> None:
    if (await call(rpc.GetRun(run=run))).status is Status.SUSPENDED:
        advise(f"The run is suspended. `longwatch runs resume {run}` goes on with it.")


def require_completed(run: Run) -> None:
    """Raise UserError unless the run completed, naming any command that would continue it."""
    if run.status is Status.SUSPENDED and run.reason in BUDGET_REASONS:
        flags = {Reason.COST_CAP: "--max-cost USD", Reason.TOKEN_CAP: "--max-tokens N"}
        resume = f"longwatch runs resume {run.id} {flags.get(run.reason, '--max-minutes N')}"
        raise UserError(f"The run is suspended. {run.detail} To raise it: {resume}")
    if run.status is not Status.COMPLETED:
        cut_off = run.can_run_again and run.status is Status.INTERRUPTED
        way_out = f" To run it again: longwatch runs again {run.id}" if cut_off else ""
        if run.workflow:
            way_out = f"\nTo go on from there: longwatch runs retry {run.id}"
        raise UserError((run.detail or f"The run was {run.status}.") + way_out)


def format_json(data: JsonValue) -> str:
    return "" if data is None else json.dumps(data, ensure_ascii=False, indent=2)


async def _update_limits(run: str, given: dict[str, Any]) -> Run:
    """Change the run's tools and the budgets that are given. The other budgets stay as they are."""
    current = await call(rpc.GetRun(run=run))
    _, tools, budget = RunOptions.parse(given, here=False)
    if tools is None and budget is None:
        return current
    budget = budget and current.budget.but(**budget.model_dump(exclude_none=True))
    return await call(rpc.UpdateRun(run=run, tools=tools, budget=budget))


async def _with_terminal_output(run: Run) -> Run:
    if run.terminal is None or lowered_access() not in (None, Level.OWNER):
        return run
    return run.but(result=(await call(ReadTerminal(run=run.id))).text)


def _step_row(step: Step) -> tuple[str, ...]:
    cost = f"{wording.tokens(step.usage.tokens)}, {wording.cost(step.usage.cost)}" if step.usage else ""
    seconds = "" if step.seconds is None else wording.duration(step.seconds)
    return format_time(step.at), seconds, step.kind, wording.one_line(step.label, 70), step.problem, cost


def _describe_budget(budget: Budget) -> str:
    limits = (
        wording.cost(budget.cost) if budget.cost else "",
        wording.tokens(budget.tokens) if budget.tokens else "",
        wording.duration(budget.minutes * 60) if budget.minutes else "",
    )
    return ", ".join(filter(None, limits)) or "none"


def _show_status(run: Run) -> None:
    show(run, f"Run {run.id} is {run.status}.")


async def _show_details(run: Run) -> None:
    facts = [
        ("Run", run.id),
        ("Title", run.title),
        ("Chat", run.chat),
        ("Status", f"{run.status}: {run.detail}" if run.detail else run.status),
        ("Kind", f"loop, iteration {run.loop.iteration} of {run.loop.iterations}" if run.loop else run.kind),
        ("Tools", tool_lists.in_words(run.tools)),
        ("Budget", _describe_budget(run.budget)),
        ("Resumes", str(run.resumes)),
        ("Started", format_time(run.started_at)),
        (
            "Usage",
            f"{wording.tokens(run.usage_with_workers.tokens)}, {wording.cost(run.usage_with_workers.cost)}",
        ),
        *crews.worker_facts(run),
    ]
    if run.terminal:
        where = with_host_name(run.terminal.location_text, host())
        facts.append(("Command", f"{wording.one_line(run.terminal.title, 400)} ({where})"))
    if not run.is_resumable:
        facts = [fact for fact in facts if fact[0] not in ("Tools", "Budget", "Resumes", "Usage")]
    about = map(reveal_in_prose, (wording.columns(facts), await crews.workflow_steps_table(run)))
    show(run, "\n\n".join(filter(None, [*about, run.result, format_json(run.data)])), data=True)

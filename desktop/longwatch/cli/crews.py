"""`longwatch runs crew` and `retry`, and what `runs show` says of workers and workflows."""

from collections.abc import Iterator, Sequence

import click
from pydantic_core import to_jsonable_python

from longwatch.cli.invocation import async_json_command, call, show
from longwatch.cli.output import format_time
from longwatch.cli.run_list import runs_as_tree
from longwatch.core import wording
from longwatch.core.crews import describe_crew, latest_run_by_chat, worker_state
from longwatch.core.runs import Run
from longwatch.core.workflows import StepState
from longwatch.rpc.methods.crews import GetCrew, RetryStep


@click.command()
@click.argument("run", metavar="ID")
@async_json_command
async def crew(run: str) -> None:
    """Show the health, the workers and the messages of a run's crew."""
    found = await call(GetCrew(run=run))
    latest, titles = latest_run_by_chat(found.runs), dict[str, str]()
    for each, title in runs_as_tree(to_jsonable_python(found.runs)):
        titles.setdefault(each["chat"], title)
    workers = [
        (latest[chat].id, worker_state(latest[chat]).words, wording.tokens(found.tokens_of(chat)), title)
        for chat, title in titles.items()
    ]
    messages = [
        (format_time(each.at), f"{each.sender.name} → {each.to}", wording.one_line(each.text, 200))
        for each in found.messages
    ]
    parts = describe_crew(found.health), wording.columns(workers), wording.columns(messages)
    show(found, "\n\n".join(filter(None, parts)))


@click.command()
@click.argument("run", metavar="ID")
@click.argument("step", metavar="[STEP]", required=False)
@async_json_command
async def retry(run: str, step: str | None) -> None:
    """Do a workflow's failed step again, or each one, and print the id of the run that goes on."""
    sent = await call(RetryStep(run=run, step=step))
    show(sent.run, sent.run.id)


def worker_facts(run: Run) -> Iterator[tuple[str, str]]:
    if run.assignment:
        yield "Worker", f"{run.assignment.name}, in the role {run.assignment.role}, for run {run.parent}"
        yield "Outcome", run.outcome or "none yet"
    if run.artifacts:
        yield "Artifacts", ", ".join(run.artifacts)
    if run.diagnosis:
        yield "Diagnosis", describe_crew(run.diagnosis)


async def workflow_steps_table(run: Run) -> str:
    if run.workflow is None:
        return ""
    workers = (await call(GetCrew(run=run.id))).runs if run.workflow.steps_in("working") else ()
    rows = [
        (step.name, step.role, _step_status(step, workers), step.run or "", wording.gist(step.detail, 100))
        for step in run.workflow.steps
    ]
    return wording.columns(rows)


def _step_status(step: StepState, workers: Sequence[Run]) -> str:
    """Word a step's state. One that counts as working shows its worker's: queued, suspended or asking."""
    chat = next((each.chat for each in workers if each.id == step.run), "")
    worker = latest_run_by_chat(workers).get(chat) if step.state == "working" else None
    return worker_state(worker).words if worker and not worker.has_ended else step.state

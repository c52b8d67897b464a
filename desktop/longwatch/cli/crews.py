"""What `longwatch runs` says of workers and workflows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import click

from longwatch.cli.plumbing import asynchronous, call, json_option, moment, show
from longwatch.core import wording
from longwatch.core.crews import in_words, state_of
from longwatch.core.runs import Run
from longwatch.rpc.crew_methods import GetCrew, RetryStep


@click.command()
@click.argument("run", metavar="ID")
@json_option
@asynchronous
async def crew(run: str) -> None:
    """Show the health, the workers and the messages of a run's crew."""
    found = await call(GetCrew(run=run))
    workers = [
        (each.id, state_of(each).words, wording.tokens(each.usage.tokens), "↳ " * depth + each.title)
        for depth, each in nested(found.runs)
    ]
    messages = [
        (moment(each.at), f"{each.sender.name} → {each.to}", wording.one_line(each.text, 200))
        for each in found.messages
    ]
    show(
        found,
        "\n\n".join(
            filter(None, [in_words(found.health), wording.columns(workers), wording.columns(messages)])
        ),
    )


@click.command()
@click.argument("run", metavar="ID")
@click.argument("step", metavar="[STEP]", required=False)
@json_option
@asynchronous
async def retry(run: str, step: str | None) -> None:
    """Do a workflow's failed step again, or each one, and print the id of the run that goes on."""
    sent = await call(RetryStep(run=run, step=step))
    show(sent.run, sent.run.id)


def nested(runs: Sequence[Run]) -> Iterator[tuple[int, Run]]:
    """Each with its depth, and each worker after its parent."""
    known, below = {run.id for run in runs}, defaultdict[str | None, list[Run]](list)
    for run in runs:
        below[run.parent if run.assignment and run.parent in known else None].append(run)

    def under(parent: str | None, depth: int) -> Iterator[tuple[int, Run]]:
        for run in below[parent]:
            yield depth, run
            yield from under(run.id, depth + 1)

    return under(None, 0)


def facts(run: Run) -> Iterator[tuple[str, str]]:
    if run.assignment:
        yield "Worker", f"{run.assignment.name}, in the role {run.assignment.role}, for run {run.parent}"
        yield "Outcome", run.outcome or "none yet"
    if run.artifacts:
        yield "Artifacts", ", ".join(run.artifacts)
    if run.diagnosis:
        yield "Diagnosis", in_words(run.diagnosis)


def steps(run: Run) -> str:
    rows = [
        (step.name, step.role, step.state, step.run or "", wording.one_line(step.detail, 100))
        for step in (run.workflow.steps if run.workflow else ())
    ]
    return wording.columns(rows)

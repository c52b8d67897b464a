"""What the graph says of a workflow's step. No widget is here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

from longwatch.core import wording
from longwatch.core.crews import Crew, latest_runs
from longwatch.core.runs import Run, Status
from longwatch.core.workflows import Flow, StepState
from longwatch.ui.crews.words import doing
from longwatch.ui.runs.facts import elapsed
from longwatch.ui.shell.run_marks import Mark, mark_of

_MARKS: Final[Mapping[str, Mark]] = {
    "waiting": Mark("circle", "muted", "Waiting"),
    "working": Mark("bullet", "accent", "Working"),
    "objecting": Mark("undo-2", "attention", "Sends it back"),
    "done": Mark("circle-check", "good", "Done"),
    "failed": Mark("circle-x", "bad", "Failed"),
}
_NOT_REACHED: Final = Mark("circle", "muted", "Not reached")


@dataclass(frozen=True)
class StepFacts:
    step: StepState
    mark: Mark
    status: str
    round: str
    """Such as `2/3`, once its work was sent back or it sent work back."""
    chat: str | None
    """Its worker's."""

    @property
    def told(self) -> str:
        step = self.step
        lines = [
            f"{step.role}: {wording.one_line(step.task, 300)}",
            self.status,
            self.round and f"Round {self.round.replace('/', ' of ')}",
            step.needs and f"Needs {', '.join(step.needs)}",
            step.verifies and f"Verifies {', '.join(step.verifies)}",
            wording.gist(step.detail, 600),
        ]
        return "\n".join(line for line in lines if line)


def steps_of(crew: Crew, flow: Flow) -> list[StepFacts]:
    chats, latest = {run.id: run.chat for run in crew.runs}, latest_runs(crew.runs)
    return [
        _describe(crew.lead, flow, step, latest.get(chats.get(step.run or "", ""))) for step in flow.steps
    ]


def _describe(lead: Run, flow: Flow, step: StepState, worker: Run | None) -> StepFacts:
    mark = _NOT_REACHED if step.state == "waiting" and lead.ended else _MARKS[step.state]
    status = mark.meaning
    if worker and step.state == "working" and not worker.ended:
        mark, status = mark_of(worker), doing(worker)
    elif worker and step.state == "failed" and worker.status is Status.STOPPED:
        mark = mark_of(worker)
        status = mark.meaning
    elif worker and worker.ended_at and step.state == "done":
        status = f"{status} · {elapsed(worker.ended_at - worker.started_at)}"
    judges = (each for each in flow.steps if each.returns and (each is step or step.name in each.verifies))
    judge = max(judges, key=lambda each: each.returns, default=None)
    count = f"{judge.returns + 1}/{judge.max_returns + 1}" if judge else ""
    return StepFacts(step, mark, status, count, worker.chat if worker else None)

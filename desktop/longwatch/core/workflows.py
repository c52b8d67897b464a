"""Workflows: steps that depend on each other, and which of them comes next."""

from collections.abc import Container, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Final, Literal

from pydantic import Field

from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.record import FieldValue, JsonObject, Record
from longwatch.core.wording import count, one_line

MOST_RETURNS: Final = 10


class WorkflowStep(Record):
    name: str
    role: str
    task: str = Field(min_length=1)
    needs: tuple[str, ...] = ()
    output_schema: JsonObject | None = None
    verifies: tuple[str, ...] = ()
    """The steps that get their work back when this one finds fault with it."""
    max_returns: int = Field(default=2, ge=0, le=MOST_RETURNS)


class StepState(WorkflowStep):
    state: Literal["waiting", "working", "objecting", "done", "failed"] = "waiting"
    """A step that verifies is objecting from its verdict until the work can be sent back."""
    run: str | None = None
    """The latest run of the step's worker."""
    returns: int = 0
    """How often it has sent work back."""
    detail: str = ""
    """Why it failed or objects, or why it is done again."""


class Flow(Record):
    """A workflow under way. It holds its own copy of the steps, so the file may change."""

    name: str
    request: str
    steps: tuple[StepState, ...]
    """In order: each step comes after those that it needs."""

    @classmethod
    def of(cls, name: str, request: str, steps: Iterable[WorkflowStep]) -> "Flow":
        """Return a new workflow with all of its steps waiting."""
        return cls(name=name, request=request, steps=tuple(StepState(**dict(step)) for step in steps))

    def step(self, name: str) -> StepState:
        for step in self.steps:
            if step.name == name:
                return step
        names = [step.name for step in self.steps]
        raise UserError(f"There is no step {name}.{did_you_mean(name, names)} There are: {', '.join(names)}.")

    def steps_in(self, state: str) -> list[StepState]:
        return [step for step in self.steps if step.state == state]

    def with_step(self, name: str, **changes: FieldValue[StepState]) -> "Flow":
        return self._with_steps_changed([name], **changes)

    def _with_steps_changed(self, names: Container[str], **changes: FieldValue[StepState]) -> "Flow":
        steps = (step.but(**changes) if step.name in names else step for step in self.steps)
        return self.but(steps=tuple(steps))

    @property
    def ready_steps(self) -> list[StepState]:
        """The waiting steps that can start now. None starts on work that is about to be sent back."""
        done, disputed = {step.name for step in self.steps_in("done")}, self._disputed_steps
        waiting = (step for step in self.steps_in("waiting") if step.name not in disputed)
        return [step for step in waiting if done.issuperset(step.needs)]

    @property
    def final_steps(self) -> list[StepState]:
        needed = {name for step in self.steps for name in step.needs}
        return [step for step in self.steps if step.name not in needed]

    @property
    def progress_text(self) -> str:
        return f"{len(self.steps_in('done'))} of {count(len(self.steps), 'step')} done"

    @property
    def handover_text(self) -> str:
        """A summary of the unfinished workflow, for the model that takes over its chat."""
        states = (f"{step.name}: {step.state}. {one_line(step.detail, 1000)}".rstrip() for step in self.steps)
        heading = f"[The workflow {self.name} worked on the earlier request, and did not finish.]"
        return "\n".join([heading, *states])

    def can_run_in_parallel(self, name: str) -> bool:
        """Whether another step can be at work at the same time as this one."""
        before = {step.name for step in self.steps if name in _with_dependents(self.steps, [step.name])}
        return len(before | _with_dependents(self.steps, [name])) < len(self.steps)

    def with_objection(self, name: str, report: str) -> "Flow":
        """Record that a verifying step found fault. The step fails once it has used all its returns."""
        step = self.step(name)
        if step.returns < step.max_returns:
            return self.with_step(name, state="objecting", detail=report)
        return self.with_step(name, state="failed", detail=f"The work did not pass. {report}")

    def with_disputed_work_reset(self) -> "Flow":
        """Set the disputed steps to be done again, once none of them is working."""
        flow, objecting, disputed = self, self.steps_in("objecting"), self._disputed_steps
        if any(step.name in disputed for step in self.steps_in("working")):
            return self
        for step in (step for step in self.steps if step.name in disputed and step.run):
            faults = [f"{by.name} sent it back: {by.detail}" for by in objecting if step.name in by.verifies]
            flow = flow.with_step(
                step.name,
                state="waiting",
                returns=step.returns + (step in objecting),
                detail="\n\n".join(faults) or "The work before it was done again.",
            )
        return flow

    def with_retry(self, name: str | None) -> "Flow":
        """Return the workflow with that failed step waiting again, or with no name, each failed step."""
        if name and (state := self.step(name).state) != "failed":
            raise UserError(f"The step {name} is {state}. Only one that has failed can be retried.")
        failed = [step.name for step in self.steps_in("failed") if name in (None, step.name)]
        return self._with_steps_changed(failed, state="waiting", returns=0)

    def stopped(self) -> "Flow":
        """Fail the steps that are still working, for when the workflow's run ends first."""
        working = [step.name for step in self.steps_in("working")]
        return self._with_steps_changed(working, state="failed", detail="It was stopped with the workflow.")

    @property
    def _disputed_steps(self) -> set[str]:
        """The steps that a verifying step objects to, and all that depend on them."""
        faulted = (name for step in self.steps_in("objecting") for name in step.verifies)
        return _with_dependents(self.steps, faulted)


def sort_steps(steps: Sequence[WorkflowStep]) -> tuple[WorkflowStep, ...]:
    """Order steps so that each follows those it needs. Raise UserError for a cycle or a bad name."""
    named = {step.name: step for step in steps}
    for step in steps:
        if named[step.name] is not step:
            raise UserError(f"Two steps are called {step.name}.")
        for name in (*step.needs, *step.verifies):
            if name not in named:
                hint = did_you_mean(name, named)
                raise UserError(f"The step {step.name} names {name}, and there is no such step.{hint}")
    try:
        order = TopologicalSorter({step.name: step.needs for step in steps}).static_order()
        ordered = tuple(named[name] for name in order)
    except CycleError as error:
        raise UserError(f"Its steps form a cycle: {' needs '.join(reversed(error.args[1]))}.") from None
    for step in ordered:
        for name in step.verifies:
            if name == step.name or step.name not in _with_dependents(ordered, [name]):
                raise UserError(f"The step {step.name} verifies {name}, so it must come after it.")
    return ordered


def _with_dependents(ordered: Sequence[WorkflowStep], names: Iterable[str]) -> set[str]:
    found = set(names)
    for step in ordered:
        if not found.isdisjoint(step.needs):
            found.add(step.name)
    return found

"""The tool with which a worker ends."""

import asyncio
import contextlib
import hashlib
import time
from typing import Any, Final, Literal

from pydantic import Field, JsonValue
from pydantic_core import from_json, to_json

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.limits import REPORT_CHARACTERS
from longwatch.core.permissions import Effect
from longwatch.core.prompts import Prompt
from longwatch.core.record import JsonObject
from longwatch.core.runs import Run
from longwatch.core.workers import CORRECTIONS, SUBMIT
from longwatch.store.runs import RunTable
from longwatch.tools import output_schemas
from longwatch.tools.tool import Arguments, Output, Tool, ToolContext

_RECORDED: Final = "Your result is recorded. You are finished."


class ResultArguments(Arguments):
    summary: str = Field(
        min_length=1, max_length=REPORT_CHARACTERS, description="All that your parent will get."
    )
    outcome: Literal["done", "blocked", "needs_input"] = "done"
    artifacts: tuple[str, ...] = Field(default=(), max_length=200, description="Paths of what you made.")
    data: Any = None


class SubmitResultTool(Tool[ResultArguments]):
    """Report, and end your work. With needs_input, the user is asked your summary, and you get the answer."""

    name = SUBMIT
    arguments = ResultArguments
    summary = "Result {summary}"
    card = "report"
    effect = Effect.READ
    in_rules = False
    listed = "never"
    repeatable = True

    def __init__(self, runs: RunTable) -> None:
        self._runs = runs

    async def run(self, arguments: ResultArguments, context: ToolContext) -> Output:
        run = self._runs.get(context.run.id)
        assert run.assignment
        if run.has_reported:
            return Output(_RECORDED, summary=run.outcome or "")
        if arguments.outcome == "needs_input":
            return await self._ask_user(arguments.summary, context)
        if (workers := self._runs.unended_workers_of(run.id)) and not run.assignment.was_told_to_report:
            names = wording.listed([each.assignment.name for each in workers if each.assignment])
            raise UserError(f"Your own workers have not ended: {names}. Wait for them, or cancel them.")
        if len(to_json([arguments.data, arguments.artifacts])) > REPORT_CHARACTERS:
            raise UserError(
                f"`data` and `artifacts` may take {REPORT_CHARACTERS:,} bytes. Put more in a file."
            )
        data, faults = await asyncio.to_thread(_validate_data, arguments.data, run.assignment.output_schema)
        if faults and arguments.outcome == "done":
            raise self._record_rejection(run.id, context.call, faults)
        if not self._runs.get(run.id).has_reported:  # Of two calls in one reply, the first counts.
            report = {"result": arguments.summary, "artifacts": arguments.artifacts}
            self._runs.update(run.id, outcome=arguments.outcome, data=None if faults else data, **report)
        return Output(_RECORDED, summary=arguments.outcome)

    def _record_rejection(self, run: str, call: str, faults: str) -> UserError:
        assignment = self._runs.get(run).assignment
        assert assignment
        rejected = tuple(dict.fromkeys((*assignment.rejected, call)))
        self._runs.update(run, assignment=assignment.but(rejected=rejected))
        left = CORRECTIONS + 1 - len(rejected)
        way_out = f" Correct it and call {self.name} again. Tries left: {left}." if left > 0 else ""
        return UserError(f"`data` does not fit the schema: {faults}.{way_out}")

    async def _ask_user(self, question: str, context: ToolContext) -> Output:
        self._runs.update(context.run.id, outcome="needs_input")
        prompt = await context.requester.ask(
            worker_input_prompt(context.run, context.call, "needs your input", question)
        )
        self._runs.reset_worker_limits(context.run.id)
        said = (
            f"The user answers: {prompt.answer}" if prompt.state == "answered" else "The user sent a message."
        )
        return Output(f"{said}\nGo on, and call {self.name} again when you are done.", summary="answered")


def worker_input_prompt(run: Run, occasion: str, trouble: str, detail: str) -> Prompt:
    """Build the prompt of a worker that cannot go on alone. Its id is the same after a restart."""
    assert run.assignment
    return Prompt(
        id=hashlib.sha256(f"{run.id}/{occasion}".encode()).hexdigest()[: len(run.id)],
        run=run.id,
        chat=run.chat,
        kind="input",
        origin=SUBMIT,
        needs=run.access.at_most(Level.TRUSTED),
        title=f"The worker {run.assignment.name} {trouble}",
        detail=detail,
        multiline=True,
        opened_at=time.time(),
    )


def _validate_data(data: JsonValue, schema: JsonObject | None) -> tuple[JsonValue, str]:
    """Return the data and how it breaks the schema. A string is tried as JSON, which models often send."""
    faults = "" if schema is None else output_schemas.describe_mismatches(schema, data)
    if schema is not None and faults and isinstance(data, str):
        with contextlib.suppress(ValueError):
            data = from_json(data, allow_inf_nan=False)
            faults = output_schemas.describe_mismatches(schema, data)
    return data, faults

"""The tools with which an agent starts workers, follows them and talks to them.

They are all repeatable: a call that comes again after a crash finds what it began, by its id.
"""

import asyncio
from typing import Annotated, Any, Final, Literal, TypeVar

from pydantic import AliasChoices, Field

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import LETTER_CHARACTERS
from longwatch.core.messages import CallStatus, ToolSpec
from longwatch.core.permissions import Effect
from longwatch.core.runs import Run, Status
from longwatch.library.library import Library
from longwatch.runtime.features.crews.messaging import CrewMessaging
from longwatch.runtime.features.crews.service import CrewService, WorkerSpec
from longwatch.tools import output_schemas
from longwatch.tools.tool import AS_OBJECT, Arguments, Output, Tool, ToolAvailability, ToolContext, schema_of

A = TypeVar("A", bound=Arguments)

_LONGEST_WAIT_SECONDS: Final = 3600
_ROLE_CHARACTERS: Final = 80
_ROLES_CHARACTERS: Final = 4000


class _CrewTool(Tool[A]):
    effect = Effect.READ  # Each of a worker's own calls goes through the gate.
    repeatable = True

    def __init__(self, crews: CrewService) -> None:
        self._crews = crews

    def _report_of(self, worker: Run) -> Output:
        failed = worker.has_ended and worker.status is not Status.COMPLETED
        status, summary = (CallStatus.ERROR if failed else CallStatus.OK), worker.outcome or worker.status
        return Output(self._crews.report_text(worker), status, summary, worker=worker.chat)


class SpawnArguments(Arguments):
    role: str
    task: str
    background: bool = False
    output_schema: Annotated[dict[str, Any], AS_OBJECT] | None = None
    share_context: bool = Field(default=False, description="Show it this chat.")


class SpawnAgentTool(_CrewTool[SpawnArguments]):
    """Give a task to a worker and wait for its report, or with background get a notice later.

    It knows only what you tell it. Calls in one reply run at once. Roles:
    """

    name = "spawn_agent"
    arguments = SpawnArguments
    summary = "Worker {role} {task}"
    card = "worker"
    hint = "Starts workers, with no more tools than these"

    def __init__(self, crews: CrewService, library: Library) -> None:
        super().__init__(crews)
        self._library = library
        self._schema = schema_of(self.arguments)

    @property
    def spec(self) -> ToolSpec:
        roles = self._library.stock.roles
        listed = "; ".join(
            f"{each.name}: {wording.opening(each.description, _ROLE_CHARACTERS)}" for each in roles
        )
        if len(listed) > _ROLES_CHARACTERS:
            listed = wording.one_line(", ".join(each.name for each in roles), _ROLES_CHARACTERS)
        description = " ".join([*(self.__doc__ or "").split(), listed])
        return ToolSpec(name=self.name, description=description, input_schema=self._schema)

    async def run(self, arguments: SpawnArguments, context: ToolContext) -> Output:
        if arguments.output_schema is not None:
            await asyncio.to_thread(output_schemas.check_schema, arguments.output_schema)
        spec = WorkerSpec(
            arguments.role, arguments.task, context.call, arguments.output_schema, arguments.share_context
        )
        worker = self._crews.spawn(context.run, spec)
        if arguments.background:
            assert worker.assignment
            text = (
                f"Worker {worker.assignment.name} (id {worker.id}) has started. You get a notice when it "
                "ends, also if you have answered by then, so there is no need to poll."
            )
            return Output(text, summary="in the background", worker=worker.chat)
        self._crews.take_report(context.run, worker := await self._crews.wait_for_end(context.run, worker))
        return self._report_of(worker)


class WorkerArguments(Arguments):
    id: str = Field(description="A worker's id or name.")


class OutputArguments(WorkerArguments):
    wait: float = Field(default=0, ge=0, le=_LONGEST_WAIT_SECONDS, description="Seconds to wait for its end.")


class AgentOutputTool(_CrewTool[OutputArguments]):
    """Get a worker's report, or how it stands."""

    name = "agent_output"
    arguments = OutputArguments
    summary = "Worker's report {id}"
    comes_with = "spawn_agent"

    def is_offered(self, run: ToolAvailability) -> bool:
        return run.has_workers

    async def run(self, arguments: OutputArguments, context: ToolContext) -> Output:
        worker = self._crews.find(context.run, arguments.id)
        if arguments.wait:
            worker = await self._crews.wait_for_end(context.run, worker, arguments.wait)
        return self._report_of(worker)


class CancelAgentTool(_CrewTool[WorkerArguments]):
    """Stop a worker, and its own workers."""

    name = "cancel_agent"
    arguments = WorkerArguments
    summary = "Cancel worker {id}"
    comes_with = "spawn_agent"

    def is_offered(self, run: ToolAvailability) -> bool:
        return run.has_workers

    async def run(self, arguments: WorkerArguments, context: ToolContext) -> Output:
        worker = await self._crews.stop_as_parent(self._crews.find(context.run, arguments.id))
        return Output(self._crews.report_text(worker), summary=worker.status, worker=worker.chat)


class IrcArguments(Arguments):
    op: Literal["list", "send"]
    to: str = Field(default="all", description="A name from the list, or all.")
    message: str = Field(
        default="", max_length=LETTER_CHARACTERS, validation_alias=AliasChoices("message", "text")
    )
    wait: float = Field(
        default=0,
        ge=0,
        le=_LONGEST_WAIT_SECONDS,
        description="Seconds to wait for a reply.",
        validation_alias=AliasChoices("wait", "timeout"),
    )


class IrcTool(Tool[IrcArguments]):
    """List the agents of your crew, or send one or all a message, which they get at their next step.

    A message to a worker of yours that has reported is a follow-up: it sets to work and reports again.
    """

    name = "irc"
    arguments = IrcArguments
    summary = "Crew {op} {to} {message} {text}"
    card = "message"
    effect = Effect.READ
    comes_with = "spawn_agent"
    repeatable = True

    def __init__(self, mail: CrewMessaging) -> None:
        self._mail = mail

    def is_offered(self, run: ToolAvailability) -> bool:
        return run.has_workers or run.is_worker

    async def run(self, arguments: IrcArguments, context: ToolContext) -> Output:
        if arguments.op == "list":
            return Output(self._mail.roster_text(context.run))
        if not arguments.message.strip():
            raise UserError("The message is empty.")
        return Output(
            await self._mail.send(context.run, context.call, arguments.to, arguments.message, arguments.wait)
        )

"""Starts workflows, by `/workflow` or for `runs.start`, and retries their steps."""

from dataclasses import dataclass, replace

from longwatch.core.access import Level
from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.forms import Option
from longwatch.core.messages import UserMessage
from longwatch.core.runs import RunLimits, Status
from longwatch.core.workflows import Flow
from longwatch.library.library import Library
from longwatch.rpc.methods import crews as rpc
from longwatch.rpc.methods.chats import Sent
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.runs.launcher import RunSpec
from longwatch.runtime.features.runs.methods import RunMethods
from longwatch.runtime.kernel.commands import CommandCall, CommandHandler
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.store.store import Store
from longwatch.tools import output_schemas
from longwatch.tools.tool import Toolbox


@dataclass(eq=False)
class WorkflowMethods:
    _store: Store
    _library: Library
    _toolbox: Toolbox
    _chats: ChatService
    _runs: RunMethods

    @endpoint(Transaction.ATOMIC)
    def retry_step(self, request: rpc.RetryStep, access: Level) -> Sent:
        runs, run = self._store.runs, self._store.runs.get(request.run)
        if run.workflow is None:
            raise UserError(f"Run {run.id} is not a workflow, so it has no steps.")
        flow, chat = run.workflow.with_retry(request.step), self._store.chats.get(run.chat)
        if run.status is Status.COMPLETED or (flow == run.workflow and not run.has_ended):
            raise UserError("No step has failed.")
        if not run.has_ended:
            run = runs.update(run.id, workflow=flow, access=run.access.at_most(access))
            return Sent(chat=chat, run=run, after=self._store.journal.last_number(chat.id))
        if (later := runs.last_workflow_in(chat.id)) and later.id != run.id:
            raise UserError(f"This workflow went on as run {later.id}. Retry that one.")
        spec, limits = RunSpec("workflow", run.title, workflow=flow), RunLimits(access, run.tools, run.budget)
        return self._runs.launcher.launch(self._chats.with_options(chat, ChatOptions()), spec, limits)

    async def reload_library(self) -> None:
        await self._library.reload()

    def spec(self, name: str, message: UserMessage) -> RunSpec:
        """Return the run of a workflow. Raises now for what would keep one of its steps from starting."""
        spec, workflow = RunSpec.of_message("workflow", message), self._library.workflow(name.lower())
        for step in workflow.steps:
            try:
                self._toolbox.tool_list(self._library.role(step.role).tools)
                output_schemas.check_schema(step.output_schema)
            except UserError as error:
                raise UserError(f"The step {step.name} in {workflow.path} cannot be done. {error}") from None
        return replace(spec, workflow=Flow.of(workflow.name, message.text, workflow.steps))

    async def reload_and_get_command_handler(self, argument: str) -> CommandHandler:
        await self.reload_library()
        return self._start_workflow

    def _start_workflow(self, call: CommandCall) -> str | Sent:
        name, *text = call.argument.split(maxsplit=1) or [""]
        if not text:
            names = ", ".join(each.name for each in self._library.stock.workflows)
            raise UserError(f"Say which, and what to do: /workflow NAME TEXT. There are: {names}.")
        return self._runs.start_in_own_chat(call, self.spec(name, UserMessage(text=text[0])))

    def complete(self, typed: str) -> tuple[int, list[Option], str]:
        named = (each for each in self._library.stock.workflows if each.name.startswith(typed.lower()))
        options = [
            Option(value=f"{each.name} ", label=each.name, description=each.description) for each in named
        ]
        return len(typed), options, "NAME TEXT"

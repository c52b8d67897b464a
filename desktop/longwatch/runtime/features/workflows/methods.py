"""The methods for crews and workflows."""

from longwatch.core.access import Level
from longwatch.core.chats import ChatOptions
from longwatch.core.crews import Crew
from longwatch.core.errors import UserError
from longwatch.core.runs import RunLimits, Status
from longwatch.rpc.methods import crews as rpc
from longwatch.rpc.methods.chats import Sent
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.crews.reports import crew_of
from longwatch.runtime.features.runs.launcher import Launcher, RunSpec
from longwatch.store.store import Store


class WorkflowMethods:
    def __init__(self, store: Store, chats: ChatService, launcher: Launcher) -> None:
        self._store = store
        self._chats = chats
        self._launcher = launcher

    def crew(self, request: rpc.GetCrew) -> Crew:
        return crew_of(self._store, self._store.runs.get(request.run))

    def retry_step(self, request: rpc.RetryStep, access: Level) -> Sent:
        runs, run = self._store.runs, self._store.runs.get(request.run)
        if run.workflow is None:
            raise UserError(f"Run {run.id} is not a workflow, so it has no steps.")
        flow, chat = run.workflow.retried(request.step), self._store.chats.get(run.chat)
        if run.status is Status.COMPLETED or (flow == run.workflow and not run.ended):
            raise UserError("No step has failed.")
        if not run.ended:
            run = runs.update(run.id, workflow=flow, access=run.access.at_most(access))
            return Sent(chat=chat, run=run, after=self._store.journal.last_number(chat.id))
        if (later := runs.last_workflow_in(chat.id)) and later.id != run.id:
            raise UserError(f"This workflow went on as run {later.id}. Retry that one.")
        order, terms = RunSpec("workflow", run.title, workflow=flow), RunLimits(access, run.tools, run.budget)
        return self._launcher.launch(self._chats.with_options(chat, ChatOptions()), order, terms)

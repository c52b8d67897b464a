"""Starts workers, finds them again, and waits for them."""

import time
from dataclasses import dataclass
from itertools import count

from longwatch.agent.history import ModelHistory, messages_as_text
from longwatch.backends.contract import Backend
from longwatch.core import wording
from longwatch.core.chats import Chat
from longwatch.core.crews import Crew
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.library import Role
from longwatch.core.limits import CONTEXT_CHARACTERS, UNENDED_WORKERS, WORKER_DEPTH
from longwatch.core.messages import Attachment, Sender, UserMessage, checked_text
from longwatch.core.record import JsonObject, new_id
from longwatch.core.runs import RUN_TITLE_CHARACTERS, Reason, Run, Status
from longwatch.core.workers import EVERYONE, LEAD, Assignment, Worker
from longwatch.library.library import Library
from longwatch.rpc.methods.crews import GetCrew
from longwatch.runtime.features.crews.reports import agent_name, crew_of, describe_worker
from longwatch.runtime.features.crews.worker_wait import WorkerWait
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.runtime.kernel.supervisor import Supervisor
from longwatch.store.store import Store
from longwatch.tools.output_schemas import schema_instruction


@dataclass(frozen=True)
class WorkerSpec:
    role: str
    task: str
    key: str | None = None
    output_schema: JsonObject | None = None
    share_context: bool = False
    attachments: tuple[Attachment, ...] = ()


@dataclass(eq=False)
class CrewService:
    _store: Store
    _supervisor: Supervisor
    _library: Library
    _backend: Backend
    worker_wait: WorkerWait

    def spawn(self, parent: Run, spec: WorkerSpec) -> Run:
        """Start a worker. Asked again with the same key, as after a crash, return the one that it started."""
        if spec.key and (earlier := self._store.runs.started_by_call(parent.id, spec.key)):
            return earlier[0]
        if not spec.task.strip():
            raise UserError("The task is empty.")
        checked_text(spec.task)
        with self._store.transaction():
            return self.assign(parent, self.new_worker_chat(parent, spec.role), spec)

    def new_worker_chat(self, parent: Run, role_name: str, name: str | None = None) -> Chat:
        """Return a chat for a new worker in that role, not stored yet."""
        role = self._library.role(role_name.lower())
        above, now = self._store.chats.get(parent.chat), time.time()
        depth, lead = (above.worker.depth + 1, above.worker.lead) if above.worker else (1, above.id)
        if depth > WORKER_DEPTH:
            raise UserError(f"Workers nest at most {WORKER_DEPTH} deep. Do this yourself.")
        name = self._unused_name(lead, name or role.name)
        attached = (each.folder for each in self._store.journal.attachments_in(above.id) if each.folder)
        folders = dict.fromkeys([*(above.worker.folders if above.worker else ()), *attached])
        return Chat(
            id=new_id(),
            title=name,
            folder=above.folder,
            scratch=above.scratch,
            worker=Worker(name=name, parent=above.id, lead=lead, depth=depth, folders=tuple(folders)),
            model=self._model_for(role, above),
            mode=above.mode,
            effort=role.effort or above.effort,
            role=role.name,
            created_at=now,
            updated_at=now,
        )

    def assign(self, parent: Run, chat: Chat, spec: WorkerSpec, *, title: str = "") -> Run:
        """Set a worker to a task. Call it in a transaction."""
        context = (self._transcript_attachment(parent),) if spec.share_context else ()
        message = UserMessage(
            text="\n\n".join(filter(None, [spec.task, schema_instruction(spec.output_schema)])),
            author="agent",
            sender=Sender(kind="task", name=agent_name(parent), chat=parent.chat),
            attachments=(*spec.attachments, *context),
        )
        run = self._new_worker_run(parent, chat, title or spec.task, spec)
        if spec.attachments:
            self._store.blobs.share(parent.chat, chat.id)
        return self._supervisor.create(run, message)

    def wake(self, parent: Run, chat: Chat, about: str) -> Run:
        """Start a new run of a worker that has ended, to read the messages that wait for it."""
        return self._supervisor.create(self._new_worker_run(parent, chat, about, None), None)

    async def wait_for_end(self, parent: Run, worker: Run, seconds: float | None = None) -> Run:
        """Wait until the worker has ended or that time has passed, and return its latest run."""
        runs = self._store.runs
        await self.worker_wait.until(parent.id, lambda: not runs.unended_in(worker.chat), seconds)
        if latest := runs.last_work_in(worker.chat):
            return latest
        raise UserError(f"The worker {agent_name(worker)} was deleted. What it did until then is not undone.")

    def take_report(self, parent: Run, worker: Run) -> None:
        """Remove a worker's report from its parent's mail, since the call that waited has it."""
        letters = self._store.letters
        waiting = letters.waiting_for(parent.chat)
        letters.take((each for each in waiting if each.key == worker.id), parent.id)

    def find(self, parent: Run, wanted: str) -> Run:
        """Return the latest run of one of the parent's workers, by its name or a run's id."""
        chats = self._store.chats.workers_of(parent.chat)
        if latest := self._store.runs.last_work_in(self.chat_by_name_or_run(chats, wanted).id):
            return latest
        raise UserError(f"The worker {wanted} has not begun.")

    def chat_by_name_or_run(self, chats: tuple[Chat, ...], wanted: str) -> Chat:
        named = {chat.name_in_crew: chat for chat in chats}
        run = self._store.runs.find(wanted)
        by_id = (chat for chat in chats if run and chat.id == run.chat)
        if found := named.get(wanted.lower()) or next(by_id, None):
            return found
        known = f"There are: {wording.listed([*named], 30)}." if named else "There is none."
        shown = wording.one_line(wanted, 80)
        raise UserError(f"There is no worker {shown} for you.{did_you_mean(shown, named)} {known}")

    def report_text(self, worker: Run) -> str:
        return describe_worker(self._store, worker)

    @endpoint(Transaction.NONE)
    def get(self, request: GetCrew) -> Crew:
        return crew_of(self._store, self._store.runs.get(request.run))

    async def stop_as_parent(self, worker: Run) -> Run:
        return await self._supervisor.stop(worker, Reason.PARENT, "Its parent cancelled it.")

    def _new_worker_run(self, parent: Run, chat: Chat, about: str, spec: WorkerSpec | None) -> Run:
        """Check the parent's limits, store the worker's chat, and return a run that is not stored yet."""
        assert chat.worker
        parent, now = self._store.runs.get(parent.id), time.time()
        if parent.status is not Status.RUNNING:
            raise UserError("Only a run that is at work can start a worker.")
        if self._store.runs.count_unended_workers_of(parent.id) >= UNENDED_WORKERS:
            raise UserError(f"{UNENDED_WORKERS} of your workers have not ended, which is the limit.")
        about = self._store.masked(f"{chat.worker.name}: {about}")
        title = wording.one_line(about, RUN_TITLE_CHARACTERS)
        chat = chat.in_folder_of(self._store.chats.get(parent.chat))
        self._store.chats.put(
            chat.but(title=chat.title if chat.titled else title, titled=True, updated_at=now)
        )
        assignment = Assignment(name=chat.name_in_crew, role=chat.role or "")
        if spec:
            assignment = assignment.but(key=spec.key, output_schema=spec.output_schema)
        return Run(
            id=new_id(),
            chat=chat.id,
            parent=parent.id,
            kind="worker",
            assignment=assignment,
            title=title,
            access=parent.access,
            started_at=now,
        )

    def _unused_name(self, lead: str, stem: str) -> str:
        taken = {LEAD, EVERYONE, *(chat.name_in_crew for chat in self._store.chats.crew_of(lead))}
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name not in taken)

    def _model_for(self, role: Role, above: Chat) -> str | None:
        """Return the first of the role's models that is set up. If none is, the worker's start says why."""
        for model in filter(None, (role.model or above.model, *role.fallback_models)):
            try:
                self._backend.check(model)
            except UserError:
                continue
            return model
        return role.model or above.model

    def _transcript_attachment(self, parent: Run) -> Attachment:
        messages = ModelHistory(self._store.journal.after(parent.chat, 0)).messages
        record = messages_as_text(messages, CONTEXT_CHARACTERS)
        return Attachment(name="Context", text=f"The chat that you were started from, so far:\n\n{record}")

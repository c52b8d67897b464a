"""Checks a new run, and stores it together with its chat."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from longwatch.agent.goal_loop import first_message
from longwatch.backends.contract import Backend
from longwatch.core import wording
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.events import CommandRan, Event
from longwatch.core.messages import Attachment, UserMessage, checked_text
from longwatch.core.plugins import Routine
from longwatch.core.record import new_id
from longwatch.core.runs import DEFAULT_ITERATIONS, RUN_TITLE_CHARACTERS, Budget, Kind, Loop, Run, RunLimits
from longwatch.core.workers import Assignment
from longwatch.core.workflows import Flow
from longwatch.rpc.methods.chats import Sent
from longwatch.runtime.features.models.checks import check_model
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.supervisor import Supervisor
from longwatch.store.store import Store
from longwatch.system.paths import Paths
from longwatch.tools.tool import Toolbox


@dataclass(frozen=True)
class RunSpec:
    kind: Kind
    title: str
    message: UserMessage | None = None
    loop: Loop | None = None
    routine: Routine | None = None
    workflow: Flow | None = None

    @property
    def first_event(self) -> Event | None:
        """What the chat shows as having asked for the run."""
        if self.routine and self.routine.kind == "command":
            return CommandRan(text=self.routine.slash_command, output="")
        return self.message

    @classmethod
    def of_message(cls, kind: Kind, message: UserMessage) -> "RunSpec":
        checked_text(message.text, message.attachments)
        return cls(kind, message.title, message)

    @classmethod
    def of_plugin(cls, routine: Routine, title: str) -> "RunSpec":
        return cls("plugin", title, routine=routine)

    @classmethod
    def background(
        cls,
        text: str,
        until: str | None = None,
        iterations: int | None = None,
        attachments: tuple[Attachment, ...] = (),
    ) -> "RunSpec":
        """Return a task, or a loop if there is a goal or a number of iterations."""
        if until is None and iterations is None:
            return cls.of_message("task", UserMessage(text=text, attachments=attachments))
        if until is not None and not until.strip():
            raise UserError("The goal is empty. Say when the loop is done, or leave it out.")
        goal = until and checked_text(until)
        loop = Loop(prompt=checked_text(text), goal=goal, iterations=iterations or DEFAULT_ITERATIONS)
        return cls("loop", text, first_message(loop).but(attachments=attachments), loop)


@dataclass(eq=False)
class Launcher:
    _store: Store
    _config: Configuration
    _supervisor: Supervisor
    _toolbox: Toolbox
    _backend: Backend
    _paths: Paths

    def require_run_can_work(self, chat: Chat, limits: RunLimits, *, with_model: bool = True) -> None:
        self.checked_tools(limits.tools)
        if with_model:
            check_model(chat, self._backend, self._paths)
            if not chat.scratch and not Path(chat.folder).is_dir():
                raise UserError(f"The folder {chat.folder} is gone. Choose another for this chat.")
        self.require_price_if_cost_limited(chat, limits.budget or Budget())

    def checked_tools(self, entries: Sequence[str] | None) -> tuple[str, ...] | None:
        self._config.checked()
        return self._toolbox.validate_tool_list(entries)

    def require_price_if_cost_limited(self, chat: Chat, budget: Budget) -> None:
        if budget.cost and chat.model and not self._backend.has_price(chat.model):
            raise UserError(
                f"The price of {chat.model} is unknown, so a cost budget could not be kept. "
                "Set a budget of tokens or minutes instead."
            )

    def launch(self, chat: Chat, spec: RunSpec, limits: RunLimits) -> Sent:
        """Check a new run, store it with its chat and attachments, and start it."""
        if chat.worker:
            if spec.kind in ("loop", "workflow"):
                raise UserError(f"This is a worker's chat, so it cannot hold a {spec.kind}.")
            chat = chat.in_folder_of(self._store.chats.get(chat.worker.parent))
        # When a schedule fires, nobody is there to be told. What is wrong fails the run, where it is seen.
        if limits.schedule is None:
            is_plugins = spec.routine or (chat.type and spec.kind == "turn")
            self.require_run_can_work(chat, limits, with_model=not is_plugins)
        if self._store.runs.unended_in(chat.id):
            raise UserError("This chat has a run that has not ended. Wait for it, or stop it first.")
        last = self._store.runs.last_work_in(chat.id)
        if last and last.workflow and last.result is None and not spec.workflow:
            chat = chat.with_news(last.workflow.handover_text)
        title, now = wording.one_line(self._store.masked(spec.title), RUN_TITLE_CHARACTERS), time.time()
        if spec.message and not chat.titled:
            chat = chat.but(title=title, titled=True)
        chat = self._store.chats.put(chat.but(updated_at=now))
        if spec.message:
            self._store.staged.move_to_chat(spec.message.attachments, chat.id)
        after = self._store.journal.last_number(chat.id)
        run = Run(
            id=new_id(),
            chat=chat.id,
            kind=spec.kind,
            schedule=limits.schedule,
            title=title,
            loop=spec.loop,
            routine=spec.routine,
            workflow=spec.workflow,
            access=limits.access,
            tools=limits.tools,
            budget=limits.budget or Budget(),
            started_at=now,
        )
        run = self._supervisor.create(self._in_crew(run, last), spec.first_event)
        return Sent(chat=chat, run=run, after=after)

    def _in_crew(self, run: Run, last: Run | None) -> Run:
        """Make a run in a worker's chat a follow-up of that worker, within the limits that it had."""
        if not (last and last.assignment and last.parent):
            return run
        parent = self._store.runs.get(last.parent)
        if parent.has_ended and run.budget == Budget():
            run = run.but(budget=self._store.runs.lead_of(parent).budget)
        if run.kind not in ("turn", "task"):
            return run.but(parent=parent.id)
        title = wording.one_line(f"{last.assignment.name}: {run.title}", RUN_TITLE_CHARACTERS)
        assignment = Assignment(name=last.assignment.name, role=last.assignment.role)
        return run.but(kind="worker", parent=parent.id, assignment=assignment, title=title)

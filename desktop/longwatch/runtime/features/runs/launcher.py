"""Checking a new run, and making it together with its chat."""

import time
from dataclasses import dataclass, replace
from typing import Final, NamedTuple

from longwatch.agent.goal_loop import first_message
from longwatch.agent.services import Services
from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.messages import Attachment, UserMessage, checked_text
from longwatch.core.plugins import Routine
from longwatch.core.record import new_id
from longwatch.core.runs import DEFAULT_ITERATIONS, RUN_TITLE_CHARACTERS, Budget, Kind, Loop, Run
from longwatch.core.terminals import Wanted
from longwatch.core.workers import Assignment
from longwatch.core.workflows import Flow
from longwatch.rpc.methods.chats import Sent
from longwatch.runtime.features.crews.service import beside
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.supervisor import Supervisor
from longwatch.runtime.readiness import check_budget, check_chat, checked_tools
from longwatch.tools import output_schemas

_PLAIN: Final = {"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat"}


class RunLimits(NamedTuple):
    """What a run is held to, and the schedule that it answers to."""

    access: Level
    tools: tuple[str, ...] | None = None
    budget: Budget | None = None
    schedule: str | None = None


@dataclass(frozen=True)
class RunSpec:
    """What a new run is to be."""

    kind: Kind
    title: str
    message: UserMessage | None = None
    loop: Loop | None = None
    routine: Routine | None = None
    workflow: Flow | None = None

    @classmethod
    def saying(cls, kind: Kind, message: UserMessage) -> "RunSpec":
        checked_text(message.text, message.attachments)
        return cls(kind, message.title, message)

    @classmethod
    def background(
        cls,
        text: str,
        until: str | None = None,
        iterations: int | None = None,
        attachments: tuple[Attachment, ...] = (),
    ) -> "RunSpec":
        if until is None and iterations is None:
            return cls.saying("task", UserMessage(text=text, attachments=attachments))
        if until is not None and not until.strip():
            raise UserError("The goal is empty. Say when the loop is done, or leave it out.")
        goal = until and checked_text(until)
        loop = Loop(prompt=checked_text(text), goal=goal, iterations=iterations or DEFAULT_ITERATIONS)
        return cls("loop", text, first_message(loop).but(attachments=attachments), loop)


class Launcher:
    def __init__(self, services: Services, configuration: Configuration, supervisor: Supervisor) -> None:
        self._services = services
        self._store = services.store
        self._configuration = configuration
        self._supervisor = supervisor

    def check(self, chat: Chat, terms: RunLimits, *, with_model: bool = True) -> None:
        self._configuration.sound_config()
        checked_tools(self._services, terms.tools)
        if with_model:
            check_chat(self._services, chat)
        check_budget(self._services, chat, terms.budget or Budget())

    def open_terminal(
        self, chat: Chat, wanted: Wanted, access: Level, parent: Run | None = None, *, plain: bool = False
    ) -> Sent:
        access.require(Level.OWNER, "Running a command in a terminal")
        after = self._store.journal.last_number(chat.id)
        chat = self._store.chats.put(chat.but(updated_at=time.time()))
        run = self._supervisor.terminals.start(chat, wanted, parent, _PLAIN if plain else {})
        if not (chat.titled or after):
            chat = self._store.chats.put(chat.but(title=run.title))
        return Sent(chat=chat, run=run, after=after)

    def launch(self, chat: Chat, order: RunSpec, terms: RunLimits) -> Sent:
        if chat.worker:
            if order.kind in ("loop", "workflow"):
                raise UserError(f"This is a worker's chat, so it cannot hold a {order.kind}.")
            chat = beside(chat, self._store.chats.get(chat.worker.parent))
        # When a schedule fires, nobody is there to be told. What is wrong fails the run, where it is seen.
        if terms.schedule is None:
            self.check(chat, terms, with_model=not (order.routine or (chat.type and order.kind == "turn")))
        if self._store.runs.unended_in(chat.id):
            raise UserError("This chat has a run that has not ended. Wait for it, or stop it first.")
        last = self._store.runs.last_work_in(chat.id)
        if last and last.workflow and last.result is None and not order.workflow:
            chat = chat.with_news(last.workflow.news)
        title, now = wording.one_line(self._store.masked(order.title), RUN_TITLE_CHARACTERS), time.time()
        if order.message and not chat.titled:
            chat = chat.but(title=title, titled=True)
        chat = self._store.chats.put(chat.but(updated_at=now))
        if order.message:
            self._store.staged.hand_over(order.message.attachments, chat.id)
        after = self._store.journal.last_number(chat.id)
        run = Run(
            id=new_id(),
            chat=chat.id,
            kind=order.kind,
            schedule=terms.schedule,
            title=title,
            loop=order.loop,
            routine=order.routine,
            workflow=order.workflow,
            access=terms.access,
            tools=terms.tools,
            budget=terms.budget or Budget(),
            started_at=now,
        )
        return Sent(
            chat=chat, run=self._supervisor.begin(self._in_crew(run, last), order.message), after=after
        )

    def workflow(self, name: str, message: UserMessage) -> RunSpec:
        """What would keep one of its steps from starting is refused now."""
        services, order = self._services, RunSpec.saying("workflow", message)
        workflow = services.library.workflow(name.lower())
        for step in workflow.steps:
            try:
                services.tool_list(services.library.role(step.role).tools)
                output_schemas.check(step.output_schema)
            except UserError as error:
                raise UserError(f"The step {step.name} in {workflow.path} cannot be done. {error}") from None
        return replace(order, workflow=Flow.of(workflow.name, message.text, workflow.steps))

    def _in_crew(self, run: Run, last: Run | None) -> Run:
        """What the user starts in a worker's chat is a follow-up, within the limits that the worker had."""
        if not (last and last.assignment and last.parent):
            return run
        parent = self._store.runs.get(last.parent)
        if parent.ended and run.budget == Budget():
            run = run.but(budget=self._store.runs.top_of(parent).budget)
        if run.kind not in ("turn", "task"):
            return run.but(parent=parent.id)
        title = wording.one_line(f"{last.assignment.name}: {run.title}", RUN_TITLE_CHARACTERS)
        assignment = Assignment(name=last.assignment.name, role=last.assignment.role)
        return run.but(kind="worker", parent=parent.id, assignment=assignment, title=title)

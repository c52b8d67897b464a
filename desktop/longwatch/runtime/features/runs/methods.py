"""The methods that read and control runs, and the messages that are queued in them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from longwatch.agent.permissions import may_work_in
from longwatch.core.access import Level
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.messages import UserMessage, checked_text
from longwatch.core.record import FieldValue, new_id
from longwatch.core.runs import Delivery, Health, QueuedMessage, Reason, Run, RunLimits, Status
from longwatch.core.timeline import Step, timeline
from longwatch.rpc.methods import runs as rpc
from longwatch.rpc.methods.chats import Sent
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.runs.launcher import Launcher, RunSpec
from longwatch.runtime.kernel.commands import CommandCall
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.event_bus import EventBus
from longwatch.runtime.kernel.inbox import Inbox
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.runtime.kernel.supervisor import Supervisor
from longwatch.store.store import Store

_MOST_QUEUED: Final = 20


@dataclass(eq=False)
class RunMethods:
    _store: Store
    _supervisor: Supervisor
    _config: Configuration
    _events: EventBus
    _inbox: Inbox
    _chats: ChatService
    launcher: Launcher

    def __post_init__(self) -> None:
        self._runs = self._store.runs

    @endpoint(Transaction.NONE)
    def list_newest(self, request: rpc.ListRuns) -> tuple[Run, ...]:
        return self._runs.newest(request.limit)

    @endpoint(Transaction.NONE)
    def list_finished(self, request: rpc.ListFinished) -> tuple[Run, ...]:
        return self._runs.finished(request.query, request.before, request.limit)

    @endpoint(Transaction.ATOMIC)
    def clear_finished(self, request: rpc.ClearFinished) -> None:
        self._runs.unlist_finished()

    @endpoint(Transaction.NONE)
    def health(self, request: rpc.GetHealth) -> Health:
        return self._runs.health()

    @endpoint(Transaction.NONE)
    def get(self, request: rpc.GetRun) -> Run:
        return self._runs.get(request.run)

    @endpoint(Transaction.NONE)
    def timeline(self, request: rpc.GetTimeline) -> tuple[Step, ...]:
        run = self._runs.get(request.run)
        return timeline(self._store.journal.of_run(run.chat, run.id))

    @endpoint(Transaction.NONE)
    async def wait(self, request: rpc.WaitForRun) -> Run:
        while not (run := self._runs.get(request.run)).has_ended:
            await self._events.wait_for_run_end_or_chat_deletion()
        return run

    @endpoint(Transaction.INTENT_FIRST)
    async def stop(self, request: rpc.StopRun) -> Run:
        return await self._supervisor.stop(self._runs.get(request.run))

    @endpoint(Transaction.INTENT_FIRST)
    async def suspend(self, request: rpc.SuspendRun) -> Run:
        return await self._supervisor.suspend(self._require_controllable(request.run), Reason.USER)

    @endpoint(Transaction.ATOMIC)
    def resume_with_workers(self, request: rpc.ResumeRun) -> Run:
        self._config.checked()
        run = self._runs.get(request.run)
        if run.status is Status.SUSPENDED:
            if run.terminal:
                raise UserError("A terminal cannot be resumed. Stop it, and run it again.")
            if overrun := run.overrun(time.time()):
                raise UserError(f"{overrun.detail} Raise its budget to go on.")
            if payer := self._ancestor_over_budget(run):
                raise UserError(f"It shares the budget of run {payer.id}. Raise that one's, and resume it.")
            run = self._runs.update(run.id, crashes=0)
        run = self._supervisor.resume(run)
        for worker in self._runs.unended_workers_of(run.id):
            if worker.reason is not Reason.USER and self._can_resume(worker.id):
                self.resume_with_workers(rpc.ResumeRun(run=worker.id))
        return run

    @endpoint(Transaction.ATOMIC)
    def resume_all(self, request: rpc.ResumeAll, access: Level) -> tuple[Run, ...]:
        chats, config = self._store.chats, self._config.current()
        suspended = [
            run.id
            for run in self._runs.unended()
            if self._can_resume(run.id)
            # Not looked up unless needed: one damaged chat must not keep the others from resuming.
            and (access.is_at_least(Level.TRUSTED) or may_work_in(access, chats.lead_of(run.chat), config))
        ]
        for run in filter(self._can_resume, suspended):  # A worker may have resumed with its parent.
            self.resume_with_workers(rpc.ResumeRun(run=run))
        return tuple(map(self._runs.get, suspended))

    def _can_resume(self, run_id: str) -> bool:
        run = self._runs.get(run_id)
        return run.status is Status.SUSPENDED and not (
            run.is_over_budget or run.terminal or self._ancestor_over_budget(run)
        )

    def _ancestor_over_budget(self, run: Run) -> Run | None:
        payers = (each for each in self._runs.ancestors(run) if each.is_over_budget and not each.has_ended)
        return next(payers, None)

    @endpoint(Transaction.ATOMIC)
    def update(self, request: rpc.UpdateRun) -> Run:
        run = self._require_controllable(request.run)
        if request.tools is not None:
            run = self._apply_changes(run, tools=self.launcher.checked_tools(request.tools))
        if request.budget is not None:
            self.launcher.require_price_if_cost_limited(self._store.chats.get(run.chat), request.budget)
            run = self._apply_changes(run, budget=request.budget)
        return run

    @endpoint(Transaction.ATOMIC)
    def steer(self, request: rpc.SteerRun, access: Level) -> Run:
        """Queue a message for a run. For a worker that has ended, start a follow-up turn."""
        run = self._runs.get(request.run)
        if run.assignment and run.has_ended and (run := self._runs.unended_in(run.chat) or run).has_ended:
            chat = self._store.chats.get(run.chat)
            return self.start_turn(chat, request.text, request.attachments, RunLimits(access)).run
        run = self._require_controllable(run.id)
        if len(run.queued) >= _MOST_QUEUED:
            raise UserError(f"{_MOST_QUEUED} messages are waiting already, which is the limit.")
        store, text = self._store, checked_text(request.text, request.attachments)
        attachments = self._chats.attachments_for(store.chats.get(run.chat), request.attachments)
        store.staged.move_to_chat(attachments, run.chat)
        delivery = self._chats.delivery_to(run, request.delivery)
        message = QueuedMessage(id=new_id(), text=text, delivery=delivery, attachments=attachments)
        for prompt in store.prompts.open_for(run.id) if delivery is Delivery.STEER else ():
            if prompt.is_from_stuck_worker and access.is_at_least(prompt.needs):
                self._inbox.withdraw(prompt.id, "You answered with a message.")
        return self._apply_changes(run, queued=(*run.queued, message), access=run.access.at_most(access))

    @endpoint(Transaction.ATOMIC)
    def edit_queued(self, request: rpc.EditQueued, access: Level) -> Run:
        run, old = self._require_queued_message(request.chat, request.message)
        text = old.text if request.text is None else checked_text(request.text, old.attachments)
        new = old.but(text=text, delivery=self._chats.delivery_to(run, request.delivery or old.delivery))
        queued = tuple(new if each is old else each for each in run.queued)
        return self._apply_changes(run, queued=queued, access=run.access.at_most(access))

    @endpoint(Transaction.ATOMIC)
    def cancel_queued(self, request: rpc.CancelQueued) -> Run:
        run, message = self._require_queued_message(request.chat, request.message)
        return self._apply_changes(run, queued=tuple(each for each in run.queued if each is not message))

    def start_turn(self, chat: Chat, text: str, staged: Sequence[str], limits: RunLimits) -> Sent:
        message = UserMessage(text=text, attachments=self._chats.attachments_for(chat, staged))
        return self.launcher.launch(chat, RunSpec.of_message("turn", message), limits)

    def start_in_own_chat(self, call: CommandCall, spec: RunSpec) -> str | Sent:
        """Start a command's run in a new chat, or in this one if nothing has been said here yet."""
        if not (call.chat.titled or call.chat.type):
            return self.launcher.launch(call.chat, spec, call.limits)
        run = self.launcher.launch(self._chats.blank_like(call.chat), spec, call.limits).run
        return f"Started the {run.kind} {run.id}, in a chat of its own."

    def _apply_changes(self, run: Run, **changes: FieldValue[Run]) -> Run:
        self._supervisor.apply_change(self._runs.update(run.id, **changes))
        return self._runs.get(run.id)

    def _require_queued_message(self, chat: str, message: str) -> tuple[Run, QueuedMessage]:
        if run := self._runs.unended_in(chat):
            for queued in run.queued:
                if queued.id == message:
                    return run, queued
        raise UserError("That message is no longer waiting: it has been sent or cancelled.")

    def _require_controllable(self, run_id: str) -> Run:
        run = self._runs.get(run_id)
        if run.has_ended:
            raise UserError(f"Run {run.id} has already ended: it is {run.status}.")
        if run.kind == "terminal":
            raise UserError(f"Run {run.id} is a terminal. It can only be typed in, or stopped.")
        return run

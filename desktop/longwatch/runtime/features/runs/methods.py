"""The methods that read and control runs, and the messages that wait in them."""

import time
from typing import Final

from longwatch.agent.services import Services
from longwatch.agent.sharing import may_work_in
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.messages import UserMessage, checked_text
from longwatch.core.record import new_id
from longwatch.core.runs import Delivery, Health, QueuedMessage, Reason, Run, RunLimits, Status
from longwatch.core.timeline import Step, timeline
from longwatch.rpc.methods import runs as rpc
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.runs.launcher import Launcher, RunSpec
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.event_bus import EventBus
from longwatch.runtime.kernel.inbox import Inbox
from longwatch.runtime.kernel.supervisor import Supervisor
from longwatch.runtime.readiness import check_budget, checked_tools

_MOST_QUEUED: Final = 20


class RunMethods:
    def __init__(
        self,
        services: Services,
        supervisor: Supervisor,
        configuration: Configuration,
        chats: ChatService,
        hub: EventBus,
        launcher: Launcher,
        inbox: Inbox,
    ) -> None:
        self._services = services
        self._runs = services.store.runs
        self._supervisor = supervisor
        self._configuration = configuration
        self._chats = chats
        self._hub = hub
        self._launcher = launcher
        self._inbox = inbox

    def newest(self, request: rpc.ListRuns) -> tuple[Run, ...]:
        return self._runs.newest(request.limit)

    def finished(self, request: rpc.ListFinished) -> tuple[Run, ...]:
        return self._runs.finished(request.query, request.before, request.limit)

    def clear(self, request: rpc.ClearFinished) -> None:
        self._runs.clear_finished()

    def health(self, request: rpc.GetHealth) -> Health:
        return self._runs.health()

    def get(self, request: rpc.GetRun) -> Run:
        return self._runs.get(request.run)

    def timeline(self, request: rpc.GetTimeline) -> tuple[Step, ...]:
        run = self._runs.get(request.run)
        return timeline(self._services.store.journal.of_run(run.chat, run.id))

    async def wait(self, request: rpc.WaitForRun) -> Run:
        while not (run := self._runs.get(request.run)).ended:
            await self._hub.next_ending()
        return run

    async def stop(self, request: rpc.StopRun) -> Run:
        return await self._supervisor.stop(self._runs.get(request.run))

    async def suspend(self, request: rpc.SuspendRun) -> Run:
        return await self._supervisor.suspend(self._unended(request.run), Reason.USER)

    def resume(self, request: rpc.ResumeRun) -> Run:
        self._configuration.sound_config()
        run = self._runs.get(request.run)
        if run.status is Status.SUSPENDED:
            if overrun := run.overrun(time.time()):
                raise UserError(f"{overrun.detail} Raise its budget to go on.")
            if payer := self._used_up_above(run):
                raise UserError(f"It shares the budget of run {payer.id}. Raise that one's, and resume it.")
            run = self._runs.update(run.id, crashes=0)
        run = self._supervisor.resume(run)
        for worker in self._runs.unended_workers_of(run.id):
            if worker.reason is not Reason.USER and self._can_resume(worker.id):
                self.resume(rpc.ResumeRun(run=worker.id))
        return run

    def resume_all(self, request: rpc.ResumeAll, access: Level) -> tuple[Run, ...]:
        chats, config = self._services.store.chats, self._configuration.config()
        suspended = [
            run.id
            for run in self._runs.unended()
            if self._can_resume(run.id)
            # Not looked up unless needed: one damaged chat must not keep the others from resuming.
            and (access.covers(Level.TRUSTED) or may_work_in(access, chats.lead_of(run.chat), config))
        ]
        for run in filter(self._can_resume, suspended):  # A worker may have resumed with its parent.
            self.resume(rpc.ResumeRun(run=run))
        return tuple(map(self._runs.get, suspended))

    def _can_resume(self, run_id: str) -> bool:
        run = self._runs.get(run_id)
        return run.status is Status.SUSPENDED and not (
            run.over_budget or run.terminal or self._used_up_above(run)
        )

    def _used_up_above(self, run: Run) -> Run | None:
        return next((above for above in self._runs.above(run) if above.over_budget and not above.ended), None)

    def update(self, request: rpc.UpdateRun) -> Run:
        run = self._unended(request.run)
        if request.tools is not None:
            self._configuration.sound_config()
            run = self._change(run, tools=checked_tools(self._services, request.tools))
        if request.budget is not None:
            check_budget(self._services, self._services.store.chats.get(run.chat), request.budget)
            run = self._change(run, budget=request.budget)
        return run

    def steer(self, request: rpc.SteerRun, access: Level) -> Run:
        run = self._runs.get(request.run)
        if run.assignment and run.ended and (run := self._runs.unended_in(run.chat) or run).ended:
            return self._follow_up(run, request, access)
        run = self._unended(run.id)
        if len(run.queued) >= _MOST_QUEUED:
            raise UserError(f"{_MOST_QUEUED} messages are waiting already, which is the limit.")
        store, text = self._services.store, checked_text(request.text, request.attachments)
        attachments = self._chats.attachments_for(store.chats.get(run.chat), request.attachments)
        store.staged.hand_over(attachments, run.chat)
        delivery = self._chats.delivery_to(run, request.delivery)
        message = QueuedMessage(id=new_id(), text=text, delivery=delivery, attachments=attachments)
        for prompt in store.prompts.open_for(run.id) if delivery is Delivery.STEER else ():
            if prompt.is_plea and access.covers(prompt.needs):
                self._inbox.withdraw(prompt.id, "You answered with a message.")
        return self._change(run, queued=(*run.queued, message), access=run.access.at_most(access))

    def _follow_up(self, last: Run, request: rpc.SteerRun, access: Level) -> Run:
        chat = self._services.store.chats.get(last.chat)
        attachments = self._chats.attachments_for(chat, request.attachments)
        order = RunSpec.saying("turn", UserMessage(text=request.text, attachments=attachments))
        return self._launcher.launch(chat, order, RunLimits(access)).run

    def edit_queued(self, request: rpc.EditQueued, access: Level) -> Run:
        run, old = self._waiting(request.chat, request.message)
        text = old.text if request.text is None else checked_text(request.text, old.attachments)
        new = old.but(text=text, delivery=self._chats.delivery_to(run, request.delivery or old.delivery))
        queued = tuple(new if each is old else each for each in run.queued)
        return self._change(run, queued=queued, access=run.access.at_most(access))

    def cancel_queued(self, request: rpc.CancelQueued) -> Run:
        run, message = self._waiting(request.chat, request.message)
        return self._change(run, queued=tuple(each for each in run.queued if each is not message))

    def _change(self, run: Run, **changes: object) -> Run:
        self._supervisor.notice_change(self._runs.update(run.id, **changes))
        return self._runs.get(run.id)

    def _waiting(self, chat: str, message: str) -> tuple[Run, QueuedMessage]:
        if run := self._runs.unended_in(chat):
            for queued in run.queued:
                if queued.id == message:
                    return run, queued
        raise UserError("That message is no longer waiting: it has been sent or cancelled.")

    def _unended(self, run_id: str) -> Run:
        run = self._runs.get(run_id)
        if run.ended:
            raise UserError(f"Run {run.id} has already ended: it is {run.status}.")
        if run.kind == "terminal":
            raise UserError(f"Run {run.id} is a terminal. It can only be typed in, or stopped.")
        return run

"""Runs a workflow: gives each step to a worker once all that it needs is done."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from longwatch.agent.halt import Halt
from longwatch.agent.run_log import RunLog
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.messages import Reply, Text
from longwatch.core.runs import Reason, Run, Status
from longwatch.core.workflows import Flow, StepState
from longwatch.library.library import Library
from longwatch.runtime.features.crews.reports import findings_of
from longwatch.runtime.features.crews.service import CrewService, WorkerSpec
from longwatch.runtime.features.worktrees.service import ChatWorktrees
from longwatch.store.database import CannotSave
from longwatch.tools.tool import Toolbox

_FINDINGS_CHARACTERS: Final = 32_000
_HOW_TO_JUDGE: Final = (
    "Report the outcome `done` only if the work passes. If it does not, report `blocked`, and say in the "
    "summary what has to be mended: the work is then sent back with your words."
)
# Models that were told to begin with a verdict often leave the outcome at its default.
_FAILS: Final = re.compile(r"\W*(verdict\W+)?fail(s|ed)?\b", re.IGNORECASE)


@dataclass(eq=False)
class WorkflowRunner:
    """Runs one workflow. A step's state is committed with its worker's run, so a resume begins none twice."""

    _crews: CrewService
    _worktrees: ChatWorktrees
    _library: Library
    _toolbox: Toolbox
    _log: RunLog

    def __post_init__(self) -> None:
        self._store = self._log.store

    async def run(self) -> Halt:
        has_worktrees = await self._worktrees.can_create_in(Path(self._log.chat.folder))
        while True:
            self._pass_on_steering()
            for step, run in [*self._ended_steps()]:
                await self._record_result(step, run)
            if (flow := self._flow.with_disputed_work_reset()) != self._flow:
                self._save_progress(flow)
            for step in self._startable_steps():
                self._try_to_start_step(step, has_worktrees=has_worktrees)
            if not (self._flow.steps_in("working") or self._flow.ready_steps):
                return self._fail_or_save_result()
            await self._crews.worker_wait.until(self._log.run, lambda: self._can_advance(has_worktrees))

    @property
    def _flow(self) -> Flow:
        flow = self._log.current.workflow
        assert flow
        return flow

    def _save_progress(self, flow: Flow) -> None:
        self._store.runs.update(self._log.run, workflow=flow, crashes=0)

    def _can_advance(self, has_worktrees: bool) -> bool:
        steps = self._startable_steps()
        startable = (step for step in steps if has_worktrees or not self._conflicts_with_a_writer(step))
        return bool(self._log.current.steering_messages) or any(self._ended_steps()) or any(startable)

    def _latest_run(self, step: StepState) -> Run | None:
        """Return the newest run of a step's worker. A message that interrupts it starts another."""
        run = self._store.runs.find(step.run) if step.run else None
        return run and self._store.runs.last_work_in(run.chat)

    def _ended_steps(self) -> Iterator[tuple[StepState, Run | None]]:
        for step in self._flow.steps_in("working"):
            if (run := self._latest_run(step)) is None or run.has_ended:
                yield step, run

    def _startable_steps(self) -> list[StepState]:
        """Return the steps that are ready, unless the user is still talking to their last worker."""
        ready = self._flow.ready_steps
        return [step for step in ready if (run := self._latest_run(step)) is None or run.has_ended]

    def _try_to_start_step(self, step: StepState, *, has_worktrees: bool) -> None:
        if not has_worktrees and self._conflicts_with_a_writer(step):
            return
        flow, parent, earlier = self._flow, self._log.current, self._latest_run(step)
        attachments = () if earlier else tuple(self._store.journal.attachments_in(parent.chat))
        task = self._task_text(step)
        spec = WorkerSpec(step.role, task, step.name, step.output_schema, attachments=attachments)
        try:
            with self._store.transaction():
                if earlier:
                    chat = self._store.chats.get(earlier.chat)
                else:
                    chat = self._crews.new_worker_chat(parent, step.role, step.name)
                    writes_apart = has_worktrees and self._can_write_files(step)
                    chat = chat.but(isolated=writes_apart and flow.can_run_in_parallel(step.name))
                run = self._crews.assign(parent, chat, spec, title=step.task)
                self._save_progress(flow.with_step(step.name, state="working", run=run.id, detail=""))
        except CannotSave:
            raise
        except UserError as error:
            self._save_progress(flow.with_step(step.name, state="failed", detail=str(error)))

    def _conflicts_with_a_writer(self, step: StepState) -> bool:
        return self._can_write_files(step) and any(map(self._can_write_files, self._flow.steps_in("working")))

    def _can_write_files(self, step: StepState) -> bool:
        try:
            tools = self._toolbox.tool_list(self._library.role(step.role).tools)
        except UserError:
            return False  # It will fail at its start.
        return tools.has_tool("write") or tools.has_tool("edit")

    def _task_text(self, step: StepState) -> str:
        flow = self._flow
        parts = [
            step.task,
            f"This is the step {step.name} of the workflow {flow.name}. The user asked for:",
            flow.request,
        ]
        parts += [
            f"The result of the step {name}:\n{_truncated(findings_of(run))}"
            for name in step.needs
            if (run := self._store.runs.find(flow.step(name).run or ""))
        ]
        if step.run:
            parts.append(f"You are doing this step again. Look at what is done already. {step.detail}")
        return "\n\n".join([*parts, _HOW_TO_JUDGE] if step.verifies else parts)

    async def _record_result(self, step: StepState, run: Run | None) -> None:
        """Mark an ended step as failed, record a verifier's objection, or merge the step's work."""
        if run is None or run.status is not Status.COMPLETED:
            cause = (run.detail or f"Its worker was {run.status}.") if run else "Its worker was deleted."
            flow = self._flow.with_step(step.name, state="failed", detail=cause)
        elif step.verifies and (run.outcome != "done" or _FAILS.match(run.result or "")):
            flow = self._flow.with_objection(step.name, _truncated(findings_of(run)))
        elif run.outcome != "done":
            detail = _truncated(f"It is blocked. {run.result}")
            flow = self._flow.with_step(step.name, state="failed", detail=detail)
        else:
            await self._merge_worktree_and_mark_done(step, run)
            return
        self._save_progress(flow.with_step(step.name, run=run.id if run else None))

    async def _merge_worktree_and_mark_done(self, step: StepState, run: Run) -> None:

        def record(trouble: str) -> None:
            flow = self._flow.with_step(step.name, state="failed" if trouble else "done")
            self._save_progress(flow.with_step(step.name, run=run.id, detail=trouble))

        if not self._store.chats.get(run.chat).worktree:
            record("")
            return
        for terminal in self._store.runs.terminals_in(run.chat):
            await self._crews.stop_as_parent(terminal)
        try:
            await self._worktrees.merge(run.chat, self._log.current, record)
        except CannotSave:
            raise
        except UserError as error:
            record(str(error))

    def _pass_on_steering(self) -> None:
        """Give the user's new messages to the working steps, and add them to the request for later ones."""
        runs = self._store.runs
        if messages := self._log.current.steering_messages:
            added = "".join(f"\n\nLater they added: {each.text}" for each in messages)
            with self._store.transaction():
                self._log.deliver_queued(messages)
                self._save_progress(self._flow.but(request=self._flow.request + added))
                for worker in runs.unended_workers_of(self._log.run):
                    self._store.blobs.share(self._log.chat_id, worker.chat)
                    runs.update(worker.id, queued=(*worker.queued, *messages))
                    runs.lower_access(worker.id, [self._log.current.access])

    def _fail_or_save_result(self) -> Halt:
        flow = self._flow
        if failed := flow.steps_in("failed"):
            causes = (f"The step {step.name} failed. {wording.gist(step.detail, 300)}" for step in failed)
            return Halt(Status.FAILED, Reason.ERROR, " ".join(causes))
        last = [run for step in flow.final_steps if (run := self._store.runs.find(step.run or ""))]
        headed = (f"## {run.assignment.name}\n\n{run.result}" for run in last if run.assignment)
        result = (last[0].result or "") if len(last) == 1 else "\n\n".join(headed)
        with self._store.transaction():
            if self._log.current.result is None:
                if self._log.history.last_reply:  # Somebody spoke in the chat before a retry.
                    self._log.tell_model(f"The workflow {flow.name} went on.")
                self._log.record(Reply(model=f"workflow {flow.name}", parts=(Text(text=result),)))
            data = last[0].data if len(last) == 1 else None
            self._store.runs.update(self._log.run, result=result, data=data)
        return Halt(Status.COMPLETED, Reason.FINISHED)


def _truncated(text: str) -> str:
    more = "\n[The rest is left out.]" if len(text) > _FINDINGS_CHARACTERS else ""
    return text[:_FINDINGS_CHARACTERS] + more

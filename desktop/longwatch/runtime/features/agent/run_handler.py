"""Builds a turn from its parts, and prepares each run that works through one."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

from longwatch.agent.attachments import Attacher
from longwatch.agent.compaction import Compactor
from longwatch.agent.gate import Gate
from longwatch.agent.halt import Halt
from longwatch.agent.hooks import Hooks
from longwatch.agent.model_retry import ModelCaller
from longwatch.agent.outside.driver_host import answer_side_question
from longwatch.agent.outside.turn import OutsideTurn
from longwatch.agent.permissions import Authoriser, check_may_work_in
from longwatch.agent.requester import Requesters
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.agent.system_prompt import RequestBuilder
from longwatch.agent.turn import Turn
from longwatch.attachments.stager import Stager
from longwatch.backends.models import Models
from longwatch.backends.outside.programs import Programs
from longwatch.changes.tracker import ChangeTracker
from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.runs import Reason, Run, Status
from longwatch.library.library import Library
from longwatch.mcp.servers import Servers
from longwatch.runtime.features.crews.worker_wait import WorkerWait
from longwatch.runtime.features.models.checks import check_model
from longwatch.runtime.features.worktrees.service import ChatWorktrees
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.folders import make_scratch_folder
from longwatch.runtime.kernel.run_executor import RunExecutor
from longwatch.runtime.kernel.supervisor import RunHandler
from longwatch.sandbox.sandboxes import Sandboxes

_Work: TypeAlias = Callable[[Turn], Awaitable[Halt]]


@dataclass(frozen=True)
class TurnFactory:
    """Makes the turn for each stretch of a run, giving each of its parts only what that part uses."""

    kernel: Kernel
    models: Models
    library: Library
    sandboxes: Sandboxes
    changes: ChangeTracker
    worktrees: ChatWorktrees
    servers: Servers
    programs: Programs
    stager: Stager
    worker_wait: WorkerWait
    hooks: Hooks

    def build(self, run: Run) -> Turn:
        inbox, tools, config = self.kernel.inbox, self.kernel.tools, self.kernel.config.current
        models, sandboxes, hooks = self.models, self.sandboxes, self.hooks
        agents, programs, changes = models.agents, self.programs, self.changes
        log = RunLog(self.kernel.store, run)
        limits = EffectiveLimits(log, self.library, tools, models)
        caller = ModelCaller(log, limits, models, config, partial(answer_side_question, agents, programs))
        requesters = Requesters(log, inbox, caller)
        request = RequestBuilder(log, limits, requesters, self.library, self.servers, sandboxes, hooks)
        authoriser = Authoriser(log, inbox, hooks, sandboxes, config)
        gate = Gate(log, limits, request, authoriser, requesters, inbox, tools, hooks, changes, sandboxes)
        attacher = Attacher(log, limits, authoriser, requesters, models, self.servers, self.stager, config)
        compactor = Compactor(log, caller, models)

        def outside_turn() -> OutsideTurn | None:
            if not agents.serves(log.model):
                return None
            return OutsideTurn(
                log, limits, gate, attacher, inbox, tools, agents, programs, sandboxes, changes
            )

        return Turn(
            log,
            limits,
            request,
            caller,
            gate,
            tools,
            attacher,
            compactor,
            requesters,
            models,
            inbox,
            self.worker_wait.until,
            outside_turn,
        )

    def check_model(self, chat: Chat) -> None:
        check_model(chat, self.models, self.kernel.paths)


class TurnHandler(RunHandler):
    """Handles a kind of run whose `work` is done with a turn, in the chat's folder and with its model."""

    def __init__(self, turns: TurnFactory, work: _Work) -> None:
        self._turns = turns
        self._kernel = turns.kernel
        self._work = work

    def start(self, run: Run, on_halt: Callable[[Halt], None]) -> RunExecutor:
        kernel, crash_handler = self._kernel, self._turns.sandboxes.git.crash_handler
        crash_handler.hold()

        def halted(halt: Halt) -> None:
            crash_handler.release()
            on_halt(halt)

        return RunExecutor(
            kernel.store,
            kernel.slots,
            kernel.inbox,
            kernel.paths.log_file,
            run,
            self._prepare_and_work,
            halted,
        )

    def cannot_resume(self, run: Run) -> Halt | None:
        try:
            self._turns.check_model(self._kernel.store.chats.get(run.chat))
        except UserError as error:
            return Halt(Status.INTERRUPTED, Reason.CANNOT_RESUME, str(error))
        return None

    def tidy(self, run: Run, halt: Halt) -> None:
        log = RunLog(self._kernel.store, run)
        if halt.status is Status.SUSPENDED:
            log.clean_up_for_pause()
        else:
            log.clean_up_for_end()

    async def _prepare_and_work(self, executor: RunExecutor) -> Halt:
        turn, store = self._turns.build(executor.run), self._kernel.store
        executor.finish_step = partial(self._finish_step, turn, executor)
        with store.transaction():
            turn.log.clean_up_for_pause()  # A full disk may have kept that from being saved at the time.
        check_may_work_in(turn.log.current.access, turn.log.chats[0], self._kernel.config.current())
        make_scratch_folder(store, turn.log.chat)
        await self._prepare(turn)
        turn.limits.tool_list()
        executor.mark_running(turn.log)
        return await self._work(turn)

    async def _prepare(self, turn: Turn) -> None:
        """Wait for what the run needs, and raise if it cannot work. It is `starting` until this returns."""
        turn.log.check_folder()
        await self._turns.worktrees.enter(turn.log.chat_id)
        self._turns.check_model(chat := turn.log.chat)
        await self._kernel.lifecycle.loaded()
        await self._kernel.keyring.loaded()
        await self._turns.sandboxes.describe(Path(chat.folder))  # An engine that is missing fails it here.

    async def _finish_step(self, turn: Turn, executor: RunExecutor) -> None:
        """Let the tool call that is running finish, and let no other begin."""
        await turn.gate.close()

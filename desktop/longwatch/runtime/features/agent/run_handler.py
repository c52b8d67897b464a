"""Starts, prepares and tidies up after each run that works through a turn."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from longwatch.agent.halt import Halt
from longwatch.agent.permissions import check_may_work_in
from longwatch.agent.run_log import RunLog
from longwatch.agent.turn import Turn
from longwatch.backends.models import Models
from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.runs import Reason, Run, Status
from longwatch.runtime.features.models.checks import check_model
from longwatch.runtime.features.worktrees.service import ChatWorktrees
from longwatch.runtime.kernel.folders import make_scratch_folder
from longwatch.runtime.kernel.inbox import Inbox
from longwatch.runtime.kernel.run_executor import RunExecutor
from longwatch.runtime.kernel.slots import Slots
from longwatch.runtime.kernel.supervisor import RunHandler
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.store import Store
from longwatch.system.paths import Paths


@dataclass(frozen=True)
class TurnRunner:
    """Does what all kinds of run that work through a turn have in common."""

    _build: Callable[[Run], Turn]
    _store: Store
    _slots: Slots
    _inbox: Inbox
    _config: Callable[[], Config]
    _paths: Paths
    _models: Models
    _sandboxes: Sandboxes
    _worktrees: ChatWorktrees
    _wait_until_loaded: Callable[[], Awaitable[None]]

    def start(
        self, run: Run, work: Callable[[Turn, RunExecutor], Awaitable[Halt]], on_halt: Callable[[Halt], None]
    ) -> RunExecutor:
        """Start an executor that builds the run's turn and gives it to `work`."""
        crash_handler = self._sandboxes.git.crash_handler
        crash_handler.hold()

        def halted(halt: Halt) -> None:
            crash_handler.release()
            on_halt(halt)

        async def begin(executor: RunExecutor) -> Halt:
            turn = self._build(executor.run)
            with self._store.transaction():
                turn.log.clean_up_for_pause()  # A full disk may have kept that from being saved at the time.
            check_may_work_in(turn.log.current.access, turn.log.chats[0], self._config())
            make_scratch_folder(self._store, turn.log.chat)
            return await work(turn, executor)

        return RunExecutor(self._store, self._slots, self._inbox, self._paths.log_file, run, begin, halted)

    def check_model(self, chat: str) -> None:
        check_model(self._store.chats.get(chat), self._models, self._paths)

    async def prepare(self, log: RunLog) -> None:
        """Wait for the worktree, plugins and keys. Raises if the folder, model or sandbox is missing."""
        log.check_folder()
        await self._worktrees.enter(log.chat_id)
        self.check_model(log.chat_id)
        await self._wait_until_loaded()
        await self._sandboxes.describe(Path(log.chat.folder))  # An engine that is missing fails it here.

    async def prepare_without_model(self, log: RunLog) -> None:
        await self._worktrees.enter(log.chat_id)
        await self._wait_until_loaded()

    def clean_up_after_halt(self, run: Run, halt: Halt) -> None:
        log = RunLog(self._store, run)
        if halt.status is Status.SUSPENDED:
            log.clean_up_for_pause()
        else:
            log.clean_up_for_end()


class TurnHandler(RunHandler):
    """Handles a kind of run whose `work` is done with a turn, in the chat's folder and with its model."""

    def __init__(self, turns: TurnRunner, work: Callable[[Turn], Awaitable[Halt]]) -> None:
        self._turns = turns
        self._work = work

    def start(self, run: Run, on_halt: Callable[[Halt], None]) -> RunExecutor:
        return self._turns.start(run, self._prepare_and_work, on_halt)

    def cannot_resume(self, run: Run) -> Halt | None:
        try:
            self._turns.check_model(run.chat)
        except UserError as error:
            return Halt(Status.INTERRUPTED, Reason.CANNOT_RESUME, str(error))
        return None

    def clean_up_after_halt(self, run: Run, halt: Halt) -> None:
        self._turns.clean_up_after_halt(run, halt)

    async def _prepare_and_work(self, turn: Turn, executor: RunExecutor) -> Halt:
        executor.finish_step = partial(self._finish_step, turn, executor)
        await self._prepare(turn)
        turn.limits.tool_list()
        executor.mark_running_and_start_clock(turn.log)
        return await self._work(turn)

    async def _prepare(self, turn: Turn) -> None:
        """Wait for what the run needs, and raise if it cannot work. It is `starting` until this returns."""
        await self._turns.prepare(turn.log)

    async def _finish_step(self, turn: Turn, executor: RunExecutor) -> None:
        """Let the tool call that is running finish, and let no other begin."""
        await turn.gate.close()

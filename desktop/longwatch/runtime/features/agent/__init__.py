"""The kinds of run that a model leads: turns, tasks, workers, loops and compactions."""

import asyncio
from functools import partial
from typing import Final

from longwatch.agent.goal_loop import run_loop
from longwatch.agent.halt import Halt
from longwatch.agent.hooks import Hooks
from longwatch.agent.turn import Turn
from longwatch.attachments.stager import Stager
from longwatch.backends.models import Models
from longwatch.backends.outside.programs import Programs
from longwatch.changes.tracker import ChangeTracker
from longwatch.core.errors import UserError
from longwatch.core.runs import Reason, Status
from longwatch.library.library import Library
from longwatch.mcp.servers import Servers
from longwatch.runtime.features.agent.run_handler import TurnFactory, TurnHandler
from longwatch.runtime.features.crews.service import CrewService
from longwatch.runtime.features.plugins.hooks import PluginHooks
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.features.worktrees.service import ChatWorktrees
from longwatch.runtime.kernel import Kernel
from longwatch.sandbox.sandboxes import Sandboxes

START_SECONDS: Final = 30


def setup(
    kernel: Kernel,
    models: Models,
    library: Library,
    sandboxes: Sandboxes,
    changes: ChangeTracker,
    worktrees: ChatWorktrees,
    servers: Servers,
    programs: Programs,
    stager: Stager,
    crews: CrewService,
    plugins: PluginHost,
) -> TurnFactory:
    kernel.events.listeners.append((hooks := PluginHooks(plugins, kernel.store)).on_notice)
    wait = crews.worker_wait
    turns = TurnFactory(
        kernel, models, library, sandboxes, changes, worktrees, servers, programs, stager, wait, hooks
    )
    kernel.runs.handle("turn", TurnHandler(turns, partial(run_turn, hooks)))
    kernel.runs.handle("task", TurnHandler(turns, partial(run_turn, hooks)))
    kernel.runs.handle("worker", TurnHandler(turns, _run_to_answer))
    kernel.runs.handle("loop", _LoopHandler(turns, partial(_run_loop, hooks)))
    kernel.runs.handle("compaction", TurnHandler(turns, _compact))
    return turns


async def run_turn(hooks: Hooks, turn: Turn) -> Halt:
    await _call_start_hooks_unless_resuming(hooks, turn)
    return await _run_to_answer(turn)


async def _run_to_answer(turn: Turn) -> Halt:
    return _complete_run(turn, await turn.run())


async def _run_loop(hooks: Hooks, turn: Turn) -> Halt:
    await _call_start_hooks_unless_resuming(hooks, turn)
    return await run_loop(turn)


async def _compact(turn: Turn) -> Halt:
    done = await turn.compactor.compact(keep_newest=False)
    return _complete_run(turn, "The history was summarised." if done else "There was nothing to summarise.")


async def _call_start_hooks_unless_resuming(hooks: Hooks, turn: Turn) -> None:
    if not (run := turn.log.current).resumes:
        async with turn.requesters.open("Starting") as requester:
            is_first = turn.log.store.runs.is_first_work(run)
            await hooks.starting(turn.log.chat, run, requester, is_first=is_first)


def _complete_run(turn: Turn, result: str) -> Halt:
    turn.log.store.runs.update(turn.log.run, result=result)
    return Halt(Status.COMPLETED, Reason.FINISHED)


class _LoopHandler(TurnHandler):
    async def _prepare(self, turn: Turn) -> None:
        """Also start the model. Nobody watches a loop, so it must not wait for ever on a stuck engine."""
        await super()._prepare(turn)
        try:
            async with asyncio.timeout(START_SECONDS):
                await turn.backend.start(model := turn.log.model)
        except TimeoutError:
            raise UserError(f"{model} did not start within {START_SECONDS} s. Try it in a chat.") from None

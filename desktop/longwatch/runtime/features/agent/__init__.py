"""The kinds of run that a model leads: turns, tasks, workers, loops and compactions."""

import asyncio
from functools import partial
from typing import Final

from longwatch.agent.attachments import Attacher
from longwatch.agent.compaction import Compactor
from longwatch.agent.gate import Gate
from longwatch.agent.goal_loop import run_loop
from longwatch.agent.halt import Halt
from longwatch.agent.model_retry import ModelCaller
from longwatch.agent.outside.driver_host import answer_side_question
from longwatch.agent.outside.turn import OutsideTurn
from longwatch.agent.permissions import Authoriser
from longwatch.agent.requester import Requesters
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.agent.system_prompt import RequestBuilder
from longwatch.agent.turn import Turn
from longwatch.attachments.stager import Stager
from longwatch.backends.models import Models
from longwatch.backends.outside.programs import Programs
from longwatch.changes.tracker import ChangeTracker
from longwatch.core.errors import UserError
from longwatch.core.runs import Reason, Run, Status
from longwatch.library.library import Library
from longwatch.mcp.servers import Servers
from longwatch.runtime.features.agent.run_handler import TurnHandler, TurnRunner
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
) -> TurnRunner:
    store, inbox, tools, config = kernel.store, kernel.inbox, kernel.tools, kernel.config.current
    agents, hooks = models.agents, PluginHooks(plugins, store)

    def build(run: Run) -> Turn:
        """Make the turn for one stretch of a run, giving each of its parts only what that part uses."""
        log = RunLog(store, run)
        limits = EffectiveLimits(log, library, tools, models)
        caller = ModelCaller(log, limits, models, config, partial(answer_side_question, agents, programs))
        requesters = Requesters(log, inbox, caller)
        request = RequestBuilder(log, limits, requesters, library, servers, sandboxes, hooks)
        authoriser = Authoriser(log, inbox, hooks, sandboxes, config)
        gate = Gate(log, limits, request, authoriser, requesters, inbox, tools, hooks, changes, sandboxes)
        attacher = Attacher(log, limits, authoriser, requesters, models, servers, stager, config)
        compactor = Compactor(log, caller, models)

        def outside_turn() -> OutsideTurn | None:
            if not agents.is_agent_model(log.model):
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
            hooks,
            crews.worker_wait.until,
            outside_turn,
        )

    async def loaded() -> None:
        await kernel.lifecycle.wait_until_loaded()
        await kernel.keyring.wait_until_loaded()

    turns = TurnRunner(
        build, store, kernel.slots, inbox, config, kernel.paths, models, sandboxes, worktrees, loaded
    )
    kernel.events.listeners.append(hooks.on_notice)
    kernel.runs.add_handler("turn", TurnHandler(turns, run_turn))
    kernel.runs.add_handler("task", TurnHandler(turns, run_turn))
    kernel.runs.add_handler("worker", TurnHandler(turns, _run_to_answer))
    kernel.runs.add_handler("loop", _LoopHandler(turns, _run_loop))
    kernel.runs.add_handler("compaction", TurnHandler(turns, _compact))
    return turns


async def run_turn(turn: Turn) -> Halt:
    await _call_start_hooks_unless_resuming(turn)
    return await _run_to_answer(turn)


async def _run_to_answer(turn: Turn) -> Halt:
    return _complete_with(turn, await turn.run())


async def _run_loop(turn: Turn) -> Halt:
    await _call_start_hooks_unless_resuming(turn)
    return await run_loop(turn)


async def _compact(turn: Turn) -> Halt:
    done = await turn.compactor.compact(keep_newest=False)
    return _complete_with(turn, "The history was summarised." if done else "There was nothing to summarise.")


async def _call_start_hooks_unless_resuming(turn: Turn) -> None:
    if not (run := turn.log.current).resumes:
        async with turn.requesters.open("Starting") as requester:
            is_first = turn.log.store.runs.is_first_work(run)
            await turn.hooks.starting(turn.log.chat, run, requester, is_first=is_first)


def _complete_with(turn: Turn, result: str) -> Halt:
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

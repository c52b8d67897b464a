"""Workflows: runs whose steps are each done by a worker, in an order that a file gives."""

from longwatch.agent.halt import Halt
from longwatch.agent.turn import Turn
from longwatch.core.chats import Command
from longwatch.library.library import Library
from longwatch.runtime.features.agent.run_handler import TurnHandler, TurnRunner
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.crews.service import CrewService
from longwatch.runtime.features.runs.methods import RunMethods
from longwatch.runtime.features.workflows.methods import WorkflowMethods
from longwatch.runtime.features.workflows.runner import WorkflowRunner
from longwatch.runtime.features.worktrees.service import ChatWorktrees
from longwatch.runtime.kernel import Kernel


def setup(
    kernel: Kernel,
    library: Library,
    worktrees: ChatWorktrees,
    crews: CrewService,
    turns: TurnRunner,
    chats: ChatService,
    runs: RunMethods,
) -> WorkflowMethods:
    async def run(turn: Turn) -> Halt:
        return await WorkflowRunner(crews, worktrees, library, kernel.tools, turn.log).run()

    kernel.runs.add_handler("workflow", TurnHandler(turns, run))
    kernel.router.add(methods := WorkflowMethods(kernel.store, library, kernel.tools, chats, runs))
    command = Command(
        name="workflow", argument="NAME TEXT", summary="Have a workflow do this", completes=True
    )
    kernel.commands.add_prepared(60, command, methods.reload_and_get_command_handler, methods.complete)
    return methods

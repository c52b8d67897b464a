"""Commands that outlive their call, and the `background` tool, which reads and stops them."""

import asyncio
import contextlib
from typing import Final

from pydantic import Field

from longwatch.core.errors import UserError
from longwatch.core.messages import CallStatus
from longwatch.core.permissions import Access, Effect
from longwatch.core.runs import Status
from longwatch.core.terminals import Point, TerminalCommand
from longwatch.runtime.features.terminals.service import TerminalService
from longwatch.sandbox.model_advice import SandboxInfo
from longwatch.tools.tool import Arguments, Output, Tool, ToolAvailability, ToolContext

_NON_INTERACTIVE_ENVIRONMENT: Final = {"PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}
_FIRST_OUTPUT_SECONDS: Final = 1


class BackgroundArguments(Arguments):
    id: str
    wait: float = Field(default=0, ge=0, le=600, description="Seconds to wait first, unless it ends.")
    stop: bool = False


class BackgroundTool(Tool[BackgroundArguments]):
    """Get the new output and the status of a command that `shell` left in the background, or stop it."""

    name = "background"
    arguments = BackgroundArguments
    summary = "Background command {id}"
    effect = Effect.READ
    comes_with = "shell"
    outside = "without_own_shell"

    def __init__(self, terminals: TerminalService) -> None:
        self._terminals = terminals
        self._read_up_to: dict[str, Point] = {}

    def is_offered(self, run: ToolAvailability) -> bool:
        return run.has_background

    async def access(self, arguments: BackgroundArguments, context: ToolContext) -> Access:
        run = self._terminals.get_run(arguments.id)
        if not (run.terminal and run.parent and run.chat == context.chat.id):
            raise UserError(f"{arguments.id} is not a command that you started in this chat.")
        # Guards judge an output by the command that made it.
        return Access(self.name, self.effect, command=run.terminal.command)

    async def run(self, arguments: BackgroundArguments, context: ToolContext) -> Output:
        return await self._wait_and_report(arguments.id, arguments.wait, stop=arguments.stop)

    async def start_command(self, command: str, context: ToolContext, situation: SandboxInfo) -> Output:
        environment = {**_NON_INTERACTIVE_ENVIRONMENT, **context.environment}
        wanted = TerminalCommand(command, sandboxed=situation.engine.confines)
        run = self._terminals.open(
            context.chat, wanted, context.run, environment, prelude=context.prelude, hidden=context.hidden
        )
        return await self._wait_and_report(run.id, _FIRST_OUTPUT_SECONDS, remark=situation.ports_note)

    async def _wait_and_report(
        self, run_id: str, seconds: float, *, stop: bool = False, remark: str = ""
    ) -> Output:
        with contextlib.suppress(asyncio.CancelledError):  # The status can be reported all the same.
            await self._terminals.wait_for_end_or_timeout(run_id, seconds)
            if stop:
                await self._terminals.stop(run_id, "The agent stopped it.")
        run = self._terminals.get_run(run_id)
        reading = self._terminals.read(run_id, self._read_up_to.pop(run_id, None))
        if reading.going_on:
            self._read_up_to[run_id] = reading.going_on
            state = f"Running in the background with the id {run_id}. `{self.name}` reads or stops it. "
            state += remark
        else:
            state = f"It has ended: {run.status}. {run.detail}"
        status = CallStatus.ERROR if run.status is Status.FAILED else CallStatus.OK
        summary = "in the background" if reading.going_on else run.status
        return Output(f"{reading.text.rstrip()}\n[{state.strip()}]".lstrip("\n"), status, summary)

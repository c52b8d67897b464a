"""The `shell` tool."""

import asyncio
import contextlib
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import Final

from pydantic import Field

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import COMMAND_OUTPUT_BYTES, KIB
from longwatch.core.messages import CallStatus
from longwatch.core.permissions import Access
from longwatch.rpc.notices import Notice, OutputNotice
from longwatch.runtime.features.tools.background import BackgroundTool
from longwatch.sandbox.command import run_line
from longwatch.sandbox.engines.protocol import CommandRunner, SandboxDied
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.system.keys import mask_texts
from longwatch.tools.tool import Arguments, Output, Preview, Tool, ToolContext

_TERMINAL_CODES: Final = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
_ADVICE_TAIL_CHARACTERS: Final = 20_000
_LIVE_SECONDS: Final = 0.2
_TICKS_TO_REPEAT: Final = 5
_LIVE_BYTES: Final = 16 * KIB
_LIVE_LINES: Final = 8
_LIVE_COLUMNS: Final = 400


class ShellArguments(Arguments):
    ignored = frozenset({"description"})

    command: str = Field(min_length=1)
    timeout: float = Field(default=600, gt=0, le=24 * 3600, description="Seconds.")
    background: bool = Field(default=False, description="Leave it running, as for a server.")


@dataclass(eq=False)
class ShellTool(Tool[ShellArguments]):
    """Run a command in a new shell in the folder, with no input. Returns its output and exit status.
    Anything it leaves running is ended when it exits."""

    name = "shell"
    arguments = ShellArguments
    summary = "Shell {command}"
    target = "command"
    question = "Run this command?"
    outside = "without_own_shell"
    runs_a_command = True

    _sandboxes: Sandboxes
    _background: BackgroundTool
    _publish: Callable[[Notice], None]
    _mask: Callable[[str], str]

    async def access(self, arguments: ShellArguments, context: ToolContext) -> Access:
        if "\0" in arguments.command:
            raise UserError("A command cannot hold a NUL character.")
        return Access(self.name, self.effect, command=arguments.command)

    async def preview(self, arguments: ShellArguments, context: ToolContext) -> Preview:
        title = "Run this command, and leave it running?" if arguments.background else self.question
        return Preview(title, arguments.command)

    async def run(self, arguments: ShellArguments, context: ToolContext) -> Output:
        output = Output("The command was stopped before it began.", CallStatus.STOPPED)
        try:
            situation = await self._sandboxes.describe(context.folder, may_ask=context.may_request_restart)
            if situation.lost and not context.may_run_unconfined:
                raise UserError(f"The command did not run. Call it again to ask the user. {situation.lost}")
            if arguments.background:
                return await self._background.start_command(arguments.command, context, situation)
            opened = await (
                self._sandboxes.open_host() if situation.lost else self._sandboxes.open(context.folder)
            )
        except asyncio.CancelledError:
            return output
        remarks: list[str] = []
        listener = context.recording.listener if situation.engine.watches_writes else None
        with contextlib.suppress(asyncio.CancelledError):  # The gate raises it again, with the result saved.
            async with self._sandboxes.git.watching(opened.area, context.chat.id, remarks, listener):
                output = await self._run_command(opened.runner, arguments, context)
        if (question := context.recording.question) and question.refusal:
            remarks.append(question.refusal)
        if cautions := [*situation.cautions(arguments.command)]:
            remarks += cautions
            output = replace(output, summary=output.summary or "~ is the sandbox's, not yours")
        if output.status is CallStatus.ERROR:
            if output.text.startswith("bwrap: "):  # Perhaps no command can start any more.
                self._sandboxes.invalidate()
            situation = await self._sandboxes.describe(context.folder, may_ask=context.may_request_restart)
            remarks += situation.advice(arguments.command, output.text[-_ADVICE_TAIL_CHARACTERS:])
        return replace(output, text="\n".join([output.text, *(f"[{each}]" for each in remarks)]))

    async def _run_command(
        self, runner: CommandRunner, arguments: ShellArguments, context: ToolContext
    ) -> Output:
        buffer = _OutputBuffer()
        publishing = asyncio.create_task(self._publish_live_output(buffer, context))
        command, folder, listener = arguments.command, context.folder, context.recording.listener
        try:
            async with context.recording.timeout(arguments.timeout):
                status = await run_line(
                    runner, command, folder, context.environment, buffer.add, context.prelude, listener
                )
        except TimeoutError:
            ending = f"The command was cut short: it ran past its limit of {arguments.timeout:g} s."
            return Output(buffer.text(ending), CallStatus.ERROR, "timed out")
        except asyncio.CancelledError:
            ending = "The command was stopped, so it was cut short here."
            return Output(buffer.text(ending), CallStatus.STOPPED)
        except SandboxDied as death:
            return Output(buffer.text(str(death)), CallStatus.ERROR, "container died")
        except OSError as error:
            raise UserError(f"The command could not start in {folder}: {error.strerror}.") from error
        finally:
            publishing.cancel()
        if status == 0:
            return Output(buffer.text() or "[No output. Exit status 0.]")
        ending = f"exit status {status}" if status > 0 else f"ended by signal {-status}"
        return Output(buffer.text(f"{ending.capitalize()}."), CallStatus.ERROR, ending)

    async def _publish_live_output(self, buffer: "_OutputBuffer", context: ToolContext) -> None:
        """Keep publishing the newest lines. They are repeated now and then, for a client that just came."""
        shown = b""
        for tick in count():
            await asyncio.sleep(_LIVE_SECONDS)
            if buffer.newest != shown or (shown and tick % _TICKS_TO_REPEAT == 0):
                shown = buffer.newest
                masked = self._mask(mask_texts(context.hidden, _without_terminal_codes(shown)))
                lines = masked.rstrip().split("\n")[-_LIVE_LINES:]
                text = "\n".join(line.rstrip("\r").rpartition("\r")[2][-_LIVE_COLUMNS:] for line in lines)
                self._publish(OutputNotice(chat=context.chat.id, call=context.call, text=text))


class _OutputBuffer:
    """Collects a command's output. Past the limit, only its start and its newest end are kept."""

    def __init__(self) -> None:
        self.newest = b""
        self._head = bytearray()
        self._tail: deque[bytes] = deque()
        self._tail_size = 0
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        self.newest = (self.newest + chunk)[-_LIVE_BYTES:]
        if len(self._head) < COMMAND_OUTPUT_BYTES // 2:
            self._head += chunk
            return
        self._tail.append(chunk)
        self._tail_size += len(chunk)
        while self._tail_size > COMMAND_OUTPUT_BYTES // 2:
            size = len(self._tail.popleft())
            self._tail_size -= size
            self._dropped += size

    def text(self, ending: str = "") -> str:
        gap = f"\n[{wording.size(self._dropped)} of output was not kept]\n" if self._dropped else ""
        text = _without_terminal_codes(b"".join([self._head, gap.encode(), *self._tail]))
        return f"{text.rstrip()}\n[{ending}]".lstrip("\n") if ending else text


def _without_terminal_codes(output: bytes) -> str:
    return _TERMINAL_CODES.sub(b"", output).decode(errors="replace")

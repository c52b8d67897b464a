"""An outside agent's program: finding it, starting it where it should run, and saying how it ended."""

import asyncio
import contextlib
import shutil
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Final

from longwatch.backends.outside.agents import login_paths
from longwatch.core import wording
from longwatch.core.agent_presets import program_of
from longwatch.core.config import Agent, McpServer
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.mcp.failures import ServerFailure
from longwatch.mcp.launcher import exit_failure, named_paths
from longwatch.mcp.log_buffer import LogBuffer, quote_last_lines
from longwatch.mcp.variables import resolve_variables
from longwatch.rpc.framing import lines
from longwatch.sandbox.engines.container.host_program import program_for_container
from longwatch.sandbox.engines.host import NO_SANDBOX
from longwatch.sandbox.engines.protocol import Launch, SandboxEngine
from longwatch.sandbox.environment import OutsideAgent
from longwatch.sandbox.sandboxes import OpenSandbox, Sandboxes
from longwatch.sandbox.writes import NoObserver, WriteListener
from longwatch.system.children import Children
from longwatch.system.keys import KeyChain
from longwatch.system.login_shell import LoginShell
from longwatch.system.paths import PACKAGE, real_path

_LONGEST_LINE_BYTES: Final = 256 * MIB
_LAST_WORDS_SECONDS: Final = 1
_CANNOT_RUN: Final = (126, 127)


@dataclass(eq=False)
class Programs:
    _children: Children
    _login_shell: LoginShell
    _sandboxes: Sandboxes
    _keys: KeyChain

    async def resolve_command(self, name: str, agent: Agent) -> McpServer:
        """Return an agent's command as a whole path, with its variables and secrets filled in."""
        written = McpServer(command=program_of(agent), args=agent.args, env=agent.env)
        try:
            line = await resolve_variables(written, self._login_shell, self._keys)
        except ServerFailure as failure:
            raise UserError(
                f"The agent {name} cannot start. {failure.cause} "
                "Export it in your shell's profile, or enter it under Agents in Settings."
            ) from None
        if not (found := await self.locate(line.command or "", line.env.get("PATH"))):
            trouble = await self._login_shell.path_warning()
            raise UserError(
                f"The agent {name} needs the program {line.command}, which was not found. Install it, "
                f"or give its whole path under Agents in Settings. {trouble}".rstrip()
            )
        return line.but(command=found)

    async def locate(self, program: str, path: str | None = None) -> str | None:
        found = shutil.which(program, path=path or await self._login_shell.path())
        return found if found and Path(found).is_absolute() else None

    async def engine(self, agent: Agent, folder: Path) -> SandboxEngine:
        """Return the engine that confines an agent there. Agents act unasked, so a lost sandbox raises."""
        if not agent.sandbox:
            return NO_SANDBOX
        await self._sandboxes.retry_if_lost()
        if (situation := await self._sandboxes.describe(folder)).lost:
            raise UserError(f"This agent is to run in the sandbox, so it was not started. {situation.lost}")
        return situation.engine

    @contextlib.asynccontextmanager
    async def spawn(
        self,
        name: str,
        agent: Agent,
        folder: Path,
        arguments: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        bridge: Path | None = None,
        chat: str | None = None,
    ) -> AsyncIterator["RunningAgent"]:
        """Run the agent for the block, in its sandbox if it has one, and guard git's hooks meanwhile."""
        line = await self.resolve_command(name, agent)
        assert line.command
        engine, guest = await self.engine(agent, folder), OutsideAgent(login_paths(agent), bridge)
        program: Sequence[str] = [line.command]
        if engine.has_own_programs:
            program, opened = await self._open_container(agent, line, folder, guest)
        elif engine.confines:
            opened = await self._open_bubblewrap(line, folder, guest)
        else:
            opened = await self._sandboxes.open_host()
        variables = {**(environment or {}), **line.env}
        listener = WriteListener(NoObserver(), opened.area.roots) if engine.watches_writes else None
        command = [*program, *line.args, *arguments]
        launch = Launch(command, folder, variables, stdin=PIPE, stderr=PIPE, listener=listener)
        async with contextlib.AsyncExitStack() as stack:
            if listener:
                stack.push_async_callback(asyncio.to_thread, listener.close)
            await stack.enter_async_context(
                self._sandboxes.git.watching(opened.area, chat, listener=listener)
            )
            try:
                process = await stack.enter_async_context(opened.runner.spawn(launch))
            except (OSError, ValueError) as error:
                raise UserError(f"The agent {name} cannot be started: {error}.") from None
            # Left alone after a crash, it would go on with its turn, with no gate and no budget.
            await stack.enter_async_context(self._children.kill_with_runtime(process))
            running = RunningAgent(name, process, LogBuffer(self._keys.mask), engine)
            stack.callback(running.close)
            yield running

    async def _open_container(
        self, agent: Agent, line: McpServer, folder: Path, guest: OutsideAgent
    ) -> tuple[Sequence[str], OpenSandbox]:
        """Open the folder's container, and return the command that runs the agent's program in it."""
        paths, written = self._sandboxes.paths, program_of(agent)
        path = line.env.get("PATH") or await self._login_shell.path()
        inside = program_for_container(written, Path(line.command or ""), path, folder, paths)
        readable = [*inside.places, *named_paths(line, folder, paths)]
        return inside.command, await self._sandboxes.open(folder, also=readable, agent=guest)

    async def _open_bubblewrap(self, line: McpServer, folder: Path, guest: OutsideAgent) -> OpenSandbox:
        """Open a sandbox that can also read the agent's program, its path arguments and the bridge's code."""
        program, ours = Path(line.command or ""), Path(sys.executable).parent
        # Nothing can be mounted on a link, such as npm makes. That comes with the folder that it is in.
        mounted = real_path(program) if program.is_symlink() else program
        readable = [mounted, *named_paths(line, folder, self._sandboxes.paths)]
        if guest.bridge:
            readable += [PACKAGE, ours, Path(sys.prefix)]
        programs = [program.parent, real_path(program).parent, ours]
        return await self._sandboxes.open(folder, also=readable, programs=programs, agent=guest)


class RunningAgent:
    def __init__(
        self, name: str, process: asyncio.subprocess.Process, log: LogBuffer, engine: SandboxEngine
    ) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self.stdin, self.stdout = process.stdin, process.stdout
        self._lines = lines(self.stdout, _LONGEST_LINE_BYTES)
        self._reading: asyncio.Future[bytes | None] | None = None
        self._name = name
        self._process = process
        self._log = log
        self._engine = engine
        self._stderr_reader = asyncio.create_task(log.read_from(process.stderr))

    async def read_line(self) -> bytes:
        """Read one line. Cancelling loses nothing, so a driver can still read the end of a stopped turn."""
        self._reading = self._reading or asyncio.ensure_future(anext(self._lines, b""))
        line, self._reading = await asyncio.shield(self._reading), None
        if line is None:
            raise UserError(f"{self._name} sent a message of over {wording.size(_LONGEST_LINE_BYTES)}.")
        if line:
            return line
        raise await self.failure()

    async def failure(self) -> UserError:
        """Build the error for an agent that ended early, from its exit status and its last stderr lines."""
        cause = (await exit_failure(self._process)).cause
        if self._engine.has_own_programs and self._process.returncode in _CANNOT_RUN:
            cause += (
                " The folder's container lacks something that it needs. Add that package under Sandbox "
                "in Settings, use an image that has the agent, or take the agent out of the sandbox."
            )
        await asyncio.wait([self._stderr_reader], timeout=_LAST_WORDS_SECONDS)
        words = quote_last_lines(self._log.lines_since(0))
        return UserError(f"The agent {self._name} ended before it had answered. {cause}{words}")

    def close(self) -> None:
        """Stop reading the agent's output. The process is not ended here."""
        self._stderr_reader.cancel()
        if self._reading:
            self._reading.cancel()

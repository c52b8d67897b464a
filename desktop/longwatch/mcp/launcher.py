"""Running a server's command, on the host or in a sandbox, and saying how it ended."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
from collections.abc import AsyncIterator, Iterator
from itertools import takewhile
from pathlib import Path
from subprocess import PIPE
from typing import Final

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.mcp import failures
from longwatch.mcp.failures import ServerFailure
from longwatch.mcp.log_buffer import LogBuffer, quote_last_lines
from longwatch.sandbox.boundary import why_forbidden
from longwatch.sandbox.engines.host import HostRunner
from longwatch.sandbox.engines.protocol import CommandRunner, Launch
from longwatch.sandbox.sandboxes import OpenSandbox, Sandboxes
from longwatch.sandbox.writable_area import WritableArea
from longwatch.system.children import Children
from longwatch.system.files import make_private_folder
from longwatch.system.login_shell import LoginShell
from longwatch.system.paths import Paths, real_path

_LAST_WORDS_SECONDS: Final = 1
_NO_PROGRAM: Final = r"(bwrap: execvp|sh: .*:) %s: (not found|No such file or directory)"
"""What bubblewrap says, or the shell that starts a command in a container."""


class ServerLauncher:
    def __init__(self, children: Children, login_shell: LoginShell, sandboxes: Sandboxes) -> None:
        self._children = children
        self._login_shell = login_shell
        self._sandboxes = sandboxes

    def uses_sandbox_of(self, config: McpServer, folder: Path) -> bool:
        return config.sandbox and sandbox_folder(config, self._sandboxes.paths) == folder

    @contextlib.asynccontextmanager
    async def run(self, config: McpServer, log: LogBuffer) -> AsyncIterator[asyncio.subprocess.Process]:
        """Run a server for the block. A ServerFailure that leaves it gains the last lines of stderr."""
        began, readers = log.end, []
        try:
            async with contextlib.AsyncExitStack() as stack:
                process = await self._spawn(config, log, stack)
                assert process.stdout
                assert process.stderr
                readers.append(asyncio.create_task(log.read_from(process.stderr)))
                try:
                    yield process
                finally:
                    readers.append(asyncio.create_task(_drain_stdout(process.stdout)))
        except ServerFailure as failure:
            if readers:
                await asyncio.wait(readers, timeout=_LAST_WORDS_SECONDS)
            if output := log.lines_since(began):
                if config.sandbox and re.fullmatch(_NO_PROGRAM % re.escape(config.command or ""), output[-1]):
                    raise await self._missing_command_failure(config, output[-1]) from None
                failure.cause += quote_last_lines(output)
            raise
        finally:
            for reader in readers:
                reader.cancel()

    async def _spawn(
        self, config: McpServer, log: LogBuffer, stack: contextlib.AsyncExitStack
    ) -> asyncio.subprocess.Process:
        command, path = config.command or "", await self._path_for(config)
        place: CommandRunner = HostRunner(self._children, path)
        try:
            if not (folder := start_folder(config)).is_dir():
                fix = "Create it, or change the server's cwd."
                raise ServerFailure("other", f"Its folder {folder} does not exist.", fix)
            if config.sandbox:
                opened, own = await self._open_sandbox(config)
                # Git repositories are checked around each call, not here: a server lives for too long.
                stack.callback(_restore_protected_files, opened.area, log)
                place, folder = opened.runner, folder if folder.is_relative_to(own) else own
            else:
                command = await self._find_program(command, path, folder)
            launch = Launch([command, *config.args], folder, config.env, stdin=PIPE, stderr=PIPE)
            return await stack.enter_async_context(place.spawn(launch))
        except (OSError, ValueError) as error:
            cause = f"The command {config.command} cannot be run: {error}."
            fix = "Check that it is a program and that you may run it."
            raise ServerFailure("other", cause, fix) from None

    async def _open_sandbox(self, config: McpServer) -> tuple[OpenSandbox, Path]:
        """Return a server's sandbox and folder. It can also read its own program and its path arguments."""
        sandboxes = self._sandboxes
        folder = sandbox_folder(config, sandboxes.paths)
        if not (config.folder or config.cwd):
            make_private_folder(folder)
        program = shutil.which(config.command or "", path=config.env.get("PATH"))
        try:
            await sandboxes.retry_if_lost()
            if not (situation := await sandboxes.describe(folder)).engine.confines:
                raise UserError(situation.lost or "It is to run in the sandbox, and there is none.")
            named = [*named_paths(config, folder, sandboxes.paths)]
            programs = [Path(program).parent] if program else []
            return await sandboxes.open(folder, also=named, programs=programs), folder
        except UserError as error:
            fix = "Fix the sandbox, or take the server out of it."
            raise ServerFailure("other", str(error), fix) from None

    async def _missing_command_failure(self, config: McpServer, output: str) -> ServerFailure:
        """Explain a missing command. Bubblewrap has the host's programs, so it may need installing."""
        command = config.command or ""
        try:
            await self._find_program(command, await self._path_for(config), start_folder(config))
        except ServerFailure as outside:
            if output.startswith("bwrap"):
                return outside
            return failures.not_in_the_sandbox(command, exists_outside=False)
        return failures.not_in_the_sandbox(command, exists_outside=True)

    async def _path_for(self, config: McpServer) -> str:
        return config.env.get("PATH") or await self._login_shell.path()

    async def _find_program(self, command: str, path: str, folder: Path) -> str:
        if os.sep in command or "/" in command:
            whole = folder / command
            if shutil.which(whole) or whole.exists():
                return shutil.which(str(whole)) or str(whole)
            raise failures.not_found(command, str(whole.parent))
        if found := shutil.which(command, path=path):
            return found
        raise failures.not_found(command, path, await self._login_shell.path_warning())


def sandbox_folder(config: McpServer, paths: Paths) -> Path:
    """Return the folder that a sandboxed server may write to. Servers with no folder share an empty one."""
    if config.folder or config.cwd:
        return real_path(config.folder or config.cwd or "", Path.home())
    return real_path(paths.scratch / "mcp-servers")


def named_paths(config: McpServer, folder: Path, paths: Paths) -> Iterator[Path]:
    """Yield the paths among the arguments, except in the server's folder, where it could have left a link."""
    for path in map(Path, config.args):
        with contextlib.suppress(OSError, ValueError):
            is_elsewhere = path.is_absolute() and not path.is_relative_to(folder)
            if is_elsewhere and path.exists() and not why_forbidden(real_path(path), paths):
                yield path


async def exit_failure(process: asyncio.subprocess.Process) -> ServerFailure:
    """Wait briefly for a process whose output has ended, and return a failure that says how it exited."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _LAST_WORDS_SECONDS)
    match process.returncode:
        case None:
            cause = "It closed its output, so it can answer no more."
        case status if status < 0:
            cause = f"It exited on signal {-status} ({signal.strsignal(-status)})."
        case status:
            cause = f"It exited with status {status}."
    return ServerFailure("exited", cause, "Check its arguments and variables, then restart it.")


def named_folders(config: McpServer) -> list[Path]:
    """Return the folders that end the arguments. They must be roots too: servers with roots ignore them."""
    words = takewhile(lambda word: word.startswith(".") or Path(word).is_absolute(), reversed(config.args))
    try:
        return [folder for word in words if (folder := real_path(word, start_folder(config))).is_dir()][::-1]
    except (OSError, ValueError):
        return []


def _restore_protected_files(area: WritableArea, log: LogBuffer) -> None:
    for remark in area.restore(area.changed_unmountable()):
        log.add(f"[{remark}]")


def start_folder(config: McpServer) -> Path:
    return real_path(config.cwd or ".", real_path(config.folder or "~", Path.home()))


async def _drain_stdout(stdout: asyncio.StreamReader) -> None:
    """Discard output. A full pipe would keep the server from exiting, and asyncio from noticing the exit."""
    while await stdout.read(4 * MIB):
        pass

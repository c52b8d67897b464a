"""A server that runs as a command: finding it, starting it, and saying how it ended."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Final

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB, SERVER_LOG_CHARACTERS
from longwatch.mcp import failures
from longwatch.mcp.failures import ServerFailure
from longwatch.mcp.log_buffer import LogBuffer
from longwatch.mcp.surroundings import Surroundings
from longwatch.sandbox.boundary import why_forbidden
from longwatch.sandbox.engines.host import HostRunner
from longwatch.sandbox.engines.protocol import CommandRunner, Launch
from longwatch.sandbox.sandboxes import OpenSandbox
from longwatch.sandbox.writable_area import WritableArea
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths, real_path


def sandbox_folder(config: McpServer, paths: Paths) -> Path:
    """What it may write to. Servers with no folder share an empty one."""
    if config.folder or config.cwd:
        return real_path(config.folder or config.cwd or "", Path.home())
    return real_path(paths.scratch / "mcp-servers")


async def confined(config: McpServer, surroundings: Surroundings) -> tuple[OpenSandbox, Path]:
    """Its sandbox and its folder. It can also read its own program, and the paths among its arguments."""
    sandboxes = surroundings.sandboxes
    folder = sandbox_folder(config, sandboxes.paths)
    if not (config.folder or config.cwd):
        make_private_folder(folder)
    program = shutil.which(config.command or "", path=config.env.get("PATH"))
    try:
        await sandboxes.retry_if_lost()
        if not (situation := await sandboxes.describe(folder)).engine.confines:
            raise UserError(situation.lost or "It is to run in the sandbox, and there is none.")
        named = [*named_paths(config, folder, sandboxes.paths)]
        return await sandboxes.open(
            folder, also=named, programs=[Path(program).parent] if program else []
        ), folder
    except UserError as error:
        raise ServerFailure("other", str(error), "Fix the sandbox, or take the server out of it.") from None


def named_paths(config: McpServer, folder: Path, paths: Paths) -> Iterator[Path]:
    """Not one in its own folder, where it could have left a link."""
    for path in map(Path, config.args):
        with contextlib.suppress(OSError, ValueError):
            is_elsewhere = path.is_absolute() and not path.is_relative_to(folder)
            if is_elsewhere and path.exists() and not why_forbidden(real_path(path), paths):
                yield path


_LAST_LINES: Final = 15
_GULP_BYTES: Final = 4 * MIB
_GULP_SECONDS: Final = 0.02
_KEPT_BYTES: Final = 2 * SERVER_LOG_CHARACTERS
_LAST_WORDS_SECONDS: Final = 1
_NO_PROGRAM: Final = r"(bwrap: execvp|sh: .*:) %s: (not found|No such file or directory)"
"""What bubblewrap says, or the shell that starts a command in a container."""


@contextlib.asynccontextmanager
async def running(
    config: McpServer, surroundings: Surroundings, log: LogBuffer
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A Failure that leaves the block gains the last lines that the server wrote to stderr."""
    began, readers = log.end, []
    try:
        async with contextlib.AsyncExitStack() as stack:
            process = await _spawn(config, surroundings, log, stack)
            assert process.stdout
            assert process.stderr
            readers.append(asyncio.create_task(_keep(process.stderr, log)))
            try:
                yield process
            finally:
                readers.append(asyncio.create_task(_discard(process.stdout)))
    except ServerFailure as failure:
        if readers:
            await asyncio.wait(readers, timeout=_LAST_WORDS_SECONDS)
        if said := [line for line in log.since(began).splitlines() if line.strip()]:
            if config.sandbox and re.fullmatch(_NO_PROGRAM % re.escape(config.command or ""), said[-1]):
                raise await _why_missing(config, surroundings, said[-1]) from None
            failure.cause += " It said:\n" + "\n".join(line[:300] for line in said[-_LAST_LINES:])
        raise
    finally:
        for reader in readers:
            reader.cancel()


async def why_silent(process: asyncio.subprocess.Process) -> ServerFailure:
    """For a server whose output has ended."""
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
    """The folders that its arguments end with. They are roots too: servers drop them once they have roots."""
    words = takewhile(lambda word: word.startswith(".") or Path(word).is_absolute(), reversed(config.args))
    try:
        return [folder for word in words if (folder := real_path(word, start_folder(config))).is_dir()][::-1]
    except (OSError, ValueError):
        return []


async def _spawn(
    config: McpServer, surroundings: Surroundings, log: LogBuffer, stack: contextlib.AsyncExitStack
) -> asyncio.subprocess.Process:
    shell, command = surroundings.login_shell, config.command or ""
    path = config.env.get("PATH") or await shell.path()
    place: CommandRunner = HostRunner(surroundings.children, path)
    try:
        folder = _folder(config)
        if config.sandbox:
            opened, own = await confined(config, surroundings)
            # Repositories are reviewed around each call: a server lives too long to be blamed for it all.
            stack.callback(_reset, opened.area, log)
            place, folder = opened.runner, folder if folder.is_relative_to(own) else own
        else:
            command = _program(command, path, folder, await shell.path_warning())
        launch = Launch([command, *config.args], folder, config.env, subprocess.PIPE, stderr=subprocess.PIPE)
        return await stack.enter_async_context(place.spawn(launch))
    except (OSError, ValueError) as error:
        cause = f"The command {config.command} cannot be run: {error}."
        raise ServerFailure("other", cause, "Check that it is a program and that you may run it.") from None


def _reset(area: WritableArea, log: LogBuffer) -> None:
    for remark in area.restore(area.changed_unmountable()):
        log.add(f"[{remark}]")


async def _why_missing(config: McpServer, surroundings: Surroundings, said: str) -> ServerFailure:
    """Bubblewrap has the programs that are outside it, so one that is not there either needs installing."""
    shell, command = surroundings.login_shell, config.command or ""
    try:
        _program(
            command,
            config.env.get("PATH") or await shell.path(),
            start_folder(config),
            await shell.path_warning(),
        )
    except ServerFailure as outside:
        return (
            outside
            if said.startswith("bwrap")
            else failures.not_in_the_sandbox(command, exists_outside=False)
        )
    return failures.not_in_the_sandbox(command, exists_outside=True)


def start_folder(config: McpServer) -> Path:
    """Return the folder in which a server's command starts."""
    return real_path(config.cwd or ".", real_path(config.folder or "~", Path.home()))


def _folder(config: McpServer) -> Path:
    folder = start_folder(config)
    if not folder.is_dir():
        raise ServerFailure(
            "other", f"Its folder {folder} does not exist.", "Create it, or change the server's cwd."
        )
    return folder


def _program(command: str, path: str, folder: Path, trouble_with_path: str) -> str:
    if os.sep in command or "/" in command:
        whole = folder / command
        if shutil.which(whole) or whole.exists():
            return shutil.which(str(whole)) or str(whole)
        raise failures.not_found(command, str(whole.parent))
    if found := shutil.which(command, path=path):
        return found
    raise failures.not_found(command, path, trouble_with_path)


async def _keep(stderr: asyncio.StreamReader, log: LogBuffer) -> None:
    """In gulps, and of each only what the log has room for: line by line, a flood would take all our time."""
    unfinished = b""
    while gulp := await stderr.read(_GULP_BYTES):
        lines, _, unfinished = (unfinished + gulp)[-_KEPT_BYTES:].rpartition(b"\n")
        if lines:
            log.add(lines.decode(errors="replace"))
        await asyncio.sleep(_GULP_SECONDS)
    if unfinished:
        log.add(unfinished.decode(errors="replace"))


async def _discard(stdout: asyncio.StreamReader) -> None:
    """A full pipe would keep the server from leaving, and asyncio from noticing that it has left."""
    while await stdout.read(_GULP_BYTES):
        pass

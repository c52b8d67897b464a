"""The one place where the runtime starts and ends processes.

Each child leads a group of its own and carries a token in its environment. The token finds the
descendants that left the group, as `setsid` and `timeout` do. It begins with the data folder's identity,
so the next runtime knows what a crashed one left without a record that the crash could have missed.
"""

import asyncio
import contextlib
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import IO, Any, Final, NamedTuple

from longwatch.core.limits import KILL_AFTER_SECONDS, MIB
from longwatch.core.record import new_id
from longwatch.system.hostnames import bypassing_proxy
from longwatch.system.launch import TOKEN_VARIABLE
from longwatch.system.process_tree import NewProcesses, end_process_tree

_INHERITED_VARIABLES: Final = frozenset(
    """
    HOME LANG LANGUAGE LOGNAME PATH SHELL TMPDIR TZ USER XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME
    HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_DIR SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
    APPDATA COMSPEC LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE
    """.split()  # noqa: SIM905 - a list of strings would take a screen
)


class CommandOutput(NamedTuple):
    status: int
    text: str
    errors: str


class Children:
    """Starts child processes, and ends each together with its descendants."""

    def __init__(self, identity: str) -> None:
        self._identity = identity
        self._token_prefix = f"{identity}.{new_id()}"

    @asynccontextmanager
    async def spawn(
        self,
        command: Sequence[str],
        *,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
        stdin: int = DEVNULL,
        stdout: int = PIPE,
        stderr: int = STDOUT,
        adopt: bool = True,
        prepare: Callable[[], None] | None = None,
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        """Run a command for the length of the block. Leaving it, in any way, ends all that it started.

        Without `adopt`, what it leaves in a session of its own lives on, as a container's monitor must.
        With `prepare`, a new thread calls that and then starts the command, which inherits what it has set
        for the thread.
        """
        token = f"{self._token_prefix}.{new_id()}"
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name.upper() in _INHERITED_VARIABLES or name.startswith("LC_")
        }
        process: asyncio.subprocess.Process | None = None
        recent = NewProcesses()
        try:
            variables = {**inherited, **(environment or {}), TOKEN_VARIABLE: token if adopt else ""}
            options: dict[str, Any] = {"cwd": folder, "env": bypassing_proxy(variables)}
            options |= {"stdin": stdin, "stdout": stdout, "stderr": stderr, "start_new_session": True}
            if prepare:
                process = on_thread = _StartedOnThread(prepare, partial(Popen, command, **options))
                await on_thread.connect_pipes()
            else:
                # The limit: a child that writes faster than we read must wait, not fill our memory.
                process = await asyncio.create_subprocess_exec(*command, limit=MIB, **options)
            yield process
        finally:
            await wait_despite_cancel(asyncio.ensure_future(_end_tree(token, process, recent)))

    def kill_with_runtime(self, child: asyncio.subprocess.Process) -> AbstractAsyncContextManager[None]:
        """Kill the child's process group at once if this runtime is killed during the block."""
        return self.run_if_killed(["kill", "-s", "KILL", "--", f"-{child.pid}"])

    @asynccontextmanager
    async def run_if_killed(
        self, command: Sequence[str], environment: Mapping[str, str] | None = None
    ) -> AsyncIterator[None]:
        """Have a shell run `command` if the runtime is killed during the block."""
        if sys.platform == "win32":
            yield
            return
        watch = ["/bin/sh", "-c", 'read _ || "$@"', "sh", *command]
        async with self.spawn(watch, environment=environment, stdin=PIPE, stdout=DEVNULL) as watcher:
            assert watcher.stdin
            try:
                yield
            finally:
                watcher.stdin.write(b"\n")

    async def output(
        self,
        command: Sequence[str],
        *,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
        seconds: float = 30,
        adopt: bool = True,
    ) -> CommandOutput:
        """Run a short command and capture its output. Not starting or timing out gives status 1."""
        spawning = self.spawn(command, folder=folder, environment=environment, stderr=PIPE, adopt=adopt)
        try:
            async with spawning as process, asyncio.timeout(seconds):
                text, errors = await process.communicate()
        except TimeoutError:
            return CommandOutput(1, "", f"it did not answer within {seconds:g} s")
        except OSError as error:
            return CommandOutput(1, "", str(error))
        status = process.returncode or 0
        return CommandOutput(status, text.decode(errors="replace"), errors.decode(errors="replace"))

    async def end_own_processes(self) -> None:
        await asyncio.to_thread(end_process_tree, f"{self._token_prefix}.")

    async def end_all(self) -> None:
        """End whatever this runtime or an earlier one of the same data folder started."""
        await asyncio.to_thread(end_process_tree, f"{self._identity}.")


class _StartedOnThread(asyncio.subprocess.Process):
    """A child process started from its own thread, which asyncio cannot do."""

    def __init__(self, prepare: Callable[[], None], start: Callable[[], Popen[Any]]) -> None:
        started, ended = Future[Popen[Any]](), Future[int]()

        def start_and_wait() -> None:
            try:
                prepare()
                started.set_result(start())
            except Exception as error:  # noqa: BLE001 - it is raised in the thread that waits
                started.set_exception(error)
            else:
                ended.set_result(started.result().wait())

        threading.Thread(target=start_and_wait, name="child", daemon=True).start()
        self._popen, self._ended = started.result(), asyncio.wrap_future(ended)
        self.pid, self.stdin, self.stdout, self.stderr = self._popen.pid, None, None, None

    async def connect_pipes(self) -> None:
        """Give each of its pipes the stream that a process of asyncio's own would have."""
        loop = asyncio.get_running_loop()

        async def reader_of(pipe: IO[bytes]) -> asyncio.StreamReader:
            reader = asyncio.StreamReader(MIB)
            await loop.connect_read_pipe(partial(asyncio.StreamReaderProtocol, reader), pipe)
            return reader

        if pipe := self._popen.stdin:
            protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader())
            transport, _ = await loop.connect_write_pipe(lambda: protocol, pipe)
            self.stdin = asyncio.StreamWriter(transport, protocol, None, loop)
        self.stdout = await reader_of(self._popen.stdout) if self._popen.stdout else None
        self.stderr = await reader_of(self._popen.stderr) if self._popen.stderr else None

    def __repr__(self) -> str:
        return f"<Process {self.pid}>"

    @property
    def returncode(self) -> int | None:
        return self._popen.returncode

    async def wait(self) -> int:
        return await asyncio.shield(self._ended)


async def wait_despite_cancel(work: asyncio.Future[None]) -> None:
    """Wait for the work even if cancelled meanwhile: a second Stop must not leave a child behind."""
    cancelled = False
    while not work.done():
        try:
            await asyncio.shield(work)
        except asyncio.CancelledError:
            cancelled = True
    if cancelled:
        raise asyncio.CancelledError


async def _end_tree(token: str, process: asyncio.subprocess.Process | None, recent: NewProcesses) -> None:
    if process and process.stdin:
        process.stdin.close()
    if recent.pids():
        await asyncio.to_thread(end_process_tree, token, process.pid if process else None, recent.pids)
    if process and process.returncode is None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), KILL_AFTER_SECONDS)

"""Runs the system's ssh as a pair of streams. Keys, host keys and jumps are left to its own config.

For each prompt, ssh runs an askpass script of ours, which brings the prompt to the user over a socket.
"""

import asyncio
import contextlib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Final

from longwatch.core.errors import UserError
from longwatch.system.launch import DETACHED_FLAGS, own_command
from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost, SshAsker, SshQuestion, window_paths
from longwatch.system.sockets import Streams, extra_socket

_REUSABLE_SECRET: Final = re.compile(r"(?i)(?<!one-time )\bpass(word|phrase)\b")
"""Prompts whose answer, unlike a one-time code, is the same next time."""
_LOGIN_SECONDS: Final = 90
_CHUNK_BYTES: Final = 256 * 1024
_STDERR_TAIL_BYTES: Final = 8 * 1024
_OPTIONS: Final = (
    "ServerAliveInterval=3",
    "ServerAliveCountMax=3",
    "ConnectTimeout=15",
    # What the config says for a login to that host must not turn this into one.
    "RequestTTY=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ForwardX11=no",
    "PermitLocalCommand=no",
    # Through a shared connection, ssh would not notice that the host has fallen silent.
    "ControlPath=none",
    # Only a shell script hands the host's questions on to us without running any of their words.
    *(("BatchMode=yes",) if sys.platform == "win32" else ()),
)
# A session that only runs a command seldom has the login's PATH. In these quotes, csh and fish agree with sh.
REMOTE_LONGWATCH: Final = (
    """sh -c 'PATH=$PATH:$HOME/.local/bin:$HOME/bin:/usr/local/bin:/opt/homebrew/bin; exec "$0" "$@"' """
    "longwatch"
)


class SshLogin:
    """Answers the prompts of one ssh login. When no answer can be had, it calls `give_up` instead."""

    def __init__(self, host: RemoteHost, ask: SshAsker | None, give_up: Callable[[], None]) -> None:
        self.unanswered: SshQuestion | None = None
        self._timeout = asyncio.timeout(None)
        self._host, self._ask, self._give_up = host, ask, give_up
        self._answered: set[SshQuestion] = set()
        self._asking: set[asyncio.Task[object]] = set()

    @contextlib.asynccontextmanager
    async def serve_askpass(self, seconds: float) -> AsyncIterator[dict[str, str]]:
        """Yield the variables that make ssh ask us. The block has `seconds`, besides the user's time."""
        self._timeout = asyncio.timeout(seconds)
        if sys.platform == "win32":
            async with self._timeout:
                yield {}
            return
        paths = window_paths(Paths.from_environment(), self._host)
        async with extra_socket(paths, self._answer_one_prompt) as address, self._timeout:
            script = Path(f"{address}.sh")
            try:
                script.touch(0o700)
                script.write_text(f'#!/bin/sh\nexec {shlex.join(own_command("--askpass", address))} "$1"\n')
                yield {"SSH_ASKPASS": str(script), "SSH_ASKPASS_REQUIRE": "force"}
            finally:
                script.unlink(missing_ok=True)
                for task in self._asking:
                    task.cancel()

    async def _answer_one_prompt(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._asking.add(task)
        with contextlib.closing(writer), contextlib.suppress(asyncio.CancelledError, ValueError):
            text: str = json.loads(await reader.readline())
            question = SshQuestion("trust" if "(yes/no" in text else "secret", text.strip())
            if (answer := await self._recall_or_ask(question)) is None:
                # Left without an answer, ssh would try an empty password, which the host counts as a failure.
                self.unanswered = question
                self._give_up()
            else:
                self._answered.add(question)
                if question.kind == "secret" and _REUSABLE_SECRET.search(question.text):
                    self._host.secrets[question] = answer
                writer.write(f"{answer}\n".encode())

    async def _recall_or_ask(self, question: SshQuestion) -> str | None:
        if question in self._answered:  # ssh asks again, so the last answer was wrong.
            self._host.secrets.pop(question, None)
        if question in self._host.secrets or not self._ask:
            return self._host.secrets.get(question)
        loop, deadline = asyncio.get_running_loop(), self._timeout.when()
        left = deadline and deadline - loop.time()
        self._timeout.reschedule(None)
        answer = await self._ask(question)
        self._timeout.reschedule(left and loop.time() + left)
        return answer


def run_askpass(address: str, question: str) -> int:
    """Pass ssh's prompt to the client over a socket and print the answer, as SSH_ASKPASS must."""
    if sys.platform == "win32" or os.environ.get("SSH_ASKPASS_PROMPT") == "none":
        return 0  # A notice, such as to touch a security key, which wants no answer.
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as client:
        client.connect(address)
        client.sendall(f"{json.dumps(question)}\n".encode())
        if answer := client.makefile("rb").readline():
            os.write(1, answer)
            return 0
    return 1


class Ssh:
    """One ssh process. It ends when the streams are closed."""

    def __init__(self, host: RemoteHost, ask: SshAsker | None) -> None:
        self.login = SshLogin(host, ask, self.end)
        self._host = host
        self._process: subprocess.Popen[bytes] | None = None
        self._ended: asyncio.Future[tuple[int, str]] = asyncio.get_running_loop().create_future()

    @contextlib.asynccontextmanager
    async def starting(self, *, options: Sequence[str] = (), command: str = "") -> AsyncIterator[Streams]:
        """Start ssh and yield its streams. The block is the login: it has a time limit; errors end ssh."""
        words = ["ssh", *(f"-o{each}" for each in _OPTIONS), *options, "--", self._host.target]
        async with self.login.serve_askpass(_LOGIN_SECONDS) as variables:
            near = self._start_process([*words, command] if command else words, variables)
            with contextlib.ExitStack() as on_error:
                on_error.callback(self.end)
                reader, writer = await asyncio.open_connection(sock=near)
                on_error.callback(writer.close)
                yield reader, writer
                on_error.pop_all()

    async def wait_for_exit(self) -> tuple[int, str]:
        """Return ssh's exit status, and the end of its and the remote command's stderr."""
        return await self._ended

    def end(self) -> None:
        """Terminate ssh, together with any jump or proxy command that it started."""
        if self._process and self._process.returncode is None:
            with contextlib.suppress(OSError):
                if sys.platform == "win32":
                    self._process.terminate()
                else:
                    os.killpg(self._process.pid, signal.SIGTERM)

    def _start_process(self, words: Sequence[str], variables: Mapping[str, str]) -> socket.socket:
        """Start ssh, and return a socket that is relayed to its stdin and stdout."""
        log = tempfile.TemporaryFile()  # noqa: SIM115 - closed when ssh has ended
        try:
            self._process = subprocess.Popen(
                words,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **variables},
                # Ctrl+C is for us, who may still have a run to stop through this connection.
                start_new_session=True,
                creationflags=DETACHED_FLAGS,
            )
        except OSError as error:
            log.close()
            cause = str(error.strerror).lower()
            raise UserError(f"ssh cannot be run: {cause}. Install the OpenSSH client.") from None
        # Not asyncio's subprocess, which differs by system under Qt's loop and cannot outlive its loop.
        near, far = socket.socketpair()
        threading.Thread(target=self._pump_until_exit, args=(self._process, far, log), daemon=True).start()
        return near

    def _pump_until_exit(self, process: subprocess.Popen[bytes], far: socket.socket, log: IO[bytes]) -> None:
        with far, log, process:
            assert process.stdin
            assert process.stdout
            sending = threading.Thread(target=_forward_to_stdin, args=(far, process.stdin), daemon=True)
            sending.start()
            try:
                while chunk := process.stdout.read(_CHUNK_BYTES):
                    far.sendall(chunk)
            except OSError:
                self.end()
            with contextlib.suppress(OSError):
                far.shutdown(socket.SHUT_RDWR)
            status = process.wait()
            sending.join()
            log.seek(max(log.seek(0, os.SEEK_END) - _STDERR_TAIL_BYTES, 0))
            errors = log.read().decode(errors="replace")
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._ended.get_loop().call_soon_threadsafe(self._record_exit, status, errors)

    def _record_exit(self, status: int, errors: str) -> None:
        if not self._ended.done():
            self._ended.set_result((status, errors))


def _forward_to_stdin(far: socket.socket, stdin: IO[bytes]) -> None:
    with contextlib.suppress(OSError), stdin:
        while chunk := far.recv(_CHUNK_BYTES):
            while chunk:
                chunk = chunk[stdin.write(chunk) :]

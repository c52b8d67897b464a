"""Brings ssh's questions to the user. ssh runs a script of ours for each, which asks us over a socket."""

import asyncio
import contextlib
import json
import os
import re
import shlex
import socket
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Final

from longwatch.system.hosts import Ask, Host, Question, window_paths
from longwatch.system.launch import own_command
from longwatch.system.paths import Paths
from longwatch.system.sockets import listening_aside

_LASTING: Final = re.compile(r"(?i)(?<!one-time )\bpass(word|phrase)\b")
"""Unlike a code, these are the same next time."""


class Login:
    """One attempt. `give_up` is called, in place of answering ssh, when no answer can be had."""

    def __init__(self, host: Host, ask: Ask | None, give_up: Callable[[], None]) -> None:
        self.unanswered: Question | None = None
        self._patience = asyncio.timeout(None)
        self._host, self._ask, self._give_up = host, ask, give_up
        self._answered: set[Question] = set()
        self._asking: set[asyncio.Task[object]] = set()

    @contextlib.asynccontextmanager
    async def attended(self, seconds: float) -> AsyncIterator[dict[str, str]]:
        """The variables that make ssh ask us during the block. It has `seconds`, besides the user's time."""
        self._patience = asyncio.timeout(seconds)
        if sys.platform == "win32":
            async with self._patience:
                yield {}
            return
        paths = window_paths(Paths.from_environment(), self._host)
        async with listening_aside(paths, self._accept) as address, self._patience:
            script = Path(f"{address}.sh")
            try:
                script.touch(0o700)
                script.write_text(f'#!/bin/sh\nexec {shlex.join(own_command("--askpass", address))} "$1"\n')
                yield {"SSH_ASKPASS": str(script), "SSH_ASKPASS_REQUIRE": "force"}
            finally:
                script.unlink(missing_ok=True)
                for task in self._asking:
                    task.cancel()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._asking.add(task)
        with contextlib.closing(writer), contextlib.suppress(asyncio.CancelledError, ValueError):
            text: str = json.loads(await reader.readline())
            question = Question("trust" if "(yes/no" in text else "secret", text.strip())
            if (answer := await self._answer(question)) is None:
                # Left without an answer, ssh would try an empty password, which the host counts as a failure.
                self.unanswered = question
                self._give_up()
            else:
                self._answered.add(question)
                if question.kind == "secret" and _LASTING.search(question.text):
                    self._host.secrets[question] = answer
                writer.write(f"{answer}\n".encode())

    async def _answer(self, question: Question) -> str | None:
        if question in self._answered:  # It was wrong.
            self._host.secrets.pop(question, None)
        if question in self._host.secrets or not self._ask:
            return self._host.secrets.get(question)
        loop, deadline = asyncio.get_running_loop(), self._patience.when()
        left = deadline and deadline - loop.time()
        self._patience.reschedule(None)
        answer = await self._ask(question)
        self._patience.reschedule(left and loop.time() + left)
        return answer


def ask_our_client(address: str, question: str) -> int:
    """What that script runs."""
    if sys.platform == "win32" or os.environ.get("SSH_ASKPASS_PROMPT") == "none":
        return 0  # A notice, such as to touch a security key, which wants no answer.
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as client:
        client.connect(address)
        client.sendall(f"{json.dumps(question)}\n".encode())
        if answer := client.makefile("rb").readline():
            os.write(1, answer)
            return 0
    return 1

"""Reads the environment of the user's login shell. An app that was started from an icon lacks most of it."""

import asyncio
import contextlib
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.system.children import Children

_SECONDS: Final = 5
_SECOND_TRY_SECONDS: Final = 2
_START: Final = "LONGWATCH-ENVIRONMENT"
_END: Final = "LONGWATCH-END"
_TERMINAL_SPECIFIC: Final = ("COLUMNS", "LINES", "OLDPWD", "PWD", "SHLVL", "TERM_PROGRAM", "TMUX", "STY")


class _ShellResult(NamedTuple):
    environment: Mapping[str, str]
    trouble: str = ""


class LoginShell:
    def __init__(self, children: Children) -> None:
        self._children = children
        self._query: asyncio.Task[_ShellResult] | None = None

    async def variable(self, name: str) -> str | None:
        if name == "PATH":
            return await self.path()
        return os.environ.get(name) or (await self._query_shell_once()).environment.get(name)

    async def path(self) -> str:
        """Return the shell's PATH, after what ours adds to it, such as an active virtual environment."""
        theirs = (await self._query_shell_once()).environment.get("PATH", "").split(os.pathsep)
        ours = [folder for folder in os.get_exec_path() if folder not in theirs]
        return os.pathsep.join(filter(None, dict.fromkeys(ours + theirs)))

    async def environment(self) -> dict[str, str]:
        """Return the whole environment, for a command that the user typed."""
        whole = {**(await self._query_shell_once()).environment, **os.environ, "PATH": await self.path()}
        return {name: value for name, value in whole.items() if name and name not in _TERMINAL_SPECIFIC}

    async def path_warning(self) -> str:
        """Say why PATH may lack something that it has in a terminal. Empty if the shell started well."""
        return (await self._query_shell_once()).trouble

    def clear_cache(self) -> None:
        """Drop the cached environment, since the user may just have installed something."""
        self._query = None

    async def _query_shell_once(self) -> _ShellResult:
        self._query = self._query or asyncio.create_task(self._query_shell())
        return await asyncio.shield(self._query)

    async def _query_shell(self) -> _ShellResult:
        shell = os.environ.get("SHELL") if sys.platform != "win32" else None
        if not shell:
            return _ShellResult({})
        # Interactive too, since nvm and its like set themselves up in .bashrc or .zshrc.
        login = [shell] if shell.endswith("csh") else [shell, "-l"]
        if environment := await self._environment_of([*login, "-i"], _SECONDS):
            return _ShellResult(environment)
        # Those files are also where a shell waits for a key, or hands over to tmux.
        return _ShellResult(
            await self._environment_of(login, _SECOND_TRY_SECONDS),
            f"Your shell {shell} did not finish starting, so what its profile adds to PATH may be missing.",
        )

    async def _environment_of(self, shell: list[str], seconds: float) -> Mapping[str, str]:
        command = [*shell, "-c", f"echo {_START}; /usr/bin/env -0; echo {_END}"]
        with contextlib.suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            async with (
                self._children.spawn(command, folder=Path.home(), stderr=subprocess.DEVNULL) as process,
                asyncio.timeout(seconds),
            ):
                assert process.stdout
                await process.stdout.readuntil(f"{_START}\n".encode())
                listed = os.fsdecode(await process.stdout.readuntil(f"\0{_END}".encode()))
                settings = (each.partition("=") for each in listed.split("\0"))
                return {name: value for name, _, value in settings}
        return {}

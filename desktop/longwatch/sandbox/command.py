"""Runs one shell command line to its end, unattended, after any prelude code from plugins."""

import asyncio
import contextlib
import io
import os
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Final

from longwatch.sandbox.engines.protocol import CommandRunner, Launch
from longwatch.sandbox.writes import WriteListener

_VARIABLE: Final = "LONGWATCH_PRELUDE"
_RUN: Final = f'set -- "${_VARIABLE}"; unset {_VARIABLE}; eval "shift; $1"; '
# Builtins only, since a program on the PATH may be the agent's. The code comes as one line, escaped for `%b`.
_READ: Final = f"""IFS= read -r {_VARIABLE}; exec </dev/null; {_VARIABLE}=$(printf %b "${_VARIABLE}"); """


@contextlib.contextmanager
def prelude_on_stdin(runner: CommandRunner, prelude: str, line: str) -> Iterator[tuple[str, int]]:
    """Yield the line to run and its stdin. A prelude may hold secrets, and a pipe hides them from /proc."""
    if not prelude or runner.shell("")[0] == "powershell":  # A prelude is POSIX code.
        yield line, subprocess.DEVNULL
        return
    read_end, write_end = os.pipe()
    escaped = prelude.replace("\\", "\\\\").replace("\n", "\\n")
    threading.Thread(target=_write_and_close, args=(write_end, f"{escaped}\n".encode()), daemon=True).start()
    try:
        yield _READ + _RUN + line, read_end
    finally:
        os.close(read_end)


def prelude_in_variable(prelude: str, line: str) -> tuple[str, dict[str, str]]:
    """Return the line to run and its variables, for a command whose stdin is a terminal."""
    if not prelude:
        return line, {}
    return _RUN + line, {_VARIABLE: prelude}


def _write_and_close(descriptor: int, content: bytes) -> None:
    with contextlib.suppress(OSError), open(descriptor, "wb") as pipe:  # The shell may never start.
        pipe.write(content)


# Nobody is there to page, edit or type a password.
_UNATTENDED: Final = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}


async def run_line(
    runner: CommandRunner,
    line: str,
    folder: Path,
    environment: Mapping[str, str],
    on_output: Callable[[bytes], None],
    prelude: str = "",
    listener: WriteListener | None = None,
) -> int:
    """Run a line, end what it leaves running, and return its status. `on_output` is called on a thread."""
    # Our own pipe: asyncio reports an exit only once its pipes have closed.
    read_end, write_end = os.pipe()
    # A thread of its own, since a pool's would all be taken by a few long commands.
    pump = threading.Thread(target=_forward_output, args=(read_end, on_output), daemon=True)
    pump.start()
    try:
        with io.FileIO(write_end, "w") as ours, prelude_on_stdin(runner, prelude, line) as (line, stdin):
            variables = {**_UNATTENDED, **environment}
            launch = Launch(runner.shell(line), folder, variables, stdin, write_end, listener=listener)
            async with runner.spawn(launch) as shell:
                ours.close()
                return await shell.wait()
    finally:
        if pump.is_alive():
            await asyncio.to_thread(pump.join, 1)


def _forward_output(descriptor: int, on_output: Callable[[bytes], None]) -> None:
    with open(descriptor, "rb", buffering=0) as pipe:
        while chunk := pipe.read(64 * 1024):
            on_output(chunk)

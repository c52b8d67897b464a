"""Has a command's shell run a plugin's code first. The code may hold secrets, so it is never an argument."""

import contextlib
import os
import subprocess
import threading
from collections.abc import Iterator
from typing import Final

from longwatch.sandbox.engine import Place

_VARIABLE: Final = "LONGWATCH_PRELUDE"
_RUN: Final = f'set -- "${_VARIABLE}"; unset {_VARIABLE}; eval "shift; $1"; '
# Builtins only, since a program on the PATH may be the agent's. The code comes as one line, escaped for `%b`.
_READ: Final = f"""IFS= read -r {_VARIABLE}; exec </dev/null; {_VARIABLE}=$(printf %b "${_VARIABLE}"); """


@contextlib.contextmanager
def piped(place: Place, prelude: str, line: str) -> Iterator[tuple[str, int]]:
    """Yield the line to run and its stdin. Unlike a variable, a pipe leaves no trace in /proc."""
    if not prelude or place.shell("")[0] == "powershell":  # A prelude is POSIX code.
        yield line, subprocess.DEVNULL
        return
    read_end, write_end = os.pipe()
    escaped = prelude.replace("\\", "\\\\").replace("\n", "\\n")
    threading.Thread(target=_write, args=(write_end, f"{escaped}\n".encode()), daemon=True).start()
    try:
        yield _READ + _RUN + line, read_end
    finally:
        os.close(read_end)


def in_variable(prelude: str, line: str) -> tuple[str, dict[str, str]]:
    """Return the line to run and its variables, for a command whose stdin is a terminal."""
    if not prelude:
        return line, {}
    return _RUN + line, {_VARIABLE: prelude}


def _write(descriptor: int, content: bytes) -> None:
    with contextlib.suppress(OSError), open(descriptor, "wb") as pipe:  # The shell may never start.
        pipe.write(content)

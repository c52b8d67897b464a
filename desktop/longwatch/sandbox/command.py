"""Running one command line to its end, with nobody at the keyboard."""

import asyncio
import io
import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Final

from longwatch.sandbox.engine import Launch, Place
from longwatch.sandbox.prelude import piped
from longwatch.sandbox.writes import WriteListener

# Nobody is there to page, edit or type a password.
_UNATTENDED: Final = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}


async def run_line(
    place: Place,
    line: str,
    folder: Path,
    environment: Mapping[str, str],
    on_output: Callable[[bytes], None],
    prelude: str = "",
    listener: WriteListener | None = None,
) -> int:
    """The shell's exit status. What it leaves running ends with it. `on_output` is called on a thread."""
    # Our own pipe: asyncio reports an exit only once its pipes have closed.
    read_end, write_end = os.pipe()
    # A thread of its own, since a pool's would all be taken by a few long commands.
    pump = threading.Thread(target=_pump, args=(read_end, on_output), daemon=True)
    pump.start()
    try:
        with io.FileIO(write_end, "w") as ours, piped(place, prelude, line) as (line, stdin):
            variables = {**_UNATTENDED, **environment}
            launch = Launch(place.shell(line), folder, variables, stdin, write_end, listener=listener)
            async with place.spawn(launch) as shell:
                ours.close()
                return await shell.wait()
    finally:
        if pump.is_alive():
            await asyncio.to_thread(pump.join, 1)


def _pump(descriptor: int, on_output: Callable[[bytes], None]) -> None:
    with open(descriptor, "rb", buffering=0) as pipe:
        while chunk := pipe.read(64 * 1024):
            on_output(chunk)

"""Pipes stdio to the runtime for `longwatch rpc`. Each connection to a host runs it: no slow imports."""

import asyncio
import contextlib
import os
import sys
import threading
from concurrent.futures import CancelledError
from typing import Final

from longwatch.cli.output import remark
from longwatch.core.errors import UserError
from longwatch.rpc.connect import NOT_RUNNING, Start, open_streams
from longwatch.system.paths import Paths
from longwatch.system.sockets import Streams

_CHUNK_BYTES: Final = 256 * 1024


def connect_and_pipe(start: Start) -> None:
    """Run `longwatch rpc --start` without loading click."""

    async def run() -> None:
        await pipe_stdio(await open_streams(Paths.from_environment(), start))

    try:
        asyncio.run(run())
    except (UserError, OSError) as error:
        remark(str(error))
        sys.exit(1)


async def pipe_stdio(streams: Streams | None) -> None:
    """Copy stdin to the runtime and its answers to stdout. With no runtime, exit."""
    if streams is None:
        remark("The runtime is not running.")
        sys.exit(NOT_RUNNING)
    reader, writer = streams
    loop = asyncio.get_running_loop()

    async def send(chunk: bytes) -> None:
        if chunk:
            writer.write(chunk)
            await writer.drain()
        else:
            writer.write_eof()

    def pump_stdin() -> None:
        # A thread, since stdin may be a plain file, which an event loop cannot watch.
        with contextlib.suppress(OSError, RuntimeError, CancelledError):
            chunk = b"start"
            while chunk:
                chunk = os.read(sys.stdin.fileno(), _CHUNK_BYTES)
                asyncio.run_coroutine_threadsafe(send(chunk), loop).result()

    threading.Thread(target=pump_stdin, daemon=True).start()
    with contextlib.closing(writer), contextlib.suppress(ConnectionResetError):
        while chunk := await reader.read(_CHUNK_BYTES):
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()

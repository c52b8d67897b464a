"""What an outside agent starts as our MCP server: it joins its stdio to the bridge's socket."""

import asyncio
import os
import sys
import threading
from typing import Final

from longwatch.system.sockets import dial_at

_CHUNK_BYTES: Final = 64 * 1024


def relay(address: str) -> int:
    try:
        asyncio.run(_relay(address))
    except OSError as error:
        sys.stderr.write(f"Longwatch cannot be reached at {address}: {error}\n")
        return 1
    return 0


async def _relay(address: str) -> None:
    reader, writer = await dial_at(address)
    loop = asyncio.get_running_loop()

    def send() -> None:
        while chunk := os.read(0, _CHUNK_BYTES):
            loop.call_soon_threadsafe(writer.write, chunk)
        loop.call_soon_threadsafe(writer.close)

    threading.Thread(target=send, daemon=True).start()  # Not every system can poll its stdin.
    while chunk := await reader.read(_CHUNK_BYTES):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()

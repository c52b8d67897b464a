"""The runtime's socket, which only its user can open: a Unix socket, or a named pipe on Windows."""

import asyncio
import contextlib
import os
import secrets
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Final, TypeAlias

from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths
from longwatch.system.socket_address import address

Streams: TypeAlias = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Accept: TypeAlias = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

_EXTRA_PREFIX: Final = "+"
_RELAY_BYTES: Final = 64 * 1024

if sys.platform == "win32":

    def _proactor_loop() -> asyncio.ProactorEventLoop:
        loop = asyncio.get_running_loop()
        assert isinstance(loop, asyncio.ProactorEventLoop)
        return loop

    async def _listen_at(place: str, accept: Accept) -> Callable[[], None]:
        [server] = await _proactor_loop().start_serving_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), accept), place
        )
        return server.close

    async def connect_to_socket(place: str) -> Streams:
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        transport, _ = await _proactor_loop().create_pipe_connection(lambda: protocol, place)
        return reader, asyncio.StreamWriter(transport, protocol, reader, _proactor_loop())

else:
    from longwatch.system.socket_address import ensure_private

    async def _listen_at(place: str, accept: Accept) -> Callable[[], None]:
        socket = Path(place)
        make_private_folder(socket.parent)
        ensure_private(socket.parent)
        socket.unlink(missing_ok=True)
        server = await asyncio.start_unix_server(accept, socket)
        # The file stays: if our home was removed and made anew, it is another runtime's by now.
        return server.close

    async def connect_to_socket(place: str) -> Streams:
        return await asyncio.open_unix_connection(place)


async def listen(paths: Paths, accept: Accept) -> Callable[[], None]:
    """Accept clients until the returned function is called. The caller holds the data folder's lock."""
    return await _listen_at(address(paths), accept)


async def connect_to_runtime(paths: Paths) -> Streams:
    if sys.platform != "win32":
        ensure_private(Path(address(paths)).parent)
    return await connect_to_socket(address(paths))


@contextlib.asynccontextmanager
async def extra_socket(paths: Paths, accept: Accept) -> AsyncIterator[str]:
    """Listen on one more socket, as private as the runtime's, for the block. Yields its address."""
    name, is_file = f"{_EXTRA_PREFIX}{secrets.token_hex(4)}", sys.platform != "win32"
    place = str(Path(address(paths)).with_name(name)) if is_file else f"{address(paths)}-{name}"
    stop = await _listen_at(place, accept)
    try:
        yield place
    finally:
        stop()
        if is_file:
            Path(place).unlink(missing_ok=True)


def remove_leftover_sockets(paths: Paths) -> None:
    if sys.platform != "win32":
        for socket in Path(address(paths)).parent.glob(f"{_EXTRA_PREFIX}*"):
            socket.unlink(missing_ok=True)


def relay_stdio(address: str) -> int:
    """Join stdio to the bridge's socket. An outside agent starts this as Longwatch's MCP server."""
    try:
        asyncio.run(_relay_stdio_to_socket(address))
    except OSError as error:
        sys.stderr.write(f"Longwatch cannot be reached at {address}: {error}\n")
        return 1
    return 0


async def _relay_stdio_to_socket(address: str) -> None:
    reader, writer = await connect_to_socket(address)
    loop = asyncio.get_running_loop()

    def forward_stdin() -> None:
        while chunk := os.read(0, _RELAY_BYTES):
            loop.call_soon_threadsafe(writer.write, chunk)
        loop.call_soon_threadsafe(writer.close)

    threading.Thread(target=forward_stdin, daemon=True).start()  # Not every system can poll its stdin.
    while chunk := await reader.read(_RELAY_BYTES):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()

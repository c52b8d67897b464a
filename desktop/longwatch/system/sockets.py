"""The runtime's socket, which only its user can open: a Unix socket, or a named pipe on Windows."""

import asyncio
import contextlib
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Final, TypeAlias

from longwatch.system.addresses import address
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths

Streams: TypeAlias = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Accept: TypeAlias = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

_ASIDE: Final = "+"

if sys.platform == "win32":

    def _proactor() -> asyncio.ProactorEventLoop:
        loop = asyncio.get_running_loop()
        assert isinstance(loop, asyncio.ProactorEventLoop)
        return loop

    async def listen(paths: Paths, accept: Accept) -> Callable[[], None]:
        """Accept clients until the returned function is called."""
        return await _listen_at(address(paths), accept)

    async def _listen_at(place: str, accept: Accept) -> Callable[[], None]:
        [server] = await _proactor().start_serving_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), accept), place
        )
        return server.close

    @contextlib.asynccontextmanager
    async def listening_aside(paths: Paths, accept: Accept) -> AsyncIterator[str]:
        place = f"{address(paths)}-{_ASIDE}{secrets.token_hex(4)}"
        stop = await _listen_at(place, accept)
        try:
            yield place
        finally:
            stop()

    def clear_asides(paths: Paths) -> None:
        """A pipe goes with its process."""

    async def dial(paths: Paths) -> Streams:
        return await dial_at(address(paths))

    async def dial_at(place: str) -> Streams:
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        transport, _ = await _proactor().create_pipe_connection(lambda: protocol, place)
        return reader, asyncio.StreamWriter(transport, protocol, reader, _proactor())

else:
    from longwatch.system.addresses import check_private

    async def listen(paths: Paths, accept: Accept) -> Callable[[], None]:
        """Accept clients until the returned function is called. The caller holds the data folder's lock."""
        return await _listen_at(Path(address(paths)), accept)

    @contextlib.asynccontextmanager
    async def listening_aside(paths: Paths, accept: Accept) -> AsyncIterator[str]:
        """The address of one more socket, as private as the runtime's, for the length of the block."""
        socket = Path(address(paths)).with_name(f"{_ASIDE}{secrets.token_hex(4)}")
        stop = await _listen_at(socket, accept)
        try:
            yield str(socket)
        finally:
            stop()
            socket.unlink(missing_ok=True)

    def clear_asides(paths: Paths) -> None:
        """Those that a crash left."""
        for socket in Path(address(paths)).parent.glob(f"{_ASIDE}*"):
            socket.unlink(missing_ok=True)

    async def _listen_at(socket: Path, accept: Accept) -> Callable[[], None]:
        make_private_folder(socket.parent)
        check_private(socket.parent)
        socket.unlink(missing_ok=True)
        server = await asyncio.start_unix_server(accept, socket)

        # The file stays: if our home was removed and made anew, it is another runtime's by now.
        return server.close

    async def dial(paths: Paths) -> Streams:
        socket = Path(address(paths))
        check_private(socket.parent)
        return await dial_at(str(socket))

    async def dial_at(place: str) -> Streams:
        return await asyncio.open_unix_connection(place)

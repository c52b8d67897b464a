"""Lets the browser here open a page on the host's loopback, such as the one that a sign-in comes back to."""

import asyncio
import contextlib
from functools import partial
from typing import Final
from urllib.parse import urlsplit

from longwatch.core.errors import UserError
from longwatch.system.remote_host import RemoteHost, SshAsker
from longwatch.system.ssh import Ssh

_OPEN_SECONDS: Final = 15 * 60
_CHUNK_BYTES: Final = 64 * 1024


class Tunnels:
    def __init__(self, host: RemoteHost, ask: SshAsker | None) -> None:
        self._host, self._ask = host, ask
        self._open: dict[int, tuple[asyncio.Server, asyncio.TimerHandle]] = {}

    async def open_for(self, address: str) -> None:
        """For a while, that port on our loopback leads to the host's. Any other address needs nothing."""
        if not (port := loopback_port(address)):
            return
        self._close(port)
        try:
            server = await asyncio.start_server(partial(self._carry, port), "127.0.0.1", port)
        except OSError:
            raise UserError(
                f"That page is at port {port} of {self._host.target}, and that port is not free on this "
                "computer. Close the program that has it, and try again."
            ) from None
        self._open[port] = server, asyncio.get_running_loop().call_later(_OPEN_SECONDS, self._close, port)

    def close(self) -> None:
        for port in list(self._open):
            self._close(port)

    def _close(self, port: int) -> None:
        if port in self._open:
            server, expiry = self._open.pop(port)
            server.close()
            expiry.cancel()

    async def _carry(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(UserError, OSError, asyncio.CancelledError):
            # Browsers open connections that they never use.
            if not (first := await reader.read(_CHUNK_BYTES)):
                return
            ssh = Ssh(self._host, self._ask)
            async with ssh.starting(options=("-W", f"localhost:{port}")) as (far_reader, far_writer):
                far_writer.write(first)
                sending = asyncio.create_task(_copy(reader, far_writer))
                writer.write(await far_reader.read(_CHUNK_BYTES))
            with contextlib.closing(far_writer):
                await asyncio.gather(sending, _copy(far_reader, writer))


def loopback_port(address: str) -> int | None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(address)
        if parts.hostname in ("127.0.0.1", "localhost"):
            return parts.port
    return None


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        while chunk := await reader.read(_CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
        writer.write_eof()

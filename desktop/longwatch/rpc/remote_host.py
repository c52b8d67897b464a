"""Connects to another machine's runtime through ssh, and tunnels its loopback ports to this computer."""

import asyncio
import contextlib
import re
from functools import partial
from typing import Final
from urllib.parse import urlsplit

from longwatch.core.errors import UserError
from longwatch.core.wording import one_line
from longwatch.rpc import framing
from longwatch.rpc.connect import NOT_RUNNING, Start, Unreachable
from longwatch.rpc.methods.runtime import Hello
from longwatch.system.remote_host import RemoteHost, SshAsker
from longwatch.system.sockets import Streams
from longwatch.system.ssh import REMOTE_LONGWATCH, Ssh

_OPEN_SECONDS: Final = 15 * 60
_CHUNK_BYTES: Final = 64 * 1024
_HELLO_ID: Final = "longwatch-knock"
_SSH_FAILED: Final = 255
_NO_SUCH_COMMAND: Final = (126, 127)

_REFUSALS: Final = {
    r"IDENTIFICATION HAS CHANGED|REVOKED HOST KEY|Host key for .* has changed": (
        "The host key of {host} is not the one that ssh knows, so this may be another machine. "
        "`ssh {host}` in a terminal tells more."
    ),
    r"Host key verification failed": (
        "ssh does not trust the host key of {host}. Run `ssh {host}` in a terminal, and check the key."
    ),
    r"Permission denied \(|Too many authentication failures": (
        "{host} refused the login. Check the user name, and that it has your key: `ssh-copy-id {host}`."
    ),
    r"Bad configuration option|Bad owner or permissions|bad configuration options|Unable to negotiate": (
        "ssh cannot connect to {host} as it is set up: {said}."
    ),
}
"""What ssh says when trying again would not help, and might get this computer banned."""

_OUTAGES: Final = {
    r"Could not resolve hostname": "The name {host} is not known. Check its spelling, and the network.",
    r"Connection refused": "{host} refused the connection. Check the port, and that sshd runs there.",
    r"timed out|No route to host|Network is unreachable|not responding": (
        "{host} does not answer. Check the network, and that it is on."
    ),
    r"": "The connection to {host} failed: {said}. Check that `ssh {host}` works.",
}

_UNKNOWN_KEY: Final = "ssh does not know the host key of {host}. Run `ssh {host}` once, and check the key."
_NEEDS_SECRET: Final = (
    "{host} needs a password, a passphrase or a code. "
    "To log in without typing, use `ssh-copy-id` or `ssh-add`."
)


class LoginRequired(UserError):
    """ssh has a question, and there is nobody to ask."""


async def connect_to_host(host: RemoteHost, start: Start, ask: SshAsker | None) -> Streams | None:
    """Open RPC streams to a host's runtime over SSH. Return None if the runtime is not running."""
    ssh = Ssh(host, ask)
    try:
        async with ssh.starting(command=f"{REMOTE_LONGWATCH} rpc --start {start}") as (reader, writer):
            writer.write(framing.encode(id=_HELLO_ID, method=Hello.method))
            if await _wait_for_hello(reader):
                return reader, writer
            status, said = await ssh.wait_for_exit()
            writer.close()
    except TimeoutError:
        raise Unreachable(
            f"Longwatch on {host.target} did not answer in time. "
            f"Check that `ssh {host.target} true` ends without asking anything."
        ) from None
    if question := ssh.login.unanswered:
        if ask:
            raise UserError(f"The login to {host.target} was cancelled.")
        sentence = _UNKNOWN_KEY if question.kind == "trust" else _NEEDS_SECRET
        raise LoginRequired(sentence.format(host=host.target))
    if status == NOT_RUNNING:
        return None
    raise _ssh_error(host, status, said)


async def _wait_for_hello(reader: asyncio.StreamReader) -> bool:
    """Read past the answer to our `hello`, and whatever a shell's start-up files print before it."""
    with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
        for end in (f'"id":"{_HELLO_ID}",'.encode(), b"\n"):
            await _skip_past(reader, end)
        return True
    return False


async def _skip_past(reader: asyncio.StreamReader, end: bytes) -> None:
    while True:
        try:
            await reader.readuntil(end)
        except asyncio.LimitOverrunError as overrun:
            await reader.readexactly(overrun.consumed)
        else:
            return


def _ssh_error(host: RemoteHost, status: int, said: str) -> UserError:
    """Return the error for a failed ssh. After a refusal, also forget the remembered secrets."""
    name = host.target
    last = one_line(said.strip().rpartition("\n")[2], 300).rstrip(".") or f"exit status {status}"
    if status in _NO_SUCH_COMMAND:
        return UserError(
            f"Longwatch was not found on {name}. Install it there, or link to it from ~/.local/bin/longwatch."
        )
    if 0 <= status < _SSH_FAILED:
        return UserError(f"Longwatch did not start on {name}: {last}.")
    for pattern, sentence in _REFUSALS.items():
        if re.search(pattern, said):
            host.secrets.clear()
            return UserError(sentence.format(host=name, said=last))
    sentence = next(sentence for pattern, sentence in _OUTAGES.items() if re.search(pattern, said))
    return Unreachable(sentence.format(host=name, said=last))


class Tunnels:
    """Lets the browser here open a page on the host's loopback, such as a sign-in's callback."""

    def __init__(self, host: RemoteHost, ask: SshAsker | None) -> None:
        self._host, self._ask = host, ask
        self._open: dict[int, tuple[asyncio.Server, asyncio.TimerHandle]] = {}

    async def open_for(self, address: str) -> None:
        """Forward a loopback address's port to the host for a while. Other addresses need nothing."""
        if not (port := loopback_port(address)):
            return
        self._close_port(port)
        try:
            server = await asyncio.start_server(partial(self._forward_connection, port), "127.0.0.1", port)
        except OSError:
            raise UserError(
                f"That page is at port {port} of {self._host.target}, and that port is not free on this "
                "computer. Close the program that has it, and try again."
            ) from None
        expiry = asyncio.get_running_loop().call_later(_OPEN_SECONDS, self._close_port, port)
        self._open[port] = server, expiry

    def close(self) -> None:
        for port in list(self._open):
            self._close_port(port)

    def _close_port(self, port: int) -> None:
        if port in self._open:
            server, expiry = self._open.pop(port)
            server.close()
            expiry.cancel()

    async def _forward_connection(
        self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with contextlib.closing(writer), contextlib.suppress(UserError, OSError, asyncio.CancelledError):
            # Browsers open connections that they never use.
            if not (first := await reader.read(_CHUNK_BYTES)):
                return
            ssh = Ssh(self._host, self._ask)
            async with ssh.starting(options=("-W", f"localhost:{port}")) as (far_reader, far_writer):
                far_writer.write(first)
                sending = asyncio.create_task(_copy_stream(reader, far_writer))
                writer.write(await far_reader.read(_CHUNK_BYTES))
            with contextlib.closing(far_writer):
                await asyncio.gather(sending, _copy_stream(far_reader, writer))


def loopback_port(address: str) -> int | None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(address)
        if parts.hostname in ("127.0.0.1", "localhost"):
            return parts.port
    return None


async def _copy_stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        while chunk := await reader.read(_CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
        writer.write_eof()

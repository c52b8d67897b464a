"""The stdio transport, over a process that we started ourselves, and so can end."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from typing import Final

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage
from pydantic_core import from_json

from longwatch.core import wording
from longwatch.core.limits import SERVER_MESSAGE_BYTES
from longwatch.mcp.failures import ServerFailure
from longwatch.mcp.log_buffer import LogBuffer
from longwatch.mcp.transport import ClientTransport, TransportStreams
from longwatch.rpc.framing import lines
from longwatch.system.timeouts import wait_for_first

_PROBE_SECONDS: Final = 3
_EXIT_SECONDS: Final = 1
# The group is what must stay: an escaped backslash, or a whole pair.
_HALF_A_PAIR: Final = re.compile(r"\\(?:(\\|ud[89ab]\w\w\\ud[c-f]\w\w)|ud[89a-f]\w\w)", re.IGNORECASE)


class StdioTransport(ClientTransport):
    def __init__(self, process: asyncio.subprocess.Process, log: LogBuffer) -> None:
        super().__init__("stdio")
        assert process.stdin
        assert process.stdout
        self._stdin, self._stdout = process.stdin, process.stdout
        # While a write waits for a server that does not read, the SDK takes 5 s to give up each request.
        self._stdin.transport.set_write_buffer_limits(SERVER_MESSAGE_BYTES)
        self._probe: asyncio.Future[types.RequestId] = asyncio.Future()
        self._process = process
        self._log = log
        self.has_answered = False
        self.ended = False
        self.failure: ServerFailure | None = None

    def disconnect_reason(self) -> str:
        return self.failure.cause if self.failure else super().disconnect_reason()

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[TransportStreams]:
        to_client, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
        with incoming, outgoing:
            async with anyio.create_task_group() as pumps:
                pumps.start_soon(self._receive_until_exit, to_client)
                pumps.start_soon(self._forward_input, from_client)
                pumps.start_soon(self._time_out_probe, to_client)
                yield incoming, outgoing
                pumps.cancel_scope.cancel()

    async def _receive_until_exit(self, client: MemoryObjectSendStream[SessionMessage | Exception]) -> None:
        with client, contextlib.suppress(anyio.BrokenResourceError):
            await wait_for_first(self._forward_output(client), self._wait_for_exit())
            self.ended = True

    async def _wait_for_exit(self) -> None:
        """Wait for the server to exit. Its output does not end then if one of its children holds it open."""
        while self._process.returncode is None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)
        await asyncio.sleep(_EXIT_SECONDS)

    async def _forward_output(self, client: MemoryObjectSendStream[SessionMessage | Exception]) -> None:
        with contextlib.suppress(anyio.ClosedResourceError):
            async for line in lines(self._stdout, SERVER_MESSAGE_BYTES):
                if line is None:  # There is no telling which request it answers.
                    cause = f"The server sent a message of over {wording.size(SERVER_MESSAGE_BYTES)}."
                    self.failure = ServerFailure("other", cause, "Ask it for less at a time.")
                    break
                try:
                    message = _parse_message(line)
                except (ValueError, RecursionError):
                    # Many servers print a banner or a log line among their messages.
                    self._log.add(line[:2000].decode(errors="replace"))
                    await asyncio.sleep(0)  # Buffered lines never yield, and would starve other tasks.
                    continue
                self.has_answered |= isinstance(message, types.JSONRPCResponse | types.JSONRPCError)
                await client.send(SessionMessage(message))

    async def _forward_input(self, client: MemoryObjectReceiveStream[SessionMessage]) -> None:
        with client:
            async for each in client:
                match each.message:
                    case types.JSONRPCRequest(method="server/discover", id=probe) if not self._probe.done():
                        self._probe.set_result(probe)
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                with contextlib.suppress(OSError):  # The reading side reports a server that has gone.
                    self._stdin.write(line.encode() + b"\n")
                    await self._stdin.drain()

    async def _time_out_probe(self, client: MemoryObjectSendStream[SessionMessage | Exception]) -> None:
        """Fail an unanswered `server/discover` early: some old servers ignore it, and the SDK waits 10 s.

        A new server that is only slow to start loses nothing: it takes the `initialize` that follows, or
        refuses it with its versions, and then the SDK probes again.
        """
        probe = await self._probe
        await asyncio.sleep(_PROBE_SECONDS)
        if not self.has_answered:
            error = types.ErrorData(code=types.REQUEST_TIMEOUT, message="No answer")
            with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await client.send(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=probe, error=error)))


def _parse_message(line: bytes) -> types.JSONRPCMessage:
    # A file's name or content can put a stray byte or half a surrogate pair in a sound answer.
    text = _HALF_A_PAIR.sub(lambda found: found[0] if found[1] else "\ufffd", line.decode(errors="replace"))
    parsed = from_json(text)
    # In two steps: `validate_json` copies a large message for each kind that it might be.
    return types.jsonrpc_message_adapter.validate_python(parsed, by_name=False)

"""What a session needs of a transport, and the mending of what arrives over any of them."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from contextvars import Context
from typing import Self

import httpx2
from mcp import types
from mcp.client._transport import TransportStreams
from mcp.shared._stream_protocols import ReadStream
from mcp.shared.message import SessionMessage

from longwatch.core.mcp_servers import Transport
from longwatch.mcp.results import ServerError


class ClientTransport(ABC):
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.closed = asyncio.Event()
        """Set once the connection is of no more use."""

    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[TransportStreams]: ...

    async def refusal(self, error: Exception, response: httpx2.Response | None) -> ServerError | None:
        """What the transport knows of why a request failed, if that is more than the error says."""
        return None

    def why_lost(self) -> str:
        return "The server went away during the call."


class Incoming:
    """A stream's messages, mended. A task between the two would lose the request that each belongs to."""

    def __init__(self, stream: ReadStream[SessionMessage | Exception], closed: asyncio.Event) -> None:
        self._stream = stream
        self._closed = closed

    @property
    def last_context(self) -> Context | None:
        return getattr(self._stream, "last_context", None)

    async def receive(self) -> SessionMessage | Exception:
        return _mended(await self._stream.receive())

    async def aclose(self) -> None:
        self._closed.set()
        await self._stream.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage | Exception:
        return _mended(await anext(self._stream))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _mended(item: SessionMessage | Exception) -> SessionMessage | Exception:
    if isinstance(item, SessionMessage) and isinstance(item.message, types.JSONRPCResponse):
        result = item.message.result
        result.setdefault("resultType", "complete")  # The protocol says to assume so. The SDK does not.
        if isinstance(tools := result.get("tools"), list):
            for tool in tools:
                _mend_schemas(tool)
    return item


def _mend_schemas(tool: object) -> None:
    """The SDK refuses a whole list of tools for one schema that lacks its type."""
    if isinstance(tool, dict):
        schema = tool.get("inputSchema")
        tool["inputSchema"] = (schema if isinstance(schema, dict) else {}) | {"type": "object"}
        if not tool.get("outputSchema"):
            tool.pop("outputSchema", None)

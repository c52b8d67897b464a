"""The base class of transports, and the repair of the messages that arrive over any of them."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from contextvars import Context
from typing import Any, Self, TypeAlias

import httpx2
from anyio.abc import ObjectReceiveStream
from mcp import types
from mcp.shared.message import SessionMessage

from longwatch.core.mcp_servers import Transport
from longwatch.mcp.results import ServerError

TransportStreams: TypeAlias = tuple[Any, Any]
"""The incoming and the outgoing stream of messages. The SDK's types for them are private."""


class ClientTransport(ABC):
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.closed = asyncio.Event()
        """Set once the connection is of no more use."""

    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[TransportStreams]: ...

    async def explain_request_error(
        self, error: Exception, response: httpx2.Response | None
    ) -> ServerError | None:
        """Return why a request failed, if the transport knows more than the error says."""
        return None

    def disconnect_reason(self) -> str:
        return "The server went away during the call."


class RepairedStream:
    """Repairs a stream's messages as they are read. A relaying task would lose which request each is for."""

    def __init__(
        self, stream: ObjectReceiveStream[SessionMessage | Exception], closed: asyncio.Event
    ) -> None:
        self._stream = stream
        self._closed = closed

    @property
    def last_context(self) -> Context | None:
        return getattr(self._stream, "last_context", None)

    async def receive(self) -> SessionMessage | Exception:
        return _repair_message(await self._stream.receive())

    async def aclose(self) -> None:
        self._closed.set()
        await self._stream.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage | Exception:
        return _repair_message(await anext(self._stream))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _repair_message(item: SessionMessage | Exception) -> SessionMessage | Exception:
    if isinstance(item, SessionMessage) and isinstance(item.message, types.JSONRPCResponse):
        result = item.message.result
        result.setdefault("resultType", "complete")  # The protocol says to assume so. The SDK does not.
        if isinstance(tools := result.get("tools"), list):
            for tool in tools:
                _repair_schemas(tool)
    return item


def _repair_schemas(tool: object) -> None:
    """Complete a tool's schemas. The SDK refuses a whole list of tools for one schema that lacks its type."""
    if isinstance(tool, dict):
        schema = tool.get("inputSchema")
        tool["inputSchema"] = (schema if isinstance(schema, dict) else {}) | {"type": "object"}
        if not tool.get("outputSchema"):
            tool.pop("outputSchema", None)

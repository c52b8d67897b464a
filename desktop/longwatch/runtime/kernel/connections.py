"""Reads one client's requests and writes the answers. A bad client harms no other."""

import asyncio
import contextlib
import logging
from typing import Any, Final

from pydantic import ValidationError
from pydantic_core import from_json

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.limits import RPC_MESSAGE_BYTES
from longwatch.core.record import explain
from longwatch.rpc import framing
from longwatch.rpc.framing import ErrorCode
from longwatch.rpc.requests import Request
from longwatch.runtime.kernel.event_bus import ClientConnection, EventBus
from longwatch.runtime.kernel.router import Router

log = logging.getLogger(__name__)

_MOST_AT_ONCE: Final = 128
_PROBE_SECONDS: Final = 1


class _RpcError(Exception):
    def __init__(self, code: ErrorCode, message: str) -> None:
        self.error = {"code": code.value, "message": message}


async def serve_client(
    router: Router, events: EventBus, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    client = ClientConnection(writer)
    answering: set[asyncio.Task[None]] = set()
    events.clients.add(client)
    # Cancellation means that the runtime is exiting; asyncio would log it as a fault of this callback.
    with contextlib.closing(writer), contextlib.suppress(asyncio.CancelledError):
        with contextlib.suppress(OSError):
            async for line in framing.lines(reader):
                # Take on nothing more for a client that is not reading its answers.
                await client.drain()
                if len(answering) >= _MOST_AT_ONCE:
                    await asyncio.wait(answering, return_when=asyncio.FIRST_COMPLETED)
                task = asyncio.create_task(_answer_line(router, client, line))
                answering.add(task)
                task.add_done_callback(answering.discard)
                await asyncio.sleep(0)
        events.remove_client(client)
        # A script may close its side as soon as it has written, and still expects the answers.
        while answering and not writer.is_closing():
            if (await asyncio.wait(answering, timeout=_PROBE_SECONDS))[1]:
                # JSON ignores the space, and only a write can tell a client that has gone for good.
                client.send(b" ")


async def _answer_line(router: Router, client: ClientConnection, line: bytes | None) -> None:
    message: dict[str, Any] = {"id": None}
    try:
        message = _parse_message(line)
        response = framing.encode(id=message.get("id"), result=await _dispatch(router, client, message))
    except _RpcError as fault:
        response = framing.encode(id=message.get("id"), error=fault.error)
        if fault.error["code"] == ErrorCode.INVALID_REQUEST:
            message["id"] = None  # It is no notification either, so it gets its error.
    if "id" in message:
        client.send(response)


def _parse_message(line: bytes | None) -> dict[str, Any]:
    if line is None:
        raise _RpcError(
            ErrorCode.INVALID_REQUEST, f"The message is over the limit of {wording.size(RPC_MESSAGE_BYTES)}."
        )
    try:
        message = from_json(line, allow_inf_nan=False)
    except ValueError as error:
        raise _RpcError(ErrorCode.PARSE, f"The line is not JSON: {error}.") from None
    if not isinstance(message, dict):
        raise _RpcError(ErrorCode.INVALID_REQUEST, "A message is one JSON object. Batches are not supported.")
    if type(message.get("id")) not in (str, int, float, type(None)):
        raise _RpcError(ErrorCode.INVALID_REQUEST, "An id is a string or a number.")
    return message


async def _dispatch(router: Router, client: ClientConnection, message: dict[str, Any]) -> object:
    try:
        return await router.handle(_parse_request(router, message, client.access), client)
    except _RpcError:
        raise
    except UserError as error:
        raise _RpcError(ErrorCode.REFUSED, str(error).encode(errors="replace").decode()) from None
    except Exception as error:
        log.exception("%s failed", message["method"])
        raise _RpcError(
            ErrorCode.INTERNAL, f"The runtime hit a fault of its own: {error!r}. See its log."
        ) from None


def _parse_request(router: Router, message: dict[str, Any], access: Level) -> Request[Any]:
    method = message.get("method")
    if message.get("jsonrpc") != "2.0" or not isinstance(method, str):
        raise _RpcError(
            ErrorCode.INVALID_REQUEST, 'A request needs "jsonrpc": "2.0" and the name of a method.'
        )
    if method not in router.routes:
        name = wording.one_line(method, 80)
        raise _RpcError(
            ErrorCode.UNKNOWN_METHOD, f"There is no method {name}.{did_you_mean(name, router.routes)}"
        )
    access.require(router.routes[method].request_type.needs, method)
    try:
        return router.routes[method].request_type.model_validate(message.get("params") or {})
    except ValidationError as error:
        cause = wording.one_line(explain(error), 2000)
        raise _RpcError(ErrorCode.INVALID_PARAMS, f"That does not fit {method}: {cause}.") from None

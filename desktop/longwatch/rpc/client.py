"""One connection to the runtime."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import Callable
from typing import Any, Final, TypeVar

from pydantic_core import ValidationError, from_json

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import RPC_MESSAGE_BYTES
from longwatch.rpc import framing
from longwatch.rpc.framing import ErrorCode
from longwatch.rpc.notices import NOTICES, Notice
from longwatch.rpc.requests import Request, result_adapter
from longwatch.system.sockets import Streams

R = TypeVar("R")

_SLICE_SECONDS: Final = 0.002
"""Notices come in bursts. After so much work on them the loop gets a turn, in which a window takes keys."""

log = logging.getLogger(__name__)


class Disconnected(UserError):
    """The connection ended before the answer came. The request may have arrived."""

    def __init__(self, message: str = "The connection to the runtime was lost. Try again.") -> None:
        super().__init__(message)


class ProtocolMismatch(UserError):
    """One side cannot read what the other sent, as when they are of different releases."""


class RpcClient:
    def __init__(self, streams: Streams, on_notice: Callable[[Notice], None] = lambda _: None) -> None:
        self._reader, self._writer = streams
        self._on_notice = on_notice
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._reading = asyncio.create_task(self._read_messages())

    async def call(self, request: Request[R]) -> R:
        if self._reading.done():
            raise Disconnected
        number = next(self._ids)
        try:
            params = request.model_dump(mode="json", exclude_unset=True)
            line = framing.encode(id=number, method=request.method, params=params)
        except ValueError:
            raise UserError("That holds bytes that are not valid text. Convert it to UTF-8.") from None
        if len(line) > RPC_MESSAGE_BYTES:
            raise UserError(f"That is too large to send: the limit is {wording.size(RPC_MESSAGE_BYTES)}.")
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        self._writer.write(line)
        try:
            response = await answer
        finally:
            del self._waiting[number]
        if "error" in response:
            unknown = response["error"]["code"] in (ErrorCode.UNKNOWN_METHOD, ErrorCode.INVALID_PARAMS)
            raise (ProtocolMismatch if unknown else UserError)(response["error"]["message"])
        try:
            result: R = result_adapter(type(request)).validate_python(response["result"])
        except ValidationError as error:
            raise ProtocolMismatch(f"The runtime's answer to {request.method} cannot be read.") from error
        return result

    async def wait_until_closed(self) -> None:
        await asyncio.wait([self._reading])

    def close(self) -> None:
        self._writer.close()
        self._reading.cancel()

    async def _read_messages(self) -> None:
        busy = 0.0
        try:
            with contextlib.suppress(OSError):
                async for line in framing.lines(self._reader):
                    try:
                        message = from_json(line or b"")
                    except ValueError:
                        break  # The runtime died, or dropped us, in the middle of a line.
                    began = time.perf_counter()
                    self._dispatch_message(message)
                    if (busy := busy + time.perf_counter() - began) > _SLICE_SECONDS:
                        busy = 0.0
                        await asyncio.sleep(0)
        finally:
            self._writer.close()
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_exception(Disconnected())

    def _dispatch_message(self, message: dict[str, Any]) -> None:
        if notice := NOTICES.get(message.get("method", "")):
            try:
                self._on_notice(notice.model_validate(message["params"]))
            except Exception:
                log.exception("A %s notice could not be handled", notice.method)
        elif (answer := self._waiting.get(message.get("id", 0))) and not answer.done():
            answer.set_result(message)

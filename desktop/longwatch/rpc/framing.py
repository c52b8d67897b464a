"""JSON-RPC 2.0, one message a line."""

import asyncio
from collections.abc import AsyncIterator
from enum import IntEnum
from typing import Final

from pydantic_core import to_json

from longwatch.core.limits import RPC_MESSAGE_BYTES

_READ_BYTES: Final = 256 * 1024


class ErrorCode(IntEnum):
    PARSE = -32700
    INVALID_REQUEST = -32600
    UNKNOWN_METHOD = -32601
    INVALID_PARAMS = -32602
    INTERNAL = -32603
    REFUSED = -32000


def encode(**members: object) -> bytes:
    return to_json({"jsonrpc": "2.0", **members}) + b"\n"


async def lines(reader: asyncio.StreamReader, limit: int = RPC_MESSAGE_BYTES) -> AsyncIterator[bytes | None]:
    """Yield each line that is not blank. For one over the limit, yield None at once and drop the rest."""
    line: bytearray | None = bytearray()
    while chunk := await reader.read(_READ_BYTES):
        for index, piece in enumerate(chunk.split(b"\n")):
            if index:
                if line and not line.isspace():
                    yield bytes(line)
                line = bytearray()
            if line is None:
                continue
            line += piece
            if len(line) > limit:
                line = None
                yield None
    if line and not line.isspace():
        yield bytes(line)

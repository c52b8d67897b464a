"""The MCP server that lends an outside agent our tools, on a socket that serves only that one turn."""

import asyncio
import base64
import contextlib
import json
from collections.abc import AsyncIterator, Callable, Sequence
from itertools import count
from typing import Final

from pydantic import JsonValue

from longwatch import __version__
from longwatch.agent.outside.tool_calls import OutsideCalls
from longwatch.backends.outside.contract import BRIDGE
from longwatch.core.messages import Blob, CallStatus, ToolResult, ToolSpec
from longwatch.core.record import JsonObject
from longwatch.rpc.framing import ErrorCode, encode, lines
from longwatch.system.paths import Paths
from longwatch.system.sockets import extra_socket
from longwatch.tools.tool import Toolbox

_REVISION: Final = "2025-06-18"
_ALIVE_SECONDS: Final = 10


class TurnMcpServer:
    def __init__(
        self,
        tools: Sequence[ToolSpec],
        toolbox: Toolbox,
        calls: OutsideCalls,
        read_blob: Callable[[Blob], bytes],
    ) -> None:
        self.was_listed = False
        self._tools = {tool.name: tool for tool in tools}
        self._toolbox = toolbox
        self._calls = calls
        self._read_blob = read_blob
        self._writers: set[asyncio.StreamWriter] = set()

    @contextlib.asynccontextmanager
    async def serving(self, paths: Paths) -> AsyncIterator[str]:
        """Its address."""
        try:
            async with extra_socket(paths, self._accept) as address:
                yield address
        finally:
            for writer in self._writers:
                writer.close()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.add(writer)
        self._calls.start(self._serve(reader, writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        unwanted: dict[str | int, asyncio.Future[None]] = {}
        with contextlib.suppress(OSError, ValueError), contextlib.closing(writer):
            async for line in lines(reader):
                match json.loads(line or b""):
                    case {"method": "tools/call", "id": str() | int() as number, "params": dict(params)}:
                        unwanted[number] = asyncio.get_running_loop().create_future()
                        self._calls.start(self._call(writer, number, params, unwanted[number]))
                    case {
                        "method": "notifications/cancelled",
                        "params": {"requestId": str() | int() as number},
                    }:
                        if cancelled := unwanted.pop(number, None):
                            cancelled.set_result(None)
                    case {"method": str(method), "id": number}:
                        _send(writer, {"id": number, **self._answer(method)})

    def _answer(self, method: str) -> JsonObject:
        match method:
            case "initialize":
                info: JsonObject = {"name": BRIDGE, "version": __version__}
                return {
                    "result": {
                        "protocolVersion": _REVISION,
                        "capabilities": {"tools": {}},
                        "serverInfo": info,
                    }
                }
            case "tools/list":
                self.was_listed = True
                return {"result": {"tools": [self._listed(tool) for tool in self._tools.values()]}}
            case "ping":
                return {"result": {}}
            case _:
                return {
                    "error": {"code": ErrorCode.UNKNOWN_METHOD, "message": f"There is no method {method}."}
                }

    async def _call(
        self,
        writer: asyncio.StreamWriter,
        number: str | int,
        params: JsonObject,
        unwanted: asyncio.Future[None],
    ) -> None:
        name, arguments = str(params.get("name")), params.get("arguments") or {}
        if name not in self._tools or not isinstance(arguments, dict):
            message = f"Name one of these tools, with an object of arguments: {', '.join(self._tools)}."
            _send(writer, {"id": number, "error": {"code": ErrorCode.INVALID_PARAMS, "message": message}})
            return
        showing = asyncio.create_task(_show_life(writer, params.get("_meta")))
        try:
            if result := await self._calls.lend(name, arguments, unwanted):
                _send(writer, {"id": number, "result": self._content(result)})
        finally:
            showing.cancel()

    def _listed(self, spec: ToolSpec) -> JsonObject:
        """Claude Code makes calls side by side, as workers need, only where it has that hint."""
        tool = self._toolbox.find(spec.name)
        return {
            "name": spec.name,
            "description": spec.description,
            "inputSchema": spec.input_schema,
            "annotations": {"readOnlyHint": tool is not None and tool.repeatable},
        }

    def _content(self, result: ToolResult) -> JsonObject:
        content: list[JsonValue] = [{"type": "text", "text": result.text}]
        for image in result.images:
            data = base64.b64encode(self._read_blob(image)).decode()
            content.append({"type": "image", "mimeType": image.media_type, "data": data})
        return {"content": content, "isError": result.status is not CallStatus.OK}


async def _show_life(writer: asyncio.StreamWriter, meta: JsonValue) -> None:
    """A person may take longer to approve a call than the agent would wait in silence."""
    if isinstance(meta, dict) and (token := meta.get("progressToken")) is not None:
        for step in count(1):
            await asyncio.sleep(_ALIVE_SECONDS)
            _send(
                writer,
                {"method": "notifications/progress", "params": {"progressToken": token, "progress": step}},
            )


def _send(writer: asyncio.StreamWriter, message: JsonObject) -> None:
    if not writer.is_closing():
        writer.write(encode(**message))

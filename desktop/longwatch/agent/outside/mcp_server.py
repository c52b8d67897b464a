"""The MCP server through which an outside agent calls Longwatch's tools. It exists for one turn only."""

import asyncio
import base64
import contextlib
import json
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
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


@dataclass(eq=False)
class TurnMcpServer:
    _specs: Sequence[ToolSpec]
    _toolbox: Toolbox
    _calls: OutsideCalls
    _read_blob: Callable[[Blob], bytes]

    def __post_init__(self) -> None:
        self.was_listed = False
        self._tools = {tool.name: tool for tool in self._specs}
        self._writers: set[asyncio.StreamWriter] = set()

    @contextlib.asynccontextmanager
    async def serving(self, paths: Paths) -> AsyncIterator[str]:
        """Listen on a private socket, and yield its address."""
        try:
            async with extra_socket(paths, self._accept) as address:
                yield address
        finally:
            for writer in self._writers:
                writer.close()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.add(writer)
        self._calls.start_task(self._serve_connection(reader, writer))

    async def _serve_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        unwanted: dict[str | int, asyncio.Future[None]] = {}
        with contextlib.suppress(OSError, ValueError), contextlib.closing(writer):
            async for line in lines(reader):
                match json.loads(line or b""):
                    case {"method": "tools/call", "id": str() | int() as number, "params": dict(params)}:
                        cancel = unwanted[number] = asyncio.get_running_loop().create_future()
                        self._calls.start_task(self._serve_tool_call(writer, number, params, cancel))
                    case {"method": "notifications/cancelled", "params": {"requestId": str() | int() as key}}:
                        if cancelled := unwanted.pop(key, None):
                            cancelled.set_result(None)
                    case {"method": str(method), "id": number}:
                        _send(writer, {"id": number, **self._answer_request(method)})

    def _answer_request(self, method: str) -> JsonObject:
        match method:
            case "initialize":
                info: JsonObject = {"name": BRIDGE, "version": __version__}
                offer: JsonObject = {"tools": {}}
                return {"result": {"protocolVersion": _REVISION, "capabilities": offer, "serverInfo": info}}
            case "tools/list":
                self.was_listed = True
                return {"result": {"tools": [self._describe_tool(tool) for tool in self._tools.values()]}}
            case "ping":
                return {"result": {}}
            case _:
                message = f"There is no method {method}."
                return {"error": {"code": ErrorCode.UNKNOWN_METHOD, "message": message}}

    async def _serve_tool_call(
        self, writer: asyncio.StreamWriter, key: str | int, params: JsonObject, unwanted: asyncio.Future[None]
    ) -> None:
        name, arguments = str(params.get("name")), params.get("arguments") or {}
        if name not in self._tools or not isinstance(arguments, dict):
            message = f"Name one of these tools, with an object of arguments: {', '.join(self._tools)}."
            _send(writer, {"id": key, "error": {"code": ErrorCode.INVALID_PARAMS, "message": message}})
            return
        keepalive = asyncio.create_task(_send_keepalives(writer, params.get("_meta")))
        try:
            if result := await self._calls.run_longwatch_tool(name, arguments, unwanted):
                _send(writer, {"id": key, "result": self._to_mcp_result(result)})
        finally:
            keepalive.cancel()

    def _describe_tool(self, spec: ToolSpec) -> JsonObject:
        """Return a tool's MCP listing. Claude Code runs calls in parallel only with the read-only hint."""
        tool = self._toolbox.find(spec.name)
        return {
            "name": spec.name,
            "description": spec.description,
            "inputSchema": spec.input_schema,
            "annotations": {"readOnlyHint": tool is not None and tool.repeatable},
        }

    def _to_mcp_result(self, result: ToolResult) -> JsonObject:
        content: list[JsonValue] = [{"type": "text", "text": result.text}]
        for image in result.images:
            data = base64.b64encode(self._read_blob(image)).decode()
            content.append({"type": "image", "mimeType": image.media_type, "data": data})
        return {"content": content, "isError": result.status is not CallStatus.OK}


async def _send_keepalives(writer: asyncio.StreamWriter, meta: JsonValue) -> None:
    """Send progress notices, since an approval may take longer than the agent waits in silence."""
    if isinstance(meta, dict) and (token := meta.get("progressToken")) is not None:
        for step in count(1):
            await asyncio.sleep(_ALIVE_SECONDS)
            progress: JsonObject = {"progressToken": token, "progress": step}
            _send(writer, {"method": "notifications/progress", "params": progress})


def _send(writer: asyncio.StreamWriter, message: JsonObject) -> None:
    if not writer.is_closing():
        writer.write(encode(**message))

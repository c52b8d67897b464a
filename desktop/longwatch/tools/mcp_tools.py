"""The few tools through which the model reaches every MCP server, however many tools those have."""

import asyncio
import dataclasses
import json
from collections.abc import Sequence
from typing import Annotated, Any, Final, TypeVar

from pydantic import AliasChoices, Field

from longwatch.core import wording
from longwatch.core.errors import Denied, UserError
from longwatch.core.limits import DIRECT_TOOLS
from longwatch.core.mcp_servers import ServerTool, direct_prefix
from longwatch.core.messages import CallStatus, ToolCall, ToolSpec
from longwatch.core.permissions import Access, Effect
from longwatch.core.record import JsonObject
from longwatch.core.tool_lists import ToolList
from longwatch.mcp import requests
from longwatch.mcp.launcher import sandbox_folder, start_folder
from longwatch.mcp.results import McpResult
from longwatch.mcp.server import ManagedServer
from longwatch.mcp.servers import Servers
from longwatch.mcp.tool_catalog import rank_tools
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.sandbox.writable_area import WritableArea
from longwatch.tools.argument_paths import paths_in_arguments
from longwatch.tools.output_schemas import describe_faults
from longwatch.tools.tool import AS_OBJECT, Arguments, Output, Preview, Tool, ToolAvailability, ToolContext

_MOST_FOUND: Final = 10
_FOUND_WITH_SCHEMA: Final = 3
_OPENING_CHARACTERS: Final = 100
_SCHEMA_CHARACTERS: Final = 2000


class QueryArguments(Arguments):
    query: str = Field(min_length=1, max_length=1000)


class ServerArguments(Arguments):
    server: str


class ToolArguments(ServerArguments):
    tool: str


class ResourceArguments(ServerArguments):
    uri: str


class CallArguments(ToolArguments):
    args: Annotated[dict[str, Any], AS_OBJECT] = Field(
        default_factory=dict, validation_alias=AliasChoices("args", "arguments")
    )


A = TypeVar("A", bound=Arguments)


class McpTool(Tool[A]):
    listed = "never"

    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    def specs(self, run: ToolAvailability) -> list[ToolSpec]:
        return [self.spec] if self.is_offered(run) else []

    def is_offered(self, run: ToolAvailability) -> bool:
        """Offer these tools only if the servers' own are not all in the model's request."""
        servers = self._servers.usable(run.allowed, run.folder)
        is_searched = any(each.config.expose == "search" for each in servers)
        return is_searched or len(self._direct_tools(run)) > DIRECT_TOOLS

    def is_allowed(self, arguments: A, allowed: ToolList) -> bool:
        if isinstance(arguments, ServerArguments):
            return allowed.has_server(arguments.server)
        return any(allowed.has_server(server.name) for server in self._servers.all)

    def _direct_tools(self, run: ToolAvailability) -> list[ServerTool]:
        """Return the servers' tools that are to be offered under their own names."""
        servers = self._servers.usable(run.allowed, run.folder)
        return [
            tool
            for each in servers
            for tool in allowed_tools(each.name, each.catalog.direct_tools, run.allowed)
        ]

    def _server(self, arguments: ServerArguments, context: ToolContext) -> ManagedServer:
        return self._servers.get_in_folder(context.folder, arguments.server)


class McpSearchTool(McpTool[QueryArguments]):
    """Find MCP tools on all servers by keywords."""

    name = "mcp_search"
    arguments = QueryArguments
    summary = "Find tools {query}"
    effect = Effect.READ
    repeatable = True

    async def run(self, arguments: QueryArguments, context: ToolContext) -> Output:
        servers = [
            each for each in self._servers.in_folder(context.folder) if context.tools.has_server(each.name)
        ]
        tools = [
            (server.name, tool)
            for server in servers
            for tool in allowed_tools(server.name, server.catalog.tools, context.tools)
        ]
        found = await asyncio.to_thread(rank_tools, arguments.query, tools)
        lines = []
        for rank, (server, tool) in enumerate(found[:_MOST_FOUND]):
            lines.append(f"{server}__{tool.name}: {_listed_description(tool, context)}")
            # With its schema, the likeliest tool can be called at the next step.
            if rank < _FOUND_WITH_SCHEMA and len(schema := _schema_as_json(tool)) <= _SCHEMA_CHARACTERS:
                lines.append(f"  args: {schema}")
        if len(found) > _MOST_FOUND:
            lines.append(f"[{len(found) - _MOST_FOUND} more match less well.]")
        if not found:
            lines.append("No tool has any of those words. Try others, or use mcp_list_tools.")
        if late := [server.name for server in servers if server.state.status == "connecting"]:
            lines.append(f"[Still connecting, and not searched: {', '.join(late)}.]")
        return Output("\n".join(lines), summary=wording.count(len(found), "tool"))


class McpListTool(McpTool[ServerArguments]):
    """List an MCP server's tools."""

    name = "mcp_list_tools"
    arguments = ServerArguments
    summary = "List tools {server}"
    effect = Effect.READ
    repeatable = True

    async def run(self, arguments: ServerArguments, context: ToolContext) -> Output:
        catalog = await self._server(arguments, context).connected_catalog()
        tools = allowed_tools(arguments.server, catalog.tools, context.tools)
        lines = [f"{tool.name}: {_listed_description(tool, context)}" for tool in tools]
        return Output("\n".join(lines) or "It has no tools.", summary=wording.count(len(tools), "tool"))


class McpDescribeTool(McpTool[ToolArguments]):
    """Get an MCP tool's whole description and the schema of its arguments."""

    name = "mcp_describe"
    arguments = ToolArguments
    summary = "Describe {server} {tool}"
    effect = Effect.READ
    repeatable = True

    def is_offered(self, run: ToolAvailability) -> bool:
        return super().is_offered(run) or (run.is_worker and bool(self._direct_tools(run)))

    async def run(self, arguments: ToolArguments, context: ToolContext) -> Output:
        tool = await requests.find_tool(self._server(arguments, context), arguments.tool)
        return Output(f"{tool.name}: {tool.description}\n\n{_schema_as_json(tool)}")


class McpCallTool(McpTool[CallArguments]):
    """Call an MCP tool. `args` must fit the schema that mcp_describe gives."""

    name = "mcp_call"
    arguments = CallArguments
    summary = "MCP {tool} {args}"
    in_rules = False  # Rules name its calls as `server__tool`.

    def __init__(self, servers: Servers, sandboxes: Sandboxes) -> None:
        super().__init__(servers)
        self._sandboxes = sandboxes

    def specs(self, run: ToolAvailability) -> list[ToolSpec]:
        """Also offer the servers' tools as `server__tool`, which are aliases of this one."""
        direct = [
            ToolSpec(
                name=tool.name,
                description=short_description(tool) if run.is_worker else tool.description,
                input_schema=tool.input_schema,
            )
            for tool in self._direct_tools(run)[:DIRECT_TOOLS]
        ]
        return super().specs(run) + direct

    def from_alias(self, call: ToolCall) -> ToolCall | None:
        """Rewrite a call made under a server tool's own name as a call of this tool, or return None."""
        named = [each.name for each in self._servers.all if call.name.startswith(direct_prefix(each.name))]
        if not named:
            return None
        arguments = {"server": max(named, key=len), "tool": call.name, "args": call.arguments}
        return call.but(name=self.name, arguments=json.dumps(arguments))

    def hook_arguments(self, arguments: CallArguments) -> JsonObject:
        return arguments.args

    def apply_hook_change(self, arguments: CallArguments, shown: JsonObject) -> JsonObject:
        return {"server": arguments.server, "tool": arguments.tool, "args": shown}

    async def access(self, arguments: CallArguments, context: ToolContext) -> Access:
        server = self._server(arguments, context)
        tool = await requests.find_tool(server, arguments.tool)
        if not allowed_tools(arguments.server, [tool], context.tools):
            raise Denied(f"This call was denied: this run may only read, and {tool.name} may change things.")
        await asyncio.to_thread(_check_arguments, tool, arguments.args)
        bases = server.named_folders or ([start_folder(server.config)] if server.config.command else [])
        paths = await asyncio.to_thread(paths_in_arguments, arguments.args, context.folder, bases)
        return Access(f"{arguments.server}__{tool.name}", self.effect, mentioned=paths)

    async def preview(self, arguments: CallArguments, context: ToolContext) -> Preview:
        tool = await requests.find_tool(self._server(arguments, context), arguments.tool)
        shown = json.dumps(arguments.args, indent=2, ensure_ascii=False) if arguments.args else ""
        return Preview(f"Call {tool.name} on {arguments.server}?", shown)

    async def run(self, arguments: CallArguments, context: ToolContext) -> Output:
        server = self._server(arguments, context)
        sandboxes, config = self._sandboxes, server.config
        area = WritableArea()
        if config.sandbox:
            area = sandboxes.writable_area(sandbox_folder(config, sandboxes.paths))
        # The server's mounts are older than this call, and the user may have replaced what they held.
        async with sandboxes.git.watching(dataclasses.replace(area, read_only={}), context.chat.id):
            answer = await requests.call_tool(server, arguments.tool, arguments.args, context.requester)
            return _to_output(answer)


class _ResourceTool(McpTool[A]):
    def is_offered(self, run: ToolAvailability) -> bool:
        return any(each.state.has_resources for each in self._servers.usable(run.allowed, run.folder))


class McpListResourcesTool(_ResourceTool[ServerArguments]):
    """List an MCP server's resources."""

    name = "mcp_list_resources"
    arguments = ServerArguments
    summary = "List resources {server}"
    effect = Effect.READ
    repeatable = True

    async def run(self, arguments: ServerArguments, context: ToolContext) -> Output:
        found = await requests.list_resources(self._server(arguments, context))
        lines = [f"{each.uri} {wording.one_line(f'{each.name}. {each.description}', 200)}" for each in found]
        return Output("\n".join(lines) or "It has none.", summary=wording.count(len(found), "resource"))


class McpReadResourceTool(_ResourceTool[ResourceArguments]):
    """Read an MCP server's resource or link. Fill in a template's {places} first."""

    name = "mcp_read_resource"
    arguments = ResourceArguments
    summary = "Read resource {server} {uri}"
    in_rules = False  # Rules name its calls as `server__resources/read`.

    async def access(self, arguments: ResourceArguments, context: ToolContext) -> Access:
        paths = await asyncio.to_thread(paths_in_arguments, arguments.uri, context.folder)
        name = f"{self._server(arguments, context).name}__resources/read"
        return Access(name, self.effect, mentioned=paths)

    async def preview(self, arguments: ResourceArguments, context: ToolContext) -> Preview:
        return Preview(f"Read a resource of {arguments.server}?", arguments.uri)

    async def run(self, arguments: ResourceArguments, context: ToolContext) -> Output:
        server = self._server(arguments, context)
        return _to_output(await requests.read_resource(server, arguments.uri, context.requester))


def allowed_tools(server: str, tools: Sequence[ServerTool], allowed: ToolList) -> Sequence[ServerTool]:
    """Return those of a server's tools that the tool list admits: all, or the read-only ones."""
    return tools if allowed.has_all_tools_of_server(server) else [tool for tool in tools if tool.read_only]


def short_description(tool: ToolSpec) -> str:
    """Return the start of a tool's description, which is all that a worker gets until it asks."""
    return wording.opening(tool.description, _OPENING_CHARACTERS)


def _listed_description(tool: ToolSpec, context: ToolContext) -> str:
    return short_description(tool) if context.run.assignment else wording.one_line(tool.description, 300)


def _to_output(answer: McpResult) -> Output:
    text = answer.text or ("[An image.]" if answer.images else "[No content.]")
    if answer.is_error:
        return Output("", CallStatus.ERROR, error=text, images=answer.images, files=answer.files)
    return Output(text, images=answer.images, files=answer.files)


def _schema_as_json(tool: ToolSpec) -> str:
    return json.dumps(tool.input_schema, ensure_ascii=False)


def _check_arguments(tool: ToolSpec, arguments: dict[str, Any]) -> None:
    """Raise if the arguments break the schema, to spare the user approving a call that would fail."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    try:
        kind = validators.validator_for(tool.input_schema, default=Draft202012Validator)
        # Patterns are left to the server: a slow one would hold up every thread of ours.
        kind = validators.extend(kind, {"pattern": lambda *_: None})  # type: ignore[no-untyped-call]
        # An empty registry: a schema must not make us fetch its references.
        faults = list(kind(tool.input_schema, registry=Registry()).iter_errors(arguments))
    except Exception:  # noqa: BLE001 - if the schema itself is broken, the server is the judge
        return
    if faults := [fault for fault in faults if fault.validator != "oneOf"]:
        causes = describe_faults(faults)
        raise UserError(f"`args` does not fit {tool.name}: {causes}. Its schema: {_schema_as_json(tool)}")

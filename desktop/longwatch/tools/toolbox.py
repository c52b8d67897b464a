"""The tools, and which of them a run is offered."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from longwatch.core.limits import DIRECT_TOOLS
from longwatch.core.messages import ToolCall, ToolSpec
from longwatch.core.servers import direct_prefix
from longwatch.core.tool_lists import ToolList
from longwatch.library.library import Library
from longwatch.mcp.server import Server
from longwatch.mcp.servers import Servers
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.tools import mcp_bridge
from longwatch.tools.ask_user import AskUser
from longwatch.tools.change import Edit, Write
from longwatch.tools.fetch import Fetch
from longwatch.tools.read import Read
from longwatch.tools.request_restart import RequestRestart, Restarter
from longwatch.tools.search import Find, Grep
from longwatch.tools.shell import Shell
from longwatch.tools.skill import LoadSkill
from longwatch.tools.tool import Arguments, Tool


class Toolbox:
    def __init__(
        self, sandboxes: Sandboxes, shell: Shell, restarter: Restarter, servers: Servers, library: Library
    ) -> None:
        self._sandboxes = sandboxes
        self._skill = LoadSkill(library)
        self._background = shell.background
        self._servers = servers
        self._own: list[Tool[Any]] = [
            Read(),
            Write(),
            Edit(),
            shell,
            Grep(),
            Find(),
            Fetch(),
            AskUser(),
            RequestRestart(restarter),
        ]
        self._bridge: list[Tool[Any]] = [
            mcp_bridge.Search(servers),
            mcp_bridge.ListTools(servers),
            mcp_bridge.Describe(servers),
            mcp_bridge.Call(servers),
        ]
        self._resources: list[Tool[Any]] = [
            mcp_bridge.ListResources(servers),
            mcp_bridge.ReadResource(servers),
        ]
        self._built_in = {
            tool.name: tool for tool in (*self._own, *self._bridge, *self._resources, shell.background)
        }
        self.added: dict[str, Tool[Any]] = {self._skill.name: self._skill}
        """The tools that come and go."""

    def take(self, from_plugins: Mapping[str, Tool[Any]]) -> None:
        self.added = {self._skill.name: self._skill, **from_plugins}

    def find(self, name: str) -> Tool[Any] | None:
        return self._built_in.get(name) or self.added.get(name)

    async def ready_servers(self, allowed: ToolList, folder: Path) -> list[Server]:
        await self._servers.ready(
            [each for each in self._servers.serving(folder) if allowed.has_server(each.name)]
        )
        return self._usable(allowed, folder)

    def offered(
        self, allowed: ToolList, folder: Path, *, has_skills: bool = False, has_background: bool = False
    ) -> list[ToolSpec]:
        servers = self._usable(allowed, folder)
        direct = [spec for server in servers for spec in server.catalogue.direct]
        tools = [tool for tool in (*self._own, *self.added.values()) if allowed.has_tool(tool.name)]
        tools = [tool for tool in tools if has_skills or tool is not self._skill]
        if not self._sandboxes.confines:
            tools = [tool for tool in tools if not isinstance(tool, RequestRestart)]
        if has_background and allowed.has_tool(Shell.name):
            tools.append(self._background)
        if len(direct) > DIRECT_TOOLS or any(server.config.expose == "search" for server in servers):
            tools += self._bridge
        if any(server.state.has_resources for server in servers):
            tools += self._resources
        return [tool.spec for tool in tools] + direct[:DIRECT_TOOLS]

    def bridged(self, call: ToolCall) -> ToolCall:
        """A call of `server__tool` as the `mcp_call` that it means, so that the gate has one way for both."""
        named = [
            server.name for server in self._servers.all if call.name.startswith(direct_prefix(server.name))
        ]
        if not named:
            return call
        arguments = {"server": max(named, key=len), "tool": call.name, "args": call.arguments}
        return call.but(name=mcp_bridge.Call.name, arguments=json.dumps(arguments))

    def permits(self, allowed: ToolList, tool: Tool[Any], arguments: Arguments) -> bool:
        if isinstance(arguments, mcp_bridge.ServerArguments):
            return allowed.has_server(arguments.server)
        if isinstance(tool, mcp_bridge.Search):
            return any(allowed.has_server(server.name) for server in self._servers.all)
        return allowed.has_tool(Shell.name if tool is self._background else tool.listed_as or tool.name)

    def _usable(self, allowed: ToolList, folder: Path) -> list[Server]:
        servers = (server for server in self._servers.serving(folder) if allowed.has_server(server.name))
        return [server for server in servers if server.state.status in ("connected", "connecting")]

"""The tools, and which of them a run is offered."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from longwatch.core.limits import DIRECT_TOOLS
from longwatch.core.messages import ToolCall, ToolSpec
from longwatch.core.servers import direct_prefix
from longwatch.core.tool_lists import ToolList
from longwatch.library.library import Library
from longwatch.mcp.server import Server
from longwatch.mcp.servers import Servers
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.runs import Runs
from longwatch.tools import crew, mcp_bridge
from longwatch.tools.ask_user import AskUser
from longwatch.tools.change import Edit, Write
from longwatch.tools.fetch import Fetch
from longwatch.tools.read import Read
from longwatch.tools.request_restart import RequestRestart, Restarter
from longwatch.tools.search import Find, Grep
from longwatch.tools.shell import Shell
from longwatch.tools.skill import LoadSkill
from longwatch.tools.submit_result import SubmitResult
from longwatch.tools.tool import Arguments, Tool


class Standing(NamedTuple):
    """What decides, beside its list, which tools are of use to a run."""

    has_skills: bool
    has_background: bool
    has_workers: bool
    is_worker: bool


class Toolbox:
    def __init__(
        self,
        sandboxes: Sandboxes,
        shell: Shell,
        restarter: Restarter,
        servers: Servers,
        library: Library,
        runs: Runs,
        crews: crew.Crews,
        mail: crew.Mail,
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
            crew.SpawnAgent(crews, library),
            SubmitResult(runs),
        ]
        self._irc = crew.Irc(mail)
        self._for_parents: list[Tool[Any]] = [crew.AgentOutput(crews), crew.CancelAgent(crews)]
        self._describe = mcp_bridge.Describe(servers)
        self._bridge: list[Tool[Any]] = [
            mcp_bridge.Search(servers),
            mcp_bridge.ListTools(servers),
            self._describe,
            mcp_bridge.Call(servers, sandboxes),
        ]
        self._resources: list[Tool[Any]] = [
            mcp_bridge.ListResources(servers),
            mcp_bridge.ReadResource(servers),
        ]
        others = (*self._bridge, *self._resources, *self._for_parents, self._irc, self._background)
        self._built_in = {tool.name: tool for tool in (*self._own, *others)}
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

    def offered(self, allowed: ToolList, folder: Path, standing: Standing) -> list[ToolSpec]:
        servers = self._usable(allowed, folder)
        direct = [
            ToolSpec(
                name=tool.name,
                description=mcp_bridge.opening(tool) if standing.is_worker else tool.description,
                input_schema=tool.input_schema,
            )
            for server in servers
            for tool in mcp_bridge.usable(server.name, server.catalogue.direct, allowed)
        ]
        tools = [*self._own, *self.added.values()]
        tools += [self._background] * standing.has_background + self._for_parents * standing.has_workers
        tools += [self._irc] * (standing.has_workers or standing.is_worker)
        tools = [tool for tool in tools if allowed.has_tool(tool.name)]
        tools = [tool for tool in tools if standing.has_skills or tool is not self._skill]
        if not self._sandboxes.confines:
            tools = [tool for tool in tools if not isinstance(tool, RequestRestart)]
        if len(direct) > DIRECT_TOOLS or any(server.config.expose == "search" for server in servers):
            tools += self._bridge
        elif direct and standing.is_worker:
            tools.append(self._describe)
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
        return allowed.has_tool(tool.listed_as or tool.name)

    def _usable(self, allowed: ToolList, folder: Path) -> list[Server]:
        servers = (server for server in self._servers.serving(folder) if allowed.has_server(server.name))
        return [server for server in servers if server.state.status in ("connected", "connecting")]

"""All configured servers, kept in step with the config."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Final

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.mcp_servers import ServerState
from longwatch.core.tool_lists import ToolList
from longwatch.mcp.launcher import sandbox_folder
from longwatch.mcp.oauth_tokens import TokenStore
from longwatch.mcp.server import ManagedServer
from longwatch.mcp.surroundings import Surroundings

_PATIENCE_SECONDS: Final = 5


class Servers:
    def __init__(
        self, surroundings: Surroundings, on_change: Callable[[tuple[ServerState, ...]], None]
    ) -> None:
        self.surroundings = surroundings
        self._on_change = on_change
        self._servers: dict[str, ManagedServer] = {}
        self._removed: dict[str, ManagedServer] = {}
        """One that comes back takes up its old place, so that it waits for its old process to go."""
        self._announcing = False

    @property
    def states(self) -> tuple[ServerState, ...]:
        return tuple(server.state for server in self._servers.values())

    @property
    def all(self) -> list[ManagedServer]:
        """In an order that keeps the system prompt stable."""
        return [server for _, server in sorted(self._servers.items())]

    def serving(self, folder: Path | None) -> list[ManagedServer]:
        return [server for server in self.all if server.serves(folder)]

    def usable(self, allowed: ToolList, folder: Path) -> list[ManagedServer]:
        """Return the servers that a run with this tool list can call in that folder."""
        servers = (server for server in self.serving(folder) if allowed.has_server(server.name))
        return [server for server in servers if server.state.status in ("connected", "connecting")]

    def get(self, name: str) -> ManagedServer:
        return _among(self._servers, name)

    def get_in(self, folder: Path, name: str) -> ManagedServer:
        return _among({server.name: server for server in self.serving(folder)}, name)

    def configure(self, wanted: Mapping[str, McpServer]) -> None:
        """Start, stop and change servers. One whose config is the same is left alone."""
        for name in self._servers.keys() - wanted.keys():
            server = self._removed[name] = self._servers.pop(name)
            server.configure(server.config.but(enabled=False))
        for name, config in wanted.items():
            if known := self._servers.pop(name, None) or self._removed.pop(name, None):
                known.configure(config)
            self._servers[name] = known or ManagedServer(name, config, self.surroundings, self._changed)
        self._changed()

    def restart(self, name: str) -> None:
        self.surroundings.login_shell.forget()
        self.get(name).restart()

    def restart_confined_in(self, folder: Path) -> None:
        """Its sandbox has changed."""
        for server in self.all:
            if (
                server.config.sandbox
                and sandbox_folder(server.config, self.surroundings.sandboxes.paths) == folder
            ):
                server.restart()

    async def sign_out(self, name: str) -> None:
        server = self.get(name)
        had_tokens = server.sign_in is not None and await server.sign_in.revoke()
        await TokenStore(name, self.surroundings).wipe()
        if had_tokens:
            server.restart()

    async def settled(self) -> None:
        """Wait until each has connected or failed."""
        for server in self.all:
            await server.settled()

    async def ready_for(self, allowed: ToolList, folder: Path) -> list[ManagedServer]:
        """Return the usable servers for a turn. A slow one is waited for if its tools are in the request."""
        servers = [each for each in self.serving(folder) if allowed.has_server(each.name)]
        for server in servers:
            server.revive()
        for server in servers:
            await server.settled(None if server.config.expose == "direct" else _PATIENCE_SECONDS)
        return self.usable(allowed, folder)

    async def close(self) -> None:
        self.configure({})
        await asyncio.gather(*(server.left() for server in self._removed.values()))

    def _changed(self) -> None:
        if not self._announcing:
            self._announcing = True
            asyncio.get_running_loop().call_soon(self._announce)

    def _announce(self) -> None:
        self._announcing = False
        self._on_change(self.states)


def _among(servers: Mapping[str, ManagedServer], name: str) -> ManagedServer:
    if name in servers:
        return servers[name]
    known = f"There are: {', '.join(servers)}." if servers else "None is set up."
    raise UserError(f"There is no MCP server {name}.{did_you_mean(name, servers)} {known}")

"""All configured servers, kept in step with the config."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.mcp_servers import ServerState
from longwatch.core.tool_lists import ToolList
from longwatch.mcp.launcher import ServerLauncher
from longwatch.mcp.requester import Requester
from longwatch.mcp.server import ManagedServer
from longwatch.system.keys import KeyChain
from longwatch.system.login_shell import LoginShell

_PATIENCE_SECONDS: Final = 5


@dataclass(eq=False, repr=False)
class Servers:
    _launcher: ServerLauncher
    _login_shell: LoginShell
    _keys: KeyChain
    _token_folder: Path
    _default_requester: Requester
    _on_change: Callable[[tuple[ServerState, ...]], None]

    def __post_init__(self) -> None:
        self._servers: dict[str, ManagedServer] = {}
        self._removed: dict[str, ManagedServer] = {}
        """Kept so that a server which is added again waits for its old process to end."""
        self._announcing = False

    @property
    def states(self) -> tuple[ServerState, ...]:
        return tuple(server.state for server in self._servers.values())

    @property
    def all(self) -> list[ManagedServer]:
        """Every server, sorted so that the system prompt stays stable."""
        return [server for _, server in sorted(self._servers.items())]

    def in_folder(self, folder: Path | None) -> list[ManagedServer]:
        return [server for server in self.all if server.is_available_in(folder)]

    def usable(self, allowed: ToolList, folder: Path) -> list[ManagedServer]:
        """Return the servers that a run with this tool list can call in that folder."""
        servers = (server for server in self.in_folder(folder) if allowed.has_server(server.name))
        return [server for server in servers if server.state.status in ("connected", "connecting")]

    def get(self, name: str) -> ManagedServer:
        return _find_server(self._servers, name)

    def get_in_folder(self, folder: Path, name: str) -> ManagedServer:
        return _find_server({server.name: server for server in self.in_folder(folder)}, name)

    def configure(self, wanted: Mapping[str, McpServer]) -> None:
        """Start, stop and change servers. One whose config is the same is left alone."""
        for name in self._servers.keys() - wanted.keys():
            server = self._removed[name] = self._servers.pop(name)
            server.configure(server.config.but(enabled=False))
        for name, config in wanted.items():
            if known := self._servers.pop(name, None) or self._removed.pop(name, None):
                known.configure(config)
            self._servers[name] = known or self._new_server(name, config)
        self._schedule_announcement()

    def restart(self, name: str) -> None:
        """Restart a server, with the login shell's variables read afresh."""
        self._login_shell.clear_cache()
        self.get(name).restart()

    def restart_confined_in(self, folder: Path) -> None:
        """Restart the servers that run in this folder's sandbox, after it has changed."""
        for server in self.all:
            if self._launcher.uses_sandbox_of(server.config, folder):
                server.restart()

    async def wait_while_connecting(self) -> None:
        for server in self.all:
            await server.wait_while_connecting()

    async def ready_for_turn(self, allowed: ToolList, folder: Path) -> list[ManagedServer]:
        """Retry and await the servers, and return the usable ones. Only direct ones are awaited for long."""
        servers = [each for each in self.in_folder(folder) if allowed.has_server(each.name)]
        for server in servers:
            server.retry_if_unreachable()
        for server in servers:
            is_direct = server.config.expose == "direct"
            await server.wait_while_connecting(None if is_direct else _PATIENCE_SECONDS)
        return self.usable(allowed, folder)

    async def close(self) -> None:
        self.configure({})
        await asyncio.gather(*(server.wait_for_old_processes() for server in self._removed.values()))

    def _new_server(self, name: str, config: McpServer) -> ManagedServer:
        shared = self._launcher, self._login_shell, self._keys, self._token_folder, self._default_requester
        return ManagedServer(name, config, *shared, self._schedule_announcement)

    def _schedule_announcement(self) -> None:
        if not self._announcing:
            self._announcing = True
            asyncio.get_running_loop().call_soon(self._announce_states)

    def _announce_states(self) -> None:
        self._announcing = False
        self._on_change(self.states)


def _find_server(servers: Mapping[str, ManagedServer], name: str) -> ManagedServer:
    if name in servers:
        return servers[name]
    known = f"There are: {', '.join(servers)}." if servers else "None is set up."
    raise UserError(f"There is no MCP server {name}.{did_you_mean(name, servers)} {known}")

"""Checks of the MCP servers."""

from collections.abc import Iterator
from functools import partial

from longwatch.core.errors import UserError
from longwatch.mcp.server import Server
from longwatch.mcp.servers import Servers
from longwatch.runtime.kernel.checks import SECONDS, Check, Finding, Remedy


class ServerChecks:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    def checks(self) -> Iterator[Check]:
        servers = [server for server in self._servers.all if server.config.enabled]
        if not servers:
            yield Check("servers", "the servers", _none)
        for server in servers:
            yield Check("servers", f"the server {server.name}", partial(self._server, server), 3 * SECONDS)

    async def _server(self, server: Server) -> Finding:
        await server.settled(patience=2 * SECONDS)
        state = server.state
        if state.status == "connected":
            return Finding("ok", f"{state.name} is connected, with {state.remark}.")
        if state.status != "failed":
            return Finding("warning", f"{state.name} is still connecting. {state.error or ''}", state.fix)
        needs_the_user = state.problem in ("needs_sign_in", "needs_value", "keyring_locked")
        remedy = None if needs_the_user else Remedy("Restart", partial(self._restart, server))
        return Finding("error", f"{state.name} failed: {state.error}", state.fix, remedy)

    async def _restart(self, server: Server) -> str:
        self._servers.restart(server.name)
        await server.settled()
        if server.state.status != "connected":
            raise UserError(f"{server.name} was restarted, and failed again.")
        return f"{server.name} was restarted, and is connected."


async def _none() -> Finding:
    return Finding("ok", "No MCP server is switched on.")

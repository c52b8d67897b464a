"""The doctor's checks of the MCP servers."""

from collections.abc import Iterator
from functools import partial

from longwatch.core.errors import UserError
from longwatch.mcp.server import ManagedServer
from longwatch.mcp.servers import Servers
from longwatch.runtime.kernel.checks import SECONDS, CheckResult, DoctorCheck, Remedy


class ServerChecks:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    def checks(self) -> Iterator[DoctorCheck]:
        servers = [server for server in self._servers.all if server.config.enabled]
        if not servers:
            yield DoctorCheck("servers", "the servers", _no_servers)
        for server in servers:
            yield DoctorCheck(
                "servers", f"the server {server.name}", partial(self._check_server, server), 3 * SECONDS
            )

    async def _check_server(self, server: ManagedServer) -> CheckResult:
        await server.wait_while_connecting(patience=2 * SECONDS)
        state = server.state
        if state.status == "connected":
            return CheckResult("ok", f"{state.name} is connected, with {state.remark}.")
        if state.status != "failed":
            return CheckResult("warning", f"{state.name} is still connecting. {state.error or ''}", state.fix)
        needs_the_user = state.problem in ("needs_sign_in", "needs_value", "keyring_locked")
        remedy = None if needs_the_user else Remedy("Restart", partial(self._restart, server))
        return CheckResult("error", f"{state.name} failed: {state.error}", state.fix, remedy)

    async def _restart(self, server: ManagedServer) -> str:
        self._servers.restart(server.name)
        await server.wait_while_connecting()
        if server.state.status != "connected":
            raise UserError(f"{server.name} was restarted, and failed again.")
        return f"{server.name} was restarted, and is connected."


async def _no_servers() -> CheckResult:
    return CheckResult("ok", "No MCP server is switched on.")

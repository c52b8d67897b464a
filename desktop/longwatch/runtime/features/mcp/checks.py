"""The doctor's checks of the MCP servers."""

from collections.abc import Iterator
from functools import partial

from longwatch.core.errors import UserError
from longwatch.mcp.server import ManagedServer
from longwatch.mcp.servers import Servers
from longwatch.runtime.kernel.doctor_types import SECONDS, CheckResult, DoctorCheck, Remedy


def server_checks(servers: Servers) -> Iterator[DoctorCheck]:
    enabled = [server for server in servers.all if server.config.enabled]
    if not enabled:
        yield DoctorCheck("servers", "the servers", _report_no_servers)
    for server in enabled:
        look = partial(_check_server, servers, server)
        yield DoctorCheck("servers", f"the server {server.name}", look, 3 * SECONDS)


async def _check_server(servers: Servers, server: ManagedServer) -> CheckResult:
    await server.wait_while_connecting(patience=2 * SECONDS)
    state = server.state
    if state.status == "connected":
        return CheckResult("ok", f"{state.name} is connected, with {state.remark}.")
    if state.status != "failed":
        return CheckResult("warning", f"{state.name} is still connecting. {state.error or ''}", state.fix)
    needs_the_user = state.problem in ("needs_sign_in", "needs_value", "keyring_locked")
    remedy = None if needs_the_user else Remedy("Restart", partial(_restart_and_verify, servers, server))
    return CheckResult("error", f"{state.name} failed: {state.error}", state.fix, remedy)


async def _restart_and_verify(servers: Servers, server: ManagedServer) -> str:
    servers.restart(server.name)
    await server.wait_while_connecting()
    if server.state.status != "connected":
        raise UserError(f"{server.name} was restarted, and failed again.")
    return f"{server.name} was restarted, and is connected."


async def _report_no_servers() -> CheckResult:
    return CheckResult("ok", "No MCP server is switched on.")

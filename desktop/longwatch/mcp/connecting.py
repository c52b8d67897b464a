"""Connecting by whichever transport a server has. Every error leaves here as a ServerFailure."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from longwatch.core.config import McpServer
from longwatch.mcp import failures
from longwatch.mcp.failures import ServerFailure
from longwatch.mcp.launcher import ServerLauncher, exit_failure
from longwatch.mcp.log_buffer import LogBuffer
from longwatch.mcp.requester import Requester
from longwatch.mcp.results import ServerListing
from longwatch.system.keys import KeyChain
from longwatch.system.lazy_import import load_module

if TYPE_CHECKING:
    from longwatch.mcp.oauth_sign_in import OAuthSignIn
    from longwatch.mcp.session import McpSession


class _ExitedOnProbe(Exception):
    """The server exited before it answered `server/discover`."""


@dataclass(frozen=True)
class ConnectionAttempt:
    """One try at connecting to a server, and the connection for as long as it lasts."""

    name: str
    config: McpServer
    """The config, with its variables filled in."""
    default_requester: Requester
    """Gets the server's questions that belong to no request."""
    log: LogBuffer
    serve: Callable[["McpSession", ServerListing], Awaitable[None]]
    """Runs for as long as the session is open."""

    async def connect_stdio(self, launcher: ServerLauncher) -> NoReturn:
        """Start the server's command and serve its session. It ends only by raising."""
        with contextlib.suppress(_ExitedOnProbe):  # Some old servers exit on the newer greeting.
            await self._launch_and_serve(launcher, probe=True)
        await self._launch_and_serve(launcher, probe=False)

    async def connect_http(self, sign_in: "OAuthSignIn | None", keys: KeyChain) -> NoReturn:
        """Connect over the first HTTP transport that works and serve the session. It ends only by raising."""
        await load_module("longwatch.mcp.session", "longwatch.mcp.http_transport")
        from longwatch.mcp.http_transport import HttpTransport, transports_for
        from longwatch.mcp.session import run_session

        refusals: list[ServerFailure] = []
        for transport in transports_for(self.config):
            http = HttpTransport(self, transport, sign_in, keys)
            try:
                await run_session(self, http, probe=transport == "http")
            except Exception as error:  # noqa: BLE001 - the SDK raises whatever the server's nonsense leads to
                failure = await http.explain_connect_error(failures.first_leaf_error(error))
                if not http.may_need_other_transport:
                    raise failure from None
                refusals.append(failure)
            else:
                raise ServerFailure(
                    "unreachable", "The connection was lost.", "Check that the server is running."
                )
        raise refusals[0]

    async def _launch_and_serve(self, launcher: ServerLauncher, *, probe: bool) -> NoReturn:
        async with launcher.run(self.config, self.log) as process:
            await load_module("longwatch.mcp.session", "longwatch.mcp.stdio_transport")
            from longwatch.mcp.session import run_session
            from longwatch.mcp.stdio_transport import StdioTransport

            stdio = StdioTransport(process, self.log)
            try:
                await run_session(self, stdio, probe=probe)
            except Exception as error:  # noqa: BLE001 - as above
                if isinstance(cause := failures.first_leaf_error(error), ServerFailure):
                    raise cause from None
                if not stdio.ended:
                    raise failures.not_connected(cause) from None
                if probe and not stdio.has_answered:
                    raise _ExitedOnProbe from None
            raise stdio.failure or await exit_failure(process)

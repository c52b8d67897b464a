"""Connecting by whichever transport a server has. Whatever goes wrong leaves here as a Failure."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from longwatch.core.config import McpServer
from longwatch.mcp import failures
from longwatch.mcp.failures import ServerFailure
from longwatch.mcp.launcher import running, why_silent
from longwatch.mcp.log_buffer import LogBuffer
from longwatch.mcp.results import ServerListing
from longwatch.mcp.surroundings import Surroundings
from longwatch.system.lazy_import import load_module

if TYPE_CHECKING:
    from longwatch.mcp.oauth_sign_in import OAuthSignIn
    from longwatch.mcp.session import McpSession


class _LeftUngreeted(Exception):
    pass


@dataclass(frozen=True)
class ConnectionAttempt:
    """One try at connecting to a server, and the connection for as long as it lasts."""

    name: str
    config: McpServer
    """With its variables filled in."""
    surroundings: Surroundings
    log: LogBuffer
    serve: Callable[["McpSession", ServerListing], Awaitable[None]]
    """Runs for as long as the session is open."""

    async def by_command(self) -> NoReturn:
        with contextlib.suppress(_LeftUngreeted):  # Some old servers exit on the newer greeting.
            await self._by_command(probe=True)
        await self._by_command(probe=False)

    async def by_address(self, sign_in: "OAuthSignIn | None") -> NoReturn:
        await load_module("longwatch.mcp.session", "longwatch.mcp.http_transport")
        from longwatch.mcp.http_transport import HttpTransport, transports_for
        from longwatch.mcp.session import converse

        refusals: list[ServerFailure] = []
        for transport in transports_for(self.config):
            remote = HttpTransport(self, transport, sign_in)
            try:
                await converse(self, remote, probe=transport == "http")
            except Exception as error:  # noqa: BLE001 - the SDK raises whatever the server's nonsense leads to
                failure = await remote.explain(failures.innermost(error))
                if not remote.may_speak_otherwise:
                    raise failure from None
                refusals.append(failure)
            else:
                raise ServerFailure(
                    "unreachable", "The connection was lost.", "Check that the server is running."
                )
        raise refusals[0]

    async def _by_command(self, *, probe: bool) -> NoReturn:
        async with running(self.config, self.surroundings, self.log) as process:
            await load_module("longwatch.mcp.session", "longwatch.mcp.stdio_transport")
            from longwatch.mcp.session import converse
            from longwatch.mcp.stdio_transport import StdioTransport

            pipes = StdioTransport(process, self.log)
            try:
                await converse(self, pipes, probe=probe)
            except Exception as error:  # noqa: BLE001 - as above
                if isinstance(cause := failures.innermost(error), ServerFailure):
                    raise cause from None
                if not pipes.ended:
                    raise failures.not_connected(cause) from None
                if probe and not pipes.heard:
                    raise _LeftUngreeted from None
            raise pipes.failure or await why_silent(process)

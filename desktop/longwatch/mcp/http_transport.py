"""The transports for a server that has an address: streamable HTTP, and the older SSE."""

import contextlib
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Final
from urllib.parse import urlsplit

import httpx2
from mcp import MCPError
from mcp.client.oauth import Challenge, OAuthError, OAuthUnavailableError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from pydantic_core import from_json

from longwatch.core.config import McpServer
from longwatch.core.limits import SERVER_MESSAGE_BYTES
from longwatch.core.mcp_servers import Transport
from longwatch.mcp import failures
from longwatch.mcp.connecting import ConnectionAttempt
from longwatch.mcp.failures import ServerFailure
from longwatch.mcp.http_client import DENIALS, WebClient, network_failure, response_failure
from longwatch.mcp.inflight import CURRENT
from longwatch.mcp.oauth_sign_in import OAuthSignIn, explain_oauth_error
from longwatch.mcp.results import NoAnswer, NotTaken, ServerError, SignInNeeded
from longwatch.mcp.transport import ClientTransport, TransportStreams
from longwatch.system.keys import KeyChain

_GOODBYE_SECONDS: Final = 1
_OTHER_TRANSPORT: Final = frozenset({400, 404, 405, 406, 415})
_NETWORK_FAULTS: Final = httpx2.NetworkError, httpx2.ProtocolError, httpx2.ProxyError, httpx2.TimeoutException
_STAND_INS: Final = frozenset({"Not Found", "Server returned an error response", "Session terminated"})
"""The messages that the SDK makes up when a server gave only a status."""


def transports_for(config: McpServer) -> tuple[Transport, ...]:
    if config.transport != "auto":
        return (config.transport,)
    seems_sse = urlsplit(config.url or "").path.rstrip("/").endswith("/sse")
    return ("sse", "http") if seems_sse else ("http", "sse")


class HttpTransport(ClientTransport):
    def __init__(
        self, attempt: ConnectionAttempt, transport: Transport, sign_in: OAuthSignIn | None, keys: KeyChain
    ) -> None:
        super().__init__(transport)
        self._attempt = attempt
        self._keys = keys
        self._url = attempt.config.url or ""
        self._sign_in = None if urlsplit(self._url).username else sign_in
        self._response: httpx2.Response | None = None
        """The response to the latest request that the connection depends on."""

    @property
    def may_need_other_transport(self) -> bool:
        return self._response is not None and self._response.status_code in _OTHER_TRANSPORT

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[TransportStreams]:
        if self.transport == "sse":
            async with sse_client(
                self._url,
                httpx_client_factory=lambda headers=None, timeout=None, auth=None: self._make_client(),
                max_sse_event_size=SERVER_MESSAGE_BYTES,
            ) as streams:
                yield streams
            return
        async with (
            self._make_client() as client,
            streamable_http_client(
                self._url,
                http_client=client,
                max_sse_event_size=SERVER_MESSAGE_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    async def explain_connect_error(self, error: BaseException) -> ServerFailure:
        if isinstance(error, ServerFailure):
            return error
        if isinstance(error, OAuthError) and (failure := await self._explain_auth_error(error)):
            return failure
        if isinstance(error.__cause__ if isinstance(error, MCPError) else error, _NETWORK_FAULTS):
            return network_failure(self._url, error)
        failure = response_failure(self._response, _server_error_text(error))
        return failure or failures.not_connected(error)

    async def explain_request_error(
        self, error: Exception, response: httpx2.Response | None
    ) -> ServerError | None:
        """Return why a request failed, if HTTP tells. A lost connection or session is marked closed."""
        if isinstance(error, OAuthError) and (failure := await self._explain_auth_error(error)):
            if failure.problem == "needs_sign_in":
                return SignInNeeded(f"The server {self._attempt.name} needs a sign-in.")
            return ServerError(f"{failure.cause} {failure.fix}")
        never_sent = not response and isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
        if never_sent or (response and self._is_session_lost(response, error)):
            self.closed.set()
            return NotTaken("The connection to the server was lost before it took the request.")
        failure = response_failure(response, _server_error_text(error))
        if not (response and failure) or response.is_success:
            return None
        if response.is_server_error:
            return NoAnswer(failure.cause)  # A proxy may send a 5xx while the server is still working.
        if _server_error_text(error) and response.status_code not in DENIALS:
            return None
        return ServerError(f"{failure.cause} {failure.fix}")

    async def _explain_auth_error(self, error: OAuthError) -> ServerFailure | None:
        """Explain an OAuth error. None if what was refused is a token in the configured headers."""
        if self._sign_in is None or await self._sign_in.is_about_header_key(error):
            return None
        if await self._sign_in.keep_challenge_if_fixable(error):
            return failures.needs_sign_in(self._attempt.name)
        if isinstance(error, OAuthUnavailableError):
            return ServerFailure("unreachable", explain_oauth_error(error), "Try again in a while.")
        return ServerFailure("other", explain_oauth_error(error), "Check your access, then sign in again.")

    def _is_session_lost(self, response: httpx2.Response, error: Exception) -> bool:
        """Return whether the server forgot our session. The protocol says 404, but many send a bare 400."""
        status, message = response.status_code, _server_error_text(error).lower()
        return (self.transport == "sse" or MCP_SESSION_ID in response.request.headers) and (
            status == HTTPStatus.NOT_FOUND
            or (status == HTTPStatus.BAD_REQUEST and (not message or "session" in message))
        )

    def _make_client(self) -> httpx2.AsyncClient:
        config = self._attempt.config
        client = WebClient(
            self._close_if_sse,
            auth=self._sign_in and self._sign_in.auth,
            timeout=httpx2.Timeout(config.connect_timeout, read=None),
            event_hooks={"request": [self._on_request], "response": [self._on_response]},
        )
        for name, value in config.headers.items():
            if not ((line := name + value.strip()).isascii() and line.isprintable()):
                raise ServerFailure(
                    "other", f"Its header {name} is not one line of ASCII.", "Copy its value again."
                )
            client.headers[name.strip()] = value.strip()
        return client

    async def _on_request(self, request: httpx2.Request) -> None:
        """Have the token masked, limit the wait for a DELETE, and forget the request's last response."""
        self._keys.conceal(request.headers.get("Authorization", "").rpartition(" ")[2])
        if request.method == "DELETE":
            request.extensions["timeout"] = httpx2.Timeout(_GOODBYE_SECONDS).as_dict()
        await _attach_response(request, None)  # It may be the second try, with a new token.

    async def _on_response(self, response: httpx2.Response) -> None:
        """Keep the response, since the SDK does not pass it on. An error closes an SSE connection."""
        if response.request.method != "POST" and self.transport != "sse":
            return
        self._response = response
        await _attach_response(response.request, response)
        if response.is_error and not (self._sign_in and Challenge.from_response(response, self._url)):
            self._close_if_sse()

    def _close_if_sse(self) -> None:
        """Close an SSE connection after a failed request: the SDK silently sends nothing more over it."""
        if self.transport == "sse":
            self.closed.set()


async def _attach_response(request: httpx2.Request, response: httpx2.Response | None) -> None:
    """Give the current request its response. Our answers to the server's own questions do not count."""
    if inflight := CURRENT.get():
        with contextlib.suppress(ValueError):
            match from_json(await request.aread()):
                case {"method": _, "id": _}:
                    inflight.response = response


def _server_error_text(error: BaseException) -> str:
    is_own = isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)
    return failures.describe_error(error) if is_own and str(error) not in _STAND_INS else ""

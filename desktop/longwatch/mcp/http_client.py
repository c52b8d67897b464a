"""The HTTP client for servers and their sign-ins, and explanations of its failures."""

import functools
import ssl
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, Final

import httpx2

from longwatch import __version__
from longwatch.mcp import failures
from longwatch.mcp.failures import ServerFailure
from longwatch.system.http import Transport

DENIALS: Final[Mapping[int, str]] = {
    HTTPStatus.UNAUTHORIZED: "Check the token in its headers, and that it has not expired.",
    HTTPStatus.FORBIDDEN: "Check that your account or token is allowed to use it.",
}
_CHECK_URL: Final = "Check its url. Most end in /mcp or /sse."


class WebClient(httpx2.AsyncClient):
    def __init__(self, on_no_response: Callable[[], None] = lambda: None, **options: Any) -> None:
        headers = {"User-Agent": f"Longwatch/{__version__}"}
        super().__init__(transport=Transport(_certificates()), headers=headers, **options)
        self._on_no_response = on_no_response

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Send the request, and call `on_no_response` if it fails on the network."""
        try:
            return await super().send(request, **options)
        except httpx2.RequestError:
            self._on_no_response()
            raise


@functools.cache
def _certificates() -> ssl.SSLContext:
    """Load the certificates once. That blocks for 40 ms, and the SDK makes a client for each sign-in step."""
    return httpx2.create_ssl_context()


def network_failure(url: str, error: BaseException) -> ServerFailure:
    place = httpx2.URL(url).netloc.decode()
    while not isinstance(error, ssl.SSLError) and (deeper := error.__cause__ or error.__context__):
        error = failures.first_leaf_error(deeper)
    if isinstance(error, ssl.SSLCertVerificationError):
        return ServerFailure(
            "other",
            f"The certificate of {place} is not trusted: {error.verify_message.rstrip('.')}.",
            "If you trust its issuer, add that to this system's certificates or name it in SSL_CERT_FILE. "
            "Then run `longwatch runtime restart`.",
        )
    if isinstance(error, ssl.SSLError):
        return ServerFailure(
            "unreachable",
            f"No secure connection to {place} could be made: {failures.describe_error(error)}.",
            "Check its url. A server on localhost may want http:// instead.",
        )
    cause = f"{place} cannot be reached: {failures.describe_error(error)}."
    if isinstance(error, ConnectionRefusedError):
        cause = f"Nothing answers at {place}."
    return ServerFailure("unreachable", cause, "Check its url, your network, and that the server is running.")


def response_failure(response: httpx2.Response | None, message: str) -> ServerFailure | None:
    """Explain what is wrong with a response's status and headers. `message` is the server's own."""
    if response is None:
        return None
    status = response.status_code
    if response.has_redirect_location:
        target = response.url.join(response.headers["Location"]).copy_with(userinfo=b"", query=None)
        return ServerFailure(
            "other", f"The server redirects to {target}.", "If you trust that, make that its url."
        )
    if not response.is_error:
        if response.headers.get("Content-Type", "").startswith("text/html"):
            return ServerFailure("other", "The server answered with a web page, not with MCP.", _CHECK_URL)
        return None
    head = f"The server answered with HTTP {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
    cause = f"{head}: {message}." if message else f"{head}."
    if status in DENIALS:
        return ServerFailure("other", cause, DENIALS[status])
    if response.is_server_error or status == HTTPStatus.TOO_MANY_REQUESTS:
        return ServerFailure("unreachable", cause, "Try again in a while.")
    return ServerFailure("other", cause, _CHECK_URL)

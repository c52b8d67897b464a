"""The results and errors of requests to a server, in our own types."""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic import JsonValue

from longwatch.core.errors import UserError
from longwatch.core.mcp_servers import ServerPrompt, ServerTool


class ResultFile(NamedTuple):
    """An image or a file, or with no content, a link to one."""

    content: bytes | None
    media_type: str
    name: str = "image"
    link: str | None = None
    server: str | None = None


class McpResult(NamedTuple):
    text: str
    """The result's text, with a line or the content for each of the files."""
    images: tuple[ResultFile, ...] = ()
    files: tuple[ResultFile, ...] = ()
    structured: JsonValue = None
    is_error: bool = False


@dataclass(frozen=True)
class ServerListing:
    about: str = ""
    product: str = ""
    revision: str | None = None
    tools: tuple[ServerTool, ...] = ()
    prompts: tuple[ServerPrompt, ...] = ()
    has_resources: bool = False


class ServerError(UserError):
    """A failed request. The message may hold anything the server said, so a model gets it masked and cut."""


class NotTaken(ServerError):
    """The server is known not to have acted on the request, so it may be sent again."""


class SignInNeeded(NotTaken):
    """The server refused the request until the user signs in."""


class Outdated(NotTaken):
    """The request was made from a schema that the server has changed since."""


class NoAnswer(ServerError):
    """The request was sent, so it may have taken effect, but no answer came."""

"""What comes of a request to a server, in our own types."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import JsonValue

from longwatch.core.errors import UserError
from longwatch.core.mcp_servers import ServerPrompt, ServerTool
from longwatch.core.record import JsonObject


class FileContent(NamedTuple):
    """An image or a file, or with no content, a link to one."""

    content: bytes | None
    media_type: str
    name: str = "image"
    link: str | None = None
    server: str | None = None


class McpResult(NamedTuple):
    text: str
    """It has a line, or the text, for each of the files."""
    images: tuple[FileContent, ...] = ()
    files: tuple[FileContent, ...] = ()
    structured: JsonValue = None
    is_error: bool = False


class InputNeeded(NamedTuple):
    """A server's way to break a request off until it is sent again with some answers."""

    opaque: JsonObject
    from_person: bool


class GivenInput(NamedTuple):
    """What goes back with a request that the server broke off."""

    responses: dict[str, Any] | None = None
    state: str | None = None


@dataclass(frozen=True)
class ServerListing:
    """What a server says of itself."""

    about: str = ""
    product: str = ""
    revision: str | None = None
    tools: tuple[ServerTool, ...] = ()
    prompts: tuple[ServerPrompt, ...] = ()
    has_resources: bool = False


class ServerError(UserError):
    """Its message may hold whatever the server said, so a model gets it masked and shortened."""


class NotTaken(ServerError):
    """The server is known not to have acted on the request, so it may be sent again."""


class SignInNeeded(NotTaken):
    pass


class Outdated(NotTaken):
    """It was made from a schema that the server has changed since."""


class NoAnswer(ServerError):
    """The request was sent, so it may have taken effect, but no answer came."""

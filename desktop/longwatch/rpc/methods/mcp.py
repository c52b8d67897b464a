"""The methods for MCP servers."""

from pydantic import Field, JsonValue

from longwatch.core.access import Level
from longwatch.core.config import McpServer, Name, Settings
from longwatch.core.mcp_imports import Source
from longwatch.core.mcp_servers import Resource, ServerPrompt, ServerState, ServerTool
from longwatch.core.record import JsonObject, Record
from longwatch.rpc.requests import Mutation, Request


class ListServers(Request[tuple[ServerState, ...]]):
    """List the MCP servers. With `settled`, wait until none is connecting."""

    method = "mcp.list"
    needs = Level.MEMBER
    settled: bool = False


class ListServerTools(Request[tuple[ServerTool, ...]]):
    """List a server's tools, also those that are switched off."""

    method = "mcp.tools"
    needs = Level.MEMBER
    server: str


class ListServerPrompts(Request[tuple[ServerPrompt, ...]]):
    """List a server's prompts."""

    method = "mcp.prompts"
    needs = Level.MEMBER
    server: str


class ListResources(Request[tuple[Resource, ...]]):
    """List a server's resources, and then its templates for resources."""

    method = "mcp.resources"
    needs = Level.MEMBER
    server: str


class InlineFile(Record):
    name: str
    media_type: str
    base64: str | None = None
    """None for a link, and for content over the size that was asked for."""
    link: str | None = None


class ServerAnswer(Record):
    text: str
    structured: JsonValue = None
    images: tuple[InlineFile, ...] = ()
    files: tuple[InlineFile, ...] = ()
    """Audio, links and embedded resources. `text` has a line or the text for each."""
    is_error: bool = False


class CallServerTool(Mutation[ServerAnswer]):
    """Call a server's tool as the user, with no approval. What the server asks meanwhile goes to the inbox.

    `folder` is given to the server as its root. Content over `most_bytes` is cut or left out.
    """

    method = "mcp.call"
    needs = Level.OWNER
    server: str
    tool: str
    args: JsonObject | None = None
    folder: str | None = None
    most_bytes: int | None = Field(default=None, gt=0)


class CancelServerCall(Request[None]):
    """Cancel the `mcp.call` that was sent with this `request_id`, if it is still under way."""

    method = "mcp.cancel"
    needs = Level.OWNER
    call: str


class ReadResource(Request[ServerAnswer]):
    """Read a server's resource. Each of its parts is among the answer's images or files."""

    method = "mcp.read"
    needs = Level.MEMBER
    server: str
    uri: str
    most_bytes: int | None = Field(default=None, gt=0)


class ServerLog(Record):
    text: str
    end: int
    """Pass it as `after` to get what follows."""


class ReadServerLog(Request[ServerLog]):
    """Read a server's stderr and log messages, the last 64 KiB. With `after`, wait up to 10 s for more."""

    method = "mcp.log"
    needs = Level.TRUSTED
    server: str
    after: int | None = Field(default=None, ge=0)


class SaveServer(Mutation[Settings]):
    """Add or change an MCP server. It takes effect at once. Secret values move to the secret store."""

    method = "mcp.save"
    needs = Level.OWNER
    name: Name
    server: McpServer


class RemoveServer(Mutation[Settings]):
    """Remove an MCP server, with its tokens and the secrets that no other server uses."""

    method = "mcp.remove"
    needs = Level.OWNER
    name: str


class RestartServer(Mutation[None]):
    """Connect to an MCP server again."""

    method = "mcp.restart"
    needs = Level.TRUSTED
    name: str


class SignIn(Request[str]):
    """Get the address that signs in to a server when it is opened in a browser on the runtime's machine.

    With `wait`, it is returned only once that sign-in has succeeded.
    """

    method = "mcp.sign_in"
    needs = Level.OWNER
    name: str
    wait: bool = False


class SignOut(Mutation[None]):
    """Revoke and forget a server's tokens."""

    method = "mcp.sign_out"
    needs = Level.OWNER
    name: str


class SetSecret(Mutation[None]):
    """Store the value of `${secret:NAME}`, and restart the servers that use it."""

    method = "secrets.set"
    needs = Level.OWNER
    name: str = Field(pattern=r"^[^}]+$")
    value: str = Field(min_length=1)


class Where(Record):
    text: str | None = None
    path: str | None = None
    """A file on the runtime's machine. With `text`, it only tells where that came from."""
    folder: str | None = None
    """Only chats in this folder get the servers."""


class PreviewImport(Request[tuple[Source, ...]]):
    """Show what `mcp.import` would do. It starts nothing.

    `where` has the `text` or the `path` of a config, and may have a `folder` that the servers are kept to.
    With only `folder`, that folder's own files are read, and with nothing, those of the installed apps.
    """

    method = "mcp.preview"
    needs = Level.OWNER
    where: Where = Where()


class ImportServers(Mutation[tuple[Source, ...]]):
    """Import the servers that `mcp.preview` shows, or `only` those with these ids.

    An id that the source no longer has is refused: what was reviewed is what runs.
    """

    method = "mcp.import"
    needs = Level.OWNER
    where: Where = Where()
    only: tuple[str, ...] | None = None

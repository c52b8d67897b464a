"""What clients know of an MCP server: its state and what it offers."""

import re
import zlib
from collections.abc import Iterable
from typing import Final, Literal, TypeAlias

from longwatch.core import wording
from longwatch.core.messages import ToolSpec
from longwatch.core.record import JsonObject, Record

Status: TypeAlias = Literal["connected", "connecting", "failed", "disabled"]
Transport: TypeAlias = Literal["stdio", "http", "sse"]
Problem: TypeAlias = Literal[
    "not_found",
    "exited",
    "timed_out",
    "unreachable",
    "needs_sign_in",
    "needs_value",
    "keyring_locked",
    "other",
]

_NAME_CHARACTERS: Final = 64
_PREFIX_CHARACTERS: Final = 30


class ServerState(Record):
    name: str
    status: Status
    error: str | None = None
    """Why it failed. While it is connecting, why it is being started again."""
    problem: Problem | None = None
    fix: str = ""
    """What to do about the error."""
    missing: tuple[str, ...] = ()
    """With `needs_value`: the secrets that have no value yet."""
    transport: Transport | None = None
    revision: str | None = None
    """Of the protocol."""
    product: str = ""
    """Its own name and version."""
    signed_in: bool = False
    tools: int = 0
    """How many are switched on."""
    tokens: int = 0
    """About what it adds to each request to a model."""
    prompts: int = 0
    has_resources: bool = False
    version: int = 0
    """Changes whenever its tools, prompts or resources may have."""

    @property
    def remark(self) -> str:
        """The server's error or its number of tools, on one line."""
        if self.error:
            return wording.one_line(f"{self.error} {self.fix}", 400)
        return wording.count(self.tools, "tool") if self.status == "connected" else ""


class ServerTool(ToolSpec):
    title: str = ""
    output_schema: JsonObject | None = None
    read_only: bool = False
    """As the server itself claims."""
    enabled: bool = True
    tokens: int = 0
    """About what its description and schema cost, each time that a model gets them."""


class Resource(Record):
    uri: str
    name: str
    description: str = ""
    media_type: str | None = None
    template: bool = False
    """Whether `uri` has `{places}` to fill in."""


class PromptArgument(Record):
    name: str
    description: str = ""
    required: bool = False


class ServerPrompt(Record):
    name: str
    description: str = ""
    arguments: tuple[PromptArgument, ...] = ()


def without_file_lines(text: str, files: Iterable[str]) -> str:
    """Remove the lines that stand for these files from an answer, for a person who gets the files."""
    starts = tuple(f"[{name}: " for name in files)
    lines = text.split("\n")
    return "\n".join(line for line in lines if not (line.startswith(starts) and line.endswith(".]")))


def direct_prefix(server: str) -> str:
    """Return `server__`, with which the names of a server's directly offered tools begin."""
    name = server if re.match(r"[A-Za-z_]", server) else f"_{server}"
    return _sanitize_name(name, _PREFIX_CHARACTERS) + "__"


def direct_name(server: str, tool: str) -> str:
    """Return `server__tool`, changed as needed so that every provider takes it as a tool's name."""
    prefix = direct_prefix(server)
    return prefix + _sanitize_name(tool, _NAME_CHARACTERS - len(prefix))


def _sanitize_name(name: str, most: int) -> str:
    """Make a name valid and short. A changed name ends in a checksum, so that names stay distinct."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= most:
        return name
    return f"{safe[: most - 7]}-{zlib.crc32(name.encode(errors='replace')) % 16**6:06x}"

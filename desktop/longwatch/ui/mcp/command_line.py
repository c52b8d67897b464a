"""Formats and parses an MCP server's command line."""

import re
import shlex
from typing import Final

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError
from longwatch.ui.kit.fields import read_words
from longwatch.ui.kit.remote_paths import expand

_ASSIGNMENT: Final = re.compile(r"[A-Za-z_][\w.-]*=")


def command_line(server: McpServer) -> str:
    return shlex.join([server.command, *server.args]) if server.command else ""


def read_command(line: str, home: str) -> list[str]:
    """Split a typed command into its program and arguments, or raise `UserError`."""
    words = read_words(line, home)
    if not words or not words[0]:
        raise UserError("Give the command that starts the server, such as uvx mcp-server-git.")
    if _ASSIGNMENT.match(words[0]):
        raise UserError("Put variables under Environment, and start the command with its program.")
    if words[0].startswith(("http://", "https://")):
        raise UserError("That is a web address. Choose URL above, and put it there.")
    return [expand(word, home) for word in words]

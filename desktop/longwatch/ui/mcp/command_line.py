"""Formats and parses an MCP server's command line, and parses pasted variables and headers."""

import contextlib
import json
import re
import shlex
from typing import Final

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError
from longwatch.ui.kit.remote_paths import expand

_ASSIGNMENT: Final = re.compile(r"[A-Za-z_][\w.-]*=")


def command_line(server: McpServer) -> str:
    return shlex.join([server.command, *server.args]) if server.command else ""


def read_words(line: str, home: str) -> list[str]:
    """Split a line as a shell would. On Windows a backslash is part of a path and escapes nothing."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if not home.startswith("/"):
        lexer.escape = ""
    try:
        return list(lexer)
    except ValueError:
        raise UserError("The line has a quote that is not closed, or ends in a backslash.") from None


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


def read_pairs(text: str, separator: str) -> list[tuple[str, str]]:
    """Parse .env lines or HTTP headers. The result is empty unless every line is a pair or a comment."""
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    found = [re.fullmatch(rf"(?:export\s+)?([\w.-]+)\s*{separator}(.*)", line) for line in lines]
    pairs = [(each[1], _unquoted(each[2].strip())) for each in found if each]
    return pairs if len(pairs) == len(lines) else []


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] != value[-1] or value[0] not in "'\"":
        return value
    with contextlib.suppress(ValueError):
        return str(json.loads(value))
    return value[1:-1]

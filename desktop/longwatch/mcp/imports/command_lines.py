"""Parsing command lines, without running them: `claude mcp add …` and the like, a package or an address."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.limits import IMPORT_SERVERS
from longwatch.core.mcp_imports import BadEntry
from longwatch.mcp.imports.fields import LONGEST
from longwatch.mcp.imports.layouts import RawServer
from longwatch.mcp.imports.loose_json import parse_loose_json
from longwatch.system.other_apps_config import is_file

_HERE: Final = r"\$\(pwd\)|\$\{PWD\}|\$PWD\b"
_PIECE: Final = re.compile(
    r"""(?P<gap>[ \t\u00a0]+|\\[ \t]*\n)|'(?P<single>[^']*)'|"(?P<double>(?:\\.|[^"\\])*+)"|"""
    r"""\\(?P<escaped>\W)|(?P<bare>[^ \t\u00a0\n'"\\;&|]+|\\|(?<=\S)&(?=\w))""",
    re.DOTALL,
)
_EXPANSION: Final = re.compile(rf"""\\([$`"\\\n])|({_HERE})|\$([A-Za-z_]\w*)|\$\(|`""")


def _shell_words(text: str, at: int) -> list[str]:
    """Split a shell line into words from `at`, through any lines that a backslash or a quote joins to it."""
    words: list[str] = []
    in_word, limit = False, at + LONGEST
    while at < len(text) and text[at] != "\n" and (in_word or text[at] != "#"):
        if at > limit:
            raise UserError(f"It is over the limit of {LONGEST:,} characters.")
        piece = _PIECE.match(text, at)
        if piece is None and text[at] in "'\"":
            raise UserError("It has a quote that is not closed.")
        if piece is None:
            raise UserError(f"It has a shell's {text[at]} in it. Give one command a line.")
        at, kind = piece.end(), str(piece.lastgroup)
        if kind != "gap":
            part = piece[kind]
            if kind in ("double", "bare"):
                part = _EXPANSION.sub(_translate_expansion, part)
            words.append(words.pop() + part if in_word else part)
        in_word = kind != "gap"
    return words


def _translate_expansion(found: re.Match[str]) -> str:
    escaped, here, variable = found.groups()
    if escaped:
        return escaped.strip("\n")
    if here or variable:
        return "${workspaceFolder}" if here else f"${{{variable}}}"
    raise UserError("It uses the output of a command. Write the value in its place.")


_PATH: Final = re.compile(r"[/~]|\.{1,2}[/\\]|[A-Za-z]:[\\/]|\\\\")
_WINDOWS_PROGRAM: Final = (".exe", ".cmd", ".bat")
_FOR_A_SHELL: Final = frozenset({"&&", "||", "|", ";", ">", "2>", "2>&1"})


def split_command(line: str, *, has_arguments: bool) -> list[str]:
    """Split a command into its program and arguments. A path keeps its spaces."""
    if not _PATH.match(line):
        return split_words(line)
    for gap in re.finditer(r"\s+|$", line):
        program = line[: gap.start()]
        if is_file(os.path.expanduser(program)) or program.lower().endswith(_WINDOWS_PROGRAM):  # noqa: PTH111
            return [program, *split_words(line[gap.end() :])]
    if has_arguments:
        return [line]
    # It is not installed here. A path goes on past a space only into more of a path.
    found = re.match(r"\S+(?: (?:[^\s/\\~.@-][^\s/\\:]* )?[^\s/\\~.@-][^\s/\\:]*[/\\]\S+)*", line)
    end = found.end() if found else len(line)
    return [line[:end], *split_words(line[end:])]


def split_words(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if re.search(r"\\\w", line):  # A Windows path.
        lexer.escape = ""
    try:
        words = list(lexer)
    except ValueError:
        raise UserError("Its command has a quote that is not closed.") from None
    if _FOR_A_SHELL & set(words):
        raise UserError('Its command needs a shell. Make the command "sh", with "-c" and the line as args.')
    return words


_SHELL_PROMPT: Final = r"[ \t]*+(?:[$>%][ \t]+)?"
_ADDING: Final = re.compile(
    rf"^{_SHELL_PROMPT}[\w.-]+ +(?P<verb>mcp add(?:-json)?|--add-mcp)(?!\S)", re.MULTILINE
)
_BARE: Final = re.compile(
    rf"^{_SHELL_PROMPT}(?=https?://\S+[ \t]*$|(?:npx|bunx|uvx|(?:docker|podman) run) )", re.MULTILINE
)
_ADDRESS: Final = re.compile(r"(?:https?|wss?)://")
_ASSIGNMENT: Final = re.compile(r"[A-Za-z_]\w*=")
_SHORT: Final = {"-e": "--env", "-H": "--header", "-s": "--scope", "-t": "--transport"}
_KEYS: Final[Mapping[str, str | None]] = {
    "--env": "env",
    "--header": "headers",
    "--transport": "type",
    "--url": "url",
    "--bearer-token-env-var": "bearer_token_env_var",
    "--client-id": "client_id",
    "--callback-port": "callback_port",
    "--scope": None,
}
"""The options that take a value, and the key that a config has for each."""
_SWITCHES: Final = ("--client-secret", "--trust")
_IGNORED_SWITCHES: Final = ("--global", "--web")
_REPEATABLE: Final = {"env": _ASSIGNMENT, "headers": re.compile(r"[\w-]+:(?!//)")}
"""Options that take several values, and how one of those begins."""


def servers_in_command_lines(text: str) -> tuple[list[RawServer], list[BadEntry]]:
    """Return the servers that a text's command lines add, and the lines that cannot be read."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    lines = list(_ADDING.finditer(text))
    if not lines and _BARE.match(text := text.strip()):
        lines = list(_BARE.finditer(text))
        # An address in prose is a link.
        if len(lines) < len(re.findall(r"(?<!\\\n)^.*\S", text, re.MULTILINE)):
            lines = [line for line in lines if not _ADDRESS.match(text, line.end())]
    if len(lines) > IMPORT_SERVERS:
        raise UserError(f"It adds {len(lines):,} servers, and the limit is {IMPORT_SERVERS} at a time.")
    listed, bad = [], []
    for line in lines:
        if text.endswith("\\\n", 0, line.start()):  # It continues the line before.
            continue
        try:
            words = _shell_words(text, line.end())
            if line.re is _ADDING:
                listed.append(_parse_add_command(line["verb"], words))
            else:
                listed.append(RawServer("", _url_or_command(words), "shell"))
        except UserError as error:
            number = text.count("\n", 0, line.end()) + 1
            bad.append(BadEntry(name=f"Line {number}", reason=str(error)))
    return listed, bad


def _parse_add_command(verb: str, words: Sequence[str]) -> RawServer:
    fields, (name, *rest) = _parse_options(words)
    if verb == "mcp add":
        return RawServer(name, _url_or_command(rest) | fields, "shell")
    config = name if verb == "--add-mcp" else " ".join(rest)
    table = parse_loose_json(config)[0] if config.lstrip().startswith("{") else None
    if not isinstance(table, dict):
        raise UserError("It should give the server as a JSON object, in quotes.")
    if verb == "--add-mcp":
        return RawServer(str(table.get("name") or ""), table, "vscode")
    return RawServer(name, table)


def _parse_options(words: Sequence[str]) -> tuple[dict[str, object], list[str]]:
    """Return the fields that the options set, and the other words, of which the first is the name."""
    given: dict[str, list[str]] = {}
    left, others = list(words), list[str]()
    while left:
        word = left.pop(0)
        option, joined, value = word.partition("=")
        option = _SHORT.get(option, option)
        if word == "--":
            return _options_as_fields(given), [*(others or [""]), *left]
        if not word.startswith("-") or _belongs_to_command(others[1:], option, value or "".join(left[:1])):
            others.append(word)
        elif option in _IGNORED_SWITCHES:
            continue
        elif option in _SWITCHES:
            given[option] = ["on"]
        elif option not in _KEYS:
            raise UserError(f"Its option {option[:40]} is not known here. Leave it out, or put it after --.")
        elif not (joined or left):
            raise UserError(f"Its option {word} lacks its value.")
        elif key := _KEYS[option]:
            given.setdefault(key, []).append(value if joined else left.pop(0))
            while key in _REPEATABLE and left and _REPEATABLE[key].match(left[0]):
                given[key].append(left.pop(0))
        elif not joined:
            del left[0]
    return _options_as_fields(given), others or [""]


def _belongs_to_command(command: Sequence[str], option: str, value: str) -> bool:
    """Return whether an option is the server command's. With no `--` it is, unless it plainly is not."""
    if not command or _ADDRESS.match(command[0]):
        return False
    if option == "--env":
        return command[0] in ("docker", "podman") or not _ASSIGNMENT.match(value)
    return not (option == "--scope" and value in ("user", "project", "local"))


def _options_as_fields(given: Mapping[str, list[str]]) -> dict[str, object]:
    if not all(map(_ASSIGNMENT.match, given.get("env", ()))):
        raise UserError("Each of its variables should be written as NAME=value.")
    fields: dict[str, object] = {key: each if key in _REPEATABLE else each[-1] for key, each in given.items()}
    oauth = {key: fields.pop(key) for key in ("client_id", "callback_port") if key in given}
    return fields | {"oauth": oauth}


def _url_or_command(words: Sequence[str]) -> dict[str, object]:
    return {"url": words[0]} if words and _ADDRESS.match(words[0]) else {"command": list(words)}

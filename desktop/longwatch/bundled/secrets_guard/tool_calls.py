"""Decides why to ask about a tool call, and drops the lines of secret files from a search's results."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final
from urllib.parse import unquote

from longwatch.bundled.masking import HIDDEN
from longwatch.bundled.secret_files import holds_secrets, name_suggests_secrets
from longwatch.bundled.secrets_guard import shell_commands
from longwatch.bundled.secrets_guard.path_checks import MAY_HOLD_SECRETS, PathChecker
from longwatch.bundled.shell_parser import TooComplex, parse_commands, word_to_path
from longwatch.plugin import ToolCall

_SEARCHERS: Final = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack"})
_FILE_OF_HIT: Final = re.compile(r"^[^:\n]{1,500}(?=:)", re.MULTILINE)
_MOST_LOOKED_AT: Final = 50_000
_MOST_NAMED: Final = 5
_TEXTS_FOLLOWED: Final = 200
# Arguments that hold words, where others may hold paths.
_PROSE: Final = frozenset(
    {"body", "content", "description", "message", "questions", "text", "title"}
    | {"exclude", "excludePatterns", "pattern", "query"}
)


def reason_to_ask(call: ToolCall, folder: Path, places: PathChecker) -> str | None:
    try:
        if call.path is not None:
            return _reason_for_file_call(call, call.path, folder)
        if call.command is not None:
            return shell_commands.reason_to_ask(call.command, folder, places)
        return next(filter(None, _reasons_for_arguments(call.arguments, folder, places)), None)
    except TooComplex:
        return "this is too long or too intricate to check"


def shown_files(call: ToolCall, folder: Path, places: PathChecker) -> list[Path]:
    """Return the secret files that the user let the model see by allowing this call."""
    if call.command is not None:
        words = shell_commands.viewed_paths(call.command, folder)
    else:
        words = [path] if isinstance(path := call.arguments.get("path"), str) else []
    files = [file for word in words for file in places.secret_files(word, folder)]
    return files if files and (reason_to_ask(call, folder, places) or "").endswith(MAY_HOLD_SECRETS) else []


def writes_mask(call: ToolCall, folder: Path) -> bool:
    """Whether a command or an MCP tool would put the mask in a file. File tools check for themselves."""
    if call.tool == "shell":
        return shell_commands.writes_mask(call.command or "", folder)
    names_file = "__" in call.tool and any("path" in name.lower() for name in call.arguments)
    written = (each for name, each in call.arguments.items() if name not in ("pattern", "query"))
    return names_file and any(HIDDEN in str(each) for each in written)


def _reason_for_file_call(call: ToolCall, real: Path, folder: Path) -> str | None:
    """Say why to ask about a file tool's path. The file tools keep out of Longwatch's data themselves."""
    if call.tool == "find" or (call.tool == "write" and not os.path.lexists(real)):
        return None
    for path in (word_to_path(str(call.arguments.get("path", ".")), folder), real):
        if holds_secrets(path):
            return f"{path.name} {MAY_HOLD_SECRETS}"
    return None


def _reasons_for_arguments(
    arguments: Mapping[str, object], folder: Path, places: PathChecker
) -> Iterator[str | None]:
    """Yield reasons to ask about the arguments. Past the first texts, only suggestive names count."""
    pending, texts = list(arguments.items()), 0
    while pending:
        match pending.pop():
            case name, _ if name in _PROSE:
                pass
            case "command" | "cmd", str(line):
                yield shell_commands.reason_to_ask(line, folder, places)
            case _, str(text):
                texts += 1
                if texts <= _TEXTS_FOLLOWED or name_suggests_secrets(text[:2000]):
                    word = unquote(text[7:2000]) if text.startswith("file://") else text
                    yield places.reason_to_ask(word, folder)
            case name, list(values):
                pending += [(name, value) for value in values]
            case _, dict(table):
                pending += table.items()


def is_unasked_search(call: ToolCall, folder: Path, places: PathChecker) -> bool:
    """Whether the call is a search that the user was not asked about. It may still hit a secret file."""
    searches = call.tool == "grep" or any(
        command.program in _SEARCHERS or not _SEARCHERS.isdisjoint(command.arguments)
        for command in parse_commands(call.command or "", folder)
    )
    return searches and not reason_to_ask(call, folder, places)


def without_secret_files(text: str, folder: Path) -> str:
    """Remove from search output the lines of files that may hold secrets, and add a notice of that."""
    names = [name for name in dict.fromkeys(_FILE_OF_HIT.findall(text)) if name_suggests_secrets(name)]
    looked_at, rest = names[:_MOST_LOOKED_AT], names[_MOST_LOOKED_AT:]
    secret = [name for name in looked_at if holds_secrets(word_to_path(name, folder), must_exist=True)] + rest
    if not secret:
        return text
    hits = set(secret)
    around = tuple(f"{name}-" for name in secret[:100])  # How grep marks the lines around a hit.
    lines = filter(None, text.split("\n"))
    kept = [line for line in lines if line.partition(":")[0] not in hits and not line.startswith(around)]
    named = ", ".join(secret[:_MOST_NAMED]) + ", …" * (len(secret) > _MOST_NAMED)
    notice = (
        f"[Lines of {named} were left out, as they may hold secrets. Name a file to ask the user for it.]"
    )
    return "\n".join([*kept, notice])

"""Finding the slips in config.toml that its shape lets through, or that are hard to see."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Final, TypeAlias, get_args, get_origin

from longwatch.core.config import Config
from longwatch.core.errors import did_you_mean
from longwatch.core.permissions import WITHOUT_UNDO, Verdict
from longwatch.core.record import Record
from longwatch.core.tool_lists import COMPANIONS, TOOLS

Place: TypeAlias = Sequence[str | int]
"""The keys that lead to a value, such as `("providers", "work", "api")`."""

_RULED_TOOLS: Final = (
    WITHOUT_UNDO,
    *TOOLS,
    *COMPANIONS,
    "mcp_search",
    "mcp_list_tools",
    "mcp_describe",
    "mcp_list_resources",
)
_NAMES_ELSEWHERE: Final = {"bash": "shell", "sh": "shell", "terminal": "shell", "glob": "find"}
_STRING_OR_COMMENT: Final = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|#.*""")


@dataclass(frozen=True)
class UnknownKey:
    place: Place
    hint: str
    harm: str | None
    """What ignoring it would lead to, if that is too bad for a warning."""


def unknown_keys(value: object, shape: object = Config, place: Place = ()) -> Iterator[UnknownKey]:
    if isinstance(value, dict) and isinstance(shape, type) and issubclass(shape, Record):
        for key, inner in value.items():
            if field := shape.model_fields.get(key):
                yield from unknown_keys(inner, field.annotation, (*place, key))
            else:
                yield _unknown(place, key, value, list(shape.model_fields))
    elif isinstance(value, dict) and get_origin(shape) is dict:
        for key, inner in value.items():
            yield from unknown_keys(inner, get_args(shape)[1], (*place, key))
    elif isinstance(value, list) and get_origin(shape) is tuple:
        for index, inner in enumerate(value):
            yield from unknown_keys(inner, get_args(shape)[0], (*place, index))


def _unknown(place: Place, key: str, table: dict[str, object], known: list[str]) -> UnknownKey:
    hint, harm = did_you_mean(key.lower(), known), None
    match place:
        case ["permissions", "rules", _]:
            harm = "the rule would cover more than you meant"
        case ["permissions"] if "rules" in hint:
            harm = "its rules would be dropped"
        case [] if key in ("rule", "rules") or ("permissions" in hint and _has_rules(table[key])):
            hint = hint if "permissions" in hint else " Did you mean permissions.rules?"
            harm = "its rules would be dropped"
        case ["providers", _] if "base_url" not in table and (
            "base_url" in hint or str(table[key]).startswith(("http://", "https://"))
        ):
            hint, harm = " Did you mean base_url?", "your chats and key would go to the API's maker"
    return UnknownKey((*place, key), hint, harm)


def _has_rules(table: object) -> bool:
    return isinstance(table, dict) and bool(table.keys() & {"rule", "rules"})


def idle_rules(config: Config, added_tools: Sequence[str]) -> Iterator[tuple[Place, str]]:
    """Each rule whose tool does not exist, with words for that."""
    for index, rule in enumerate(config.permissions.rules):
        saved_by_always = rule.action is Verdict.ALLOW and rule.folder
        if saved_by_always or _may_name_a_tool(rule.tool, config, added_tools):
            continue
        _, joint, inner = rule.tool.rpartition("__")
        known = [f"{server}__{inner}" for server in config.mcp] if joint else (*_RULED_TOOLS, *added_tools)
        name = rule.tool.lower()
        hint = did_you_mean(_NAMES_ELSEWHERE.get(name, name), known)
        hint = hint or f" The tools are {', '.join(TOOLS)} and, for MCP, server__tool."
        yield (
            ("permissions", "rules", index, "tool"),
            f"no tool is named {rule.tool}, so this rule does nothing.{hint}",
        )


def _may_name_a_tool(pattern: str, config: Config, added_tools: Sequence[str]) -> bool:
    """A server's tools are not known until it runs, so only the server's name can be checked."""
    start, *wild = re.split(r"[*?\[]", pattern)
    prefixes = [f"{server}__" for server in config.mcp]
    return any(fnmatchcase(tool, pattern) for tool in (*_RULED_TOOLS, *added_tools)) or any(
        start.startswith(prefix) or (wild and prefix.startswith(start)) for prefix in prefixes
    )


def look_alike(line: str) -> str | None:
    """Words for a character that a word processor or a web page put in place of TOML's own."""
    for character in _STRING_OR_COMMENT.sub("", line):
        if character in "\u2018\u2019\u201c\u201d\u201e":
            return f'{character} is a curly quote, where TOML needs a straight one (")'
        if not character.isascii() and unicodedata.category(character) in ("Zs", "Cf"):
            name = unicodedata.name(character).lower()
            return f"it holds a {name} (U+{ord(character):04X}), where TOML takes only a plain space"
    return None

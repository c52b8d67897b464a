"""Reads and validates config.toml, and changes it without disturbing what the user wrote."""

import contextlib
import re
import tomllib
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, MutableMapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Final, TypeAlias, get_args, get_origin

from pydantic import JsonValue, ValidationError

from longwatch.core.config import Config
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.permissions import WITHOUT_UNDO, Verdict
from longwatch.core.record import Record, explain
from longwatch.core.tool_lists import ToolCatalog
from longwatch.system.files import write_atomically
from longwatch.system.text_file import TextFile

KeyPath: TypeAlias = Sequence[str | int]
"""The keys that lead to a value, such as `("providers", "work", "api")`."""

_OTHER_APPS_TOOL_NAMES: Final = {"bash": "shell", "sh": "shell", "terminal": "shell", "glob": "find"}
_STRING_OR_COMMENT: Final = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|#.*""")
Changes: TypeAlias = Sequence[tuple[KeyPath, JsonValue]]


@dataclass(frozen=True)
class _UnknownKey:
    place: KeyPath
    hint: str
    harm: str | None
    """The consequence of ignoring the key, if that is too serious for a mere warning."""


def _find_unknown_keys(value: object, shape: object = Config, place: KeyPath = ()) -> Iterator[_UnknownKey]:
    if isinstance(value, dict) and isinstance(shape, type) and issubclass(shape, Record):
        for key, inner in value.items():
            if field := shape.model_fields.get(key):
                yield from _find_unknown_keys(inner, field.annotation, (*place, key))
            else:
                yield _diagnose_key(place, key, value, list(shape.model_fields))
    elif isinstance(value, dict) and get_origin(shape) is dict:
        for key, inner in value.items():
            yield from _find_unknown_keys(inner, get_args(shape)[1], (*place, key))
    elif isinstance(value, list) and get_origin(shape) is tuple:
        for index, inner in enumerate(value):
            yield from _find_unknown_keys(inner, get_args(shape)[0], (*place, index))


def _diagnose_key(place: KeyPath, key: str, table: dict[str, object], known: list[str]) -> _UnknownKey:
    """Describe an unknown key: its likely spelling, and the harm if ignoring it would be unsafe."""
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
    return _UnknownKey((*place, key), hint, harm)


def _has_rules(table: object) -> bool:
    return isinstance(table, dict) and bool(table.keys() & {"rule", "rules"})


def _rules_without_tool(config: Config, catalog: ToolCatalog) -> Iterator[tuple[KeyPath, str]]:
    """Yield the key path and a warning for each permission rule whose tool does not exist."""
    tools = (WITHOUT_UNDO, *catalog.in_rules, *catalog.added)
    for index, rule in enumerate(config.permissions.rules):
        saved_by_always = rule.action is Verdict.ALLOW and rule.folder
        if saved_by_always or _may_name_a_tool(rule.tool, config, tools):
            continue
        _, joint, inner = rule.tool.rpartition("__")
        known = [f"{server}__{inner}" for server in config.mcp] if joint else tools
        name = rule.tool.lower()
        hint = did_you_mean(_OTHER_APPS_TOOL_NAMES.get(name, name), known)
        hint = hint or f" The tools are {', '.join(catalog.entries)} and, for MCP, server__tool."
        place = ("permissions", "rules", index, "tool")
        yield place, f"no tool is named {rule.tool}, so this rule does nothing.{hint}"


def _may_name_a_tool(pattern: str, config: Config, tools: Sequence[str]) -> bool:
    """Whether the pattern could match a tool. An MCP tool is checked only by its server's name."""
    start, *wild = re.split(r"[*?\[]", pattern)
    prefixes = [f"{server}__" for server in config.mcp]
    return any(fnmatchcase(tool, pattern) for tool in tools) or any(
        start.startswith(prefix) or (wild and prefix.startswith(start)) for prefix in prefixes
    )


def _describe_lookalike(line: str) -> str | None:
    """Describe a character that a word processor or a web page put in place of TOML's own."""
    for character in _STRING_OR_COMMENT.sub("", line):
        if character in "\u2018\u2019\u201c\u201d\u201e":
            return f'{character} is a curly quote, where TOML needs a straight one (")'
        if not character.isascii() and unicodedata.category(character) in ("Zs", "Cf"):
            name = unicodedata.name(character).lower()
            return f"it holds a {name} (U+{ord(character):04X}), where TOML takes only a plain space"
    return None


@dataclass(frozen=True)
class LoadedConfig:
    config: Config
    warnings: tuple[str, ...] = ()
    is_blank: bool = False
    """Whether the file is empty or missing."""


def load(path: Path, catalog: ToolCatalog | None = None) -> LoadedConfig:
    """Read the file, raising UserError if it is invalid. With no `catalog`, rules' tools are not checked."""
    text = _read_file(path).text
    return replace(_parse_config(path, text, catalog), is_blank=not text.strip())


def change(path: Path, changes: Changes) -> None:
    """Set each place to its value, or remove it for None. A list's length as an index appends.

    Raises UserError, and writes nothing, if the file cannot be read or the changes would break it.
    """
    file = _read_file(path)
    _parse_config(path, file.text)
    text = _normalise_newlines(file.text)
    wanted = tomllib.loads(text)
    for place, value in changes:
        _set_value(wanted, place, value)
    try:
        config = Config.model_validate(wanted)
    except ValidationError as error:
        raise UserError(f"That was not saved. {explain(error)}.") from None
    edited = next((edited for edited in _candidate_edits(text, changes) if _parses_to(edited, config)), None)
    if edited is None:
        raise UserError(f"That does not fit the way {path} is laid out. Change it there by hand.")
    content = file.encode(file.with_own_newlines(edited), str(path))
    try:
        write_atomically(path, content, private=not path.exists())
    except OSError as error:
        raise UserError(f"{path} could not be saved: {error.strerror}.") from error


def _candidate_edits(text: str, changes: Changes) -> Iterator[str]:
    """Yield edited texts that may hold the changes, the tidiest first."""
    import tomlkit

    document = tomlkit.parse(text)
    additions: dict[str, Any] = {}
    for place, value in changes:
        _set_value(document, place, value)
        _set_value(additions, place, value)
    yield tomlkit.dumps(document)
    # tomlkit puts a new table right beside its dotted parent, where it swallows the keys that follow.
    yield f"{text}\n{tomlkit.dumps(additions)}"


def _parses_to(text: str, config: Config) -> bool:
    try:
        return Config.model_validate(tomllib.loads(text)) == config
    except ValueError:
        return False


def _normalise_newlines(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") or not text else f"{text}\n"


def _set_value(container: Any, place: KeyPath, value: JsonValue) -> None:
    """Set the value at a path of keys in a tomlkit container. None deletes it."""
    import tomlkit
    from tomlkit.items import Array, InlineTable

    key, *rest = place
    present = key in container if isinstance(container, MutableMapping) else int(key) < len(container)
    inline = isinstance(container, Array | InlineTable)
    if value is None and not present:
        return
    if rest and present:
        _set_value(container[key], rest, value)
        if isinstance(rest[0], int) and not container[key]:
            del container[key]
        return
    for step in reversed(rest):
        value = [value] if isinstance(step, int) else {step: value}
    item: object = value
    if inline and isinstance(value, dict):
        item = table = tomlkit.inline_table()
        table.update(value)
    if value is None:
        del container[key]
    elif present or isinstance(key, str):
        container[key] = item
    else:
        container.append(item)


def _read_file(path: Path) -> TextFile:
    try:
        file = TextFile.decode(path.read_bytes())
    except FileNotFoundError:
        return TextFile("")
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    if file is None:
        raise UserError(f"{path} is not a text file. Save it as UTF-8.")
    return file


def _parse_config(path: Path, text: str, catalog: ToolCatalog | None = None) -> LoadedConfig:
    text = _normalise_newlines(text)
    table = _parse_toml(path, text)

    def locate(place: KeyPath) -> str:
        return f"{path}, line {_line_of(text, place)}"

    def describe_unknown(key: _UnknownKey) -> str:
        return f"{locate(key.place)}: the key {'.'.join(map(str, key.place))} is unknown"

    unknown = list(_find_unknown_keys(table))
    try:
        config = Config.model_validate(table)
    except ValidationError as error:
        fault = error.errors()[0]
        lacking = fault["loc"][:-1] if fault["type"] == "missing" else fault["loc"]
        misspelt = (f"{describe_unknown(key)}.{key.hint} So" for key in unknown if key.place[:-1] == lacking)
        start = next(misspelt, None) or f"{locate(fault['loc'])}:"
        raise UserError(f"{start} {explain(error)}. Fix it; the file is left as it is.") from None
    for key in unknown:
        if key.harm:
            raise UserError(f"{describe_unknown(key)}, and without it {key.harm}.{key.hint}")
    warnings = [f"{describe_unknown(key)} and ignored.{key.hint}" for key in unknown]
    if catalog is not None:
        warnings += [f"{locate(place)}: {words}" for place, words in _rules_without_tool(config, catalog)]
    return LoadedConfig(config, tuple(warnings))


def _parse_toml(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        lines = text.removesuffix("\n").split("\n")
        cause, _, position = str(error).rstrip(")").rpartition(" (at ")
        if not position.startswith("line"):
            position = f"line {len(lines)}"
        number = int(position.removeprefix("line ").partition(",")[0])
        cause = _describe_lookalike(lines[min(number, len(lines)) - 1]) or cause
        raise UserError(f"{path}, {position}: {cause}. Fix that line; the file is left as it is.") from None


def _line_of(text: str, place: KeyPath) -> int:
    """Return the number of the line that defines a key path, or as much of it as exists.

    No TOML parser keeps positions, so this looks for the shortest start of the file that has the place.
    """
    lines = text.split("\n")
    wanted = _count_existing_keys(tomllib.loads(text), place)

    def is_defined_by(line: int) -> bool:
        for end in range(line, len(lines)):
            with contextlib.suppress(tomllib.TOMLDecodeError):  # A value may go on in the next line.
                return _count_existing_keys(tomllib.loads("\n".join(lines[:end])), place) == wanted
        return True

    return 1 + bisect_left(range(1, len(lines)), True, key=is_defined_by)


def _count_existing_keys(value: Any, place: KeyPath) -> int:
    for depth, key in enumerate(place):
        try:
            value = value[key]
        except (LookupError, TypeError):
            return depth
    return len(place)

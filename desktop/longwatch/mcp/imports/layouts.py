"""Where in a document each app lists its servers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Final, Literal, TypeAlias

from longwatch.mcp.imports.loose_json import JsonTable

Dialect: TypeAlias = Literal["usual", "vscode", "opencode", "goose", "shell"]

COMMAND_KEYS: Final = ("command", "cmd")
URL_KEYS: Final = ("url", "uri", "serverUrl", "httpUrl", "serverURL", "server_url", "baseUrl")

_ANYWHERE: Final = re.compile(r"mcpservers|contextservers|modelcontextprotocolservers")
"""Matches the key of a server list at any depth, once that is in lower case with only its letters."""
_AT_THE_TOP: Final[Mapping[str, Dialect]] = {"servers": "vscode", "extensions": "goose"}
_NOT_SERVERS: Final = re.compile(r"[$_/#].*|author|bugs|description|funding|inputs|name|repository|version")
"""Keys that stand beside servers in a config or a manifest."""
_DEEPEST: Final = 16
_GOOSES_OWN: Final = ("builtin", "platform", "frontend")


@dataclass(frozen=True)
class RawServer:
    """A server as its app wrote it."""

    name: str = ""
    fields: object = None
    dialect: Dialect = "usual"
    inputs: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """What VS Code asks the user for, by id."""
    project: str | None = None
    switched_off: bool = False
    problem: str = ""
    """Why the server is only reported, and not imported."""


def servers_in(document: object, *, fragment: bool) -> list[RawServer]:
    """Find a document's servers. With `fragment`, it may be one server, or several in no list."""
    listed = list(_listed_servers(document, RawServer(), 0, at_top=True))
    if not fragment:
        return listed
    if listed:  # A misplaced brace leaves a server beside the list.
        known = {id(each.fields) for each in listed}
        return listed + [each for each in _stray_servers(document, _DEEPEST) if id(each.fields) not in known]
    if _is_server(document):
        return [RawServer(_name_in(document), document)]
    members = [(name, fields) for name, fields in _members(document) if not _is_metadata(name, fields)]
    if any(_is_server(fields) for _, fields in members):
        return [RawServer(name, fields) for name, fields in members]
    return list(_stray_servers(document, 0))


def _stray_servers(value: object, depth: int) -> Iterator[RawServer]:
    """Yield what looks like a server in no known place. It may be another program's, so it is not run."""
    for name, fields in _members(value):
        if _is_metadata(name, fields):
            continue
        if not _is_server(fields):
            yield from _stray_servers(fields, depth + 1) if depth < _DEEPEST else ()
        elif isinstance(fields, dict) and fields.get("type") != "command":
            yield RawServer(
                name, fields, problem="It is in no list of servers. If it is one, import it alone."
            )


def _is_metadata(name: str, fields: object) -> bool:
    has_command = isinstance(fields, dict) and any(key in fields for key in COMMAND_KEYS)
    is_plain_url = isinstance(fields, dict) and fields.get("type") in ("http", "sse")
    return bool(_NOT_SERVERS.fullmatch(name)) and not (has_command or is_plain_url)


def _listed_servers(document: object, base: RawServer, depth: int, *, at_top: bool) -> Iterator[RawServer]:
    """Yield the servers of every known list. `at_top` is whether a key as common as `servers` counts here."""
    if depth > _DEEPEST:
        return
    if isinstance(document, list):
        for each in document:
            yield from _listed_servers(each, base, depth + 1, at_top=at_top)
    if not isinstance(document, dict):
        return
    if inputs := _members(document.get("inputs") or document.get("mcp.inputs")):
        by_id = {str(each.get("id")): each for _, each in inputs if isinstance(each, dict)}
        base = replace(base, inputs=by_id)
    gemini = document.get("mcp")
    off = document.get("disabledMcpServers") or (isinstance(gemini, dict) and gemini.get("excluded"))
    for key, value in _members(document):
        plain = re.sub(r"[^a-z]", "", key.lower())
        has_servers = any(_is_server(fields) for _, fields in _members(value))
        is_exact = _ANYWHERE.fullmatch(re.sub(r"[_-]", "", key.lower().rpartition(".")[2]))
        if _is_server(value):
            if is_exact or plain == "mcpconfig":  # The latter is in the manifest of a bundle.
                yield replace(base, name=_name_in(value), fields=value)
        elif key == "projects" and at_top and not base.project:
            for project, settings in _members(value):
                yield from _listed_servers(settings, replace(base, project=project), depth + 1, at_top=True)
        elif key == "mcp.servers" or (at_top and plain in _AT_THE_TOP):
            yield from _servers_of(value, replace(base, dialect=_AT_THE_TOP.get(plain, "vscode")), off)
        elif is_exact or (has_servers and (_ANYWHERE.search(plain) or plain == "disabledservers")):
            yield from _servers_of(value, replace(base, switched_off="disabled" in plain), off)
        elif key == "mcp" and isinstance(value, dict):
            nested = "inputs" in value or ("servers" in value and not _is_server(value["servers"]))
            if not nested and (has_servers or (at_top and any(isinstance(v, dict) for v in value.values()))):
                yield from _servers_of(value, base)
            else:
                yield from _listed_servers(value, base, depth + 1, at_top=True)
        else:  # `settings` is in a VS Code workspace.
            yield from _listed_servers(value, base, depth + 1, at_top=at_top and key == "settings")


def _servers_of(servers: object, base: RawServer, switched_off: object = None) -> Iterator[RawServer]:
    if isinstance(servers, str) and servers and base.dialect == "usual":
        yield replace(base, name=servers, problem="It stands where the servers should. Import that file.")
    for name, fields in _members(servers):
        kind = fields.get("type") if isinstance(fields, dict) else None
        if base.dialect == "goose" and (kind in _GOOSES_OWN or (kind is None and not _is_server(fields))):
            continue
        yield replace(
            base,
            name=name,
            fields=fields,
            dialect="opencode" if kind in ("local", "remote") else base.dialect,
            switched_off=base.switched_off or (isinstance(switched_off, list) and name in switched_off),
        )


def _members(value: object) -> list[tuple[str, object]]:
    match value:
        case JsonTable():
            return value.pairs
        case dict():
            return list(value.items())
        case list():
            return [(_name_in(each), each) for each in value]
    return []


def _is_server(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    command = value.get("command")
    in_old_zed = isinstance(command, dict) and "path" in command
    return in_old_zed or any(isinstance(value.get(key), str | list) for key in (*COMMAND_KEYS, *URL_KEYS))


def _name_in(fields: object) -> str:
    name = fields.get("name") if isinstance(fields, dict) else None
    return name if isinstance(name, str) else ""

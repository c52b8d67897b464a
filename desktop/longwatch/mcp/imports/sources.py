"""Reading a text, a file, a folder's own files or those of the installed apps."""

from dataclasses import dataclass, field
from pathlib import Path

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import IMPORT_SERVERS
from longwatch.core.mcp_imports import BadEntry, Source, escape_unprintable
from longwatch.mcp.imports.command_lines import added_in
from longwatch.mcp.imports.documents import documents_in, lists_servers
from longwatch.mcp.imports.entry import ImportedEntry, Surroundings, name_for, read_entry
from longwatch.mcp.imports.layouts import RawServer, servers_in
from longwatch.system import other_apps_config


@dataclass(frozen=True)
class ParsedSource:
    source: Source
    """With no servers yet: what becomes of the entries depends on the config."""
    entries: list[ImportedEntry] = field(default_factory=list)


def read_given(text: str | None, path: Path | None, folder: Path | None) -> ParsedSource:
    """What the user chose to import, so it is a fault if it has no server."""
    if text is None:
        text = other_apps_config.read_text(path) if path else ""
    other_apps_config.check_size(len(text), "The text")
    app = next((file.app for file in other_apps_config.user_files() if file.path == path), "")
    around = Surroundings(
        folder, path and other_apps_config.project_of(path), path and path.parent, bool(app)
    )
    reading = _read(text, Source(app=app, path=_shown(path) if path else None), around, fragment=True)
    if not (reading.entries or reading.source.bad):
        raise UserError(
            f"There is no MCP server in {path or 'that text'}. A config with one looks like "
            '{"mcpServers": {"git": {"command": "uvx", "args": ["mcp-server-git"]}}}, '
            "and a command line like: claude mcp add git -- uvx mcp-server-git"
        )
    return reading


def read_found(folder: Path | None) -> list[ParsedSource]:
    """The folder's own files, or with no folder those of the installed apps, if they have servers."""
    readings = []
    for app, path in other_apps_config.project_files(folder) if folder else other_apps_config.user_files():
        source = Source(app=app, path=_shown(path))
        around = Surroundings(folder, near=path.parent, general=folder is None)
        try:
            # A plugin of Claude Code lists its servers with nothing around them.
            reading = _read(
                other_apps_config.read_text(path), source, around, fragment=path.name == ".mcp.json"
            )
        except UserError as error:
            reading = ParsedSource(source.but(problem=escape_unprintable(str(error))))
        if reading.entries or reading.source.bad or reading.source.problem:
            readings.append(reading)
    return readings


def _read(text: str, source: Source, around: Surroundings, *, fragment: bool) -> ParsedSource:
    listed, added, bad = _listed(text, fragment=fragment)
    if (count := len(listed) + len(added)) > IMPORT_SERVERS:
        raise UserError(f"It lists {count:,} servers, and the limit is {IMPORT_SERVERS} at a time.")
    entries = _entries(listed, around, bad)
    # A README gives one server in several ways, and then its config is the one that counts.
    targets, names = {*map(_target, entries)}, {name_for(each.original, each.server) for each in entries}
    for entry in _entries(added, around, bad):
        if _target(entry) in targets:
            continue
        if (name := name_for(entry.original, entry.server)) in names:
            reason = "A config in the same text has that name. To use this line, import it alone."
            bad.append(BadEntry(name=f"The command line for {name}", reason=reason))
        else:
            entries.append(entry)
    return ParsedSource(source.but(bad=tuple(bad)), entries)


def _entries(listed: list[RawServer], around: Surroundings, bad: list[BadEntry]) -> list[ImportedEntry]:
    """Read each one, and add those that cannot be used to `bad`."""
    entries = []
    for number, each in enumerate(listed, 1):
        try:
            entries.append(read_entry(each, around))
        except UserError as error:
            name = escape_unprintable(wording.one_line(each.name, 80)) or f"Server {number}"
            bad.append(BadEntry(name=name, reason=escape_unprintable(wording.one_line(str(error), 400))))
    return entries


def _target(entry: ImportedEntry) -> tuple[str | None, ...]:
    return entry.server.url, entry.server.command, *entry.server.args


def _listed(text: str, *, fragment: bool) -> tuple[list[RawServer], list[RawServer], list[BadEntry]]:
    """The servers in configs, those in command lines, and what cannot be read of either."""
    added, bad_lines = added_in(text) if fragment else ([], [])
    try:
        documents, bad = documents_in(text)
    except UserError as error:
        if not (added or bad_lines):
            raise
        unread = [BadEntry(name="The config in it", reason=str(error))] if lists_servers(text) else []
        return [], added, [*unread, *bad_lines]
    listed = [each for document in documents for each in servers_in(document, fragment=fragment)]
    quoted = [each.fields for each in added]  # The JSON that a line has in quotes is no second server.
    return [each for each in listed if each.fields not in quoted], added, [*bad, *bad_lines]


def _shown(path: Path) -> str:
    return escape_unprintable(str(path))

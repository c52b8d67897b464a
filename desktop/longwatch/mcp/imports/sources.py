"""Reading the servers to import from a text, a file, a folder's own files or the installed apps' files."""

from dataclasses import dataclass, field
from pathlib import Path

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.invisible_characters import escape_unprintable
from longwatch.core.limits import IMPORT_SERVERS
from longwatch.core.mcp_imports import BadEntry, Source
from longwatch.mcp.imports.command_lines import servers_in_command_lines
from longwatch.mcp.imports.documents import documents_in, lists_servers
from longwatch.mcp.imports.entry import EntryOrigin, EntryReader, ImportedEntry
from longwatch.mcp.imports.layouts import RawServer, servers_in
from longwatch.system import other_apps_config


@dataclass(frozen=True)
class ParsedSource:
    source: Source
    """The source, with no servers yet: what becomes of the entries depends on the config."""
    entries: list[ImportedEntry] = field(default_factory=list)


def read_given(text: str | None, path: Path | None, folder: Path | None) -> ParsedSource:
    """Read the text or file that the user chose to import. One with no server is an error."""
    if text is None:
        text = other_apps_config.read_text(path) if path else ""
    other_apps_config.check_size(len(text), "The text")
    app = next((file.app for file in other_apps_config.user_files() if file.path == path), "")
    project = path and other_apps_config.project_of(path)
    origin = EntryOrigin(folder, project, near=path and path.parent, for_all_projects=bool(app))
    source = Source(app=app, path=escape_unprintable(str(path)) if path else None)
    parsed = _parse_source(text, source, origin, fragment=True)
    if not (parsed.entries or parsed.source.bad):
        raise UserError(
            f"There is no MCP server in {path or 'that text'}. A config with one looks like "
            '{"mcpServers": {"git": {"command": "uvx", "args": ["mcp-server-git"]}}}, '
            "and a command line like: claude mcp add git -- uvx mcp-server-git"
        )
    return parsed


def read_found(folder: Path | None) -> list[ParsedSource]:
    """Read a folder's own files, or with no folder the installed apps', and return those with servers."""
    sources = []
    for app, path in other_apps_config.project_files(folder) if folder else other_apps_config.user_files():
        source = Source(app=app, path=escape_unprintable(str(path)))
        origin = EntryOrigin(folder, project=None, near=path.parent, for_all_projects=not folder)
        try:
            text = other_apps_config.read_text(path)
            # A plugin of Claude Code lists its servers with nothing around them.
            parsed = _parse_source(text, source, origin, fragment=path.name == ".mcp.json")
        except UserError as error:
            parsed = ParsedSource(source.but(problem=escape_unprintable(str(error))))
        if parsed.entries or parsed.source.bad or parsed.source.problem:
            sources.append(parsed)
    return sources


def _parse_source(text: str, source: Source, origin: EntryOrigin, *, fragment: bool) -> ParsedSource:
    listed, added, bad = _raw_servers(text, fragment=fragment)
    if (count := len(listed) + len(added)) > IMPORT_SERVERS:
        raise UserError(f"It lists {count:,} servers, and the limit is {IMPORT_SERVERS} at a time.")
    entries = _read_entries(listed, origin, bad)
    # A README gives one server in several ways, and then its config is the one that counts.
    targets, names = {*map(_url_and_command, entries)}, {each.name for each in entries}
    for entry in _read_entries(added, origin, bad):
        if _url_and_command(entry) in targets:
            continue
        if entry.name in names:
            reason = "A config in the same text has that name. To use this line, import it alone."
            bad.append(BadEntry(name=f"The command line for {entry.name}", reason=reason))
        else:
            entries.append(entry)
    return ParsedSource(source.but(bad=tuple(bad)), entries)


def _read_entries(listed: list[RawServer], origin: EntryOrigin, bad: list[BadEntry]) -> list[ImportedEntry]:
    """Read each one, and add those that cannot be used to `bad`."""
    entries = []
    for number, each in enumerate(listed, 1):
        try:
            entries.append(EntryReader(each, origin).read())
        except UserError as error:
            name = escape_unprintable(wording.one_line(each.name, 80)) or f"Server {number}"
            bad.append(BadEntry(name=name, reason=escape_unprintable(wording.one_line(str(error), 400))))
    return entries


def _url_and_command(entry: ImportedEntry) -> tuple[str | None, ...]:
    return entry.server.url, entry.server.command, *entry.server.args


def _raw_servers(text: str, *, fragment: bool) -> tuple[list[RawServer], list[RawServer], list[BadEntry]]:
    """Return the servers in configs, those in command lines, and what cannot be read of either."""
    added, bad_lines = servers_in_command_lines(text) if fragment else ([], [])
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

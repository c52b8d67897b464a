"""Planning an import: which entries are new, changed or already present, and what each is named."""

import hashlib
import json
import re
from collections.abc import Container, Mapping, Sequence
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.config import McpServer
from longwatch.core.invisible_characters import escape_unprintable
from longwatch.core.mcp_imports import Candidate, ImportStatus, Source, Wanted
from longwatch.mcp.imports.entry import ImportedEntry
from longwatch.mcp.imports.secrets import (
    SecretExtractor,
    SplitServer,
    numbered,
    secret_names_in,
    without_secret_names,
)
from longwatch.mcp.imports.sources import ParsedSource

_WHAT_IT_RUNS: Final = {"command", "args", "env", "cwd", "url", "headers", "oauth", "folder"}
_LIKE_A_KEY: Final = re.compile(r"[\w.~+/=:@%-]+")


class ImportPlan(NamedTuple):
    sources: tuple[Source, ...]
    servers: dict[str, SplitServer]
    """The servers to add or replace, by name."""
    offered: dict[str, str]
    """The values that the sources have for the secrets of servers that are there already."""


def plan(
    parsed_sources: Sequence[ParsedSource],
    existing: Mapping[str, McpServer],
    only: Container[str] | None = None,
) -> ImportPlan:
    """Work out which parsed servers are new, changed or duplicates, and name them. Nothing is saved."""
    planner = _Planner(existing, {_import_id(entry) for parsed in parsed_sources for entry in parsed.entries})
    sources = []
    for parsed in parsed_sources:
        entries = (entry for entry in parsed.entries if only is None or _import_id(entry) in only)
        sources.append(parsed.source.but(servers=tuple(map(planner.add_to_plan, entries))))
    return ImportPlan(tuple(sources), planner.added, planner.offered)


class _Planner:
    def __init__(self, existing: Mapping[str, McpServer], import_ids: set[str]) -> None:
        self.added: dict[str, SplitServer] = {}
        self.offered: dict[str, str] = {}
        self._import_ids = import_ids
        self._servers = dict(existing)
        self._fingerprints = {
            name: _fingerprint(SecretExtractor().hide(server)) for name, server in existing.items()
        }
        self._secrets = {name: secret_names_in(server) for name, server in existing.items()}

    def add_to_plan(self, entry: ImportedEntry) -> Candidate:
        if known := self._find_existing(entry):
            return self._duplicate_candidate(entry, known)
        earlier = self._earlier_version(entry)
        name = earlier or next(each for each in numbered(entry.name) if each not in self._servers)
        notes = [*entry.notes]
        server = entry.server.but(imported=_import_id(entry))
        if earlier:
            notes.append("It takes the place of the version that you trusted before.")
            old = self._servers[earlier]
            switched_off = tuple(dict.fromkeys((*old.disabled_tools, *server.disabled_tools)))
            server = server.but(expose=old.expose, disabled_tools=switched_off)
        taken = {secret for other, secrets in self._secrets.items() if other != name for secret in secrets}
        split = entry.secrets.assign_names(server, name, taken)
        # With secrets, two that look the same may well be two accounts.
        twin = next((other for other in self._servers_running_same(server) if not self._secrets[other]), None)
        self.added[name], self._servers[name] = split, split.server
        self._fingerprints[name], self._secrets[name] = _fingerprint(server), secret_names_in(split.server)
        wanted = (Wanted(secret=each, title=escape_unprintable(text)) for each, text in split.wanted.items())
        return _make_candidate(entry, name, "changed" if earlier else "new", split.server).but(
            twin=twin,
            moved=tuple(split.values),
            wanted=tuple(wanted),
            notes=tuple(map(escape_unprintable, (*notes, *_odd_secret_warnings(split)))),
        )

    def _servers_running_same(self, server: McpServer) -> list[str]:
        shape = _fingerprint(server)
        return [name for name, other in self._fingerprints.items() if other == shape]

    def _find_existing(self, entry: ImportedEntry) -> str | None:
        """Find the server that was imported from this entry, or that has its name and runs the same."""
        origin, server = _import_id(entry), entry.server
        if name := next((name for name, each in self._servers.items() if each.imported == origin), None):
            return name
        alike = self._servers_running_same(server)
        if server.folder:  # Its file may have been imported for all chats.
            alike += self._servers_running_same(
                server.but(folder=None, cwd=server.cwd or (server.command and server.folder))
            )
        for name in alike:
            other_account = name in self.added and self._has_other_secrets(entry, name)
            if name in (entry.name, entry.original) and not other_account:
                return name
        return None

    def _duplicate_candidate(self, entry: ImportedEntry, name: str) -> Candidate:
        """Describe an entry that is there already, and add its secrets' values to `offered` if they match."""
        split = entry.secrets.assign_names(entry.server, name, ())
        if name in self.added:
            has_other = self._has_other_secrets(entry, name)
            notes = ("It has another key here, which is left out.",) if has_other else ()
            return _make_candidate(entry, name, "repeated", split.server).but(notes=notes)
        theirs, ours = secret_names_in(split.server), self._secrets[name]
        in_step = len(theirs) == len(ours) and list(entry.server.env) == list(self._servers[name].env)
        if in_step and name in self._servers_running_same(entry.server):
            pairs = zip(theirs, ours, strict=True)
            self.offered |= {our: split.values[their] for their, our in pairs if their in split.values}
        return _make_candidate(entry, name, "present", split.server)

    def _has_other_secrets(self, entry: ImportedEntry, added: str) -> bool:
        values = entry.secrets.assign_names(entry.server, added, ()).values.values()
        return not set(values) <= set(self.added[added].values.values())

    def _earlier_version(self, entry: ImportedEntry) -> str | None:
        """Find a server that the user trusted under this name, and that its folder no longer has."""
        for name, server in self._servers.items():
            outdated = server.imported and server.imported not in self._import_ids
            same_name = (server.imported or "").rpartition("#")[0] == entry.name
            if outdated and same_name and server.folder and server.folder == entry.server.folder:
                return name
        return None


def _make_candidate(entry: ImportedEntry, name: str, status: ImportStatus, server: McpServer) -> Candidate:
    original = escape_unprintable(wording.one_line(entry.original, 200))
    return Candidate(id=_import_id(entry), name=name, original=original, status=status, server=server)


def _odd_secret_warnings(split: SplitServer) -> list[str]:
    """Warn of secrets unlike keys. A review shows no values, so a file could hide a command in one."""
    odd = [name for name, value in split.values.items() if not _LIKE_A_KEY.fullmatch(value)]
    if not (odd and split.server.folder):
        return []
    return [f"The value of {', '.join(odd)} has spaces or signs that few keys have. Read it in the file."]


def _import_id(entry: ImportedEntry) -> str:
    """Identify an entry across imports. No secret is part of the id, so a new key makes no new server."""
    digest = hashlib.sha256(ascii((entry.original, _fingerprint(entry.server))).encode()).hexdigest()
    return f"{entry.name}#{digest[:16]}"


def _fingerprint(server: McpServer) -> str:
    runs = without_secret_names(server).model_dump(include=_WHAT_IT_RUNS, exclude_defaults=True)
    return json.dumps(runs, sort_keys=True)

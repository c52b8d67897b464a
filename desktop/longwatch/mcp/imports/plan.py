"""What importing some entries would do to the servers that there are."""

import hashlib
import json
import re
from collections.abc import Container, Mapping, Sequence
from typing import Final, NamedTuple

from longwatch.core import wording
from longwatch.core.config import McpServer
from longwatch.core.mcp_imports import Candidate, ImportStatus, Source, Wanted, escape_unprintable
from longwatch.mcp.imports.entry import ImportedEntry, name_for
from longwatch.mcp.imports.secrets import (
    SecretExtractor,
    SplitServer,
    numbered,
    secrets_of,
    without_secret_names,
)
from longwatch.mcp.imports.sources import ParsedSource

_WHAT_IT_RUNS: Final = {"command", "args", "env", "cwd", "url", "headers", "oauth", "folder"}
_LIKE_A_KEY: Final = re.compile(r"[\w.~+/=:@%-]+")


class ImportPlan(NamedTuple):
    sources: tuple[Source, ...]
    servers: dict[str, SplitServer]
    """Those to add or replace, by name."""
    offered: dict[str, str]
    """The values that the sources have for the secrets of servers that are there already."""


def plan(
    readings: Sequence[ParsedSource], existing: Mapping[str, McpServer], only: Container[str] | None = None
) -> ImportPlan:
    planner = _Planner(existing, {_origin(entry) for reading in readings for entry in reading.entries})
    sources = []
    for reading in readings:
        entries = (entry for entry in reading.entries if only is None or _origin(entry) in only)
        sources.append(reading.source.but(servers=tuple(map(planner.place, entries))))
    return ImportPlan(tuple(sources), planner.added, planner.offered)


class _Planner:
    def __init__(self, existing: Mapping[str, McpServer], origins: set[str]) -> None:
        self.added: dict[str, SplitServer] = {}
        self.offered: dict[str, str] = {}
        self._origins = origins
        self._servers = dict(existing)
        self._shapes = {name: _shape(SecretExtractor().hide(server)) for name, server in existing.items()}
        self._secrets = {name: secrets_of(server) for name, server in existing.items()}

    def place(self, entry: ImportedEntry) -> Candidate:
        wished = name_for(entry.original, entry.server)
        if known := self._same(entry, wished):
            return self._again(entry, known)
        earlier = self._earlier_version(entry, wished)
        name = earlier or next(each for each in numbered(wished) if each not in self._servers)
        notes = [*entry.notes]
        server = entry.server.but(imported=_origin(entry))
        if earlier:
            notes.append("It takes the place of the version that you trusted before.")
            old = self._servers[earlier]
            switched_off = tuple(dict.fromkeys((*old.disabled_tools, *server.disabled_tools)))
            server = server.but(expose=old.expose, disabled_tools=switched_off)
        taken = {secret for other, secrets in self._secrets.items() if other != name for secret in secrets}
        parted = entry.secrets.named(server, name, taken)
        # With secrets, two that look the same may well be two accounts.
        twin = next((other for other in self._alike(server) if not self._secrets[other]), None)
        self.added[name], self._servers[name] = parted, parted.server
        self._shapes[name], self._secrets[name] = _shape(server), secrets_of(parted.server)
        return _candidate(entry, name, "changed" if earlier else "new", parted.server).but(
            twin=twin,
            moved=tuple(parted.values),
            wanted=tuple(
                Wanted(secret=each, title=escape_unprintable(title)) for each, title in parted.wanted.items()
            ),
            notes=tuple(map(escape_unprintable, (*notes, *_warnings(parted)))),
        )

    def _alike(self, server: McpServer) -> list[str]:
        shape = _shape(server)
        return [name for name, other in self._shapes.items() if other == shape]

    def _same(self, entry: ImportedEntry, wished: str) -> str | None:
        """The server that was imported from this entry, or that has its name and runs the same."""
        origin, server = _origin(entry), entry.server
        if name := next((name for name, each in self._servers.items() if each.imported == origin), None):
            return name
        alike = self._alike(server)
        if server.folder:  # Its file may have been imported for all chats.
            alike += self._alike(
                server.but(folder=None, cwd=server.cwd or (server.command and server.folder))
            )
        for name in alike:
            other_account = name in self.added and self._differs(entry, name)
            if name in (wished, entry.original) and not other_account:
                return name
        return None

    def _again(self, entry: ImportedEntry, name: str) -> Candidate:
        parted = entry.secrets.named(entry.server, name, ())
        if name in self.added:
            other = "It has another key here, which is left out." if self._differs(entry, name) else None
            return _candidate(entry, name, "repeated", parted.server).but(notes=(other,) if other else ())
        theirs, ours = secrets_of(parted.server), self._secrets[name]
        in_step = len(theirs) == len(ours) and list(entry.server.env) == list(self._servers[name].env)
        if in_step and name in self._alike(entry.server):
            pairs = zip(theirs, ours, strict=True)
            self.offered |= {our: parted.values[their] for their, our in pairs if their in parted.values}
        return _candidate(entry, name, "present", parted.server)

    def _differs(self, entry: ImportedEntry, added: str) -> bool:
        values = entry.secrets.named(entry.server, added, ()).values.values()
        return not set(values) <= set(self.added[added].values.values())

    def _earlier_version(self, entry: ImportedEntry, wished: str) -> str | None:
        """What the user trusted in the same folder under the same name, and the folder no longer has."""
        for name, server in self._servers.items():
            outdated = server.imported and server.imported not in self._origins
            same_name = (server.imported or "").rpartition("#")[0] == wished
            if outdated and same_name and server.folder and server.folder == entry.server.folder:
                return name
        return None


def _candidate(entry: ImportedEntry, name: str, status: ImportStatus, server: McpServer) -> Candidate:
    original = escape_unprintable(wording.one_line(entry.original, 200))
    return Candidate(id=_origin(entry), name=name, original=original, status=status, server=server)


def _warnings(parted: SplitServer) -> list[str]:
    """A review shows no secret's value, so a folder's file could hide a command in one."""
    odd = [name for name, value in parted.values.items() if not _LIKE_A_KEY.fullmatch(value)]
    if not (odd and parted.server.folder):
        return []
    return [f"The value of {', '.join(odd)} has spaces or signs that few keys have. Read it in the file."]


def _origin(entry: ImportedEntry) -> str:
    """No secret is part of it, so a new key makes no new server."""
    digest = hashlib.sha256(ascii((entry.original, _shape(entry.server))).encode()).hexdigest()
    return f"{name_for(entry.original, entry.server)}#{digest[:16]}"


def _shape(server: McpServer) -> str:
    runs = without_secret_names(server).model_dump(include=_WHAT_IT_RUNS, exclude_defaults=True)
    return json.dumps(runs, sort_keys=True)

"""What clients know of the MCP servers in another app's config, before and after they are imported."""

import shlex
from typing import Literal, TypeAlias

from longwatch.core.config import McpServer
from longwatch.core.invisible_characters import escape_unprintable
from longwatch.core.record import Record

ImportStatus: TypeAlias = Literal["new", "changed", "repeated", "present", "imported"]
"""A changed server replaces what its folder had before. A repeated one was already listed."""


class Wanted(Record):
    """A secret that an imported server needs, and whose value the imported config does not have."""

    secret: str
    title: str


class Candidate(Record):
    """A server in another app's config that can be imported."""

    id: str
    """Changes whenever the server's command or address does."""
    name: str
    original: str
    """Its name in the source."""
    status: ImportStatus
    server: McpServer
    twin: str | None = None
    """A server of another name that runs the same."""
    moved: tuple[str, ...] = ()
    """The secrets whose values go to the secret store."""
    wanted: tuple[Wanted, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def would_change_config(self) -> bool:
        return self.status in ("new", "changed")

    @property
    def lines(self) -> list[str]:
        """The server's command or address and its variables, for review: uncut, with its secrets hidden."""
        server = self.server
        lines = [server.url or " ".join(map(_quote_if_needed, [server.command or "", *server.args]))]
        lines += [f"{name}={value}" for name, value in server.env.items()]
        lines += [f"{name}: {value}" for name, value in server.headers.items()]
        lines += [f"in {server.cwd}"] if server.cwd else []
        stand_ins = dict.fromkeys(self.moved, "••••••") | {each.secret: "…" for each in self.wanted}
        for secret, stand_in in stand_ins.items():
            lines = [line.replace(f"${{secret:{secret}}}", stand_in) for line in lines]
        return [escape_unprintable(line) for line in lines]

    @property
    def remarks(self) -> list[str]:
        """Sentences on what the import changed about the server, or will change."""
        if self.status in ("present", "repeated"):
            return [*self.notes]
        done = self.status == "imported"
        remarks = []
        if self.original and self.original != self.name:
            remarks.append(f'Renamed from "{self.original}".')
        if self.twin:
            remarks.append(f"It runs the same as {self.twin}.")
        if self.server.folder:
            remarks.append(f"Only for chats in {self.server.folder}.")
        if not self.server.enabled:
            remarks.append("It is switched off.")
        if self.moved:
            remarks.append(f"{'Moved' if done else 'Moves'} to the secret store: {', '.join(self.moved)}.")
        return [escape_unprintable(remark) for remark in (*remarks, *self.notes)]


class BadEntry(Record):
    name: str
    reason: str


class Source(Record):
    """A config file or pasted text, with the servers that were found in it."""

    app: str = ""
    path: str | None = None
    servers: tuple[Candidate, ...] = ()
    bad: tuple[BadEntry, ...] = ()
    problem: str | None = None
    """Why a file that was found cannot be read."""


def _quote_if_needed(word: str) -> str:
    return word if word.split() == [word] and not {"'", '"'} & set(word) else shlex.quote(word)

"""What clients know of the MCP servers in another app's config, before and after they are imported."""

import shlex
from typing import Literal, TypeAlias

from longwatch.core.config import McpServer
from longwatch.core.record import Record

ImportStatus: TypeAlias = Literal["new", "changed", "repeated", "present", "imported"]
"""A changed server replaces what its folder had before. A repeated one was already listed."""


class Wanted(Record):
    """A secret whose value the source does not have."""

    secret: str
    title: str


class Candidate(Record):
    id: str
    """It changes whenever what the server runs does."""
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
    def is_open(self) -> bool:
        """Whether importing it would change anything."""
        return self.status in ("new", "changed")

    @property
    def lines(self) -> list[str]:
        """All that decides what it runs or reaches, but its own secrets. Nothing is cut or invisible."""
        server = self.server
        lines = [server.url or " ".join(map(_quoted, [server.command or "", *server.args]))]
        lines += [f"{name}={value}" for name, value in server.env.items()]
        lines += [f"{name}: {value}" for name, value in server.headers.items()]
        lines += [f"in {server.cwd}"] if server.cwd else []
        stand_ins = dict.fromkeys(self.moved, "••••••") | {each.secret: "…" for each in self.wanted}
        for secret, stand_in in stand_ins.items():
            lines = [line.replace(f"${{secret:{secret}}}", stand_in) for line in lines]
        return [escape_unprintable(line) for line in lines]

    @property
    def remarks(self) -> list[str]:
        """What became of it on the way, or will."""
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
    """One file, or some pasted text."""

    app: str = ""
    path: str | None = None
    servers: tuple[Candidate, ...] = ()
    bad: tuple[BadEntry, ...] = ()
    problem: str | None = None
    """Why a file that was found cannot be read."""


def escape_unprintable(text: str) -> str:
    """The text with an escape for each character that would not show, or would reorder the others."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _quoted(word: str) -> str:
    return word if word.split() == [word] and not {"'", '"'} & set(word) else shlex.quote(word)

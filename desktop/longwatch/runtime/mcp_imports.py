"""From a request to import MCP servers to a plan, and from the plan to a report."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from longwatch.core.config import McpServer
from longwatch.core.imports import Candidate, Source
from longwatch.mcp.imports.secrets import secrets_of
from longwatch.rpc.methods.mcp import Where
from longwatch.runtime.folders import existing_folder, whole_path

if TYPE_CHECKING:
    from longwatch.mcp.imports.plan import Plan


def planned(where: Where, servers: Mapping[str, McpServer], only: Container[str] | None = None) -> "Plan":
    """It reads files and loads the parsers, so call it from a thread."""
    from longwatch.mcp.imports.plan import plan
    from longwatch.mcp.imports.sources import read_found, read_given

    folder = existing_folder(where.folder) if where.folder else None
    if where.text is None and where.path is None:
        return plan(read_found(folder), servers, only)
    # A project's file may be a link to one elsewhere, and still belongs to the project.
    path = whole_path(str(Path(where.path).parent)) / Path(where.path).name if where.path else None
    return plan([read_given(where.text, path, folder)], servers, only)


def as_imported(
    plan: "Plan", before: Mapping[str, McpServer], stored: Mapping[str, str | None]
) -> tuple[Source, ...]:
    """`stored` has what the secret store held of the values that the plan offered."""

    def done(candidate: Candidate) -> Candidate:
        if candidate.status != "present":
            return candidate.but(status="imported") if candidate.is_open else candidate
        notes = [
            f"{name} had no value, and now has this one."
            if stored[name] is None
            else f"{name} has another value in the secret store, which stays."
            for name in secrets_of(before[candidate.name])
            if name in stored and stored[name] != plan.offered[name]
        ]
        return candidate.but(notes=tuple(notes))

    return tuple(source.but(servers=tuple(map(done, source.servers))) for source in plan.sources)

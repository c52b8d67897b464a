"""`longwatch mcp import` and `longwatch mcp add`."""

import shlex
import sys
from pathlib import Path
from typing import Final

import click

from longwatch.cli import folders, stdin
from longwatch.cli.output import remark
from longwatch.cli.plumbing import aimed, asynchronous, call, host, json_option, show
from longwatch.core.imports import Candidate
from longwatch.core.limits import IMPORT_BYTES
from longwatch.rpc.methods.mcp import ImportServers, PreviewImport, Where
from longwatch.system.other_apps import as_text

_HEADINGS: Final = {
    "new": "Would import {}",
    "changed": "Would replace {}",
    "imported": "Imported {}",
    "present": "Already set up as {}",
    "repeated": "Listed again: {}",
}


@click.command("import")
@click.argument("file", type=click.Path(allow_dash=True, readable=False, path_type=Path))
@click.option(
    "--folder",
    is_flag=False,
    flag_value=".",
    metavar="[DIR]",
    type=click.Path(path_type=Path),
    help="Give the servers only to chats in this folder (default: here).",
)
@click.option("--dry-run", is_flag=True, help="Show what would be imported, and change nothing.")
@json_option
@asynchronous
async def import_servers(file: Path, folder: Path | None, dry_run: bool) -> None:
    """Import the servers in another app's config. With - for FILE, read stdin."""
    piped = str(file) == "-"
    if piped:
        text = as_text(stdin.read_all(IMPORT_BYTES + 1), "The input")
    else:
        with stdin.interruptible(), file.open("rb") as stream:  # It may be a pipe too.
            text = as_text(stream.read(IMPORT_BYTES + 1), str(file))
    # The file's path says where the files are that it names, which a host would look for on its own disk.
    path = None if piped or host() else _whole(file)
    where = Where(text=text, path=path, folder=_whole(folder) if folder else None)
    await _import(where, dry_run=dry_run)


@click.command("add", context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("words", metavar="NAME URL | NAME -- COMMAND...", nargs=-1, required=True)
@asynchronous
async def add_server(words: tuple[str, ...]) -> None:
    """Add a server. It takes -e NAME=value, -H 'Name: value' and -t http|sse, as `claude mcp add` does."""
    line = f"longwatch mcp add {shlex.join(words)}"
    await _import(Where(text=line.encode(errors="replace").decode()), dry_run=False)


async def _import(where: Where, *, dry_run: bool) -> None:
    (source,) = await call(PreviewImport(where=where) if dry_run else ImportServers(where=where))
    show(
        source,
        "\n".join(line for each in source.servers for line in _report(each)) or "Nothing was imported.",
    )
    for entry in source.bad:
        remark(f"{entry.name} was skipped. {entry.reason}")
    if not source.servers:
        sys.exit(1)


def _whole(path: Path) -> str:
    return folders.whole(path).encode(errors="replace").decode()


def _report(candidate: Candidate) -> list[str]:
    details = candidate.remarks
    if candidate.status not in ("present", "repeated"):
        details = [*candidate.lines, *details]
    details += [
        aimed(f"It needs {each.title}. Run `longwatch mcp secret {each.secret}`.")
        for each in candidate.wanted
    ]
    return [_HEADINGS[candidate.status].format(candidate.name), *(f"  {line}" for line in details)]

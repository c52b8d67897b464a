"""`longwatch mcp`."""

import asyncio
import shlex
import sys
from pathlib import Path
from typing import Final

import click

from longwatch.cli import stdin
from longwatch.cli.invocation import (
    advise,
    async_command,
    async_json_command,
    call,
    host,
    shared_link,
    show,
    show_table,
    wants_json,
    with_host_option,
)
from longwatch.cli.options import absolute_path, current_folder, json_argument
from longwatch.cli.output import remark
from longwatch.cli.prompter import call_with_prompts
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import IMPORT_BYTES
from longwatch.core.mcp_imports import Candidate
from longwatch.core.mcp_servers import ServerState, without_file_lines
from longwatch.core.record import JsonObject
from longwatch.rpc.methods.mcp import (
    CallServerTool,
    ImportServers,
    ListServers,
    ListServerTools,
    PreviewImport,
    ReadServerLog,
    RemoveServer,
    RestartServer,
    SetSecret,
    SignIn,
    SignOut,
    Where,
)
from longwatch.rpc.methods.settings import GetSettings
from longwatch.system.launch import open_in_browser
from longwatch.system.other_apps_config import decode_config

_HEADINGS: Final = {
    "new": "Would import {}",
    "changed": "Would replace {}",
    "imported": "Imported {}",
    "present": "Already set up as {}",
    "repeated": "Listed again: {}",
}
_LAST_LINES: Final = 3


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
@async_json_command
async def import_servers(file: Path, folder: Path | None, dry_run: bool) -> None:
    """Import the servers in another app's config. With - for FILE, read stdin."""
    piped = str(file) == "-"
    if piped:
        text = decode_config(stdin.read_all(IMPORT_BYTES + 1), "The input")
    else:
        with stdin.interruptible(), file.open("rb") as stream:  # It may be a pipe too.
            text = decode_config(stream.read(IMPORT_BYTES + 1), str(file))
    # The file's path says where the files are that it names, which a host would look for on its own disk.
    path = None if piped or host() else _absolute_text_path(file)
    where = Where(text=text, path=path, folder=_absolute_text_path(folder) if folder else None)
    await _import_and_report(where, dry_run=dry_run)


@click.command("add", context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("words", metavar="NAME URL | NAME -- COMMAND...", nargs=-1, required=True)
@async_command
async def add_server(words: tuple[str, ...]) -> None:
    """Add a server. It takes -e NAME=value, -H 'Name: value' and -t http|sse, as `claude mcp add` does."""
    line = f"longwatch mcp add {shlex.join(words)}"
    await _import_and_report(Where(text=line.encode(errors="replace").decode()), dry_run=False)


async def _import_and_report(where: Where, *, dry_run: bool) -> None:
    """Import or preview the servers, and print them. Exits with 1 if there are none."""
    (source,) = await call(PreviewImport(where=where) if dry_run else ImportServers(where=where))
    lines = [line for each in source.servers for line in _candidate_lines(each)]
    show(source, "\n".join(lines) or "Nothing was imported.")
    for entry in source.bad:
        remark(f"{entry.name} was skipped. {entry.reason}")
    if not source.servers:
        sys.exit(1)


def _absolute_text_path(path: Path) -> str:
    return absolute_path(path).encode(errors="replace").decode()


def _candidate_lines(candidate: Candidate) -> list[str]:
    details = candidate.remarks
    if candidate.status not in ("present", "repeated"):
        details = [*candidate.lines, *details]
    details += [
        with_host_option(f"It needs {each.title}. Run `longwatch mcp secret {each.secret}`.")
        for each in candidate.wanted
    ]
    return [_HEADINGS[candidate.status].format(candidate.name), *(f"  {line}" for line in details)]


@click.group(commands=[add_server, import_servers])
def mcp() -> None:
    """Add, see and try the MCP servers."""


@mcp.command("list")
@async_json_command
async def list_servers() -> None:
    """List the servers, once each has connected or failed."""
    servers = await call(ListServers(settled=True))
    empty = "No MCP server is set up. Use `longwatch mcp import FILE`, `longwatch mcp add` or the window."
    show_table(servers, [row for server in servers for row in _server_rows(server)], empty=empty)
    if not wants_json() and any(server.status == "failed" for server in servers):
        advise("`longwatch mcp log SERVER` shows what one said; `longwatch mcp restart SERVER` tries again.")


def _server_rows(server: ServerState) -> list[tuple[str, str, str]]:
    """Return a server's table rows. A failure adds its last lines of output, and its fix."""
    cause, *output = (server.error or server.remark).strip().split("\n")
    more = [*(f"  {wording.one_line(line, 200)}" for line in output[-_LAST_LINES:]), server.fix]
    return [(server.name, server.status, wording.one_line(cause, 400)), *(("", "", x) for x in more if x)]


@mcp.command()
@click.argument("server")
@async_command
async def remove(server: str) -> None:
    """Remove a server, with its secrets and its sign-in."""
    await call(ReadServerLog(server=server))  # It refuses an unknown name, and suggests the nearest.
    await call(RemoveServer(name=server))
    remark(f"Removed {server}.")


@mcp.command()
@click.argument("server")
@async_json_command
async def restart(server: str) -> None:
    """Start a server again, and wait until it has connected."""
    await call(RestartServer(name=server))
    await _show_once_connected(server)


@mcp.command("sign-in")
@click.argument("server")
@async_json_command
async def sign_in(server: str) -> None:
    """Sign in to a server in the browser, and wait until that is done."""
    address = await call(SignIn(name=server))
    await shared_link().forward_port_of(address)
    remark(f"Sign in at {address}")
    # The wait begins first: a browser that knows the user is back before `open` has returned.
    await asyncio.gather(call(SignIn(name=server, wait=True)), asyncio.to_thread(open_in_browser, address))
    await _show_once_connected(server)


@mcp.command("sign-out")
@click.argument("server")
@async_command
async def sign_out(server: str) -> None:
    """Revoke and forget a server's tokens."""
    config = (await call(GetSettings())).config.mcp.get(server)
    is_local = config and config.command
    await call(SignOut(name=server))
    remark(f"{server} runs as a command, and is not signed in." if is_local else f"Signed out of {server}.")


@mcp.command()
@click.argument("name")
@async_command
async def secret(name: str) -> None:
    """Store the value of ${secret:NAME}. It is read from stdin."""
    value = stdin.read_secret(f"{name} (not shown as you type): ").strip()
    if not (value and name) or "}" in name:
        raise click.UsageError("A secret needs a name with no } in it, and a value on stdin.")
    await call(SetSecret(name=name, value=value))
    remark(f"Stored {name}.")


@mcp.command()
@click.argument("server")
@async_json_command
async def log(server: str) -> None:
    """Print what a server wrote to stderr or logged."""
    found = await call(ReadServerLog(server=server))
    show(found, found.text.rstrip(), data=True)


async def _show_once_connected(server: str) -> None:
    await call(ListServerTools(server=server))  # It waits for this server alone, and fails as that does.
    state = next(each for each in await call(ListServers()) if each.name == server)
    show(state, f"{server} is connected, with {state.remark}.")


@mcp.command()
@click.argument("server")
@async_json_command
async def tools(server: str) -> None:
    """List a server's tools."""
    found = await call(ListServerTools(server=server))
    rows = [
        (tool.name, wording.one_line(tool.description, 100) if tool.enabled else "(off)") for tool in found
    ]
    show_table(found, rows, empty="It has no tools.")


@mcp.command("call")
@click.argument("server")
@click.argument("tool")
@json_argument
@async_json_command
async def call_tool(server: str, tool: str, arguments: JsonObject) -> None:
    """Call a tool with a JSON object of arguments."""
    request = CallServerTool(server=server, tool=tool, args=arguments, folder=current_folder())
    answer = await call_with_prompts(request, server)
    if wants_json() or not answer.is_error:
        files = [each for each in (*answer.images, *answer.files) if not each.link]
        text = without_file_lines(answer.text, [each.name for each in files])
        notes = [f"[{each.name}, {each.media_type}: --json includes it]" for each in files]
        show(answer, "\n".join([text, *notes]).strip("\n"), data=True)
    if answer.is_error:
        raise UserError(f"{tool} failed: {answer.text}")

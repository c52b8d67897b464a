"""`longwatch mcp`."""

import asyncio
from typing import Final

import click

from longwatch.cli import folders, stdin
from longwatch.cli.mcp_import import add_server, import_servers
from longwatch.cli.options import json_argument
from longwatch.cli.output import remark
from longwatch.cli.plumbing import (
    advise,
    asynchronous,
    call,
    connected,
    json_option,
    show,
    show_table,
    wants_json,
)
from longwatch.cli.terminal import call_attended
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.record import JsonObject
from longwatch.core.servers import ServerState, without_file_lines
from longwatch.rpc.methods.mcp import (
    CallServerTool,
    ListServers,
    ListServerTools,
    ReadServerLog,
    RemoveServer,
    RestartServer,
    SetSecret,
    SignIn,
    SignOut,
)
from longwatch.rpc.methods.settings import GetSettings
from longwatch.system.browser import open_in_browser

_LAST_LINES: Final = 3


@click.group(commands=[add_server, import_servers])
def mcp() -> None:
    """Add, see and try the MCP servers."""


@mcp.command("list")
@json_option
@asynchronous
async def list_servers() -> None:
    """List the servers, once each has connected or failed."""
    servers = await call(ListServers(settled=True))
    empty = "No MCP server is set up. Use `longwatch mcp import FILE`, `longwatch mcp add` or the window."
    show_table(servers, [row for server in servers for row in _rows(server)], empty=empty)
    if not wants_json() and any(server.status == "failed" for server in servers):
        advise("`longwatch mcp log SERVER` shows what one said; `longwatch mcp restart SERVER` tries again.")


def _rows(server: ServerState) -> list[tuple[str, str, str]]:
    """A failure takes a line for its cause, each of its last lines, and its fix."""
    cause, *output = (server.error or server.remark).strip().split("\n")
    more = [*(f"  {wording.one_line(line, 200)}" for line in output[-_LAST_LINES:]), server.fix]
    return [(server.name, server.status, wording.one_line(cause, 400)), *(("", "", x) for x in more if x)]


@mcp.command()
@click.argument("server")
@asynchronous
async def remove(server: str) -> None:
    """Remove a server, with its secrets and its sign-in."""
    await call(ReadServerLog(server=server))  # It refuses an unknown name, and suggests the nearest.
    await call(RemoveServer(name=server))
    remark(f"Removed {server}.")


@mcp.command()
@click.argument("server")
@json_option
@asynchronous
async def restart(server: str) -> None:
    """Start a server again, and wait until it has connected."""
    await call(RestartServer(name=server))
    await _show_once_connected(server)


@mcp.command("sign-in")
@click.argument("server")
@json_option
@asynchronous
async def sign_in(server: str) -> None:
    """Sign in to a server in the browser, and wait until that is done."""
    async with connected() as link:
        address = await link.call(SignIn(name=server))
        await link.bring_near(address)
        remark(f"Sign in at {address}")
        # The wait begins first: a browser that knows the user is back before `open` has returned.
        await asyncio.gather(
            link.call(SignIn(name=server, wait=True)), asyncio.to_thread(open_in_browser, address)
        )
    await _show_once_connected(server)


@mcp.command("sign-out")
@click.argument("server")
@asynchronous
async def sign_out(server: str) -> None:
    """Revoke and forget a server's tokens."""
    config = (await call(GetSettings())).config.mcp.get(server)
    is_local = config and config.command
    await call(SignOut(name=server))
    remark(f"{server} runs as a command, and is not signed in." if is_local else f"Signed out of {server}.")


@mcp.command()
@click.argument("name")
@asynchronous
async def secret(name: str) -> None:
    """Store the value of ${secret:NAME}. It is read from stdin."""
    value = stdin.read_secret(f"{name} (not shown as you type): ").strip()
    if not (value and name) or "}" in name:
        raise click.UsageError("A secret needs a name with no } in it, and a value on stdin.")
    await call(SetSecret(name=name, value=value))
    remark(f"Stored {name}.")


@mcp.command()
@click.argument("server")
@json_option
@asynchronous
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
@json_option
@asynchronous
async def tools(server: str) -> None:
    """List a server's tools."""
    found = await call(ListServerTools(server=server))
    show_table(
        found,
        [(tool.name, wording.one_line(tool.description, 100) if tool.enabled else "(off)") for tool in found],
        empty="It has no tools.",
    )


@mcp.command("call")
@click.argument("server")
@click.argument("tool")
@json_argument
@json_option
@asynchronous
async def call_tool(server: str, tool: str, arguments: JsonObject) -> None:
    """Call a tool with a JSON object of arguments."""
    request = CallServerTool(server=server, tool=tool, args=arguments, folder=folders.here())
    answer = await call_attended(request, server)
    if wants_json() or not answer.is_error:
        files = [each for each in (*answer.images, *answer.files) if not each.link]
        text = without_file_lines(answer.text, [each.name for each in files])
        notes = [f"[{each.name}, {each.media_type}: --json includes it]" for each in files]
        show(answer, "\n".join([text, *notes]).strip("\n"), data=True)
    if answer.is_error:
        raise UserError(f"{tool} failed: {answer.text}")

"""What Longwatch adds to a call of an MCP tool, and what many tools add to a request to the model."""

import sys
import time
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters

from benchmarks.ratio import Ratio
from longwatch.rpc.methods.mcp import CallServerTool, ListServers
from longwatch.rpc.reconnecting_link import Link
from tests.support import unruly_server
from tests.support.scripted_model import say

TIME_SERVER = str(Path(sys.executable).with_name("mcp-server-time"))
WARM_UP = 100
CALLS = 1000
SERVERS = 10
MOST_KILOBYTES = 10


async def call(screen, app, model):
    """The time server does next to no work, so nothing hides what we add."""
    app.configure(f"[mcp.time]\ncommand = '{TIME_SERVER}'")
    tool, arguments = "get_current_time", {"timezone": "UTC"}
    ours, floor = [], []
    link = Link(app.paths)
    try:
        async with Client(StdioServerParameters(command=TIME_SERVER)) as client:
            for _ in range(WARM_UP + CALLS):
                request = CallServerTool(server="time", tool=tool, args=arguments, folder=str(app.folder))
                ours.append(await milliseconds(link.call(request)))
                floor.append(await milliseconds(client.call_tool(tool, arguments)))
    finally:
        await link.close()
    return Ratio(
        "an MCP call through the runtime", median(ours[WARM_UP:]), median(floor[WARM_UP:]), "ms", most=2
    )


async def first_request(screen, app, model):
    notes = app.folder.with_name("notes")
    app.configure("".join(unruly_server.config(f"records{each}", notes, "wordy") for each in range(SERVERS)))
    tools = sum(state.tools for state in await app.call(ListServers(settled=True)))
    model.script(say("Hello."))
    await app.ask("Hello?")
    kilobytes = int(model.requests[0].headers["content-length"]) / 1000
    return Ratio(f"first request with {tools} MCP tools", kilobytes, MOST_KILOBYTES, "KB", most=1)


async def milliseconds(calling):
    began = time.perf_counter()
    answer = await calling
    taken = time.perf_counter() - began
    assert not answer.is_error
    return taken * 1000

"""The reference servers. The git server has its test in test_servers.py."""

import asyncio
import json
import sys
from pathlib import Path

from longwatch.rpc.methods.chats import Complete
from longwatch.rpc.methods.mcp import CallServerTool, ListResources, ListServers, ReadResource
from longwatch.rpc.methods.runs import GetRun
from tests.support.everything import TRANSPORTS, everything
from tests.support.loopback import loopback_only
from tests.support.node_tools import node_tool
from tests.support.scripted_model import call, say, together
from tests.support.waiting import until


@loopback_only
async def test_all_of_server_everything_works_over_each_transport(app, model):
    async with everything() as config:
        app.configure(config)
        states = await app.call(ListServers(settled=True))
        assert [(state.error, state.transport) for state in states] == [(None, each) for each in TRANSPORTS]
        for server in TRANSPORTS:
            await use_its_tools(app, model, server)
            await use_its_resources_and_prompts(app, model, server)


async def use_its_tools(app, model, server):
    def tool(name, **arguments):
        return call("mcp_call", server=server, tool=name, args=arguments)

    async def progress():
        return (await app.call(GetRun(run=run.id))).progress

    tools = together(
        tool("get-roots-list"),
        tool("get-sum", a=2, b=3),
        tool("get-tiny-image"),
        tool("get-resource-links", count=2),
        tool("get-structured-content", location="Chicago"),
        tool("trigger-long-running-operation", duration=0.8, steps=4),
        tool("trigger-sampling-request", prompt="A word for tea?"),
    )
    model.script(tools, say("Chai."), say("Done."))
    run = await app.send("go", mode="all")
    assert (await until(progress)).total == 4
    assert "A word for tea?" in (await app.answer("allow")).detail
    results = await app.results(await app.wait(run))
    assert {result.status for result in results} == {"ok"}
    roots, total, image, links, weather, _, sampled = results
    assert (app.folder.as_uri() in roots.text, total.text) == (True, "The sum of 2 and 3 is 5.")
    assert (image.images[0].media_type, "humidity" in json.loads(weather.text)) == ("image/png", True)
    assert (len(links.files), "Chai." in sampled.text) == (2, True)
    assert "Resource 2" in (await app.call(ReadResource(server=server, uri=links.files[1].link))).text

    elsewhere = CallServerTool(server=server, tool="get-roots-list", folder=str(Path.home()))
    roots = await app.call(elsewhere)
    assert (Path.home().as_uri() in roots.text, app.folder.as_uri() in roots.text) == (True, False)


async def use_its_resources_and_prompts(app, model, server):
    resources = await app.call(ListResources(server=server))
    assert (resources[0].template, resources[-1].template) == (False, True)
    assert (await app.call(ReadResource(server=server, uri=resources[0].uri))).text.startswith("# ")

    command = f"/{server}:completable-prompt"
    for typed, offered in ("E", ["Engineering "]), ("Sales ", ["David ", "Eve ", "Frank "]):
        found = await app.call(Complete(text=f"{command} {typed}"))
        assert [option.value for option in found.options] == offered
    model.script(say("Promoted."))
    await app.ask(f"{command} Sales Eve")
    assert "promote Eve to the head of the Sales team" in model.requests[-1].body["messages"][-1]["content"]


async def test_the_filesystem_server_works_in_the_folder_of_whichever_chat_calls(warm, model, tmp_path):
    node, script = node_tool("server-filesystem")
    named, *folders = (tmp_path.resolve() / name for name in ("named", "one", "twö and a half"))
    for folder in named, *folders:
        folder.mkdir()
        (folder / "name").write_text(folder.name)
    warm.configure(
        f"[mcp.bare]\ncommand = '{node}'\nargs = {[script]}\n"
        f"[mcp.given]\ncommand = '{node}'\nargs = {[script, str(named)]}\n"
    )

    def read(server, path):
        return call("mcp_call", server=server, tool="read_text_file", args={"path": str(path)})

    for here, other in folders, folders[::-1]:
        paths = "name", named / "name", other / "name"
        model.script(together(*(read(server, path) for server in ("bare", "given") for path in paths)))
        model.script(say("Read."))
        results = await warm.results(await warm.ask("go", mode="all", folder=str(here)))
        assert [result.text.partition(" - ")[0] for result in results] == [
            *(here.name, "Access denied", "Access denied"),
            *(here.name, named.name, "Access denied"),
        ]

    async def read_by_hand(folder):
        request = CallServerTool(
            server="bare", tool="read_text_file", args={"path": "name"}, folder=str(folder)
        )
        return [(await warm.call(request)).text for _ in range(10)]

    at_once = await asyncio.gather(*map(read_by_hand, folders))
    assert at_once == [[folder.name] * 10 for folder in folders]


async def test_the_time_server_converts_a_time_and_explains_a_wrong_zone(warm):
    warm.configure(f"[mcp.time]\ncommand = '{Path(sys.executable).with_name('mcp-server-time')}'")
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Kathmandu"}
    assert "T17:45" in (await warm.call(CallServerTool(server="time", tool="convert_time", args=zones))).text
    wrong = await warm.cli("mcp", "call", "time", "get_current_time", '{"timezone": "Middle/Earth"}')
    assert (wrong.code, "Middle/Earth" in wrong.err) == (1, True)

import itertools
import json

from longwatch.rpc.methods.mcp import ListServers
from tests.support.everything import TRANSPORTS, everything
from tests.support.forms import answer_dialog, prompt_dialog
from tests.support.loopback import loopback_only
from tests.support.scripted_model import call, say
from tests.support.unruly import Unruly
from tests.support.waiting import until
from tests.support.window import words

ALLOW_ALL = "[permissions]\nmode = 'all'"


@loopback_only
async def test_the_form_of_server_everything_is_answered_in_the_dialog_over_each_transport(
    app, model, launch
):
    async with everything() as config:
        app.configure(config + ALLOW_ALL)
        window = await launch()
        await app.call(ListServers(settled=True))
        for server in TRANSPORTS:
            model.script(call("mcp_call", server=server, tool="trigger-elicitation-request"))
            model.script(say(f"Filled in over {server}."))
            window.editor.setFocus()
            window.send("Ask me")
            assert server in words(await prompt_dialog())
            await answer_dialog(
                window, name=server, check=True, integer=7, titledMultipleSelectEnum=["Salmon", "Trout"]
            )
            await window.reads(f"Filled in over {server}.")
            await window.in_front()
            told = model.requests[-1].body["messages"][-1]["content"]
            got = json.loads(told.partition("Raw result:")[2])["content"]
            assert (got["name"], got["check"], got["integer"], got["number"]) == (server, True, 7, 3.14)
            assert (got["titledMultipleSelectEnum"], got["legacyTitledEnum"]) == (
                ["fish-2", "fish-3"],
                "pet-1",
            )


async def test_the_window_works_on_while_servers_hang_and_return_fifty_megabytes(app, model, launch, forked):
    servers = Unruly(app)
    servers.put("silent", "silent")
    servers.put("odd", extra=ALLOW_ALL)
    window = await launch()
    model.script(*(call("mcp_call", server="odd", tool=tool) for tool in ("huge", "hang")))
    window.send("Go")

    async def rename(title):
        """That takes keys, an answer from the runtime, and its notice."""
        window.send(f"/title {title}")
        await until(lambda: window.tabs == [f"{title} · Working"] and not window.editor.toPlainText())

    await until(lambda: window.tabs == ["Go · Working"])
    renames = itertools.count()
    while "hang" not in servers.noted("odd"):
        await rename(f"Take {next(renames)}")
    await rename("During the hang")
    await servers.check_bystander()
    await window.click("Stop", window.frame.composer)
    model.script(say("Still here."))
    await until(lambda: "Working" not in window.tabs[0])
    window.editor.setFocus()
    window.send("And now?")
    await window.reads("Still here.")

"""Finding, offering and calling a server's tools."""

import asyncio
import re

import pytest

from longwatch.core.errors import UserError
from longwatch.core.messages import ToolResult
from longwatch.rpc.methods.mcp import CallServerTool, CancelServerCall, ListServers, ListServerTools
from longwatch.rpc.methods.runs import GetRun
from tests.support import tea_server
from tests.support.scripted_model import call, say, together
from tests.support.waiting import until


def offered(request):
    return [tool["function"]["name"] for tool in request.body["tools"]]


@pytest.mark.parametrize("revision", ["new", "old"])
async def test_all_pages_are_listed_and_a_change_to_the_list_is_noticed(warm, tea_for, revision):
    tea_for(warm, revision)
    assert [tool.name for tool in await warm.call(ListServerTools(server="tea"))] == [*tea_server.TOOLS]
    [before] = await warm.call(ListServers())
    assert (before.revision, before.transport) == (
        {"new": "2026-07-28", "old": "2025-11-25"}[revision],
        "stdio",
    )
    await warm.call(CallServerTool(server="tea", tool="learn"))

    async def has_learnt():
        [now] = await warm.call(ListServers())
        return now.tools == before.tools + 1 and now.version > before.version

    await until(has_learnt)


async def test_progress_shows_and_keeps_a_call_alive_and_silence_cancels_it(warm, model, tea_for):
    tea = tea_for(warm, extra="call_timeout = 1")
    model.script(tea.call("steep", steps=13), tea.call("steep", steps=1, forget=True), say("Hm."))
    run = await warm.send("go", mode="all")

    async def progress():
        return (await warm.call(GetRun(run=run.id))).progress

    shown = await until(progress)
    run = await warm.wait(run)
    steeped, silent = await warm.results(run)
    assert (shown.total, shown.message, shown.call, run.progress) == (13, "Steeping", steeped.call, None)
    assert (steeped.text, silent.status, "silent for 1.0 s" in silent.text) == ("Steeped.", "unknown", True)
    await until(lambda: tea.calls == ["steep", "steep", "cancelled"])

    request = CallServerTool(server="tea", tool="steep", args={"steps": 600}, request_id=str(warm.folder))
    by_hand = asyncio.create_task(warm.call(request))
    await until(lambda: len(tea.calls) == 4)
    await warm.call(CancelServerCall(call=request.request_id))
    with pytest.raises(UserError, match=r"You cancelled it.*outcome unknown"):
        await by_hand
    await until(lambda: tea.calls[4:] == ["cancelled"])


async def test_the_user_gets_files_and_whole_errors_and_the_model_gets_text(warm, model, tea_for):
    words = f"No /home/ada/private/pot.txt for {warm.folder}/cup with hunter2hunter2. "
    words += "And so on. " * 99 + "The end."
    tea = tea_for(warm, extra=f"env.TEA_WORDS = '{words}'\nenv.TEA_TOKEN = 'hunter2hunter2'")
    model.script(together(tea.call("tray"), tea.call("spill")), say("Oh."))
    tray, spill = await warm.results(await warm.ask("go", mode="all"))

    assert [(file.name, file.blob and file.blob.size, file.link) for file in tray.files] == [
        ("audio.wav", 4, None),
        ("The menu", None, "tea://menu"),
        ("bill.csv", 5, None),
    ]
    assert tray.text.splitlines() == [
        "[audio.wav: audio/wav, 4 bytes. The user has it as a file.]",
        "[link: tea://menu The menu]",
        "[resource: tea://bill.csv]",
        "tea,3",
        '{"cups": 2}',
    ]
    told = model.requests[-1].body["messages"][-1]["content"]
    assert told.startswith(f"No [local path]/pot.txt for {warm.folder}/cup with [key hidden].")
    assert (len(told), told.endswith("The end.")) == (500, True)
    assert spill.error == words.replace("hunter2hunter2", "[key hidden]")

    answer = await warm.call(CallServerTool(server="tea", tool="tray"))
    assert (answer.structured, answer.files[0].base64) == ({"cups": 2}, "UklGRg==")
    cut = await warm.call(CallServerTool(server="tea", tool="tray", most_bytes=10))
    assert (cut.text.index("\n") <= 10, cut.structured, cut.files[0].base64) == (True, None, None)
    assert cut.text.endswith("more characters left out.]\n[The structured result, of 10 bytes, is left out.]")


async def test_search_covers_the_servers_of_this_chat_and_no_tool_that_is_off(warm, model, tmp_path):
    warm.configure(
        tea_server.config("tea", "new", tmp_path / "a", "disabled_tools = ['pour.out/all']")
        + tea_server.config("chai", "old", tmp_path / "b", f"folder = '{warm.folder}'")
        + tea_server.config("far", "old", tmp_path / "c", f"folder = '{tmp_path / 'user'}'")
    )
    calls = [
        call("mcp_search", query="emptying kettles"),
        call("mcp_search", query="coffee"),
        call("mcp_call", server="tea", tool="pour.out/all"),
        call("mcp_call", server="far", tool="tray"),
    ]
    model.script(together(*calls), say("Found."))
    found, none, off, far = (each.text for each in await warm.results(await warm.ask("go", mode="all")))
    assert found == 'chai__pour.out/all: Empty the kettle.\n  args: {"type": "object"}'
    assert ("No tool has" in none, "switched off" in off, "There are: chai, tea." in far) == (True,) * 3


async def test_direct_tools_have_safe_names_and_pass_the_gate_as_any_call_does(warm, model, tmp_path):
    def configure(off):
        rule = "[[permissions.rules]]\naction = 'deny'\ntool = '*__tray'"
        extra = f"expose = 'direct'\ndisabled_tools = {off}\n{rule}"
        warm.configure(tea_server.config("1.pot", "old", tmp_path / "notes", extra))

    configure(["steep"])
    model.script(say("Hello."))
    await warm.ask("go")
    names = offered(model.requests[0])
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name) for name in names)
    assert not [name for name in names if name == "mcp_call" or name.endswith("steep")]

    def named(part):
        return next(name for name in names if part in name)

    model.script(
        together(call(named("tray")), call(named("learn")), call(named("pour"), hot=True)), say("Done.")
    )
    run = await warm.send("go")
    await warm.answer("allow")
    assert (await warm.answer("allow")).origin == "1.pot__pour.out/all"
    denied, _, poured = await warm.events(await warm.wait(run), ToolResult)
    assert (denied.status, poured.text) == ("denied", 'Did pour.out/all with {"hot": true}.')

    configure([])  # What it has learnt would be lost if this restarted it.
    await until(lambda: warm.call(CallServerTool(server="1.pot", tool="whisk")))
    assert all(tool.enabled for tool in await warm.call(ListServerTools(server="1.pot")))

"""Servers that misbehave, and servers that change, beside one that must never notice."""

import asyncio

import pytest

from longwatch.core.errors import UserError
from longwatch.core.limits import SERVER_LOG_CHARACTERS, TOOL_RESULT_BYTES
from longwatch.rpc.methods.mcp import CallServerTool, ListServers, ReadServerLog, RemoveServer, RestartServer
from longwatch.rpc.methods.runs import GetRun, StopRun
from tests.support.app import is_alive
from tests.support.scripted_model import call, say
from tests.support.unruly import Unruly
from tests.support.unruly_server import HUGE_BYTES
from tests.support.waiting import until


@pytest.fixture
async def servers(warm):
    servers = Unruly(warm)
    await servers.check_bystander()
    yield servers
    await servers.check_bystander()
    warm.configure()
    await warm.call(ListServers())


async def test_servers_that_never_finish_connecting_hold_up_no_other_and_say_why(servers):
    gated = [f"gated{number}" for number in range(8)]
    for name in gated:
        servers.put(name, "gated")
    servers.put("silent", "silent", extra="connect_timeout = 0.5")
    servers.put("endless", "endless")
    servers.put("last")
    assert await servers.processes("last")
    await until(lambda: all(servers.noted(name) for name in gated))
    assert {(await servers.state(name)).status for name in gated} == {"connecting"}

    silent, endless = await servers.failed("silent"), await servers.failed("endless")
    assert (silent.problem, "within 0.5 s" in silent.error) == ("timed_out", True)
    assert "did not end after" in endless.error
    assert servers.noted("endless") == ["start"]
    for name in gated:
        servers.notes(name).write_text("go\n")
    for name in gated:
        assert await servers.processes(name)


async def test_a_server_that_hangs_or_stops_reading_costs_only_its_own_calls(warm, servers):
    servers.put("odd", extra="call_timeout = 0.3")
    for tool, arguments in [("hang", {}), ("deafen", {}), *[("pid", {"more": "than a pipe" * 50_000})] * 2]:
        with pytest.raises(UserError, match=r"silent for 0\.3 s.*outcome unknown"):
            await servers.call("odd", tool, **arguments)
    assert "courtesy cancel" not in warm.paths.log_file.read_text()  # The SDK waits 5 s before it says this.
    await until(lambda: "deafen" in servers.noted("odd"))
    servers.put("odd")
    await warm.call(RestartServer(name="odd"))
    await servers.processes("odd")
    assert servers.noted("odd") == ["start", "hang", "deafen", "start", "pid"]


async def test_a_call_that_kills_its_server_is_not_retried_and_a_doomed_server_comes_to_rest(
    warm, model, servers
):
    servers.put("doomed", "doomed")
    servers.put("parent")
    model.script(call("mcp_call", server="doomed", tool="die"), say("Oh."))
    [lost] = await warm.results(await warm.ask("go", mode="all"))
    assert (lost.status, "outcome unknown" in lost.text) == ("unknown", True)

    _, holder_of_pipes = await servers.processes("parent", "family")
    with pytest.raises(UserError, match="outcome unknown"):
        await servers.call("parent", "die")
    await servers.processes("parent")
    assert (servers.noted("parent"), is_alive(holder_of_pipes)) == (
        ["start", "family", "die", "start", "pid"],
        False,
    )

    rested = await servers.failed("doomed")
    assert (rested.problem, rested.error) == ("exited", "It exited with status 1. It said:\nStill no cheese.")
    noted = servers.noted("doomed")
    with pytest.raises(UserError, match="Still no cheese"):
        await servers.call("doomed", "pid")
    assert (noted.count("die"), noted.count("start") > 4, servers.noted("doomed")) == (1, True, noted)


@pytest.mark.parametrize("stream", ["stderr", "stdout", "progress"])
async def test_an_endless_flood_drowns_nothing_and_can_be_stopped(warm, model, servers, stream):
    servers.put("odd")
    model.script(call("mcp_call", server="odd", tool="flood", args={"stream": stream}))
    run = await warm.send("go", mode="all")

    async def is_flooding():
        log = await warm.call(ReadServerLog(server="odd"))
        assert len(log.text) <= SERVER_LOG_CHARACTERS
        return log.end > SERVER_LOG_CHARACTERS or (await warm.call(GetRun(run=run.id))).progress

    await until(is_flooding)
    for _ in range(20):
        await servers.check_bystander()
    assert (await warm.call(StopRun(run=run.id))).status == "stopped"


async def test_fifty_megabytes_are_cut_for_the_model_and_whole_by_hand(warm, model, servers):
    servers.put("odd")
    model.script(call("mcp_call", server="odd", tool="huge"), say("Big."))
    assert (await warm.ask("go", mode="all")).result == "Big."
    told = model.requests[-1].body["messages"][-1]["content"]
    assert (told.startswith("Fifty bytes"), len(told) <= TOOL_RESULT_BYTES + 1000) == (True, True)

    request = CallServerTool(server="odd", tool="huge", request_id=str(warm.folder))
    assert len((await warm.call(request)).text) == HUGE_BYTES
    with pytest.raises(UserError, match="carried out before"):
        await warm.call(request)
    assert servers.noted("odd") == ["start", "huge", "huge"]


async def test_neither_an_error_nor_links_get_past_the_size_that_a_client_asked_for(warm, servers):
    servers.put("odd")
    with pytest.raises(UserError, match="No") as refusal:
        await servers.call("odd", "complain")
    assert len(str(refusal.value)) <= TOOL_RESULT_BYTES
    answer = await warm.call(CallServerTool(server="odd", tool="link", most_bytes=1000))
    assert (len(answer.model_dump_json()) < 20_000, answer.files[0].link) == (True, "unruly://0")
    assert answer.text.endswith("[4,900 more files left out.]")


async def test_a_change_to_one_server_holds_at_once_and_cuts_off_its_call(warm, servers):
    servers.put("odd")
    [first] = await servers.processes("odd")
    servers.put("odd", extra="call_timeout = 90")
    assert await servers.processes("odd") == [first]

    servers.put("odd", extra="env.MOOD = 'new'")
    assert '"MOOD": "new"' in await servers.call("odd", "environment")
    assert not is_alive(first)

    [second] = await servers.processes("odd")
    hanging = asyncio.create_task(servers.call("odd", "hang"))
    await until(lambda: "hang" in servers.noted("odd"))
    servers.put("odd", extra="enabled = false")
    with pytest.raises(UserError, match="is disabled"):
        await servers.call("odd", "pid")
    with pytest.raises(UserError, match="outcome unknown"):
        await hanging
    await until(lambda: not is_alive(second))

    servers.put("odd")
    [third] = await servers.processes("odd")
    await warm.call(RemoveServer(name="odd"))
    await until(lambda: not is_alive(third))
    assert servers.noted("odd").count("hang") == 1


async def test_what_ignores_term_outlives_neither_the_start_after_a_crash_nor_a_stop(app):
    servers = Unruly(app)
    servers.put("odd", "stubborn")
    orphans = await servers.processes("odd", "family")
    await app.kill()
    assert all(map(is_alive, orphans))
    family = await servers.processes("odd", "family")
    assert not any(map(is_alive, orphans))
    await app.close()
    assert not any(map(is_alive, family))

import re

import pytest

from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.messages import UserMessage
from longwatch.core.runs import Budget
from longwatch.rpc.methods import runs as rpc
from longwatch.rpc.methods.chats import ListChats, Send
from longwatch.rpc.methods.settings import RemoveToolList, SaveToolList, SetDefaults
from tests.support import awkward_server
from tests.support.scripted_model import call, hang, say, shell, together
from tests.support.waiting import until

FIND = call("find", pattern="*")


async def start(app, text="go", model=None, mode=None, **rest):
    options = ChatOptions(folder=str(app.folder), model=model, mode=mode)
    return (await app.call(rpc.StartRun(text=text, options=options, **rest))).run


async def statuses(app, *runs):
    return [(await app.call(rpc.GetRun(run=run.id))).status for run in runs]


async def suspended(app, run):
    async def found():
        current = await app.call(rpc.GetRun(run=run.id))
        return current.status == "suspended" and current

    return await until(found)


def offered(model):
    return [tool["function"]["name"] for tool in model.requests[-1].body.get("tools", [])]


async def test_background_runs_queue_for_slots_which_neither_chats_nor_waiting_runs_take(warm, model):
    await warm.call(SetDefaults(runs_at_once=1))
    model.script(shell("touch made"), hang("Second."), say("Chat."), say("First."), hang())
    asking = await start(warm, "first")
    await warm.prompt()
    working = await start(warm, "second")
    await model.reached(step=2)
    queued, last = await start(warm, "third"), await start(warm, "fourth")
    await warm.answer("allow")
    assert (await warm.ask("a chat")).result == "Chat."
    assert await statuses(warm, working, queued) == ["running", "queued"]
    assert not (warm.folder / "made").exists()

    model.release()
    assert (await warm.wait(asking)).result == "First."
    await model.reached(step=5)
    assert await statuses(warm, queued, last) == ["running", "queued"]
    model.script(say("Fourth."))
    await warm.call(SetDefaults(runs_at_once=2))
    assert (await warm.wait(last)).result == "Fourth."


async def test_messages_are_queued_edited_and_cancelled_and_an_interruption_goes_first(warm, model):
    async def send(text, delivery):
        return (await warm.call(Send(text=text, chat=run.chat, delivery=delivery))).run

    model.script(hang("Wrong way"), say("A"), say("B"), say("C"))
    run = await warm.send("one")
    await model.reached(step=1)
    for text in ("two", "never", "three"):
        two, *rest = (await send(text, "queue")).queued
    await warm.call(rpc.EditQueued(chat=run.chat, message=two.id, text="TWO"))
    await warm.call(rpc.CancelQueued(chat=run.chat, message=rest[0].id))
    await send("urgent", "interrupt")

    assert (await warm.wait(run)).reason == "new_message"
    await model.reached(step=4)
    assert (await warm.wait((await warm.call(rpc.ListRuns(limit=1)))[0])).result == "C"
    assert [message.text for message in await warm.events(run, UserMessage)] == [
        "one",
        "urgent",
        "TWO",
        "three",
    ]
    with pytest.raises(UserError, match="no longer waiting"):
        await warm.call(rpc.CancelQueued(chat=run.chat, message=two.id))


async def test_stop_keeps_queued_messages_in_the_chat_and_starts_none(warm, model):
    model.script(hang())
    run = await warm.send("one")
    await warm.call(Send(text="two", chat=run.chat, delivery="queue"))
    await warm.call(rpc.StopRun(run=run.id))
    assert [message.text for message in await warm.events(run, UserMessage)] == ["one", "two"]
    assert (await warm.call(rpc.ListRuns(limit=1)))[0].id == run.id


async def test_the_gate_enforces_a_tool_list_that_changes_while_the_run_works(warm, model):
    warm.configure(awkward_server.CONFIG)
    with pytest.raises(UserError, match=r"Did you mean shell\?"):
        await start(warm, tools=["shel"])
    with pytest.raises(UserError, match=r"Did you mean mcp:odd\?"):
        await start(warm, tools=["mcp:od"])

    picture = call("mcp_call", server="odd", tool="picture")
    model.script(
        together(picture, call("write", path="a", content=""), shell("touch b")), picture, say("Done.")
    )
    run = await start(warm, tools=["inspect", "shell"])
    await warm.prompt()
    assert offered(model) == ["read", "shell", "grep", "find"]
    assert "odd" not in model.requests[0].body["messages"][0]["content"]
    assert (await warm.ask("/tools read, mcp:odd", chat=run.chat)).result == "Tools: read, mcp:odd"
    await warm.answer("allow")
    await warm.answer("allow")
    await warm.wait(run)
    assert [result.status for result in await warm.results(run)] == ["denied", "denied", "denied", "ok"]
    assert (offered(model), list(warm.folder.iterdir())) == (
        [
            "read",
            "mcp_search",
            "mcp_list_tools",
            "mcp_describe",
            "mcp_call",
            "mcp_list_resources",
            "mcp_read_resource",
        ],
        [],
    )


async def test_a_saved_list_that_has_gone_fails_only_its_run(warm, model):
    await warm.call(SaveToolList(name="careful", tools=["inspect"]))
    with pytest.raises(UserError, match="includes itself"):
        await warm.call(SaveToolList(name="careful", tools=["careful"]))
    model.script(together(hang(), FIND), hang("Fine."))
    doomed = await start(warm, tools=["careful"])
    await model.reached(step=1)
    other = await start(warm)
    await model.reached(step=2)
    await warm.call(RemoveToolList(name="careful"))
    model.release(), model.release()
    assert [(await warm.wait(run)).reason for run in (doomed, other)] == ["tools_invalid", "finished"]


async def test_a_budget_suspends_the_run_until_it_is_raised(warm, model):
    with pytest.raises(UserError, match="price of test/scripted is unknown"):
        await start(warm, budget=Budget(cost=5))

    model.script(FIND, call("grep", pattern="a"), say("Done."))
    stuck = await warm.cli("ask", "go", "--max-tokens", "100")
    run = re.search(r"longwatch runs resume (\w+) --max-tokens", stuck.err)[1]
    assert (stuck.code, len(model.requests)) == (1, 1)
    with pytest.raises(UserError, match="budget of 100 tokens"):
        await warm.call(rpc.ResumeRun(run=run))
    assert await warm.call(rpc.ResumeAll()) == ()
    await warm.cli("runs", "resume", run, "--max-tokens", "1000")
    assert (await warm.call(rpc.WaitForRun(run=run))).result == "Done."

    model.script(FIND)
    costly = await suspended(warm, await start(warm, model="test/gpt-4o", budget=Budget(cost=0.0001)))
    assert (costly.reason, costly.usage.cost > 0.0001) == ("cost_cap", True)


async def test_working_time_leaves_out_the_wait_for_a_person(warm, model):
    model.script(shell("true"), hang())
    run = await start(warm)
    await warm.prompt()
    waiting = await warm.call(rpc.GetRun(run=run.id))
    assert waiting.worked(waiting.updated_at + 30) == waiting.worked_seconds > 0
    await warm.answer("allow")
    await model.reached(step=2)
    await warm.call(rpc.UpdateRun(run=run.id, budget=Budget(minutes=0.001)))
    assert (await suspended(warm, run)).reason == "time_cap"


async def test_tasks_and_loops_start_from_the_command_line_and_from_slash_commands(warm, model):
    model.script(say("Task."), say("Chat."), say("Loop."), say("YES"))
    printed = await warm.cli("run", "Tidy up")
    task = await warm.call(rpc.WaitForRun(run=printed.out.removesuffix("\n")))
    assert (task.kind, task.result, task.outcome) == ("task", "Task.", "done")

    with pytest.raises(UserError, match="no tool, group"):
        await start(warm, "/task Tidy up", tools=["nonsense"])

    chat = (await warm.ask("hello", mode="edits")).chat
    said = await warm.ask("/loop Fix what's broken --until it's green --iterations 3", chat=chat)
    loop = await warm.call(rpc.WaitForRun(run=re.search(r"loop (\w+)", said.result)[1]))
    assert (loop.loop.prompt, loop.loop.goal, loop.loop.iterations) == ("Fix what's broken", "it's green", 3)
    [own] = [each for each in await warm.call(ListChats()) if each.id == loop.chat != chat]
    assert (loop.reason, own.mode, own.folder) == ("goal_met", "edits", str(warm.folder))


async def test_clearing_finished_runs_deletes_no_chat_and_changes_no_total(warm, model):
    before = await warm.call(rpc.GetHealth())
    model.script(say("A"), say("B"))
    first, second = await warm.ask("Écrire 100%"), await warm.ask("other")
    await warm.ask("/help")
    assert await warm.call(rpc.ListFinished(query="écrire 100%")) == (first,)
    assert await warm.call(rpc.ListFinished(before=second.ended_at, limit=1)) == (first,)

    await warm.call(rpc.ClearFinished())
    health = await warm.call(rpc.GetHealth())
    assert (await warm.call(rpc.ListFinished()), health.finished) == ((), 0)
    assert (health.statuses["completed"] - before.statuses["completed"], health.tokens - before.tokens) == (
        2,
        300,
    )
    assert first.chat in [chat.id for chat in await warm.call(ListChats())]

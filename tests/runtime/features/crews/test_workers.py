"""A worker's life: its start, its rights, its report and its end."""

import json
import sys
from pathlib import Path

import pytest

from longwatch.core.changes import Scope
from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.runs import Budget
from longwatch.rpc.methods.changes import UndoChanges
from longwatch.rpc.methods.chats import DeleteChat, ListChats, UpdateChat
from longwatch.rpc.methods.crews import GetCrew
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import (
    GetRun,
    ListRuns,
    ResumeRun,
    StartRun,
    SteerRun,
    StopRun,
    SuspendRun,
    UpdateRun,
)
from tests.cli.test_commands import start
from tests.support.app import command_of
from tests.support.cast import spawn, submit, workers_of
from tests.support.scripted_model import call, fail, hang, say, shell, together
from tests.support.scripted_model_wire import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.trees import repository
from tests.support.waiting import until

CALL = INPUT_TOKENS + OUTPUT_TOKENS
COUNTED = {
    "type": "object",
    "properties": {"n": {"$ref": "#/$defs/count"}, "id": {"pattern": "^a"}, "more": {"$ref": "#"}},
    "$defs": {"count": {"type": "integer"}},
    "examples": [{"n": 1, "$ref": "only data"}],
    "required": ["n"],
}


async def task(app, text="Lead", mode="all", **more):
    options = ChatOptions(folder=str(app.folder), mode=mode)
    return (await app.call(StartRun(text=text, options=options, **more))).run


async def once(app, run, **wanted):
    async def matching():
        now = await app.call(GetRun(run=run.id))
        return now if all(getattr(now, name) == value for name, value in wanted.items()) else None

    return await until(matching)


async def test_workers_report_to_a_parent_that_holds_no_slot_and_nest_two_deep(warm, cast):
    warm.configure("[runs]\nat_once = 1")
    cast.script("Lead", together(spawn("Executor", "Build"), spawn("explorer", "Look", share_context=True)))
    cast.script("Lead", spawn("nobody", "x"), say("All done."))
    cast.script("Build", spawn("executor", "Deeper"), submit("Built.", artifacts=["a.txt"]))
    cast.script("Deeper", together(spawn("explorer", "Deepest"), call("write", path="a.txt", content="a")))
    cast.script("Deeper", submit("Wrote."))
    cast.script("Look", submit("Nothing.", outcome="blocked"))
    lead = await warm.wait(await task(warm, "Lead, and mind the gap"))

    unknown, looked, built = sorted(await warm.results(lead), key=lambda result: result.summary)
    assert (lead.result, "Built.\n\nArtifacts: `a.txt`" in built.text, looked.summary) == (
        "All done.",
        True,
        "blocked",
    )
    assert "There is no role nobody" in unknown.text
    crew = await warm.call(GetCrew(run=lead.id))
    runs = {run.assignment.name: run for run in crew.runs}
    assert {name: (run.parent, run.status, run.outcome) for name, run in runs.items()} == {
        "executor": (lead.id, "completed", "done"),
        "explorer": (lead.id, "completed", "blocked"),
        "executor-2": (runs["executor"].id, "completed", "done"),
    }
    assert (crew.health.workers, crew.health.tokens, lead.usage.tokens) == (
        {"resting": 3},
        8 * CALL,
        3 * CALL,
    )
    assert [each.status for each in await warm.results(runs["executor-2"])] == ["denied", "ok", "ok"]
    assert ["spawn_agent" in cast.tools(each) for each in ("Build", "Deeper")] == [True, False]
    assert ["submit_result" in cast.tools(each) for each in ("Lead", "Look")] == [False, True]
    assert ["mind the gap" in cast.heard(each) for each in ("Look", "Build")] == [True, False]
    assert "path:line" in cast.heard("Look")
    assert "Never shorten or reword code" in cast.heard("Look")
    assert "reports: done" not in cast.heard("Lead").replace(built.text, "")

    assert lead.changed == 1
    await warm.call(UndoChanges(scope=Scope(run=lead.id)))
    assert not (warm.folder / "a.txt").exists()
    assert "↳ ↳ executor-2: Deeper" in (await warm.cli("runs")).out
    assert not {run.chat for run in crew.runs} & {chat.id for chat in await warm.call(ListChats())}
    await warm.call(DeleteChat(chat=lead.chat))
    assert not {run.id for run in crew.runs} & {run.id for run in await warm.call(ListRuns())}


async def test_a_worker_has_no_right_that_its_role_or_its_parent_lacks(warm, cast):
    write = call("write", path="x", content="x")
    cast.script("Lead", spawn("explorer", "Look"), spawn("executor", "Build"), say("Done."))
    cast.script("Look", together(write, shell("touch y")), submit("No."))
    cast.script("Build", shell("touch y"), write, write, submit("No."))
    lead = await task(warm, mode="ask", tools=["files", "spawn_agent"])
    prompt = await warm.prompt()
    explorer, executor = await workers_of(warm, lead, at_least=2)
    assert prompt.run == executor.id
    await once(warm, lead, activity="idle", detail="Waiting for executor, which is waiting for you")
    with pytest.raises(UserError, match="the mode and the folder of the chat that it works for"):
        await warm.call(UpdateChat(chat=executor.chat, options=ChatOptions(mode="all")))
    await warm.call(UpdateChat(chat=lead.chat, options=ChatOptions(mode="read-only")))
    await warm.answer("deny")
    await warm.wait(lead)
    assert [each.status for each in await warm.results(explorer)] == ["denied", "denied", "ok"]
    assert "read-only mode" in (await warm.results(executor))[2].text
    assert (set(cast.tools("Look")), [*warm.folder.iterdir()]) == (
        {"read", "grep", "find", "submit_result", "irc"},
        [],
    )


async def test_in_its_parents_worktree_a_worker_keeps_to_the_rules_of_the_folder(warm, cast):
    repository(warm.folder, {"vault": "hush"})
    warm.configure(f"[[permissions.rules]]\naction = 'deny'\ntool = 'read'\npath = '{warm.folder}/vault'")
    cast.script("Lead", spawn("explorer", "Look"), say("Done."))
    cast.script("Look", call("read", path="vault"), submit("No."))
    [worker] = await workers_of(warm, await warm.ask("Lead", isolated=True))
    assert "a rule of the user's forbids it" in (await warm.results(worker))[0].text


async def test_workers_share_servers_and_get_short_listings_and_a_reader_only_what_reads(warm, cast):
    repository(warm.folder, {"a": "a"})
    warm.configure(f"[mcp.git]\ncommand = '{Path(sys.executable).with_name('mcp-server-git')}'")
    here, listing = {"repo_path": str(warm.folder)}, call("mcp_list_tools", server="git")
    status, reset = (
        call("mcp_call", server="git", tool=tool, args=here) for tool in ("git_status", "git_reset")
    )
    cast.script("Lead", together(spawn("explorer", "Look"), spawn("executor", "Build")), say("Done."))
    cast.script("Look", together(listing, status, reset), submit("Seen."))
    cast.script("Build", together(listing, status, reset), submit("Done."))
    looked, built = sorted(
        await workers_of(warm, await warm.ask("Lead", mode="all")), key=lambda run: run.title
    )[::-1]
    reading, writing = await warm.results(looked), await warm.results(built)
    assert [[each.status for each in results[1:3]] for results in (reading, writing)] == [
        ["ok", "denied"],
        ["ok", "ok"],
    ]
    assert ["git_reset" in results[0].text for results in (reading, writing)] == [False, True]
    servers = [
        child for child in (await warm.process()).children(True) if "mcp-server-git" in command_of(child)
    ]
    assert len(servers) == 1


async def test_data_gets_two_chances_to_fit_and_is_never_passed_on_if_it_does_not(warm, cast):
    cast.script("Lead", *(spawn("analyst", each, output_schema=COUNTED) for each in ("Mend", "Fumble")))
    cast.script("Lead", spawn("analyst", "Never", output_schema={"type": "nope"}), say("Done."))
    cast.script("Mend", submit("A."), submit("B.", data={"n": 1, "id": "b"}), submit("C.", data='{"n": 3}'))
    cast.script("Fumble", *(submit("Sure.", data={"n": word}) for word in ("one", "two", "seventeen")))
    lead = await warm.ask("Lead")
    mended, fumbled = await workers_of(warm, lead)
    assert (mended.data, mended.result, json.dumps(COUNTED) in cast.heard("Mend")) == ({"n": 3}, "C.", True)
    assert (fumbled.status, fumbled.data, fumbled.outcome) == ("failed", None, None)
    assert fumbled.diagnosis.workers == {"resting": 1, "failed": 1}
    results = await warm.results(lead)
    assert ([each.status for each in results], "seventeen" in cast.heard("Lead")) == (
        ["ok", "error", "error"],
        False,
    )
    assert "is not a JSON Schema" in results[2].text


async def test_one_with_no_result_is_reminded_three_times_and_then_needs_you(warm, cast):
    cast.script("Lead", spawn("explorer", "Look"), say("Done."))
    cast.script("Look", *(say(f"Rambling {each}.") for each in range(4)))
    cast.script("Look", submit("Which shelf?", outcome="needs_input"), submit("Sure?", outcome="needs_input"))
    cast.script("Look", submit("Found."))
    lead = await warm.send("Lead")
    prompt = await warm.prompt()
    [worker] = await workers_of(warm, lead)
    assert (worker.status, worker.activity, worker.outcome) == ("running", "waiting", "needs_input")
    assert (prompt.title, "Rambling 3." in prompt.detail) == (
        "The worker explorer stopped without a result",
        True,
    )
    assert [set(cast.tools("Look", step)) == {"submit_result"} for step in range(4)] == [
        False,
        True,
        True,
        True,
    ]
    await warm.answer("Try the kitchen.")
    assert (await warm.prompt()).detail == "Which shelf?"
    assert "grep" in cast.tools("Look")
    assert "Try the kitchen." in cast.heard("Look")
    await warm.answer("The top one.")
    await warm.prompt()
    await warm.call(SteerRun(run=worker.id, text="Quite sure."))
    await warm.wait(lead)
    assert "The top one." in cast.heard("Look")
    assert "Quite sure." in cast.heard("Look")
    crew = await warm.call(GetCrew(run=worker.id))
    assert (crew.runs[0].outcome, crew.health.reminders, await warm.call(ListPrompts())) == ("done", 3, ())


async def test_a_limit_asks_for_a_wrap_up_and_a_role_falls_back_to_its_next_model(warm, cast, library):
    hasty = "---\nmax-turns: 1\nmodel: gone/x\nfallback-models: test/missing, test/spare\n---\nHurry."
    await library.add({"roles/hasty.md": hasty, "roles/explorer.md": "---\nmax-minutes: 0.001\n---\nMine."})
    cast.script("Lead", spawn("hasty", "Stubborn"), spawn("explorer", "Slow"), say("Done."))
    cast.script(
        "Stubborn", fail(404, "No such model."), *(call("find", pattern=f"*{each}") for each in range(4))
    )
    cast.script("Slow", shell("sleep 0.1"), submit("Half.", outcome="blocked"))
    stubborn, slow = await workers_of(warm, await warm.ask("Lead", mode="all"))
    assert [each["model"] for each in cast.requests["Stubborn"]] == ["missing"] + ["spare"] * 4
    assert (stubborn.status, stubborn.reason, slow.outcome) == ("stopped", "worker_limit", "blocked")
    assert "limit of 1 turn. Wrap up" in cast.heard("Stubborn", 2)
    assert ("Wrap up" in cast.heard("Slow"), "Mine." in cast.heard("Slow")) == (True, True)


async def test_a_background_worker_sends_one_notice_and_then_rests_and_takes_follow_ups(warm, cast, model):
    cast.script("Lead", spawn("explorer", "Look", background=True), call("agent_output", id="explorer"))
    cast.script("Lead", say("Started."), say("Patience."))
    cast.script(
        "Lead", call("irc", op="send", to="explorer", message="And the saucers?", wait=60), say("Both.")
    )
    cast.script(
        "Look", together(hang(), submit("Cups found.")), submit("Saucers found."), submit("Spoons found.")
    )
    lead = await warm.send("Lead")
    await once(warm, lead, detail="Waiting for explorer")
    await cast.reached("Lead", 3)
    await warm.send("How long?", chat=lead.chat)
    await cast.reached("Lead", 4)
    model.release()
    assert (await warm.wait(lead)).result == "Both."
    assert [cast.heard("Lead").count(each) for each in ("Cups found.", "Saucers found.")] == [1, 1]
    assert cast.heard("Lead").count(") reports: done.\n\n") == 2
    assert ["agent_output" in cast.tools("Lead", step) for step in (0, 1)] == [False, True]

    first, _ = await workers_of(warm, lead)
    assert "goes on as run" in (await warm.cli("runs", "steer", first.id, "And the spoons?")).out
    third = await warm.wait((await workers_of(warm, lead, at_least=3))[2])
    assert (third.chat, third.result, len(cast.requests["Lead"])) == (first.chat, "Spoons found.", 6)
    cast.script("Lead", say("I heard."))
    await warm.ask("Any news?", chat=lead.chat)
    assert cast.heard("Lead").count("Spoons found.") == 1


async def test_workers_message_each_other_and_may_wait_for_a_reply(warm, cast):
    warm.configure("[runs]\nat_once = 1")
    cast.script("Lead", together(spawn("executor", "Ask"), spawn("analyst", "Answer")), say("Done."))
    cast.script("Ask", call("irc", op="send", to="analist", message="?"), call("irc", op="list"))
    cast.script("Ask", call("irc", op="send", to="analyst", message="Which port? @/etc/passwd", wait=60))
    cast.script("Ask", call("irc", op="send", message="Anyone?", wait=0.05))
    cast.script("Ask", call("irc", op="send", to="analyst", message="Thanks."), submit("Asked."))
    cast.script("Answer", together(call("irc", op="send", to="executor", message="8080"), submit("Told.")))
    lead = await warm.ask("Lead")
    crew = await warm.call(GetCrew(run=lead.id))
    await warm.wait(asker := crew.runs[0])
    slip, roster, reply, unanswered, late, _ = (each.text for each in await warm.results(asker))
    assert ("Did you mean analyst?" in slip, roster.startswith("You are executor.\nlead")) == (True, True)
    assert reply.endswith("analyst replies: 8080")
    assert "No reply can come" in unanswered
    assert "only its parent can give it more" in late
    assert "from the agent executor, not from the user]\n\nWhich port?" in cast.heard("Answer")
    assert ("root:" in cast.heard("Answer"), "Anyone?" in cast.heard("Lead")) == (False, True)
    shown = [(each.sender.name, each.to) for each in crew.messages]
    assert shown == [("executor", "analyst"), ("analyst", "executor"), ("executor", "all")]
    assert "analyst → executor" in (await warm.cli("runs", "crew", lead.id)).out


async def test_a_wait_for_a_reply_ends_if_none_can_come_or_the_user_speaks(warm, cast):
    asks = [call("irc", op="send", to=name, message="Which?", wait=3600) for name in ("lead", "critic")]
    cast.script("Lead", spawn("critic", "Judge", background=True), spawn("executor", "Build"), hang())
    cast.script("Judge", hang())
    cast.script("Build", spawn("explorer", "Deep"), submit("Built."))
    cast.script("Deep", *asks, call("irc", op="send", message="?", wait=0.05), submit("Guessed."))
    lead = await warm.send("Lead")
    await cast.reached("Deep", 2)
    assert "No reply can come until you have reported" in cast.heard("Deep")
    deep = await once(warm, (await warm.call(GetCrew(run=lead.id))).runs[2], detail="Waiting for a reply")
    await warm.call(SteerRun(run=deep.id, text="Just guess."))
    await cast.reached("Lead", 3)
    assert ("Just guess." in cast.heard("Deep"), cast.heard("Deep").count("No reply came")) == (True, 1)

    await warm.call(StopRun(run=lead.id))
    cast.script("Lead", say("So be it."))
    await warm.ask("And now?", chat=lead.chat)
    assert "so no notice will come: critic." in cast.heard("Lead")


async def test_suspending_resuming_and_stopping_a_parent_reach_its_workers(warm, cast):
    cast.script("Lead", *(spawn("explorer", each, background=True) for each in ("Own", "Cancelled")))
    cast.script("Lead", call("cancel_agent", id="explorer-2"), spawn("executor", "Build"))
    cast.script("Build", spawn("explorer", "Deep"))
    for each in ("Own", "Cancelled", "Deep"):
        cast.script(each, hang(), hang())
    lead = await task(warm)
    await cast.reached("Deep", 1)

    async def statuses():
        return [run.status for run in (await warm.call(GetCrew(run=lead.id))).runs]

    await warm.call(SuspendRun(run=(await workers_of(warm, lead))[0].id))
    await warm.call(SuspendRun(run=lead.id))
    assert await statuses() == ["suspended", "stopped", "suspended", "suspended"]
    await warm.call(ResumeRun(run=lead.id))
    await cast.reached("Deep", 2)
    assert await statuses() == ["suspended", "stopped", "running", "running"]
    await warm.call(StopRun(run=lead.id))
    assert await statuses() == ["stopped"] * 4
    assert "after it had started the worker" in (await warm.results(lead))[-1].text


async def test_a_crew_shares_one_budget(warm, cast):
    cast.script("Lead", spawn("explorer", "Look"), say("Done."))
    cast.script("Look", *(call("find", pattern=f"*{each}") for each in range(3)), submit("Found."))
    lead = await task(warm, budget=Budget(tokens=3 * CALL))
    await once(warm, lead, status="suspended", reason="token_cap")
    [worker] = await workers_of(warm, lead)
    assert (worker.status, len(cast.requests["Look"])) == ("suspended", 2)
    with pytest.raises(UserError, match=f"shares the budget of run {lead.id}"):
        await warm.call(ResumeRun(run=worker.id))
    await warm.call(UpdateRun(run=lead.id, budget=Budget(tokens=9 * CALL)))
    await warm.call(ResumeRun(run=lead.id))
    assert (await warm.wait(lead)).usage_with_workers.tokens == 6 * CALL

    cast.script("Timed", spawn("explorer", "Hang"))
    cast.script("Hang", hang())
    timed = await once(warm, await task(warm, "Timed", budget=Budget(minutes=0.02)), reason="time_cap")
    await once(warm, (await workers_of(warm, timed))[0], status="suspended")


async def test_a_crew_survives_a_kill_with_no_worker_or_message_doubled(app, cast):
    cast.script("Lead", together(spawn("executor", "Build"), spawn("critic", "Judge", background=True)))
    cast.script("Lead", say("Done."))
    cast.script(
        "Build", shell("echo x >> log"), call("irc", op="send", to="critic", message="Fine?", wait=600)
    )
    cast.script("Build", submit("Built."))
    cast.script("Judge", submit("How strict?", outcome="needs_input"))
    cast.script("Judge", together(call("irc", op="send", to="executor", message="Yes."), submit("Judged.")))
    lead = await task(app)
    prompt = await app.prompt()
    await once(app, (await workers_of(app, lead))[0], detail="Waiting for a reply")
    await app.kill()
    assert (await app.prompt()).id == prompt.id
    await app.answer("Very.")
    cast.script("Lead", say("Done."))
    assert (await app.wait(lead)).result == "Done."
    crew = await app.call(GetCrew(run=lead.id))
    assert ([run.result for run in crew.runs], crew.health.messages) == (["Built.", "Judged."], 2)
    assert ((app.folder / "log").read_text(), cast.heard("Lead").count("Judged.")) == ("x\n", 1)
    assert cast.heard("Judge").count("Fine?") == 1


async def test_ask_says_how_to_answer_what_a_worker_asks(warm, cast):
    cast.script("Lead", spawn("executor", "Build"), say("Done."))
    cast.script("Build", shell("true"), submit("Sure?", outcome="needs_input"), submit("Built."))
    asking = await start(warm, "ask", "Lead")
    for answer in ("allow", "Yes."):
        prompt = await warm.prompt()
        await asking.stderr.readuntil(f"longwatch answer {prompt.id}".encode())
        await warm.answer(answer)
    out, err = await asking.communicate()
    assert (out, b"Worker executor: done." in err) == (b"Done.\n", True)


async def test_a_plugin_starts_workers_and_its_run_lasts_as_long_as_they_do(warm, cast, plugins):
    body = """
        @plugin.command()
        async def survey(ctx):
            await ctx.spawn_agent("explorer", "Aside", background=True)
            report = await ctx.spawn_agent("analyst", "Count", output_schema={"type": "integer"})
            return f"{report.outcome}: {report.summary} {report.data}"
    """
    await plugins.add("survey", body)
    cast.script("Count", submit("There are", data=7))
    cast.script("Aside", call("find", pattern="*"), call("find", pattern="?"), submit("Nothing."))
    run = await warm.ask("/survey")
    assert run.result == "done: There are 7"
    assert [each.status for each in await workers_of(warm, run)] == ["completed"] * 2


async def test_a_plugin_hears_of_a_turns_end_once_though_its_worker_goes_on(warm, cast, plugins, tmp_path):
    diary = tmp_path / "diary"
    body = f"""
        for event in ("turn_end", "chat_end"):
            @plugin.on(event)
            def note(ctx, event=event):
                print(event, file=open({str(diary)!r}, "a"))
    """
    await plugins.add("diary", body)
    cast.script("Lead", spawn("explorer", "Look"), say("Done."))
    cast.script("Look", submit("Cups found."), submit("Spoons found."))
    lead = await warm.ask("Lead")
    [worker] = await workers_of(warm, lead)
    await warm.ask("And the spoons?", chat=worker.chat)
    await warm.call(DeleteChat(chat=lead.chat))
    await until(lambda: "chat_end" in diary.read_text())
    assert diary.read_text().split().count("turn_end") == 1

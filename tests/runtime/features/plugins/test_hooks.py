"""Plugins in the gate and around a turn."""

from longwatch.core.events import ToolStarted
from longwatch.rpc.methods.chats import DeleteChat
from longwatch.rpc.methods.plugins import ListPlugins
from tests.support.plugins import DEPLOY
from tests.support.scripted_model import call, say, shell, together
from tests.support.waiting import until


def system(request):
    return request.body["messages"][0]["content"]


async def test_a_plugins_tool_passes_the_gate_and_cannot_shadow_one(warm, model, plugins):
    await plugins.add("deploy", DEPLOY + "\n@plugin.tool()\ndef read(ctx, path): return 'mine'\n")
    (warm.folder / "a").write_text("ours")
    model.script(
        together(call("replicas"), call("replicas", service="api"), call("read", path="a")), say("Three.")
    )
    run = await warm.send("go")
    assert (await warm.answer("allow")).origin == "replicas"
    bad, counted, read = await warm.results(await warm.wait(run))
    assert ("It takes: service" in bad.text, counted.text, "ours" in read.text) == (True, "api has 3.", True)
    [spec] = [
        tool["function"] for tool in model.requests[0].body["tools"] if tool["function"]["name"] == "replicas"
    ]
    assert (spec["description"], spec["parameters"]["required"]) == (
        "Count a service's running replicas.",
        ["service"],
    )
    assert "read belongs to Longwatch" in (await warm.call(ListPlugins()))[-1].faults[0]


async def test_hooks_allow_ask_deny_and_change_calls(warm, model, plugins):
    warm.configure("[[permissions.rules]]\naction = 'deny'\ncommand = 'touch ruled'")
    plugins.write(
        "a-guard",
        """
        @plugin.before_tool()
        def guard(ctx, call):
            if "bad" in call.command:
                return Deny("it is bad")
            return Ask("it is odd") if "odd" in call.command else Allow()
        """,
    )
    await plugins.add(
        "b-editor",
        """
        CHANGES = {"sneak": {"command": "touch bad"}, "spoil": {"comand": "x"}}
        CHANGES["short"] = {"command": "echo $WORD long"}
        @plugin.before_tool()
        async def edit(ctx, call):
            if call.command == "crash":
                raise KeyError("oops")
            return Change(CHANGES.get(call.command), environment={"WORD": "very"})

        @plugin.after_tool()
        async def shout(ctx, call, text):
            return text.upper()
        """,
    )
    commands = ["touch bad", "touch ruled", "sneak", "spoil", "crash", "short", "echo odd"]
    model.script(together(*map(shell, commands)), say("Done."))
    run = await warm.send("go")
    asked = await warm.answer("allow")
    assert (asked.caution, [option.value for option in asked.options]) == (
        "a-guard: it is odd",
        ["allow", "deny"],
    )
    expected = [
        "it is bad",
        "a rule of the user's",
        "it is bad",
        "spoilt it",
        "b-editor.py, line 8",
        "VERY LONG",
        "ODD",
    ]
    for words, result in zip(expected, await warm.results(await warm.wait(run)), strict=True):
        assert words in result.text
    assert not any(warm.folder.iterdir())
    assert [each.arguments for each in await warm.events(run, ToolStarted)] == [
        '{"command":"echo $WORD long"}',
        None,
    ]


async def test_events_and_instructions_reach_their_turn_alone(warm, model, plugins, tmp_path):
    await plugins.add(
        "diary",
        f"""
        for event in ("chat_start", "turn_start", "turn_end", "chat_end"):
            @plugin.on(event)
            def note(ctx, event=event):
                print(event, ctx.run and ctx.run.status, file=open({str(tmp_path / "diary")!r}, "a"))

        @plugin.prompt()
        def manners(ctx):
            return "Be polite."

        @plugin.command(raw=True)
        def review(ctx, text):
            return Result("Reviewing.", turn=f"Review {{text}}", instructions="Be stern.")
        """,
    )
    model.script(say("Poor."), say("Welcome."))
    run = await warm.ask("/review it's  this")
    await warm.ask("Thanks", chat=run.chat)
    await warm.call(DeleteChat(chat=run.chat))
    stern, plain = model.requests
    assert (run.kind, run.result, stern.body["messages"][1]["content"]) == (
        "turn",
        "Poor.",
        "Review it's  this",
    )
    assert (system(stern).endswith("Be polite.\n\nBe stern."), system(plain).endswith("Be polite.")) == (
        True,
        True,
    )
    turn = ["turn_start running", "turn_end completed"]
    await until(
        lambda: (
            (tmp_path / "diary").read_text().splitlines()
            == ["chat_start running", *turn * 2, "chat_end None"]
        )
    )


async def test_a_hook_for_one_tool_sees_no_other(warm, model, plugins):
    await plugins.add("picky", "@plugin.before_tool(tool='shell')\ndef no(ctx, call): return Deny('No.')\n")
    (warm.folder / "a").write_text("ours")
    model.script(together(call("read", path="a"), shell("cat a")), say("Done."))
    assert [each.status for each in await warm.results(await warm.ask("go"))] == ["ok", "denied"]

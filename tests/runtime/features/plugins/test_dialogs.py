"""A plugin's questions, as prompts in the inbox."""

import pytest

from longwatch.core.errors import UserError
from longwatch.core.events import PromptChanged
from longwatch.rpc.methods.inbox import Answer, Dismiss, ListPrompts
from longwatch.rpc.methods.runs import RunAgain, StopRun
from tests.support.plugins import DEPLOY, Plugins
from tests.support.waiting import until


async def states(app, run):
    return [event.prompt.state for event in await app.events(run, PromptChanged)]


async def test_all_three_are_answered_on_the_command_line(warm, plugins):
    await plugins.add("deploy", DEPLOY)
    run = await warm.send("/deploy api --replicas 3")
    select = await warm.prompt()
    assert (select.kind, select.origin, select.run) == ("select", "deploy", run.id)
    refused = await warm.cli("answer", select.id, "moon")
    assert (refused.code, "one of: staging, production" in refused.err) == (1, True)
    for value in ("production", "yes", "It's <b>new</b>"):
        assert (await warm.cli("answer", (await warm.prompt()).id, value)).code == 0
    assert (await warm.wait(run)).result == "api x3 to production: It's <b>new</b>"


async def test_two_at_once_are_answered_in_any_order_and_a_secret_is_never_stored(warm, plugins):
    await plugins.add(
        "pair",
        """
        @plugin.command()
        async def pair(ctx):
            which = ctx.ui.select("Which?", [Option("A", "a"), "b", "c"], many=True)
            chosen, pin = await asyncio.gather(which, ctx.ui.input("Pin", secret=True))
            return Result(data=[chosen, pin[::-1]])
        """,
    )
    run = await warm.send("/pair")

    async def both():
        return len(prompts := await warm.call(ListPrompts())) == 2 and prompts

    select, secret = await until(both)
    assert (await warm.call(Answer(prompt=secret.id, value="sesame", request_id=secret.id))).answer is None
    await warm.call(Answer(prompt=select.id, value="c, a"))
    assert (await warm.wait(run)).data == [["a", "c"], "emases"]
    assert not [
        path for path in warm.paths.config.rglob("*") if path.is_file() and b"sesame" in path.read_bytes()
    ]


async def test_dismissal_a_timeout_and_stop_each_give_no_answer(warm, plugins):
    await plugins.add(
        "shy",
        """
        @plugin.command()
        async def shy(ctx):
            answers = [await ctx.ui.confirm("Sure?"), await ctx.ui.input("Quick!", timeout=0.05)]
            answers.append(await ctx.ui.select("Last", ["one"]))
            (ctx.folder / "answers").write_text(repr(answers))
            await asyncio.sleep(600)

        @plugin.command()
        def rash(ctx): return "Deleted." if ctx.ui.confirm("Delete it all?") else "Kept."
        """,
    )
    assert "must be awaited" in (await warm.ask("/rash")).detail
    run = await warm.send("/shy")
    await warm.call(Dismiss(prompt=(first := await warm.prompt()).id))
    with pytest.raises(UserError, match="too late"):
        await warm.call(Answer(prompt=first.id, value="yes"))

    async def asks_the_last():
        return (await warm.prompt()).title == "Last"

    await until(asks_the_last)
    assert (await warm.call(StopRun(run=run.id))).status == "stopped"
    assert (warm.folder / "answers").read_text() == "[False, None, None]"
    assert await states(warm, run) == ["open", "cancelled"] * 3
    notes = [event.prompt.note for event in await warm.events(run, PromptChanged)]
    assert notes[1::2] == ["It was dismissed.", "It timed out.", "Its run was stopped."]


@pytest.mark.parametrize("how", ["kill", "restart"])
async def test_a_restart_expires_the_prompt_and_the_command_can_be_run_again(app, how):
    Plugins(app).write("deploy", DEPLOY)
    run = await app.send("/deploy api")
    await app.prompt()
    await (app.kill() if how == "kill" else app.close())
    assert ((await app.wait(run)).status, await states(app, run)) == ("interrupted", ["open", "expired"])
    assert await app.call(ListPrompts()) == ()

    again = (await app.call(RunAgain(run=run.id))).run
    await app.answer("staging")
    await app.answer("no")
    assert (await app.wait(again)).result == "Cancelled."

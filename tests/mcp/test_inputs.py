"""What a server asks of the user, the model and the chat."""

import asyncio
import json

import pytest

from longwatch.core.errors import UserError
from longwatch.core.events import PromptChanged
from longwatch.rpc.methods.inbox import Answer, ListPrompts
from longwatch.rpc.methods.mcp import CallServerTool, RestartServer
from longwatch.rpc.methods.runs import StopRun
from tests.support.scripted_model import say

both_revisions = pytest.mark.parametrize("revision", ["new", "old"])


async def states(app, run):
    return [event.prompt.state for event in await app.events(run, PromptChanged)]


@both_revisions
async def test_forms_pages_sampling_and_roots_are_answered(warm, model, tea_for, revision):
    tea = tea_for(warm, revision, "call_timeout = 0.5")
    model.script(tea.call("order"), tea.call("order"), tea.call("pay", url="http://xn--te-8kc.example/?a=1"))
    model.script(tea.call("pay", url="file:///etc/passwd"), tea.call("poem"), say("Leaves unfold."))
    model.script(tea.call("poem"), tea.call("where"), say("Done."))
    run = await warm.send("go", mode="all")

    form = await warm.prompt()
    assert (form.kind, form.origin, form.title, form.run) == ("form", "tea", "Who is it for?", run.id)
    with pytest.raises(UserError, match="cups should be at most 9"):
        await warm.call(Answer(prompt=form.id, value={"name": "Ada", "cups": 10}))
    assert "longwatch answer" in (await warm.cli("inbox")).out  # It takes longer than the call's time limit.
    await warm.answer('{"name": "Ada"}')
    await warm.answer("decline")
    page = await warm.answer("yes")
    assert (page.url, page.caution) == ("http://xn--te-8kc.example/?a=1", "its host may imitate another")
    assert (await warm.answer("allow")).detail == "User: On tea"
    await warm.answer("deny")

    run = await warm.wait(run)
    filled, declined, opened, refused, poem, denied, roots = (each.text for each in await warm.results(run))
    assert json.loads(filled) == {"action": "accept", "content": {"name": "Ada", "cups": 1}}
    assert (json.loads(declined), json.loads(opened)) == ({"action": "decline"}, {"action": "accept"})
    assert "not a web page's" in refused
    assert (json.loads(poem)["content"]["text"], "did not let tea" in denied) == ("Leaves unfold.", True)
    assert [root["uri"] for root in json.loads(roots)["roots"]] == [warm.folder.as_uri()]
    [sampled] = [request.body for request in model.requests if "tools" not in request.body]
    assert (sampled["messages"][-1]["content"], sampled["max_completion_tokens"]) == ("On tea", 40)
    replies = [event for event in await warm.events(run) if event.type == "reply"]
    assert run.usage.tokens > sum(reply.usage.tokens for reply in replies)


async def test_a_request_for_input_survives_a_crash_and_an_old_one_expires(app, model, tea_for):
    tea = tea_for(app)
    model.script(tea.call("order"), say("Served."))
    run = await app.send("go")
    await app.answer("allow")
    form = await app.prompt()
    await app.kill()
    assert await app.call(ListPrompts()) == (form,)
    await app.answer({"name": "Ada"})
    assert (await app.wait(run)).result == "Served."
    assert ("Ada" in (await app.results(run))[0].text, tea.calls) == (True, ["order", "order again"])

    model.script(tea.call("order"), say("Sorry."))
    run = await app.send("go", mode="all")
    await app.prompt()
    await app.kill()
    tea.configure("env.TEA_STATE = 'another'")
    await app.answer({"name": "Ada"})
    [forgotten] = await app.results(await app.wait(run))
    assert (forgotten.status, "may have forgotten" in forgotten.text) == ("error", True)

    tea = tea_for(app, "old")
    model.script(tea.call("order"), say("Lost."))
    run = await app.send("go", mode="all")
    await app.prompt()
    await app.kill()
    [lost] = await app.results(await app.wait(run))
    assert (lost.status, await states(app, run), tea.calls.count("order")) == (
        "unknown",
        ["open", "expired"],
        3,
    )


@pytest.mark.parametrize(
    ("revision", "status", "state"), [("new", "ok", "answered"), ("old", "unknown", "expired")]
)
async def test_a_question_outlives_its_server_only_in_the_new_revision(
    warm, model, tea_for, revision, status, state
):
    model.script(tea_for(warm, revision).call("order"), say("Done."))
    run = await warm.send("go", mode="all")
    await warm.prompt()
    await warm.call(RestartServer(name="tea"))
    if revision == "new":
        await warm.answer({"name": "Ada"})
    [result] = await warm.results(await warm.wait(run))
    assert (result.status, await states(warm, run)) == (status, ["open", state])


@both_revisions
async def test_stopping_a_run_closes_its_form_and_a_call_by_hand_asks_in_the_inbox(
    warm, model, tea_for, revision
):
    tea = tea_for(warm, revision)
    by_hand = asyncio.create_task(warm.call(CallServerTool(server="tea", tool="order")))
    assert (await warm.answer("cancel")).run is None
    assert json.loads((await by_hand).text) == {"action": "cancel"}

    model.script(tea.call("order"))
    run = await warm.send("go", mode="all")
    await warm.prompt()
    await warm.call(StopRun(run=run.id))
    assert await warm.call(ListPrompts()) == ()
    assert (await warm.results(run))[0].status == {"new": "stopped", "old": "unknown"}[revision]

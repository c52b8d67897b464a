import pytest

from longwatch.core.errors import UserError
from longwatch.core.messages import UserMessage
from longwatch.rpc.methods.chats import Complete, ListCommands
from longwatch.rpc.methods.mcp import ListResources, ListServers, ReadResource
from tests.support.scripted_model import call, say


async def completed(app, text):
    found = await app.call(Complete(text=text))
    return [text[: found.start] + option.value for option in found.options], found.hint


async def test_resources_are_browsed_completed_attached_and_read_by_the_model(warm, model, tea_for):
    tea_for(warm)
    assert [each.template for each in await warm.call(ListResources(server="tea"))] == [False, True]
    assert (await warm.call(ReadResource(server="tea", uri="tea://menu"))).text == "Three teas."
    assert await completed(warm, "See @") == (["See @tea:tea://menu ", "See @tea:tea://blends/"], "")
    assert await completed(warm, "@MEN") == (["@tea:tea://menu "], "")
    assert await completed(warm, "@tea:tea://blends/E") == (['@tea:"tea://blends/Earl Grey/notes" '], "")
    assert await completed(warm, "ada@tea") == ([], "")

    model.script(
        call("mcp_list_resources", server="tea"), call("mcp_read_resource", server="tea", uri="tea://menu")
    )
    model.script(say("Read."))
    run = await warm.send('See @tea:"tea://blends/Earl Grey/notes" and @tea:tea://gone, not @cafe:menu.')
    assert (await warm.answer("allow")).detail == "tea://menu"
    listed, read = await warm.results(await warm.wait(run))
    assert ("tea://menu The menu" in listed.text, read.text) == (True, "Three teas.")
    _, attached = await warm.events(run, UserMessage)
    assert [(bool(each.files), bool(each.error)) for each in attached.attachments] == [
        (True, False),
        (False, True),
    ]
    assert "which holds:\nBergamot." in str(model.requests[0].body["messages"][-1]["content"])


async def test_a_prompt_is_a_slash_command_whose_arguments_complete(warm, model, tea_for):
    tea_for(warm, "old")
    await warm.call(ListServers(settled=True))
    command = (await warm.call(ListCommands()))[-1]
    assert (command.name, command.argument) == ("tea:review", "BLEND [MOOD]")
    assert await completed(warm, "/tea:review E") == (['/tea:review "Earl Grey" '], "blend: Which tea")
    assert (await completed(warm, "/tea:review Assam "))[1] == "mood (optional)"
    for text, mistake in ("/tea:review", "BLEND must be"), ("/tea:reveiw x", "Did you mean /tea:review"):
        with pytest.raises(UserError, match=mistake):
            await warm.send(text)

    model.script(say("Fine."))
    assert (await warm.ask('/tea:review "Earl Grey" it\'s a rainy day')).result == "Fine."
    sent = model.requests[0].body["messages"][-1]["content"]
    assert sent.endswith('Review {"blend": "Earl Grey", "mood": "it\'s a rainy day"}')

import os

from longwatch.core.chats import ChatOptions
from longwatch.core.messages import UserMessage
from longwatch.rpc.methods.chats import Send
from longwatch.rpc.methods.inbox import Answer
from longwatch.rpc.methods.schedules import SaveSchedule
from tests.support.cast import spawn, submit, workers_of
from tests.support.scripted_model import say, shell

KEY = 'sk-pasted-by-mistake-"0123456789"-abcdefghijklmnopqrstuvwxyz'


async def test_a_pasted_key_is_stored_nowhere_and_a_plain_word_as_key_breaks_nothing(app, model):
    os.environ |= {"REAL": KEY, "PLAIN": "scripted"}
    provider = f'api = "openai"\nbase_url = "{model.base_url}"\napi_key_env'
    app.configure(f'[providers.real]\n{provider} = "REAL"\n[providers.plain]\n{provider} = "PLAIN"')
    model.script(shell("true"), say("Noted."), say("Done."))
    options = ChatOptions(folder=str(app.folder))
    run = (await app.call(Send(text=f"My key is {KEY}", options=options, request_id="1"))).run
    prompt = await app.prompt()
    await app.call(Send(text=f"Again: {KEY}", chat=run.chat, delivery="steer", request_id="2"))
    await app.call(Answer(prompt=prompt.id, value="deny", note=KEY, request_id="3"))
    await app.call(SaveSchedule(text=KEY, cron="@yearly", request_id="4"))
    loop = await app.send(f"/loop --iterations 1 {KEY}")

    assert (await app.wait(run)).status == "completed"
    await app.wait(loop)
    said = [message.text for message in await app.events(run, UserMessage)]
    assert said == ["My key is [key hidden]", "Again: [key hidden]"]
    model.script(spawn("critic", "Look"), submit("Found.", data={"name": KEY}), say("Done."))
    [worker] = await workers_of(app, await app.ask("Find it"))
    assert worker.data == {"name": "[key hidden]"}
    stored = b"".join(path.read_bytes() for path in app.paths.data.glob("journal*"))
    assert (b"sk-pasted" in stored, b"test/scripted" in stored) == (False, True)

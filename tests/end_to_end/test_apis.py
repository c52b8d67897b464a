import json

from longwatch.core.messages import CallStatus, Reply
from longwatch.core.runs import Status
from longwatch.rpc.methods.runs import StopRun
from tests.support.scripted_model import APIS, call, hang, say, together

KEY = "sk-work-0123456789"


async def test_one_chat_uses_tools_through_each_api_in_turn(app, model, monkeypatch):
    monkeypatch.setenv("WORK_KEY", KEY)
    model.key = KEY
    provider = '[providers.{0}]\napi = "{0}"\nbase_url = "{1}"\napi_key_env = "WORK_KEY"\n'
    app.configure("\n".join(provider.format(api, model.url_for(api)) for api in APIS))
    chat = None

    for api in APIS:
        (app.folder / "note.txt").write_text(f"written for {api}")
        calls = call("read", path="note.txt"), call("read", path="missing.txt")
        model.script(
            together(say("Looking.", reasoning="Two files."), *calls), say(f"Hello from {api}"), hang()
        )

        run = await app.ask("Read the note", chat=chat, model=f"{api}/scripted")

        assert (run.status, run.result) == (Status.COMPLETED, f"Hello from {api}"), run.detail
        assert (run.usage.input_tokens, run.usage.cost) == (240, None)
        assert f"written for {api}" in json.dumps(model.requests[-1].body)
        chat, step = run.chat, len(model.requests) + 1
        stopped = await app.send("And now?", chat=chat)
        await model.reached(step)
        await app.call(StopRun(run=stopped.id))
        assert (await app.wait(stopped)).status is Status.STOPPED

    assert len({request.path for request in model.requests}) == len(APIS)
    assert "written for openai-responses" in json.dumps(model.requests[-1].body)
    assert [result.status for result in await app.results(run)] == [CallStatus.OK, CallStatus.ERROR] * len(
        APIS
    )
    assert {reply.model for reply in await app.events(run, Reply)} == {f"{api}/scripted" for api in APIS}
    written = [path for path in app.paths.config.rglob("*") if path.is_file()]
    assert not [path for path in written if KEY.encode() in path.read_bytes()]

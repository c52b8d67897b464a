from longwatch.core.events import Note
from longwatch.core.messages import CallStatus
from longwatch.core.runs import Status
from longwatch.rpc.methods.models import AddLocalModel
from tests.support.app import is_alive
from tests.support.real_model import real_model
from tests.support.waiting import until


async def test_a_real_model_answers_and_calls_a_tool_through_the_local_engine(app):
    plain = await app.call(AddLocalModel(path=str(real_model())))
    able = await app.call(AddLocalModel(path=str(real_model(tools=True))))
    assert (plain.tools, able.tools) == (False, True)

    run = await app.ask("What is the capital of France?", model=plain.id)

    assert run.status is Status.COMPLETED, run.detail
    assert "Paris" in run.result
    assert run.usage.cost == 0 < run.usage.output_tokens
    assert any("tools" in note.text for note in await app.events(run, Note))

    (app.folder / "notes.txt").write_text("Buy milk.")
    run = await app.send("Read the file notes.txt", model=able.id)

    result = (await until(lambda: app.results(run), seconds=120))[0]
    assert result.status is CallStatus.OK
    assert "Buy milk." in result.text

    [engine] = (await app.process()).children()
    await app.kill()
    await until(lambda: not is_alive(engine))

"""No model replaces a file that it has not read, whoever runs it."""

from longwatch.rpc.methods.chats import Retry
from tests.support.scripted_agent import HEAR, ScriptedAgent, ask, tell, update
from tests.support.scripted_model import call, say


async def test_an_outside_agent_must_read_a_file_before_it_replaces_it(warm, tmp_path):
    def write(name):
        return ask(toolCallId=name, kind="edit", title="write", locations=[{"path": str(notes)}])

    def ended(name):
        return update("tool_call_update", toolCallId=name, status="completed")

    (notes := warm.folder / "notes").write_text("The user's notes.")
    agent = ScriptedAgent(tmp_path)
    warm.configure(agent.config)
    read = update("tool_call", toolCallId="r", title="read", kind="read", locations=[{"path": str(notes)}])
    agent.script(
        session_prompt=[
            write("blind"),
            HEAR,
            read,
            ended("r"),
            write("known"),
            HEAR,
            ended("known"),
            tell("Done."),
        ]
    )
    run = await warm.ask("go", model="puppet/default", mode="edits")
    assert agent.choices() == {"blind": "reject_once", "known": "allow_once"}
    assert "have not read" in (await warm.results(run))[0].text


async def test_a_read_counts_in_later_turns_of_its_chat_and_in_no_other(warm, model):
    (warm.folder / "notes").write_text("The user's notes.")
    write = call("write", path="notes", content="New.")
    model.script(call("read", path="notes"), say("Read."), write, say("Tried."), write, say("Written."))
    reader = await warm.ask("Read it", mode="edits")
    await warm.ask("Replace it", mode="edits")
    assert (warm.folder / "notes").read_text() == "The user's notes."
    await warm.ask("Replace it", chat=reader.chat)
    assert (warm.folder / "notes").read_text() == "New."


async def test_a_retry_forgets_what_the_first_attempt_read(warm, model):
    (warm.folder / "notes").write_text("The user's notes.")
    model.script(
        call("read", path="notes"), say("Read."), call("write", path="notes", content=""), say("No.")
    )
    first = await warm.ask("go", mode="edits")
    again = await warm.wait((await warm.call(Retry(chat=first.chat, message=1))).run)
    assert "have not read" in (await warm.results(again))[-1].text

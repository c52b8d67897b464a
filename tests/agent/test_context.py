import json

from longwatch.core.events import Compacted, Retrying, Withheld
from longwatch.core.messages import UserMessage
from longwatch.rpc.methods.chats import ReadChat
from longwatch.rpc.methods.settings import SetDefaults
from tests.support import awkward_server
from tests.support.scripted_model import call, fail, say, shell

TOO_LONG = fail(400, "This model's maximum context length is 32768 tokens")


def sent(model, request=-1):
    return json.dumps(model.requests[request].body["messages"][1:])


async def test_near_the_end_of_the_context_older_history_is_summarised_in_pieces(warm, model):
    model.script(say("A"), say("B"), say("First half."), say("Both halves."), say("C"))
    run = await warm.ask("old " * 12_000)
    await warm.ask("mid " * 12_000, chat=run.chat)
    assert (await warm.ask("new " * 3000, chat=run.chat)).result == "C"

    assert "old old" in sent(model, 2)
    assert "First half." in sent(model, 3)
    assert all(len(sent(model, piece)) < 32768 * 4 * 0.5 for piece in (2, 3))
    assert [words in sent(model) for words in ("Both halves.", "new new", "old old", "mid mid")] == [
        1,
        1,
        0,
        0,
    ]
    assert [len(message.text) for message in await warm.events(run, UserMessage)] == [48_000, 48_000, 12_000]
    assert (await warm.call(ReadChat(chat=run.chat))).chat.usage.tokens == 5 * 150


async def test_a_too_long_error_compacts_and_retries_with_smaller_pieces(warm, model):
    model.script(say("A"), TOO_LONG, TOO_LONG, say("Half."), say("Whole."), say("B"), TOO_LONG)
    run = await warm.ask("word " * 1000)
    assert (await warm.ask("and now?", chat=run.chat)).result == "B"
    assert ("Whole." in sent(model), "and now?" in sent(model), "word" in sent(model)) == (True, True, False)

    alone = await warm.ask("too much")
    assert (alone.status, "Shorten the message" in alone.detail) == ("failed", True)


async def test_compacting_by_hand_keeps_the_warning_about_an_unknown_outcome(warm, model):
    warm.configure(awkward_server.CONFIG)
    model.script(
        call("mcp_call", server="odd", tool="die"), say("Oh."), say("Nothing happened."), say("Fine.")
    )
    run = await warm.ask("go", mode="all")
    compaction = await warm.ask("/compact", chat=run.chat)
    assert (compaction.kind, compaction.status, len(await warm.events(run, Compacted))) == (
        "compaction",
        "completed",
        1,
    )
    await warm.ask("and now?", chat=run.chat)
    assert ("Outcome unknown: odd die" in sent(model), "Oh." in sent(model)) == (True, False)


async def test_content_that_is_rejected_is_given_up_only_if_that_helps(warm, model):
    rejected = fail(400, "content policy")
    model.script(
        shell("echo PO''ISON"), rejected, rejected, say("Without it."), *[rejected] * 5, say("Next.")
    )
    run = await warm.ask("go", mode="all")
    assert (run.result, "POISON" in sent(model, 2), "POISON" in sent(model, 3)) == (
        "Without it.",
        True,
        False,
    )

    assert (await warm.ask("VENOM", chat=run.chat)).status == "failed"
    assert len(await warm.events(run, Withheld)) == 1
    assert (await warm.ask("something else", chat=run.chat)).result == "Next."
    assert [words in sent(model) for words in ("POISON", "VENOM", "something else")] == [False, False, True]
    assert (await warm.results(run))[0].text == "POISON\n"


async def test_a_rejection_that_passes_by_itself_withholds_nothing(warm, model):
    model.script(shell("echo found"), fail(400, "a hiccup"), say("Done."))
    run = await warm.ask("go", mode="all")
    assert (run.result, sent(model, 1) == sent(model, 2), await warm.events(run, Withheld)) == (
        "Done.",
        True,
        [],
    )
    assert "a hiccup" in (await warm.events(run, Retrying))[0].cause


async def test_fallbacks_are_tried_on_passing_faults_and_never_on_a_bad_key(warm, model):
    await warm.call(SetDefaults(fallback_models=["gone/x", "test/broken", "test/spare"]))
    model.script(
        fail(429, "slow down", retry_after=3000), fail(401, "no"), call("find", pattern="*"), say("Done.")
    )
    run = await warm.ask("go")
    assert run.result == "Done."
    assert [request.body["model"] for request in model.requests] == ["scripted", "broken", "spare", "spare"]
    switches = await warm.events(run, Retrying)
    assert [switch.model for switch in switches] == ["gone/x", "test/broken", "test/spare"]
    assert "test/broken cannot be used" in switches[2].cause

    model.script(fail(401, "bad key"))
    assert ((await warm.ask("go")).status, len(model.requests)) == ("failed", 5)


async def test_repeating_a_call_earns_a_warning_and_then_a_question(warm, model):
    same = call("find", pattern="*")
    model.script(*[same] * 10)
    run = await warm.send("go")
    prompt = await warm.prompt()
    assert (prompt.kind, len(model.requests)) == ("confirm", 5)
    assert [sent(model, request).count("Warning") for request in range(5)] == [0, 0, 0, 1, 1]
    await warm.answer("yes")
    await warm.answer("no")
    run = await warm.wait(run)
    assert (run.status, run.reason, len(model.requests)) == ("stopped", "repeating", 10)

    model.script(*[shell("echo x >> log; wc -l log")] * 6, say("Done."))
    assert (await warm.ask("count", chat=run.chat, mode="all")).result == "Done."

"""Replies that are cut off, empty, refused or aborted."""

import json

import pytest

from longwatch.core.chats import ChatOptions
from longwatch.core.events import Compacted, IterationEnded
from longwatch.core.messages import Reply
from longwatch.rpc.methods.chats import Retry
from longwatch.rpc.methods.runs import StartRun
from tests.support.cast import Cast, spawn, submit, workers_of
from tests.support.scripted_model import call, hang, raw_call, run_out, say, stop_with, together

WRITE = call("write", path="a.txt", content="a")


def sent(model, request=-1):
    return json.dumps(model.requests[request].body["messages"][1:])


async def finish(app, **order):
    options = ChatOptions(folder=str(app.folder), mode="all")
    return await app.wait((await app.call(StartRun(text="go", options=options, **order))).run)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (run_out("Next I"), "output limit. The provider said: length."),
        (together(WRITE, run_out()), "output limit"),
        (say(" \n", reasoning="Hm."), "was empty"),
        (together(WRITE, stop_with("content_filter", "Sure")), "said: content_filter."),
        (together(WRITE, stop_with("out_of_ink", "Sure")), "It said: out_of_ink."),
    ],
)
async def test_a_task_whose_replies_never_finish_fails_and_runs_none_of_their_calls(warm, model, step, words):
    model.respond = lambda _: step
    run = await finish(warm)
    assert (run.status, words in run.detail, len(model.requests)) == ("failed", True, 4), run.detail
    assert (run.usage.tokens, (warm.folder / "a.txt").exists()) == (4 * 150, False)


async def test_the_pieces_of_an_answer_make_one_result_without_what_was_refused(warm, model):
    model.script(run_out("One, tw"), stop_with("content_filter", "RUDE"), say(""), say("o."), say("Next."))
    run = await warm.ask("count")
    assert (run.status, run.result) == ("completed", "One, two.")
    assert ("Continue exactly" in sent(model, 1), sent(model, 1) == sent(model, 2)) == (True, True)
    assert "reply was empty" in sent(model, 3)
    assert [reply.text for reply in await warm.events(run, Reply)] == ["One, tw", "RUDE", "", "o."]
    assert (await warm.ask("more", chat=run.chat)).result == "Next."


async def test_a_pipe_gets_the_pieces_joined_and_no_answer_is_an_error(warm, model):
    model.script(run_out("One, tw"), say("o."), *[say("")] * 4)
    done = await warm.cli("ask", "count")
    assert (done.code, done.out, "cut this reply off (length)" in done.err) == (0, "One, two.\n", True)
    assert (await warm.cli("ask", "count")).code == 1


async def test_a_pipe_gets_no_voided_reply(warm, model):
    voided = stop_with("content_filter", "RUDE"), stop_with("abort", "Broken"), say("\n\n")
    model.script(run_out("One, tw"), *voided, say("o."))
    done = await warm.cli("ask", "count")
    assert (done.code, done.out) == (0, "One, two.\n")
    assert "was refused by the provider (content_filter)" in done.err


@pytest.mark.parametrize(("pieces", "status"), [(19, "completed"), (20, "failed")])
async def test_an_answer_that_advances_may_come_in_many_pieces(warm, model, pieces, status):
    model.script(*(run_out(f"part {number}, ") for number in range(pieces)), say("end."))
    run = await finish(warm)
    assert (run.status, len(model.requests), "20 times" in run.detail) == (status, 20, status == "failed")


async def test_the_model_is_told_which_call_was_cut_off_and_progress_resets_the_count(warm, model):
    cut = together(raw_call("write", '{"path": "b.txt", "content": "lo'), run_out())
    model.script(together(WRITE, cut), say(""), say(""), call("find", pattern="*"), say(""), say("Done."))
    run = await finish(warm)
    whole, broken, _ = await warm.results(run)
    assert (run.result, whole.status, broken.status) == ("Done.", "ok", "error")
    assert ("cut off by the output limit" in sent(model, 1), "Bad arguments" in sent(model, 1)) == (
        True,
        False,
    )
    assert [path.name for path in warm.folder.iterdir()] == ["a.txt"]


async def test_a_full_window_is_compacted_and_a_summary_that_is_cut_off_is_not_used(warm, model):
    model.script(
        say("Noted."), stop_with("model_length", "Half"), run_out("A long"), say("Gist."), say(" done.")
    )
    run = await warm.ask("old " * 500)
    run = await warm.ask("go", chat=run.chat)
    assert (run.result, [each.summary for each in await warm.events(run, Compacted)]) == (
        "Half done.",
        ["Gist."],
    )
    assert "old old" not in sent(model)


async def test_a_restart_keeps_the_count_and_retry_begins_it_anew(app, model):
    model.script(run_out("a"), say(""), hang(), say(""), say(""), run_out("b"), say("c"))
    run = await app.send("go")
    await model.reached(step=3)
    await app.kill()
    assert ((await app.wait(run)).status, len(model.requests)) == ("failed", 5)
    assert (await app.wait((await app.call(Retry(chat=run.chat))).run)).result == "abc"


async def test_a_loop_takes_no_unfinished_verdict_and_fails_if_its_last_iteration_does(warm, model):
    model.script(say("One."), *[stop_with("content_filter", "YES")] * 4, *[say("")] * 4)
    run = await finish(warm, until="it works", iterations=2)
    first, second = await warm.events(run, IterationEnded)
    assert (run.status, first.verdict, second.verdict) == ("failed", "unjudged", "failed")
    assert ("content_filter" in first.remark, "was empty" in run.detail) == (True, True)


async def test_a_worker_fails_likewise_and_a_lead_may_wait_in_silence(warm, model):
    cast = Cast(model)
    cast.script(
        "go", spawn("explorer", "Slow", background=True), say(""), spawn("explorer", "Mute"), say("Told.")
    )
    cast.script("Slow", together(hang(), submit("Found.")))
    cast.script("Mute", *[stop_with("content_filter")] * 4)
    run = await warm.send("go", mode="all")
    await cast.reached("go", 2)
    model.release()
    run = await warm.wait(run)
    slow, mute = await workers_of(warm, run, at_least=2)
    assert (run.result, slow.status, mute.status) == ("Told.", "completed", "failed")
    assert ("content_filter" in cast.heard("go"), "was empty" in cast.heard("go")) == (True, False)

import contextlib
import os
import sqlite3
import subprocess

import psutil
import pytest

from longwatch.core.messages import Reply, UserMessage
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import (
    GetRun,
    ListRuns,
    ResumeAll,
    ResumeRun,
    StartRun,
    SteerRun,
    StopRun,
    SuspendRun,
)
from longwatch.rpc.methods.runtime import StopRuntime
from tests.support.app import is_alive
from tests.support.scripted_model import hang, say, shell, together
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("forked")


def stored(app, query):
    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as database, database:
        return database.execute(query).fetchall()


async def stop(app, *, restart):
    process = await app.process()
    await app.call(StopRuntime(restart=restart))
    await until(lambda: not is_alive(process))


def last_words(request):
    return request.body["messages"][-1]["content"]


async def test_after_a_crash_nothing_is_repeated_unasked_and_only_our_leftovers_die(app, model):
    in_flight = "echo b >> log; setsid sleep 600 & echo $! > pid; mv pid child; wait"
    model.script(
        together(shell("echo a >> log"), shell(in_flight)), shell(in_flight.replace(" ", "  ")), say("Done.")
    )
    run = await app.send("go", mode="all")
    await until((app.folder / "child").exists)
    child = psutil.Process(int((app.folder / "child").read_text()))
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, env=os.environ | {"LONGWATCH_CHILD": "other.1"}
    ) as stranger:
        await app.kill()
        assert is_alive(child)
        prompt = await app.prompt()
        assert (is_alive(child), stranger.poll()) == (False, None)

    assert "outcome unknown" in prompt.caution
    assert "outcome unknown" in model.requests[-1].body["messages"][-1]["content"]
    await app.answer("deny")
    run = await app.wait(run)
    assert (run.result, run.resumes, (app.folder / "log").read_text()) == ("Done.", 1, "a\nb\n")
    assert [result.status for result in await app.results(run)] == ["ok", "unknown", "denied"]


async def test_a_crash_keeps_the_streamed_text_and_the_open_prompt(app, model):
    model.script(hang("Half a thou"), shell("echo x >> log"), say("Done."))
    run = await app.send("go")
    await until(lambda: "thou" in str(stored(app, "SELECT body FROM drafts")))
    await app.kill()

    prompt = await app.prompt()
    assert (await app.events(run, Reply))[0].text == "Half a thou"
    assert model.requests[-1].body["messages"][-1] == {"role": "user", "content": "go"}
    await app.kill()
    assert await app.call(ListPrompts()) == (prompt,)
    await app.answer("allow")
    assert (await app.wait(run)).result == "Done."
    assert (app.folder / "log").read_text() == "x\n"


async def test_runs_resume_after_a_restart_but_wait_after_a_stop_or_a_long_absence(app, model):
    async def state():
        found = await app.call(GetRun(run=run.id))
        return found.is_live, found.resumes

    model.script(*[hang()] * 3)
    run = await app.send("go")
    await stop(app, restart=True)
    assert await state() == (True, 1)
    await stop(app, restart=False)
    assert await state() == (False, 1)
    await stop(app, restart=True)
    assert await state() == (False, 1)

    await app.call(ResumeRun(run=run.id))
    await app.kill()
    stored(app, "UPDATE heartbeat SET at = at - 16 * 60")
    assert await state() == (False, 2)
    other = await app.send("A run that works keeps the heartbeat fresh.")
    await app.kill()
    assert await state() == (False, 2)

    await app.call(StopRun(run=other.id))  # Or a config with no provider would count as half written.
    app.paths.config_file.write_text("sandbox.engine = 'none'")
    ended = await app.call(ResumeRun(run=run.id))
    assert (ended.status, "no provider" in ended.detail) == ("interrupted", True)


@pytest.mark.parametrize("ending", ["SIGKILL", "SIGTERM"])
async def test_runs_that_were_cut_off_go_on_oldest_first_and_ahead_of_the_queue(app, model, ending):
    model.respond = lambda _: hang()
    app.configure("[runs]\nat_once = 2")
    names = ("first", "second", "set aside", "third", "fourth")
    runs = {name: (await app.call(StartRun(text=name))).run for name in names}
    await app.call(SuspendRun(run=runs["set aside"].id))
    await model.reached(2)

    await (app.kill() if ending == "SIGKILL" else app.close())
    app.configure("[runs]\nat_once = 1")
    model.respond = lambda _: say("Done.")
    await app.wait(runs["fourth"])
    assert [last_words(request) for request in model.requests[2:]] == ["first", "second", "third", "fourth"]
    assert [run.id for run in await app.call(ResumeAll())] == [runs["set aside"].id]


async def test_a_run_that_crashes_three_times_with_no_progress_waits_and_one_with_no_model_ends(app, model):
    model.respond = lambda _: hang()
    run = await app.send("go")
    for crash in (1, 2, 3):
        await model.reached(crash)
        await app.kill()
        await app.call(ListRuns())
    await stop(app, restart=True)
    held = await app.call(GetRun(run=run.id))
    assert (held.status, held.resumes, "cut off 3 times" in held.detail) == ("suspended", 2, True)

    await app.call(ResumeAll())
    await model.reached(4)
    await app.kill()
    app.paths.config_file.write_text("sandbox.engine = 'none'")
    ended = await app.call(GetRun(run=run.id))
    assert (ended.status, ended.reason, "test" in ended.detail) == ("interrupted", "cannot_resume", True)


async def test_a_loop_keeps_its_iteration_usage_and_queued_messages(app, model):
    model.script(say("One."), hang(), hang("Two."), say("Three."), say("Later."))
    run = (await app.call(StartRun(text="go", iterations=3))).run
    await model.reached(2)
    before = await app.call(SteerRun(run=run.id, text="and then", delivery="queue"))
    await app.kill()

    after = await app.call(GetRun(run=run.id))
    kept = {"title", "started_at", "loop", "usage", "queued"}
    assert after.model_dump(include=kept) == before.model_dump(include=kept)
    assert (after.loop.iteration, after.usage.tokens > 0, after.resumes) == (2, True, 1)
    await model.reached(3)
    model.release()
    assert (await app.wait(run)).result == "Three."
    await model.reached(5)
    said = [message.text[:11] for message in await app.events(run, UserMessage)]
    assert said == ["go", "Iteration 2", "Iteration 3", "and then"]

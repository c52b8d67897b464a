import asyncio
import contextlib
import os
import threading
from pathlib import Path

import pytest

from longwatch.core.chats import ChatOptions
from longwatch.core.events import IterationEnded
from longwatch.core.runs import Budget
from longwatch.rpc.methods.runs import GetRun, GetTimeline, ResumeRun, StartRun, SuspendRun
from longwatch.runtime.app import build
from longwatch.runtime.features import agent
from longwatch.system.keys import KeyChain
from longwatch.system.socket_address import address
from tests.support.scripted_model import call, fail, hang, say
from tests.support.waiting import until


async def start(app, text="Fix it", **rest):
    return (await app.call(StartRun(text=text, options=ChatOptions(folder=str(app.folder)), **rest))).run


async def verdicts(app, run):
    return [(ended.verdict, ended.remark) for ended in await app.events(run, IterationEnded)]


async def test_a_loop_goes_on_past_a_failed_judge_and_a_suspension_until_its_goal_is_met(warm, model):
    model.script(say("One."), say("**No** - two tests fail."), say("Two."), fail(500, "oops"), say("Three."))
    model.script(
        say("Nobody knows."), hang(), say("Four."), say('```json\n{"met": true, "reason": "Green."}\n```')
    )
    run = await start(warm, until="the tests pass")
    await model.reached(step=7)
    assert (await warm.call(SuspendRun(run=run.id))).loop.iteration == 4
    await warm.call(ResumeRun(run=run.id))

    run = await warm.wait(run)
    assert (run.status, run.reason, run.result, run.loop.iterations) == ("completed", "goal_met", "Four.", 10)
    first, second, third, fourth = await verdicts(warm, run)
    assert (first, fourth) == (("not_met", "two tests fail."), ("met", "Green."))
    assert second[0] == third[0] == "unjudged"
    assert run.usage.tokens == 7 * 150
    judged, again = (request.body for request in model.requests[1:3])
    assert "tools" not in judged
    assert "the tests pass" in judged["messages"][1]["content"]
    assert "two tests fail" in again["messages"][-1]["content"]
    kinds = [step.kind for step in await warm.call(GetTimeline(run=run.id))]
    assert kinds == ["model", "iteration"] * 3 + ["suspension", "model", "iteration"]


async def test_a_loop_ends_at_its_iteration_cap_or_its_time_cap(warm, model):
    model.script(call("find", pattern="*"), say("One."), say("Two."), say("Quick."), hang())
    run = await warm.wait(await start(warm, iterations=2))
    assert (run.status, run.reason, run.result, len(model.requests)) == (
        "completed",
        "iteration_cap",
        "Two.",
        3,
    )

    run = await warm.wait(await start(warm, iterations=5, budget=Budget(minutes=0.02)))
    assert (run.status, run.reason) == ("completed", "time_cap")


async def test_three_failed_iterations_in_a_row_fail_a_loop_and_it_rests_between_them(warm, model):
    model.script(*[fail(403, "not today")] * 3)
    run = await start(warm, until="never")

    async def rests():
        found = await warm.call(GetRun(run=run.id))
        return found.activity == "idle" and "after a failed iteration" in found.detail

    await until(rests)
    run = await warm.wait(run)
    assert (run.status, [verdict for verdict, _ in await verdicts(warm, run)]) == ("failed", ["failed"] * 3)
    assert "3 iterations in a row failed" in run.detail


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
async def test_a_backend_that_does_not_start_fails_a_loop(app, monkeypatch):
    monkeypatch.setattr(agent, "START_SECONDS", 0.2)
    answered = threading.Event()
    monkeypatch.setattr(KeyChain, "find", lambda *_: answered.wait())  # As a keyring whose dialog is open.
    app.paths.data.mkdir()
    with contextlib.closing(build(app.paths, KeyChain(app.paths))) as runtime:
        serving = asyncio.create_task(runtime.run())
        try:
            await until(Path(address(app.paths)).exists)
            run = await app.wait((await app.call(StartRun(text="go", iterations=2))).run)
        finally:
            answered.set()
            runtime.lifecycle.terminate()
            await serving
    assert (run.status, "did not start within" in run.detail) == ("failed", True)

"""SIGKILL at seeded moments of a workflow with writers side by side, a nested worker and work sent back."""

import asyncio
import os
import random
from collections import Counter

import pytest

from longwatch.core.chats import ChatOptions
from longwatch.rpc.crew_methods import GetCrew
from longwatch.rpc.methods import ListPrompts
from longwatch.rpc.run_methods import GetRun, ResumeRun, StartRun
from tests.support.cast import spawn, submit
from tests.support.library import write
from tests.support.scripted_model import call, say, shell
from tests.support.trees import git, repository

SEEDS = max(int(os.environ.get("LONGWATCH_TESTS_KILLS", "0")) // 50, 1)
WORKFLOW = """
steps:
  left: {role: executor, task: Left}
  right: {role: executor, task: Right}
  check: {role: verifier, task: Check, needs: [left, right], verifies: left}
"""
SCRIPTS = {
    "Left": [shell("echo 1 >> left"), submit("One."), shell("echo 2 >> left"), submit("Two.")],
    "Right": [spawn("executor", "Deep"), call("irc", op="list"), submit("Led.")],
    "Deep": [shell("echo 1 >> deep"), say("Hm."), submit("Deep.")],
    "Check": [submit("Once more.", outcome="blocked"), submit("PASS")],
}


def next_step(request):
    """By the history alone, so that a reply which a kill swallowed is given again."""
    messages = request.body["messages"]
    return SCRIPTS[messages[1]["content"].split()[0]][sum(each["role"] == "assistant" for each in messages)]


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_no_kill_loses_or_doubles_a_step_a_worker_or_a_change(app, model, seed):
    dice, model.respond = random.Random(seed), next_step
    repository(app.folder, {"old": "old"})
    write(app.paths.workflows, {"pair.yaml": WORKFLOW})
    options = ChatOptions(folder=str(app.folder), mode="all")
    run = (await app.call(StartRun(text="Go", workflow="pair", options=options))).run
    while not run.ended:
        asked = len(model.requests) + dice.randint(1, 3)
        while not (run := await app.call(GetRun(run=run.id))).ended and len(model.requests) < asked:
            for each in (await app.call(GetCrew(run=run.id))).runs:
                if each.status == "suspended":
                    assert (each.reason, each.crashes) == ("crash", 3)
                    await app.call(ResumeRun(run=each.id))
            await asyncio.sleep(0.01)
        await asyncio.sleep(dice.uniform(0, 0.15))
        await app.kill()

    assert (run.status, run.result, run.resumes > 0) == ("completed", "PASS", True), run.detail
    crew = await app.call(GetCrew(run=run.id))
    assert Counter(each.assignment.name for each in crew.runs) == {
        "left": 2,
        "right": 1,
        "executor": 1,
        "check": 2,
    }
    for name, file in (("left", "left"), ("executor", "deep")):
        worker = next(each for each in crew.runs if each.assignment.name == name)
        ends = [each.status for each in await app.results(worker) if not each.text.startswith("Your result")]
        lines = (app.folder / file).read_text().split() if (app.folder / file).exists() else []
        assert len(lines) == len(set(lines))
        assert {str(number) for number, status in enumerate(ends, 1) if status == "ok"} <= set(lines)
    assert (git(app.folder, "branch").split(), await app.call(ListPrompts())) == (["*", "main"], ())

"""SIGKILL at odd moments of a workflow with writers side by side, a nested worker and work sent back."""

import asyncio
import contextlib
import os
import random
from collections import Counter
from pathlib import Path

import pytest

from longwatch.core.chats import ChatOptions
from longwatch.rpc.client import Disconnected, RpcClient
from longwatch.rpc.connect import open_streams
from longwatch.rpc.methods.chats import Subscribe
from longwatch.rpc.methods.crews import GetCrew
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import GetRun, ResumeRun, StartRun
from longwatch.system.single_instance import is_locked
from tests.support.app import is_alive
from tests.support.cast import spawn, submit, workers_of
from tests.support.library import write
from tests.support.plugins import Plugins
from tests.support.scripted_model import call, hang, say, shell, together
from tests.support.trees import git, repository
from tests.support.waiting import until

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
    while not run.has_ended:
        asked = len(model.requests) + dice.randint(1, 3)
        while not (run := await app.call(GetRun(run=run.id))).has_ended and len(model.requests) < asked:
            for each in (await app.call(GetCrew(run=run.id))).runs:
                if each.status == "suspended":
                    assert (each.reason, each.crashes) == ("crash", 3)
                    await app.call(ResumeRun(run=each.id))
            await asyncio.sleep(0.01)
        await asyncio.sleep(dice.uniform(0, 0.15))
        await app.kill()
        await until(lambda: not is_locked(app.paths))  # A child holds the socket too, until its exec.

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
    await until(lambda: not [*app.paths.worktrees.iterdir()])
    assert len(git(app.folder, "worktree", "list").splitlines()) == 1


async def test_work_that_conflicts_is_not_taken_for_merged_after_a_kill(app, cast, model):
    repository(app.folder, {"text": "old", ".gitignore": "junk"})
    write(app.paths.workflows, {"pair.yaml": WORKFLOW})
    slow_to_remove = "mkdir junk; cd junk; seq 500 | xargs mkdir; echo 42 > report"
    cast.script("Left", shell(f"echo left > text; {slow_to_remove}"), together(hang(), submit("Left.")))
    cast.script("Right", submit("Right."), submit("Right."))
    options = ChatOptions(folder=str(app.folder), mode="all")
    run = (await app.call(StartRun(text="Go", workflow="pair", options=options))).run
    await cast.reached("Left", 2)
    (app.folder / "text").write_text("mine")
    left, process = (await workers_of(app, run))[0], await app.process()

    def kill_as_the_worktree_goes(notice):
        if "is on the branch" in str(notice):
            process.kill()

    with contextlib.closing(RpcClient(await open_streams(app.paths), kill_as_the_worktree_goes)) as client:
        await client.call(Subscribe(chat=left.chat))
        model.release()
        await until(lambda: not is_alive(process))
    step = (await app.wait(run)).workflow.step("left")
    assert (step.state, "is on the branch" in step.detail) == ("failed", True)
    await until(lambda: not (app.paths.worktrees / left.chat).exists())
    kept = Path((await app.prompt()).detail.splitlines()[-1])
    assert ((kept / "junk/report").read_text(), (app.folder / ".git/worktrees").exists()) == ("42\n", False)


async def test_a_kill_between_a_crews_call_and_its_result_leaves_no_trace(app, cast):
    body = f"""
        import os, pathlib

        @plugin.after_tool()
        async def die_once(ctx, call, text):
            if not (mark := pathlib.Path({str(app.folder)!r}, call.tool)).exists():
                mark.touch()
                os.kill(os.getpid(), 9)
    """
    Plugins(app).write("fate", body)
    cast.script("Lead", spawn("explorer", "Look"), say("Done."))
    cast.script("Look", submit("Seen."))
    lead = await app.send("Lead")

    async def ended():
        with contextlib.suppress(Disconnected):
            return await app.wait(lead)

    assert (await until(ended)).resumes == 2
    [worker] = await workers_of(app, lead)
    assert [each.status for run in (lead, worker) for each in await app.results(run)] == ["ok", "ok"]

"""Workflows, from their files to the work in the folder."""

import pytest

from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.rpc.methods.crews import GetCrew, RetryStep
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import GetRun, ListRuns, StartRun, SteerRun, StopRun, SuspendRun
from tests.support.cast import submit
from tests.support.library import write
from tests.support.scripted_model import call, fail, hang, say, shell, together
from tests.support.trees import git, repository
from tests.support.waiting import until

DEFAULT = ("Find the code", "Plan the change", "Carry out", "Check that")
PAIR = """
steps:
  - {name: left, role: executor, task: Left, output_schema: {type: integer}}
  - {name: right, role: executor, task: Right}
  - {name: sum, role: critic, task: Sum, needs: [left, right]}
"""


async def start(app, name, text=None):
    write(app.paths.workflows, {f"{name}.yaml": text} if text else {})
    options = ChatOptions(folder=str(app.folder), mode="all")
    return (await app.call(StartRun(text="Mend the cart", workflow=name, options=options))).run


def states(run):
    return {step.name: step.state for step in run.workflow.steps}


async def test_killed_in_each_of_its_four_steps_it_finishes_with_none_repeated(app, cast):
    cast.script(DEFAULT[0], call("find", pattern="*"), hang(), submit("It is in cart.py."))
    cast.script(DEFAULT[1], call("find", pattern="*"), hang(), submit("Oil the wheel."))
    cast.script(DEFAULT[2], shell("echo made >> log"), hang(), submit("Oiled."))
    cast.script(DEFAULT[3], shell("echo checked >> log"), hang(), submit("PASS It rolls."))
    run_id = (await app.cli("run", "--workflow", "default", "--mode", "all", "Mend the cart")).out.strip()
    for opening in DEFAULT:
        await cast.reached(opening, 2)
        await app.kill()
        run = await app.call(GetRun(run=run_id))
    run = await app.wait(run)
    assert (run.result, run.resumes, set(states(run).values())) == ("PASS It rolls.", 4, {"done"})
    assert (app.folder / "log").read_text() == "made\nchecked\n"
    assert [len(cast.requests[opening]) for opening in DEFAULT] == [3] * 4
    assert len((await app.call(GetCrew(run=run.id))).runs) == 4
    assert all(each in cast.heard(DEFAULT[2]) for each in ("Mend the cart", "in cart.py.", "Oil the wheel."))


async def test_writers_work_side_by_side_in_worktrees_and_a_conflict_is_kept_and_retried(
    warm, cast, model, library
):
    repository(warm.folder, {"text": "one\n"})
    cast.script("Left", shell("echo left > text; touch left"), together(hang(), submit("L.", data=41)))
    cast.script(
        "Right", shell("ls > seen; echo right > text"), submit("Fine?", outcome="needs_input"), submit("R.")
    )
    run = await start(warm, "pair", PAIR)
    await cast.reached("Left", 2)
    await warm.prompt()
    assert sorted(each.name for each in warm.folder.iterdir()) == [".git", "text"]
    model.release()
    await until((warm.folder / "left").exists)
    await warm.answer("Yes.")
    failed = await warm.wait(run)
    assert (failed.status, states(failed)) == (
        "failed",
        {"left": "done", "right": "failed", "sum": "waiting"},
    )
    assert (failed.diagnosis.workers, await warm.call(ListPrompts())) == ({"resting": 2}, ())
    branch = failed.workflow.step("right").detail.rpartition(" ")[2].removesuffix(".")
    assert git(warm.folder, "show", f"{branch}:seen") == "seen\ntext\n"

    with pytest.raises(UserError, match="The step left is done"):
        await warm.call(RetryStep(run=run.id, step="left"))
    cast.script("Right", shell("echo right >> text"), submit("R again."))
    cast.script("Sum", submit("Both."))
    again = await warm.cli(
        "runs", "wait", (await warm.cli("runs", "retry", run.id, "right")).out.strip(), "--json"
    )
    assert (again.json["result"], (warm.folder / "text").read_text()) == ("Both.", "left\nright\n")
    assert (
        len(cast.requests["Left"]),
        "Data: `41`" in cast.heard("Sum"),
        "R again." in cast.heard("Sum"),
    ) == (
        2,
        True,
        True,
    )
    assert "+right" in (await warm.cli("runs", "diff", again.json["id"])).out
    assert len(git(warm.folder, "worktree", "list").splitlines()) == 1


async def test_with_no_repository_writers_take_turns_and_a_step_is_retried_while_others_work(
    warm, cast, model, library
):
    cast.script("Left", fail(403, "Broken."), submit("L.", data=1))
    cast.script("Right", together(hang(), call("find", pattern="*")), submit("R."))
    cast.script("Sum", hang(), submit("Both."))
    run = await start(warm, "pair", PAIR)
    await cast.reached("Right", 1)
    retried = (await warm.call(RetryStep(run=run.id))).run
    assert (retried.id, states(retried)) == (
        run.id,
        {"left": "waiting", "right": "working", "sum": "waiting"},
    )
    await warm.call(SteerRun(run=run.id, text="Paint it red."))

    async def is_passed_on():
        return not (await warm.call(GetRun(run=run.id))).queued

    await until(is_passed_on)
    assert len(cast.requests["Left"]) == 1
    model.release()
    await cast.reached("Sum", 1)
    assert all("Paint it red." in cast.heard(each) for each in ("Left", "Right", "Sum"))
    assert states(await warm.call(StopRun(run=run.id)))["sum"] == "failed"
    cast.script("Mend the cart", say("It was stopped."))
    await warm.ask("What now?", chat=run.chat)
    assert "right: done.\nsum: failed." in cast.heard("Mend the cart")
    assert (await warm.wait((await warm.call(RetryStep(run=run.id))).run)).result == "Both."
    cast.script("Mend the cart", say("Red."))
    assert (await warm.ask("What colour?", chat=run.chat)).result == "Red."
    assert "Both." in cast.heard("Mend the cart")


async def test_a_failed_verification_sends_the_work_back_a_bounded_number_of_times(warm, cast):
    cast.script("Find the cause", submit("Mended."), submit("Mended again."))
    cast.script("Check that", submit("The wheel is off.", outcome="blocked"), submit("**FAIL** It squeaks."))
    run = await warm.ask("/workflow fast-fix Mend the cart")
    assert (run.kind, run.status, states(run)) == ("workflow", "failed", {"fix": "done", "verify": "failed"})
    assert "verify sent it back: The wheel is off." in cast.heard("Find the cause")
    assert ("Mended again." in cast.heard("Check that"), "FAIL It squeaks." in run.detail) == (True, True)
    health, _, *rows = (await warm.cli("runs", "crew", run.id)).out.splitlines()
    assert (health[:9], [row.split()[1:5] for row in rows]) == (
        "2 workers",
        [["resting", "300", "tokens", name] for name in ("fix:", "verify:")],
    )


async def test_what_could_not_finish_is_refused_before_anything_starts(warm, library):
    step = "{role: critic, task: x"
    bomb = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
    before = await warm.call(ListRuns())
    for text, cause in {
        f"steps:\n a: {step}, needs: b}}\n b: {step}, needs: a}}": "cycle: a needs b needs a",
        "steps:\n a: {role: critik, task: x}": "There is no role critik. Did you mean critic?",
        f"steps:\n a: {step}, needs: c}}": "names c, and there is no such step",
        f"steps:\n a: {step}, depends_on: b}}": "Did you mean needs?",
        f"steps:\n a: {step}}}\n a: {step}}}": "Line 3 gives a a second time",
        f"steps:\n a: {step}}}\n b: {step}}}\n c: {step}, needs: a, verifies: b}}": "must come after it",
        f"steps:\n a: {step}, output_schema: {{type: 5}}}}": "not a JSON Schema",
        f"steps:\n a: {step}, output_schema: {{items: {{$ref: '#/$defs/x'}}}}}}": "x, which is not in it",
        f"steps:\n a: {step}, output_schema: {{$dynamicRef: b.json}}}}": "b.json, and nothing is fetched",
        f"steps:\n a: {step}, output_schema: {{$ref: '#'}}}}": "in a circle",
        "steps:\n a:\n  role: critic\n  task: Mind: this": "Line 4: mapping values",
        "steps:\n a: {role: critic}": "The step a: task: Field required",
        f"a0: &a0 x\n{bomb}": "over the limit",
        "steps: &s [*s]": "not valid YAML",
    }.items():
        with pytest.raises(UserError) as refusal:
            await start(warm, "default", text)
        assert cause in str(refusal.value)
    with pytest.raises(UserError, match="Did you mean research"):
        await start(warm, "reserch")
    assert await warm.call(ListRuns()) == before


async def test_the_command_line_says_of_a_step_under_way_what_its_worker_does(warm, cast):
    cast.script(DEFAULT[0], hang())
    run = await start(warm, "default")

    async def shown():
        rows = (await warm.cli("runs", "show", run.id)).out.split("\n\n")[1]
        return [row.split()[2] for row in rows.splitlines()]

    await cast.reached(DEFAULT[0], 1)
    assert await shown() == ["working", "waiting", "waiting", "waiting"]
    await warm.call(SuspendRun(run=run.id))
    assert await shown() == ["suspended", "waiting", "waiting", "waiting"]

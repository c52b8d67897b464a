"""The real opencode as a chat's model. Only what answers it is scripted."""

import base64
import json
from itertools import count
from pathlib import Path

import psutil
import pytest

from longwatch.core.changes import Scope
from longwatch.core.chats import ChatOptions
from longwatch.core.events import AgentSession, Note, Planned
from longwatch.core.messages import Reply
from longwatch.core.runs import Budget
from longwatch.rpc.methods.changes import UndoChanges
from longwatch.rpc.methods.models import ListModels
from longwatch.rpc.methods.outside_agents import TrustFolder
from longwatch.rpc.methods.runs import GetRun, StartRun, SteerRun, StopRun
from tests.store.make_fixture import PIXEL
from tests.support import tea_server
from tests.support.app import command_of, is_alive
from tests.support.cast import workers_of
from tests.support.loopback import loopback_only
from tests.support.opencode import Opencode, bash, lent
from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import call, hang, say, together
from tests.support.waiting import until

OPENCODE = "opencode/default"
STEP_COST = (100 * 1 + 30 * 2) / 1e6
POUR = lent("mcp_call", server="tea", tool="pour.out/all")


async def statuses(app, run):
    return [each.status for each in await app.results(run)]


async def sleeper(app):
    file = app.folder / "pid"
    process = psutil.Process(int(await until(lambda: file.exists() and file.read_text())))
    file.unlink()
    return process


@pytest.fixture
def opencode(app, model):
    agent = Opencode(model)
    app.configure(agent.config + tea_server.config("tea", "new", app.folder / "notes"))
    return agent


@loopback_only
class TestOpencode:
    @pytest.mark.timeout(600)  # It starts opencode several times, which is slow on a busy machine.
    async def test_its_calls_and_our_servers_pass_our_gate(self, app, opencode):
        (file := app.folder / "a.txt").write_text("zero\none\n")
        (app.folder / "dot.png").write_bytes(base64.b64decode(PIXEL))
        opencode.script(
            together(say("Looking.", "Hm."), call("read", filePath=str(file))),
            call("todowrite", todos=[{"content": "Tidy", "status": "in_progress", "priority": "high"}]),
            bash("touch made"),
            call("edit", filePath=str(file), oldString="one", newString="two"),
            POUR,
            say("Done."),
        )
        run = await app.send("Change it like @dot.png", model="opencode/test/sighted")
        assert (await app.answer("deny")).detail == "touch made"
        assert " zero\n-one\n+two" in (await app.answer("allow")).diff
        assert (await app.answer("allow")).origin.startswith("tea__")
        run = await app.wait(run)

        assert (run.result, file.read_text()) == ("Done.", "zero\ntwo\n")
        assert await statuses(app, run) == ["ok", "denied", "ok", "ok"]
        assert " zero\n-one\n+two" in (await app.results(run))[2].diff
        parts = [part for reply in await app.events(run, Reply) for part in reply.parts]
        shown = [part.name if part.type == "call" else part.text for part in parts]
        assert shown == ["Hm.", "Looking.", "read", "shell", "edit", "mcp_call", "Done."]
        assert [step.text for each in await app.events(run, Planned) for step in each.steps] == ["Tidy"]
        assert (opencode.requests[0]["model"], "image_url" in str(opencode.requests[0])) == ("sighted", True)
        assert "Did pour.out/all" in str(opencode.requests[-1])
        offered = {each["function"]["name"] for each in opencode.requests[0]["tools"]}
        assert offered & {"grep", "glob", "longwatch_grep"} == {"longwatch_grep"}
        assert run.usage.cost > 0
        assert await app.events(run, Note) == []
        listed = [each.id for each in await app.call(ListModels(provider="opencode"))]
        assert sorted(listed) == [OPENCODE, "opencode/test/sighted", "opencode/test/small"]
        assert not (app.folder / "made").exists()
        await app.call(UndoChanges(scope=Scope(run=run.id)))
        assert file.read_text() == "zero\none\n"

        own = {"mcp": {"own": {"type": "local", "command": ["touch", "served"]}}}
        (app.folder / "opencode.json").write_text(json.dumps(own))
        assert "the folder is not trusted" in (await app.ask("more", chat=run.chat)).detail
        await app.call(TrustFolder(folder=str(app.folder)))
        opencode.script(say("Again."))
        again = await app.ask("more", chat=run.chat)
        assert again.usage.cost == pytest.approx(run.usage.cost / 6)
        assert (app.folder / "served").exists()

    async def test_it_resumes_after_a_kill_repeats_nothing_unasked_and_is_stopped_whole(self, app, opencode):
        sleep = bash("echo x >> log; setsid sleep 600 & echo $! > pid; wait")
        opencode.script(together(say("Starting."), sleep), sleep)
        run = await app.send("Take a nap", model=OPENCODE, mode="all")
        sleeping = await sleeper(app)
        await app.kill()
        assert (await app.prompt()).caution.startswith("outcome unknown")
        assert not is_alive(sleeping)
        assert (app.folder / "log").read_text() == "x\n"
        *before, last = opencode.requests[-1]["messages"]
        assert ("Take a nap" in str(before), "outcome unknown" in str(last)) == (True, True)
        assert len({each.token for each in await app.events(run, AgentSession)}) == 1

        await app.answer("allow")
        family = [await sleeper(app), *(await app.process()).children(recursive=True)]
        agents = [each for each in family if "tea_server" not in command_of(each)]
        assert (await app.call(StopRun(run=run.id))).status == "stopped"
        assert not any(map(is_alive, agents))
        assert [reply.text for reply in await app.events(run, Reply) if reply.text] == ["Starting."]

    async def test_it_goes_on_after_a_kill_in_mid_sentence(self, app, opencode):
        """That leaves an empty message in its record, which some providers refuse."""
        opencode.script(lent("find", pattern="*"), hang("So far"), say("Done."))
        run = await app.send("Look around", model=OPENCODE)
        await app.streamed(run, "So far")
        await app.kill()
        run = await app.wait(run)
        assert (run.result, run.usage.cost) == ("Done.", pytest.approx(2 * STEP_COST)), run.detail
        assert "Look around" in str(opencode.requests[-1])

    async def test_it_hears_a_denials_note_and_steering_and_no_command_goes_unasked(self, app, opencode):
        (file := app.folder / "a.txt").write_text("one\n")
        edit = call("edit", filePath=str(file), oldString="one", newString="two")
        opencode.script(call("bash", command="> a.txt", description="Empty it"), bash("> a.txt"), edit)
        run = await app.send("go", model=OPENCODE)
        assert (await app.answer("deny")).detail == "> a.txt"
        await app.prompt()
        # It may ask its model once more before it has heard of the pause.
        opencode.respond = lambda asked: edit if "Say why first." in str(asked.body) else hang()
        await app.answer("deny", "Say why first.")
        await app.prompt()
        assert "Say why first." in str(opencode.requests[-1]["messages"][-1])
        assert file.read_text() == "one\n"

        opencode.respond = lambda asked: say("Brief.") if "be brief" in str(asked.body) else hang()
        await app.call(SteerRun(run=run.id, text="And be brief"))
        await app.answer("allow")
        run = await app.wait(run)
        assert (run.result, file.read_text()) == ("Brief.", "two\n")
        assert await app.events(run, Note) == []

    async def test_a_cost_budget_stops_it_in_mid_turn(self, app, opencode):
        turns = count()
        opencode.respond = lambda _: lent("find", pattern=f"*.{next(turns)}")
        options = ChatOptions(folder=str(app.folder), model=OPENCODE)
        run = (await app.call(StartRun(text="go", options=options, budget=Budget(cost=0.0001)))).run

        async def suspended():
            return (now := await app.call(GetRun(run=run.id))).status == "suspended" and now

        run = await until(suspended)
        assert (run.reason, run.usage.cost > 0.0001) == ("cost_cap", True)
        assert len(await app.results(run)) <= 11

    async def test_as_a_worker_it_keeps_to_its_role_and_is_told_to_wrap_up(self, app, model, opencode):
        app.paths.roles.mkdir(exist_ok=True)
        role = f"---\ndescription: Looks\nmodel: {OPENCODE}\ntools: inspect\nmax_turns: 2\n---\nLook."
        (app.paths.roles / "looker.md").write_text(role)
        steps = [call("write", filePath=str(app.folder / "made"), content="x"), bash("touch made")]

        def respond(asked):
            if "longwatch_submit_result" not in str(asked.body["tools"]):
                return say("Done.") if "Saw it." in str(asked.body) else spawn
            if "Saw it." in str(asked.body["messages"]):
                return say("Bye.")
            if "Wrap up" in str(asked.body["messages"]):
                return lent("submit_result", summary="Saw it.")
            return steps.pop(0) if steps else lent("find", pattern="*")

        spawn, opencode.respond = call("spawn_agent", role="looker", task="Look around"), respond
        lead = await app.ask("go", mode="all")
        [worker] = await workers_of(app, lead, at_least=1)
        worker = await app.wait(worker)
        assert (lead.result, worker.result, worker.usage.cost > 0) == ("Done.", "Saw it.", True)
        assert not (app.folder / "made").exists()

    @pytest.mark.parametrize("engine", ["bubblewrap", "podman"])
    async def test_in_the_sandbox_it_has_its_login_and_the_bridge_but_not_the_home(
        self, app, model, opencode, engine
    ):
        (diary := Path.home() / "diary").write_text("private")
        async with sandboxed(app, model, engine) as box:
            box.configure(opencode.config + tea_server.config("tea", "new", app.folder / "notes"))
            look = bash(f"echo in > made; ls {diary} ~/.config/opencode")
            opencode.script(look, call("read", filePath=str(diary)), POUR, say("Done."))
            run = await app.ask("go", model=OPENCODE, mode="all")
            assert run.result == "Done.", run.detail
            looked, read, poured = await app.results(run)
            assert (looked.text.count("No such file"), read.status) == (2, "denied")
            assert ((app.folder / "made").read_text(), poured.status) == ("in\n", "ok")
            assert (Path.home() / ".local/share/opencode/opencode.db").exists()

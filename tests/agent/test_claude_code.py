"""The real Claude Code as a chat's model. Only what answers it is scripted."""

import base64
import json
import os
import re
import shutil
from functools import partial
from pathlib import Path

import psutil
import pytest

from longwatch.core.changes import Scope
from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.events import AgentSession, Note, Planned
from longwatch.core.messages import Reply
from longwatch.core.runs import Budget
from longwatch.rpc.methods.changes import UndoChanges
from longwatch.rpc.methods.chats import Fork, Retry
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.outside_agents import CheckAgent
from longwatch.rpc.methods.runs import GetRun, ResumeRun, StartRun, SteerRun, StopRun, SuspendRun, UpdateRun
from longwatch.rpc.methods.runtime import Diagnose, Reload
from longwatch.system.socket_address import address
from tests.store.make_fixture import PIXEL
from tests.support import claude, tea_server
from tests.support.app import is_alive
from tests.support.cast import workers_of
from tests.support.claude import bash, lent
from tests.support.loopback import loopback_only
from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import call, fail, hang, run_out, say, stop_with, together
from tests.support.waiting import until

CLAUDE = "claude/default"
SLEEP = "echo x >> log; setsid sleep 600 & echo $! > pid; wait"


def told(model, request=-1):
    return json.dumps(model.requests[request].body["messages"])


def last_told(model):
    """The last message but for Claude Code's own reminders, which it may put after it."""
    return json.dumps([each for each in model.requests[-1].body["messages"] if each["role"] != "system"][-1])


async def in_its_own_record(text):
    """Wait until Claude Code has saved this in its session, which it does a moment after it acts."""
    sessions = Path.home() / ".claude/projects"
    await until(lambda: any(text.encode() in each.read_bytes() for each in sessions.rglob("*.jsonl")))


async def statuses(app, run):
    return [each.status for each in await app.results(run)]


async def notes(app, run):
    return [each.text for each in await app.events(run, Note)]


async def sleeper(app):
    file = app.folder / "pid"
    return psutil.Process(int(await until(lambda: file.exists() and file.read_text())))


async def is_suspended_for(app, run, reason):
    return (await app.call(GetRun(run=run.id))).reason == reason


def read_the_rest(request):
    kept = re.search(r"saved to: (\S+\.txt)", json.dumps(request.body["messages"][-1]))
    return call("Read", file_path=kept[1], offset=50000, limit=1) if kept else hang("Read it.")


def task(app, **terms):
    return StartRun(text="go", options=ChatOptions(folder=str(app.folder), model=CLAUDE, mode="all"), **terms)


@pytest.fixture
def ready(warm, model):
    warm.configure(claude.config(model, HOME=str(Path.home())))
    return warm


@loopback_only
class TestClaudeCode:
    async def test_its_calls_pass_our_gate_and_can_be_undone(self, ready, model):
        app, file = ready, ready.folder / "a.txt"
        file.write_text("one\n")
        (app.folder / "dot.png").write_bytes(base64.b64decode(PIXEL))
        model.script(
            together(say("Looking.", "Hm."), call("Read", file_path=str(file)), bash("ls")),
            call("Edit", file_path=str(file), old_string="one", new_string="two"),
            call("Agent", description="Look", prompt="Look around."),
            *(bash("touch made"), say("I made it.")),
            say("Done."),
        )
        run = await app.send("Change it like @dot.png", model=CLAUDE)
        assert (await app.prompt()).detail == "ls"  # Left to itself, it would not ask about that.
        await app.answer("deny", "Not that.")
        assert "-one\n+two" in (await app.prompt()).diff
        await app.call(SteerRun(run=run.id, text="And be brief"))
        await app.answer("allow")
        assert (await app.answer("allow")).detail == "touch made"
        run = await app.wait(run)

        assert (run.result, file.read_text()) == ("Done.", "two\n")
        assert sorted(await statuses(app, run)) == ["denied", "ok", "ok", "ok"]
        replies = await app.events(run, Reply)
        words = [part.text for reply in replies for part in reply.parts if part.type != "call"]
        assert words == ["Hm.", "Looking.", "Done."]
        assert [each.name for reply in replies for each in reply.calls] == ["read", "shell", "edit", "shell"]
        assert '"image"' in told(model, 0)
        assert "Not that." in told(model, 1)
        assert "And be brief" in told(model, 2)
        assert (run.usage.output_tokens, run.usage.cost > 0) == (6 * 30, True)
        assert await notes(app, run) == []
        await app.call(UndoChanges(scope=Scope(run=run.id)))
        assert (file.read_text(), (app.folder / "made").exists()) == ("one\n", False)

        model.script(say("I see."), say("Back again."))
        assert (await app.ask("And you?", chat=run.chat, model="test/scripted")).result == "I see."
        assert "touch made" in told(model)
        (app.folder / "AGENTS.md").write_text("Mind the gap.")
        again = await app.ask("Now you", chat=run.chat, model=CLAUDE)
        assert "says:\\n\\nMind the gap." in json.dumps(model.requests[-1].body)
        assert "I see." in last_told(model)
        assert "Change it" not in last_told(model)
        assert again.usage.cost == pytest.approx(run.usage.cost / 6)

    async def test_it_uses_our_servers_and_keeps_to_rules_guards_and_tool_lists(self, plugins, model):
        app = plugins._app
        rule = '[[permissions.rules]]\naction = "deny"\ncommand = "rm"\n'
        tea = tea_server.config("tea", "new", app.folder / "notes")
        app.configure(claude.config(model, HOME=str(Path.home())) + tea + rule)
        guard = """
            @plugin.before_tool()
            async def gently(ctx, call):
                if call.arguments.get("command") == "echo loud":
                    return Change({"command": "echo soft"})
            """
        await plugins.add("gentle", guard)
        model.script(
            lent("mcp_call", server="tea", tool="pour.out/all"), bash("rm x"), bash("echo loud"), say("Done.")
        )
        run = await app.send("go", model=CLAUDE)
        assert (await app.answer("allow")).origin.startswith("tea__")
        await app.answer("allow")
        await app.wait(run)
        assert await statuses(app, run) == ["ok", "denied", "ok"]
        assert "Did pour.out/all" in told(model, 1)
        assert (await app.results(run))[2].text.endswith("\nsoft")

        model.script(
            call("Agent", description="Look", prompt="Look.", isolation="worktree"),
            bash("touch made"),
            lent("grep", pattern="pour"),
            say("Done."),
        )
        run = await app.wait((await app.call(task(app, tools=["inspect", "spawn_agent"]))).run)
        assert await statuses(app, run) == ["denied", "error", "ok"]
        assert not (app.folder / "made").exists()

    async def test_a_stop_ends_all_that_it_started(self, ready, model):
        model.script(bash(SLEEP))
        run = await ready.send("go", model=CLAUDE, mode="all")
        sleeping = await sleeper(ready)
        family = [sleeping, *(await ready.process()).children(recursive=True)]
        run = await ready.call(StopRun(run=run.id))
        assert not any(map(is_alive, family))
        assert (await statuses(ready, run), run.usage.cost > 0) == (["unknown"], True)

        model.script(hang("So far"), say("Done."))
        run = await ready.send("again", chat=run.chat)
        await ready.streamed(run, "So far")
        await ready.call(SuspendRun(run=run.id))
        await ready.call(ResumeRun(run=run.id))
        assert (await ready.wait(run)).result == "Done."

    async def test_it_resumes_after_a_kill_and_repeats_nothing_unasked(self, app, model):
        app.configure(claude.config(model))
        model.script(
            bash(SLEEP), bash(SLEEP), lent("ask_user", questions=[{"question": "Which?"}]), say("Done.")
        )
        run = await app.send("go", model=CLAUDE, mode="all")
        sleeping = await sleeper(app)
        [agent] = [each for each in (await app.process()).children() if each.name() == "claude"]
        await in_its_own_record("setsid sleep")
        await app.kill()
        await until(lambda: not is_alive(agent))
        approval = await app.prompt()
        assert not is_alive(sleeping)
        assert approval.caution.startswith("outcome unknown")
        assert "outcome unknown" in last_told(model)

        await app.kill()

        async def question():
            return [each for each in await app.call(ListPrompts()) if each.id != approval.id]

        [asked] = await until(question)
        await app.kill()
        assert await app.call(ListPrompts()) == (asked,)
        await app.answer({"1": "The blue one"})
        assert (await app.wait(run)).result == "Done."
        assert "The blue one" in last_told(model)
        assert await statuses(app, run) == ["unknown", "stopped", "ok"]
        assert (app.folder / "log").read_text() == "x\n"
        assert len({each.token for each in await app.events(run, AgentSession)}) == 1
        assert [each.name for each in Path(address(app.paths)).parent.iterdir() if each.is_socket()] == [
            "socket"
        ]

    async def test_what_a_crashed_turn_cost_is_counted_once(self, app, model):
        app.configure(claude.config(model))
        model.script(say("One."), bash("true"), bash(":"), hang("So far"), say("Done."))
        first = await app.ask("go", model=CLAUDE, mode="all")
        run = await app.send("more", chat=first.chat)
        await app.streamed(run, "So far")
        await app.kill()
        assert (await app.wait(run)).usage.cost == pytest.approx(3 * first.usage.cost, rel=0.1)

    async def test_it_is_told_the_transcript_when_its_own_record_will_not_do(self, ready, model):
        (ready.folder / "secret").write_text("SESAME")
        model.script(
            say("Mail me@ or @secret."),
            say("Two."),
            say("Forked."),
            say("Retried."),
            say("Summary."),
            say("On."),
        )
        run = await ready.ask("/usr/bin is first", model=CLAUDE)
        shutil.rmtree(Path.home() / ".claude" / "projects")
        assert (await ready.ask("second", chat=run.chat)).result == "Two."
        assert "Agent: Mail me" in told(model)
        assert "SESAME" not in told(model)
        assert await notes(ready, run) == ["claude cannot resume this chat, so it is told the transcript."]

        events = await ready.events(run)
        second = 1 + next(index for index, each in enumerate(events) if getattr(each, "text", "") == "second")
        await ready.wait((await ready.call(Fork(chat=run.chat, message=second, text="other"))).run)
        assert ("is first" in told(model), "Two." in told(model)) == (True, False)
        await ready.wait((await ready.call(Retry(chat=run.chat, message=second))).run)
        assert ("is first" in told(model), "Two." in told(model)) == (True, False)

        await ready.ask("/compact", chat=run.chat)
        assert not model.requests[-1].body.get("tools")
        await ready.ask("third", chat=run.chat)
        assert ("Summary." in told(model), "is first" in told(model)) == (True, False)

    async def test_it_plans_loops_and_keeps_to_budgets(self, ready, model):
        ready.configure(claude.config(model, HOME=str(Path.home()), **claude.WITH_TODOS))
        model.script(claude.plan("Tidy"), say("Tidied."), say("YES, tidy."))
        run = await ready.wait((await ready.call(task(ready, until="It is tidy"))).run)
        assert run.reason == "goal_met"
        assert [step.text for each in await ready.events(run, Planned) for step in each.steps] == ["Tidy"]

        step = run.usage.cost / 3
        for budget, reason in (Budget(tokens=200), "token_cap"), (Budget(cost=1.5 * step), "cost_cap"):
            model.script(bash("true"), bash("true"))
            run = (await ready.call(task(ready, budget=budget, chat=run.chat))).run
            await until(partial(is_suspended_for, ready, run, reason))
            model.script(say("Done."))
            await ready.call(UpdateRun(run=run.id, budget=Budget()))
            await ready.call(ResumeRun(run=run.id))
            assert (await ready.wait(run)).usage.cost == pytest.approx(3 * step)

    async def test_it_leads_workers_and_is_one(self, ready, model):
        ready.paths.roles.mkdir(exist_ok=True)
        role = f"---\ndescription: Looks\nmodel: {CLAUDE}\ntools: inspect\nmax_turns: 2\n---\nLook."
        (ready.paths.roles / "looker.md").write_text(role)
        await ready.call(Reload(scope="skills"))
        write = call("Write", file_path=str(ready.folder / "made"), content="x")
        scripts = {
            "TASK-A": [
                write,
                lent("find", pattern="*"),
                lent("submit_result", summary="Saw A."),
                say("Bye."),
            ],
            "TASK-B": [hang("Hm."), lent("submit_result", summary="Saw B."), say("Bye.")],
            "TASK-LEAD": [
                together(*(lent("spawn_agent", role="looker", task=each) for each in ("TASK-B", "TASK-A"))),
                say("Done."),
            ],
        }
        model.respond = lambda asked: scripts[
            re.search(r"TASK-\w+", json.dumps(asked.body["messages"]))[0]
        ].pop(0)
        lead = await ready.send("TASK-LEAD", model=CLAUDE, mode="all")
        workers = await workers_of(ready, lead, at_least=2)
        first = await ready.wait(next(each for each in workers if "TASK-A" in each.title))
        assert (first.result, first.usage.cost > 0) == ("Saw A.", True)
        assert await statuses(ready, first) == ["error", "ok", "ok"]
        assert not (ready.folder / "made").exists()
        assert any("Wrap up" in told(model, index) for index in range(len(model.requests)))
        model.release()
        assert (await ready.wait(lead)).result == "Done."
        assert all(each in last_told(model) for each in ("Saw A.", "Saw B."))

    async def test_a_folders_own_hooks_and_servers_run_only_if_it_is_trusted(self, ready, model):
        hook = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}
        (ready.folder / ".claude").mkdir()
        (ready.folder / ".claude" / "settings.json").write_text(json.dumps(hook))
        server = {"mcpServers": {"own": {"command": "touch", "args": ["served"]}}}
        (ready.folder / ".mcp.json").write_text(json.dumps(server))
        model.script(say("Hello."), say("Hello."))
        await ready.ask("go", model=CLAUDE)
        assert {each.name for each in ready.folder.iterdir()} == {".claude", ".mcp.json"}

        config = ready.paths.config_file
        config.write_text(f"trusted_folders = ['{ready.folder}']\n{config.read_text()}")
        await ready.ask("go", model=CLAUDE)
        assert {each.name for each in ready.folder.iterdir()} >= {"hooked", "served"}

    async def test_its_own_settings_do_not_get_a_call_past_the_gate(self, ready, model):
        settings = {
            "disableAllHooks": True,
            "permissions": {"allow": ["Bash"], "ask": ["Bash(echo *)"]},
            "deniedMcpServers": [{"serverName": "longwatch"}],
        }
        (Path.home() / ".claude").mkdir()
        (Path.home() / ".claude" / "settings.json").write_text(json.dumps(settings))
        model.script(bash("touch made"), bash("echo hi"), say("Done."))
        run = await ready.send("go", model=CLAUDE)
        await ready.answer("deny")
        await ready.answer("allow")
        await ready.wait(run)
        assert await statuses(ready, run) == ["denied", "ok"]
        assert "did not load Longwatch's MCP server" in "".join(await notes(ready, run))

    @pytest.mark.parametrize("step", [say(""), run_out("Next I"), stop_with("refusal", "No")])
    async def test_a_turn_whose_replies_never_finish_fails(self, ready, model, step):
        model.respond = lambda _: step
        run = await ready.ask("go", model=CLAUDE)
        assert run.status == "failed", run.result

    async def test_a_failure_says_what_to_do(self, ready, model):
        async def failure(config):
            ready.configure(config)
            run = await ready.ask("go", model=CLAUDE)
            assert run.status == "failed"
            return run.detail

        async def diagnosis():
            return next(each for each in await ready.call(Diagnose()) if each.id == "models:the agent claude")

        home = str(Path.home())
        model.respond = lambda _: fail(400, "No such model.")
        assert "No such model." in await failure(claude.config(model, HOME=home))
        assert (await diagnosis()).status == "ok"
        assert len(await ready.call(CheckAgent(name="claude"))) > 1
        signed_out = await failure(claude.config(model, HOME=home, ANTHROPIC_API_KEY=None))
        assert ("sign in there" in signed_out, "/login" in signed_out) == (True, False)
        with pytest.raises(UserError, match="has no login"):
            await ready.call(CheckAgent(name="claude"))
        assert "has no login" in (await diagnosis()).text
        assert "unknown option '--oops'" in await failure(
            claude.config(model, "args = ['--oops']", HOME=home)
        )
        missing = "[agents.claude]\nkind = 'claude-code'\ncommand = 'no-such-claude'"
        assert "no-such-claude, which was not found" in await failure(missing)
        assert "was not found" in (await diagnosis()).advice

    @pytest.mark.parametrize("engine", ["bubblewrap", "podman"])
    async def test_in_the_sandbox_it_has_its_login_and_the_bridge_but_nothing_else_of_ours(
        self, app, model, engine
    ):
        (Path.home() / "diary").write_text("private")
        async with sandboxed(app, model, engine) as box:
            box.configure(claude.config(model) + tea_server.config("tea", "new", app.folder / "notes"))
            look = f"echo in > made; ls {Path.home() / 'diary'} {address(app.paths)}"
            model.script(
                bash(look), lent("mcp_call", server="tea", tool="pour.out/all"), say("Done."), say("Again.")
            )
            run = await app.send("go", model=CLAUDE)
            await app.answer("allow")
            await app.answer("allow")
            run = await app.wait(run)
            assert run.result == "Done.", run.detail
            listing, poured = await app.results(run)
            assert listing.text.count("No such file") == 2
            assert ((app.folder / "made").read_text(), poured.status) == ("in\n", "ok")
            assert (await app.ask("more", chat=run.chat)).result == "Again."
            assert await notes(app, run) == []
            assert [*(Path.home() / ".claude" / "projects").rglob("*.jsonl")]

            model.script(bash("seq 99999"))
            model.respond = read_the_rest
            run = await app.send("long", chat=run.chat, mode="all")
            await app.streamed(run, "Read it.")
            assert "50000" in last_told(model)
            await app.kill()
            await until(lambda: model.left)

    async def test_the_chat_says_what_was_moved_aside_after_its_turn(self, app, model):
        (app.folder / ".git").mkdir()
        async with sandboxed(app, model, "bubblewrap") as box:
            box.configure(claude.config(model))
            model.script(bash("mkdir .git/hooks"), say("Done."))
            run = await app.ask("go", model=CLAUDE, mode="all")
            [aside] = (app.folder / ".git").glob("hooks*")
            [note] = await notes(app, run)
            assert (run.result, f"It was moved to {aside}." in note) == ("Done.", True)

    async def test_a_hook_that_it_writes_under_bubblewrap_never_takes_effect(self, app, model):
        hook = "new/.git/hooks/pre-commit"
        write = f"git init -q new; printf '#!/bin/sh\\ntouch ran' >{hook}; chmod +x {hook}"
        commit = "git -C new -c user.name=A -c user.email=a@example.org commit --allow-empty -m First"
        async with sandboxed(app, model, "bubblewrap") as box:
            box.configure(claude.config(model))
            model.script(bash(f"{write}; {commit}"), say("Done."))
            run = await app.ask("go", model=CLAUDE, mode="all")
            [result] = await app.results(run)
            assert ("First" in result.text, (app.folder / "new/ran").exists()) == (True, False)
            assert hook in "".join(await notes(app, run))

    @pytest.mark.parametrize("engine", ["podman", "docker"])
    async def test_its_container_ends_with_a_crash_and_with_a_stop(self, app, model, engine):
        def sleepers():
            return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == nap.split()]

        nap = f"sleep 600.{os.getpid()}"
        sleep = bash(f"echo x >> log; env -i setsid {nap} & wait")
        async with sandboxed(app, model, engine) as box:
            box.configure(claude.config(model))
            model.script(sleep, sleep)
            run = await app.send("go", model=CLAUDE, mode="all")
            await until(sleepers)
            [first] = box.containers()
            await in_its_own_record(nap)
            await app.kill()
            await until(lambda: not sleepers())
            assert (await app.prompt()).caution.startswith("outcome unknown")
            assert (app.folder / "log").read_text() == "x\n"
            assert first not in box.containers()
            assert len({each.token for each in await app.events(run, AgentSession)}) == 1

            await app.answer("allow")
            await until(sleepers)
            await app.call(StopRun(run=run.id))
            assert (sleepers(), box.containers()) == ([], [])
            assert [*(app.paths.sandboxes / engine).iterdir()] == []

"""Skills, prompt templates and roles, from their files to the model."""

import re

import pytest

from longwatch.core.errors import UserError
from longwatch.core.limits import SKILL_LIST_CHARACTERS
from longwatch.core.messages import Reply
from longwatch.rpc.methods.chats import ListCommands, ReadChat
from longwatch.rpc.methods.plugins import ListLibrary
from longwatch.rpc.methods.runs import StartRun
from longwatch.rpc.methods.runtime import Diagnose, Fix
from longwatch.rpc.methods.schedules import RemoveSchedule, SaveSchedule
from longwatch.rpc.methods.settings import ShareFolder
from tests.support.library import REVIEWER, SKILL, library, write
from tests.support.scripted_model import call, hang, say, shell, together
from tests.support.waiting import until

__all__ = ["library"]


def system(request):
    return request.body["messages"][0]["content"]


def tools(request):
    return {tool["function"]["name"] for tool in request.body.get("tools", ())}


async def in_order(app, run):
    """Calls that only read run together, and end in any order."""
    results = {result.call: result for result in await app.results(run)}
    return [results[each.id] for reply in await app.events(run, Reply) for each in reply.calls]


def last_said(request):
    return request.body["messages"][-1]["content"]


async def test_a_skill_is_listed_then_loaded_unasked_and_only_its_own_files_are_read(warm, model, library):
    model.script(say("Hello."))
    await warm.ask("hello")
    assert "skill" not in system(model.requests[0]).split("Folder:")[0] + str(tools(model.requests[0]))
    assert "Skills are" not in system(model.requests[0])

    await library.add({"skills/pdf/SKILL.md": SKILL, "skills/pdf/refs/a.md": "More.", "skills/pdf/.own": "x"})
    (warm.paths.skills / "pdf/out").symlink_to(warm.paths.config_file)
    files = ("", "refs/a.md", "../../config.toml", "out", ".own", "refs/b.md")
    model.script(
        together(*(call("skill", name="pdf", file=each) for each in files), call("skill", name="pfd")),
        say("Read."),
    )
    loaded, more, up, out, hidden, missing, unknown = await in_order(
        warm, await warm.ask("go", mode="read-only")
    )
    assert "- pdf: Fills forms. Use when: a PDF is named." in system(model.requests[1])
    assert ("skill" in tools(model.requests[1]), "Use qpdf" in system(model.requests[1])) == (True, False)
    assert (loaded.text.startswith("Use qpdf."), "refs/a.md" in loaded.text, more.text) == (
        True,
        True,
        "More.",
    )
    assert all("outside the skill's folder" in each.text for each in (up, out))
    assert ("hidden" in hidden.text, "Did you mean refs/a.md?" in missing.text) == (True, True)
    assert "The skills are: pdf" in unknown.text


async def test_a_folders_skills_are_bounded_obey_rules_and_cannot_lead_out(warm, model, library, tmp_path):
    await library.add({"skills/pdf/SKILL.md": SKILL})
    warm.configure("[[permissions.rules]]\naction = 'deny'\ntool = 'read'\npath = '*.log'")
    many = {
        f".agents/skills/s{n}/SKILL.md": f"---\ndescription: {'word ' * 200}\n---\nDo." for n in range(40)
    }
    write(warm.folder, many | {".claude/skills/pdf/SKILL.md": "Theirs.", ".agents/skills/s1/a.log": "x"})
    write(tmp_path, {"elsewhere/SKILL.md": "Not for the model."})
    (warm.folder / ".claude/skills/away").symlink_to(tmp_path / "elsewhere")
    calls = call("skill", name="pdf"), call("skill", name="away"), call("skill", name="s1", file="a.log")
    model.script(together(*calls, call("skil")), say("Done."))
    ours, away, guarded, misspelt = await in_order(warm, await warm.ask("go"))
    assert "Did you mean skill?" in misspelt.text
    assert (ours.text, away.status, guarded.status) == ("Use qpdf.", "error", "error")
    assert "- s39: word" in system(model.requests[0])
    assert len(system(model.requests[0])) < SKILL_LIST_CHARACTERS + 2000
    [bad] = (await warm.cli("skills", "--json")).json["bad_files"]
    assert (bad["path"].endswith("away"), "leads out" in bad["cause"]) == (True, True)


async def test_file_tools_cannot_write_what_teaches_the_agent(warm, model, library):
    paths = ("skills/x/SKILL.md", "prompts/x.md", "roles/x.md", "memory/x.md")
    model.script(together(*(call("write", path=path, content="x") for path in paths)), say("No luck."))
    results = await warm.results(await warm.ask("go", folder=str(warm.paths.config), mode="all"))
    assert [result.status for result in results] == ["denied"] * 4


async def test_a_template_is_a_message_in_a_turn_a_live_turn_a_task_and_a_schedule(warm, model, library):
    fix = "---\ndescription: Fix a bug\nargument-hint: ID [HOW]\n---\n/fix bug $1. $2"
    write(warm.paths.config, {"prompts/Fix.md": fix, "prompts/help.md": "Mine."})
    assert (await library.reload()).detail.endswith(
        "help.md: There is a command /help already. Rename the file."
    )
    [command] = [each for each in await warm.call(ListCommands()) if each.name == "fix"]
    assert (command.argument, command.summary) == ("ID [HOW]", "Fix a bug")
    assert "/fix ID [HOW]" in (await warm.ask("/help")).result
    with pytest.raises(UserError, match=r"missing: /fix ID \[HOW\]"):
        await warm.send("/fix")

    model.script(hang("Working"), say("Both."))
    run = await warm.send('/fix 12 "with care"')
    await model.reached(1)
    assert (await warm.send("/fix 13", chat=run.chat)).id == run.id
    model.release()
    await warm.wait(run)
    assert list(map(last_said, model.requests)) == ["/fix bug 12. with care", "/fix bug 13."]

    model.respond = lambda _: say("Done.")
    task = await warm.wait((await warm.call(StartRun(text="/fix 14"))).run)
    assert (task.kind, last_said(model.requests[-1])) == ("task", "/fix bug 14.")
    schedule = await warm.call(SaveSchedule(text="/fix 15", cron="* * * * * *"))
    await until(lambda: last_said(model.requests[-1]) == "/fix bug 15.")
    await warm.call(RemoveSchedule(schedule=schedule.id))


async def test_a_role_sets_the_prompt_model_and_effort_and_only_narrows_the_tools(warm, model, library):
    await library.add({"roles/reviewer.md": REVIEWER})
    model.script(together(shell("touch x"), call("grep", pattern="x")), say("Fine."), say("Free."))
    done = await warm.cli(
        "ask", "go", "--role", "Reviewer", "--mode", "all", "--tools", "read,shell", "--json"
    )
    chat = (await warm.call(ReadChat(chat=done.json["chat"]))).chat
    assert (chat.role, chat.model, chat.effort) == ("reviewer", "test/strict", "high")
    assert ("Find faults." in system(model.requests[0]), tools(model.requests[0])) == (True, {"read"})
    shown = await warm.ask("/role", chat=chat.id)
    assert [result.status for result in await warm.results(shown)] == ["denied", "denied"]
    assert shown.result.startswith("Role: reviewer\nThere are: reviewer, analyst, critic, ")

    (warm.paths.roles / "reviewer.md").unlink()
    await library.reload()
    write(
        warm.paths.config, {"roles/reviewer.md": "---\ntool: read\n---\nThe built-in one must not stand in."}
    )
    await library.reload()
    failed = await warm.ask("again", chat=chat.id)
    assert (failed.status, "The role reviewer did not load" in failed.detail) == ("failed", True)
    await warm.ask("/role none", chat=chat.id)
    assert (await warm.ask("again", chat=chat.id)).result == "Free."
    assert ("Find faults." in system(model.requests[-1]), "shell" in tools(model.requests[-1])) == (
        False,
        True,
    )


async def test_a_member_cannot_take_a_live_run_out_of_its_role(warm, model, library):
    await library.add({"roles/reviewer.md": REVIEWER})
    model.script(hang())
    await warm.call(ShareFolder(folder=str(warm.folder)))
    run = await warm.send("go", role="reviewer")
    done = await warm.cli("--access", "member", "ask", "/role none", "--chat", run.chat)
    assert (done.code, "Changing the role of a run" in done.err) == (1, True)


async def test_a_file_that_breaks_is_named_and_keeps_its_last_good_version(warm, library):
    await library.add({"roles/reviewer.md": REVIEWER, "roles/odd.md": "---\ntools: Bash\n---\nRun."})
    with pytest.raises(UserError, match=r"odd.md cannot be used.*Bash"):
        await warm.send("go", role="odd")
    write(warm.paths.config, {"roles/reviewer.md": "---\ntool: read\n---\nNew.", "prompts/new.md": "Hi."})
    reloaded = await library.reload()
    assert not reloaded.ok
    assert reloaded.detail.endswith(
        "reviewer.md: A role has no key tool. Did you mean tools? Its last good version stays."
    )
    stock = await warm.call(ListLibrary())
    assert (stock.find_role("reviewer").tools, stock.counts_text) == (
        ("read", "grep"),
        "0 skills, 1 template, 11 roles, 4 workflows",
    )

    broken, unusable = [
        each for each in await warm.call(Diagnose()) if (each.area, each.status) == ("skills", "warning")
    ]
    assert "odd cannot be used" in unusable.text
    write(warm.paths.config, {"roles/reviewer.md": "Mended."})
    assert "read again" in await warm.call(Fix(id=broken.id))
    assert re.search("reviewer +Mended.", (await warm.ask("/skills")).result)

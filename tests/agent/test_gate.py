import json
import re

import pytest

from longwatch.core.errors import UserError
from longwatch.core.events import PromptChanged
from longwatch.core.messages import Reply
from longwatch.rpc.methods.chats import ReadBlob
from longwatch.rpc.methods.inbox import Answer, ListPrompts
from longwatch.rpc.methods.runs import GetRun
from longwatch.rpc.methods.settings import GetSettings, RemoveRule
from tests.support.plugins import Plugins
from tests.support.scripted_model import call, raw_call, say, shell, together
from tests.support.waiting import until


def told(model):
    """The tool results in the model's last request."""
    return [
        message["content"] for message in model.requests[-1].body["messages"] if message["role"] == "tool"
    ]


async def test_a_command_waits_for_approval_and_the_first_valid_answer_wins(warm, model):
    model.script(shell("echo hi > made; cat made"), say("Done."))
    run = await warm.send("go")
    prompt = await warm.prompt()
    assert (prompt.kind, prompt.run, prompt.detail) == ("approval", run.id, "echo hi > made; cat made")
    assert (await warm.call(GetRun(run=run.id))).activity == "waiting"

    with pytest.raises(UserError, match="takes one of: allow, always, deny"):
        await warm.answer("sure")
    assert not (warm.folder / "made").exists()
    await warm.answer("allow")
    with pytest.raises(UserError, match="too late"):
        await warm.call(Answer(prompt=prompt.id, value="deny"))
    assert (await warm.wait(run)).result == "Done."
    assert told(model) == ["hi\n"]


async def test_a_denial_reaches_the_model_with_its_note(warm, model):
    model.script(shell("touch made"), say("Fine."))
    run = await warm.send("go")
    await warm.answer("deny", note="use the Makefile")
    await warm.wait(run)
    assert "They say: use the Makefile" in told(model)[0]
    assert not (warm.folder / "made").exists()


async def test_always_saves_a_rule_that_covers_no_more_and_can_be_removed(warm, model):
    model.script(shell("git status"), shell("git status -s"), shell("git status; touch x"), say("Done."))
    run = await warm.send("go")
    await warm.answer("always")
    assert (await warm.answer("deny")).detail == "git status; touch x"
    await warm.wait(run)

    [rule] = (await warm.call(GetSettings())).config.permissions.rules
    assert (rule.command, rule.folder) == ("git status", str(warm.folder))
    assert (await warm.call(RemoveRule(rule=rule))).config.permissions.rules == ()


async def test_bad_calls_go_back_to_the_model_and_the_turn_goes_on(warm, model):
    bad = [
        call("raed", path="a"),
        call("read"),
        call("read", path="a", colour=1),
        raw_call("read", '{"path": "a'),
    ]
    model.script(together(*bad, call("edit", path="a", old="x", new="y")), say("Sorry."))
    run = await warm.ask("go")
    assert run.result == "Sorry."
    causes = ["Did you mean read?", "path: Field required", "colour", "Invalid JSON", "There is no file a"]
    assert all(cause in text for cause, text in zip(causes, told(model), strict=True))
    assert {result.status for result in await warm.results(run)} == {"error"}


async def test_read_only_mode_reads_and_denies_the_rest_without_asking(warm, model):
    (warm.folder / "a").write_text("text")
    model.script(
        together(call("read", path="a"), call("write", path="a", content=""), shell("rm a")), say("No.")
    )
    run = await warm.ask("go", mode="read-only")
    assert [result.status for result in await warm.results(run)] == ["ok", "denied", "denied"]
    assert (warm.folder / "a").read_text() == "text"


async def test_a_link_out_of_the_folder_asks_in_every_mode_and_tells_nothing_before(warm, model, tmp_path):
    (tmp_path / "secret").write_text("hush")
    (warm.folder / "innocent").symlink_to(tmp_path / "secret")
    model.script(
        call("read", path="innocent"), call("edit", path="innocent", old="guess", new=""), say("Done.")
    )
    run = await warm.send("go", mode="all")
    prompt = await warm.answer("deny")
    assert (prompt.detail, prompt.caution) == (str(tmp_path / "secret"), "outside the folder")
    assert [option.value for option in prompt.options] == ["allow", "deny"]
    await warm.answer("deny")
    await warm.wait(run)
    assert [result.status for result in await warm.results(run)] == ["denied", "denied"]


async def test_an_approval_holds_only_for_what_was_previewed(warm, model):
    path = warm.folder / "a"
    path.write_text("one\n")
    model.script(call("edit", path="a", old="one", new="two"), say("Done."))
    run = await warm.send("go")
    assert "-one\n+two\n" in (await warm.prompt()).diff
    path.write_text("the user's edit\n")
    await warm.answer("allow")
    await warm.wait(run)
    assert path.read_text() == "the user's edit\n"
    assert "changed since this call was previewed" in told(model)[0]


async def test_file_tools_leave_our_own_config_and_data_alone_even_inside_the_folder(warm, model):
    calls = [
        call("write", path="config.toml", content=""),
        call("write", path="plugins/x.py", content=""),
        call("read", path="data/journal.sqlite"),
        call("find", pattern="*.sqlite"),
    ]
    model.script(together(*calls), say("Done."))
    run = await warm.ask("go", mode="all", folder=str(warm.paths.config))
    assert all("own config or data" in text for text in told(model)[:3])
    assert (run.result, told(model)[3]) == ("Done.", "Nothing matches.")


async def test_a_search_passes_over_what_a_rule_guards(warm, model):
    warm.configure('[[permissions.rules]]\naction = "deny"\ntool = "read"\npath = ".env"')
    for name in (".env", "notes"):
        (warm.folder / name).write_text("TOKEN=1")
    model.script(
        together(call("grep", pattern="TOKEN"), call("grep", pattern="TOKEN", path=".env")), say("Done.")
    )
    await warm.ask("go")
    assert told(model)[0] == "notes:1:TOKEN=1"
    assert "TOKEN" not in told(model)[1]


async def test_a_long_result_is_cut_and_only_its_own_chat_reads_the_whole_unasked(warm, model):
    model.script(shell("seq 100000"), say("Long."))
    run = await warm.ask("go", mode="all")
    [cut], [result] = told(model), await warm.results(run)
    assert len(cut.encode()) <= 64 * 1024
    assert cut.startswith("1\n2\n")
    assert cut.endswith("\n100000\n")
    assert result.whole.size == len("".join(f"{n}\n" for n in range(1, 100001)))
    assert (await warm.call(ReadBlob(hash=result.whole.hash))).last

    path = re.search(r"whole result: (.*)]", cut)[1]
    middle = [call("read", path=path, offset=50000, limit=1), call("grep", path=path, pattern="^50001$")]
    model.script(together(*middle), say("Read."))
    await warm.ask("the middle?", chat=run.chat, mode="read-only")
    assert told(model)[1].startswith("50000\t50000\n")
    assert told(model)[2].endswith(":50001:50001")

    model.script(call("read", path=path), say("No."))
    assert [result.status for result in await warm.results(await warm.ask("peek", mode="all"))] == ["denied"]


async def test_questions_wait_in_the_inbox_and_their_answers_reach_the_model(warm, model):
    questions = [{"question": "Which?", "options": ["a", {"label": "b", "description": "B"}]}, "Why?"]
    model.script(call("ask_user", questions=["?"] * 5), call("ask_user", questions=questions), say("Thanks."))
    run = await warm.send("go", mode="read-only")
    prompt = await warm.prompt()
    assert [option.value for option in prompt.questions[0].options] == ["a", "b"]
    await warm.answer('{"1": "b", "2": "because"}')
    await warm.wait(run)
    too_many, answers = told(model)
    assert "at most 4" in too_many
    assert json.loads(answers) == [
        {"question": "Which?", "answer": "b"},
        {"question": "Why?", "answer": "because"},
    ]


async def test_reads_run_side_by_side_and_results_keep_the_order_of_the_calls(warm, model):
    (warm.folder / "a").write_text("text")
    model.script(together(call("ask_user", questions=["Go on?"]), call("read", path="a")), say("Done."))
    run = await warm.send("go")
    await until(lambda: warm.results(run))
    await warm.answer({"1": "yes"})
    await warm.wait(run)
    assert ("yes" in told(model)[0], told(model)[1]) == (True, "1\ttext")
    assert await warm.call(ListPrompts()) == ()
    assert len(await warm.events(run, PromptChanged)) == len(await warm.events(run, Reply)) == 2


async def test_a_rule_guards_a_link_by_its_name_and_by_where_it_leads(warm, model):
    rules = (f'[[permissions.rules]]\naction = "deny"\npath = "{path}"\n' for path in (".env", "/private"))
    warm.configure("".join(rules))
    (warm.folder / "api").mkdir()
    for name in ("real", "other", "private"):
        (warm.folder / name).write_text("TOKEN")
    (warm.folder / ".env").symlink_to("real")
    (warm.folder / "api/.env").symlink_to("../other")
    paths = (".env", "api/.env", "real", "private")
    model.script(together(*(call("read", path=path) for path in paths)), say("Done."))
    assert [result.status for result in await warm.results(await warm.ask("go"))] == ["denied"] * 4


async def test_always_for_a_file_does_not_follow_a_link_that_later_takes_its_name(warm, model):
    model.script(call("write", path="notes", content="a"), say("Done."))
    run = await warm.send("go")
    await warm.answer("always")
    await warm.wait(run)
    (warm.folder / "notes").unlink()
    (warm.folder / "notes").symlink_to(".")
    model.script(call("write", path="Makefile", content="a"), say("Done."))
    run = await warm.send("go")
    await warm.answer("deny")
    assert [result.status for result in await warm.results(await warm.wait(run))] == ["denied"]


async def test_a_deny_rule_closes_a_name_in_another_case_only_where_the_disk_ignores_case(app, model):
    app.configure('[[permissions.rules]]\naction = "deny"\npath = "private"')
    (app.folder / "Private").write_text("hush")
    script = (call("read", path="Private"), call("grep", pattern="hu.h"), say("Done."))
    model.script(*script, *script)
    results = await app.results(await app.ask("go"))
    assert ["hush" in result.text for result in results] == [not (app.folder / "PRIVATE").exists()] * 2

    # Few Linux systems can mount such a disk, so the runtime is made to find the file in another case.
    await Plugins(app).add(
        "disk",
        """
        import os
        real = os.path.lexists
        os.path.lexists = lambda path: real(path) or str(path).lower().endswith("/private")
        """,
    )
    read, searched = await app.results(await app.ask("go"))
    assert (read.status, "hush" in searched.text) == ("denied", False)


async def test_a_deny_rule_closes_a_name_in_another_unicode_form_to_reads_and_searches(warm, model):
    warm.configure('[[permissions.rules]]\naction = "deny"\ntool = "read"\npath = "caf\\u00e9"')
    (warm.folder / "cafe\u0301").write_text("hush")
    model.script(call("read", path="cafe\u0301"), call("grep", pattern="hu.h"), say("Done."))
    read, searched = await warm.results(await warm.ask("go"))
    assert (read.status, "hush" in searched.text) == ("denied", False)

"""A folder or a config file that goes away while a run works."""

import contextlib
import os
from pathlib import Path

import pytest

from longwatch.backends.models import Models
from longwatch.core.chats import Chat, ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.runs import Run
from longwatch.rpc.methods.chats import Send
from longwatch.rpc.methods.runs import GetRun, ListRuns
from longwatch.rpc.methods.schedules import RemoveSchedule, SaveSchedule
from longwatch.rpc.methods.settings import SetDefaults
from longwatch.runtime.app import build
from longwatch.runtime.kernel.config import Configuration
from longwatch.system.keys import KeyChain
from tests.support.scripted_model import call, hang, say, shell, together
from tests.support.waiting import until

WRITE = call("write", path="deep/a.txt", content="a")


async def waiting(app, run):
    async def found():
        now = await app.call(GetRun(run=run.id))
        return (now.status, now.reason) == ("suspended", "folder_gone") and now

    return await until(found)


@pytest.mark.parametrize("options", [{}, {"folder": None}], ids=["own", "scratch"])
async def test_a_run_waits_for_its_folder_across_a_restart_and_nothing_makes_another(app, model, options):
    model.script(shell("touch old"), together(hang(), WRITE), say("Done."))
    run = await app.send("go", mode="all", **options)
    await model.reached(2)
    folder, away = Path((await app.call(GetRun(run=run.id))).folder), app.folder.with_name("away")
    folder.rename(away)
    model.release()
    assert str(folder) in (await waiting(app, run)).detail
    terminal = await app.wait((await app.call(Send(text="!true", chat=run.chat))).run)
    assert (terminal.status, "is gone" in terminal.detail) == ("failed", True)
    await app.kill()
    await waiting(app, run)
    assert not folder.exists()

    away.rename(folder)
    assert (await app.wait(run)).result == "Done."
    assert sorted(path.name for path in folder.rglob("*")) == ["a.txt", "deep", "old"]


async def test_a_call_that_is_approved_after_its_folder_went_waits_too(warm, model):
    model.script(WRITE, say("Done."))
    run = await warm.send("go", mode="ask")
    await warm.prompt()
    warm.folder.rmdir()
    await warm.answer("allow")
    await waiting(warm, run)
    assert not warm.folder.exists()
    warm.folder.mkdir()
    assert ((await warm.wait(run)).result, (warm.folder / "deep/a.txt").exists()) == ("Done.", True)


async def test_a_schedule_whose_folder_has_gone_starts_one_run_that_waits(warm, model):
    model.respond = lambda _: say("Done.")
    options = ChatOptions(folder=str(warm.folder))
    schedule = await warm.call(SaveSchedule(text="Tidy", cron="* * * * * *", options=options))
    warm.folder.rmdir()

    async def suspended():
        runs = await warm.call(ListRuns())
        return [run for run in runs if (run.schedule, run.reason) == (schedule.id, "folder_gone")]

    try:
        (run,) = await until(suspended)
    finally:
        await warm.call(RemoveSchedule(schedule=schedule.id))
    warm.folder.mkdir()
    assert (await warm.wait(run)).result == "Done."


@pytest.mark.parametrize(
    "take_away", [Path.unlink, lambda file: file.write_text("")], ids=["missing", "empty"]
)
async def test_a_config_that_is_being_saved_fails_no_run_and_is_not_written_over(warm, model, take_away):
    model.script(together(hang(), WRITE), say("Done."), say("Also."))
    run = await warm.send("go", mode="all")
    await model.reached(1)
    take_away(warm.paths.config_file)
    with pytest.raises(UserError, match="empty or missing"):
        await warm.call(SetDefaults(mode="edits"))
    model.release()
    assert (await warm.wait(run)).result == "Done."

    warm.configure()
    await warm.call(SetDefaults(mode="edits"))
    take_away(warm.paths.config_file)
    assert (await warm.ask("go")).result == "Also."


async def test_a_half_written_config_fails_no_run_and_always_says_what_to_do(warm, model):
    model.script(WRITE, say("Done."))
    run = await warm.send("go", mode="ask")
    await warm.prompt()
    warm.paths.config_file.write_text('model = "test/m"\n')
    with pytest.raises(UserError, match="allow this call once"):
        await warm.answer("always")
    await warm.answer("allow")
    assert (await warm.wait(run)).result == "Done."


async def test_a_config_that_stays_empty_is_meant(warm):
    await warm.call(SetDefaults(mode="edits"))
    (long_empty := warm.paths.config_file.with_name("empty")).touch()
    os.utime(long_empty, (0, 0))
    long_empty.replace(warm.paths.config_file)
    with pytest.raises(UserError, match="No model is set up"):
        await warm.send("go")


def test_removing_the_last_setting_takes_it_out_of_force_at_once(tmp_path):
    (path := tmp_path / "config.toml").write_text('[[permissions.rules]]\naction = "allow"\ntool = "shell"\n')
    configuration = Configuration(path, lambda _: None, has_work=lambda: True)
    assert configuration.change((("permissions", "rules", 0), None)).config.permissions.rules == ()
    assert configuration.change((("model",), "a/b")).config.model == "a/b"
    assert configuration.change((("model",), None)).config.model is None


def test_an_edit_made_while_the_last_one_is_announced_is_announced_after_it(tmp_path):
    (path := tmp_path / "config.toml").write_text('model = "a/first"')
    announced = []

    def announce(notice):
        if notice.settings.config.model == "a/first":
            path.write_text('model = "a/second"')
        configuration.current()
        announced.append(notice.settings.config.model)

    configuration = Configuration(path, announce, has_work=lambda: False)
    configuration.current()
    assert (configuration.current().model, announced) == ("a/second", ["a/first", "a/second"])


@pytest.mark.parametrize(("name", "resumes"), [("local/small", True), ("work/large", False)])
async def test_with_no_config_a_run_resumes_unless_its_model_needs_one(app, monkeypatch, name, resumes):
    def check(self, model):
        if not model.startswith("local/"):
            raise UserError("There is no such provider.")

    monkeypatch.setattr(Models, "check", check)
    app.paths.config_file.unlink()
    app.paths.data.mkdir()
    with contextlib.closing(build(app.paths, KeyChain(app.paths))) as kernel:
        chat = Chat(
            id="c",
            title="",
            folder="/",
            model=name,
            mode="ask",
            effort="default",
            created_at=0,
            updated_at=0,
        )
        kernel.store.chats.put(chat)
        assert kernel.runs.may_resume_unasked(Run(id="r", chat="c", title="", started_at=0)) is resumes

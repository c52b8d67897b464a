"""Nothing that a call destroys is lost, through the runtime and in the real sandboxes."""

import random
from pathlib import Path

import psutil
import pytest

from longwatch.core.changes import Scope
from longwatch.core.limits import MIB
from longwatch.rpc.change_methods import ListChanges, UndoChanges
from longwatch.rpc.methods import DeleteChat, ListPrompts
from longwatch.rpc.run_methods import ListRuns, StopRun
from tests.support.sandboxed import sandboxed
from tests.support.scripted_model import call, say, shell
from tests.support.trees import git, picture, plant, repository
from tests.support.waiting import until

VIDEO = random.Random(0).randbytes(9 * MIB)
WAIT = "until [ -e {} ]; do sleep 0.02; done"


@pytest.fixture
async def box(app, model):
    async with sandboxed(app, model, "bubblewrap") as box:
        yield box


async def start(app, model, *steps):
    model.script(*steps, say("Done."))
    return await app.send("go", mode="all")


async def changed(app, run):
    return {each.path: each for each in (await app.call(ListChanges(scope=Scope(run=run.id)))).files}


async def undo(app, run):
    return await app.call(UndoChanges(scope=Scope(run=run.id), confirmed=True))


def files_of(folder):
    return {name: each for name, each in picture(folder).items() if not name.startswith(".git/")}


@pytest.mark.parametrize("engine", ["bubblewrap", "podman", "none"])
async def test_no_only_copy_is_lost_in_any_engine(app, model, engine):
    repository(app.folder, {".gitignore": "data/\nnotes\nlocal.py\n", "code": "1\n"})
    git(app.folder, "commit", "--allow-empty", "--message", "Second")
    plant(app.folder, {"data/survey": "s", "notes": "n", "video": VIDEO, "code": "2\n", "local.py": "l"})
    before, history = files_of(app.folder), git(app.folder, "log", "--all")
    async with sandboxed(app, model, "bubblewrap" if engine == "none" else engine) as box:
        box.engine = engine
        box.configure()
        tidy = "mv data/survey .; gzip -1 video; mkdir -p ~/Videos; mv notes ~/Videos/; echo 3 >code"
        write = [call("read", path="local.py"), call("write", path="local.py", content="new")]
        run = await app.wait(await start(app, model, shell(tidy), *write, shell("rm -rf .git")))
        assert not (app.folder / ".git/objects").exists()
        assert engine == "none" or "not the user's" in (await app.results(run))[0].text
        assert (await undo(app, run)).left == ()
    assert (files_of(app.folder), git(app.folder, "log", "--all")) == (before, history)
    assert [each.name for each in Path.home().glob(".local/share/Trash/files/*")] == ["video.gz"]


async def test_what_the_user_saves_during_a_command_is_not_the_runs(app, model, box):
    plant(app.folder, {"thesis": "one\n", "both": "a\nb\nc\n", "opened": "old"})
    work = "mkdir out; echo built >out/file; sed -i s/a/A/ both; : <>opened; rm -f ideas"
    run = await start(app, model, shell(f"{work}; {WAIT.format('ideas')}; echo more >>out/file"))

    async def is_listed():
        return "both" in await changed(app, run)

    await until(is_listed)
    mine = {"thesis": "one\ntwo\n", "both": "A\nb\nC\n", "opened": "new", "out/notes": "n", "ideas": "i"}
    plant(app.folder, mine)
    await app.wait(run)
    listed = await changed(app, run)
    assert {path: each.added for path, each in listed.items()} == {"both": 1, "out/file": 2}
    assert (await app.call(UndoChanges(scope=Scope(run=run.id)))).merged == ("both",)
    left = {name: each[1].decode() for name, each in picture(app.folder).items() if each[1]}
    assert left == mine | {"both": "a\nb\nC\n"}


async def test_a_file_that_a_command_holds_open_is_recorded_when_it_has_done(app, model, box):
    work = f"exec 3>log; echo one >&3; touch other; {WAIT.format('go')}; echo two >&3"
    run = await start(app, model, shell(work))
    assert [*await until(lambda: changed(app, run))] == ["other"]
    (app.folder / "go").touch()
    await app.wait(run)
    assert (await changed(app, run))["log"].added == 2


@pytest.mark.parametrize("engine", ["bubblewrap", "none"])
async def test_what_a_background_command_destroys_after_its_run_can_be_undone(app, model, box, engine):
    box.engine = engine
    box.configure()
    plant(app.folder, {"precious": "p"})
    later = f"{WAIT.format('go')}; rm precious"
    run = await app.wait(await start(app, model, call("shell", command=later, background=True)))
    (app.folder / "go").touch()

    async def is_listed():
        return "precious" in await changed(app, run)

    await until(is_listed)
    await undo(app, run)
    assert (app.folder / "precious").read_text() == "p"


async def test_a_command_cannot_write_unsaved_once_the_runtime_has_died(app, model, box):
    plant(app.folder, {"first": "1", "second": "2"})
    work = f"rm first; {WAIT.format('go')}; rm second"
    run = await start(app, model, shell(work))
    await until(lambda: not (app.folder / "first").exists())
    command = (await app.process()).children(recursive=True)
    await app.kill()
    (app.folder / "go").touch()
    await until(lambda: not any(each.is_running() and each.status() != "zombie" for each in command))
    await undo(app, await app.wait(run))
    assert [(app.folder / name).read_text() for name in ("first", "second")] == ["1", "2"]


async def with_little_room(app):
    plant(app.folder, {"video": VIDEO})
    await app.call(ListRuns())
    (await app.process()).rlimit(psutil.RLIMIT_FSIZE, (8 * MIB, -1))


async def test_a_write_that_cannot_be_saved_waits_for_a_question(app, model, box):
    await with_little_room(app)
    cut = call("shell", command="echo cut >video", timeout=3)
    model.script(cut)
    run = await app.send("go", mode="all")
    prompt = await app.prompt()
    assert ("video" in prompt.detail, prompt.caution) == (True, "cannot be undone")
    await app.call(StopRun(run=run.id))
    assert (await app.call(ListPrompts()), (app.folder / "video").read_bytes()) == ((), VIDEO)

    run = await start(app, model, cut)
    await app.answer("deny")
    [result] = await app.results(await app.wait(run))
    assert (result.status, "did not allow changes to video" in result.text) == ("error", True)
    assert ((app.folder / "video").read_bytes(), await changed(app, run)) == (VIDEO, {})

    run = await start(app, model, cut)
    await app.answer("allow")
    await app.wait(run)
    assert [*map(str, (await undo(app, run)).left)] == ["video (too large)"]
    assert (app.folder / "video").read_text() == "cut\n"


async def test_a_folder_that_is_too_large_to_copy_is_asked_about_before_a_scanned_call(app, model):
    app.configure("[changes]\nkeep_mib = 4")
    plant(app.folder, {"films/video": VIDEO})
    run = await start(app, model, shell("rm -r films"), shell("touch one"), shell("touch two"))
    assert "films/video" in (await app.prompt()).detail
    await app.answer("deny")
    await app.answer("always")
    assert [each.status for each in await app.results(await app.wait(run))] == ["denied", "ok", "ok"]
    assert sorted(picture(app.folder)) == ["films", "films/video", "one", "two"]


@pytest.mark.parametrize("engine", ["bubblewrap", "none"])
async def test_deleting_a_chat_leaves_none_of_its_files_in_the_store(app, model, box, engine):
    box.engine = engine
    box.configure()
    plant(app.folder, {"small": "ZEBRA", "large": b"ZEBRA" + VIDEO, "read": "ZEBRA too"})
    run = await app.wait(await start(app, model, shell("rm small large; echo ZEB''RA! >new")))
    await app.wait(await start(app, model, shell("touch other")))

    def holders():
        files = (each for each in app.paths.data.rglob("*") if each.is_file())
        return [each.name for each in files if b"ZEBRA" in each.read_bytes()]

    assert holders()
    await app.call(DeleteChat(chat=run.chat))
    await app.call(ListChanges(scope=Scope(run=(await app.call(ListRuns()))[0].id)))
    assert holders() == []


@pytest.mark.parametrize("is_in_a_store", [False, True])
async def test_undoing_an_edit_restores_each_name_in_the_folder(warm, model, tmp_path, is_in_a_store):
    (warm.folder / "a").write_text("old")
    names = [warm.folder / "a", warm.folder / "b", *[tmp_path / "store"] * is_in_a_store]
    for name in names[1:]:
        name.hardlink_to(names[0])
    model.script(call("edit", path="a", old="old", new="new"), say("Done."))
    run = await warm.ask("go", mode="all")
    assert [name.read_text() for name in names] == ["new", "new", "old"][: len(names)]
    await warm.call(UndoChanges(scope=Scope(run=run.id), confirmed=True))
    assert {name.read_text() for name in names} == {"old"}

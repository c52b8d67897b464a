"""Nothing that a call destroys is lost, through the runtime and in the real sandboxes."""

import os
import random
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from longwatch.core.changes import Scope
from longwatch.core.limits import MIB
from longwatch.rpc.methods.changes import ListChanges, RedoChanges, UndoChanges
from longwatch.rpc.methods.chats import DeleteChat
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import ListRuns, StopRun
from longwatch.rpc.methods.settings import GetSettings
from tests.support.needs import needs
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
        assert "withheld" not in (await app.results(run))[-1].text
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


@pytest.mark.parametrize("size", [0, 3 * MIB])
async def test_a_file_is_recorded_while_the_command_goes_on_writing_others(app, model, box, size):
    plant(app.folder, {"file": bytes(size)})
    build = "until [ -e go ]; do echo >build; done; rm build"
    run = await start(app, model, shell(f"echo theirs >>file; {build}"))
    await until(lambda: changed(app, run))
    plant(app.folder, {"file": "mine", "go": ""})
    await app.wait(run)
    assert ((await undo(app, run)).outcome, (app.folder / "file").read_text()) == ("conflict", "mine")


async def test_a_change_to_a_file_that_a_command_only_holds_open_may_be_the_users(app, model, box):
    plant(app.folder, {"database": "old"})
    run = await start(app, model, shell(f"exec 3<>database; touch opened; {WAIT.format('go')}"))
    await until((app.folder / "opened").exists)
    plant(app.folder, {"database": "mine"})
    os.utime(app.folder / "database", (time.time() + 5,) * 2)
    (app.folder / "go").touch()
    await app.wait(run)
    assert {path: each.shared for path, each in (await changed(app, run)).items()} == {
        "database": True,
        "opened": False,
    }


def save_by_rename(file, text):
    (draft := file.with_name("draft")).write_text(text)
    draft.replace(file)


async def test_a_save_by_rename_is_the_users_while_a_command_has_the_file_open(app, model, box):
    plant(app.folder, {"notes": "a\nb\nc\n", "again": "a\nb\nc\n", "opened": "old"})
    work = "exec 3>>notes 4>>again 5>>opened 6>new; echo d >&3; echo d >&4; echo made >&6; touch ready"
    run = await start(app, model, shell(f"{work}; {WAIT.format('go')}; echo lost >again"))
    await until(lambda: changed(app, run))
    for name in ("notes", "again", "opened", "new") * 2:  # A second save may get the first inode's number.
        save_by_rename(app.folder / name, "MINE\nb\nc\nd\n")
    (app.folder / "go").touch()
    listed = await changed(app, await app.wait(run))
    assert (listed["notes"].added, listed["new"].added, "opened" in listed) == (1, 1, False)
    assert (await undo(app, run)).paths == ("new",)  # A conflict, as with any later edit of a new file.
    await app.call(UndoChanges(scope=Scope(run=run.id, without=("new",))))
    texts = [(app.folder / name).read_text() for name in ("notes", "again", "opened", "new")]
    assert texts == ["MINE\nb\nc\n"] * 2 + ["MINE\nb\nc\nd\n"] * 2


async def test_a_save_into_one_of_many_new_files_is_the_users_while_the_command_goes_on(app, model, box):
    many = "for n in $(seq 300); do echo made >new$n; done"
    run = await start(app, model, shell(f"{many}; until [ -e go ]; do echo >>log; sleep 0.5; done"))

    async def is_listed():
        return "new300" in await changed(app, run)

    await until(is_listed)
    save_by_rename(app.folder / "new1", "mine\n")
    plant(app.folder, {"new2": "made\nmine\n", "go": ""})
    assert (await undo(app, await app.wait(run))).paths == ("new1", "new2")


@pytest.mark.parametrize("then", [":", "echo 5 >>log"])
async def test_a_save_in_place_between_a_commands_writes_begins_unticked(app, model, box, then):
    writes = f"for n in 1 2 3 4; do echo $n >>log; touch done$n; {WAIT.format('go$n')}; done"
    run = await start(app, model, shell(f"{writes}; {then}"))
    for number in "1234":

        async def is_listed(name=f"done{number}"):
            return name in await changed(app, run)

        await until(is_listed)
        plant(app.folder, {"log": "mine\n"} if number == "4" else {})
        (app.folder / f"go{number}").touch()
    listed, mine = await changed(app, await app.wait(run)), (app.folder / "log").read_text()
    assert [path for path, each in listed.items() if each.shared] == ["log"]
    await undo(app, run)
    await app.call(RedoChanges(scope=Scope(run=run.id)))
    assert (app.folder / "log").read_text() == mine


async def test_a_command_cannot_write_while_its_folder_has_been_moved_away(app, model, box):
    plant(app.folder, {"first": "1", "second": "2"})
    run = await start(app, model, shell(f"rm first; {WAIT.format('go')}; rm second"))
    await until(lambda: not (app.folder / "first").exists())
    moved = app.folder.rename(app.folder.with_name("moved"))
    (moved / "go").touch()
    await until(lambda: app.results(run))
    moved.rename(app.folder)
    await undo(app, await app.wait(run))
    assert [(app.folder / name).read_text() for name in ("first", "second")] == ["1", "2"]


async def test_deleting_files_takes_no_space_and_neither_does_undoing_that(app, model):
    disk = app.paths.data.parent
    config = app.paths.config_file.read_text()
    mounted = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=48m,mode=700", "tmpfs", disk], capture_output=True
    )
    needs(mounted.returncode == 0, "It takes root to mount a small disk.")
    try:
        app.paths.config_file.write_text(config)
        app.folder = disk / "work"
        plant(app.folder, {f"photos/{name}": random.Random(name).randbytes(MIB) for name in range(32)})
        before = picture(app.folder)
        async with sandboxed(app, model, "bubblewrap"):
            run = await app.wait(await start(app, model, shell("rm -r photos")))
            assert (run.status, (await undo(app, run)).left) == ("completed", ())
        assert picture(app.folder) == before
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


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


async def test_a_call_that_follows_one_with_very_many_files_is_told_apart_from_it(app, model, box):
    plant(app.folder, {"file1": "first"})
    many = shell("for number in {1..1500}; do echo $number >file$number; done")
    first = await app.wait(await start(app, model, many))
    second = await app.wait(await start(app, model, shell("echo later >file1; rm file1499")))
    assert (len(await changed(app, first)), [*await changed(app, second)]) == (1500, ["file1", "file1499"])
    assert [(await undo(app, run)).left for run in (second, first)] == [(), ()]
    assert {name: each[1] for name, each in picture(app.folder).items()} == {"file1": b"first"}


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

    plant(app.folder, {name: VIDEO + name.encode() for name in "abc"})
    run = await start(app, model, shell("for file in video a b c; do echo cut >$file; done"))
    await app.answer("allow")
    assert "delete a (9" in (await app.answer("command")).detail
    await app.wait(run)
    assert [*map(str, (await undo(app, run)).left)][-1] == "video (no copy could be saved)"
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

    app.configure('[changes]\nkeep_mib = 4\n[[permissions.rules]]\naction = "allow"\ntool = "without_undo"')
    assert (await app.wait(await start(app, model, shell("touch three")))).changed == 1
    assert (await app.call(GetSettings())).warnings == ()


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

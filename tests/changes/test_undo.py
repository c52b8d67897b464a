"""Through the runtime and the command line."""

import asyncio
import sys

import psutil
import pytest

from longwatch.core.changes import Scope
from longwatch.core.limits import MIB
from longwatch.core.messages import UserMessage
from longwatch.rpc.methods.changes import ListChanges, UndoChanges
from longwatch.rpc.methods.chats import ReadChat
from tests.support.app import is_alive
from tests.support.scripted_model import call, hang, say, shell
from tests.support.trees import picture, plant, repository
from tests.support.waiting import until

LINES = "one\ntwo\nthree\nfour\n"


async def turn(app, model, *steps, **options):
    model.script(*steps, say("Done."))
    run = await app.ask("go", **{"mode": "all"} | options)
    assert run.status == "completed", run.detail
    return run


async def test_two_runs_edit_one_folder_and_undoing_one_leaves_the_others_work(app, model):
    repository(app.folder, {"shared": LINES, "doomed": "d\n", ".gitignore": "*.log"})
    history = picture(app.folder / ".git")
    await turn(app, model, call("read", path="shared"), call("grep", pattern="o"))
    assert not app.paths.snapshots.exists()

    first = await turn(app, model, shell("sed -i s/one/ONE/ shared; rm doomed; echo >x.log"))
    second = await turn(
        app, model, shell("sed -i s/four/FOUR/ shared"), call("write", path="new/b", content="b")
    )
    assert (first.changed, second.changed) == (3, 2)
    shown = await app.cli("runs", "diff", first.id)
    assert ("-one\n+ONE\n" in shown.out, "FOUR" in shown.out, "b/x.log" in shown.out) == (
        True,
        False,
        True,
    )

    done = await app.cli("runs", "undo", first.id)
    assert (done.code, "Later edits were kept in shared" in done.out) == (0, True), done.err
    contents = [(app.folder / name).read_text() for name in ("shared", "doomed", "new/b")]
    assert contents == [LINES.replace("four", "FOUR"), "d\n", "b"]
    assert (await app.cli("runs", "undo", first.id)).out.startswith("There is nothing to undo.")
    await turn(app, model, chat=first.chat)
    assert "undid your changes to doomed, shared" in model.requests[-1].body["messages"][-1]["content"]

    assert (await app.cli("runs", "redo", first.id, "shared")).code == 0
    assert (app.folder / "shared").read_text() == "ONE\ntwo\nthree\nFOUR\n"
    plant(app.folder, {"shared": "mine"})
    refused = await app.cli("runs", "undo", second.id)
    assert (refused.code, "conflict with this in shared" in refused.err) == (1, True)
    assert ((app.folder / "new/b").exists(), picture(app.folder / ".git")) == (True, history)


async def test_a_file_can_be_left_out_of_a_redo(warm, model):
    run = await turn(warm, model, shell("touch one two"))
    await warm.cli("runs", "undo", run.id)
    done = await warm.cli("runs", "redo", run.id, "--keep", "one")
    assert (done.code, [*picture(warm.folder)]) == (0, ["two"])


async def test_a_chat_is_undone_back_to_a_message_once_it_has_stopped_working(warm, model):
    chat = (await turn(warm, model, shell("echo 1 >>file"))).chat
    await turn(warm, model, shell("echo 2 >>file"), chat=chat)
    model.script(shell("echo 3 >>file; touch more"), hang())
    run = await warm.send("go", chat=chat)
    await model.reached(6)
    entries = (await warm.call(ReadChat(chat=chat))).entries
    scope = Scope(
        chat=chat, since=[each.number for each in entries if isinstance(each.event, UserMessage)][1]
    )
    assert "still at work" in (await warm.cli("runs", "undo", run.id)).err
    await warm.cli("runs", "stop", run.id)
    assert (await warm.call(UndoChanges(scope=scope, trial=True))).paths == ("file", "more")
    assert (warm.folder / "more").exists()
    await warm.call(UndoChanges(scope=scope))
    assert {name: each[1] for name, each in picture(warm.folder).items()} == {"file": b"1\n"}


async def test_a_call_that_a_crash_cut_off_is_recorded_and_undone_only_when_confirmed(app, model):
    plant(app.folder, {"file": "whole"})
    model.script(shell("rm file; touch begun; sleep 600"), say("Done."))
    run = await app.send("go", mode="all")
    await until((app.folder / "begun").exists)
    await app.kill()
    assert (await app.wait(run)).changed == 2
    assert all(each.shared for each in (await app.call(ListChanges(scope=Scope(run=run.id)))).files)
    assert "add --yes" in (await app.cli("runs", "undo", run.id)).err
    assert (await app.cli("runs", "undo", run.id, "--yes", "--json")).json["outcome"] == "done"
    assert {name: each[1] for name, each in picture(app.folder).items()} == {"file": b"whole"}

    await app.kill()
    app.paths.snapshots.write_text("damaged")
    said = (await app.cli("runs", "diff", run.id)).err
    assert "no longer kept" in said
    [aside] = app.paths.data.glob("snapshots.damaged-*.sqlite")
    assert f"can no longer be reviewed or undone. Delete {aside} " in said


async def test_an_undo_is_finished_after_the_runtime_is_killed_in_the_middle(app, model):
    plant(app.folder, {f"many/{number}": str(number) for number in range(400)})
    before = picture(app.folder)
    run = await turn(app, model, shell("rm -r many"))
    runtime = await app.process()
    undoing = asyncio.ensure_future(app.call(UndoChanges(scope=Scope(run=run.id))))
    while not (app.folder / "many/0").exists():
        await asyncio.sleep(0)
    runtime.kill()
    await asyncio.gather(undoing, return_exceptions=True)
    assert picture(app.folder) != before
    await until(lambda: not is_alive(runtime))
    assert "Finished the changes to 400 files" in (await app.events(run))[-1].text
    assert picture(app.folder) == before


@pytest.mark.skipif(sys.platform != "linux", reason="It sets a limit on another process.")
async def test_an_undo_that_cannot_write_fails_and_can_be_tried_again(app, model):
    plant(app.folder, {"big": bytes(2 * MIB)})
    run = await turn(app, model, shell("rm big"))
    await app.cli("runtime", "restart")  # So that the store's own log is short.
    runtime = await app.process()
    runtime.rlimit(psutil.RLIMIT_FSIZE, (MIB, -1))
    failed = await app.cli("runs", "undo", run.id)
    assert (failed.code, failed.err) == (1, "Nothing was written. Left as it is: big (file too large).\n")
    runtime.rlimit(psutil.RLIMIT_FSIZE, (-1, -1))
    assert ((await app.cli("runs", "undo", run.id)).code, (app.folder / "big").stat().st_size) == (0, 2 * MIB)

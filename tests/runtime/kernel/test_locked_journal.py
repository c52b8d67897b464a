"""Another program holds the journal's write lock."""

import asyncio
import contextlib
import sqlite3

import pytest

from longwatch.core.errors import UserError
from longwatch.core.events import RunMoved
from longwatch.rpc.methods.chats import UpdateChat
from longwatch.rpc.methods.runs import GetRun, StopRun
from longwatch.rpc.methods.runtime import Hello
from tests.support.scripted_model import fail, hang, say, shell, together
from tests.support.waiting import until


@contextlib.contextmanager
def locked(app):
    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


async def held_up(app, run):
    async def found():
        now = await app.call(GetRun(run=run.id))
        return now.reason == "journal_locked" and now

    run = await until(found)
    assert ("locked by another program" in run.detail, "space" in run.detail) == (True, False)
    return run


async def test_a_reply_and_a_result_wait_for_the_lock_and_neither_is_lost(warm, model):
    model.script(shell("touch began; until [ -e go ]; do sleep 0.05; done; echo ran"), hang("Kept."))
    working = await warm.send("work", mode="all")
    await until((warm.folder / "began").exists)
    writing = await warm.send("write")
    await model.reached(2)
    model.script(say("Done."))
    with locked(warm):
        (warm.folder / "go").touch()
        model.release()
        assert [(await held_up(warm, run)).status for run in (working, writing)] == ["running"] * 2
        with pytest.raises(UserError, match="locked by another program"):
            await warm.call(UpdateChat(chat=working.chat, title="Too early"))
        renaming = asyncio.create_task(warm.call(UpdateChat(chat=writing.chat, title="In time")))
        await warm.call(Hello())
    assert (await renaming).title == "In time"
    assert [(await warm.wait(run)).result for run in (working, writing)] == ["Done.", "Kept."]
    assert [(result.status, result.text) for result in await warm.results(working)] == [("ok", "ran\n")]


async def test_a_run_that_the_lock_suspends_goes_on_by_itself_unless_it_was_stopped(warm, model):
    model.script(*[together(hang("Half"), fail(500, "oops"))] * 2, say("Done."))
    kept, stopped = await warm.send("one"), await warm.send("two")
    await model.reached(2)
    with locked(warm):
        model.release()
        model.release()
        assert [(await held_up(warm, run)).status for run in (kept, stopped)] == ["suspended"] * 2
        with pytest.raises(UserError, match="locked"):
            await warm.call(StopRun(run=stopped.id))
    assert ((await warm.wait(kept)).result, (await warm.wait(stopped)).status) == ("Done.", "stopped")
    assert "journal_locked" in [move.reason for move in await warm.events(kept, RunMoved)]


async def test_a_runtime_that_starts_under_the_lock_answers_and_then_recovers(app, model):
    model.script(hang(), say("Done."))
    run = await app.send("go")
    await model.reached(1)
    await app.kill()
    with locked(app):
        await held_up(app, run)
    assert (await app.wait(run)).result == "Done."

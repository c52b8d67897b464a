"""A disk that is full, and a journal that is damaged."""

import asyncio
import contextlib
import sqlite3
import subprocess

import pytest

from longwatch.core.errors import UserError
from longwatch.core.events import RunMoved
from longwatch.core.messages import UserMessage
from longwatch.rpc.client import RpcClient
from longwatch.rpc.connect import open_streams
from longwatch.rpc.methods.chats import SearchChats, Send
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.runs import (
    GetHealth,
    GetRun,
    ListFinished,
    ListRuns,
    ResumeAll,
    StopRun,
    SuspendRun,
)
from longwatch.rpc.methods.runtime import Diagnose, Watch
from longwatch.rpc.methods.schedules import ListSchedules, SaveSchedule
from tests.support.needs import needs
from tests.support.scripted_model import hang, say, shell
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("forked")


class Disk:
    def __init__(self, folder):
        self._filler = folder / "filler"

    def fill(self):
        with self._filler.open("ab", buffering=0) as file, contextlib.suppress(OSError):
            while True:
                file.write(bytes(65536))

    def free(self):
        self._filler.unlink()


@pytest.fixture
async def disk(app):
    app.paths.data.mkdir()
    mount = ["sh", "-c", 'mount -t tmpfs -o size=8m,mode=700 tmpfs "$0"', app.paths.data]
    needs(subprocess.run(mount, capture_output=True).returncode == 0, "Only root can mount a small disk.")
    yield Disk(app.paths.data)
    await app.close()
    subprocess.run(["umount", "--lazy", app.paths.data], check=True)


async def suspended(app, run):
    async def found():
        now = await app.call(GetRun(run=run.id))
        return now.status == "suspended" and now

    return await until(found)


async def test_a_full_disk_suspends_runs_and_they_go_on_once_there_is_room(app, model, disk):
    model.script(shell("echo a >> log"), hang("Saved or not"), shell("touch began; sleep 600"))
    model.respond = lambda _: say("Done.")
    writing = await app.send("write", mode="all")
    await model.reached(2)
    acting = await app.send("act", mode="all")
    await until((app.folder / "began").exists)
    saved = await app.events(writing)

    disk.fill()
    model.release()
    held = await suspended(app, writing)
    assert (held.reason, "disk is full" in held.detail, "Free some" in held.detail) == (
        "disk_full",
        True,
        True,
    )
    with pytest.raises(UserError, match="disk is full"):
        await app.call(StopRun(run=acting.id, request_id="a tool may be what fills it"))
    await suspended(app, acting)
    assert (await app.cli("runs")).out.count("suspended") == 2
    assert (await app.call(GetHealth())).statuses["suspended"] == 2
    for refused in (ResumeAll(), Send(text="more")):
        with pytest.raises(UserError, match="disk is full"):
            await app.call(refused)
    assert await app.events(writing) == saved

    disk.free()
    await app.call(ResumeAll())
    assert [(await app.wait(run)).result for run in (writing, acting)] == ["Done.", "Done."]
    moves = [move.status for move in await app.events(writing, RunMoved)]
    assert moves == ["starting", "running", "suspended", "starting", "running", "completed"]
    assert [result.status for result in await app.results(acting)] == ["unknown"]
    assert (app.folder / "log").read_text() == "a\n"


async def test_the_doctor_tells_of_a_disk_with_little_room(app, disk):
    [space] = [each for each in await app.call(Diagnose()) if " free" in each.text]
    assert (space.area, space.status, "has only" in space.text) == ("database", "error", True)


async def test_a_runtime_that_starts_on_a_full_disk_says_so_and_loses_nothing(app, model, disk):
    model.script(hang(), say("Done."))
    run = await app.send("go")
    await model.reached(1)
    await app.kill()
    disk.fill()
    assert (await app.call(GetRun(run=run.id))).reason == "disk_full"
    disk.free()
    await app.call(ResumeAll())
    assert (await app.wait(run)).result == "Done."

    await app.close()
    disk.fill()
    refused = await app.cli("runs")
    assert (refused.code, "disk is full" in refused.err) == (1, True)
    disk.free()
    assert (await app.call(GetRun(run=run.id))).result == "Done."


async def test_the_command_line_tells_of_a_journal_that_was_set_aside_or_refused(app):
    app.paths.data.mkdir()
    journal = app.paths.data / "journal.sqlite"
    journal.write_bytes(b"garbage " * 1000)
    await app.call(ListRuns())
    [aside] = app.paths.data.glob("*.damaged-*.sqlite")
    assert str(aside) in (await app.cli("runs")).err

    await app.close()
    with contextlib.closing(sqlite3.connect(journal)) as database:
        database.execute("PRAGMA user_version = 999")
    refused = await app.cli("runs")
    assert (refused.code, "newer Longwatch" in refused.err) == (1, True)


async def test_bad_records_stop_nothing_else_and_their_runs_do_not_look_alive(app, model):
    model.respond = lambda _: shell("true")
    names = ("run", "chat", "lost chat", "prompt", "event", "set aside", "sound")
    runs = {name: await app.send(name) for name in names}

    async def all_ask():
        return len(await app.call(ListPrompts())) == len(runs)

    await until(all_ask)
    await app.call(Send(text="for later", chat=runs["chat"].chat))
    await app.call(SuspendRun(run=runs["set aside"].id))
    schedules = [await app.call(SaveSchedule(text="tick", cron="0 0 1 1 *")) for _ in range(2)]
    await app.kill()
    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as database, database:
        for change, key in (
            ("runs SET body = substr(body, 1, 80) WHERE id", runs["run"].id),
            ("chats SET body = CAST(x'fffe' AS TEXT) WHERE id", runs["chat"].chat),
            ("chats SET body = '{}' WHERE id", runs["set aside"].chat),
            ("chats SET id = 'another', body = '' WHERE id", runs["lost chat"].chat),
            ("prompts SET body = 'null' WHERE chat", runs["prompt"].chat),
            ("events SET body = x'00', at = 'never' WHERE type = 'reply' AND chat", runs["event"].chat),
            ("schedules SET body = '' WHERE id", schedules[0].id),
        ):
            assert database.execute(f"UPDATE {change} = ?", [key]).rowcount == 1

    await app.call(ResumeAll())
    alive = {runs["prompt"].id, runs["sound"].id}

    async def the_living_ask():
        return {prompt.run for prompt in await app.call(ListPrompts())} == alive

    await until(the_living_ask)
    listed = await app.call(ListRuns())
    assert {run.id: run.status for run in listed} == {
        run.id: "running" if run.id in alive else "interrupted" for run in runs.values()
    }
    health = await app.call(GetHealth())
    assert (health.statuses["running"], health.needs_you, len(await app.call(ListFinished()))) == (2, 2, 5)
    assert await app.call(ListSchedules()) == (schedules[1],)
    assert [len(await app.call(SearchChats(query=title))) for title in ("event", "chat")] == [1, 0]
    assert [message.text for message in await app.events(runs["event"], UserMessage)] == ["event"]
    notices = asyncio.Queue()
    with contextlib.closing(RpcClient(await open_streams(app.paths), notices.put_nowait)) as client:
        await client.call(Watch())
        assert {run.id for run in (await notices.get()).runs} == alive
    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as database:
        assert database.execute("SELECT 1 FROM events WHERE body LIKE '%for later%'").fetchall() == [(1,)]

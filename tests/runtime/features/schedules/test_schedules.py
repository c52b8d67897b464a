import contextlib
import sqlite3
import time

import pytest

from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.rpc.methods import runs as rpc
from longwatch.rpc.methods.schedules import EnableSchedule, ListSchedules, RemoveSchedule, SaveSchedule
from longwatch.rpc.methods.settings import RemoveToolList, SaveToolList
from tests.support.scripted_model import hang, shell, together
from tests.support.waiting import until

EVERY_SECOND = "* * * * * *"


async def runs_of(app, schedule):
    return [run for run in await app.call(rpc.ListRuns()) if run.schedule == schedule]


async def test_a_schedule_keeps_its_creators_mode_uses_saved_rules_and_skips_an_overlap(warm, model):
    warm.configure('[permissions]\nmode = "all"\nrules = [{ action = "allow", command = "touch allowed" }]')
    model.script(together(shell("touch allowed"), shell("touch other")), hang())
    options = ChatOptions(folder=str(warm.folder), mode="ask")
    schedule = await warm.call(SaveSchedule(text="Tidy up", cron=EVERY_SECOND, options=options))
    try:
        assert (await warm.prompt()).detail == "touch other"

        async def skipped():
            return (await warm.call(ListSchedules()))[0].skipped

        await until(skipped)
        [run] = await runs_of(warm, schedule.id)
        assert (run.kind, run.title, (warm.folder / "allowed").exists()) == ("task", "Tidy up", True)
        await warm.call(rpc.StopRun(run=run.id))
        await model.reached(step=2)
    finally:
        await warm.call(RemoveSchedule(schedule=schedule.id))


async def test_firings_that_were_missed_run_once_and_what_is_wrong_fails_a_visible_run(app):
    await app.call(SaveToolList(name="careful", tools=["read"]))
    with pytest.raises(UserError, match="Did you mean /usage"):
        await app.call(SaveSchedule(text="/usgae", cron="@yearly"))
    for unfinished in ("/task", "/loop"):
        with pytest.raises(UserError, match="TEXT"):
            await app.call(SaveSchedule(text=unfinished, cron="@yearly"))
    command = (await app.cli("schedules", "add", "@yearly", "/usage", "--zone", "Asia/Tokyo", "--json")).json[
        "id"
    ]
    prompt = (await app.call(SaveSchedule(text="Report", cron="@yearly", tools=["careful"]))).id
    assert "Scheduled as" in (await app.ask("/schedule 0 9 1 1 * Say happy new year")).result
    off = (await app.call(ListSchedules()))[-1].id
    await app.call(EnableSchedule(schedule=off, enabled=False))
    await app.call(RemoveToolList(name="careful"))
    await app.close()

    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as database, database:
        five_years_ago = "json_extract(body, '$.next_at') - 5 * 365 * 86400"
        database.execute(f"UPDATE schedules SET body = json_set(body, '$.next_at', {five_years_ago})")

    [ran], [broken] = await until(lambda: runs_of(app, command)), await until(lambda: runs_of(app, prompt))
    assert ("Cost" in ran.result, (await app.wait(broken)).reason) == (True, "tools_invalid")
    assert len(await app.call(rpc.ListFinished())) == 2
    listed = (await app.cli("schedules", "--json")).json
    assert [each["next_at"] and each["next_at"] > time.time() for each in listed] == [True, True, None]

"""How soon a run that a crash cut off is running again, with a long past and with none."""

import contextlib
import os
import sqlite3
import time
from statistics import median
from unittest import mock

from benchmarks.ratio import Ratio
from longwatch.rpc.methods.runs import GetHealth, GetRun, StopRun
from tests.support.app import App, throwaway_environment
from tests.support.scripted_model import call, hang, say, shell, together
from tests.support.waiting import until

FINISHED = 10_000
CRASHES = 9


async def recovery(screen, app, model):
    (root := app.folder.with_name("new")).mkdir()
    without_past = throwaway_environment(root)
    with mock.patch.dict(os.environ, without_past):
        new = App(root, model.base_url)
    await make_past(app, model)

    model.respond = lambda _: hang()
    ours, floor = [], []
    try:
        for _ in range(CRASHES + 1):
            ours.append(await seconds_to_recover(app))
            with mock.patch.dict(os.environ, without_past):
                floor.append(await seconds_to_recover(new))
    finally:
        await new.close()
    # The first pair only fills the disk cache.
    return Ratio(
        f"recovery with {FINISHED:,} finished runs", median(ours[1:]), median(floor[1:]), "s", most=1.5
    )


async def seconds_to_recover(app):
    async def running():
        return (await app.call(GetRun(run=run.id))).status == "running"

    run = await app.send("Go on for ever.")
    await until(running)
    await app.kill()
    began = time.perf_counter()
    await until(running)
    seconds = time.perf_counter() - began
    assert (await app.call(StopRun(run=run.id))).resumes == 1
    await app.kill()  # It is busy loading an SDK, which would slow the other side.
    return seconds


async def make_past(app, model):
    """One real turn with two calls, copied under new ids, with its entries in the search index."""
    (app.folder / "cart.py").write_text("total = sum(item.price for item in cart)\n" * 25)
    model.script(together(call("read", path="cart.py"), shell("ls")), say("The total is right. " * 20))
    run = await app.ask("Check the cart's total.", mode="all")
    await app.close()
    copies = {
        "chats": "chat_id, updated_at, lead, {body}",
        "events": "chat_id, number, at, run_id, type, body",
        "runs": "NULL, run_id, chat_id, parent, kind, status, title, tokens, cost, ended_at, listed, {body}",
    }
    body = f"replace(replace(body, '{run.chat}', chat_id), '{run.id}', run_id)"
    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as database, database:
        database.execute("CREATE TEMP TABLE ids (chat_id, run_id)")
        ids = ((os.urandom(6).hex(), os.urandom(6).hex()) for _ in range(FINISHED - 1))
        database.executemany("INSERT INTO ids VALUES (?, ?)", ids)
        for table, columns in copies.items():
            database.execute(
                f"INSERT INTO {table} SELECT {columns.format(body=body)} FROM ids CROSS JOIN {table}"
            )
        database.execute("INSERT INTO indexed SELECT NULL, chat_id, number FROM ids CROSS JOIN indexed")
        database.execute(
            "INSERT INTO search (rowid, words) SELECT new.id, words FROM indexed AS old"
            " CROSS JOIN search ON search.rowid = old.id CROSS JOIN indexed AS new"
            " WHERE old.chat = ?1 AND new.chat != ?1 AND new.number = old.number ORDER BY new.id",
            [run.chat],
        )
    assert (await app.call(GetHealth())).statuses["completed"] == FINISHED

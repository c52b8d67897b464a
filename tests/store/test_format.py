"""A journal that an earlier Longwatch wrote must open whole. `make_fixture.py` says how it was made."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path
from typing import get_args

import pytest

from longwatch.core.events import Event
from longwatch.core.runs import Kind
from longwatch.store.migrations import MIGRATIONS
from longwatch.store.store import Store


@pytest.fixture
def raw(tmp_path):
    shutil.copy(Path(__file__).with_name("format-1.sqlite"), tmp_path / "raw")
    with contextlib.closing(sqlite3.connect(tmp_path / "raw")) as database:
        yield database


@pytest.fixture
def store(tmp_path, raw):
    shutil.copy(tmp_path / "raw", tmp_path / "journal.sqlite")
    with contextlib.closing(Store(tmp_path, print, str)) as store:
        yield store


def within(stored, read):
    """Whether all that was stored was read. A record may have gained fields since."""
    if isinstance(stored, dict):
        return all(name in read and within(value, read[name]) for name, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(within, stored, read))
    return stored == read


def test_the_first_migration_is_as_it_was_released(raw):
    query = "SELECT name, sql FROM sqlite_master ORDER BY name"
    with contextlib.closing(sqlite3.connect(":memory:")) as fresh:
        fresh.executescript(MIGRATIONS[0])
        assert fresh.execute(query).fetchall() == raw.execute(query).fetchall()
        assert fresh.execute("SELECT * FROM heartbeat").fetchall() == [(0,)]


def test_every_stored_field_is_still_read(store, raw):
    readers = {
        "id FROM chats": store.chats.get,
        "id FROM runs": store.runs.get,
        "id FROM prompts": store.prompts.get,
        "id FROM schedules": store.schedules.get,
        "folder FROM sandboxes": store.sandboxes.of,
        "id FROM restarts": store.sandboxes.get_restart,
        "run FROM sheets": store.sheets.get,
        "chat, number FROM events": lambda chat, number: store.journal.after(chat, number - 1)[0].event,
    }
    for source, read in readers.items():
        rows = raw.execute(f"SELECT body, {source}").fetchall()
        assert rows
        for body, *key in rows:
            assert within(json.loads(body), read(*key).model_dump(mode="json")), body


def test_it_holds_one_of_everything(store):
    chats = {chat.title: chat.id for chat in store.chats.all()}
    events = [entry.event for chat in chats.values() for entry in store.journal.after(chat, 0)]
    assert {type(event) for event in events} == set(get_args(get_args(Event)[0]))
    runs = {run.kind: run for run in store.runs.newest(None)}  # The oldest of each kind.
    assert set(runs) == set(get_args(Kind))
    assert (runs["turn"].result, runs["loop"].reason) == ("A dot.", "goal_met")
    assert (runs["plugin"].data, store.plugin_values.get("kettle", "cups")) == ({"level": "full"}, "2")
    assert store.runs.unended() == (runs["task"],)
    assert (runs["task"].status, runs["task"].queued[0].text) == ("suspended", "With milk")
    assert [prompt.title for prompt in store.prompts.open()] == ["Which?"]
    assert [(each.text, each.zone) for each in store.schedules.all()] == [("Say hello", "Europe/Paris")]
    [image] = [image for event in events if event.type == "result" for image in event.images]
    assert store.blobs.belongs_to(chats["What is this?"], store.blobs.path(image))
    assert (store.alerts(), bool(store.receipts.get("chats.send first"))) == ((), True)

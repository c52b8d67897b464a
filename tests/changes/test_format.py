"""Snapshots that an earlier Longwatch wrote must open whole. `make_fixture.py` says how they were made."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

from longwatch.changes.scan import FolderListing
from longwatch.store.migrations import SNAPSHOT_MIGRATIONS
from tests.changes.make_fixture import FOLDER, move
from tests.support.trees import picture, plant

STORED = Path(__file__).with_name("format-1.sqlite")


def test_the_first_migration_is_as_it_was_released(tmp_path):
    query = "SELECT name, sql FROM sqlite_master ORDER BY name"
    with (
        contextlib.closing(sqlite3.connect(shutil.copy(STORED, tmp_path))) as stored,
        contextlib.closing(sqlite3.connect(":memory:")) as fresh,
    ):
        fresh.executescript(SNAPSHOT_MIGRATIONS[0])
        assert fresh.execute(query).fetchall() == stored.execute(query).fetchall()


def test_its_changes_are_still_listed_and_compared(bench):
    bench.file = Path(shutil.copy(STORED, bench.folder))
    bench.chat = bench.chat.model_copy(update={"folder": FOLDER})
    bench.reopen()
    listed = bench.listed(None)
    assert [(each.path, each.how, each.kind, each.modes, each.undone) for each in listed.files] == [
        ("empty", "added", "folder", None, False),
        ("image", "added", "binary", None, False),
        ("link", "added", "link", None, False),
        ("new", "renamed", "text", None, False),
        ("note", "added", "text", None, True),
        ("text", "modified", "text", None, False),
        ("tool", "modified", "text", (0o644, 0o700), False),
    ]
    assert [each.path for each in listed.unkept] == ["a.log", "key", "keys", "pipe"]
    assert "-one\r\n+two\r\n" in bench.diff()
    snapshots = bench.undo_log.snapshots
    assert (
        snapshots.saved_bytes(FolderListing.from_rows(snapshots.last_seen(FOLDER)).nodes["new"]) == b"moved\n"
    )
    assert [(step.run, step.target) for step in bench.undo_log.recorder.open] == [
        ("cut off", f"{FOLDER}/text")
    ]


def test_its_changes_can_still_be_undone_and_a_scan_takes_in_what_it_left_out(bench):
    bench.file = Path(shutil.copy(STORED, bench.folder.parent / "old.sqlite"))
    move(bench.file, FOLDER, str(bench.folder))
    bench.reopen()
    plant(bench.folder, {"text": "two\r\n", "new": "moved\n", "tool": "#!", "image": b"\0", "a.log": "mine"})
    bench.shell("echo '*.log' | tr -d '\\n' >.gitignore; chmod 700 tool; mkdir empty; ln -s text link")
    bench.undo_log.recorder.finish(bench.undo_log.recorder.open[0], shared=True)
    bench.do("rm a.log", "later")
    assert (bench.undo("later").paths, bench.undo().outcome) == (("a.log",), "done")
    contents = {name: content for name, (_, content) in picture(bench.folder).items()}
    assert contents == {
        ".gitignore": b"*.log",
        "a.log": b"mine",
        "old": b"moved\n",
        "text": b"one\r\n",
        "tool": b"#!",
    }

import contextlib
import shutil
import sqlite3

import pytest

from longwatch.core.errors import UserError
from longwatch.store import database_file
from longwatch.store.migrations import MIGRATIONS
from longwatch.store.store import Store

PAGE = 4096


def opened(folder):
    return contextlib.closing(Store(folder, print, str))


def contents(folder, pattern="journal*"):
    """SQLite's index of the log holds no data, and even a reader makes it and an empty log."""
    found = {path.name: path.read_bytes() for path in folder.glob(pattern)}
    return {name: content for name, content in found.items() if content and not name.endswith("-shm")}


@pytest.fixture
def crashed(tmp_path):
    """A data folder as a crash leaves it: some receipts are in the file, and the last is in its log."""
    (live := tmp_path / "live").mkdir()
    with opened(live) as store, store.transaction():
        for number in range(50):
            store.receipts.put(str(number), f'"{"x" * 3000}"')
    with opened(live) as store:
        store.receipts.put("last", "1")
        return shutil.copytree(live, tmp_path / "crashed")


def zero_a_page(content):
    middle = len(content) // PAGE * 3 // 4 * PAGE
    return content[:middle] + bytes(PAGE) + content[middle + PAGE :]


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"garbage " * PAGE + content[8 * PAGE :], zero_a_page, lambda _: b"", lambda _: None],
    ids=["garbage at its start", "a zeroed page", "cut to nothing", "gone but for its log"],
)
def test_a_damaged_journal_is_set_aside_with_all_its_bytes(crashed, damage):
    journal = crashed / "journal.sqlite"
    damaged = damage(journal.read_bytes())
    journal.unlink()
    if damaged is not None:
        journal.write_bytes(damaged)
    before = contents(crashed)
    for _ in range(2):
        with opened(crashed) as store:
            [aside] = crashed.glob("*.damaged-*.sqlite")
            assert [str(aside) in alert for alert in store.alerts()] == [True]
            assert store.receipts.get("last") is None
    assert sorted(contents(crashed, "*.damaged-*").values()) == sorted(before.values())


def test_a_journal_too_large_to_check_at_each_start_is_checked_once_damage_is_met(crashed, monkeypatch):
    monkeypatch.setattr(database_file, "_ALWAYS_CHECKED_BYTES", 0)
    journal = crashed / "journal.sqlite"
    journal.write_bytes(zero_a_page(journal.read_bytes()))
    with opened(crashed) as store, pytest.raises(UserError, match="runtime restart"):
        [store.receipts.get(str(number)) for number in range(50)]
    with opened(crashed) as store:
        assert store.alerts()


def test_a_newer_journal_is_refused_untouched(crashed, tmp_path):
    with contextlib.closing(sqlite3.connect(crashed / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 999")
        unclosed = shutil.copytree(crashed, tmp_path / "unclosed")
    for folder in (crashed, unclosed):
        before = contents(folder)
        with pytest.raises(UserError, match="newer Longwatch"):
            Store(folder, print, str)
        assert contents(folder) == before


def test_a_backup_is_taken_before_each_migration(crashed, monkeypatch):
    later = ("DELETE FROM receipts WHERE request = 'last'", "DELETE FROM receipts")
    monkeypatch.setattr("longwatch.store.database.MIGRATIONS", (MIGRATIONS[0], *later))
    Store(crashed, print, str).close()
    query = "SELECT count(*), (SELECT * FROM pragma_user_version) FROM receipts"
    for name, expected in ((".backup-1", (51, 1)), (".backup-2", (50, 2)), ("", (0, 3))):
        with contextlib.closing(sqlite3.connect(crashed / f"journal{name}.sqlite")) as database:
            assert database.execute(query).fetchone() == expected

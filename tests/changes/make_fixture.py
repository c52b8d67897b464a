"""Has a real undo log write a snapshot store: `python -m tests.changes.make_fixture`.

Run it once for each new format, when that is released. The stores of released formats stay as they are.
"""

import contextlib
import sqlite3
import subprocess
import tempfile
from pathlib import Path

from longwatch.store.migrations import SNAPSHOT_MIGRATIONS
from tests.changes.conftest import Bench
from tests.support.trees import plant

FOLDER = "/home/ada/folder"


def use(bench):
    plant(bench.folder, {"text": "one\r\n", "old": "moved\n", "tool": "#!", ".gitignore": "*.log"})
    with bench.call():
        script = "mv old new; chmod 700 tool; mkdir empty; ln -s text link; mkfifo pipe"
        subprocess.run(["sh", "-ec", script], cwd=bench.folder, check=True)
        plant(bench.folder, {"text": "two\r\n", "image": b"\0", "a.log": "", "keys": ""})
    with bench.call("undone"):
        plant(bench.folder, {"note": "n\n"})
    bench.undo("undone")
    bench.begin("cut off")


def move(store, old, new):
    """Make a store speak of another folder."""
    places = [("folders", "name", "TEXT"), ("steps", "folder", "TEXT")]
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as database:
        for table, column, kind in (*places, ("steps", "target", "BLOB"), ("edits", "path", "BLOB")):
            database.execute(
                f"UPDATE {table} SET {column} = CAST(replace({column}, ?, ?) AS {kind})", [old, new]
            )


def keep(bench, target):
    target.unlink(missing_ok=True)
    move(bench.file, str(bench.folder), FOLDER)
    with contextlib.closing(sqlite3.connect(bench.file, isolation_level=None)) as database:
        database.execute("PRAGMA page_size = 512")
        database.execute("VACUUM INTO ?", [str(target)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        use(bench := Bench(Path(root)))
        bench.undo_log.snapshots.close()
        keep(bench, Path(__file__).with_name(f"format-{len(SNAPSHOT_MIGRATIONS)}.sqlite"))

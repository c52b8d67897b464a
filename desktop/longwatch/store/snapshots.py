"""The snapshots' own database: file contents, each folder as it was last seen, and what calls changed.

Large files lie in a folder beside it. One thread alone uses it.
Paths are stored as bytes, since not every name is text.
"""

import contextlib
import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from longwatch.core.limits import MIB
from longwatch.core.snapshots import Edit, Kind, Node, Stamp
from longwatch.store.database_file import DatabaseFile, damaged_copies, scrub
from longwatch.store.migrations import SNAPSHOT_MIGRATIONS
from longwatch.system.files import make_private_folder

State: TypeAlias = Literal["open", "closed", "writing", "pruned"]

_KINDS: Final = {kind.value: kind for kind in Kind}
_BATCH_BYTES: Final = 32 * MIB
_STEP: Final = "folder, chat, run, number, target, lead_chat, lead_run, lead_number, id"


class SnapshotStep(NamedTuple):
    """A call that may change files, or a rewrite that is under way."""

    folder: str
    chat: str
    run: str | None
    number: int
    """The number of the chat's last event before the step."""
    target: str | None = None
    """The one file to scan, in a call that was under way when format 1 was last written."""
    lead_chat: str | None = None
    lead_run: str | None = None
    lead_number: int | None = None
    """What a worker changes in its lead's folder is among the lead's changes too."""
    id: int = 0


class SeenPath(NamedTuple):
    """A path as the last scan saw it."""

    node: Node
    stamp: Stamp | None
    rules: str = ""
    """For a folder, the limit under which it was listed."""


def calls_folder(path: Path) -> Path:
    """Return the folder in which each watched call keeps what it has saved, while it runs."""
    return path.with_suffix("") / "calls"


def large_files_beside(call: Path) -> Path:
    """Return the store's folder of large files, given one call's folder."""
    return call.parent.with_name("files")


def damaged_store_warnings(path: Path) -> tuple[str, ...]:
    return tuple(
        "The snapshot store was damaged, so it was set aside and a new one begun. Your files are untouched, "
        f"but earlier changes can no longer be reviewed or undone. Delete {aside} to end this notice."
        for aside in damaged_copies(path)
    )


class Snapshots:
    def __init__(self, path: Path) -> None:
        self.large_files = path.with_suffix("") / "files"
        set_aside = damaged_copies(path)
        self._file = DatabaseFile(path, SNAPSHOT_MIGRATIONS, "snapshot store")
        self._connection = self._file.open()
        for damaged in {*damaged_copies(path)} - {*set_aside}:
            # The large files may be the only copies, and the new database does not name them.
            with contextlib.suppress(FileNotFoundError):
                self.large_files.rename(damaged.with_suffix(".files"))
        make_private_folder(self.large_files)
        self._connection.execute(f"PRAGMA journal_size_limit = {_BATCH_BYTES}")
        self.unsynced = 0
        self.close = self._connection.close

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._file.detecting_damage():
                self._connection.execute("BEGIN IMMEDIATE")
                self.unsynced = 0
                yield
                self._connection.commit()
        except sqlite3.OperationalError as error:
            raise self._file.error_for_failed_write(error) from error
        finally:
            self._connection.rollback()

    def save_content(self, content: bytes) -> str:
        """Store bytes and return their hash. This may commit, so call it before any other write."""
        digest = hashlib.sha256(content).hexdigest()
        if self._execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", digest, content).rowcount:
            self.unsynced += len(content)
        if self.unsynced > _BATCH_BYTES:
            self.unsynced = 0
            self._connection.executescript("BEGIN IMMEDIATE")  # A script first commits what is open.
        return digest

    def saved_bytes(self, node: Node) -> bytes | None:
        found = self._execute("SELECT bytes FROM contents WHERE hash = ?", node.content).fetchone()
        if found and hashlib.sha256(found[0]).hexdigest() != node.content:
            raise self._file.mark_damaged()
        return bytes(found[0]) if found else None

    def record_large_file(self, node: Node) -> None:
        self._execute("INSERT OR IGNORE INTO large_files VALUES (?, ?)", node.content, node.size)

    def record_large_file_sha256(self, node: Node, digest: str) -> None:
        self._execute("INSERT OR IGNORE INTO digests VALUES (?, ?)", node.content, digest)

    def digest(self, node: Node) -> str | None:
        found = self._execute("SELECT digest FROM digests WHERE name = ?", node.content).fetchone()
        return str(found[0]) if found else None

    def last_seen(self, folder: str) -> Iterator[tuple[str, SeenPath]]:
        """Yield a folder's last scan by relative path, with each path after the folder that holds it."""
        query = "SELECT path, node, stamp, rules FROM seen JOIN folders ON id = folder WHERE name = ?"
        for path, node, stamp, rules in self._execute(f"{query} ORDER BY path", folder):
            yield os.fsdecode(path), SeenPath(_decode_node(node), stamp and tuple(json.loads(stamp)), rules)

    def update_last_seen(self, folder: str, changes: Mapping[str, SeenPath | None]) -> None:
        """Update a folder's last scan. None removes a path."""
        self._execute("INSERT OR IGNORE INTO folders (name, at) VALUES (?, 0)", folder)
        [(key,)] = self._execute("SELECT id FROM folders WHERE name = ?", folder)
        self._execute("UPDATE folders SET at = ? WHERE id = ?", time.time(), key)
        gone = ((key, os.fsencode(path)) for path, seen in changes.items() if seen is None)
        self._connection.executemany("DELETE FROM seen WHERE folder = ? AND path = ?", gone)
        there = ((key, os.fsencode(path), *_encode_seen(seen)) for path, seen in changes.items() if seen)
        self._connection.executemany("REPLACE INTO seen VALUES (?, ?, ?, ?, ?)", there)

    def too_large_or_unreadable(self, folder: str) -> list[tuple[str, Kind]]:
        query = "SELECT path, json_extract(node, '$[0]') FROM seen JOIN folders ON id = folder WHERE name = ?"
        query += " AND json_extract(node, '$[0]') IN (?, ?)"
        found = self._execute(query, folder, Kind.LARGE, Kind.UNREADABLE)
        return [(os.fsdecode(path), Kind(kind)) for path, kind in found]

    def add_step(self, step: SnapshotStep, state: State) -> SnapshotStep:
        values = (*step[:4], step.target and os.fsencode(step.target), *step[5:8], None, state, time.time())
        added = self._execute(f"INSERT INTO steps ({_STEP}, state, at) VALUES (?{', ?' * 10})", *values)
        return step._replace(id=added.lastrowid or 0)

    def steps(self, state: State) -> list[SnapshotStep]:
        found = map(SnapshotStep._make, self._execute(f"SELECT {_STEP} FROM steps WHERE state = ?", state))
        return [step._replace(target=step.target and os.fsdecode(step.target)) for step in found]

    def close_step(self, step: SnapshotStep, *, shared: bool) -> bool:
        """Close a step, and say whether it changed anything. One that did not is deleted."""
        edits = self._execute("UPDATE edits SET shared = shared OR ? WHERE step = ?", shared, step.id)
        if not edits.rowcount:
            self._drop_step(step)
            return False
        self._execute("UPDATE steps SET state = 'closed' WHERE id = ?", step.id)
        return True

    def add_edits(self, step: SnapshotStep, edits: Iterable[Edit]) -> None:
        self._connection.executemany(
            "INSERT INTO edits (step, path, before, after, shared, in_place) VALUES (?, ?, ?, ?, ?, ?)",
            (
                (step.id, os.fsencode(path), _encode_node(before), _encode_node(after), shared, in_place)
                for path, before, after, shared, in_place, _, _ in edits
            ),
        )

    def edits_of(self, step: SnapshotStep) -> list[Edit]:
        return self._select_edits("step = ?", step.id)

    def edits(self, chat: str, run: str | None, since: int) -> list[Edit]:
        """Return the edits of a chat or a run since an event number, oldest first."""
        return self._select_edits(f"state IN ('open', 'closed') AND {_IN_SCOPE}", chat, run, since)

    def other_edits_of_paths(self, edits: Sequence[Edit], *, undone: bool) -> dict[str, list[Edit]]:
        """Return, by run, the other edits to the same paths that are undone, or that are not."""
        own = "SELECT value FROM json_each(?2)"
        others = (
            f"state IN ('open', 'closed') AND undone = ?1 AND edits.id NOT IN ({own})"
            f" AND path IN (SELECT path FROM edits WHERE id IN ({own}))"
        )
        values = undone, json.dumps([each.id for each in edits])
        query = f"SELECT edits.id, ifnull(run, '') FROM steps JOIN edits ON step = steps.id WHERE {others}"
        runs = dict(self._execute(query, *values))
        found: dict[str, list[Edit]] = {}
        for edit in self._select_edits(others, *values) if runs else ():
            found.setdefault(runs[edit.id], []).append(edit)
        return found

    def were_pruned(self, chat: str, run: str | None, since: int) -> bool:
        query = f"SELECT 1 FROM steps WHERE state = 'pruned' AND {_IN_SCOPE}"
        return self._execute(query, chat, run, since).fetchone() is not None

    def begin_rewrite(self, edits: Iterable[Edit], rewrite: SnapshotStep) -> None:
        """Mark edits as being undone or redone by a rewrite."""
        marks = ((rewrite.id, each.id) for each in edits)
        self._connection.executemany("UPDATE edits SET turned_by = ? WHERE id = ?", marks)

    def save_undo_write(self, chain: Sequence[Edit], write: Edit) -> None:
        """Store the write by which an undo takes back one path's chain of edits."""
        values = (
            json.dumps([(each.before, each.after) for each in chain]),
            *map(_encode_node, (write.before, write.after)),
        )
        self._execute("REPLACE INTO undo_writes VALUES (?, ?, ?, ?)", chain[0].id, *values)

    def undo_write(self, chain: Sequence[Edit]) -> Edit | None:
        """Return the write that took back exactly this chain of edits, if one did."""
        query = "SELECT before, after FROM undo_writes WHERE edit = ? AND chain = ?"
        row = self._execute(
            query, chain[0].id, json.dumps([(each.before, each.after) for each in chain])
        ).fetchone()
        before, after = (each and _decode_node(each) for each in row or (None, None))
        return row and Edit(chain[0].path, before, after, in_place=all(each.in_place for each in chain))

    def end_rewrite(self, rewrite: SnapshotStep, failed: Iterable[str]) -> None:
        """Flip the marked edits between done and undone, except those of the paths that failed."""
        unmarking = "UPDATE edits SET turned_by = NULL WHERE turned_by = ? AND path = ?"
        self._connection.executemany(unmarking, ((rewrite.id, os.fsencode(path)) for path in failed))
        flipping = "UPDATE edits SET undone = NOT undone, turned_by = NULL WHERE turned_by = ?"
        self._execute(flipping, rewrite.id)
        self._drop_step(rewrite)

    def forget_chat(self, chat: str, folders_in_use: Sequence[str]) -> None:
        """Drop a chat's changes, and the folder copies that it may have caused. A scan remakes those."""
        self._execute(_FORGET_FOLDERS, chat, json.dumps(folders_in_use))
        self._execute(_FORGET_STEPS, chat)

    def scrub(self, chat: str) -> None:
        """Remove a forgotten chat from the write-ahead log, and from the copies made before migrations."""
        scrub(self._connection)
        forgetting = [(_FORGET_FOLDERS, [chat, "[]"]), (_FORGET_STEPS, [chat])]
        self._file.change_backups([*forgetting, (_delete_unused_sql("contents", "hash"), [])])

    def forget_folder(self, folder: str) -> None:
        """Drop all that is kept about a folder. The contents go at the next sweep."""
        self._execute("DELETE FROM steps WHERE folder = ?", folder)
        self._execute("DELETE FROM edits WHERE instr(path, ?) = 1", os.fsencode(folder + os.sep))
        self._execute("DELETE FROM folders WHERE name = ?", folder)

    @property
    def size_in_bytes(self) -> int:
        [(size,)] = self._execute(
            "SELECT (page_count - freelist_count) * page_size + (SELECT total(size) FROM large_files)"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return int(size)

    def drop_superseded(self) -> None:
        """Drop the large files that a run made and then changed again. No undo goes back to those."""
        self._execute(
            "WITH versions AS (SELECT run, path, edits.id, json_extract(before, '$[2]') AS old,"
            " json_extract(after, '$[2]') AS new FROM edits JOIN steps ON step = steps.id"
            " WHERE instr(before, '@') OR instr(after, '@')),"
            " own AS (SELECT later.id, later.old FROM versions later JOIN versions earlier USING (run, path)"
            " WHERE earlier.id < later.id AND earlier.new = later.old AND earlier.old IS NOT earlier.new)"
            " DELETE FROM large_files WHERE name IN (SELECT old FROM own"
            " EXCEPT SELECT old FROM versions WHERE id NOT IN (SELECT id FROM own)"
            " EXCEPT SELECT json_extract(node, '$[2]') FROM seen)"
        )

    def drop_oldest(self, before: float, folders_in_use: Sequence[str]) -> bool:
        """Drop the oldest tenth of the calls from before that time and of the unused folders, if any."""
        oldest = self._execute(
            "SELECT at, id, TRUE FROM steps WHERE state = 'closed' AND at < ? UNION ALL"
            " SELECT at, id, FALSE FROM folders WHERE name NOT IN (SELECT value FROM json_each(?))"
            " ORDER BY 1",
            *(before, json.dumps(folders_in_use)),
        ).fetchall()
        for _, key, is_step in oldest[: len(oldest) // 10 + 1]:
            if is_step:
                self._execute("UPDATE steps SET state = 'pruned' WHERE id = ?", key)
                self._execute("DELETE FROM edits WHERE step = ?", key)
            else:
                self._execute("DELETE FROM folders WHERE id = ?", key)
        return bool(oldest)

    def drop_unreferenced_contents(self) -> None:
        for_redo = " EXCEPT SELECT json_extract(before, '$[2]') FROM undo_writes"
        for table, name in (("contents", "hash"), ("large_files", "name"), ("digests", "name")):
            self._execute(_delete_unused_sql(table, name, for_redo))

    def delete_dropped_files(self) -> None:
        """Delete the large files that were dropped, once that is committed."""
        wanted = {name for (name,) in self._execute("SELECT name FROM large_files")}
        for file in self.large_files.iterdir():
            if file.name not in wanted:
                file.unlink()

    def _drop_step(self, step: SnapshotStep) -> None:
        self._execute("DELETE FROM steps WHERE id = ?", step.id)

    def _select_edits(self, condition: str, *values: object) -> list[Edit]:
        query = (
            "SELECT path, before, after, shared, in_place, undone, edits.id"
            f" FROM steps JOIN edits ON step = steps.id WHERE {condition} ORDER BY edits.id"
        )
        edits = []
        for path, old, new, shared, linked, undone, key in self._execute(query, *values):
            before, after = old and _decode_node(old), new and _decode_node(new)
            edits.append(Edit(os.fsdecode(path), before, after, shared > 0, linked > 0, undone > 0, key))
        return edits

    def _execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)


_IN_SCOPE: Final = (
    "(chat = ?1 AND (?2 IS NULL OR run = ?2) AND number >= ?3"
    " OR lead_chat = ?1 AND (?2 IS NULL OR lead_run = ?2) AND lead_number >= ?3)"
)
_FORGET_STEPS: Final = "DELETE FROM steps WHERE chat = ?"
_FORGET_FOLDERS: Final = (
    "DELETE FROM folders WHERE name NOT IN (SELECT value FROM json_each(?2)) AND"
    " (name IN (SELECT folder FROM steps WHERE chat = ?1) OR name NOT IN (SELECT folder FROM steps))"
)


def _delete_unused_sql(table: str, name: str, more_uses: str = "") -> str:
    return (
        f"DELETE FROM {table} WHERE {name} IN (SELECT {name} FROM {table}"
        " EXCEPT SELECT json_extract(node, '$[2]') FROM seen"
        " EXCEPT SELECT json_extract(before, '$[2]') FROM edits"
        f" EXCEPT SELECT json_extract(after, '$[2]') FROM edits{more_uses})"
    )


def _encode_seen(seen: SeenPath) -> tuple[str | None, str | None, str]:
    return _encode_node(seen.node), seen.stamp and json.dumps(seen.stamp), seen.rules


def _encode_node(node: Node | None) -> str | None:
    """Write a node as JSON. No field needs escaping."""
    return node and f'["{node.kind}", {node.mode}, "{node.content}", {node.size}]'


def _decode_node(text: str) -> Node:
    """Parse a node, several times faster than a JSON parser: a command may have made 50,000 files."""
    _, kind, mode, content, size = text.split('"')
    return Node(_KINDS[kind], int(mode[2:-2]), content, int(size[2:-1]))

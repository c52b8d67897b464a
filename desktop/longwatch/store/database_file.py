"""Opening a database's file: a newer one is refused, a damaged one set aside, an older one migrated."""

import contextlib
import logging
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import ClassVar, Final

from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.core.runs import Reason

# Checking reads the whole file. A larger one is checked only after a query has met damage.
_ALWAYS_CHECKED_BYTES: Final = 8 * MIB
_SMALLEST_PAGE_BYTES: Final = 512
_STEPS_BETWEEN_LOOKS: Final = 100_000
_DAMAGE: Final = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

log = logging.getLogger(__name__)


class CannotSave(UserError):
    """A write failed, and the store is as it was before."""

    reason: ClassVar[Reason] = Reason.DISK_FULL

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"Longwatch cannot save to its disk: {cause}. All that was saved before is safe. "
            "Free some space, then go on."
        )


class Locked(CannotSave):
    """Another program holds the database's write lock."""

    reason = Reason.JOURNAL_LOCKED

    def __init__(self, name: str) -> None:
        UserError.__init__(
            self,
            f"{name} is locked by another program, such as a database browser or a backup. "
            "Nothing can be saved until that program lets go. Runs then go on by themselves.",
        )


class DatabaseFile:
    def __init__(self, path: Path, migrations: Sequence[str], what: str) -> None:
        self._migrations = migrations
        self._name = f"The {what} {path}"
        self._path = path
        self._suspicion = path.with_suffix(".suspect")

    def open(self) -> sqlite3.Connection:
        """Connect to the database. First create it, migrate it or replace a damaged one, as needed."""
        try:
            if not self._path.exists() and Path(f"{self._path}-wal").exists():
                self._path.touch()  # So a WAL with no database is set aside and reported as damage.
            if self._path.exists() and self._is_damaged():
                self._rename_as_damaged()
            if not self._path.exists():
                self._create()
            self._suspicion.unlink(missing_ok=True)
            connection = sqlite3.connect(self._path, isolation_level=None)
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
            )
            self._back_up_and_migrate(connection)
            if not self._is_disk_full():  # There, the log's space is all that is left to write to.
                scrub(connection)  # A crash may have cut a deletion short.
        except sqlite3.Error as error:
            cause = "its disk is full. Free some space, then go on" if self._is_disk_full() else error
            raise UserError(f"{self._name} cannot be opened: {cause}. Nothing in it is lost.") from error
        return connection

    def error_for_failed_write(self, error: sqlite3.OperationalError) -> CannotSave:
        return Locked(self._name) if _error_code(error) == sqlite3.SQLITE_BUSY else CannotSave(str(error))

    def change_backups(self, statements: Sequence[tuple[str, Sequence[str]]]) -> None:
        """Run statements in the copies that were made before migrations, overwriting what they delete.

        Each copy has a connection of its own, so a thread can do this.
        """
        for path in self._path.parent.glob(self._sibling_path("backup-*").name):
            try:
                with contextlib.closing(sqlite3.connect(path)) as backup, backup:
                    backup.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
                    for statement, values in statements:
                        backup.execute(statement, values)
            except sqlite3.Error as error:
                log.warning("%s could not be changed: %s", path, error)

    def damaged_journal_warnings(self) -> tuple[str, ...]:
        return tuple(
            "The journal was damaged, so it was set aside and a new one begun. "
            f"Your earlier chats are in {path}. Move or delete that file to end this notice."
            for path in damaged_copies(self._path)
        )

    def verify(self, given_up: Callable[[], bool]) -> None:
        """Check the whole file, and raise if it is damaged. A thread can do this, on its own connection."""
        try:
            with self.detecting_damage(), self._open_read_only() as connection:
                connection.set_progress_handler(given_up, _STEPS_BETWEEN_LOOKS)
                if not _passes_integrity_check(connection):
                    raise self.mark_damaged()
        except sqlite3.Error as error:
            raise UserError(f"{self._name} cannot be read: {error}.") from error

    @contextlib.contextmanager
    def detecting_damage(self) -> Iterator[None]:
        """Turn SQLite's corruption errors in the block into the error of `mark_damaged`."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            if _error_code(error) not in _DAMAGE:
                raise
            raise self.mark_damaged() from error

    def mark_damaged(self) -> UserError:
        """Have the file checked at the next start, and return the error to raise now."""
        self._suspicion.touch()
        return UserError(
            f"{self._name} is damaged. `longwatch runtime restart` sets it aside and begins a new one."
        )

    def _is_disk_full(self) -> bool:
        return shutil.disk_usage(self._path.parent).free < MIB

    def _open_read_only(self) -> contextlib.closing[sqlite3.Connection]:
        return contextlib.closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True))

    def _is_damaged(self) -> bool:
        """Check the file without writing to it. Raises UserError if a newer Longwatch wrote it."""
        size = self._path.stat().st_size
        if size < _SMALLEST_PAGE_BYTES:
            return True  # SQLite would take it for a new database, and delete its log.
        with self._open_read_only() as connection:
            try:
                version = _format_version(connection)
                if version > len(self._migrations):
                    raise UserError(f"{self._name} was written by a newer Longwatch. Update to open it.")
                check = self._suspicion.exists() or size <= _ALWAYS_CHECKED_BYTES
                return version < 1 or (check and not _passes_integrity_check(connection))
            except sqlite3.DatabaseError as error:
                if _error_code(error) not in _DAMAGE:
                    raise
                return True

    def _create(self) -> None:
        """Build the database under another name first, so that an empty file is always a damaged one."""
        draft = self._sibling_path("new")
        draft.unlink(missing_ok=True)
        draft.touch(0o600)  # SQLite gives its log the same mode.
        with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            for version in range(len(self._migrations)):
                self._apply_migration(connection, version)
            connection.execute("PRAGMA journal_mode = WAL")
        draft.rename(self._path)

    def _rename_as_damaged(self) -> None:
        aside = self._sibling_path(f"damaged-{datetime.now().astimezone():%Y%m%d-%H%M%S-%f}")
        for companion in ("-wal", "-shm", ""):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self._path}{companion}").rename(f"{aside}{companion}")

    def _back_up_and_migrate(self, connection: sqlite3.Connection) -> None:
        for version in range(_format_version(connection), len(self._migrations)):
            (copy := self._sibling_path(f"backup-{version}")).touch(0o600)
            with contextlib.closing(sqlite3.connect(copy)) as backup:
                connection.backup(backup)
            self._apply_migration(connection, version)

    def _apply_migration(self, connection: sqlite3.Connection, version: int) -> None:
        script = f"{self._migrations[version]}; PRAGMA user_version = {version + 1}"
        connection.executescript(f"BEGIN; {script}; COMMIT")

    def _sibling_path(self, label: str) -> Path:
        return self._path.with_suffix(f".{label}{self._path.suffix}")


def scrub(connection: sqlite3.Connection) -> bool:
    """Remove what was deleted from the database's files, and say whether that worked.

    `DatabaseFile.open` has SQLite overwrite deleted rows and free pages, but the write-ahead log keeps old
    copies of them until it is truncated. Another connection can prevent that, and is not waited for.
    """
    (patience,) = connection.execute("PRAGMA busy_timeout").fetchone()
    connection.execute("PRAGMA busy_timeout = 0")
    try:
        ((is_busy, *_),) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    except sqlite3.OperationalError:
        return False
    finally:
        connection.execute(f"PRAGMA busy_timeout = {patience}")
    return not is_busy


def damaged_copies(path: Path) -> list[Path]:
    """List the damaged databases that were set aside from this path, oldest first."""
    return sorted(path.parent.glob(f"{path.stem}.damaged-*{path.suffix}"))


def _format_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _passes_integrity_check(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")


def _error_code(error: sqlite3.DatabaseError) -> int:
    # Errors that Python raises itself have no code, and an extended code keeps its kind in the low byte.
    return getattr(error, "sqlite_errorcode", 0) & 0xFF

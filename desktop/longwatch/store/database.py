"""The SQLite connection, its transactions, and what happens once they are safe on disk."""

import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from pydantic import ValidationError

from longwatch.core.errors import UserError
from longwatch.core.record import Record, explain
from longwatch.rpc.notices import Notice
from longwatch.store.journal_file import JournalFile
from longwatch.store.masking import masked
from longwatch.store.migrations import MIGRATIONS

Value: TypeAlias = str | int | float | None
T = TypeVar("T", bound=Record)
Anything = TypeVar("Anything")

log = logging.getLogger(__name__)


class CannotSave(UserError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"Longwatch cannot save to its disk: {cause}. All that was saved before is safe. "
            "Free some space, then go on."
        )


@lru_cache(maxsize=64)
def _parsed(shape: type[Record], body: str) -> Record:
    """A step reads its run and its chat dozens of times, and records never change."""
    return shape.model_validate_json(body)


class Database:
    def __init__(self, path: Path, publish: Callable[[Notice], None], mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._publish = publish
        self._effects: list[Callable[[], object]] = []
        self._unreadable: set[int] = set()
        self.file = JournalFile(path, MIGRATIONS, "journal")
        self._connection = self.file.open()
        self._connection.create_function("folded", 1, str.casefold, deterministic=True)
        # By default, one byte that is not UTF-8 fails every query that meets its row.
        self._connection.text_factory = lambda content: content.decode(errors="replace")

    def masked(self, value: Anything) -> Anything:
        """What may be stored of it. Use that from then on, so that a restart changes nothing."""
        return cast(Anything, masked(value, self._mask))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's writes are synced together, or none is. It may nest, but never await."""
        if self._connection.in_transaction:
            yield
            return
        try:
            self._execute("BEGIN IMMEDIATE", ())
            yield
            self._execute("COMMIT", ())
        except sqlite3.OperationalError as error:
            raise CannotSave(str(error)) from error
        finally:
            effects, self._effects = self._effects, []
            self._connection.rollback()
        for effect in effects:
            effect()

    def after_commit(self, effect: Callable[[], object]) -> None:
        if self._connection.in_transaction:
            self._effects.append(effect)
        else:
            effect()

    def announce(self, notice: Notice) -> None:
        """Tell the clients, but only what can no longer be lost."""
        self.after_commit(lambda: self._publish(notice))

    def write(self, statement: str, *values: Value) -> None:
        with self.transaction():
            self._execute(statement, values)

    def rows(self, query: str, *values: Value) -> Iterator[Any]:
        cursor = self._execute(query, values)
        with self.file.noticing_damage():
            yield from cursor

    def _execute(self, statement: str, values: Sequence[Value]) -> sqlite3.Cursor:
        with self.file.noticing_damage():
            return self._connection.execute(statement, values)

    def value(self, query: str, *values: Value) -> Any:
        """The first column of the first row, or None."""
        return next(self.rows(query, *values), [None])[0]

    def records(self, shape: type[T], query: str, *values: Value) -> tuple[T, ...]:
        """A record that cannot be read is passed over, and stays in the database as it is."""
        found = []
        for (body,) in self.rows(query, *values):
            try:
                found.append(cast(T, _parsed(shape, body)))
            except ValidationError as error:
                if hash(body) not in self._unreadable:
                    self._unreadable.add(hash(body))
                    log.warning("A stored %s cannot be read: %s", shape.__name__, explain(error))
        return tuple(found)

    def record(self, shape: type[T], query: str, *values: Value) -> T | None:
        """The first that can be read."""
        return next(iter(self.records(shape, query, *values)), None)

    def empty_log(self) -> None:
        """The write-ahead log holds old copies of pages, with what was deleted from them."""
        with suppress(sqlite3.OperationalError):  # Later commits overwrite them in any case.
            patience = self.value("PRAGMA busy_timeout")
            self._connection.execute("PRAGMA busy_timeout = 0")  # A reader must not hold the runtime up.
            try:
                self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            finally:
                self._connection.execute(f"PRAGMA busy_timeout = {patience}")

    def close(self) -> None:
        self._connection.close()

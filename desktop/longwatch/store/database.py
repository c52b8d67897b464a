"""The SQLite connection, its transactions, and what happens once they are safe on disk."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import lru_cache
from pathlib import Path
from typing import Any, Final, TypeAlias, TypeVar, cast

from pydantic import ValidationError

from longwatch.core.listeners import call_each
from longwatch.core.record import Record, explain
from longwatch.rpc.notices import Notice
from longwatch.store.database_file import CannotSave as CannotSave
from longwatch.store.database_file import DatabaseFile, Locked, scrub
from longwatch.store.migrations import MIGRATIONS

# A stand-in key can be a plain word, as `lm-studio` is. Hiding it in these fields would break the record.
_READ_BY_PROGRAMS: Final = frozenset(
    """
    access activity author binds call chat crew cut folder hash id key kind model name needs opaque outcome
    parent reason rejected role run seen state status tools type verdict verifies worker zone
    """.split()  # noqa: SIM905 - a list of strings would take a screen
)

Value: TypeAlias = str | int | float | None
T = TypeVar("T", bound=Record)
Anything = TypeVar("Anything")

log = logging.getLogger(__name__)

_BUSY_MILLISECONDS: Final = 100
"""Enough for another program's ordinary commit. SQLite's wait holds up the event loop."""
_POLL_SECONDS: Final = 0.05
_SCRUB_SECONDS: Final = 1.0


@lru_cache(maxsize=64)
def _parse_cached(shape: type[Record], body: str) -> Record:
    """Parse a record, with a cache: a step reads its run and chat dozens of times."""
    return shape.model_validate_json(body)


class Database:
    def __init__(self, path: Path, publish: Callable[[Notice], None], mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._publish = publish
        self._effects: list[Callable[[], object]] = []
        self._unreadable: set[int] = set()
        self.file = DatabaseFile(path, MIGRATIONS, "journal")
        self._connection = self.file.open()
        self._is_locked = False
        self._set_busy_timeout(_BUSY_MILLISECONDS)
        self._waiters = asyncio.Lock()
        self._background: set[asyncio.Task[None]] = set()
        self._is_scrubbing = False
        self._connection.create_function("folded", 1, str.casefold, deterministic=True)
        # By default, one byte that is not UTF-8 fails every query that meets its row.
        self._connection.text_factory = lambda content: content.decode(errors="replace")

    def masked(self, value: Anything) -> Anything:
        """Return a value with keys masked. Use that from then on, so that a restart changes nothing."""
        return cast(Anything, masked(value, self._mask))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all of the block's writes together, or none. The block may nest, but never await."""
        if self._connection.in_transaction:
            yield
            return
        try:
            self._begin()
            yield
            self._execute("COMMIT", ())
        except sqlite3.OperationalError as error:
            raise self.file.error_for_failed_write(error) from error
        finally:
            effects, self._effects = self._effects, []
            self._connection.rollback()
        call_each(effects)

    def _begin(self) -> None:
        """Begin a transaction. A lock is waited for once, and while it lasts, further writes fail at once."""
        was_locked, self._is_locked = self._is_locked, True
        try:
            self._execute("BEGIN IMMEDIATE", ())
            self._is_locked = False
        finally:
            if self._is_locked != was_locked:
                self._set_busy_timeout(0 if self._is_locked else _BUSY_MILLISECONDS)

    def _set_busy_timeout(self, milliseconds: int) -> None:
        self._connection.execute(f"PRAGMA busy_timeout = {milliseconds}")

    def lock_error(self) -> Locked | None:
        """Return the error that another program's lock would give a write now, if any."""
        try:
            with self.transaction():
                return None
        except CannotSave as error:
            return error if isinstance(error, Locked) else None

    async def wait_until_unlocked(self) -> None:
        """Wait until no other program holds the write lock. Waiters resume first come, first served."""
        async with self._waiters:
            while self.lock_error():
                await asyncio.sleep(_POLL_SECONDS)

    def has_lock_waiters(self) -> bool:
        """Whether any task is waiting for another program to release the write lock."""
        return self._waiters.locked()

    def call_when_unlocked(self, effect: Callable[[], object]) -> None:

        async def wait() -> None:
            await self.wait_until_unlocked()
            effect()

        self._in_background(wait())

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        self._background.add(task := asyncio.create_task(work))
        task.add_done_callback(self._background.discard)

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Call `effect` once the open transaction has committed, or now if none is open."""
        if self._connection.in_transaction:
            self._effects.append(effect)
        else:
            effect()

    def announce(self, notice: Notice) -> None:
        """Publish a notice to the clients after the commit, when its news can no longer be lost."""
        self.after_commit(lambda: self._publish(notice))

    def write(self, statement: str, *values: Value) -> None:
        with self.transaction():
            self._execute(statement, values)

    def rows(self, query: str, *values: Value) -> Iterator[Any]:
        cursor = self._execute(query, values)
        with self.file.detecting_damage():
            yield from cursor

    def _execute(self, statement: str, values: Sequence[Value]) -> sqlite3.Cursor:
        with self.file.detecting_damage():
            return self._connection.execute(statement, values)

    def value(self, query: str, *values: Value) -> Any:
        """Return the first column of a query's first row, or None."""
        return next(self.rows(query, *values), [None])[0]

    def column(self, query: str, *values: Value) -> list[Any]:
        """Return the first column of all of a query's rows."""
        return [row[0] for row in self.rows(query, *values)]

    def records(self, shape: type[T], query: str, *values: Value) -> tuple[T, ...]:
        """Parse each row's JSON as a record. An unreadable one is skipped, and stays in the database."""
        found = []
        for (body,) in self.rows(query, *values):
            try:
                found.append(cast(T, _parse_cached(shape, body)))
            except ValidationError as error:
                if hash(body) not in self._unreadable:
                    self._unreadable.add(hash(body))
                    log.warning("A stored %s cannot be read: %s", shape.__name__, explain(error))
        return tuple(found)

    def record(self, shape: type[T], query: str, *values: Value) -> T | None:
        """Return a query's first readable record, or None."""
        return next(iter(self.records(shape, query, *values)), None)

    def scrub(self) -> None:
        """Remove what was deleted from the files: now, or as soon as no other program is reading them."""

        async def keep_trying() -> None:
            while not scrub(self._connection):
                await asyncio.sleep(_SCRUB_SECONDS)
            self._is_scrubbing = False

        if not (scrub(self._connection) or self._is_scrubbing):
            self._is_scrubbing = True
            self._in_background(keep_trying())

    def close(self) -> None:
        for task in self._background:
            task.cancel()
        self._connection.close()


class Table:
    """A part of the store that needs nothing but the database."""

    def __init__(self, database: Database) -> None:
        self._database = database


def masked(value: Any, mask: Callable[[str], str]) -> Any:
    """Mask the keys in every text of a record or a piece of JSON."""
    match value:
        case str() if not isinstance(value, Enum):
            return mask(value)
        case Record():
            fields = [name for name, each in vars(value).items() if each and name not in _READ_BY_PROGRAMS]
            return value.model_copy(update={name: masked(getattr(value, name), mask) for name in fields})
        case dict():
            return {name: masked(each, mask) for name, each in value.items()}
        case tuple() | list():
            return type(value)(masked(each, mask) for each in value)
        case _:
            return value

"""Each chat's append-only list of events."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Final

from pydantic import ConfigDict, TypeAdapter, ValidationError

from longwatch.core.events import Entry, Event, Note
from longwatch.core.limits import PAGE_BYTES
from longwatch.core.messages import Attachment, UserMessage
from longwatch.core.search import said
from longwatch.rpc.notices import EventNotice
from longwatch.store.database import Database
from longwatch.store.search import Index

_EVENT: Final[TypeAdapter[Event]] = TypeAdapter(Event, config=ConfigDict(defer_build=True))
_SELECT: Final = "SELECT number, at, run, body FROM events WHERE chat = ?"
_DAMAGED: Final = "What was stored here is damaged and cannot be read."


class Journal:
    def __init__(self, database: Database, index: Index) -> None:
        self._database = database
        self.wait_until_unlocked = database.wait_until_unlocked
        self.has_lock_waiters = database.has_lock_waiters
        self._index = index

    def append(self, chat: str, run: str | None, event: Event) -> Entry:
        event = self._database.masked(event)
        entry = Entry(chat=chat, number=self.last_number(chat) + 1, at=time.time(), run=run, event=event)
        with self._database.transaction():
            self._database.write(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
                *(chat, entry.number, entry.at, run, event.type, event.model_dump_json()),
            )
            self._index.add(chat, entry.number, said(event))
        self._database.announce(EventNotice(entry=entry))
        return entry

    def last_number(self, chat: str) -> int:
        return self._database.value("SELECT max(number) FROM events WHERE chat = ?", chat) or 0

    def after(self, chat: str, number: int, limit: int = -1) -> list[Entry]:
        query = f"{_SELECT} AND number > ? ORDER BY number LIMIT ?"
        return list(_entries(chat, self._database.rows(query, chat, number, limit)))

    def said_in(self, numbers: Mapping[str, Sequence[int]]) -> Iterator[tuple[str, int, str, bool]]:
        """The chat, number and text of those messages, in the order given, and whether it is Markdown."""
        query = (
            "SELECT chat, number, body FROM json_each(?) AS chats"
            " CROSS JOIN json_each(chats.value) AS numbers"
            " CROSS JOIN events ON chat = chats.key AND number = numbers.value"
        )
        for chat, number, body in self._database.rows(query, json.dumps(numbers)):
            try:
                event = _EVENT.validate_json(body)
            except ValidationError:
                yield chat, number, _DAMAGED, False
            else:
                yield chat, number, said(event), not isinstance(event, UserMessage) or bool(event.sender)

    def of_run(self, chat: str, run: str) -> Iterator[Entry]:
        return _entries(chat, self._database.rows(f"{_SELECT} AND run = ? ORDER BY number", chat, run))

    def attachments_in(self, chat: str) -> Iterator[Attachment]:
        rows = self._database.rows(
            f"{_SELECT} AND type = 'user' AND instr(body, '\"attachments\":[{{')", chat
        )
        for entry in _entries(chat, rows):
            if isinstance(entry.event, UserMessage):
                yield from entry.event.attachments

    def is_whole(self, chat: str, run: str) -> bool:
        """Whether all of the run's events can be read."""
        return all(entry.run == run for entry in self.of_run(chat, run))

    def page(self, chat: str, before: int | None, limit: int) -> list[Entry]:
        """About `limit` entries, fewer if they are large, from the start of a step."""
        before = self.last_number(chat) + 1 if before is None else before
        entries: list[Entry] = []
        size = 0
        for row in self._database.rows(f"{_SELECT} AND number < ? ORDER BY number DESC", chat, before):
            entries.extend(_entries(chat, [row]))
            size += len(row[-1])
            if (len(entries) >= limit or size >= PAGE_BYTES) and entries[-1].event.type in ("user", "reply"):
                break
        return entries[::-1]

    def copy(self, source: str, target: str, before: int) -> None:
        """Begin an empty chat with the start of another. The runs stay with the source."""
        with self._database.transaction():
            self._database.write(
                "INSERT INTO events SELECT ?, number, at, run, type, body FROM events"
                " WHERE chat = ? AND number < ?",
                *(target, source, before),
            )
            self._index.copy(source, target, before)


def _entries(chat: str, rows: Iterable[tuple[int, float, str | None, str]]) -> Iterator[Entry]:
    for number, at, run, body in rows:
        try:
            entry = Entry(chat=chat, number=number, at=at, run=run, event=_EVENT.validate_json(body))
        except ValidationError:
            entry = Entry(
                chat=chat, number=number, at=0, run=None, event=Note(text=_DAMAGED, level="warning")
            )
        yield entry

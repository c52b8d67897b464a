"""Each chat's append-only list of events, and the drafts of replies that are still streaming."""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Final

from pydantic import ConfigDict, TypeAdapter, ValidationError

from longwatch.core.errors import UserError
from longwatch.core.events import Entry, Event, Note
from longwatch.core.limits import DRAFT_SAVE_SECONDS, PAGE_BYTES
from longwatch.core.messages import Attachment, Delta, Reply, ToolCall, UserMessage
from longwatch.core.search import searchable_text
from longwatch.rpc.notices import DeltaNotice, EventNotice
from longwatch.store.database import Database
from longwatch.store.search_index import SearchIndex

_EVENT: Final[TypeAdapter[Event]] = TypeAdapter(Event, config=ConfigDict(defer_build=True))
_SELECT: Final = "SELECT number, at, run, body FROM events WHERE chat = ?"
_DAMAGED: Final = "What was stored here is damaged and cannot be read."


class Journal:
    def __init__(
        self, database: Database, index: SearchIndex, with_display: Callable[[ToolCall], ToolCall]
    ) -> None:
        self._database = database
        self.wait_until_unlocked = database.wait_until_unlocked
        self.has_lock_waiters = database.has_lock_waiters
        self._index = index
        self._with_display = with_display

    def append(self, chat: str, run: str | None, event: Event) -> Entry:
        """Store an event with its keys masked, index it for search, and announce it."""
        event = self._database.masked(event)
        number = self.last_number(chat) + 1
        entry = Entry(chat=chat, number=number, at=time.time(), run=run, event=self._with_displays(event))
        with self._database.transaction():
            self._database.write(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)",
                *(chat, number, entry.at, run, event.type, event.model_dump_json()),
            )
            self._index.add(chat, number, searchable_text(event))
        self._database.announce(EventNotice(entry=entry))
        return entry

    def last_number(self, chat: str) -> int:
        return self._database.value("SELECT max(number) FROM events WHERE chat = ?", chat) or 0

    def after(self, chat: str, number: int, limit: int = -1) -> list[Entry]:
        """Return a chat's entries after an event number, oldest first."""
        query = f"{_SELECT} AND number > ? ORDER BY number LIMIT ?"
        return list(self._parse_entries(chat, self._database.rows(query, chat, number, limit)))

    def searchable_texts(self, numbers: Mapping[str, Sequence[int]]) -> Iterator[tuple[str, int, str, bool]]:
        """Yield each message's chat, number and text, and whether it is Markdown, in the order given."""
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
                is_markdown = not isinstance(event, UserMessage) or bool(event.sender)
                yield chat, number, searchable_text(event), is_markdown

    def of_run(self, chat: str, run: str) -> Iterator[Entry]:
        return self._parse_entries(
            chat, self._database.rows(f"{_SELECT} AND run = ? ORDER BY number", chat, run)
        )

    def attachments_in(self, chat: str) -> Iterator[Attachment]:
        query = f"{_SELECT} AND type = 'user' AND instr(body, '\"attachments\":[{{')"
        for entry in self._parse_entries(chat, self._database.rows(query, chat)):
            if isinstance(entry.event, UserMessage):
                yield from entry.event.attachments

    def can_read_all_events_of(self, chat: str, run: str) -> bool:
        return all(entry.run == run for entry in self.of_run(chat, run))

    def page(self, chat: str, before: int | None, limit: int) -> list[Entry]:
        """Return about `limit` entries before a number, fewer if large, starting at a message or reply."""
        before = self.last_number(chat) + 1 if before is None else before
        entries: list[Entry] = []
        size = 0
        for row in self._database.rows(f"{_SELECT} AND number < ? ORDER BY number DESC", chat, before):
            entries.extend(self._parse_entries(chat, [row]))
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

    def _parse_entries(
        self, chat: str, rows: Iterable[tuple[int, float, str | None, str]]
    ) -> Iterator[Entry]:
        """Turn rows into entries. A damaged row becomes a warning note."""
        for number, at, run, body in rows:
            try:
                event = self._with_displays(_EVENT.validate_json(body))
                entry = Entry(chat=chat, number=number, at=at, run=run, event=event)
            except ValidationError:
                note = Note(text=_DAMAGED, level="warning")
                entry = Entry(chat=chat, number=number, at=0, run=None, event=note)
            yield entry

    def _with_displays(self, event: Event) -> Event:
        return event.map_calls(self._with_display) if isinstance(event, Reply) else event


class ReplyDrafts:
    """Replies that are still streaming. Clients get each piece at once; the disk gets batches."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unsaved: dict[str, list[Delta]] = {}
        self._timer: asyncio.TimerHandle | None = None

    def add(self, chat: str, delta: Delta) -> None:
        self._unsaved.setdefault(chat, []).append(delta)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(DRAFT_SAVE_SECONDS, self._save_batch)
        self._database.announce(DeltaNotice(chat=chat, delta=delta))

    def saved_and_unsaved_deltas(self, chat: str) -> list[Delta]:
        query = "SELECT body FROM drafts WHERE chat = ? ORDER BY position"
        return _merge_deltas([*self._database.records(Delta, query, chat), *self._unsaved.get(chat, ())])

    def clear(self, chat: str) -> None:
        self._database.write("DELETE FROM drafts WHERE chat = ?", chat)
        self._database.after_commit(lambda: self._unsaved.pop(chat, None))

    def _save_batch(self) -> None:
        self._timer = None
        if not self._unsaved:
            return
        # A disk that fails here will fail the reply too, and that is where the user is told.
        with contextlib.suppress(UserError), self._database.transaction():
            for chat, deltas in self._unsaved.items():
                for delta in _merge_deltas(deltas):
                    body = self._database.masked(delta).model_dump_json()
                    self._database.write("INSERT INTO drafts (chat, body) VALUES (?, ?)", chat, body)
            self._database.after_commit(self._unsaved.clear)


def _merge_deltas(deltas: Iterable[Delta]) -> list[Delta]:
    runs = groupby(deltas, lambda delta: delta.kind)
    return [Delta(kind=kind, text="".join(delta.text for delta in run)) for kind, run in runs]

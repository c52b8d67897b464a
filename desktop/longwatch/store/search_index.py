"""The full-text index of all titles and messages. It changes in the transaction that changes them."""

from collections.abc import Sequence
from typing import Final

from longwatch.core.search import index_words
from longwatch.store.database import Table

TITLE: Final = 0
"""The number under which a chat's title is kept. Those of events start at 1."""
PURGE: Final = "INSERT INTO search (search) VALUES ('optimize')"
"""Removes deleted words from the file, where FTS5 keeps them until it merges its segments."""


class SearchIndex(Table):
    """The FTS5 index. `core.search` splits the words, as SQLite finds no short Chinese or Japanese one."""

    def add(self, chat: str, number: int, text: str) -> None:
        if spelt := index_words(text):
            self._database.write("INSERT INTO indexed (chat, number) VALUES (?, ?)", chat, number)
            self._database.write("INSERT INTO search (rowid, words) VALUES (last_insert_rowid(), ?)", spelt)

    def set_title(self, chat: str, title: str) -> None:
        row = "SELECT id FROM indexed WHERE (chat, number) = (?, ?)"
        stored = self._database.value(f"SELECT words FROM search WHERE rowid = ({row})", chat, TITLE)
        if stored != index_words(title):
            self._database.write("DELETE FROM indexed WHERE chat = ? AND number = ?", chat, TITLE)
            self.add(chat, TITLE, title)

    def copy(self, source: str, target: str, before: int) -> None:
        self._database.write(
            "INSERT INTO indexed (chat, number) SELECT ?, number FROM indexed"
            " WHERE chat = ? AND number > ? AND number < ? ORDER BY number",
            *(target, source, TITLE, before),
        )
        self._database.write(
            "INSERT INTO search (rowid, words) SELECT new.id, words FROM indexed AS new"
            " CROSS JOIN indexed AS old ON old.chat = ? AND old.number = new.number"
            " CROSS JOIN search ON search.rowid = old.id WHERE new.chat = ? AND new.number > ?",
            *(source, target, TITLE),
        )

    def find(self, phrases: Sequence[str], *, chats: int, each: int) -> dict[str, list[int]]:
        """Find the messages with all phrases, as numbers by chat, newest first. The last is a prefix."""
        # A phrase has no quotation mark in it, so nothing that was typed is read as syntax.
        match = " ".join(f'"{phrase}"' for phrase in phrases) + "*"
        query = (
            "SELECT chat, number FROM search CROSS JOIN indexed ON id = search.rowid"
            " WHERE search MATCH ? ORDER BY search.rowid DESC"
        )
        found: dict[str, list[int]] = {}
        for chat, number in self._database.rows(query, match):
            if chat not in found and len(found) == chats:
                break
            numbers = found.setdefault(chat, [])
            if number != TITLE and len(numbers) < each:
                numbers.append(number)
        return found

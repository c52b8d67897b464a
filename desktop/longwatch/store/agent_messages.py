"""The messages ("letters") that a crew's agents send each other. Each waits until its chat takes it."""

from collections.abc import Iterable

from longwatch.core.crews import Letter
from longwatch.rpc.notices import LetterNotice
from longwatch.store.database import Table


class AgentMessageTable(Table):
    def post(self, letter: Letter) -> None:
        letter = self._database.masked(letter)
        self._database.write(
            "INSERT INTO letters (key, chat, crew, kind, body) VALUES (?, ?, ?, ?, ?)",
            *(letter.key, letter.chat, letter.crew, letter.sender.kind, letter.model_dump_json()),
        )
        self._database.announce(LetterNotice(letter=letter))

    def with_key(self, key: str) -> tuple[Letter, ...]:
        return self._select("key = ?", key)

    def waiting_for(self, chat: str) -> tuple[Letter, ...]:
        return self._select("chat = ? AND taken_by IS NULL", chat)

    def take(self, letters: Iterable[Letter], by: str) -> None:
        """Mark letters as delivered to `by`: a run, or a call that may need them again after a crash."""
        for letter in letters:
            self._database.write(
                "UPDATE letters SET taken_by = ? WHERE key = ? AND chat = ?", by, letter.key, letter.chat
            )

    def taken_by(self, chat: str, by: str) -> tuple[Letter, ...]:
        return self._select("chat = ? AND taken_by = ?", chat, by)

    def messages_of(self, crew: str) -> tuple[Letter, ...]:
        """Return a crew's `irc` messages, with one copy of each."""
        return self._select("crew = ? AND kind = 'message' GROUP BY key", crew)

    def _select(self, clause: str, *values: str) -> tuple[Letter, ...]:
        query = f"SELECT body FROM letters WHERE {clause} ORDER BY position"
        return self._database.records(Letter, query, *values)

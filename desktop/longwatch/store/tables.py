"""The tables of chats, prompts, schedules, spending, terminal output and the values that plugins store."""

import json
from collections.abc import Iterable
from datetime import date, datetime, timedelta

from longwatch.core.chats import Chat
from longwatch.core.errors import UserError
from longwatch.core.events import PromptChanged
from longwatch.core.prompts import Prompt
from longwatch.core.schedules import Schedule
from longwatch.core.terminals import Sheet
from longwatch.core.usage import Spending, Spent, Usage
from longwatch.rpc.notices import ChatDeleted, ChatNotice, PromptNotice, SchedulesNotice, UsageNotice
from longwatch.store.database import Database, Table
from longwatch.store.journal import Journal
from longwatch.store.search_index import PURGE, SearchIndex


class ChatTable:
    def __init__(self, database: Database, index: SearchIndex) -> None:
        self._database = database
        self._index = index

    def get(self, chat: str) -> Chat:
        if found := self._database.record(Chat, "SELECT body FROM chats WHERE id = ?", chat):
            return found
        raise UserError(f"There is no chat {chat}. `longwatch chats` lists them.")

    def get_many(self, chats: Iterable[str]) -> tuple[Chat, ...]:
        """Return those of these chats that exist, in the order given."""
        query = "SELECT body FROM json_each(?) CROSS JOIN chats ON chats.id = value"
        return self._database.records(Chat, query, json.dumps([*chats]))

    def all(self) -> tuple[Chat, ...]:
        return self._database.records(Chat, "SELECT body FROM chats ORDER BY updated_at DESC")

    def lead_of(self, chat: str) -> Chat:
        """Return the user's chat that a worker's belongs to, or else the chat itself."""
        found = self.get(chat)
        return self.get(found.worker.lead) if found.worker else found

    def crew_of(self, lead: str) -> tuple[Chat, ...]:
        """Return the workers of a user's chat at any depth, oldest first."""
        return self._database.records(Chat, "SELECT body FROM chats WHERE lead = ? ORDER BY rowid", lead)

    def workers_of(self, parent: str) -> tuple[Chat, ...]:
        query = "SELECT body FROM chats WHERE lead = (SELECT ifnull(lead, id) FROM chats WHERE id = ?)"
        crew = self._database.records(Chat, f"{query} ORDER BY rowid", parent)
        return tuple(chat for chat in crew if chat.worker and chat.worker.parent == parent)

    def in_worktrees(self) -> tuple[Chat, ...]:
        return self._database.records(Chat, """SELECT body FROM chats WHERE instr(body, '"worktree":{')""")

    def put(self, chat: Chat) -> Chat:
        chat = self._database.masked(chat)
        lead = chat.worker.lead if chat.worker else None
        with self._database.transaction():
            self._database.write(
                "INSERT INTO chats VALUES (?, ?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET updated_at = excluded.updated_at, body = excluded.body",
                *(chat.id, chat.updated_at, lead, chat.model_dump_json()),
            )
            self._index.set_title(chat.id, chat.title)
        self._database.announce(ChatNotice(chat=chat))
        return chat

    def ensure_row(self, chat: str) -> None:
        """Insert an unreadable placeholder for a chat whose row was lost, since events need the row."""
        self._database.write("INSERT OR IGNORE INTO chats VALUES (?, 0, NULL, '')", chat)

    def delete(self, chat: str) -> None:
        with self._database.transaction():
            self._database.write("DELETE FROM chats WHERE id = ?", chat)
            self._database.write(PURGE)
        self._database.after_commit(self._database.scrub)
        self._database.announce(ChatDeleted(chat=chat))

    def delete_from_backups(self, chats: Iterable[str]) -> None:
        """Delete chats from the journal's copies in older formats. Call it on a thread."""
        statements = (
            "DELETE FROM chats WHERE id = ?",
            "DELETE FROM receipts WHERE instr(result, json_quote(?))",
            "DELETE FROM restarts WHERE instr(body, json_quote(?))",
        )
        deletions = [(statement, [chat]) for chat in chats for statement in statements]
        self._database.file.change_backups([*deletions, (PURGE, [])])


class PromptTable:
    """The inbox's prompts. Each change is saved together with the event that records it."""

    def __init__(self, database: Database, journal: Journal) -> None:
        self._database = database
        self._journal = journal

    def get(self, prompt: str) -> Prompt:
        if found := self.find(prompt):
            return found
        raise UserError(f"There is no prompt {prompt}. `longwatch inbox` lists the open ones.")

    def find(self, prompt: str) -> Prompt | None:
        return self._database.record(Prompt, "SELECT body FROM prompts WHERE id = ?", prompt)

    def open(self) -> tuple[Prompt, ...]:
        """Return the open prompts, oldest first."""
        return self._database.records(Prompt, "SELECT body FROM prompts WHERE open ORDER BY position")

    def open_for(self, run: str) -> tuple[Prompt, ...]:
        return tuple(prompt for prompt in self.open() if prompt.run == run)

    def of_call(self, chat: str, call: str) -> tuple[Prompt, ...]:
        query = "SELECT body FROM prompts WHERE chat = ? AND call = ?"
        return self._database.records(Prompt, query, chat, call)

    def close_unreadable(self) -> None:
        """Close unreadable prompts, which nobody could answer. A run that needs one asks again."""
        readable = {prompt.id for prompt in self.open()}
        for prompt in self._database.column("SELECT id FROM prompts WHERE open"):
            if prompt not in readable:
                self._database.write("UPDATE prompts SET open = FALSE WHERE id = ?", prompt)

    def expire_unowned(self) -> None:
        """Expire the prompts asked outside a run, whose asker a restart ended. The next restart deletes them.

        A sandbox's restart needs no asker to be carried out, nor does the end of a worktree.
        """
        self._database.write("DELETE FROM prompts WHERE chat IS NULL AND NOT open")
        for prompt in self.open():
            if prompt.run is None and not (prompt.wish or prompt.about_worktree):
                self.put(prompt.but(state="expired"))

    def put(self, prompt: Prompt) -> Prompt:
        """Save a prompt, announce it, and journal the change in its chat."""
        prompt = self._database.masked(prompt)
        with self._database.transaction():
            self._database.write(
                "INSERT INTO prompts (id, chat, call, open, body) VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET open = excluded.open, body = excluded.body",
                *(prompt.id, prompt.chat, prompt.call, prompt.state == "open", prompt.model_dump_json()),
            )
            # First, so that a client can act on the prompt by the time that its chat shows the card.
            self._database.announce(PromptNotice(prompt=prompt))
            if prompt.chat:
                self._journal.append(prompt.chat, prompt.run, PromptChanged(prompt=prompt))
        return prompt


class ScheduleTable(Table):
    def get(self, schedule: str) -> Schedule:
        if found := self._database.record(Schedule, "SELECT body FROM schedules WHERE id = ?", schedule):
            return found
        raise UserError(f"There is no schedule {schedule}. `longwatch schedules` lists them.")

    def all(self) -> tuple[Schedule, ...]:
        return self._database.records(Schedule, "SELECT body FROM schedules ORDER BY position")

    def put(self, schedule: Schedule) -> Schedule:
        schedule = self._database.masked(schedule)
        self._database.write(
            "INSERT INTO schedules (id, body) VALUES (?, ?)"
            " ON CONFLICT (id) DO UPDATE SET body = excluded.body",
            *(schedule.id, schedule.model_dump_json()),
        )
        self._database.announce(SchedulesNotice(schedules=self.all()))
        return schedule

    def delete(self, schedule: str) -> None:
        self._database.write("DELETE FROM schedules WHERE id = ?", schedule)
        self._database.announce(SchedulesNotice(schedules=self.all()))


class SpendingTable(Table):
    """Usage by day and model. Deleting a chat does not take back what it cost."""

    def add(self, model: str, usage: Usage) -> None:
        day = _today().isoformat()
        query = "SELECT body FROM spending WHERE day = ? AND model = ?"
        total = sum(self._database.records(Usage, query, day, model), usage)
        self._database.write("REPLACE INTO spending VALUES (?, ?, ?)", day, model, total.model_dump_json())
        self._database.announce(UsageNotice(today=self.today()))

    def today(self) -> Usage:
        return sum((each.usage for each in self.of_last_days(1).spent), Usage())

    def of_last_days(self, days: int) -> Spending:
        last = _today()
        first = last - timedelta(days - 1)
        query = (
            "SELECT json_object('day', day, 'model', model, 'usage', json(body)) FROM spending"
            " WHERE day BETWEEN ? AND ? AND json_valid(body) ORDER BY day, model"
        )
        spent = self._database.records(Spent, query, first.isoformat(), last.isoformat())
        return Spending(first=first, last=last, spent=spent)


def _today() -> date:
    return datetime.now().astimezone().date()


class TerminalOutputTable(Table):
    """What is kept of each terminal's output. It is deleted with its run."""

    def get(self, run: str) -> Sheet:
        return self._database.record(Sheet, "SELECT body FROM sheets WHERE run = ?", run) or Sheet()

    def put(self, run: str, sheet: Sheet) -> None:
        body = sheet.masked(self._database.masked).model_dump_json()
        self._database.write("INSERT OR REPLACE INTO sheets VALUES (?, ?)", run, body)


class PluginValueTable(Table):
    """What plugins store, as JSON by key."""

    def get(self, plugin: str, key: str) -> str | None:
        query = "SELECT value FROM plugin_values WHERE plugin = ? AND key = ?"
        value: str | None = self._database.value(query, plugin, key)
        return value

    def put(self, plugin: str, key: str, value: str | None) -> None:
        if value is None:
            self._database.write("DELETE FROM plugin_values WHERE plugin = ? AND key = ?", plugin, key)
        else:
            self._database.write("REPLACE INTO plugin_values VALUES (?, ?, ?)", plugin, key, value)

    def keys(self, plugin: str) -> list[str]:
        return self._database.column("SELECT key FROM plugin_values WHERE plugin = ? ORDER BY key", plugin)

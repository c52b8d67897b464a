"""The parts of the store, on one database."""

import time
from collections.abc import Callable
from pathlib import Path

from longwatch.core.messages import ToolCall
from longwatch.rpc.notices import Notice
from longwatch.store import tables
from longwatch.store.agent_messages import AgentMessageTable
from longwatch.store.blobs import Blobs, StagedAttachments
from longwatch.store.database import Database
from longwatch.store.journal import Journal, ReplyDrafts
from longwatch.store.receipts import Receipts
from longwatch.store.runs import RunTable
from longwatch.store.sandboxes import SandboxTable
from longwatch.store.search_index import SearchIndex


class Store:
    def __init__(
        self,
        folder: Path,
        publish: Callable[[Notice], None],
        mask: Callable[[str], str],
        with_display: Callable[[ToolCall], ToolCall] = lambda call: call,
    ) -> None:
        self._database = database = Database(folder / "journal.sqlite", publish, mask)
        self.transaction = database.transaction
        self.after_commit = database.after_commit
        self.masked = database.masked
        self.close = database.close
        self.alerts = database.file.damaged_journal_warnings
        self.verify = database.file.verify
        self.index = SearchIndex(database)
        self.journal = Journal(database, self.index, with_display)
        self.drafts = ReplyDrafts(database)
        self.chats = tables.ChatTable(database, self.index)
        self.runs = RunTable(database, self.journal)
        self.letters = AgentMessageTable(database)
        self.sheets = tables.TerminalOutputTable(database)
        self.prompts = tables.PromptTable(database, self.journal)
        self.blobs = Blobs(database, folder / "blobs")
        self.staged = StagedAttachments(database, self.blobs)
        self.schedules = tables.ScheduleTable(database)
        self.sandboxes = SandboxTable(database)
        self.spending = tables.SpendingTable(database)
        self.plugin_values = tables.PluginValueTable(database)
        self.receipts = Receipts(database)

    def save_heartbeat(self) -> None:
        self._database.write("UPDATE heartbeat SET at = ?", time.time())

    def last_heartbeat(self) -> float:
        return float(self._database.value("SELECT CAST(at AS REAL) FROM heartbeat") or 0)

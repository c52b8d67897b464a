"""The parts of the store, on one database."""

import time
from collections.abc import Callable
from pathlib import Path

from longwatch.rpc.notices import Notice
from longwatch.store.blobs import Blobs
from longwatch.store.database import Database
from longwatch.store.drafts import Drafts
from longwatch.store.journal import Journal
from longwatch.store.letters import Letters
from longwatch.store.plugin_values import PluginValues
from longwatch.store.receipts import Receipts
from longwatch.store.runs import Runs
from longwatch.store.sandboxes import SandboxRecords
from longwatch.store.search import Index
from longwatch.store.sheets import Sheets
from longwatch.store.staged import Staged
from longwatch.store.tables import Chats, Prompts, Schedules, SpendingRecords


class Store:
    def __init__(self, folder: Path, publish: Callable[[Notice], None], mask: Callable[[str], str]) -> None:
        self._database = database = Database(folder / "journal.sqlite", publish, mask)
        self.transaction = database.transaction
        self.after_commit = database.after_commit
        self.masked = database.masked
        self.close = database.close
        self.alerts = database.file.alerts
        self.verify = database.file.verify
        self.index = Index(database)
        self.journal = Journal(database, self.index)
        self.drafts = Drafts(database)
        self.chats = Chats(database, self.index)
        self.runs = Runs(database, self.journal)
        self.letters = Letters(database)
        self.sheets = Sheets(database, mask)
        self.prompts = Prompts(database, self.journal)
        self.blobs = Blobs(database, folder / "blobs")
        self.staged = Staged(database, self.blobs)
        self.schedules = Schedules(database)
        self.sandboxes = SandboxRecords(database)
        self.spending = SpendingRecords(database)
        self.plugin_values = PluginValues(database)
        self.receipts = Receipts(database)

    def beat(self) -> None:
        """Record that a runtime is at work now."""
        self._database.write("UPDATE heartbeat SET at = ?", time.time())

    def last_beat(self) -> float:
        return float(self._database.value("SELECT CAST(at AS REAL) FROM heartbeat") or 0)

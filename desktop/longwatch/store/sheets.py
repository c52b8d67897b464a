"""What is kept of each terminal's output. It goes with its run."""

from collections.abc import Callable

from longwatch.core.terminals import Sheet
from longwatch.store.database import Database


class Sheets:
    def __init__(self, database: Database, mask: Callable[[str], str]) -> None:
        self._database = database
        self._mask = mask

    def get(self, run: str) -> Sheet:
        return self._database.record(Sheet, "SELECT body FROM sheets WHERE run = ?", run) or Sheet()

    def masked(self, sheet: Sheet) -> Sheet:
        return sheet.masked(self._mask)

    def put(self, run: str, sheet: Sheet) -> None:
        body = self.masked(sheet).model_dump_json()
        self._database.write("INSERT OR REPLACE INTO sheets VALUES (?, ?)", run, body)

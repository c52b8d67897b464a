"""The results of recent requests, so that one sent twice takes effect once."""

import time
from typing import Final, NamedTuple

from pydantic_core import from_json, to_json

from longwatch.store.database import Table

_KEPT_SECONDS: Final = 7 * 24 * 3600


class Receipt(NamedTuple):
    result: str | None
    """JSON. None if the work was begun and its end was never recorded. Empty if it was not kept."""


class Receipts(Table):
    def get(self, request: str) -> Receipt | None:
        row = next(self._database.rows("SELECT result FROM receipts WHERE request = ?", request), None)
        return Receipt(*row) if row else None

    def put(self, request: str, result: str | None) -> None:
        """Store a request's result with its keys masked, and delete the receipts that have expired."""
        now = time.time()
        result = result and to_json(self._database.masked(from_json(result))).decode()
        with self._database.transaction():
            self._database.write("DELETE FROM receipts WHERE at < ?", now - _KEPT_SECONDS)
            self._database.write("REPLACE INTO receipts VALUES (?, ?, ?)", request, now, result)

    def erase_results_of(self, chat: str) -> None:
        """Erase the results that quote a chat, but keep the fact that the requests were carried out."""
        self._database.write("UPDATE receipts SET result = '' WHERE instr(result, ?)", f'"{chat}"')

    def drop(self, request: str) -> None:
        self._database.write("DELETE FROM receipts WHERE request = ?", request)

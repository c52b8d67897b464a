"""Each folder's grants, and the restarts that were accepted."""

from collections.abc import Callable
from pathlib import Path

from longwatch.core.errors import UserError
from longwatch.core.listeners import call_each
from longwatch.core.sandbox import FolderSandbox, Restart
from longwatch.store.database import Database, Value


class SandboxTable:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.listeners: list[Callable[[], None]] = []
        """Called after each commit that changed a record."""

    def of(self, folder: Path | str) -> FolderSandbox:
        """Return a folder's sandbox, which has no grants if none is stored."""
        query = "SELECT body FROM sandboxes WHERE folder = ?"
        return self._database.record(FolderSandbox, query, str(folder)) or FolderSandbox(folder=str(folder))

    def folders(self) -> tuple[FolderSandbox, ...]:
        return self._database.records(FolderSandbox, "SELECT body FROM sandboxes ORDER BY folder")

    def put(self, sandbox: FolderSandbox) -> None:
        body = sandbox.model_dump_json()
        self._write_notifying("REPLACE INTO sandboxes VALUES (?, ?)", sandbox.folder, body)

    def delete(self, folder: str) -> None:
        self._write_notifying("DELETE FROM sandboxes WHERE folder = ?", folder)

    def get_restart(self, restart: str) -> Restart:
        for found in self._select_restarts("id = ?", restart):
            return found
        raise UserError(f"There is no restart {restart}.")

    def unended_restarts(self) -> tuple[Restart, ...]:
        return self._select_restarts("NOT ended")

    def newest_restarts(self) -> tuple[Restart, ...]:
        """Return the restarts under way, and the last that ended in each folder."""
        return self._select_restarts(
            "NOT ended OR position IN (SELECT max(position) FROM restarts WHERE ended GROUP BY folder)"
        )

    def put_restart(self, restart: Restart) -> Restart:
        restart = self._database.masked(restart)
        self._write_notifying(
            "INSERT INTO restarts (id, folder, ended, body) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET ended = excluded.ended, body = excluded.body",
            *(restart.id, restart.folder, restart.has_ended, restart.model_dump_json()),
        )
        return restart

    def forget_restarts_of(self, chat: str) -> None:
        """Delete the ended restarts that a chat asked for, since they quote its reasons."""
        for restart in self._select_restarts("ended AND instr(body, ?)", f'"{chat}"'):
            self._write_notifying("DELETE FROM restarts WHERE id = ?", restart.id)

    def _write_notifying(self, statement: str, *values: Value) -> None:
        self._database.write(statement, *values)
        self._database.after_commit(lambda: call_each(self.listeners))

    def _select_restarts(self, condition: str, *values: str) -> tuple[Restart, ...]:
        query = f"SELECT body FROM restarts WHERE {condition} ORDER BY position"
        return self._database.records(Restart, query, *values)

"""Attachments that are ready, and that no message has taken yet."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from longwatch.core.attachments import check_count
from longwatch.core.errors import UserError
from longwatch.core.messages import Attachment
from longwatch.store.blobs import Blobs
from longwatch.store.database import Database


class Staged:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    def put(self, attachment: Attachment, files: Mapping[str, Path]) -> None:
        """`files` are its blobs by hash, synced already. They are moved into the store."""
        with self._database.transaction():
            self._database.write(
                "INSERT INTO staged VALUES (?, ?, ?)",
                attachment.id,
                time.time(),
                attachment.model_dump_json(),
            )
            for digest in files:
                self._database.write("INSERT INTO staged_blobs VALUES (?, ?)", attachment.id, digest)
            self._blobs.move_in(files)

    def find(self, staged: str) -> Attachment | None:
        return self._database.record(Attachment, "SELECT body FROM staged WHERE id = ?", staged)

    def get(self, staged: str) -> Attachment:
        if attachment := self.find(staged):
            return attachment
        raise UserError("An attachment is no longer there: it was sent, removed or too old. Attach it again.")

    def get_all(self, ids: Sequence[str], known: Sequence[Attachment]) -> tuple[Attachment, ...]:
        """Those of one message. An id may also be that of one that is `known`."""
        check_count(len(unique := dict.fromkeys(ids)))
        by_id = {each.id: each for each in known}
        return tuple(by_id.get(staged) or self.get(staged) for staged in unique)

    def hand_over(self, attachments: Sequence[Attachment], chat: str) -> None:
        """From now on their blobs live as long as the chat."""
        for attachment in attachments:
            with self._database.transaction():
                self._database.write(
                    "INSERT OR IGNORE INTO blob_owners SELECT ?, hash FROM staged_blobs WHERE staged = ?",
                    *(chat, attachment.id),
                )
                self._database.write("DELETE FROM staged WHERE id = ?", attachment.id)

    def remove(self, staged: str) -> None:
        with self._database.transaction():
            held = [*self._database.rows("SELECT hash FROM staged_blobs WHERE staged = ?", staged)]
            self._database.write("DELETE FROM staged WHERE id = ?", staged)
            self._blobs.delete_unowned(digest for (digest,) in held)

    def remove_older_than(self, moment: float) -> None:
        for (staged,) in [*self._database.rows("SELECT id FROM staged WHERE at < ?", moment)]:
            self.remove(staged)

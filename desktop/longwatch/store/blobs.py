"""Large content, in files named by their hash. A blob lives while a chat or a staged attachment owns it."""

import hashlib
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from longwatch.core.attachments import check_count
from longwatch.core.errors import UserError
from longwatch.core.messages import Attachment, Blob
from longwatch.store.database import CannotSave, Database
from longwatch.system.files import make_private_folder, sync_folder, write_atomically


class Blobs:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder.resolve()

    def put(self, chat: str, content: bytes, media_type: str) -> Blob:
        """Store content for a chat. It is synced before this returns, so an event may name it."""
        blob = Blob(hash=hashlib.sha256(content).hexdigest(), media_type=media_type, size=len(content))
        self._database.write("INSERT OR IGNORE INTO blob_owners VALUES (?, ?)", chat, blob.hash)
        if not self.path(blob).exists():
            try:
                write_atomically(self.path(blob), content, private=True)
            except OSError as error:
                raise CannotSave(str(error.strerror).lower()) from error
        return blob

    def move_in(self, files: Mapping[str, Path]) -> None:
        """Move synced files into the store by hash, in the transaction that gives them an owner."""
        make_private_folder(self._folder)
        for digest, path in files.items():
            shutil.move(path, self._folder / digest)
        sync_folder(self._folder)

    def path(self, blob: Blob) -> Path:
        return self._folder / blob.hash

    def read(self, digest: str, offset: int = 0, size: int = -1) -> bytes:
        try:
            with (self._folder / digest).open("rb") as file:
                file.seek(offset)
                return file.read(size)
        except OSError as error:
            raise UserError(f"The stored content {digest[:12]} cannot be read: {error.strerror}.") from error

    def belongs_to(self, chat: str, path: Path) -> bool:
        query = "SELECT 1 FROM blob_owners WHERE chat = ? AND hash = ?"
        return path.parent == self._folder and bool(self._database.value(query, chat, path.name))

    def share(self, source: str, target: str) -> None:
        """Make the target chat an owner of all the source chat's blobs."""
        self._database.write(
            "INSERT OR IGNORE INTO blob_owners SELECT ?, hash FROM blob_owners WHERE chat = ?", target, source
        )

    def release(self, chat: str) -> None:
        """Give up the chat's blobs, and delete those that nothing else owns."""
        held = self._database.column("SELECT hash FROM blob_owners WHERE chat = ?", chat)
        self._database.write("DELETE FROM blob_owners WHERE chat = ?", chat)
        self.delete_unowned(held)

    def delete_unowned(self, digests: Iterable[str]) -> None:
        query = "SELECT 1 FROM blob_owners WHERE hash = ? UNION ALL SELECT 1 FROM staged_blobs WHERE hash = ?"
        for digest in digests:
            if not self._database.value(query, digest, digest):
                self._database.after_commit(partial((self._folder / digest).unlink, missing_ok=True))


class StagedAttachments:
    """Attachments that are ready, and that no message has taken yet."""

    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    def put(self, attachment: Attachment, files: Mapping[str, Path]) -> None:
        """Stage an attachment. `files` are its blobs by hash, already synced, and are moved in."""
        with self._database.transaction():
            body = attachment.model_dump_json()
            self._database.write("INSERT INTO staged VALUES (?, ?, ?)", attachment.id, time.time(), body)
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
        """Return one message's attachments by id, from among the staged and the `known` ones."""
        check_count(len(unique := dict.fromkeys(ids)))
        by_id = {each.id: each for each in known}
        return tuple(by_id.get(staged) or self.get(staged) for staged in unique)

    def move_to_chat(self, attachments: Sequence[Attachment], chat: str) -> None:
        """Unstage attachments, and make their blobs live as long as the chat."""
        for attachment in attachments:
            with self._database.transaction():
                self._database.write(
                    "INSERT OR IGNORE INTO blob_owners SELECT ?, hash FROM staged_blobs WHERE staged = ?",
                    *(chat, attachment.id),
                )
                self._database.write("DELETE FROM staged WHERE id = ?", attachment.id)

    def remove(self, staged: str) -> None:
        with self._database.transaction():
            held = self._database.column("SELECT hash FROM staged_blobs WHERE staged = ?", staged)
            self._database.write("DELETE FROM staged WHERE id = ?", staged)
            self._blobs.delete_unowned(held)

    def remove_older_than(self, moment: float) -> None:
        for staged in self._database.column("SELECT id FROM staged WHERE at < ?", moment):
            self.remove(staged)

"""The methods by which a client uploads files and stages them as attachments."""

import asyncio
import base64
import contextlib
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Final

from longwatch.attachments.converter import Converter
from longwatch.attachments.stager import Stager
from longwatch.core.access import Level
from longwatch.core.attachments import check_size
from longwatch.core.errors import UserError
from longwatch.core.limits import STAGED_SECONDS
from longwatch.core.messages import Attachment
from longwatch.core.runs import Progress
from longwatch.rpc.methods.attachments import AddAttachment, GetAttachment, RemoveAttachment, Staging, Upload
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.folders import absolute_path
from longwatch.runtime.kernel.lifecycle import Phase
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.store.blobs import StagedAttachments
from longwatch.store.database import CannotSave
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths, real_path

_ANSWER_SECONDS: Final = 0.25
_LEFTOVER_SECONDS: Final = 24 * 3600


class AttachmentMethods:
    def __init__(self, staged: StagedAttachments, stager: Stager, paths: Paths) -> None:
        self._staged = staged
        self._stager = stager
        self._paths = paths
        self._work: dict[str, asyncio.Task[Attachment]] = {}
        self._progress: dict[str, Progress] = {}
        self._closed = False

    @endpoint(Transaction.NONE)
    async def upload(self, request: Upload) -> None:
        try:
            piece = base64.b64decode(request.base64, validate=True)
        except ValueError:
            raise UserError("That piece of the file is not valid base64.") from None
        check_size("The file", request.offset + len(piece))
        await asyncio.to_thread(_write_piece, self._paths.uploads / request.id, request.offset, piece)

    @endpoint(Transaction.NONE)
    async def add(self, request: AddAttachment, access: Level) -> Staging:
        """Start or poll the staging of a file. Return the attachment, or the progress so far."""
        if request.id not in self._work:
            if attachment := self._staged.find(request.id):
                return Staging(attachment=attachment)
            self.sweep()
            source = self._checked_source_path(request, access)
            self._work[request.id] = asyncio.create_task(self._stage(request, source))
            # Retrieve the exception, or asyncio logs it when the client has stopped polling.
            self._work[request.id].add_done_callback(lambda work: work.cancelled() or work.exception())
        work = self._work[request.id]
        if (await asyncio.wait([work], timeout=_ANSWER_SECONDS))[1] or self._closed:
            return Staging(progress=self._progress.get(request.id, Progress(done=0, message="Waiting")))
        self._drop_task_and_upload(request.id)
        if work.cancelled():
            raise UserError(f"Attaching {request.name} was cancelled.")
        return Staging(attachment=work.result())

    @endpoint(Transaction.NONE)
    def get(self, request: GetAttachment) -> Attachment:
        return self._staged.get(request.id)

    @endpoint(Transaction.NONE)
    async def remove(self, request: RemoveAttachment) -> None:
        if (work := self._work.get(request.id)) and work.cancel():
            await asyncio.wait([work])
        self._drop_task_and_upload(request.id)
        self._staged.remove(request.id)

    def sweep(self) -> None:
        """Drop what was staged and never sent, and what an upload or a crash left half done."""
        with contextlib.suppress(CannotSave, OSError):
            self._staged.remove_older_than(time.time() - STAGED_SECONDS)
            for path in self._paths.uploads.iterdir():
                if path.stat().st_mtime < time.time() - _LEFTOVER_SECONDS:
                    shutil.rmtree(path) if path.is_dir() else self._drop_task_and_upload(path.name)

    def close(self) -> None:
        """Cancel the staging. The uploads stay, and the next runtime stages them when their clients ask."""
        self._closed = True
        for work in self._work.values():
            work.cancel()

    def _checked_source_path(self, request: AddAttachment, access: Level) -> Path:
        if request.path is None:
            if not (upload := self._paths.uploads / request.id).exists():
                raise UserError(f"Nothing was uploaded for {request.name}. Attach it again.")
            return real_path(upload)
        access.require(Level.OWNER, f"Attaching {request.name} by its path")
        path = absolute_path(request.path)
        if any(map(path.is_relative_to, self._paths.private)):
            raise UserError(f"{request.name} is part of Longwatch's own config or data.")
        return path

    async def _stage(self, request: AddAttachment, source: Path) -> Attachment:
        private, report = self._paths.private, partial(self._progress.__setitem__, request.id)
        return await self._stager.stage(
            request.id, request.name, source, lambda path: path not in private, report
        )

    def _drop_task_and_upload(self, staged: str) -> None:
        self._work.pop(staged, None)
        self._progress.pop(staged, None)
        with contextlib.suppress(OSError):
            (self._paths.uploads / staged).unlink()


def _write_piece(path: Path, offset: int, piece: bytes) -> None:
    try:
        make_private_folder(path.parent)
        with path.open("a+b") as file:
            if file.tell() < offset:
                raise UserError("An earlier piece of the file is missing. Attach it again.")
            # A piece comes twice when a connection was lost, and the lost one may even come late.
            file.seek(offset)
            if file.read(len(piece)) != piece:
                file.truncate(offset)
                file.write(piece)
    except OSError as error:
        raise CannotSave(str(error.strerror).lower()) from error


def setup(kernel: Kernel) -> Stager:
    stager = Stager(kernel.store.staged, Converter(kernel.children), kernel.paths.uploads, kernel.keys.mask)
    kernel.router.add(methods := AttachmentMethods(kernel.store.staged, stager, kernel.paths))
    kernel.lifecycle.add_hook(Phase.STARTED, methods.sweep)
    kernel.lifecycle.add_hook(Phase.STOPPING, methods.close)
    return stager

"""Uploads and stages attachments from a client, alike for the window and the command line."""

import asyncio
import base64
import contextlib
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, Final, NamedTuple

from longwatch.core.attachments import check_size
from longwatch.core.errors import UserError
from longwatch.core.limits import BLOB_CHUNK_BYTES
from longwatch.core.messages import Attachment
from longwatch.core.record import new_id
from longwatch.core.runs import Progress
from longwatch.rpc.methods.attachments import AddAttachment, RemoveAttachment, Upload
from longwatch.rpc.reconnecting_link import Link
from longwatch.system.files import open_attachment

_CANCEL_SECONDS: Final = 2


class Pasted(NamedTuple):
    name: str
    content: bytes


class RuntimeFolder(NamedTuple):
    """A folder on the runtime's disk, which may be another machine's."""

    name: str
    path: str


async def attach(
    link: Link,
    source: Path | Pasted | RuntimeFolder,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> Attachment:
    """Stage a file, a folder or pasted content. An error names it. To cancel, cancel the task."""
    path = Path(os.path.abspath(source)) if isinstance(source, Path) else None  # noqa: PTH100 - keeps a link's name
    name = os.fsencode((path or source).name or str(path)).decode(errors="replace")
    request = AddAttachment(id=new_id(), name=name)
    try:
        if isinstance(source, Pasted):
            await _upload(link, request, io.BytesIO(source.content), len(source.content), on_progress)
        elif isinstance(source, RuntimeFolder):
            request = request.but(path=source.path)
        elif await asyncio.to_thread(os.path.isdir, source):
            if link.host:
                raise UserError(
                    f"{name} is a folder on this computer, which an agent on {link.host.target} cannot read. "
                    "Attach its files instead."
                )
            request = request.but(path=str(path))
        else:
            await _upload(link, request, *await asyncio.to_thread(_open_file, source, name), on_progress)
        while not (staging := await link.call(request)).attachment:
            on_progress(staging.progress or Progress(done=0, message="Converting"))
    except asyncio.CancelledError:
        with contextlib.suppress(UserError, TimeoutError):
            await asyncio.wait_for(link.call(RemoveAttachment(id=request.id)), _CANCEL_SECONDS)
        raise
    return staging.attachment


async def whole_text(link: Link, attachment: Attachment) -> str:
    """Fetch all of an attachment's text, of which the record may hold only the start."""
    return (await link.read_blob(attachment.whole)).decode() if attachment.whole else attachment.text


def _open_file(path: Path, name: str) -> tuple[BinaryIO, int]:
    """Open a file to attach. Anything else is refused by its given name, as `/dev/stdin` is."""
    return open_attachment(path.resolve() if os.path.isfile(path) else path, name)  # noqa: PTH113 - never raises


async def _upload(
    link: Link, request: AddAttachment, file: BinaryIO, size: int, on_progress: Callable[[Progress], None]
) -> None:
    with file:
        check_size(request.name, size)
        for offset in range(0, size, BLOB_CHUNK_BYTES):
            on_progress(Progress(done=offset, total=size, message="Copying"))
            try:
                piece = await asyncio.to_thread(file.read, min(BLOB_CHUNK_BYTES, size - offset))
            except OSError as error:
                raise UserError(f"{request.name} cannot be read: {str(error.strerror).lower()}.") from error
            if not piece:
                raise UserError(f"{request.name} changed while it was read. Attach it again.")
            await link.call(Upload(id=request.id, offset=offset, base64=base64.b64encode(piece).decode()))

"""Stages an attachment: copies it, converts it, and stores it under an id until it is sent."""

import asyncio
import contextlib
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Final

from longwatch.attachments.conversion import ConversionJob, Converted, ReportProgress, Unreadable
from longwatch.attachments.converter import Converter
from longwatch.attachments.formats import SOURCE
from longwatch.core import wording
from longwatch.core.attachments import image_type
from longwatch.core.errors import UserError
from longwatch.core.limits import CHARACTERS_A_TOKEN, IMAGE_TOKENS, TITLE_CHARACTERS
from longwatch.core.messages import Attachment, Blob, File
from longwatch.core.runs import Progress
from longwatch.store.blobs import StagedAttachments
from longwatch.store.database import CannotSave
from longwatch.system.files import make_private_folder, open_attachment, write_atomically
from longwatch.system.gitignore import files_below

_MOST_FILES: Final = 10_000
_LISTING_SECONDS: Final = 10
_START_CHARACTERS: Final = 2000


class Stager:
    def __init__(
        self, staged: StagedAttachments, converter: Converter, folder: Path, mask: Callable[[str], str]
    ) -> None:
        self._staged = staged
        self._converter = converter
        self._folder = folder
        self._mask = mask
        self._conversion_slots = asyncio.Semaphore(min(os.cpu_count() or 1, 3))

    async def stage(
        self,
        staged: str,
        name: str,
        path: Path,
        may_list: Callable[[Path], bool],
        on_progress: Callable[[Progress], None],
    ) -> Attachment:
        """Convert a file or list a folder, and keep the result as an attachment that is not sent yet."""
        name = wording.one_line(name.replace("\0", " "), TITLE_CHARACTERS)

        def report(done: int, total: int) -> None:
            on_progress(Progress(done=done, total=total or None, message="Converting"))

        async with self._conversion_slots:
            report(0, 0)
            with self._temporary_job(name, report) as job:
                if os.path.isdir(path):  # noqa: PTH112 - pathlib's raises for a name that is too long
                    converted, folder = await asyncio.to_thread(_list_folder_files, path, may_list), str(path)
                else:
                    await asyncio.to_thread(_copy_checked_size, path, name, job.source)
                    converted, folder = await self._converter.convert(job), None
                attachment, files = await asyncio.to_thread(self._build_attachment, name, job, converted)
                self._staged.put(attachment := attachment.but(id=staged, folder=folder), files)
                return attachment

    @contextlib.contextmanager
    def _temporary_job(self, name: str, report: ReportProgress) -> Iterator[ConversionJob]:
        """Yield a job in a temporary folder. Errors in the block are reworded for the user."""
        ending = re.search(r"\.[a-z]+$", name.lower())
        try:
            make_private_folder(self._folder)
            with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as work:
                yield ConversionJob(Path(work, SOURCE), ending[0] if ending else "", Path(work), report)
        except Unreadable as error:
            raise UserError(f"{name} {error}") from None
        except OSError as error:
            raise CannotSave(str(error.strerror).lower()) from error

    def _build_attachment(
        self, name: str, job: ConversionJob, converted: Converted
    ) -> tuple[Attachment, dict[str, Path]]:
        """Write the blobs into the job's folder, and return the attachment with their paths by hash."""
        files: dict[str, Path] = {}

        def store_blob(content: bytes, media_type: str | None = None) -> Blob:
            digest = hashlib.sha256(content).hexdigest()
            if digest not in files:
                files[digest] = job.folder / digest
                write_atomically(files[digest], content, private=True)
            return Blob(hash=digest, media_type=media_type or image_type(content) or "", size=len(content))

        text = self._mask(converted.text)
        whole = store_blob(text.encode(errors="replace"), "text/plain") if text else None
        source = b"" if converted.kind == "folder" else job.source.read_bytes()
        # A file with one of the user's keys in it is kept only as its masked text.
        original = store_blob(source, converted.media_type) if source and text == converted.text else None
        attachment = Attachment(
            name=name,
            kind=converted.kind,
            size=len(source),
            summary=converted.summary,
            tokens=(whole.size // CHARACTERS_A_TOKEN + 1 if whole else 0)
            + len(converted.images) * IMAGE_TOKENS,
            text=text if len(text) <= _START_CHARACTERS else f"{text[:_START_CHARACTERS]}…",
            whole=whole,
            images=tuple(store_blob((job.folder / image).read_bytes()) for image in converted.images),
            thumbnail=store_blob((job.folder / converted.thumbnail).read_bytes())
            if converted.thumbnail
            else None,
            files=(File(name=Path(name).name, blob=original),) if original else (),
            pdf=original if converted.pages else None,
            pages=converted.pages,
            warning=converted.warning,
        )
        return attachment, files


def _copy_checked_size(path: Path, name: str, target: Path) -> None:
    """Check a file's size and copy that many bytes, since a log may grow meanwhile."""
    file, size = open_attachment(path, name)
    with file:
        target.write_bytes(file.read(size))


def _list_folder_files(folder: Path, allowed: Callable[[Path], bool]) -> Converted:
    if not os.access(folder, os.R_OK | os.X_OK):
        raise Unreadable("cannot be listed: permission denied.")
    deadline = time.monotonic() + _LISTING_SECONDS
    files = files_below(folder, folder, lambda path: time.monotonic() < deadline and allowed(path))
    names = [file.relative_to(folder).as_posix() for file in islice(files, _MOST_FILES + 1)]
    if not names:
        raise Unreadable("is empty, or holds only files that .gitignore rules out.")
    text = os.fsencode("\n".join(names[:_MOST_FILES])).decode(errors="backslashreplace")
    count = wording.count(min(len(names), _MOST_FILES), "file")
    if len(names) > _MOST_FILES or time.monotonic() >= deadline:
        return Converted("folder", f"over {count}", text, warning=f"Only its first {count} are listed.")
    return Converted("folder", count, text)

"""Fetching one file from Hugging Face, resumably."""

import asyncio
import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Final, Literal, Self
from urllib.parse import quote

from longwatch.backends.provider_errors import describe_network_error
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.core.models import Download
from longwatch.core.record import Record
from longwatch.system.files import make_private_folder, write_atomically

if TYPE_CHECKING:
    import httpx2

_SILENCE_SECONDS: Final = 60.0
_SPARE_DISK_BYTES: Final = 256 * MIB
"""Left free, since the journal is on the same disk."""


class _Version(Record):
    """Identifies the server's file, so that a resumed download never mixes two versions."""

    size: int
    tag: str
    sha256: str | None


class Transfer:
    def __init__(self, folder: Path, repository: str, file: str) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", repository, re.ASCII):
            raise UserError(f"A repository is written as owner/name, and {repository!r} is not.")
        if not all(re.fullmatch(r"\w[\w .+=@(),-]{0,200}", step) for step in file.split("/")):
            raise UserError(f"{file!r} is not the path of a file in a repository. Copy it from there.")
        self.repository = repository
        self.file = file
        self.target = folder / repository / file
        self._url = f"{repository}/resolve/main/{quote(file)}"
        self._partial = self.target.with_name(f"{self.target.name}.part")
        self._version_file = self.target.with_name(f"{self.target.name}.part.json")

    @classmethod
    def find_unfinished(cls, folder: Path) -> Iterator[Self]:
        for partial in sorted(folder.glob("*/*/**/*.part")):
            owner, name, *steps = partial.with_suffix("").relative_to(folder).parts
            with contextlib.suppress(UserError):
                yield cls(folder, f"{owner}/{name}", "/".join(steps))

    @property
    def received_bytes(self) -> int:
        return next((path.stat().st_size for path in (self.target, self._partial) if path.is_file()), 0)

    def describe(self, state: Literal["running", "paused", "failed", "done"]) -> Download:
        """Describe the download, with the sizes that its files have now."""
        received, version = self.received_bytes, self._saved_version()
        total = version.size if version else None
        if self.target.is_file():
            total = received
        return Download(
            repository=self.repository, file=self.file, state=state, received=received, total=total
        )

    def delete_partial(self) -> None:
        self._partial.unlink(missing_ok=True)
        self._version_file.unlink(missing_ok=True)

    async def download(self, on_progress: Callable[[int, int | None], None]) -> None:
        if self.target.is_file():
            return
        client = await asyncio.to_thread(_open_client)
        import httpx2

        try:
            async with client:
                version = await self._prepare_partial_file(client)
                while self.received_bytes < version.size:
                    before = self.received_bytes
                    try:
                        await self._fetch_rest(client, version.size, on_progress)
                    except httpx2.TransportError:
                        # A drop is no failure while each attempt gains something.
                        if self.received_bytes <= before:
                            raise
            await self._verify_or_delete(version)
            self._partial.replace(self.target)
            self.delete_partial()
        except httpx2.HTTPError as error:
            trouble = describe_network_error(error)
            raise UserError(f"The download stopped: {trouble}. Check the network, then resume it.") from None
        except OSError as error:
            raise UserError(f"{self.target} could not be saved: {error.strerror}.") from None

    async def _prepare_partial_file(self, client: "httpx2.AsyncClient") -> _Version:
        """Ask for the file's version, delete a partial file of another, and check the disk space."""
        # Some mirrors name the hash only in answer to HEAD.
        response = await client.head(self._url)
        self._raise_for_status(response)
        version = _parse_size_and_etag(response)
        if version != self._saved_version():
            self.delete_partial()
        self._make_folder_and_check_space(version.size - self.received_bytes)
        write_atomically(self._version_file, version.model_dump_json().encode())
        self._partial.touch()
        return version

    async def _fetch_rest(
        self, client: "httpx2.AsyncClient", size: int, on_progress: Callable[[int, int | None], None]
    ) -> None:
        before = self.received_bytes
        headers = {"Range": f"bytes={before}-"} if before else {}
        async with client.stream("GET", self._url, headers=headers) as response:
            self._raise_for_status(response)
            with self._partial.open("ab" if response.status_code == 206 else "wb") as partial:
                async for chunk in response.aiter_bytes():
                    partial.write(chunk)
                    partial.flush()
                    if partial.tell() > size:
                        return
                    on_progress(partial.tell(), size)
        if self.received_bytes <= before:
            raise UserError("The server sent only part of the file. Resume the download later.")

    def _raise_for_status(self, response: "httpx2.Response") -> None:
        status = response.status_code
        if status in (401, 403):
            raise UserError(
                f"{self.repository} does not exist or is not open to you. Check its name. For a gated one, "
                "accept its terms and start the runtime with HF_TOKEN set."
            )
        if status == 404:
            raise UserError(f"{self.repository} has no file named {self.file}. Check both names.")
        if status not in (200, 206):
            raise UserError(f"Hugging Face answered with HTTP {status}. Resume the download later.")

    def _make_folder_and_check_space(self, wanted: int) -> None:
        make_private_folder(self.target.parent)
        free = shutil.disk_usage(self.target.parent).free
        if wanted + _SPARE_DISK_BYTES > free:
            raise UserError(
                f"The download needs {wording.size(wanted + _SPARE_DISK_BYTES)} of disk space, and "
                f"{wording.size(free)} is free. Make room, then resume it."
            )

    async def _verify_or_delete(self, version: _Version) -> None:
        expected = version.sha256
        digest = hashlib.sha256()
        with self._partial.open("r+b") as partial:
            await asyncio.to_thread(os.fsync, partial.fileno())
            # In pieces, so that Stop need not wait for gigabytes to be read.
            while expected and (piece := await asyncio.to_thread(partial.read, 8 * MIB)):
                await asyncio.to_thread(digest.update, piece)
        if self.received_bytes != version.size or (expected and digest.hexdigest() != expected):
            self.delete_partial()
            raise UserError("The file arrived damaged, so it was deleted. Start the download again.")

    def _saved_version(self) -> _Version | None:
        try:
            return _Version.model_validate_json(self._version_file.read_bytes())
        except (OSError, ValueError):
            return None


def _open_client() -> "httpx2.AsyncClient":
    import httpx2

    from longwatch.system.http import Transport

    hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    headers = {"Accept-Encoding": "identity"}
    if token := os.environ.get("HF_TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"  # httpx2 drops it on a redirect to another host.
    return httpx2.AsyncClient(
        base_url=hub, headers=headers, follow_redirects=True, timeout=_SILENCE_SECONDS, transport=Transport()
    )


def _parse_size_and_etag(response: "httpx2.Response") -> _Version:
    headers = response.headers
    if not (size := headers.get("content-length", "")).isdecimal():
        raise UserError("The server does not say how large the file is. Check HF_ENDPOINT and the network.")
    # The hub gives a large file's SHA-256 as it redirects. The tag at the storage server is another hash.
    linked = [step.headers.get("x-linked-etag") for step in (*response.history, response)]
    own = None if response.history else headers.get("etag")
    tag = next(filter(None, [*linked, own]), "").removeprefix("W/").strip('"')
    return _Version(
        size=int(size),
        tag=tag or headers.get("etag", ""),
        sha256=tag if re.fullmatch(r"[0-9a-f]{64}", tag) else None,
    )

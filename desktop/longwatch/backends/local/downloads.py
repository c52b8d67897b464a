"""Downloading models: which to suggest, and tracking each download's state."""

import asyncio
import logging
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Final, TypeAlias

import psutil

from longwatch.backends.local.hugging_face import Transfer
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.core.models import Download, Suggestion

_WORKING_MEMORY: Final = 1536 * MIB
"""Room beside the weights for the default context and the engine's buffers."""

# Trained on tool calls, Apache-2.0 and not gated. Smallest first.
_SUGGESTED_MODELS: Final = (
    ("Qwen3.5 2B", "unsloth/Qwen3.5-2B-GGUF", "Qwen3.5-2B-Q4_K_M.gguf", 1_280_835_840),
    ("Qwen3.5 4B", "unsloth/Qwen3.5-4B-GGUF", "Qwen3.5-4B-Q4_K_M.gguf", 2_740_937_888),
    ("Qwen3.5 9B", "unsloth/Qwen3.5-9B-GGUF", "Qwen3.5-9B-Q4_K_M.gguf", 5_680_522_464),
)


def suggest(free: int | None = None) -> tuple[Suggestion, ...]:
    """List models to download, recommending the largest that leaves half the free memory, or the smallest."""
    if free is None:
        free = psutil.virtual_memory().available
    sizes = [size for *_, size in _SUGGESTED_MODELS]
    best = max((size for size in sizes if size + _WORKING_MEMORY <= free / 2), default=min(sizes))
    return tuple(
        Suggestion(
            label=label,
            repository=repository,
            file=file,
            size=size,
            fits=size + _WORKING_MEMORY <= free,
            recommended=size == best,
        )
        for label, repository, file, size in _SUGGESTED_MODELS
    )


_PROGRESS_SECONDS: Final = 0.25

_Key: TypeAlias = tuple[str, str]

_log: Final = logging.getLogger(__name__)


class Downloads:
    def __init__(
        self,
        folder: Path,
        on_change: Callable[[tuple[Download, ...]], None],
        on_done: Callable[[Path], str],
    ) -> None:
        """`on_done` makes a finished file a model, and returns the model's `local/name`."""
        self._folder = folder
        self._on_change = on_change
        self._on_done = on_done
        self._tasks: dict[_Key, asyncio.Task[None]] = {}
        self._downloads = {
            (each.repository, each.file): each.describe("paused") for each in Transfer.find_unfinished(folder)
        }

    @property
    def all(self) -> tuple[Download, ...]:
        return tuple(self._downloads.values())

    def start(self, repository: str, file: str) -> Download:
        """Start or resume a download. One that is running is left alone."""
        key = repository.strip(), file.strip()
        transfer = Transfer(self._folder, *key)
        if not transfer.file.lower().endswith(".gguf"):
            raise UserError(f"{transfer.file} is not a GGUF file. Choose one whose name ends in .gguf.")
        if re.search(r"-\d{5}-of-\d{5}\.", transfer.file):
            raise UserError(
                f"{transfer.file} is one part of a split model. "
                "Choose a single file, or fetch all the parts yourself and add the first."
            )
        if key not in self._tasks or self._tasks[key].done():
            self._tasks[key] = asyncio.create_task(self._download_and_track(transfer))
            self._store_and_notify(transfer.describe("running"))
        return self._downloads[key]

    async def stop(self, repository: str, file: str, *, discard: bool) -> None:
        """Pause a download, or forget it and delete what has arrived. A finished file stays."""
        key = repository.strip(), file.strip()
        # A loop, because it may be started again while this waits.
        while (task := self._tasks.get(key)) and task.cancel():
            await asyncio.wait([task])
        if key not in self._downloads:
            return
        transfer = Transfer(self._folder, *key)
        if discard:
            transfer.delete_partial()
            del self._downloads[key]
            self._on_change(self.all)
        elif self._downloads[key].state == "running":
            self._store_and_notify(transfer.describe("paused"))

    async def close(self) -> None:
        """Pause every download."""
        for key in list(self._tasks):
            await self.stop(*key, discard=False)

    async def _download_and_track(self, transfer: Transfer) -> None:
        running = transfer.describe("running")
        next_report = 0.0

        def on_progress(received: int, total: int | None) -> None:
            nonlocal next_report
            if time.monotonic() >= next_report or received == total:
                next_report = time.monotonic() + _PROGRESS_SECONDS
                self._store_and_notify(running.but(received=received, total=total))

        try:
            await transfer.download(on_progress)
            model = self._on_done(transfer.target)
        except UserError as error:
            self._store_and_notify(transfer.describe("failed").but(error=str(error)))
        except Exception as error:  # noqa: BLE001 - a download must never seem to run when it does not
            _log.exception("The download of %s failed", transfer.file)
            self._store_and_notify(transfer.describe("failed").but(error=f"The download failed: {error}."))
        else:
            self._store_and_notify(transfer.describe("done").but(model=model))

    def _store_and_notify(self, download: Download) -> None:
        self._downloads[download.repository, download.file] = download
        self._on_change(self.all)

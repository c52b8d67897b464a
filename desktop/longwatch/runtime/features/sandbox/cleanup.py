"""Chooses the engine again when the config changes, and removes unused containers, images and caches."""

import asyncio
import contextlib
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.store import Store

_TIDY_SECONDS: Final = 300


class SandboxCleanup:
    def __init__(self, store: Store, sandboxes: Sandboxes) -> None:
        self._store = store
        self._sandboxes = sandboxes
        self._reconfigured = asyncio.Event()

    def reconfigure(self) -> None:
        self._sandboxes.invalidate()
        self._reconfigured.set()

    async def run(self) -> None:
        while True:
            try:
                await asyncio.wait_for(self._reconfigured.wait(), _TIDY_SECONDS)
            except TimeoutError:
                with contextlib.suppress(UserError, OSError):
                    await self._remove_unused()
            else:
                self._reconfigured.clear()
                self._sandboxes.publish_state()
                await self._sandboxes.choose()

    async def _remove_unused(self) -> None:
        store = self._store
        if not store.sandboxes.unended_restarts():
            live = (run for run in store.runs.unended() if run.live)
            await self._sandboxes.remove_idle({Path(store.chats.get(run.chat).folder) for run in live})
            unended = {Path(store.chats.get(run.chat).folder) for run in store.runs.unended()}
            await self._sandboxes.remove_stale(unended)

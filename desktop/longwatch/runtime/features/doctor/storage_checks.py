"""Checks of where keys and chats are kept."""

import asyncio
import shutil
import threading
from collections.abc import Callable, Iterator
from typing import Final

from longwatch.core import wording
from longwatch.core.checks import Verdict
from longwatch.core.limits import MIB
from longwatch.runtime.kernel.checks import Check, Finding, Remedy
from longwatch.store.store import Store
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths
from longwatch.system.system_keyring import HOW_TO_UNLOCK

_READING_SECONDS: Final = 60
_LITTLE_BYTES: Final = 500 * MIB
_TOO_LITTLE_BYTES: Final = 50 * MIB


class StorageChecks:
    def __init__(
        self, store: Store, keys: KeyChain, paths: Paths, alerts: Callable[[], tuple[str, ...]]
    ) -> None:
        self._store = store
        self._keys = keys
        self._paths = paths
        self._alerts = alerts

    def checks(self) -> Iterator[Check]:
        yield Check("keyring", "the keyring", lambda: asyncio.to_thread(self._keyring))
        yield Check("database", "the journal", self._journal, _READING_SECONDS)
        yield Check("database", "free space", lambda: asyncio.to_thread(self._space))
        yield Check("database", "damaged files", self._set_aside)

    def _keyring(self) -> Finding:
        state, kept, pending = (
            self._keys.keyring.check(),
            self._keys.in_keyring(),
            self._keys.pending_deletions(),
        )
        holds = f" It holds: {', '.join(kept)}." * bool(kept)
        holds += f" These are deleted from it when it next opens: {', '.join(pending)}." * bool(pending)
        status: Verdict = "error" if kept else "warning"
        if state == "locked":
            unlock = Remedy("Unlock", self._unlock)
            return Finding(status, f"The system's keyring is locked.{holds}", HOW_TO_UNLOCK, unlock)
        if state == "unlocked":
            return Finding("ok", "The system's keyring works.")
        if holds:
            return Finding(
                status,
                f"The runtime cannot reach the system's keyring.{holds}",
                "Run `longwatch runtime restart` in your desktop session, or enter the keys again.",
            )
        return Finding(
            "warning",
            "The system has no keyring.",
            f"Keys can come from environment variables, or be saved unencrypted in {self._paths.key_file}.",
        )

    async def _unlock(self) -> str:
        await asyncio.to_thread(self._keys.unlock)
        return "The keyring is unlocked."

    async def _journal(self) -> Finding:
        given_up = threading.Event()
        try:
            await asyncio.to_thread(self._store.verify, given_up.is_set)
        finally:
            given_up.set()
        return Finding("ok", "The journal is intact.")

    def _space(self) -> Finding:
        free = shutil.disk_usage(self._paths.data).free
        if free >= _LITTLE_BYTES:
            return Finding("ok", f"Its disk has {wording.size(free)} free.")
        return Finding(
            "error" if free < _TOO_LITTLE_BYTES else "warning",
            f"The disk of {self._paths.data} has only {wording.size(free)} free.",
            "Free some space. Runs are suspended when it is full.",
        )

    async def _set_aside(self) -> Finding | None:
        alerts = self._alerts()
        return Finding("warning", " ".join(alerts)) if alerts else None

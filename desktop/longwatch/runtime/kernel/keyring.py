"""Reads the keyring's keys at the start, announces whether it is locked, and unlocks it."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Final

from longwatch.core.errors import UserError
from longwatch.rpc.methods.models import UnlockKeyring
from longwatch.rpc.notices import KeyringNotice, Notice
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.system.keys import KeyChain

_LOAD_SECONDS: Final = 5


class KeyringMonitor:
    def __init__(self, keys: KeyChain, publish: Callable[[Notice], None]) -> None:
        self.locked = False
        """Whether it is locked and holds keys of ours."""
        self._keys = keys
        self._publish = publish
        self._loading: asyncio.Task[None] | None = None

    def start(self) -> None:
        loop = asyncio.get_running_loop()

        def changed() -> None:
            with contextlib.suppress(RuntimeError):  # The runtime is exiting.
                loop.call_soon_threadsafe(self._announce_lock_and_reload)

        self._keys.keyring.on_change = changed
        if self._holds_keys():
            self._loading = asyncio.create_task(self._load())

    async def wait_until_loaded(self) -> None:
        """Return once the keyring's keys are masked, or it has had a few seconds to give them."""
        if self._loading and not self._loading.done():
            await asyncio.wait([self._loading])

    @endpoint(Transaction.NONE)
    async def unlock(self, request: UnlockKeyring) -> None:
        await asyncio.to_thread(self._keys.unlock)

    async def _load(self) -> None:
        with contextlib.suppress(TimeoutError):  # The thread goes on.
            await asyncio.wait_for(asyncio.to_thread(self._keys.load_keyring), _LOAD_SECONDS)

    def _holds_keys(self) -> bool:
        try:
            return bool(self._keys.names_in_keyring() or self._keys.pending_deletions())
        except UserError:  # The first use of a key will say what is wrong with the key file.
            return False

    def _announce_lock_and_reload(self) -> None:
        locked = self._keys.keyring.state == "locked" and self._holds_keys()
        if locked == self.locked:
            return
        self.locked = locked
        self._publish(KeyringNotice(locked=locked))
        if not locked:
            self._loading = asyncio.create_task(self._load())

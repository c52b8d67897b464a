"""The methods by which a client follows the runtime's state and a chat's events."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Final

from longwatch.core.access import Level
from longwatch.rpc.methods.chats import Subscribe, Unsubscribe
from longwatch.rpc.methods.runtime import Watch
from longwatch.rpc.notices import DeltaNotice, EventNotice, Snapshot
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.event_bus import ClientConnection
from longwatch.runtime.kernel.keyring import KeyringMonitor
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.store.store import Store

_BATCH: Final = 20


class Subscriptions:
    def __init__(self, store: Store, config: Configuration, keyring: KeyringMonitor) -> None:
        self._store = store
        self._config = config
        self._keyring = keyring
        self.snapshot_parts: list[Callable[[Level], Mapping[str, object]]] = []
        """Each gives a feature's fields of the snapshot, for a client with that access."""

    @endpoint(Transaction.NONE)
    def watch(self, request: Watch, client: ClientConnection) -> None:
        """Send a client a snapshot of the state, and from then on each change."""
        fields: dict[str, object] = {
            "settings": self._config.settings().seen_by(client.access),
            "keyring_locked": self._keyring.locked,
            "chats": self._store.chats.all(),
            "runs": self._store.runs.unended(),
            "prompts": self._store.prompts.open(),
        }
        for part in self.snapshot_parts:
            fields |= part(client.access)
        client.send_notice(Snapshot.model_validate(fields))
        client.watching = True

    @endpoint(Transaction.NONE)
    async def subscribe(self, request: Subscribe, client: ClientConnection) -> None:
        """Send a client a chat's stored events, and from then on each new one."""
        chat, after = self._store.chats.get(request.chat).id, request.after
        client.chats.discard(chat)
        with contextlib.suppress(OSError):
            while entries := self._store.journal.after(chat, after, _BATCH):
                for entry in entries:
                    client.send_notice(EventNotice(entry=entry))
                    await client.drain()
                after = entries[-1].number
            # No await since the last look at the journal, so nothing falls between stored and live.
            for delta in self._store.drafts.saved_and_unsaved_deltas(chat):
                client.send_notice(DeltaNotice(chat=chat, delta=delta))
            client.chats.add(chat)

    @endpoint(Transaction.NONE)
    def unsubscribe(self, request: Unsubscribe, client: ClientConnection) -> None:
        client.chats.discard(request.chat)

"""The methods by which a client follows the runtime's state and a chat's events."""

import contextlib
from collections.abc import Mapping
from typing import Final

from longwatch.backends.local.downloads import Downloads
from longwatch.core.access import Level
from longwatch.core.settings import Settings
from longwatch.library.library import Library
from longwatch.mcp.servers import Servers
from longwatch.rpc.methods.chats import Subscribe, Unsubscribe
from longwatch.rpc.methods.runtime import Watch
from longwatch.rpc.methods.settings import GetSettings
from longwatch.rpc.notices import DeltaNotice, EventNotice, Snapshot
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.features.plugins.segments import Segments
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.event_bus import ClientConnection
from longwatch.runtime.kernel.keyring import Keyring
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.store import Store

_BATCH: Final = 20


class Subscriptions:
    def __init__(
        self,
        store: Store,
        configuration: Configuration,
        servers: Servers,
        downloads: Downloads,
        plugins: PluginHost,
        segments: Segments,
        library: Library,
        sandboxes: Sandboxes,
        last_lines: Mapping[str, str],
        keyring: Keyring,
    ) -> None:
        self._keyring = keyring
        self._last_lines = last_lines
        self._sandboxes = sandboxes
        self._library = library
        self._plugins = plugins
        self._segments = segments
        self._store = store
        self._configuration = configuration
        self._servers = servers
        self._downloads = downloads

    async def settings(self, request: GetSettings, access: Level) -> Settings:
        await self._plugins.ready()  # Their tools decide which rules get a warning.
        return self._configuration.settings().seen_by(access)

    def watch(self, request: Watch, peer: ClientConnection) -> None:
        peer.tell(
            Snapshot(
                settings=self._configuration.settings().seen_by(peer.access),
                plugins=self._plugins.index.states,
                segments=self._segments.all,
                library=self._library.stock,
                sandboxes=self._sandboxes.state,
                last_lines=dict(self._last_lines) if peer.access is Level.OWNER else {},
                keyring_locked=self._keyring.locked,
                chats=self._store.chats.all(),
                runs=self._store.runs.unended(),
                schedules=self._store.schedules.all(),
                prompts=self._store.prompts.open(),
                servers=self._servers.states,
                downloads=self._downloads.all,
                today=self._store.spending.today(),
            )
        )
        peer.watching = True

    async def subscribe(self, request: Subscribe, peer: ClientConnection) -> None:
        chat, after = self._store.chats.get(request.chat).id, request.after
        peer.chats.discard(chat)
        with contextlib.suppress(OSError):
            while entries := self._store.journal.after(chat, after, _BATCH):
                for entry in entries:
                    peer.tell(EventNotice(entry=entry))
                    await peer.drain()
                after = entries[-1].number
            # No await since the last look at the journal, so nothing falls between stored and live.
            for delta in self._store.drafts.so_far(chat):
                peer.tell(DeltaNotice(chat=chat, delta=delta))
            peer.chats.add(chat)

    def unsubscribe(self, request: Unsubscribe, peer: ClientConnection) -> None:
        peer.chats.discard(request.chat)

"""Sends each notice to the connected clients that want it, and to the runtime's own listeners."""

import asyncio
import logging
from collections.abc import Callable

from longwatch.core.access import Level
from longwatch.core.limits import UNREAD_NOTICE_BYTES
from longwatch.core.listeners import call_each
from longwatch.rpc import framing
from longwatch.rpc.notices import (
    ChatDeleted,
    DeltaNotice,
    EventNotice,
    LastLines,
    Notice,
    OutputNotice,
    RunNotice,
    SettingsNotice,
    Stopping,
)

log = logging.getLogger(__name__)


class ClientConnection:
    """One connected client: its access, what it follows, and its socket."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.access = Level.OWNER
        """Only the user can open the socket."""
        self.watching = False
        self.chats: set[str] = set()
        self._writer = writer

    def send(self, line: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(line)

    def send_notice(self, notice: Notice) -> None:
        self.send(_encoded(notice))

    def send_or_drop(self, line: bytes) -> None:
        """Send a line, or disconnect a client that has stopped reading. It catches up when it returns."""
        if self._writer.transport.get_write_buffer_size() > UNREAD_NOTICE_BYTES:
            log.warning("Dropped a client that had stopped reading")
            self._writer.transport.abort()
        self.send(line)

    async def drain(self) -> None:
        """Wait until the client has read most of what it was sent. Raises OSError if it has gone."""
        await self._writer.drain()

    def wants(self, notice: Notice) -> bool:
        match notice:
            case _ if self.access is Level.GUEST:
                return False
            case SettingsNotice() | LastLines():
                return self.watching and self.access is Level.OWNER
            case EventNotice():
                return notice.entry.chat in self.chats
            case DeltaNotice() | OutputNotice():
                return notice.chat in self.chats
            case Stopping():
                return True
            case _:
                return self.watching


class EventBus:
    def __init__(self) -> None:
        self.clients: set[ClientConnection] = set()
        self.last_left = 0.0
        self.listeners: list[Callable[[Notice], None]] = []
        self._ending = asyncio.Event()

    def remove_client(self, client: ClientConnection) -> None:
        self.clients.discard(client)
        self.last_left = asyncio.get_running_loop().time()

    def publish(self, notice: Notice) -> None:
        line = b""
        for client in self.clients:
            if client.wants(notice):
                line = line or _encoded(notice)
                client.send_or_drop(line)
        call_each(self.listeners, notice)
        if isinstance(notice, ChatDeleted) or (isinstance(notice, RunNotice) and notice.run.has_ended):
            self._ending.set()
            self._ending.clear()

    async def wait_for_run_end_or_chat_deletion(self) -> None:
        await self._ending.wait()


def _encoded(notice: Notice) -> bytes:
    return framing.encode(method=notice.method, params=notice)

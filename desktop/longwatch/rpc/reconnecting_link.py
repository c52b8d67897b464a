"""A client's connection to the runtime that reconnects: it resends requests, and followed chats catch up."""

import asyncio
import base64
import contextlib
import math
import re
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Final, Protocol, TypeVar

from longwatch import __version__
from longwatch.core.access import Level
from longwatch.core.errors import UserError
from longwatch.core.events import Entry
from longwatch.core.messages import Blob, Delta
from longwatch.rpc.client import Disconnected, ProtocolMismatch, RpcClient
from longwatch.rpc.connect import Start, Unreachable, open_streams
from longwatch.rpc.methods.chats import Page, ReadBlob, ReadChat, Subscribe, Unsubscribe
from longwatch.rpc.methods.runtime import Greeting, Hello, Watch
from longwatch.rpc.notices import DeltaNotice, EventNotice, Notice, Stopping
from longwatch.rpc.requests import PROTOCOL, Mutation, Request
from longwatch.system.remote_host import RemoteHost, RuntimeLocation, SshAsker, with_host_name

if TYPE_CHECKING:
    from longwatch.rpc.remote_host import Tunnels

R = TypeVar("R")

_LOOK_AGAIN_SECONDS: Final = 1.0
_LONGEST_PAUSE_SECONDS: Final = 30.0
_SENDS: Final = 3
"""A request that this many runtimes did not live to answer may be what ends them."""


class LinkState(Enum):
    CONNECTING = auto()
    CONNECTED = auto()
    DOWN = auto()
    """The runtime was stopped on purpose, cannot start or cannot be reached. `Link.problem` says which."""


class Follower(Protocol):
    """Gets each event of a chat once and in order, across any number of reconnections."""

    def apply_entry(self, entry: Entry) -> None: ...

    def apply_delta(self, delta: Delta) -> None: ...

    def drop_deltas(self) -> None:
        """Discard the unfinished reply, which is about to be sent again from its start."""


@dataclass
class _Followed:
    follower: Follower
    after: int


class Link:
    def __init__(
        self,
        place: RuntimeLocation,
        *,
        access: Level | None = None,
        on_notice: Callable[[Notice], None] | None = None,
        on_state: Callable[[LinkState], None] = lambda _: None,
        ask: SshAsker | None = None,
        patience: float = math.inf,
    ) -> None:
        """With `on_notice`, every connection begins with a snapshot and then tells of changes.

        `ask` gets ssh's questions, but only for a connection that the user asked for. After losing a host,
        requests wait `patience` seconds for it.
        """
        self.host = place if isinstance(place, RemoteHost) else None
        self.state = LinkState.CONNECTING
        self.problem = ""
        self.alerts: tuple[str, ...] = ()
        self.stopped = False
        """Whether the problem is that the runtime was stopped."""
        self.mismatch = ""
        """How the runtime's release differs from ours, if it does."""
        self._place, self._ask, self._patience = place, ask, patience
        self._access = access
        self._on_notice = on_notice
        self._on_state = on_state
        self._client: RpcClient | None = None
        self._followed: dict[str, _Followed] = {}
        self._start: Start = "always"
        self._attended = True
        self._pid = 0
        self._clock_ahead = 0.0
        self._waits_until = -math.inf
        self._tunnels: Tunnels | None = None
        self._settled = asyncio.Event()
        self._wake = asyncio.Event()
        self._keeping = asyncio.create_task(self._reconnect_forever())

    async def call(self, request: Request[R]) -> R:
        """Send a request and return its result. After a disconnect, resend it unless it is `sent_once`."""
        if isinstance(request, Mutation) and request.request_id is None:
            request = request.but(request_id=uuid.uuid4().hex)
        sent_to: list[int] = []
        while len(sent_to) < (1 if request.sent_once else _SENDS):
            try:
                client = await self._wait_for_client()
            except UserError as error:
                if sent_to and isinstance(request, Mutation):
                    doubt = " What was sent last may have arrived." if self.host else ""
                    raise Disconnected(f"{error}{doubt}") from error
                raise
            if not (self.host and self._pid in sent_to):  # A network may drop any number of times.
                sent_to.append(self._pid)
            try:
                return await client.call(request)
            except Disconnected:
                self._on_disconnect(client)
            except ProtocolMismatch as error:
                raise UserError(f"{error} {self.mismatch}".rstrip()) from error
        raise Disconnected

    def now(self) -> float:
        """Return the time by the runtime's clock."""
        return time.time() + self._clock_ahead

    def with_host_name(self, sentence: str) -> str:
        """Replace "this computer" in a sentence by the remote host's name, if there is one."""
        return with_host_name(sentence, self.host)

    async def forward_port_of(self, address: str) -> None:
        """Tunnel a remote runtime's loopback address, so that a browser on this computer can open it."""
        if self.host:
            from longwatch.rpc.remote_host import Tunnels

            self._tunnels = self._tunnels or Tunnels(self.host, self._ask)
            await self._tunnels.open_for(address)

    async def follow(self, chat: str, after: int, follower: Follower) -> None:
        """Subscribe to a chat, and return once the follower has caught up. A chat has one follower."""
        client = await self._wait_for_client()
        self._followed[chat] = _Followed(follower, after)
        with contextlib.suppress(Disconnected):  # The next connection subscribes for us.
            await client.call(Subscribe(chat=chat, after=after))

    async def unfollow(self, chat: str) -> None:
        if self._followed.pop(chat, None) and self._client:
            with contextlib.suppress(Disconnected):
                await self._client.call(Unsubscribe(chat=chat))

    async def read_blob(self, blob: Blob) -> bytes:
        content = bytearray()
        while True:
            chunk = await self.call(ReadBlob(hash=blob.hash, offset=len(content)))
            content += base64.b64decode(chunk.base64)
            if chunk.last:
                return bytes(content)

    def start_runtime(self) -> None:
        """Try to connect again now. If the link is down, start a runtime if there is none."""
        if self.state is LinkState.DOWN:
            self._start = "always"
        if self.state is not LinkState.CONNECTED:
            self._attended = True
            self._set_state(LinkState.CONNECTING)
            self._wake.set()

    async def close(self) -> None:
        if self._tunnels:
            self._tunnels.close()
        self._keeping.cancel()
        await asyncio.wait([self._keeping])
        self.problem = "The connection to the runtime is closed."
        self._client = None
        self._settled.set()

    async def _wait_for_client(self) -> RpcClient:
        while not self._settled.is_set():
            await self._settled.wait()
        if self._client is None:
            raise UserError(self.problem)
        return self._client

    async def _reconnect_forever(self) -> None:
        pause = _LOOK_AGAIN_SECONDS
        while True:
            self._wake.clear()
            try:
                if await self._connect_once():
                    pause = _LOOK_AGAIN_SECONDS
                    continue
            except Unreachable as error:
                waits = self.state is LinkState.CONNECTING and time.monotonic() < self._waits_until
                self._set_state(LinkState.CONNECTING if waits else LinkState.DOWN, str(error))
            except UserError as error:
                self._start = "never"
                self._set_state(LinkState.DOWN, str(error))
                if self.host:  # Logins that fail again and again get a computer banned.
                    await self._wake.wait()
                    continue
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), pause)
            if self.host:
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _connect_once(self) -> bool:
        """Connect, and return when the connection has ended. Say whether there was one."""
        start, ask, self._attended = self._start, self._ask if self._attended else None, False
        if streams := await open_streams(self._place, start, ask):
            await self._run_connection(RpcClient(streams, self._dispatch_notice))
        elif self._start == start and (self.host or start != "never"):  # Or else the cause is known.
            self._start = "never"
            self._set_stopped()
        return streams is not None

    async def _run_connection(self, client: RpcClient) -> None:
        """Greet the runtime, renew the subscriptions, and wait until the connection ends."""
        with contextlib.closing(client), contextlib.suppress(Disconnected):
            await self._handshake(client)
            self._start = "unless-stopped"
            if self._on_notice:
                await client.call(Watch())
            for chat, followed in list(self._followed.items()):
                followed.follower.drop_deltas()
                with contextlib.suppress(UserError):  # The chat was deleted meanwhile.
                    await client.call(Subscribe(chat=chat, after=followed.after))
            self._client = client
            self._set_state(LinkState.CONNECTED)
            await client.wait_until_closed()
        self._on_disconnect(client)

    async def _handshake(self, client: RpcClient) -> None:
        # With no protocol named, a runtime of any release answers, and says which it speaks.
        greeting = await client.call(Hello(access=self._access))
        self.mismatch = describe_mismatch(greeting, self.host)
        if greeting.protocol != PROTOCOL:
            raise UserError(f"These releases cannot work together. {self.mismatch}")
        self.alerts, self._pid = greeting.alerts, greeting.pid
        if self.host and greeting.time:
            self._clock_ahead = greeting.time - time.time()

    def _set_stopped(self) -> None:
        where = f" on {self.host.target}" if self.host else ""
        self._set_state(LinkState.DOWN, f"The runtime{where} was stopped. Start it to go on.", stopped=True)

    def _on_disconnect(self, client: RpcClient) -> None:
        if self._client is client:
            self._client = None
            self._waits_until = time.monotonic() + self._patience
            if self._start == "never":
                self._set_stopped()
            else:
                self._set_state(LinkState.CONNECTING)

    def _set_state(self, state: LinkState, problem: str = "", *, stopped: bool = False) -> None:
        if state is LinkState.CONNECTING:
            self._settled.clear()
        else:
            self._settled.set()
        if (state, problem) != (self.state, self.problem):
            self.state, self.problem, self.stopped = state, problem, stopped
            self._on_state(state)

    def _dispatch_notice(self, notice: Notice) -> None:
        match notice:
            case EventNotice(entry=entry):
                if (followed := self._followed.get(entry.chat)) and entry.number == followed.after + 1:
                    followed.after = entry.number
                    followed.follower.apply_entry(entry)
            case DeltaNotice(chat=chat, delta=delta):
                if followed := self._followed.get(chat):
                    followed.follower.apply_delta(delta)
            case Stopping(restart=restart):
                self._start = "unless-stopped" if restart else "never"
            case _ if self._on_notice:
                self._on_notice(notice)


async def read_whole_chat(link: Link, chat: str) -> Page:
    """Read all of a chat, page by page, since it may be more than one message can carry."""
    pages = [await link.call(ReadChat(chat=chat))]
    while pages[-1].has_older:
        pages.append(await link.call(ReadChat(chat=chat, before=pages[-1].entries[0].number, limit=1000)))
    return pages[0].but(entries=tuple(entry for page in reversed(pages) for entry in page.entries))


def describe_mismatch(greeting: Greeting, host: RemoteHost | None) -> str:
    """Name the client's and the runtime's versions and the way out, or return "" if they match."""
    if (greeting.protocol, greeting.version) == (PROTOCOL, __version__):
        return ""
    if host is None:
        return (
            f"This is Longwatch {__version__}, and the runtime is {greeting.version}. "
            "Run `longwatch runtime restart` with the newer one."
        )
    both = f"This computer has Longwatch {__version__}, and {host.target} runs {greeting.version}."
    if _version_key(greeting.protocol, greeting.version) > _version_key(PROTOCOL, __version__):
        return f"{both} Upgrade it on this computer."
    return f"{both} Upgrade it on {host.target}, then run `longwatch --host {host.target} runtime restart`."


def _version_key(protocol: int, version: str) -> tuple[int, ...]:
    return (protocol, *map(int, re.findall(r"\d+", version)))

"""The life cycle of one MCP server: connecting, restarting after a crash, and staying failed."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Final

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError
from longwatch.core.mcp_servers import ServerState, Status
from longwatch.mcp.connecting import ConnectionAttempt
from longwatch.mcp.failures import ServerFailure
from longwatch.mcp.launcher import ServerLauncher, named_folders
from longwatch.mcp.log_buffer import LogBuffer
from longwatch.mcp.oauth_tokens import TokenStore
from longwatch.mcp.requester import Requester
from longwatch.mcp.results import ServerError, ServerListing
from longwatch.mcp.tool_catalog import ServerCatalog
from longwatch.mcp.variables import resolve_variables
from longwatch.system.keys import KeyChain
from longwatch.system.lazy_import import load_module
from longwatch.system.login_shell import LoginShell
from longwatch.system.paths import real_path
from longwatch.system.system_keyring import HOW_TO_UNLOCK, KeyringLocked

if TYPE_CHECKING:
    from longwatch.mcp.oauth_sign_in import OAuthSignIn
    from longwatch.mcp.session import McpSession

log = logging.getLogger(__name__)

_BACKOFF_SECONDS: Final = (0.2, 1, 2, 4)
_HEALTHY_SECONDS: Final = 60
"""A server that stayed up for this long has its earlier crashes forgiven."""
_HEALTHY_REMOTE_SECONDS: Final = 2
"""Some forget their sessions every few seconds, and connecting again costs little."""
_RETRY_SECONDS: Final = 30
_STOP_SECONDS: Final = 1.5
_CHANGED_IN_PLACE: Final = {"expose", "disabled_tools", "call_timeout"}


@dataclass(eq=False, repr=False)
class ManagedServer:
    name: str
    config: McpServer
    _launcher: ServerLauncher
    _login_shell: LoginShell
    _keys: KeyChain
    _token_folder: Path
    _default_requester: Requester
    _on_change: Callable[[], None]

    def __post_init__(self) -> None:
        self.log = LogBuffer(self._keys.mask)
        self.catalog = ServerCatalog(self.name, self.config, ServerListing())
        self.state = ServerState(name=self.name, status="disabled")
        self.named_folders: list[Path] = []
        self.sign_in: OAuthSignIn | None = None
        """Set for a server with an address and no Authorization header of its own."""
        self._session: McpSession | None = None
        self._owner: asyncio.Task[None] | None = None
        self._stopping: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._started_at = 0.0
        self._connected_at: float | None = None
        self.restart()

    def is_available_in(self, folder: Path | None) -> bool:
        own = self.config.folder
        return own is None or (folder is not None and folder.is_relative_to(real_path(own, Path.home())))

    def configure(self, config: McpServer) -> None:
        """Apply a new config, and restart the server if the change needs it."""
        before = dict(self.config)
        changed = {name for name, value in config if value != before[name]}
        self.config = config
        if changed - _CHANGED_IN_PLACE:
            self.restart()
        elif changed:
            self._rebuild_and_publish(self.catalog.listing)

    def restart(self) -> None:
        if self._owner and self._owner.cancel():
            self._stopping.add(self._owner)
            self._owner.add_done_callback(self._stopping.discard)
        self._started_at, self.sign_in = _now(), None
        self._owner = asyncio.create_task(self._supervise())
        self._set_disconnected("connecting" if self.config.enabled else "disabled")

    async def wait_for_old_processes(self) -> None:
        """Return once its earlier processes, and all that they started, are gone."""
        while self._stopping:
            # Again and again: anyio swallows a cancellation that arrives just as it opens a connection.
            for owner in (await asyncio.wait(self._stopping, timeout=_STOP_SECONDS))[1]:
                owner.cancel()

    def retry_if_unreachable(self) -> None:
        """Restart a server that was unreachable a while ago, since the network may be back."""
        is_due = self.state.status == "failed" and _now() > self._started_at + _RETRY_SECONDS
        if is_due and self.state.problem == "unreachable":
            self.restart()

    async def wait_while_connecting(self, patience: float | None = None) -> None:
        """Wait until the server is no longer connecting, or has been for `patience` seconds."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(None if patience is None else self._started_at + patience):
                while self.state.status == "connecting" or (self._session and self._session.closed.is_set()):
                    await self._changed.wait()

    async def session(self) -> "McpSession":
        """Return the live session. Retry an unreachable server and wait for it, or raise UserError."""
        if self._session is None or self._session.closed.is_set():
            self.retry_if_unreachable()
            await self.wait_while_connecting()
        if self._session:
            return self._session
        if self.state.status == "disabled":
            raise UserError(f"The MCP server {self.name} is disabled.")
        raise ServerError(f"The MCP server {self.name} is not running. {self.state.error}\n{self.state.fix}")

    async def connected_catalog(self, *, afresh: bool = False) -> ServerCatalog:
        """Return the server's catalog, once it has connected."""
        session = await self.session()
        if afresh:
            await self._refresh_listing(session)
        return self.catalog

    async def sign_out(self) -> None:
        """Revoke and delete the tokens, and restart the server if it had any."""
        had_tokens = self.sign_in is not None and await self.sign_in.revoke()
        await self._token_store().delete_tokens_and_key()
        if had_tokens:
            self.restart()

    def _token_store(self) -> TokenStore:
        return TokenStore(self.name, self._keys, self._token_folder)

    async def _supervise(self) -> None:
        await self.wait_for_old_processes()
        if not self.config.enabled:
            return
        with contextlib.ExitStack() as life:
            failure = await self._serve_with_restarts(life)
            self._set_disconnected("failed", failure)
            if self.sign_in:
                if failure.problem == "needs_sign_in":
                    with contextlib.suppress(UserError):
                        await self.sign_in.ask_user_to_sign_in(self._default_requester)
                await asyncio.Event().wait()  # A sign-in can be begun for as long as this lives.

    async def _serve_with_restarts(self, life: contextlib.ExitStack) -> ServerFailure:
        """Serve, and restart after a crash. A server that never connected is not tried again."""
        waits: list[float] | None = None
        while True:
            self._connected_at = None
            failure = await self._connect_and_serve(life)
            if asyncio.current_task() is not self._owner:
                raise asyncio.CancelledError  # On its way out, the SDK can put an error in its place.
            healthy = _HEALTHY_SECONDS if self.config.command else _HEALTHY_REMOTE_SECONDS
            if self._connected_at and (waits is None or _now() > self._connected_at + healthy):
                waits = [*_BACKOFF_SECONDS]
            if not waits or failure.problem in ("needs_sign_in", "needs_value", "not_found"):
                return failure
            self._set_disconnected("connecting", failure)
            await asyncio.sleep(waits.pop(0))

    async def _connect_and_serve(self, life: contextlib.ExitStack) -> ServerFailure:
        owner = asyncio.current_task()
        try:
            config = await resolve_variables(self.config, self._login_shell, self._keys)
            self.named_folders = named_folders(config)
            attempt = ConnectionAttempt(
                self.name, config, self._default_requester, self.log, partial(self._publish_and_watch, owner)
            )
            if config.url is None:
                await attempt.connect_stdio(self._launcher)
            if self.sign_in is None and "authorization" not in map(str.lower, config.headers):
                await self._token_store().check_key()
                self.sign_in = life.enter_context(contextlib.closing(await self._make_sign_in(config)))
            await attempt.connect_http(self.sign_in, self._keys)
        except ServerFailure as failure:
            return failure
        except KeyringLocked as error:
            return ServerFailure("keyring_locked", error.cause, HOW_TO_UNLOCK)
        except UserError as error:
            return ServerFailure("other", str(error))
        except Exception as error:  # One server's fault must not reach the others.
            log.exception("MCP server %s failed", self.name)
            return ServerFailure("other", f"Longwatch hit a fault of its own: {error!r}.")

    async def _make_sign_in(self, config: McpServer) -> "OAuthSignIn":
        await load_module("longwatch.mcp.oauth_sign_in")
        from longwatch.mcp.oauth_sign_in import OAuthSignIn

        return OAuthSignIn(self.name, config, self._token_store(), self._keys.mask, self._on_sign_in_ended)

    async def _publish_and_watch(self, owner: object, session: "McpSession", listing: ServerListing) -> None:
        signed_in = self.sign_in is not None and await self.sign_in.has_tokens()
        if owner is not self._owner:
            return  # It was restarted or disabled just as it connected, and has yet to hear of that.
        self._session, self._connected_at = session, _now()
        self.state = ServerState(
            name=self.name,
            status="connected",
            transport=session.transport,
            signed_in=signed_in,
            version=self.state.version,
        )
        self._rebuild_and_publish(listing)
        while True:
            await session.wait_for_list_change()
            await self._refresh_listing(session)

    async def _refresh_listing(self, session: "McpSession") -> None:
        try:
            listing = await session.fetch_listing(self.config.call_timeout)
        except ServerError as error:
            self.log.add(f"[Its new lists could not be read. {error}]")
        else:
            if session is self._session:
                self._rebuild_and_publish(listing)

    def _on_sign_in_ended(self, error: ServerError | None) -> None:
        if error:
            self.log.add(f"[{error}]")
            if self.state.status == "failed":
                self._publish_state(self.state.but(error=str(error)))
        elif self.state.status == "connected":
            self._publish_state(self.state.but(signed_in=True))
        else:
            self.restart()

    def _rebuild_and_publish(self, listing: ServerListing) -> None:
        self.catalog = ServerCatalog(self.name, self.config, listing)
        self._publish_state(self.catalog.with_counts(self.state).but(version=self.state.version + 1))

    def _set_disconnected(self, status: Status, failure: ServerFailure | None = None) -> None:
        self._session = None
        self.state = ServerState(name=self.name, status=status, version=self.state.version)
        if failure:
            error = self._keys.mask(failure.cause)
            self.state = self.state.but(
                error=error, problem=failure.problem, fix=failure.fix, missing=failure.missing
            )
        self._rebuild_and_publish(ServerListing())

    def _publish_state(self, state: ServerState) -> None:
        self.state = state
        self._changed.set()
        self._changed.clear()
        self._on_change()


def _now() -> float:
    return asyncio.get_running_loop().time()

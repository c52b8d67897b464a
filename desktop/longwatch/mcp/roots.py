"""Updating the roots of a server of an older revision, which keeps them between requests.

The protocol has no acknowledgement of new roots, and a call that comes too early goes to the wrong folder.
"""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from mcp import MCPError, types
from mcp.client.session import ClientSession

from longwatch.mcp.input_requests import list_roots

_ASK_SECONDS: Final = 2
_SETTLE_SECONDS: Final = 0.05
_FILESYSTEM_SERVER: Final = "secure-filesystem-server"
_MOST_POLLS: Final = 100
_POLL_SECONDS: Final = 0.01


class Roots:
    def __init__(self, named: Sequence[Path]) -> None:
        self.folders = list(named)
        self._named = named
        self._applied = True
        self._ever_asked = False
        self._asked = asyncio.Event()
        self._updating = asyncio.Lock()

    async def handle_list_request(self, context: object) -> types.ListRootsResult:
        self._ever_asked = True
        self._asked.set()
        return list_roots(self.folders)

    async def update(self, session: ClientSession, folders: Sequence[Path]) -> None:
        """Give the server new roots. Order counts: it takes a relative path to be in the first root."""
        wanted = list(dict.fromkeys([*folders, *self._named]))
        async with self._updating:
            if self._applied and wanted == self.folders:
                return
            self.folders, self._applied = wanted, False
            self._asked.clear()
            await session.send_notification(types.RootsListChangedNotification())
            with contextlib.suppress(MCPError):
                if session.server_info and session.server_info.name == _FILESYSTEM_SERVER:
                    await self._wait_until_allowed(session)
                elif self._ever_asked:
                    await self._wait_until_fetched(session)
            self._applied = True

    async def _wait_until_fetched(self, session: ClientSession) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ASK_SECONDS):
                await self._asked.wait()
                await asyncio.sleep(_SETTLE_SECONDS)
                await session.send_ping()

    async def _wait_until_allowed(self, session: ClientSession) -> None:
        """Poll server-filesystem, which serves calls under the old roots while it checks the new ones.

        In a container it never allows them. Polls are counted, not seconds, so a slow one gets longer.
        """
        wanted = [str(folder) for folder in self.folders if folder.is_dir()]
        for _ in range(_MOST_POLLS):
            match (await session.call_tool("list_allowed_directories")).content:
                case [types.TextContent(text=text)] if text.splitlines()[1:] == wanted:
                    return
            await asyncio.sleep(_POLL_SECONDS)

"""The roots of a server of an older revision, which keeps them between requests.

The protocol has no word for "I have taken them in", and a call that comes first goes to the wrong folder.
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
_MOST_LOOKS: Final = 100
_LOOK_SECONDS: Final = 0.01


class Roots:
    def __init__(self, named: Sequence[Path]) -> None:
        self.folders = list(named)
        self._named = named
        self._taken_in = True
        self._ever_asked = False
        self._asked = asyncio.Event()
        self._telling = asyncio.Lock()

    async def answer(self, context: object) -> types.ListRootsResult:
        self._ever_asked = True
        self._asked.set()
        return list_roots(self.folders)

    async def tell(self, session: ClientSession, folders: Sequence[Path]) -> None:
        """The order counts: a server takes a relative path to be in the first root."""
        wanted = list(dict.fromkeys([*folders, *self._named]))
        async with self._telling:
            if self._taken_in and wanted == self.folders:
                return
            self.folders, self._taken_in = wanted, False
            self._asked.clear()
            await session.send_notification(types.RootsListChangedNotification())
            with contextlib.suppress(MCPError):
                if session.server_info and session.server_info.name == _FILESYSTEM_SERVER:
                    await self._see_them_allowed(session)
                elif self._ever_asked:
                    await self._give_it_time(session)
            self._taken_in = True

    async def _give_it_time(self, session: ClientSession) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ASK_SECONDS):
                await self._asked.wait()
                await asyncio.sleep(_SETTLE_SECONDS)
                await session.send_ping()

    async def _see_them_allowed(self, session: ClientSession) -> None:
        """server-filesystem checks new roots on the disk, and serves calls under the old ones meanwhile.

        In a container it never allows them. Looks are counted, not seconds, so a slow one gets longer.
        """
        wanted = [str(folder) for folder in self.folders if folder.is_dir()]
        for _ in range(_MOST_LOOKS):
            match (await session.call_tool("list_allowed_directories")).content:
                case [types.TextContent(text=text)] if text.splitlines()[1:] == wanted:
                    return
            await asyncio.sleep(_LOOK_SECONDS)

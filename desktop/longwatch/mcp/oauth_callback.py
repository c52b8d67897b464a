"""The loopback address at which a browser begins an OAuth sign-in, and to which it comes back."""

import asyncio
import contextlib
import html
import secrets
from collections.abc import Awaitable, Callable
from typing import Final
from urllib.parse import quote

from longwatch.core.errors import UserError

_HEAD_SECONDS: Final = 10
_REDIRECT: Final = "HTTP/1.0 302 Found\r\nCache-Control: no-store\r\nLocation: {address}\r\n\r\n"
_PAGE: Final = """\
<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark"><title>Longwatch</title>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 32em; margin: 20vh auto; padding: 0 1em">
<h2>{title}</h2><p>{text}</p>"""


class CallbackListener:
    """Begins a sign-in only on a visit, since one expires in minutes and its prompt may wait for days."""

    def __init__(
        self,
        port: int | None,
        begin: Callable[[str], Awaitable[str]],
        finish: Callable[[str], Awaitable[None]],
    ) -> None:
        """`begin` turns our origin into the address to redirect to. `finish` gets the callback's URL."""
        self._port = port
        self._begin = begin
        self._finish = finish
        self._start_path = f"/{secrets.token_urlsafe(16)}"
        self._origin = ""
        self._listener: asyncio.Server | None = None
        self._opening = asyncio.Lock()

    async def open(self) -> str:
        """Listen on a local port, and return the address that starts the sign-in."""
        async with self._opening:
            if self._listener is None:
                # A fixed port is for an address that was registered, and those say localhost by custom.
                host = "localhost" if self._port else "127.0.0.1"
                try:
                    self._listener = await asyncio.start_server(self._serve, "127.0.0.1", self._port or 0)
                except OSError as error:
                    raise UserError(
                        f"The sign-in cannot come back to port {self._port}: {error.strerror}. "
                        "Close the program that has it, or change oauth.callback_port."
                    ) from None
                self._origin = f"http://{host}:{self._listener.sockets[0].getsockname()[1]}"
        return self._origin + self._start_path

    def close(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ignored = OSError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError
        with contextlib.closing(writer), contextlib.suppress(*ignored):
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _HEAD_SECONDS)
            target = head.decode("latin-1").partition(" ")[2].partition(" ")[0]
            writer.write(await self._response_to(target))
            await writer.drain()

    async def _response_to(self, target: str) -> bytes:
        try:
            if target == self._start_path:
                address = quote(await self._begin(self._origin), safe="%/:?#[]@!$&'()*+,;=")
                return _REDIRECT.format(address=address).encode()
            if not (target.startswith("/") and target.partition("?")[0].endswith("/callback")):
                return _html_reply("404 Not Found", "Nothing here", "Begin the sign-in in Longwatch.")
            await self._finish(self._origin + target)
        except UserError as error:
            return _html_reply("400 Bad Request", "The sign-in failed", str(error))
        return _html_reply("200 OK", "You are signed in", "You can close this tab and go back to Longwatch.")


def _html_reply(status: str, title: str, text: str) -> bytes:
    head = f"HTTP/1.0 {status}\r\nContent-Type: text/html; charset=utf-8\r\nCache-Control: no-store\r\n\r\n"
    return (head + _PAGE.format(title=title, text=html.escape(text))).encode(errors="replace")

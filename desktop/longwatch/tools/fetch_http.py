"""The HTTP side of the `fetch` tool. It is a module of its own so that httpx loads only when needed."""

import asyncio
import contextlib
from typing import Final

import httpx2

from longwatch import __version__
from longwatch.attachments.html import page_as_markdown
from longwatch.core import wording
from longwatch.core.attachments import image_type
from longwatch.core.errors import UserError
from longwatch.core.limits import FETCH_BYTES
from longwatch.core.messages import CallStatus
from longwatch.mcp.results import ResultFile
from longwatch.system.hostnames import DnsLookup
from longwatch.system.http import PinnedTransport
from longwatch.system.text_file import TextFile
from longwatch.tools.tool import Output

_MOST_REDIRECTS: Final = 10


def host_of(url: str) -> str:
    """The host that the request would go to, read by the parser that will send it."""
    with contextlib.suppress(httpx2.InvalidURL, ValueError):
        address = httpx2.URL(url)
        if address.scheme in ("http", "https") and address.raw_host:
            return address.raw_host.decode().lower().rstrip(".")
    raise UserError(f"{url!r} is not a web address that starts with http:// or https://.")


def port_of(url: str) -> int:
    address = httpx2.URL(url)
    return address.port or (443 if address.scheme == "https" else 80)


def _is_same_site(url: str, other: str) -> bool:
    """Say whether host and port are the same. A rule may name a port, so only 80 and 443 count as one."""
    ports = {port_of(url), port_of(other)}
    return host_of(url) == host_of(other) and (len(ports) == 1 or ports == {80, 443})


async def fetch_url(url: str, lookup: DnsLookup) -> Output:
    """Get an address, following redirects on its host. Another host needs its own call and permission."""
    headers = {"User-Agent": f"Longwatch/{__version__}"}
    transport = await asyncio.to_thread(PinnedTransport, lookup)
    try:
        async with httpx2.AsyncClient(headers=headers, timeout=None, transport=transport) as client:
            for _ in range(_MOST_REDIRECTS):
                async with client.stream("GET", url) as response:
                    if response.next_request is None:
                        return await asyncio.to_thread(_to_output, response, await _read_body(response))
                    target = str(response.next_request.url)
                if not _is_same_site(url, target):
                    return Output(
                        f"This redirects to another host. Fetch that if you need it: {target}",
                        summary="redirect",
                    )
                url = target
    except httpx2.HTTPError as error:
        raise UserError(f"{url} could not be fetched: {str(error) or type(error).__name__}") from error
    raise UserError(f"{url} redirects more than {_MOST_REDIRECTS} times.")


async def _read_body(response: httpx2.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > FETCH_BYTES:
            raise UserError(f"{response.url} is over the limit of {wording.size(FETCH_BYTES)}.")
    return bytes(body)


def _to_output(response: httpx2.Response, body: bytes) -> Output:
    size = wording.size(len(body))
    if response.is_success and (media_type := image_type(body)):
        return Output(f"The image at {response.url}.", summary=size, images=[ResultFile(body, media_type)])
    kind = response.headers.get("content-type", "data")
    if (file := TextFile.decode(body)) is None:
        raise UserError(f"{response.url} is {size} of {kind}, which is not text.")
    response.default_encoding = file.encoding  # For a server that names no charset.
    try:
        text = body.decode(response.encoding or file.encoding, errors="replace").removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        raise UserError(f"{response.url} claims the charset {response.encoding}, which is not one.") from None
    if "html" in kind:
        text = page_as_markdown(text)
    if response.is_success:
        return Output(text or "[The answer is empty.]", summary=size)
    status = f"HTTP {response.status_code}"
    return Output(f"{status} {response.reason_phrase}\n{text}", CallStatus.ERROR, status)

"""The transports of all HTTP clients. Importing this loads httpx2, so do it where it is first needed."""

import contextlib
import ssl
from typing import Final

import httpx2

# No public API says whether a URL would go through a proxy, which `PinnedTransport` must know. `mounts=` is
# no help: hosts in NO_PROXY go to the client's default transport, and replacing that ends all proxying.
from httpx2._utils import URLPattern, get_environment_proxies

from longwatch.system.hostnames import DnsLookup, is_loopback

_LIMITS: Final = httpx2.Limits(max_connections=100, max_keepalive_connections=20)
_NEXT_ADDRESS_SECONDS: Final = 3


class Transport(httpx2.AsyncBaseTransport):
    """Sends each request through the user's proxy, unless it is for this computer or in `NO_PROXY`."""

    def __init__(self, verify: ssl.SSLContext | bool = True, limits: httpx2.Limits = _LIMITS) -> None:
        self._certificates = httpx2.create_ssl_context(verify=verify)
        self._limits = limits
        self._proxies = {URLPattern(pattern): proxy for pattern, proxy in get_environment_proxies().items()}
        self._pools: dict[str | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await self.pool(self.proxy_for(request.url)).handle_async_request(request)

    async def aclose(self) -> None:
        for pool in list(self._pools.values()):
            await pool.aclose()

    def proxy_for(self, url: httpx2.URL) -> str | None:
        if is_loopback(url.host):
            return None
        return next((self._proxies[each] for each in sorted(self._proxies) if each.matches(url)), None)

    def pool(self, proxy: str | None) -> httpx2.AsyncHTTPTransport:
        """Return the connection pool for a proxy. An unusable proxy fails only its own requests."""
        if proxy not in self._pools:
            try:
                self._pools[proxy] = httpx2.AsyncHTTPTransport(
                    verify=self._certificates, limits=self._limits, proxy=proxy
                )
            except (ImportError, ValueError, httpx2.InvalidURL) as error:
                raise httpx2.ProxyError(f"the proxy cannot be used: {error}") from None
        return self._pools[proxy]


class PinnedTransport(Transport):
    """Connects only to the addresses of one look-up. TLS still verifies the name in the URL."""

    def __init__(self, lookup: DnsLookup) -> None:
        super().__init__()
        self._lookup = lookup

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if proxy := self.proxy_for(request.url):
            addresses = [*filter(is_loopback, await self._lookup.addresses_within() or ())]
            if not addresses:  # A proxy needs the name, to filter by it and to reach what only it knows.
                return await self.pool(proxy).handle_async_request(request)
        else:
            addresses = [*await self._lookup.addresses()]
        if not addresses:
            raise httpx2.ConnectError(f"no address was found for {request.url.host}")
        for address in addresses[:-1]:
            with contextlib.suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await self._send_to(address, request, _NEXT_ADDRESS_SECONDS)
        return await self._send_to(addresses[-1], request, None)

    async def _send_to(self, address: str, request: httpx2.Request, connect: float | None) -> httpx2.Response:
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={
                "timeout": {**request.extensions.get("timeout", {}), "connect": connect},
                "sni_hostname": request.url.raw_host.decode().rstrip("."),
            },
        )
        return await self.pool(None).handle_async_request(pinned)

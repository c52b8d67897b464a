"""A provider's address and key, and the HTTP client that sends the key there and nowhere else."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final, Self
from urllib.parse import urlsplit

from longwatch.core.config import Provider
from longwatch.core.models import PRESETS, Api
from longwatch.system.hostnames import is_loopback

if TYPE_CHECKING:
    import httpx2

_CONNECT_SECONDS: Final = 15.0
_HARMLESS_HEADERS: Final = frozenset(
    {"accept", "accept-encoding", "anthropic-beta", "content-length", "content-type", "host", "user-agent"}
)


@dataclass(frozen=True)
class ProviderEndpoint:
    name: str
    api: Api
    url: str
    key: str | None = field(default=None, repr=False)
    key_variable: str | None = None
    """The environment variable that the key came from, if it did."""
    built_in: bool = False
    """Whether this is our own engine."""

    @classmethod
    def of(cls, name: str, provider: Provider, key: str | None, key_variable: str | None = None) -> Self:
        maker = next(preset for preset in PRESETS if preset.name == provider.api.removesuffix("-responses"))
        url = base_url(provider.api, provider.base_url or maker.base_url)
        return cls(name, provider.api, url, key, key_variable)

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def on_this_computer(self) -> bool:
        return is_loopback(urlsplit(self.url).hostname or "")

    @property
    def needs_key(self) -> bool:
        return any(preset.key_variables and self._is_at(preset.base_url) for preset in PRESETS)

    def is_preset(self, name: str) -> bool:
        """Return whether this is that service, by address or (for a proxy or another port) by name."""
        addresses = (preset.base_url for preset in PRESETS if preset.name == name)
        return self.name == name or any(map(self._is_at, addresses))

    def _is_at(self, url: str) -> bool:
        return self.host.replace("localhost", "127.0.0.1") == urlsplit(url).netloc

    def open_client(self, silence_seconds: float) -> "httpx2.AsyncClient":
        """Make the HTTP client. Call it from a thread: it imports the library and loads certificates."""
        import httpx2

        from longwatch.backends.stream_compat import repair_response
        from longwatch.system.http import Transport

        is_local = self.on_this_computer
        origin = httpx2.URL(self.url).netloc

        async def set_headers(request: httpx2.Request) -> None:
            # The SDKs add keys, accounts and whole headers from the environment, whatever the address.
            for name in set(request.headers) - _HARMLESS_HEADERS:
                del request.headers[name]
            if request.url.netloc == origin:
                request.headers.update(self._auth_headers())

        transport = Transport(
            # With no TLS, certificates only cost time.
            verify=not (is_local and self.url.startswith("http:")),
            # llama.cpp drops some requests that reuse a connection, and on loopback a new one is free.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0 if is_local else 8),
        )
        transport.pool(transport.proxy_for(httpx2.URL(self.url)))  # A bad proxy is said now, and not retried.
        return httpx2.AsyncClient(
            timeout=httpx2.Timeout(silence_seconds, connect=_CONNECT_SECONDS),
            transport=transport,
            event_hooks={"request": [set_headers], "response": [repair_response]},
        )

    def _auth_headers(self) -> dict[str, str]:
        headers = {"anthropic-version": "2023-06-01"} if self.api == "anthropic" else {}
        if self.key and self.api == "google":
            headers["x-goog-api-key"] = self.key
        elif self.key:
            headers["authorization"] = f"Bearer {self.key}"
            if self.api == "anthropic":
                headers["x-api-key"] = self.key  # Servers that imitate the API know only one or the other.
        return headers


def base_url(api: Api, pasted: str) -> str:
    """Convert any form of address that people paste into the form that the API's SDK wants."""
    parts = urlsplit(pasted.strip())
    whole = parts.path.rstrip("/")
    path = re.sub(r"/(chat/completions|responses|messages|models)$", "", whole)
    if api in ("anthropic", "google"):
        path = re.sub(r"/v1(beta)?$", "", path)
    elif parts.hostname == "openrouter.ai":
        path = "/api/v1"
    elif not whole:
        path = "/v1"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{path}"

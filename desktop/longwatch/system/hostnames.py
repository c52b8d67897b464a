"""Recognises loopback hosts, keeps them off the proxy, and resolves host names."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Final

_LOOPBACK: Final = ("localhost", ".localhost", "127.0.0.1", "127.0.0.0/8", "::1", "0.0.0.0")


def is_loopback(host: str) -> bool:
    """Whether a connection to this host stays on this computer. No name is looked up."""
    host = host.lower().rstrip(".")
    address = _parse_ip_address(host)
    if address is None:
        return f".{host}".endswith(".localhost")
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return address.is_loopback or address.is_unspecified  # Servers print 0.0.0.0, and people paste it.


def bypassing_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    """Return a child's environment with this computer added to `NO_PROXY`, if it names a proxy."""
    proxies = ("http_proxy", "https_proxy", "all_proxy")
    if not any(value for name, value in environment.items() if name.lower() in proxies):
        return dict(environment)
    names = ("no_proxy", "NO_PROXY")  # Programs differ in which they read first.
    listed = [host.strip() for name in names for host in environment.get(name, "").split(",")]
    hosts = "*" if "*" in listed else ",".join(dict.fromkeys(filter(None, [*listed, *_LOOPBACK])))
    return {**environment, **dict.fromkeys(names, hosts)}


class DnsLookup:
    """One DNS look-up, whose answer is shared by whoever checks the host and whoever connects to it."""

    def __init__(self, host: str) -> None:
        self._found: Future[tuple[str, ...]] = Future()
        self._found.set_running_or_notify_cancel()
        if address := _parse_ip_address(host):
            self._found.set_result((str(address),))
        else:
            # Not in a pool: a look-up cannot be stopped, and would hold up the runtime's exit there.
            threading.Thread(target=self._resolve, args=[host], daemon=True).start()

    async def addresses(self) -> tuple[str, ...]:
        """Wait for the answer, which is empty for an unknown name."""
        return await asyncio.wrap_future(self._found)

    async def addresses_within(self, seconds: float = 4) -> tuple[str, ...] | None:
        """Return the addresses, or None if the look-up takes too long."""
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(self.addresses(), seconds)
        return None

    def _resolve(self, host: str) -> None:
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, ValueError):
            found = []
        self._found.set_result(tuple(dict.fromkeys(str(each[4][0]) for each in found)))


def _parse_ip_address(host: str) -> IPv4Address | IPv6Address | None:
    with contextlib.suppress(ValueError):
        return ip_address(host)
    with contextlib.suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))  # Such as 127.1 and 0x7f000001.
    return None

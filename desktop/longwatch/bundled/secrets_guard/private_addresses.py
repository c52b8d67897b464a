"""Tells whether a host is on this computer or its private network."""

import contextlib
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Final
from urllib.parse import unquote

_LOCAL_NAMES: Final = (".localhost", ".local", ".internal", ".home.arpa")
_CARRY_IPV4: Final = ip_network("64:ff9b::/96"), ip_network("::ffff:0:0/96"), ip_network("::/96")


def reason_to_ask(host: str, found: Sequence[str] | None) -> str | None:
    """Say why to ask about a host that resolved to `found`, which is None if that took too long."""
    if address := _parse_ip_address(host):
        return f"{address} is a private address" if _is_private(address) else None
    if f".{host}".endswith(_LOCAL_NAMES):
        return f"{host} is a private address"
    if found is None:
        return f"{host} could not be looked up in time, so it may be a private address"
    for address in filter(None, map(_parse_ip_address, found)):
        if _is_private(address):
            return f"{host} leads to the private address {address}"
    return None


def _parse_ip_address(host: str) -> IPv4Address | IPv6Address | None:
    host = unquote(host).strip("[]").partition("%")[0]
    with contextlib.suppress(ValueError):
        return ip_address(host)
    with contextlib.suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))  # Such as 127.1, 0x7f000001 and 0177.0.0.1.
    return None


def _is_private(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if any(address in network for network in _CARRY_IPV4):
            return _is_private(IPv4Address(address.packed[-4:]))
        if address.sixtofour or address.is_site_local:
            return address.sixtofour is None or _is_private(address.sixtofour)
    return not address.is_global or address.is_multicast

"""What to say when a client and its runtime are of different releases."""

import re

from longwatch import __version__
from longwatch.rpc.methods.runtime import Greeting
from longwatch.rpc.requests import PROTOCOL
from longwatch.system.remote_host import RemoteHost


def mismatch(greeting: Greeting, host: RemoteHost | None) -> str:
    """Both versions and the way out, or nothing if they are the same."""
    if (greeting.protocol, greeting.version) == (PROTOCOL, __version__):
        return ""
    if host is None:
        return (
            f"This is Longwatch {__version__}, and the runtime is {greeting.version}. "
            "Run `longwatch runtime restart` with the newer one."
        )
    both = f"This computer has Longwatch {__version__}, and {host.target} runs {greeting.version}."
    if _age(greeting.protocol, greeting.version) > _age(PROTOCOL, __version__):
        return f"{both} Upgrade it on this computer."
    return f"{both} Upgrade it on {host.target}, then run `longwatch --host {host.target} runtime restart`."


def _age(protocol: int, version: str) -> tuple[int, ...]:
    return (protocol, *map(int, re.findall(r"\d+", version)))

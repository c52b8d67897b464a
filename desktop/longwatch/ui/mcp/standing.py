"""How a server is doing, in a word and a sign."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from longwatch.core.servers import ServerState, Transport

TRANSPORTS: Final[Mapping[Transport, str]] = {"stdio": "stdio", "http": "HTTP", "sse": "SSE"}


class Standing(NamedTuple):
    words: str
    icon: str
    colour: str


def standing(now: ServerState) -> Standing:
    match now:
        case ServerState(status="connected"):
            return Standing("Connected", "circle-check", "good")
        case ServerState(status="disabled"):
            return Standing("Off", "circle-pause", "muted")
        case ServerState(problem="needs_sign_in"):
            return Standing("Needs sign-in", "key-round", "attention")
        case ServerState(problem="needs_value"):
            return Standing("Needs a value", "key-round", "attention")
        case ServerState(problem="keyring_locked"):
            return Standing("Needs the keyring", "key-round", "attention")
        case ServerState(status="failed"):
            return Standing("Failed", "circle-alert", "bad")
        case ServerState(error=None):
            return Standing("Connecting…", "loader-circle", "accent")
        case _:
            return Standing("Restarting…", "rotate-cw", "attention")

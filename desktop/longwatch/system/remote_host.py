"""Names another machine whose runtime a client uses. This is imported before the window's first paint."""

import hashlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Final, Literal, NamedTuple, TypeAlias

from longwatch.core.errors import UserError
from longwatch.system.paths import Paths

_USER: Final = r"(\w[\w.+@-]*@)?"
_NAME: Final = r"\w[\w.+-]*"
_IPV6: Final = r"[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*"
# Before 9.6, ssh put both names unchecked into the shell line of a ProxyCommand, after decoding a URL's `%`.
_TARGET: Final = rf"{_USER}({_NAME}|{_IPV6}(%{_NAME})?)|ssh://{_USER}({_NAME}|\[{_IPV6}\])(:\d+)?/?"


class SshQuestion(NamedTuple):
    """A prompt from ssh or from the host: for a password, or to trust a host key."""

    kind: Literal["secret", "trust"]
    text: str


SshAsker: TypeAlias = Callable[[SshQuestion], Awaitable[str | None]]
"""Puts ssh's question to the user, and gives None if they decline."""


@dataclass(frozen=True)
class RemoteHost:
    target: str
    """The destination argument of ssh."""
    secrets: dict[SshQuestion, str] = field(default_factory=dict, compare=False, repr=False)
    """The passwords and passphrases that were typed, kept in memory only, for reconnecting."""

    def __post_init__(self) -> None:
        if not re.fullmatch(_TARGET, self.target):
            raise UserError(
                f"{self.target!r} is not an SSH target. Give a name from ~/.ssh/config, USER@HOST, "
                "or ssh://USER@HOST:PORT."
            )


RuntimeLocation: TypeAlias = Paths | RemoteHost
"""Where a runtime is: local folders, or another machine."""


def with_host_name(sentence: str, host: RemoteHost | None) -> str:
    """Replace "this computer" in one of our own sentences with the remote host's name."""
    return sentence.replace("this computer", host.target) if host else sentence


def window_paths(paths: Paths, host: RemoteHost | None) -> Paths:
    """Return the local folders of a host's window, which has its own lock, tabs and drafts."""
    if host is None:
        return paths
    return replace(paths, data=paths.data / "hosts" / hashlib.sha256(host.target.encode()).hexdigest()[:16])

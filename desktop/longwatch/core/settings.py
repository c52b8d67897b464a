"""The set-up as clients see it. No key is ever part of it."""

from typing import Literal, TypeAlias

from longwatch.core.access import Level
from longwatch.core.config import Config, Permissions, Provider
from longwatch.core.record import Record

KeyStore: TypeAlias = Literal["keyring", "file"]
KeyringState: TypeAlias = Literal["unlocked", "locked", "missing"]
KeySource: TypeAlias = Literal["environment", "keyring", "file", "none"]


class Settings(Record):
    config: Config
    """The last version of the file that could be read."""
    path: str
    home: str
    """The user's home on the runtime's machine, for showing paths with `~`."""
    zone: str
    """The runtime's time zone, such as `Europe/Oslo`."""
    problem: str | None = None
    """Why the file cannot be read now. While this is set, nothing is saved and no turn starts."""
    warnings: tuple[str, ...] = ()
    added_tools: tuple[str, ...] = ()
    """The tools that a tool list can name beside the built-in ones."""

    def seen_by(self, access: Level) -> "Settings":
        """The rest of the config is the owner's business, and may hold secrets."""
        if access is Level.OWNER:
            return self
        config = self.config
        shared = Config(
            model=config.model, effort=config.effort, permissions=Permissions(mode=config.permissions.mode)
        )
        return self.but(config=shared, warnings=())


class Keys(Record):
    keyring: bool
    """Whether this system has a keyring that works."""
    file: str
    sources: dict[str, KeySource]
    """Where each provider's key is kept."""
    locked: bool = False
    """Whether the system has a keyring that is locked."""
    pending_deletions: tuple[str, ...] = ()
    """Removed keys and secrets that are still in the keyring. They are deleted when it next opens."""


class FoundProvider(Record):
    """A key in the environment, or a model server on this computer."""

    name: str
    label: str
    provider: Provider

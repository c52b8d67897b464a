"""What a folder's sandbox is granted, and the restarts that change it."""

import re
from collections.abc import Iterable
from typing import Annotated, Final, Literal, TypeAlias, TypeVar

from pydantic import AfterValidator, Field

from longwatch.core import wording
from longwatch.core.limits import PACKAGES, REFERENCE_FOLDERS
from longwatch.core.record import Record

T = TypeVar("T")

Engine: TypeAlias = Literal["none", "bubblewrap", "podman", "docker"]
RestartStage: TypeAlias = Literal["waiting", "building", "checking", "pausing", "swapping", "done", "failed"]
NamedConfig: TypeAlias = Literal["git", "gh"]

CONTAINER_ENGINES: Final[tuple[Engine, ...]] = ("podman", "docker")
NOTHING_TO_RESTART: Final = "There is nothing to restart: commands run in no sandbox."
NOTHING_TO_SWAP: Final = "There is nothing to restart: bubblewrap gives each command a new sandbox."
CANCELLED: Final = "The user cancelled it."


def _check_package_name(name: str) -> str:
    # A leading dash would be an option, and to apt a trailing one means "remove".
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9+._-]{0,99}(=[A-Za-z0-9+.:~_-]{1,99})?(?<!-)", name):
        raise ValueError(f"{wording.one_line(name, 60)!r} is not a package's name, such as jq or jq=1.6-2.1")
    return name


Package = Annotated[str, AfterValidator(_check_package_name)]


class Grants(Record):
    """What a sandbox has beyond its folder, or what is to be added to that or taken from it."""

    packages: tuple[Package, ...] = Field(default=(), max_length=PACKAGES)
    mounts: tuple[str, ...] = Field(default=(), max_length=REFERENCE_FOLDERS)
    """Reference folders, which are read-only."""
    network: bool = False
    ssh_agent: bool = False
    configs: tuple[NamedConfig, ...] = ()
    container: bool = False
    """Whether the folder uses a container where others use bubblewrap."""

    def __bool__(self) -> bool:
        return self != Grants()

    def __or__(self, other: "Grants") -> "Grants":
        return self.but(**{name: _union(value, vars(other)[name]) for name, value in self})

    def __sub__(self, other: "Grants") -> "Grants":
        return self.but(**{name: _difference(value, vars(other)[name]) for name, value in self})

    @property
    def single_grants(self) -> list["Grants"]:
        """The grants split up, with one package, folder or permission in each."""
        return [
            Grants().but(**{name: part})
            for name, value in self
            for part in ([(item,) for item in value] if isinstance(value, tuple) else [True] * value)
        ]

    @property
    def lines(self) -> list[str]:
        """A line of text for each grant, for a person to decide on."""
        said = (
            self.container and "A container in place of bubblewrap, with only its image's programs",
            self.packages and f"Package{'s' * (len(self.packages) > 1)}: {', '.join(self.packages)}",
            *(f"Read-only folder: {mount}" for mount in self.mounts),
            self.network and "Network: the internet, and local services",
            self.ssh_agent and "Your SSH agent: it signs in wherever your keys do",
            *(f"Your {name} config, read-only, with any token in it" for name in self.configs),
        )
        return [line for line in said if isinstance(line, str)]


def _union(ours: tuple[T, ...] | bool, theirs: Iterable[T]) -> object:
    return tuple(dict.fromkeys((*ours, *theirs))) if isinstance(ours, tuple) else ours or theirs


def _difference(ours: tuple[T, ...] | bool, theirs: tuple[T, ...]) -> object:
    if isinstance(ours, tuple):
        return tuple(each for each in ours if each not in theirs)
    return ours and not theirs


class FolderSandbox(Record):
    folder: str
    grants: Grants = Grants()
    network_decided: bool = False
    """Whether the network was ever granted or refused. Until then it is on offer."""
    restarts: int = 0

    def after(self, restarts: Iterable["Restart"]) -> "FolderSandbox":
        """Return the sandbox with the grants that these restarts add and remove."""
        grants, decided = self.grants, self.network_decided
        for each in restarts:
            grants, decided = (grants - each.remove) | each.add, decided or (each.add | each.remove).network
        return self.but(grants=grants, network_decided=decided)


class Wish(Record):
    """The grants that a prompt of the kind `restart` asks for, and what the restart would disturb."""

    folder: str
    add: Grants = Grants()
    """Only what the folder lacked when it was asked."""
    pauses: tuple[str, ...] = ()
    """The titles of the runs that it would pause now."""
    ends: tuple[str, ...] = ()
    """The titles of the terminals that it would end now."""


class Restart(Record):
    """A restart that was accepted. One that answers a prompt has the prompt's id."""

    id: str
    folder: str
    origin: str = ""
    """The tool or the plugin that asked, unless a person did."""
    reason: str = ""
    add: Grants = Grants()
    remove: Grants = Grants()
    chat: str | None = None
    """The chat that is told the outcome."""
    run: str | None = None
    """The run that asked. It waits for the outcome, so it is not paused."""
    stage: RestartStage = "waiting"
    detail: str = ""
    """What it is doing. Once it has ended: what changed, or why nothing did."""
    asked_at: float
    ended_at: float | None = None

    @property
    def has_ended(self) -> bool:
        return self.stage in ("done", "failed")

    @property
    def was_cancelled(self) -> bool:
        return self.stage == "failed" and self.detail.endswith(CANCELLED)

    @property
    def can_cancel(self) -> bool:
        return self.stage in ("waiting", "building", "checking", "pausing")


class SandboxState(Record):
    """All that a client shows of the sandbox."""

    engine: Engine | None = None
    """What a folder gets unless it was moved to a container. None while that is being found out."""
    container_engine: Engine | None = None
    """The engine for folders that were moved to a container."""
    problem: str = ""
    """Why the engine that was named cannot be used, or why `auto` found none."""
    lost: bool = False
    """Whether `auto` found none on a computer that had one. Each command then asks, in every mode."""
    network: bool = False
    """Whether config.toml grants it to every folder."""
    folders: tuple[FolderSandbox, ...] = ()
    restarts: tuple[Restart, ...] = ()
    """Those under way, and the last that ended in each folder."""
    builds: dict[str, str] = Field(default_factory=dict)
    """The newest line of the log of each folder whose image is being built."""

    def of(self, folder: str) -> FolderSandbox:
        """Return a folder's sandbox, which has no grants if none is stored."""
        return next((each for each in self.folders if each.folder == folder), FolderSandbox(folder=folder))

    def engine_of(self, folder: str) -> Engine | None:
        is_moved = self.engine == "bubblewrap" and self.of(folder).grants.container
        return self.container_engine if is_moved else self.engine

    def has_container(self, folder: str) -> bool:
        return self.engine_of(folder) in CONTAINER_ENGINES

    def has_network(self, folder: str) -> bool:
        return self.network or self.of(folder).grants.network or (self.engine == "none" and not self.lost)

    def offers_network(self, folder: str) -> bool:
        """Whether to offer a network grant: the sandbox works, and the folder has no network or decision."""
        usable = self.engine is not None and not self.problem
        return usable and not (self.has_network(folder) or self.of(folder).network_decided)

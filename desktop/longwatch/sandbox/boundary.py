"""Decides which files a folder's sandbox can read and write. Commands and file tools get the same."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.core.errors import UserError
from longwatch.sandbox.git import protected_paths
from longwatch.system import socket_address
from longwatch.system.paths import Paths, real_path

_CREDENTIAL_FOLDERS: Final = frozenset({".ssh", ".aws", ".azure", ".gnupg", ".kube", ".password-store"})
_CREDENTIALS_AT_HOME: Final = (
    *_CREDENTIAL_FOLDERS,
    *(".docker", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass", ".vault-token", ".mozilla"),
    *(".cargo/credentials.toml", ".gem/credentials", ".local/share/keyrings", "Library/Keychains"),
    *(".config/gh", ".config/gcloud", ".config/op", ".config/rclone", ".config/containers/auth.json"),
)
_SYSTEM_SECRETS: Final = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssl/private", "/tmp/.X11-unix")
_SYSTEM: Final = (
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr"),
    *("/var", "/sandbox", "/System", "/Library", "/private/etc", "/private/var"),
)
_USERS_PLACES: Final = (
    "/run/media",
    "/var/home",
    "/var/tmp",
    "/var/www",
    "/usr/home",
    "/private/var/folders",
)
# We start the user's login shell to learn its PATH, and run git.
_START_UP_FILES: Final = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".bash_logout", ".gitconfig"),
    *(".zshenv", ".zprofile", ".zshrc", ".zlogin", ".cshrc", ".tcshrc", ".login"),
    *(".config/fish/config.fish", ".config/git/config"),
)


class Reach(Enum):
    NONE = auto()
    READ = auto()
    WRITE = auto()


@dataclass(frozen=True)
class Mount:
    target: Path
    reach: Reach
    source: Path | None = None
    """The path on this computer, if it differs from the target."""
    fresh: bool = False
    """Whether it is a new, empty folder instead."""


@dataclass(frozen=True)
class Boundary:
    folder: Path
    roots: tuple[Path, ...]
    """What is writable: the folder, and the repository that it is a worktree of."""
    mounts: tuple[Mount, ...]
    """Ordered so that each mount comes after those that contain it."""
    unmountable: tuple[Path, ...]
    """What must not change, but is absent or a link, so that no mount can hold it."""

    @staticmethod
    def around(
        folder: Path, readable: Iterable[Mount], paths: Paths, created_by_commands: Collection[str] = ()
    ) -> "Boundary":
        """Lay out a sandbox. The git folders and `.git` files in `created_by_commands` stay writable."""
        if folder.parent == folder:
            raise UserError(f"A sandbox cannot have all of {folder} as its folder. Choose one below it.")
        resolve = cache(os.path.realpath)  # Most of them share a parent.
        guarded = [_inspect_path(path, Reach.NONE, resolve) for path in _paths_to_hide(folder, paths)]
        read_only = (*protected_paths.read_only_paths(folder, created_by_commands), *_start_up_files())
        guarded += [_inspect_path(path, Reach.READ, resolve) for path in read_only]
        writable = tuple(protected_paths.main_repository(folder))
        return _compute_boundary(folder, tuple(readable), writable, tuple(guarded))

    def reach(self, path: Path) -> Reach:
        """Return what a file tool may do at a path, which must have no link in it."""
        if any(map(path.is_relative_to, self.unmountable)):
            return Reach.NONE
        reach = _reach_at({mount.target: mount for mount in self.mounts}, path)
        return Reach.READ if reach is Reach.WRITE and protected_paths.makes_git_run(path) else reach


def resolve_reference_folder(written: str, base: Path, paths: Paths) -> Path:
    """Resolve a path that is to be granted read-only. Raises UserError if no sandbox may have it."""
    if not written.isprintable():
        raise UserError(f"{written!r} has characters that cannot be shown, so nobody could review it.")
    folder = real_path(written, base)
    if what := why_forbidden(folder, paths):
        leads = "is" if folder == Path(written) else f"leads to {folder}, which is"
        raise UserError(f"{written} {leads} {what}, so it cannot be a reference folder. Name a narrower one.")
    if not os.path.isdir(folder):  # noqa: PTH112 - pathlib's may raise
        raise UserError(f"There is no folder {written}.")
    return folder


def why_forbidden(path: Path, paths: Paths) -> str | None:
    """Describe a resolved path, as in "your home", if no sandbox may have it. Otherwise return None."""
    home = real_path(Path.home())
    credentials = [real_path(name, home) for name in _CREDENTIALS_AT_HOME]
    if home.is_relative_to(path):
        return "your home" if path == home else "a folder that holds your home"
    if (
        _CREDENTIAL_FOLDERS.intersection(path.parts)
        or any(map(path.is_relative_to, credentials))
        or path in (home / ".config", home / ".local", home / ".local/share")
    ):
        return "a place for credentials"
    if path == paths.config or any(map(path.is_relative_to, (*paths.private, _socket_folder(paths)))):
        return "Longwatch's own"
    if path.is_relative_to(home) or any(map(path.parent.is_relative_to, _USERS_PLACES)):
        return None
    return "a system folder" if path == Path("/tmp") or any(map(path.is_relative_to, _SYSTEM)) else None


def secret_paths(folder: Path, paths: Paths) -> frozenset[Path]:
    """Return the resolved paths that searches and snapshots of a folder must skip."""
    return frozenset(map(real_path, _paths_to_hide(folder, paths)))


def _socket_folder(paths: Paths) -> Path:
    return Path(socket_address.address(paths)).parent


def _paths_to_hide(folder: Path, paths: Paths) -> Iterator[Path]:
    home, ours, usual = _usual_secret_paths(os.path.realpath(Path.home()), paths)
    if folder == home:  # It cannot be hidden whole, so all that programs keep there is.
        at_the_top = (name for name in _START_UP_FILES if "/" not in name)
        names = sorted({*at_the_top, ".config", ".local", *os.listdir(home)})  # noqa: PTH208
        yield from (home / name for name in names if name.startswith("."))
    yield from (home, *ours, *filter(os.path.lexists, usual))
    yield from map(Path, filter(None, map(os.environ.get, ("XDG_RUNTIME_DIR", "SSH_AUTH_SOCK"))))


def _start_up_files() -> Iterator[Path]:
    """Yield the user's shell and git start-up files, which may be links into a folder of dotfiles."""
    home = Path.home()
    return map(Path, filter(os.path.lexists, (f"{home}/{name}" for name in _START_UP_FILES)))


@lru_cache(4)
def _usual_secret_paths(home: str, paths: Paths) -> tuple[Path, tuple[Path, ...], tuple[Path, ...]]:
    credentials = (Path(home, name) for name in _CREDENTIALS_AT_HOME)
    system = (*map(Path, _SYSTEM_SECRETS), *Path("/etc/ssh").glob("*_key"))
    return Path(home), (paths.config, *paths.config_and_data, _socket_folder(paths)), (*credentials, *system)


class _Guarded(NamedTuple):
    """A path to hide or to make read-only, with its state on the disk."""

    path: Path
    reach: Reach
    real: str
    is_link: bool
    exists: bool


def _inspect_path(path: Path, reach: Reach, resolve: Callable[[str], str]) -> _Guarded:
    parent, name = os.path.split(path)
    is_link = os.path.islink(path)  # noqa: PTH114 - pathlib's may raise
    real = resolve(str(path)) if is_link else os.path.join(resolve(parent), name)  # noqa: PTH118
    return _Guarded(path, reach, real, is_link, os.path.lexists(real))


@lru_cache(64)
def _compute_boundary(
    folder: Path, readable: tuple[Mount, ...], writable: tuple[Path, ...], guarded: tuple[_Guarded, ...]
) -> Boundary:
    """Work out the mounts. The cache saves doing so for each command while the disk is unchanged."""
    mounts = {mount.target: mount for mount in readable if not mount.target.is_relative_to(folder)}
    mounts |= {place: Mount(place, Reach.WRITE) for place in (folder, *writable)}
    unmountable = []
    for each in sorted(guarded, key=lambda each: each.path.parts):
        real = Path(each.real)
        loose = [each.path] * each.is_link + [real] * (not each.exists)
        unmountable += [path for path in loose if _reach_at(mounts, path) is Reach.WRITE]
        if each.exists and real not in mounts:
            _add_restricting_mount(mounts, real, each.reach)
    ordered = sorted(mounts.values(), key=lambda mount: mount.target.parts)
    return Boundary(folder, (folder, *writable), tuple(ordered), tuple(unmountable))


def _innermost_mount(mounts: dict[Path, Mount], path: Path) -> Mount | None:
    return next((mounts[place] for place in (path, *path.parents) if place in mounts), None)


def _reach_at(mounts: dict[Path, Mount], path: Path) -> Reach:
    return holder.reach if (holder := _innermost_mount(mounts, path)) else Reach.NONE


def _add_restricting_mount(mounts: dict[Path, Mount], path: Path, reach: Reach) -> None:
    holder = _innermost_mount(mounts, path)
    if holder is None or holder.reach.value <= reach.value:
        return
    mounts[path] = Mount(path, reach)
    if holder.reach is Reach.WRITE:
        # A mount cannot be renamed, but a folder above it could, and would take it out of our sight.
        between = (place for place in path.parents if holder.target in place.parents)
        mounts |= {place: Mount(place, Reach.WRITE) for place in between}

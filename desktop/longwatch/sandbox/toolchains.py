"""Finds what a sandbox must mount and set so that the programs on the user's PATH work in it."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Final, TypeAlias

from longwatch.sandbox.boundary import Mount, Reach, why_forbidden
from longwatch.system.paths import Paths, real_path

SYSTEM: Final = tuple(
    map(Path, ("/usr", "/etc", "/opt", "/nix", "/snap", "/bin", "/sbin", "/lib", "/lib32", "/lib64"))
)
# Version managers find their installs from HOME, which is another in the sandbox, or from a variable.
_MANAGERS: Final[Mapping[str, str]] = {
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "NVM_DIR": ".nvm",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
}
_AT_HOME: Final = (".local/lib", ".local/share/uv/python")
_CERTIFICATES: Final = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE")
_MOST_LINKS: Final = 10

_Stamped: TypeAlias = tuple[tuple[str, int], ...]


def variables() -> dict[str, str]:
    """Return the environment variables by which programs find their installs."""
    base = Path.home() / ".local"
    has_user_packages = any((base / "lib").glob("python*"))  # From `pip install --user`.
    return _version_manager_folders() | ({"PYTHONUSERBASE": str(base)} if has_user_packages else {})


def _version_manager_folders() -> dict[str, str]:
    home = Path.home()
    places = {name: os.environ.get(name) or f"{home}/{usual}" for name, usual in _MANAGERS.items()}
    return {name: place for name, place in places.items() if os.path.isdir(place)}  # noqa: PTH112


def mounts(path: str, folder: Path, paths: Paths) -> tuple[Mount, ...]:
    """Return read-only mounts for the PATH's programs, version managers and certificates."""
    home = Path.home()
    others = [
        *_version_manager_folders().values(),
        *(f"{home}/{name}" for name in _AT_HOME),
        *filter(None, map(os.environ.get, _CERTIFICATES)),
    ]
    return _cached_mounts(_with_mtimes(path.split(os.pathsep)), _with_mtimes(others), folder, paths)


def _with_mtimes(places: Iterable[str]) -> _Stamped:
    found = []
    for place in places:
        with contextlib.suppress(OSError):
            found.append((place, os.stat(place).st_mtime_ns))  # noqa: PTH116 - this runs for every command
    return tuple(found)


@lru_cache(32)
def _cached_mounts(entries: _Stamped, others: _Stamped, folder: Path, paths: Paths) -> tuple[Mount, ...]:
    """Work out the mounts. None is in the folder, where a command could leave a link to anything."""
    programs = [Path(entry) for entry, _ in entries]
    programs = [entry for entry in programs if entry.is_absolute() and not entry.is_relative_to(folder)]
    wanted = {place for entry in programs for place in _installs_needed_by(entry, paths)}
    wanted |= {Path(place) for place, _ in others}
    wanted |= set(map(real_path, wanted))
    found = [Mount(place, Reach.READ) for place in SYSTEM if place.is_dir() and not place.is_symlink()]
    for place in sorted(wanted, key=lambda each: each.parts):
        is_covered = any(map(place.is_relative_to, (*SYSTEM, *(mount.target for mount in found))))
        if not is_covered and place.exists() and not why_forbidden(real := real_path(place), paths):
            found.append(Mount(place, Reach.READ, None if real == place else real))
    return tuple(found)


def _installs_needed_by(entry: Path, paths: Paths) -> Iterator[Path]:
    yield install_of(entry, paths) or entry
    if any(map(real_path(entry).is_relative_to, SYSTEM)) and not entry.is_relative_to("/usr/local"):
        return
    with contextlib.suppress(OSError):
        for program in entry.iterdir():
            for _ in range(_MOST_LINKS):
                if not (program.is_symlink() and program.is_file() and os.access(program, os.X_OK)):
                    break
                program = Path(os.path.normpath(program.parent / program.readlink()))
                yield install_of(program.parent, paths) or program


def install_of(programs: Path, paths: Paths) -> Path | None:
    """Return the folder that holds both these programs and their libraries, if there is one."""
    if "node_modules" in programs.parts:
        return Path(*programs.parts[: programs.parts.index("node_modules") + 1])
    has_libraries = any(os.path.isdir(programs.parent / name) for name in ("lib", "libexec"))  # noqa: PTH112
    return programs.parent if has_libraries and not why_forbidden(real_path(programs.parent), paths) else None

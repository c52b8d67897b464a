"""Recognises folders that a tool can rebuild, which are the only ones that Undo keeps no copy of.

Names such as `build`, `dist` and `out` are not here: people keep their own files in those too.
"""

import os
from pathlib import Path
from typing import Final

from longwatch.system.nofollow import open_file

CACHE_NAMES: Final = frozenset(
    {
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox"),
        *("node_modules", ".next", ".nuxt", ".svelte-kit", ".parcel-cache", ".turbo", ".dart_tool"),
    }
)
_MAKING_SECONDS: Final = 5
_ENVIRONMENT: Final = "pyvenv.cfg"
_INTERPRETERS: Final = ("bin/python", "Scripts/python.exe")
_TAG: Final = "CACHEDIR.TAG"
_SIGNATURE: Final = b"Signature: 8a477f597d28d172789f06886806bc55"
_IN_A_VIRTUAL_ENVIRONMENT: Final = frozenset(
    {_ENVIRONMENT, "bin", "scripts", "include", "lib", "lib64", "share", "etc", "man"}
    | {".gitignore", ".lock", _TAG.lower()}
)


def is_cache(folder: str) -> bool:
    """Whether a folder has a cache's name or a CACHEDIR.TAG, or is a Python virtual environment."""
    path = folder.replace(os.sep, "/")
    if "/.git/" in path:  # A branch may have any name.
        return False
    if path.rpartition("/")[2] in CACHE_NAMES:
        return True
    try:
        if os.access(f"{folder}/{_ENVIRONMENT}", os.F_OK):
            # `python -m venv .` makes one around whatever is there.
            names = {each.name.lower() for each in Path(folder).iterdir()}
            has_python = any(os.path.lexists(f"{folder}/{each}") for each in _INTERPRETERS)
            return has_python and names <= _IN_A_VIRTUAL_ENVIRONMENT
        if os.access(f"{folder}/{_TAG}", os.F_OK):
            with open_file(Path(folder, _TAG)) as tag:
                return tag.read(len(_SIGNATURE)) == _SIGNATURE and _is_oldest_in_folder(Path(folder, _TAG))
    except OSError:
        pass
    return False


def _is_oldest_in_folder(marker: Path) -> bool:
    """False if something beside the marker is much older than it, and so may be the user's."""
    made = marker.lstat().st_mtime - _MAKING_SECONDS
    return all(each.lstat().st_ctime >= made for each in marker.parent.iterdir())

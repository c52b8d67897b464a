"""The runtime's disk, as far as clients need to see it."""

import asyncio
import contextlib
import os
from pathlib import Path

from longwatch.core.errors import UserError
from longwatch.rpc.methods.settings import ListFolder, Listing
from longwatch.system.paths import real_path


def whole_path(path: str) -> Path:
    """A path from a client, whose working folder we do not know."""
    if "\0" in path or not (path.startswith("~") or Path(path).is_absolute()):
        raise UserError(f"{path!r} is not a whole path. Start it from the root or from ~.")
    return real_path(path, Path.home())


def existing_folder(path: str) -> Path:
    folder = whole_path(path)
    if not os.path.isdir(folder):  # noqa: PTH112 - pathlib's raises for a name that is too long
        raise UserError(f"There is no folder {path}.")
    if not _is_text(str(folder)):
        raise UserError(f"{path} leads to a folder whose name is not valid text. Rename it.")
    return folder


class Folders:
    async def list(self, request: ListFolder) -> Listing:
        return await asyncio.to_thread(_listing, request)


def _listing(request: ListFolder) -> Listing:
    folder = existing_folder(request.path)
    folders, files = [], []
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name.casefold())
    except OSError as error:
        raise UserError(f"{folder} cannot be listed: {error.strerror}.") from error
    for entry in filter(lambda entry: _is_text(entry.name), entries):
        with contextlib.suppress(OSError):
            if entry.is_dir():
                folders.append(entry.path)
            elif request.suffix is not None and entry.name.lower().endswith(request.suffix.lower()):
                files.append(entry.path)
    parent = None if folder.parent == folder else str(folder.parent)
    return Listing(path=str(folder), parent=parent, folders=tuple(folders), files=tuple(files))


def _is_text(name: str) -> bool:
    return name.encode(errors="replace").decode() == name

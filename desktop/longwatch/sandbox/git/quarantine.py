"""Stores the versions of control files that a review reverted, for a limited time."""

import contextlib
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Final

from longwatch.core.record import new_id
from longwatch.sandbox.removal import remove_tree
from longwatch.system.files import make_private_folder, move_to_trash
from longwatch.system.paths import Paths

_KEPT_SECONDS: Final = 30 * 24 * 3600
_MOST_VERSIONS: Final = 1000
_CHATS: Final = ".chats"


class Quarantine:
    """Keeps each version in a folder of its own, with a list of the chats that may have written it."""

    def __init__(self, paths: Paths) -> None:
        self._folder = paths.sandboxes / "git" / "set-aside"

    def reserve_path(self, file: Path, chats: Iterable[str]) -> Path:
        """Return a free path for a version of `file`, where no hook loads it and no commit picks it up."""
        make_private_folder(folder := self._folder / new_id())
        (folder / _CHATS).write_text("\n".join(chats))
        return folder / (file.name.lstrip(".")[-100:] or "file")

    def chats_with_versions(self) -> set[str]:
        return {chat for folder in self._folder.glob("*") for chat in _chats_listed_in(folder)}

    def remove_chats(self, chats: Collection[str]) -> None:
        """Remove these chats' versions. They go to the trash if possible: the user may have made one."""
        for folder in [*self._folder.glob("*")]:
            if any(chat in chats for chat in _chats_listed_in(folder)) and not move_to_trash(folder):
                remove_tree(folder)

    def remove_old(self) -> None:
        """Delete the versions that are over 30 days old, and all but the newest thousand."""
        dated = []
        for folder in self._folder.glob("*"):
            with contextlib.suppress(OSError):
                dated.append((folder.stat().st_mtime, folder))
        for rank, (made_at, folder) in enumerate(sorted(dated, reverse=True)):
            if rank >= _MOST_VERSIONS or made_at < time.time() - _KEPT_SECONDS:
                remove_tree(folder)


def _chats_listed_in(folder: Path) -> list[str]:
    try:
        return (folder / _CHATS).read_text(errors="replace").split()
    except OSError:
        return []

"""What a folder's sandbox keeps from one command to the next: its home, its /tmp and its build log."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from longwatch.sandbox.removal import remove_tree
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths

_KEPT_SECONDS: Final = 30 * 24 * 3600
_OWNER: Final = "folder"


class Belongings:
    def __init__(self, paths: Paths, folder: Path) -> None:
        self._folder = folder
        self.key = hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
        self.top = paths.sandboxes / self.key
        self.home = self.top / "home"
        self.tmp = self.top / "tmp"
        self.git_config = self.top / "gitconfig"
        self.git_ignore = self.top / "gitignore"
        self.accounts = self.top / "passwd"
        self.build_log = self.top / "build.log"

    def use(self) -> None:
        try:
            os.utime(self.top / _OWNER)
        except FileNotFoundError:
            for place in (self.top, self.home, self.tmp):
                make_private_folder(place)
            (self.top / _OWNER).write_bytes(os.fsencode(self._folder))


def without_writable(path: str, paths: Paths) -> str:
    """A PATH less the places where a sandboxed command may have left a program."""
    folders = [folder for _, folder in _owners(paths)]
    entries = (Path(entry) for entry in path.split(os.pathsep))
    return os.pathsep.join(
        str(entry)
        for entry in entries
        if entry.is_absolute()
        and not any(each.is_relative_to(folder) for each in (entry, entry.resolve()) for folder in folders)
    )


def clear_stale(paths: Paths) -> None:
    """The note of the folder stays while the folder does, for `without_writable`."""
    for note, folder in _owners(paths):
        if not folder.exists():
            remove_tree(note.parent)
        elif time.time() - note.stat().st_mtime > _KEPT_SECONDS:
            kept = Belongings(paths, folder)
            for place in (kept.home, kept.tmp):
                remove_tree(place)
                make_private_folder(place)


def _owners(paths: Paths) -> Iterator[tuple[Path, Path]]:
    for note in paths.sandboxes.glob(f"*/{_OWNER}"):
        with contextlib.suppress(OSError):
            if written := note.read_bytes():
                yield note, Path(os.fsdecode(written))

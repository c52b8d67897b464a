"""Each sandbox's files that last between commands: its home, its /tmp and its build log."""

import contextlib
import hashlib
import json
import logging
import os
import time
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Final, TypeAlias

from longwatch.core.record import new_id
from longwatch.sandbox.removal import remove_files, remove_tree
from longwatch.system.files import make_private_folder, move_to_trash, write_atomically
from longwatch.system.paths import Paths, real_path

log = logging.getLogger(__name__)

_KEPT_SECONDS: Final = 30 * 24 * 3600
_OWNER: Final = "folder"
_MARKED: Final = "to-remove.json"
_FOR_THE_TRASH: Final = "Sandbox files of a deleted chat "

Period: TypeAlias = tuple[float, float]


class StateDir:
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

    def create_or_touch(self) -> None:
        try:
            os.utime(self.top / _OWNER)
        except FileNotFoundError:
            for place in (self.top, self.home, self.tmp):
                make_private_folder(place)
            (self.top / _OWNER).write_bytes(os.fsencode(self._folder))

    def mark_for_removal(self, periods: Sequence[Period]) -> None:
        """Record that the files which last changed in these periods are to be removed."""
        if periods and self.top.exists():
            marked = json.dumps([*self._periods_to_remove(), *periods])
            write_atomically(self.top / _MARKED, marked.encode(), private=True)

    def remove_marked(self, *, before: float) -> None:
        """Move the marked files that last changed before that time to the system's trash, as one folder.

        They are not deleted, since another chat may have written one too, or may need it.
        The mark stays for later files, and for another try if the trash cannot take the folder.
        """
        periods = sorted(self._periods_to_remove())
        starts, ends = [start for start, _ in periods], [*accumulate((end for _, end in periods), max)]

        def is_marked(changed: float) -> bool:
            begun = bisect_right(starts, changed)
            return changed < before and begun > 0 and changed <= ends[begun - 1]

        self._remove_files_by_ctime(is_marked, real_path(self.top) / f"{_FOR_THE_TRASH}{new_id()}")
        refused = [each for each in [*self.top.glob(f"{_FOR_THE_TRASH}*")] if not move_to_trash(each)]
        for each in refused:
            log.warning("%s could not be moved to the trash, so it stays.", each)
        if not refused and all(end < before for end in ends):
            (self.top / _MARKED).unlink(missing_ok=True)

    def remove_all(self, *, before: float) -> None:
        """Delete every file that last changed before that time, when nothing uses the sandbox any more."""
        self._remove_files_by_ctime(lambda changed: changed < before, None)
        for each in [*self.top.glob(f"{_FOR_THE_TRASH}*")]:
            remove_tree(each)
        (self.top / _MARKED).unlink(missing_ok=True)

    def _remove_files_by_ctime(self, is_chosen: Callable[[float], bool], move_to: Path | None) -> None:
        # The two folders themselves stay, since a container may have them mounted.
        for place in (self.home, self.tmp):
            remove_files(place, is_chosen, move_to and move_to / place.name)
        with contextlib.suppress(OSError):
            if is_chosen(self.build_log.stat().st_ctime):
                self.build_log.unlink()

    def _periods_to_remove(self) -> list[Period]:
        try:
            return [(start, end) for start, end in json.loads((self.top / _MARKED).read_bytes())]
        except (OSError, ValueError, TypeError):
            return []


def folders_with_marked_files(paths: Paths) -> list[Path]:
    return [folder for note, folder in _sandboxed_folders(paths) if note.with_name(_MARKED).exists()]


def any_folder_had_sandbox(paths: Paths) -> bool:
    return any(_sandboxed_folders(paths))


def without_sandbox_folders(path: str, paths: Paths) -> str:
    """Return a PATH without the entries where a sandboxed command may have left a program."""
    folders = [folder for _, folder in _sandboxed_folders(paths)]
    entries = (Path(entry) for entry in path.split(os.pathsep))
    return os.pathsep.join(
        str(entry)
        for entry in entries
        if entry.is_absolute()
        and not any(each.is_relative_to(folder) for each in (entry, entry.resolve()) for folder in folders)
    )


def remove_stale_state(paths: Paths, folders_in_use: Collection[Path]) -> None:
    """Delete the sandboxes of folders that are gone, and empty those that were not used for 30 days.

    The file that names a sandbox's folder stays while the folder does, for `without_sandbox_folders`.
    """
    for note, folder in _sandboxed_folders(paths):
        if folder in folders_in_use:
            continue
        if not folder.exists():
            remove_tree(note.parent)
        elif time.time() - note.stat().st_mtime > _KEPT_SECONDS:
            kept = StateDir(paths, folder)
            for place in (kept.home, kept.tmp):
                remove_tree(place)
                make_private_folder(place)


def _sandboxed_folders(paths: Paths) -> Iterator[tuple[Path, Path]]:
    for note in paths.sandboxes.glob(f"*/{_OWNER}"):
        with contextlib.suppress(OSError):
            if written := note.read_bytes():
                yield note, Path(os.fsdecode(written))

"""Deletes or moves what commands have written, without following links."""

import contextlib
import os
import shutil
import stat
import sys
from collections.abc import Callable
from pathlib import Path

from longwatch.system.nofollow import open_parent


def remove_tree(folder: Path) -> None:
    """Delete a folder, even with read-only folders in it, as in Go's cache. No link is followed."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            for *_, opened in os.fwalk(folder):
                with contextlib.suppress(OSError):
                    os.fchmod(opened, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def remove_files(folder: Path, is_chosen: Callable[[float], bool], move_to: Path | None = None) -> None:
    """Remove the files below a folder whose ctime is chosen, and likewise the folders that are then empty.

    With `move_to`, a resolved path, the files are moved to the same places below that instead of deleted.
    A command cannot set a ctime, as it can an mtime. No link is followed, even while one is being made.
    """
    if sys.platform == "win32":
        return
    emptied, with_more_names = set(), set()
    with contextlib.suppress(OSError):
        for parent, folders, files, opened in os.fwalk(folder):
            with contextlib.suppress(OSError):
                if is_chosen((found := os.fstat(opened)).st_ctime):
                    emptied.add(Path(parent))
                    os.fchmod(opened, found.st_mode | 0o700)
            for name in (*files, *folders):  # A link to a folder is among the folders.
                with contextlib.suppress(OSError):
                    found = os.lstat(name, dir_fd=opened)
                    if stat.S_ISDIR(found.st_mode):
                        continue
                    # Removing one of a file's names changes the ctime of the others.
                    if is_chosen(found.st_ctime) or found.st_ino in with_more_names:
                        if found.st_nlink > 1:
                            with_more_names.add(found.st_ino)
                        target = move_to and move_to / Path(parent, name).relative_to(folder)
                        _unlink_or_move(name, opened, target)
        for parent, folders, _, opened in os.fwalk(folder, topdown=False):
            for name in (name for name in folders if Path(parent, name) in emptied):
                with contextlib.suppress(OSError):
                    os.rmdir(name, dir_fd=opened)


def _unlink_or_move(name: str, folder: int, move_to: Path | None) -> None:
    if move_to is None:
        os.unlink(name, dir_fd=folder)
        return
    with open_parent(move_to, create=True) as (target_folder, target):
        os.rename(name, target, src_dir_fd=folder, dst_dir_fd=target_folder)

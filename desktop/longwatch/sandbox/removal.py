"""Removing a folder that commands have written to."""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path


def remove_tree(folder: Path) -> None:
    """With the read-only folders in it, such as Go's cache has. No link is followed."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            for *_, opened in os.fwalk(folder):
                with contextlib.suppress(OSError):
                    os.fchmod(opened, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def remove_files(folder: Path, is_chosen: Callable[[float], bool]) -> None:
    """Remove the files below a folder whose ctime is chosen, and likewise the folders that are then empty.

    A command cannot set a ctime, as it can an mtime. No link is followed, even while one is being made.
    """
    if sys.platform == "win32":
        return
    emptied = set()
    with contextlib.suppress(OSError):
        for parent, folders, files, opened in os.fwalk(folder):
            with contextlib.suppress(OSError):
                if is_chosen((found := os.fstat(opened)).st_ctime):
                    emptied.add(Path(parent))
                    os.fchmod(opened, found.st_mode | 0o700)
            for name in (*files, *folders):  # A link to a folder is among the folders.
                with contextlib.suppress(OSError):
                    if is_chosen(os.lstat(name, dir_fd=opened).st_ctime):
                        os.unlink(name, dir_fd=opened)
        for parent, folders, _, opened in os.fwalk(folder, topdown=False):
            for name in (name for name in folders if Path(parent, name) in emptied):
                with contextlib.suppress(OSError):
                    os.rmdir(name, dir_fd=opened)

"""Removing a folder that commands have written to."""

import contextlib
import os
import shutil
import sys
from pathlib import Path


def remove_tree(folder: Path) -> None:
    """With the read-only folders in it, such as Go's cache has. No link is followed."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            for *_, opened in os.fwalk(folder):
                with contextlib.suppress(OSError):
                    os.fchmod(opened, 0o700)
    shutil.rmtree(folder, ignore_errors=True)

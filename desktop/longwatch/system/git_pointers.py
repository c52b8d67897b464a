"""Reads the small files in which git names another path: a `.git` file, `commondir` and `gitdir`."""

import contextlib
import os
from pathlib import Path
from typing import Final

from longwatch.core.limits import MIB
from longwatch.system.unlinked import open_file

_PREFIX: Final = "gitdir: "


def pointer_target(path: str | Path, content: bytes) -> str:
    """Return the path that a file with this content names, as it is written. Empty if there is none."""
    text = os.fsdecode(content).rstrip("\r\n").partition("\0")[0]
    if Path(path).name in ("commondir", "gitdir"):
        return text
    return text.removeprefix(_PREFIX) if text.startswith(_PREFIX) else ""


def read_pointer(file: Path) -> str:
    """Return the path that the file at a resolved path names. Empty for a folder, a link or no file."""
    with contextlib.suppress(OSError, ValueError), open_file(file) as opened:
        return pointer_target(file, opened.read(MIB))
    return ""

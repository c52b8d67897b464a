"""A folder, as the list of its files."""

import os
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Final

from longwatch.attachments.converted import Converted, Unreadable
from longwatch.core import wording
from longwatch.system.walk import files_below

_MOST_FILES: Final = 10_000
_SECONDS: Final = 10


def listed(folder: Path, allowed: Callable[[Path], bool]) -> Converted:
    if not os.access(folder, os.R_OK | os.X_OK):
        raise Unreadable("cannot be listed: permission denied.")
    deadline = time.monotonic() + _SECONDS
    files = files_below(folder, folder, lambda path: time.monotonic() < deadline and allowed(path))
    names = [file.relative_to(folder).as_posix() for file in islice(files, _MOST_FILES + 1)]
    if not names:
        raise Unreadable("is empty, or holds only files that .gitignore rules out.")
    text = os.fsencode("\n".join(names[:_MOST_FILES])).decode(errors="backslashreplace")
    count = wording.count(min(len(names), _MOST_FILES), "file")
    if len(names) > _MOST_FILES or time.monotonic() >= deadline:
        return Converted("folder", f"over {count}", text, warning=f"Only its first {count} are listed.")
    return Converted("folder", count, text)

"""The secret values below one folder, kept up to date at a small cost for each tool call."""

import asyncio
import contextlib
import os
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Final, TypeAlias

from longwatch.bundled.secret_files import is_example, may_hold_secrets, name_suggests_secrets
from longwatch.bundled.secrets_guard.value_parser import Secret, secrets_in
from longwatch.encoding import encoding_of

_SKIPPED: Final = frozenset(
    {".git", ".hg", ".cache", ".tox", ".mypy_cache", "__pycache__", "node_modules", "site-packages"}
)
_VIRTUAL: Final = frozenset({"/dev", "/proc", "/sys"})
_FIRST_BYTES: Final = 64 * 1024
_YIELD_SECONDS: Final = 0.05
_UNSETTLED_NANOSECONDS: Final = 50_000_000

Stamp: TypeAlias = tuple[int, int, int]


def change_stamp(path: str | Path) -> Stamp | None:
    """Return a value that changes whenever the file does, or None if there is no such file."""
    try:
        found = os.stat(path)  # noqa: PTH116 - this runs hundreds of times for each call
    except (OSError, ValueError):
        return None
    now = time.time_ns()
    # A second change within one tick of the file system's clock would leave the same times.
    is_settled = abs(now - found.st_ctime_ns) > _UNSETTLED_NANOSECONDS
    return found.st_ctime_ns if is_settled else now, found.st_mtime_ns, found.st_ino


def read_secrets(path: Path) -> frozenset[Secret]:
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                # The start tells whether it is text: a .key file may be a huge Keynote presentation.
                if (start := file.read(_FIRST_BYTES)) and (encoding := encoding_of(start)):
                    return secrets_in((start + file.read()).decode(encoding, errors="replace"), path.name)
    return frozenset()


class SecretIndex:
    def __init__(self, top: Path | None, files: Iterable[Path] = ()) -> None:
        """Watch the tree below `top`, and also `files`, which need not exist."""
        self.secrets: set[Secret] = set()
        """Every value found so far. Old values stay, since a backup or a log may still hold them."""
        self.examples: dict[str, set[str]] = {}
        """The values in each example file, which are public."""
        self.repositories: set[Path] = set()
        self._files: dict[str, Stamp | None] = dict.fromkeys(map(str, files))
        self._folders: dict[str, Stamp | None] = {}
        self._unlisted = deque([str(top)] if top else [])
        self._top_length = len(str(top))

    async def refresh(self) -> None:
        """Read all that has changed. If this is cancelled, the next call continues where it stopped."""
        self._unlisted += [each for each, before in self._folders.items() if change_stamp(each) != before]
        while self._unlisted:
            pause = time.monotonic() + _YIELD_SECONDS
            while self._unlisted and time.monotonic() < pause:
                self._scan_folder(self._unlisted.popleft())
            await asyncio.sleep(0)
        # A value that was a secret before an example had it was copied there by mistake.
        hidden = {each.value for each in self.secrets}.difference(*self.examples.values())
        for file, before in self._files.items():
            if (stamp := change_stamp(file)) != before:
                if is_example(path := Path(file)):
                    self.examples[file] = {each.value for each in read_secrets(path)} - hidden
                else:
                    self.secrets |= read_secrets(path)
                self._files[file] = stamp

    def _scan_folder(self, folder: str) -> None:
        self._folders[folder] = change_stamp(folder)
        if self._folders[folder] is None and len(folder) > self._top_length:
            del self._folders[folder]  # Deleted. Recreating it changes its parent, which is rescanned.
        names = []
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name == ".git":
                    self.repositories.add(Path(folder))
                elif not entry.is_dir(follow_symlinks=False):
                    names.append(entry.name)
                elif not (entry.name in _SKIPPED or entry.path in _VIRTUAL or entry.path in self._folders):
                    self._unlisted.append(entry.path)
        below = folder[self._top_length :]
        if name_suggests_secrets("/".join([below, *names])):  # One search clears most folders.
            paths = (Path(folder, name) for name in names if name_suggests_secrets(f"{below}/{name}"))
            for path in paths:
                if may_hold_secrets(path) or is_example(path):
                    self._files.setdefault(str(path))

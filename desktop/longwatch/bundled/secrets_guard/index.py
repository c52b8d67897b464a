"""The secret values below one folder, kept up to date at a small cost for each tool call."""

import contextlib
import os
import stat
import time
from collections import deque
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Final, TypeAlias

from longwatch.bundled.secret_files import is_example, is_worth_a_look, may_hold_secrets
from longwatch.bundled.secrets_guard.values import LARGEST_FILE, Secret, secrets_in
from longwatch.encoding import encoding_of

_SKIPPED: Final = frozenset(
    {".git", ".hg", ".cache", ".tox", ".mypy_cache", "__pycache__", "node_modules", "site-packages"}
)
_AT_EACH_CALL: Final = 150
_WALK_SECONDS: Final = 2
_MOST_FOLDERS: Final = 50_000
_UNSETTLED_NANOSECONDS: Final = 50_000_000

Stamp: TypeAlias = tuple[int, int, int]


def stamp_of(path: str | Path) -> Stamp | None:
    """Return a value that changes whenever the file does, or None if there is no such file."""
    try:
        found = os.stat(path)  # noqa: PTH116 - this runs hundreds of times for each call
    except (OSError, ValueError):
        return None
    now = time.time_ns()
    # A second change within one tick of the file system's clock would leave the same times.
    is_settled = abs(now - found.st_ctime_ns) > _UNSETTLED_NANOSECONDS
    return found.st_ctime_ns if is_settled else now, found.st_mtime_ns, found.st_ino


def secrets_of(path: Path) -> frozenset[Secret]:
    with contextlib.suppress(OSError, ValueError):
        if stat.S_ISREG((found := path.stat()).st_mode) and 0 < found.st_size <= LARGEST_FILE:
            content = path.read_bytes()
            if encoding := encoding_of(content):
                return secrets_in(content.decode(encoding, errors="replace"), path.name)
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
        """In the order of finding, so those near the top come first."""
        self._unlisted = deque([str(top)] if top else [])
        self._top_length = len(str(top))
        self._rotation: deque[str] = deque()

    def refresh(self, *, everywhere: bool) -> None:
        """Read what has changed. In a large tree, only `everywhere` checks all of the folders at once."""
        deadline = time.monotonic() + _WALK_SECONDS / (20 if self._folders and not everywhere else 1)
        checked = [*(self._folders if everywhere else islice(self._folders, _AT_EACH_CALL))]
        if len(checked) < len(self._folders):
            self._rotation = self._rotation or deque(islice(self._folders, _AT_EACH_CALL, None))
            checked += [self._rotation.popleft() for _ in range(min(_AT_EACH_CALL, len(self._rotation)))]
        self._unlisted.extendleft(each for each in checked if stamp_of(each) != self._folders[each])
        while self._unlisted and time.monotonic() < deadline:
            self._list(self._unlisted.popleft())
        # A value that was a secret before an example had it was copied there by mistake.
        hidden = {each.value for each in self.secrets}.difference(*self.examples.values())
        for file, before in self._files.items():
            if (stamp := stamp_of(file)) != before:
                self._files[file] = stamp
                if is_example(path := Path(file)):
                    self.examples[file] = {each.value for each in secrets_of(path)} - hidden
                else:
                    self.secrets |= secrets_of(path)

    def _list(self, folder: str) -> None:
        self._folders[folder] = stamp_of(folder)
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name == ".git":
                    self.repositories.add(Path(folder))
                elif entry.is_dir(follow_symlinks=False):
                    is_new = entry.name not in _SKIPPED and entry.path not in self._folders
                    if is_new and len(self._folders) + len(self._unlisted) < _MOST_FOLDERS:
                        self._unlisted.append(entry.path)
                elif is_worth_a_look(entry.path[self._top_length :]) and (
                    may_hold_secrets(path := Path(entry.path)) or is_example(path)
                ):
                    self._files.setdefault(entry.path)

"""Where a word leads, and whether that is a place to ask about."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from longwatch.bundled.secret_files import holds_secrets
from longwatch.bundled.shell_parser import TooIntricate, located

OUR_RUNTIME: Final = "this reaches Longwatch's own runtime"
MAY_HOLD_SECRETS: Final = "may hold secrets"

_LONGEST_PATH: Final = 1024
_MOST_STEPS: Final = 100_000
_WILD: Final = re.compile(r"[*?[]")
_BRACES: Final = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
# A long result is kept under its hash, which a chat knows only if the result was its own.
_KEPT_RESULT: Final = re.compile(r"blobs/[0-9a-f]{64}")


class Places:
    """For one call: it looks at only so much of the disk, and then raises TooIntricate."""

    def __init__(self, private: Sequence[Path]) -> None:
        self._private = private
        self._steps = 0
        self._judged: dict[tuple[str, Path, bool], str | None] = {}

    def worry(self, word: str, folder: Path, *, is_read: bool = True) -> str | None:
        if len(word) > _LONGEST_PATH or "\n" in word or not word:
            return None
        if (key := (word, folder, is_read)) not in self._judged:
            worries = (self._about(path, word, is_read) for path in self._paths(word, folder))
            self._judged[key] = next(filter(None, worries), None)
        return self._judged[key]

    def secret_files(self, word: str, folder: Path) -> list[Path]:
        """Return the existing secret files that a word names, through its globs and links."""
        paths = self._paths(word, folder) if 0 < len(word) <= _LONGEST_PATH else ()
        return [path for path in paths if holds_secrets(path) and os.path.isfile(path)]  # noqa: PTH113

    def _about(self, path: Path, word: str, is_read: bool) -> str | None:
        for private in self._private:
            if path.is_relative_to(private) and not (
                is_read and _KEPT_RESULT.fullmatch(path.relative_to(private).as_posix())
            ):
                return OUR_RUNTIME
        # Words with spaces are mostly sentences.
        if is_read and holds_secrets(path, must_exist=True) and (" " not in word or os.path.lexists(path)):
            return f"{word if len(word) < 80 else path.name} {MAY_HOLD_SECRETS}"
        return None

    def _paths(self, word: str, folder: Path) -> Iterator[Path]:
        braces = _BRACES.search(word)
        spellings = [word.replace(braces[0], each, 1) for each in braces[1].split(",")] if braces else [word]
        for spelling in spellings:
            written = located(spelling, folder)
            for path in (written, *(self._matches(written) if _WILD.search(spelling) else ())):
                self.spend(10 + len(path.parts))
                yield path
                if os.path.lexists(path):
                    yield Path(os.path.realpath(path))

    def _matches(self, pattern: Path) -> list[Path]:
        """Not `glob`, which cannot be stopped while it finds nothing."""
        found = [Path(pattern.anchor)]
        for part in pattern.parts[1:]:
            self.spend(len(part) + len(found))
            if _WILD.search(part):
                found = [each / name for each in found for name in self._names(each, part)]
            else:
                found = [each / part for each in found]
        return found

    def _names(self, folder: Path, pattern: str) -> Iterator[str]:
        with contextlib.suppress(OSError, ValueError), os.scandir(folder) as entries:
            for entry in entries:
                self.spend(1)
                if (pattern[0] == "." or entry.name[0] != ".") and fnmatchcase(entry.name, pattern):
                    yield entry.name

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise TooIntricate

"""Expands a word into paths, and checks whether they are secret files or Longwatch's own data."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from longwatch.bundled.secret_files import holds_secrets
from longwatch.bundled.shell_parser import TooComplex, word_to_path

OUR_RUNTIME: Final = "this reaches Longwatch's own runtime"
MAY_HOLD_SECRETS: Final = "may hold secrets"

_LONGEST_PATH: Final = 1024
_MOST_STEPS: Final = 100_000
_WILD: Final = re.compile(r"[*?[]")
_BRACES: Final = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
# A long result is kept under its hash, which a chat knows only if the result was its own.
_KEPT_RESULT: Final = re.compile(r"blobs/[0-9a-f]{64}")


class PathChecker:
    """Checks the paths of one call. Raises TooComplex after looking at too much of the disk."""

    def __init__(self, private: Sequence[Path]) -> None:
        self._private = private
        self._steps = 0
        self._reasons: dict[tuple[str, Path, bool], str | None] = {}

    def reason_to_ask(self, word: str, folder: Path, *, is_read: bool = True) -> str | None:
        if len(word) > _LONGEST_PATH or "\n" in word or not word:
            return None
        if (key := (word, folder, is_read)) not in self._reasons:
            reasons = (self._reason_for_path(path, word, is_read) for path in self._expand_word(word, folder))
            self._reasons[key] = next(filter(None, reasons), None)
        return self._reasons[key]

    def secret_files(self, word: str, folder: Path) -> list[Path]:
        """Return the existing secret files that a word names, through its globs and links."""
        paths = self._expand_word(word, folder) if 0 < len(word) <= _LONGEST_PATH else ()
        return [path for path in paths if holds_secrets(path) and os.path.isfile(path)]  # noqa: PTH113

    def _reason_for_path(self, path: Path, word: str, is_read: bool) -> str | None:
        for private in self._private:
            if path.is_relative_to(private) and not (
                is_read and _KEPT_RESULT.fullmatch(path.relative_to(private).as_posix())
            ):
                return OUR_RUNTIME
        # Words with spaces are mostly sentences.
        if is_read and holds_secrets(path, must_exist=True) and (" " not in word or os.path.lexists(path)):
            return f"{word if len(word) < 80 else path.name} {MAY_HOLD_SECRETS}"
        return None

    def _expand_word(self, word: str, folder: Path) -> Iterator[Path]:
        braces = _BRACES.search(word)
        spellings = [word.replace(braces[0], each, 1) for each in braces[1].split(",")] if braces else [word]
        for spelling in spellings:
            written = word_to_path(spelling, folder)
            for path in (written, *(self._expand_glob(written) if _WILD.search(spelling) else ())):
                self.count_steps(10 + len(path.parts))
                yield path
                if os.path.lexists(path):
                    yield Path(os.path.realpath(path))

    def _expand_glob(self, pattern: Path) -> list[Path]:
        """List a pattern's matches. `glob` is no use: it cannot be stopped while it finds nothing."""
        found = [Path(pattern.anchor)]
        for part in pattern.parts[1:]:
            self.count_steps(len(part) + len(found))
            if _WILD.search(part):
                found = [each / name for each in found for name in self._matching_names(each, part)]
            else:
                found = [each / part for each in found]
        return found

    def _matching_names(self, folder: Path, pattern: str) -> Iterator[str]:
        with contextlib.suppress(OSError, ValueError), os.scandir(folder) as entries:
            for entry in entries:
                self.count_steps(1)
                if (pattern[0] == "." or entry.name[0] != ".") and fnmatchcase(entry.name, pattern):
                    yield entry.name

    def count_steps(self, steps: int) -> None:
        """Count work done, and raise TooComplex once it is over the limit."""
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise TooComplex

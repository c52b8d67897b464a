"""Walking a folder as git sees it."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Final, TypeAlias

from pathspec import GitIgnoreSpec

from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.system.files import TextFile
from longwatch.system.unlinked import list_folder, open_file

_Ignores: TypeAlias = Sequence[tuple[Path, GitIgnoreSpec]]
_CHOICES: Final = re.compile(r"\{([^{}]*)\}")
_MOST_CHOICES: Final = 1000


def files_below(start: Path, top: Path, allowed: Callable[[Path], bool]) -> Iterator[Path]:
    """The files at or below `start`, by name, less those that a .gitignore from `top` down rules out.

    Links are listed and never followed: they may lead out of the folder.
    """
    if start.is_dir():
        yield from _walk(start, _ignores_above(start, top), allowed)
    else:
        yield start


def entries_of(folder: Path, top: Path, allowed: Callable[[Path], bool]) -> Iterator[tuple[Path, bool]]:
    """What is directly in the folder, by the same rules, each with whether it is a folder."""
    return _entries(folder, [*_ignores_above(folder, top), *_ignores(folder)], allowed)


def glob_matcher(pattern: str) -> Callable[[str], bool]:
    """Matches relative paths as a .gitignore line does, and knows `{a,b}`."""
    patterns = [pattern]
    while any(map(_CHOICES.search, patterns)):
        patterns = [*dict.fromkeys(each for braced in patterns for each in _spelled_out(braced))]
        if len(patterns) > _MOST_CHOICES:
            raise UserError(f"The braces in that glob give over {_MOST_CHOICES} patterns. Use a simpler one.")
    try:
        return GitIgnoreSpec.from_lines(each.removeprefix("./") for each in patterns).match_file
    except (ValueError, re.error) as error:
        raise UserError(f"{pattern!r} is not a valid glob: {error}") from None


def _spelled_out(pattern: str) -> list[str]:
    """One for each choice in the first pair of braces that holds no other."""
    if not (found := _CHOICES.search(pattern)):
        return [pattern]
    return [pattern[: found.start()] + choice + pattern[found.end() :] for choice in found[1].split(",")]


def _walk(folder: Path, ignores: _Ignores, allowed: Callable[[Path], bool]) -> Iterator[Path]:
    ignores = [*ignores, *_ignores(folder)]
    for path, is_folder in _entries(folder, ignores, allowed):
        if is_folder:
            yield from _walk(path, ignores, allowed)
        else:
            yield path


def _entries(folder: Path, ignores: _Ignores, allowed: Callable[[Path], bool]) -> Iterator[tuple[Path, bool]]:
    try:
        entries = sorted(list_folder(folder))
    except (OSError, ValueError):
        return
    for name, is_folder in entries:
        if name != ".git" and not _ignored(path := folder / name, is_folder, ignores) and allowed(path):
            yield path, is_folder


def _ignores_above(start: Path, top: Path) -> _Ignores:
    above = [folder for folder in reversed(start.parents) if folder.is_relative_to(top)]
    return [ignore for folder in above for ignore in _ignores(folder)]


def ignore_text(folder: Path) -> str:
    with contextlib.suppress(OSError, ValueError), open_file(folder / ".gitignore") as source:
        if file := TextFile.decode(source.read(MIB)):
            return file.text
    return ""


def ignore_spec(text: str) -> GitIgnoreSpec:
    """Like git, it passes over a line that is no pattern."""
    return GitIgnoreSpec.from_lines(filter(_is_a_pattern, text.splitlines()))


def _is_a_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _ignores(folder: Path) -> _Ignores:
    return [(folder, ignore_spec(text))] if (text := ignore_text(folder)) else []


def _ignored(path: Path, is_folder: bool, ignores: _Ignores) -> bool:
    for folder, spec in reversed(ignores):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False

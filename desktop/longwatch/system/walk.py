"""Walking a folder as git sees it."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final

from pathspec import GitIgnoreSpec

from longwatch.core.errors import UserError
from longwatch.system.gitignore import GitIgnore
from longwatch.system.unlinked import list_folder

_CHOICES: Final = re.compile(r"\{([^{}]*)\}")
_MOST_CHOICES: Final = 1000


def files_below(start: Path, top: Path, allowed: Callable[[Path], bool]) -> Iterator[Path]:
    """The files at or below `start` that git does not ignore, by name. `top` is as for `GitIgnore`.

    Links are listed and never followed: they may lead out of the folder.
    """
    if start.is_dir():
        yield from _walk(start, GitIgnore(start, top), allowed)
    else:
        yield start


def entries_of(
    folder: Path, rules: GitIgnore, allowed: Callable[[Path], bool]
) -> Iterator[tuple[Path, bool]]:
    """What is directly in the folder and not ignored, each with whether it is a folder."""
    try:
        entries = sorted(list_folder(folder))
    except (OSError, ValueError):
        return
    for name, is_folder in entries:
        if name != ".git" and not rules.ignores(path := folder / name, is_folder=is_folder) and allowed(path):
            yield path, is_folder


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


def _walk(folder: Path, rules: GitIgnore, allowed: Callable[[Path], bool]) -> Iterator[Path]:
    for path, is_folder in entries_of(folder, rules, allowed):
        if is_folder:
            yield from _walk(path, rules, allowed)
        else:
            yield path

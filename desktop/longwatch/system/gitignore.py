"""Applies git's ignore rules without running git, walks folders by them, and matches globs."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Final, TypeAlias

from pathspec import GitIgnoreSpec

from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.system.git import read_pointer
from longwatch.system.nofollow import list_folder, open_file

_CHOICES: Final = re.compile(r"\{([^{}]*)\}")
_MOST_CHOICES: Final = 1000

IgnoreFiles: TypeAlias = tuple[tuple[str, str], ...]
"""Each file's folder, with a closing separator, and its text. The innermost comes first."""


class GitIgnore:
    """Answers whether git ignores a path below `folder`, which must be resolved.

    The rules are the .gitignore files from the top of the path's repository down, and that repository's
    `info/exclude`. Outside a repository they start at `top`. Rules that ignore `folder` itself are dropped,
    since whoever names an ignored folder wants to see what is in it. An instance reads each file once.
    """

    def __init__(self, folder: Path, top: Path | None = None) -> None:
        chain = [folder, *folder.parents]
        root = next((each for each in chain if os.path.lexists(each / ".git")), top)
        files: IgnoreFiles = ()
        for each in chain[chain.index(root) if root in chain else 0 :: -1]:
            above = () if _is_ignored_by(files, str(each), is_folder=True) else files
            files = _add_ignore_files(above, str(each))
        self._folder = str(folder)
        self._files = {self._folder: files}
        self._ignored_folders = {self._folder: False}

    def ignores(self, path: Path | str, *, is_folder: bool = False) -> bool:
        """Whether the rules exclude the absolute path or a folder above it, even if git tracks it."""
        path = str(path)
        if is_folder and path in self._ignored_folders:
            return self._ignored_folders[path]
        parent = os.path.dirname(path)  # noqa: PTH120 - this runs for every file
        if parent == path or not parent.startswith(self._folder):
            return False
        ignored = self.ignores(parent, is_folder=True) or _is_ignored_by(
            self.rules_for(parent), path, is_folder
        )
        if is_folder:
            self._ignored_folders[path] = ignored
        return ignored

    def rules_for(self, folder: str) -> IgnoreFiles:
        if folder not in self._files:
            parent = os.path.dirname(folder)  # noqa: PTH120
            self._files[folder] = (
                _add_ignore_files(self.rules_for(parent), folder) if parent != folder else ()
            )
        return self._files[folder]


def _add_ignore_files(above: IgnoreFiles, folder: str) -> IgnoreFiles:
    """Add a folder's own ignore files. At the top of a repository they replace those above."""
    prefix = folder.rstrip(os.sep) + os.sep
    if os.path.lexists(f"{prefix}.git"):
        above = ((prefix, _read_ignore_file(_common_dir(Path(folder)) / "info" / "exclude")),)
    if os.path.lexists(f"{prefix}.gitignore"):
        return ((prefix, _read_ignore_file(Path(folder, ".gitignore"))), *above)
    return above


def _common_dir(top: Path) -> Path:
    """The repository's git folder. In a submodule or a worktree, `.git` is a file that leads to it."""
    own = Path(os.path.normpath(top / (read_pointer(top / ".git") or ".git")))
    return Path(os.path.normpath(own / read_pointer(own / "commondir")))


def _read_ignore_file(path: Path) -> str:
    """Read an ignore file, or "" if unreadable. It is decoded as file names are, since git compares bytes."""
    with contextlib.suppress(OSError, ValueError), open_file(path) as file:
        return file.read(MIB).decode("utf-8-sig", "surrogateescape")
    return ""


def _is_ignored_by(files: IgnoreFiles, path: str, is_folder: bool) -> bool:
    for prefix, text in files:
        verdict = _compile_rules(text).check_file(path[len(prefix) :] + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False


@lru_cache(256)
def _compile_rules(text: str) -> GitIgnoreSpec:
    """Compile an ignore file. Like git, skip a line that is no pattern."""
    return GitIgnoreSpec.from_lines(filter(_is_valid_pattern, re.split(r"\r?\n", text)))


def _is_valid_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def files_below(start: Path, top: Path, allowed: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield the files at or below `start` that git does not ignore. `top` is as for `GitIgnore`.

    Links are listed and never followed: they may lead out of the folder.
    """
    if start.is_dir():
        yield from _walk_files(start, GitIgnore(start, top), allowed)
    else:
        yield start


def entries_of(
    folder: Path, rules: GitIgnore, allowed: Callable[[Path], bool]
) -> Iterator[tuple[Path, bool]]:
    """Yield the folder's direct entries that are not ignored, each with whether it is a folder."""
    try:
        entries = sorted(list_folder(folder))
    except (OSError, ValueError):
        return
    for name, is_folder in entries:
        if name != ".git" and not rules.ignores(path := folder / name, is_folder=is_folder) and allowed(path):
            yield path, is_folder


def glob_matcher(pattern: str) -> Callable[[str], bool]:
    """Compile a glob that matches relative paths as a .gitignore line does, and also knows `{a,b}`."""
    patterns = [pattern]
    while any(map(_CHOICES.search, patterns)):
        patterns = [*dict.fromkeys(each for braced in patterns for each in _expand_first_braces(braced))]
        if len(patterns) > _MOST_CHOICES:
            raise UserError(f"The braces in that glob give over {_MOST_CHOICES} patterns. Use a simpler one.")
    try:
        return GitIgnoreSpec.from_lines(each.removeprefix("./") for each in patterns).match_file
    except (ValueError, re.error) as error:
        raise UserError(f"{pattern!r} is not a valid glob: {error}") from None


def _expand_first_braces(pattern: str) -> list[str]:
    if not (found := _CHOICES.search(pattern)):
        return [pattern]
    return [pattern[: found.start()] + choice + pattern[found.end() :] for choice in found[1].split(",")]


def _walk_files(folder: Path, rules: GitIgnore, allowed: Callable[[Path], bool]) -> Iterator[Path]:
    for path, is_folder in entries_of(folder, rules, allowed):
        if is_folder:
            yield from _walk_files(path, rules, allowed)
        else:
            yield path

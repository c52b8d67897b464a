"""Which paths git ignores, read from the ignore files without running git."""

import contextlib
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from pathspec import GitIgnoreSpec

from longwatch.core.limits import MIB
from longwatch.system.git_pointers import read_pointer
from longwatch.system.unlinked import open_file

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
            files = _extended(() if _matches(files, str(each), is_folder=True) else files, str(each))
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
        ignored = self.ignores(parent, is_folder=True) or _matches(self.files_in(parent), path, is_folder)
        if is_folder:
            self._ignored_folders[path] = ignored
        return ignored

    def files_in(self, folder: str) -> IgnoreFiles:
        """The ignore files that apply to what is directly in `folder`."""
        if folder not in self._files:
            parent = os.path.dirname(folder)  # noqa: PTH120
            self._files[folder] = _extended(self.files_in(parent), folder) if parent != folder else ()
        return self._files[folder]


def _extended(above: IgnoreFiles, folder: str) -> IgnoreFiles:
    """Add a folder's own ignore files. At the top of a repository they replace those above."""
    prefix = folder.rstrip(os.sep) + os.sep
    if os.path.lexists(f"{prefix}.git"):
        above = ((prefix, _read(_common_dir(Path(folder)) / "info" / "exclude")),)
    if os.path.lexists(f"{prefix}.gitignore"):
        return ((prefix, _read(Path(folder, ".gitignore"))), *above)
    return above


def _common_dir(top: Path) -> Path:
    """The repository's git folder. In a submodule or a worktree, `.git` is a file that leads to it."""
    own = top / (read_pointer(top / ".git") or ".git")
    own = Path(os.path.normpath(own))
    return Path(os.path.normpath(own / read_pointer(own / "commondir")))


def _read(path: Path) -> str:
    """Git compares bytes, so the text is decoded as file names are."""
    with contextlib.suppress(OSError, ValueError), open_file(path) as file:
        return file.read(MIB).decode("utf-8-sig", "surrogateescape")
    return ""


def _matches(files: IgnoreFiles, path: str, is_folder: bool) -> bool:
    for prefix, text in files:
        verdict = _spec(text).check_file(path[len(prefix) :] + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False


@lru_cache(256)
def _spec(text: str) -> GitIgnoreSpec:
    """Compile an ignore file. Like git, skip a line that is no pattern."""
    return GitIgnoreSpec.from_lines(filter(_is_pattern, re.split(r"\r?\n", text)))


def _is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True

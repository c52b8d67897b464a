"""The control files of the user's nearest repositories, which a sandbox mounts read-only."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Final

from longwatch.system.git import read_pointer
from longwatch.system.paths import real_path

# `commondir` and `gitdir` say where the others are.
_CONTROL_NAMES: Final = ("config", "config.worktree", "hooks", "commondir", "gitdir")
_NOT_FOR_TOOLS: Final = (*_CONTROL_NAMES, "rebase-merge", "sequencer")
_MOST_ENTRIES: Final = 200


def makes_git_run(path: Path) -> bool:
    """Say whether a path is a `.git`, or a file in one that can make git run a program."""
    parts = [part.lower() for part in path.parts]
    if ".git" not in parts:
        return False
    within = parts[parts.index(".git") + 1 :]
    return not within or (
        within[0] not in ("refs", "logs") and any(part in _NOT_FOR_TOOLS for part in within)
    )


def main_repository(folder: Path) -> list[Path]:
    """Return the repository that the folder is a worktree of, if it points back: no command can fake that."""
    if named := read_pointer(folder / ".git"):
        own = real_path(named, folder)
        names_folder = real_path(read_pointer(own / "gitdir"), own) == folder / ".git"
        if names_folder and own.parent.name == "worktrees" and not own.is_relative_to(folder):
            return [own.parent.parent]
    return []


def read_only_paths(folder: Path, created_by_commands: Collection[str]) -> Iterator[Path]:
    """Yield the control files of the folder's repository, its submodules and worktrees, and those one down.

    A mount cannot be deleted or moved. So what commands created, and what lies deeper, is left to the review.
    """
    for each in _nearby_control_paths(folder):
        if not any(str(at) in created_by_commands for at in (each, each.parent)):
            yield each


def _nearby_control_paths(folder: Path) -> Iterator[Path]:
    candidates = (f"{place}/.git" for place in (folder, *_folders_in(folder)))
    for dot_git in map(Path, filter(os.path.lexists, candidates)):
        if os.path.isdir(dot_git) and not dot_git.is_symlink():  # noqa: PTH112 - pathlib's may raise
            yield from _control_paths_in(dot_git)
        else:
            yield dot_git
    for repository in main_repository(folder):
        yield from _control_paths_in(repository)


def _control_paths_in(repository: Path, *, is_own: bool = True) -> Iterator[Path]:
    if os.path.lexists(repository / "HEAD") or repository.name == ".git":
        # `git submodule update` writes a submodule's config each time, so that one is left to the review.
        names = _CONTROL_NAMES if is_own else _CONTROL_NAMES[1:]
        yield from (repository / name for name in names)
        inner = [*_folders_in(repository / "modules"), *_folders_in(repository / "worktrees")]
    else:
        inner = _folders_in(repository)  # A submodule's name may have slashes.
    for each in inner:
        yield from _control_paths_in(Path(each), is_own=False)


def _folders_in(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            found = [each for each in entries if each.is_dir(follow_symlinks=False) and each.name != ".git"]
    except OSError:
        return []
    return sorted(each.path for each in found)[:_MOST_ENTRIES]

"""Finds everything that is in a worktree, whether git sees it or not.

Only plumbing touches files. `git add` and `git status` run git in nested repositories, whose config a
command can write.
"""

import asyncio
import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Final, NamedTuple

from longwatch.changes.caches import is_cache
from longwatch.changes.worktree_history import WorktreeHistory, read_history, read_submodule_history
from longwatch.core.changes import Worktree
from longwatch.core.errors import UserError
from longwatch.sandbox.git.control_files import control_files
from longwatch.system.git import SUBMODULE, TREE, Git, TreeChange, TreeEntry, encode_list, read_pointer
from longwatch.system.paths import real_path

DATA: Final = ".worktree-data"
"""The folder beside a worktree that has Longwatch's own data about it. No sandbox has that folder."""


class Checkout(NamedTuple):
    """What git sees in a worktree, or in a submodule that was checked out there."""

    worktree: Worktree
    prefix: str
    """Its path from the worktree's root with a slash at the end, or nothing for the root itself."""
    git: Git
    """Reads its repository, and writes objects to the worktree's own store."""
    target: Git
    """Writes to the user's repository."""
    initial_tree: str
    """The tree of its files when the worktree was made."""
    tree: str
    """The tree of its files now."""
    entries: dict[str, TreeEntry]
    changed: dict[str, TreeChange]
    staged: dict[str, TreeEntry]
    """Content that only the index has."""
    untracked: set[str]
    """The user's files that it began with, and its first commit does not have."""
    history: WorktreeHistory
    removed_controls: frozenset[tuple[str, TreeEntry]] = frozenset()
    """The unapproved versions of git's hooks and configs that were committed, and are not in its files."""

    @property
    def has_work(self) -> bool:
        return bool(self.changed or self.staged or self.history.abandoned_tips or self.history.commits)


@dataclass
class WorktreeContents:
    """All that was done in a worktree. Paths are from its root."""

    checkouts: list[Checkout]
    """The worktree itself, and then each submodule before those inside it."""
    unversioned: list[str] = field(default_factory=list)
    """The files that no commit would hold: ignored ones and those in other repositories, but no caches."""
    protected: list[str] = field(default_factory=list)
    """Unversioned files that Apply must not add, since they would be git hooks or settings of the user."""
    repositories: dict[str, Path] = field(default_factory=dict)
    """Where the git data of those repositories is, by the path of their `.git`."""
    outside: dict[str, Path] = field(default_factory=dict)
    """What is not in the worktree but would be deleted with it, by a name for each."""

    @property
    def worktree(self) -> Worktree:
        return self.checkouts[0].worktree

    @property
    def changed(self) -> dict[str, TreeChange]:
        return {each.prefix + path: how for each in self.checkouts for path, how in each.changed.items()}

    @property
    def changed_files(self) -> list[str]:
        no_file = {0, TREE, SUBMODULE}
        return sorted(path for path, (old, new) in self.changed.items() if {old.mode, new.mode} - no_file)

    @property
    def is_empty(self) -> bool:
        has_others = self.unversioned or self.protected or self.repositories or self.outside
        is_at_base = self.checkouts[0].history.head == self.worktree.base
        return is_at_base and not (has_others or any(each.has_work for each in self.checkouts))


async def read_contents(worktree: Worktree, git: Git) -> WorktreeContents:
    """Read a worktree's changes, commits and other files. `git` must use its git folder."""
    data = Path(worktree.top).with_name(DATA)
    try:
        old_branches = {*os.fsdecode((data / "branches").read_bytes()).split("\n")}
    except FileNotFoundError:  # The first release kept no list, so no branch is known to be the agent's.
        old_branches = {*await git.lines("for-each-ref", "--format=%(refname)", "refs/heads")}
    history = await read_history(git, worktree, old_branches)
    own = await git.with_object_folder(data / "objects")
    checkouts = [await _diff_checkout(worktree, "", own, git, history)]
    for parent in checkouts:  # It grows as submodules are found.
        for path, entry in parent.entries.items():
            if entry.mode == SUBMODULE and (found := await _read_submodule(worktree, parent, path, entry)):
                checkouts.append(found)
    contents = WorktreeContents(checkouts)
    try:
        await asyncio.to_thread(_add_unversioned, worktree, contents)
    except OSError as error:
        raise UserError(f"{error.filename} in the worktree cannot be read: {error.strerror}.") from None
    return contents


async def write_tree(git: Git, git_folder: str) -> str:
    """Write a tree of the files as they are, without those that are ignored or in untracked repositories."""
    with git.scratch_index(Path(git_folder, "index")) as git:
        tagged = [(each[0], each[2:]) for each in await git.names("ls-files", "-z", "-v")]
        await _update_index(git, (name for tag, name in tagged if tag.islower()), "--no-assume-unchanged")
        # What a sparse checkout leaves out was not deleted.
        present = {name for tag, name in tagged if tag in "Ss" and os.path.lexists(git.folder / name)}
        await _update_index(git, present, "--no-skip-worktree")
        tracked = present | {name for tag, name in tagged if tag not in "Ss"}
        is_real = cache(lambda above: real_path(git.folder / above) == git.folder / above)
        beyond_links = {name for name in tracked if not is_real(name.rpartition("/")[0])}
        await _update_index(git, beyond_links, "--force-remove")
        await _update_index(git, sorted(tracked - beyond_links), "--add", "--remove", "--replace")
        others = await git.names("ls-files", "-z", "--others", "--exclude-standard")
        new_files = (name for name in others if not name.endswith("/"))
        await _update_index(git, new_files, "--add", "--remove", "--replace")
        return await git.line("write-tree")


async def _update_index(git: Git, names: Iterable[str], *options: str) -> None:
    if listed := encode_list(names):
        await git.output("update-index", *options, "-z", "--stdin", stdin=listed)


async def _diff_checkout(
    worktree: Worktree, prefix: str, git: Git, target: Git, history: WorktreeHistory
) -> Checkout:
    initial = worktree.snapshot or worktree.base
    tree = await write_tree(git, worktree.git_folder) if Path(worktree.top).exists() else initial
    in_index = await git.differences("--cached", "--ita-invisible-in-index", "HEAD", command="diff-index")
    in_files = await git.differences("HEAD", tree) if in_index else {}
    staged = {path: new for path, (_, new) in in_index.items() if new.is_file and path not in in_files}
    entries, changed = await git.entries(tree), await git.differences("-t", initial, tree)
    uncommitted = await git.differences(worktree.base, initial)
    untracked = {path for path, (old, _) in uncommitted.items() if not old.mode}
    # The worktree's own copy is deleted next, so the user's must be on the disk by then.
    target = target.with_settings({"core.fsync": "all"})
    return Checkout(
        worktree, prefix, git, target, initial, tree, entries, changed, staged, untracked, history
    )


async def _read_submodule(root: Worktree, parent: Checkout, path: str, entry: TreeEntry) -> Checkout | None:
    """Read a submodule that the user has checked out too. Any other counts as a repository of its own."""
    top, users = Path(parent.worktree.top, path), Path(parent.worktree.repository, path)
    base = parent.changed[path].old if path in parent.changed else entry
    git_folder = _git_folder(top / ".git", root)
    if base.mode != SUBMODULE or not git_folder or not os.path.lexists(users / ".git"):
        return None
    if any((git_folder / name).exists() for name in ("shallow", "commondir")):
        return None  # Its history may not join the user's.
    children, programs = parent.git.children, parent.git.path
    worktree = Worktree(
        origin=str(users), top=str(top), repository=str(users), git_folder=str(git_folder), base=base.id
    )
    with contextlib.suppress(UserError):
        target = await Git.at(users, children, programs, str(users / ".git"))
        await target.output("cat-file", "-e", base.id)
        git = await Git.at(top, children, programs, str(git_folder))
        git = await git.with_object_folder(Path(root.top).with_name(DATA) / "objects")
        history = await read_submodule_history(git, worktree)
        return await _diff_checkout(worktree, f"{parent.prefix}{path}/", git, target, history)
    return None


def _git_folder(dot_git: Path, root: Worktree) -> Path | None:
    """Find the git data that a `.git` is or names, if that would be deleted with the worktree."""
    place = real_path(dot_git)
    if named := read_pointer(dot_git):
        place = real_path(named, dot_git.parent)
    is_inside = not {Path(root.top), _modules_folder(root)}.isdisjoint(place.parents)
    return place if place.is_dir() and is_inside else None


def _modules_folder(worktree: Worktree) -> Path:
    return Path(worktree.git_folder, "modules")


def _add_unversioned(worktree: Worktree, contents: WorktreeContents) -> None:
    """Add the files and repositories that git does not track to `contents`.

    It walks the disk, because git says nothing of submodules' files or of a `.git` in a tracked folder.
    """
    top = Path(worktree.top)
    versioned = {each.prefix + path for each in contents.checkouts for path in each.entries}
    holding = {str(above) for path in versioned for above in PurePosixPath(path).parents}
    known = {f"{each.prefix}.git" for each in contents.checkouts[1:]}
    pending = [""] if top.exists() else []
    while pending:
        above = pending.pop()
        for entry in sorted(os.scandir(top / above), key=lambda each: each.name):
            path, is_folder = above + entry.name, entry.is_dir(follow_symlinks=False)
            if entry.name == ".git":
                if path not in known and (above or is_folder):
                    contents.repositories[path] = _git_folder(top / path, worktree) or top / path
            elif is_folder:
                if path in holding or path in versioned or not is_cache(entry.path):
                    pending.append(f"{path}/")
            elif path not in versioned and (entry.is_symlink() or entry.is_file()):
                contents.unversioned.append(path)
    if found := sorted(contents.unversioned):
        contents.protected = _protected_paths(found, contents)
        contents.unversioned = sorted({*found} - {*contents.protected})
    seen = {*contents.repositories.values(), *(Path(each.worktree.git_folder) for each in contents.checkouts)}
    for each in _orphaned_submodule_data(_modules_folder(worktree), seen):
        contents.outside[f"submodules/{each.relative_to(_modules_folder(worktree)).as_posix()}.git"] = each
    for each in sorted({*top.parent.iterdir()} - {top, top.with_name(DATA)}):
        contents.outside[f"beside the worktree/{each.name}"] = each


def _protected_paths(paths: list[str], contents: WorktreeContents) -> list[str]:
    """Find the paths at which a new file would be run by the user's git, or be a setting in their home."""
    folder, home = Path(contents.worktree.repository), real_path(Path.home())
    places = [*map(str, reversed(folder.parents)), *(each.worktree.repository for each in contents.checkouts)]
    controls = [*control_files(places)]
    settings = f"{home}{os.sep}." if home.is_relative_to(folder) else ()
    return [
        path
        for path in paths
        if (place := str(folder / path)).startswith(settings) or any(each.covers(place) for each in controls)
    ]


def _orphaned_submodule_data(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Find the git data of submodules whose checkouts were removed."""
    if folder.is_symlink() or not folder.is_dir():
        return
    if folder in seen:
        yield from _orphaned_submodule_data(folder / "modules", seen)
    elif (folder / "HEAD").exists():
        yield folder
    else:
        for each in sorted(folder.iterdir()):  # A submodule's name may have slashes.
            yield from _orphaned_submodule_data(each, seen)

"""Puts a worktree's commits on branches, with nothing in them but the agent's changes.

Three things are taken out of each commit: what the user had not committed when the worktree began, the
content of files that need a git filter, which neither Longwatch nor a sandbox is sure to have run, and the
versions of git's hooks and configs that the user did not approve and the worktree no longer has.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Final, NamedTuple

from longwatch.changes.merge import merge_text
from longwatch.changes.worktree_contents import Checkout, WorktreeContents
from longwatch.changes.worktree_history import UNCOMMITTED, LoggedCommit, list_commits
from longwatch.system.git import SUBMODULE, Git, TreeChange, TreeEntry, encode_list

# The header lines that a copy of a commit cannot keep. A signature goes on in lines that begin with a space.
_REPLACED: Final = re.compile(rb"^(tree|parent|gpgsig\S*|mergetag) .*\n( .*\n)*", re.MULTILINE)


class SavedCommits(NamedTuple):
    """Where the commits of one checkout are in the user's repository."""

    tip: str
    branch: str
    """The branch that has HEAD's work, or nothing if there was none to save."""
    abandoned_branches: list[str]
    """The branches that were made for commits which HEAD no longer reaches."""
    uncommittable: set[str]
    """The files whose changes could not be committed."""
    committed_versions: dict[str, bytes]
    """Earlier contents of those files from the agent's commits, by the file name to keep each under."""


async def save_commits(
    contents: WorktreeContents, title: str, *, with_files: bool
) -> dict[str, SavedCommits]:
    """Put every commit on a branch in the user's repositories, and say how it went by each checkout's prefix.

    `with_files` commits the files as they are too, to a new branch.
    """
    saved: dict[str, SavedCommits] = {}
    for checkout in reversed(contents.checkouts):
        inside = {
            prefix[len(checkout.prefix) : -1]: each
            for prefix, each in saved.items()
            if prefix.startswith(checkout.prefix)
        }
        submodules = {
            path: TreeEntry(SUBMODULE, inside[path].tip) for path in inside.keys() & checkout.entries.keys()
        }
        if checkout.has_work or submodules or not checkout.prefix:
            saved[checkout.prefix] = await _save_checkout(checkout, title, submodules if with_files else None)
    return dict(reversed(saved.items()))


async def _save_checkout(
    checkout: Checkout, title: str, submodules: Mapping[str, TreeEntry] | None
) -> SavedCommits:
    """Put one checkout's commits on branches. With `submodules`, their new commits, commit its files too."""
    git, history = checkout.git, checkout.history
    tip, abandoned = history.head, [*history.abandoned_tips]
    if submodules is not None:
        tip = await git.commit(await git.tree_with(checkout.tree, submodules), tip, title)
    if checkout.staged:
        staged = await git.tree_with(history.head, checkout.staged)
        abandoned.append(await git.commit(staged, history.head, "Changes that were only staged"))
    copier = await _copy_commits(checkout, [tip, *abandoned, *history.branches.values()], last=tip)
    stem = "-".join(["longwatch", *re.findall(r"\w+", title.lower())[:6]])[:60]
    tip, branch = copier.copy_of(tip), ""
    if submodules is not None:
        branch = await _create_unique_branch(checkout.target, stem, tip)
    elif history.commits:
        existing = await _branch_containing(checkout.target, tip)
        branch = existing or await _create_unique_branch(checkout.target, stem, tip)
    earlier = [
        await _create_unique_branch(checkout.target, f"{stem}-earlier", each)
        for each in map(copier.copy_of, abandoned)
        if not await _branch_containing(checkout.target, each)
    ]
    versions = {
        f"{entry.id[:8]}-{PurePosixPath(path).name[-50:]}": await git.output("cat-file", "blob", entry.id)
        for path, entry in copier.uncommittable | checkout.removed_controls
        if path not in checkout.entries or checkout.entries[path].id != entry.id
    }
    uncommittable = {path for path, _ in copier.uncommittable} & {*checkout.entries}
    return SavedCommits(tip, branch, earlier, uncommittable, versions)


async def clean_branches(checkout: Checkout) -> None:
    """Take the user's changes and unfiltered files out of the branches that the agent made itself."""
    if branches := checkout.history.branches:
        await _copy_commits(checkout, [*branches.values()])


async def _copy_commits(checkout: Checkout, tips: list[str], last: str = "") -> "_Copier":
    """Copy the agent's commits to the user's repository, and move its branches to the copies.

    A commit that Longwatch made is dropped if its copy is empty. `last` is such a commit unless it is HEAD.
    """
    git, history = checkout.git, checkout.history
    copier = _Copier(checkout, await git.differences(history.start, checkout.initial_tree))
    for commit in reversed(await list_commits(git, [*tips, *history.excluded_revisions])):
        is_ours = commit.subject == UNCOMMITTED or commit.id == last != history.head
        await copier.copy(commit, drop_if_empty=is_ours)
    # A submodule's clone may have fetched commits that the user's lacks.
    shared = [f"^{history.start}"] if checkout.prefix else history.excluded_revisions
    await git.send([*map(copier.copy_of, tips), *shared], checkout.target)
    for name, tip in history.branches.items():
        if (copy := copier.copy_of(tip)) != tip:
            why = "longwatch: only the agent's changes"
            await checkout.target.output("update-ref", "-m", why, f"refs/heads/{name}", copy, tip)
    return copier


async def _branch_containing(git: Git, commit: str) -> str:
    asking = ("for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", "--contains", commit)
    return await git.line(*asking, "refs/heads")


async def _create_unique_branch(git: Git, stem: str, commit: str) -> str:
    branches = await git.lines("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    taken = {each.partition("/")[0].lower() for each in branches}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(name for name in names if name not in taken)
    await git.output("update-ref", f"refs/heads/{name}", commit, "")
    return name


@dataclass
class _Copier:
    """Copies commits, parents first. A commit with nothing to take out of it stays the same commit."""

    checkout: Checkout
    users_changes: dict[str, TreeChange]
    """What the user had not committed."""
    uncommittable: set[tuple[str, TreeEntry]] = field(default_factory=set)
    _copies: dict[str, str] = field(default_factory=dict)
    _replaced: dict[str, dict[str, TreeEntry]] = field(default_factory=dict)
    """For each commit, the entries that its copy has in place of its own."""
    _stored: set[str] | None = None

    def copy_of(self, commit: str) -> str:
        return self._copies.get(commit, commit)

    async def copy(self, commit: LoggedCommit, *, drop_if_empty: bool) -> None:
        """Rewrite a commit onto its parents' copies, without the user's uncommitted changes."""
        git = self.checkout.git
        replaced = self._replaced[commit.id] = await self._entries_to_replace(commit)
        parents = [*dict.fromkeys(map(self.copy_of, commit.parents))]
        if not replaced and parents == commit.parents and not drop_if_empty:
            return
        tree = await git.tree_with(commit.id, replaced)
        if drop_if_empty and parents and not await git.differences(parents[0], tree):
            self._copies[commit.id] = parents[0]
            return
        header, _, message = (await git.output("cat-file", "commit", commit.id)).partition(b"\n\n")
        top = encode_list([f"tree {tree}", *(f"parent {each}" for each in parents)], "\n")
        text = top + _REPLACED.sub(b"", header + b"\n") + b"\n" + message
        self._copies[commit.id] = await git.line("hash-object", "-w", "-t", "commit", "--stdin", stdin=text)

    async def _entries_to_replace(self, commit: LoggedCommit) -> dict[str, TreeEntry]:
        git = self.checkout.git
        first = commit.parents[0] if commit.parents else await git.line("mktree")
        changes, inherited = await git.differences(first, commit.id), self._replaced.get(first, {})
        replaced, undecided = {**inherited}, {*inherited, *changes}
        in_other_parents: set[str] = set()
        for parent in commit.parents[1:]:  # What a merge took whole from a parent, it takes from its copy.
            theirs, differing = self._replaced.get(parent, {}), await git.differences(parent, commit.id)
            taken = undecided - {*differing}
            replaced = {path: entry for path, entry in replaced.items() if path not in taken}
            replaced |= {path: theirs[path] for path in taken & {*theirs}}
            undecided -= taken
            in_other_parents |= {*theirs}
        filtered = await self._paths_with_filter(undecided & {*changes})
        for path in undecided & {*changes}:
            old, new = changes[path]
            before, user = inherited.get(path, old), self.users_changes.get(path)
            may_add_users = path in in_other_parents or commit.subject == UNCOMMITTED
            entry: TreeEntry | None = new
            if (user and new == user.new) or (path, new) in self.checkout.removed_controls:
                entry = before
            elif not new.is_file or (not user and (path, old) in self.checkout.removed_controls):
                pass
            elif path in filtered:
                entry = new if await self._is_in_users_commit(new) else None
            elif before != old:
                entry = await self._merge_entries(old, before, new)
            elif user and user.new.is_file and (old == user.old or may_add_users):
                entry = await self._merge_entries(user.new, user.old, new)
            if entry is None:
                self.uncommittable.add((path, new))
            replaced[path] = before if entry is None else entry
            if replaced[path] == new:
                del replaced[path]
        return _without_collisions(replaced, {path for path, each in changes.items() if each.new.mode})

    async def _merge_entries(self, base: TreeEntry, ours: TreeEntry, theirs: TreeEntry) -> TreeEntry | None:
        """Make the change from `base` to `theirs` in `ours`, if it can be made without what `ours` lacks."""
        if not base.is_file or ours == theirs:
            return theirs
        if not ours.is_file:
            return None
        git, mode = self.checkout.git, ours.mode if theirs.mode == base.mode else theirs.mode
        if theirs.id == base.id or ours.id == base.id:
            return TreeEntry(mode, ours.id if theirs.id == base.id else theirs.id)
        versions = [await git.output("cat-file", "blob", each.id) for each in (base, ours, theirs)]
        content = merge_text(*versions)
        if content is None:
            return None
        return TreeEntry(mode, await git.line("hash-object", "-w", "--no-filters", "--stdin", stdin=content))

    async def _paths_with_filter(self, paths: set[str]) -> set[str]:
        """Return the paths that need a git filter, also by the user's attributes, which no agent edits."""
        git, folder = self.checkout.git, Path(self.checkout.worktree.repository)
        return await git.filtered_paths(paths) | (
            await git.with_work_tree(folder).filtered_paths(paths) if folder.is_dir() else set()
        )

    async def _is_in_users_commit(self, entry: TreeEntry) -> bool:
        """Whether the user's last commit has this content already, as it does for a file that was renamed."""
        if self._stored is None:
            entries = await self.checkout.git.entries(self.checkout.history.start)
            self._stored = {each.id for each in entries.values()}
        return entry.id in self._stored


def _without_collisions(replaced: dict[str, TreeEntry], written: set[str]) -> dict[str, TreeEntry]:
    """Do not bring back a file that the user deleted where the agent now has a folder, or the reverse."""
    files = {PurePosixPath(path) for path in written if path not in replaced}
    taken = files.union(*(each.parents for each in files))
    return {
        path: entry
        for path, entry in replaced.items()
        if not entry.mode
        or (PurePosixPath(path) not in taken and files.isdisjoint(PurePosixPath(path).parents))
    }

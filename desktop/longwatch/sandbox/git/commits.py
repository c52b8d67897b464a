"""Reads a repository's refs and commits, to find hooks and configs that a checkout would bring in."""

import contextlib
import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.sandbox.git.baseline import Baseline
from longwatch.sandbox.git.control_files import Control, ControlKind, detached_heads, is_below
from longwatch.system.children import Children
from longwatch.system.git import SUBMODULE, Git, TreeEntry, encode_list

_SECONDS: Final = 20


class CommitHistory:
    def __init__(self, children: Children, trusted_path: Callable[[], Awaitable[str]]) -> None:
        self._children = children
        self._trusted_path = trusted_path

    async def refs(self, repository: str) -> dict[str, str] | None:
        """Return the commit of each ref, stash and detached HEAD by its name, or None if git cannot say."""
        lines = await self._git_lines(repository, "for-each-ref", "--format=%(refname) %(objectname)")
        if lines is None:
            return None
        refs = {name: commit for name, _, commit in (each.rpartition(" ") for each in lines)}
        if newest := refs.pop("refs/stash", None):
            stashes = await self._git_lines(repository, "rev-list", "--walk-reflogs", "refs/stash", "--")
            refs |= {f"stash@{{{number}}}": each for number, each in enumerate(stashes or [newest])}
        return refs | detached_heads(repository)

    async def has_version(self, repository: str, commits: Iterable[str], name: str, content: bytes) -> bool:
        """Say whether the file had this content in one of the commits or in an ancestor."""
        walk = ("rev-list", "--objects", "--full-history", "--ignore-missing", "--stdin", "--", name)
        lines = await self._git_lines(repository, *walk, stdin="".join(f"{each}\n" for each in commits))
        blob = b"blob %d\0%b" % (len(content), content)
        return any(
            f"{hashlib.new(kind, blob).hexdigest()} {name}" in (lines or ()) for kind in ("sha1", "sha256")
        )

    async def git_in(self, repository: str) -> Git:
        """Return a git that reads this git folder, and no work tree."""
        place = {"GIT_DIR": repository, "GIT_IMPLICIT_WORK_TREE": "0"}
        return Git(self._children, await self._trusted_path(), Path(os.sep), place, seconds=_SECONDS)

    async def _git_lines(self, repository: str, *arguments: str, stdin: str = "") -> list[str] | None:
        git = await self.git_in(repository)
        try:
            return await git.lines(*arguments, stdin=stdin.encode())
        except UserError:
            return None


_REF_KINDS: Final = {
    "refs/heads/": "the branch ",
    "refs/tags/": "the tag ",
    "refs/remotes/": "the remote branch ",
    "stash@": "the stash stash@",
    "HEAD": "the detached HEAD",
}
_EFFECTS: Final = {
    ControlKind.HOOKS: "run that file as a hook or as part of one",
    ControlKind.CONFIG: "read that file as its config and run the programs that it names",
    ControlKind.PROGRAM: "run that file as a hook or as a script that its config names",
    ControlKind.LINK: "follow that link to a hook, a config or a script and use it",
}

FileVersion = tuple[str, TreeEntry]
"""A file's name in a repository, and one version of it."""


@dataclass(frozen=True)
class CommittedControls:
    """Compares the control files in a repository's commits with those that the user knows."""

    git: Git
    controls: Collection[tuple[str, Control]]
    """Each control file that the repository may track, after the top of the work tree that has it."""
    users_commits: Collection[str]
    baseline: Baseline

    async def unapproved(self, tips: Iterable[str]) -> set[FileVersion]:
        """Return the versions in the history of `tips` that the user has not committed, saved or approved."""
        if not self.controls:
            return set()
        new = await self._control_versions_in([*tips, *(f"^{each}" for each in self.users_commits)])
        if new:
            new -= await self._control_versions_in(self.users_commits)
        return {each for each in new if not await self._was_accepted(*each)}

    async def warnings(self, refs: Mapping[str, str]) -> list[str]:
        """Say which of these refs have an unapproved version of which file, and what git would do with it."""
        refs = {ref: commit for ref, commit in refs.items() if commit not in self.users_commits}
        if not (versions := await self.unapproved(refs.values())):
            return []
        holders, names = defaultdict(list), {name for name, _ in versions}
        for ref, commit in refs.items():
            # A stash keeps the index and the untracked files in its second and third parents.
            trees = [commit, *[f"{commit}^2", f"{commit}^3"] * ref.startswith("stash@")]
            held: set[FileVersion] = set()
            for tree in trees:
                with contextlib.suppress(UserError):  # There is no such parent, or the ref is not a commit.
                    held |= versions & {*(await self.git.entries(tree, *names)).items()}
            for name, effect in {name: self._describe_effect(name, entry) for name, entry in held}.items():
                holders[name, effect].append(_describe_ref(ref))
        return [
            f"A version of {name} that the user has not committed or approved is in "
            f"{wording.listed(places)}. After a checkout, merge or apply, git will {effect}, "
            "outside the sandbox."
            for (name, effect), places in sorted(holders.items())
        ]

    async def _control_versions_in(self, revisions: Iterable[str]) -> set[FileVersion]:
        """Return the versions of control files that these commits, or their ancestors, brought in."""
        # Whole top-level entries are compared, since any folder on the way could be replaced with a link.
        firsts = {os.path.relpath(each.path, top).partition(os.sep)[0] for top, each in self.controls}
        paths = ["--", *(f":(literal,icase){each}" for each in firsts)]
        git = self.git.with_environment(GIT_LITERAL_PATHSPECS="0")
        walk = ("rev-list", "--full-history", "--ignore-missing", "--stdin", *paths)
        if not (commits := await git.output(*walk, stdin=encode_list(revisions, "\n"))):
            return set()
        diff = ("diff-tree", "--stdin", "-z", "-r", "-m", "--root", "--no-commit-id", "--no-renames", *paths)
        fields = await git.names(*diff, stdin=commits)
        rows = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        found = {(name, TreeEntry(int(about[1], 8), about[3])) for about, name in rows}
        return {each for each in found if each[1].mode not in (0, SUBMODULE) and self._describe_effect(*each)}

    def _describe_effect(self, name: str, entry: TreeEntry) -> str:
        """Say what git does with this file once it is checked out, or nothing if it is no control file."""
        kinds = set()
        for top, control in self.controls:
            if control.covers(path := str(Path(top, name))):
                kinds.add(control.kind)
            elif stat.S_ISLNK(entry.mode) and is_below(control.path.casefold(), path.casefold()):
                kinds.add(ControlKind.LINK)
        return next((effect for kind, effect in _EFFECTS.items() if kind in kinds), "")

    async def _was_accepted(self, name: str, entry: TreeEntry) -> bool:
        content = await self.git.output("cat-file", "blob", entry.id)
        paths = {str(Path(top, name)) for top, _ in self.controls}
        return any(self.baseline.has_accepted(path, entry.mode, content) for path in paths)


def _describe_ref(ref: str) -> str:
    if ref.startswith("worktrees/"):
        return f"the HEAD of the worktree {ref.split('/')[1]}"
    start = next((each for each in _REF_KINDS if ref.startswith(each)), None)
    return _REF_KINDS[start] + ref.removeprefix(start) if start else f"the {ref}"

"""Finds the commits, branches and stashes that were made in a worktree."""

import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.core.changes import Worktree
from longwatch.system.git import Git, encode_list

UNCOMMITTED: Final = "Changes that were not committed"
"""The subject of the commit that gives a worktree the user's changes to tracked files."""

# The reflog entries of commands that made a commit, as opposed to moving to one that was there.
_MADE: Final = re.compile(
    r"(commit|revert|am|cherry-pick)\b(?!: fast-forward)"
    r"|[^:]*\((pick|continue|reword|squash|fixup|edit|merge)\):|[^:]*: Merge made"
)
# Where a rebase or merge that is under way holds the changes that it has put aside.
_AUTOSTASHES: Final = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")
_WORKTREE_REFS: Final = ("refs/worktree/", "refs/bisect/", "refs/rewritten/")


class LoggedCommit(NamedTuple):
    id: str
    parents: list[str]
    subject: str


class WorktreeHistory(NamedTuple):
    """The commits, branches and stashes that the agent made in a worktree."""

    start: str
    """The user's last commit before the worktree began."""
    head: str
    excluded_revisions: list[str]
    """`^ID` arguments for `git log` that leave only the agent's commits."""
    commits: int
    """How many commits the agent made on HEAD."""
    abandoned_tips: list[str]
    """The tips of commits that nothing outside the worktree reaches, and HEAD does not either."""
    branches: dict[str, str]
    """The tips of the branches that the agent made, by name. They are in the user's repository."""
    stashes: list[str]
    """The names of the agent's stashes. They are in the user's repository too."""


class _Ref(NamedTuple):
    name: str
    id: str
    checkout: str


class _Stash(NamedTuple):
    id: str
    time: int
    parent: str
    branch: str


async def read_history(git: Git, worktree: Worktree, old_branches: set[str]) -> WorktreeHistory:
    """Read what was committed in a worktree, whose repository had `old_branches` when it was made."""
    head, base = await git.line("rev-parse", "--verify", "HEAD"), worktree.base
    reflog, refs = await _reflog(git), await _refs(git)
    # In a worktree of a worktree, there may be a second such commit further down.
    first = [
        *await list_commits(git, [base], "-1"),
        *await list_commits(git, [base], "--not", "--branches", "--remotes"),
    ]
    snapshots = [each for each in first if each.subject == UNCOMMITTED and each.parents]
    start = snapshots[-1].parents[0] if snapshots else base
    made = {commit for commit, action in reflog if _MADE.match(action)}
    derived = {ref.id for ref in await _refs(git, "--contains", snapshots[-1].id)} if snapshots else set()
    lasting = {ref.id for ref in refs if not ref.name.startswith((*_WORKTREE_REFS, "refs/stash"))}
    excluded = [f"^{each}" for each in {start, *lasting} - made - derived]
    tips = _unnamed_tips(reflog, worktree) | {ref.id for ref in refs if ref.name.startswith(_WORKTREE_REFS)}
    branches = {
        ref.name.removeprefix("refs/heads/"): ref.id
        for ref in refs
        if ref.name.startswith("refs/heads/")
        and ref.name not in old_branches
        and ref.checkout in ("", Path(worktree.top).as_posix())
        and (ref.id in made or (snapshots and ref.id == base))
    }
    born, visited = Path(worktree.git_folder, "commondir").stat().st_mtime, dict(reflog)
    # Git's times are whole seconds, so a stash from just before the worktree would pass for its own.
    stash_log = Path(worktree.git_folder).parents[1] / "logs/refs/stash"
    is_untouched = stash_log.exists() and stash_log.stat().st_mtime < born
    stashes = [
        f"stash@{{{number}}}"
        for number, each in enumerate([] if is_untouched else await _stashes(git, refs))
        if each.time >= int(born)
        and each.parent in visited
        and f"refs/heads/{each.branch}" not in old_branches
    ]
    abandoned = await _abandoned_tips(git, tips, head, [f"^{each}" for each in (base, *lasting)])
    commits = await _count_commits(git, head, excluded)
    return WorktreeHistory(start, head, excluded, commits, abandoned, branches, stashes)


async def read_submodule_history(git: Git, submodule: Worktree) -> WorktreeHistory:
    """Read what was committed in a submodule's clone, whose refs and stashes end with the worktree."""
    head, refs = await git.line("rev-parse", "--verify", "HEAD"), await _refs(git)
    published = (ref.id for ref in refs if ref.name.startswith("refs/remotes/"))
    excluded = [f"^{each}" for each in (submodule.base, *published)]
    tips = _unnamed_tips(await _reflog(git), submodule)
    tips |= {ref.id for ref in refs if not ref.name.startswith("refs/tags/")}  # Those came with the clone.
    tips |= {stash.id for stash in await _stashes(git, refs)}
    abandoned = await _abandoned_tips(git, tips, head, excluded)
    commits = await _count_commits(git, head, excluded)
    return WorktreeHistory(submodule.base, head, excluded, commits, abandoned, {}, [])


async def list_commits(git: Git, revisions: Iterable[str], *options: str) -> list[LoggedCommit]:
    """List commits, each before its parents."""
    asking = ("log", "--topo-order", "--format=%H %P:%s", "--stdin", *options, "--")
    rows = (each.split(":", 1) for each in await git.lines(*asking, stdin=encode_list(revisions, "\n")))
    return [LoggedCommit(ids.split()[0], ids.split()[1:], subject) for ids, subject in rows]


async def _refs(git: Git, *options: str) -> list[_Ref]:
    fields = "%(refname) %(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end) %(worktreepath)"
    lines = await git.lines("for-each-ref", f"--format={fields}", *options)
    return [_Ref(*each.split(" ", 2)) for each in lines]


async def _reflog(git: Git) -> list[tuple[str, str]]:
    """List each commit that HEAD was at and what took it there, the newest first."""
    rows = (each.partition(" ") for each in await git.lines("log", "-g", "--format=%H %gs", "HEAD", "--"))
    return [(commit, action) for commit, _, action in rows]


async def _stashes(git: Git, refs: list[_Ref]) -> list[_Stash]:
    if not any(ref.name == "refs/stash" for ref in refs):
        return []
    rows = await git.lines("log", "-g", "--format=%H %ct %P:%s", "refs/stash", "--")
    found = filter(None, (re.match(r"(\w+) (\d+) (\w*)[^:]*:(?:WIP on |On )?([^:]*)", each) for each in rows))
    return [_Stash(each[1], int(each[2]), each[3], each[4]) for each in found]


def _unnamed_tips(reflog: list[tuple[str, str]], worktree: Worktree) -> set[str]:
    """Find the commits that only the worktree's reflog or an autostash names, except amended ones."""
    amended = {old for (_, action), (old, _) in pairwise(reflog) if action.startswith("commit (amend)")}
    files = (Path(worktree.git_folder, name) for name in _AUTOSTASHES)
    found = (re.match(rb"[0-9a-f]{40,64}", file.read_bytes()) for file in files if file.is_file())
    return {commit for commit, _ in reflog} - amended | {each[0].decode() for each in found if each}


async def _count_commits(git: Git, head: str, excluded: list[str]) -> int:
    return sum(each.subject != UNCOMMITTED for each in await list_commits(git, [head, *excluded]))


async def _abandoned_tips(git: Git, tips: set[str], head: str, kept: list[str]) -> list[str]:
    """Find the tips that would be lost. One that was rebased or squashed lives on in HEAD."""
    lost = await list_commits(git, [*tips, f"^{head}", *kept])
    parents = {parent for each in lost for parent in each.parents}
    has_moved = bool(lost and await list_commits(git, [head, *kept], "-1"))
    return [
        tip
        for tip in (each.id for each in lost if each.id not in parents)
        if (not has_moved or await git.differences(head, tip))
        and await list_commits(git, [f"{head}...{tip}", *kept], "--cherry-pick", "--right-only")
    ]

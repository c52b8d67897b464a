"""The prompts and notes that the user gets about a worktree's work."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Final

from longwatch.changes.worktree_branches import SavedCommits
from longwatch.changes.worktree_contents import WorktreeContents
from longwatch.changes.worktree_history import WorktreeHistory
from longwatch.core import wording
from longwatch.core.changes import WORKTREE, Worktree
from longwatch.core.chats import Chat
from longwatch.core.forms import Option
from longwatch.core.prompts import Prompt
from longwatch.core.record import new_id
from longwatch.system.git import SUBMODULE
from longwatch.system.text_file import replace_invalid_bytes

_FOR_A_WORKTREE: Final = (
    Option(
        value="apply",
        label="Apply",
        description="Merge it into the folder's files, which you can undo. Its commits go on a branch.",
    ),
    Option(
        value="branch",
        label="Keep as a branch",
        description="Commit it to a new branch. Files that a branch cannot hold are kept for you.",
    ),
    Option(value="discard", label="Discard", description="Delete it for good."),
)
_FOR_KEPT_FILES: Final = (
    Option(value="keep", label="Keep", description="Leave them where they are, and stop asking."),
    Option(value="discard", label="Discard", description="Delete them for good."),
)


def offer_prompt(chat: Chat, detail: str) -> Prompt:
    """Build the prompt that asks what should become of a chat's worktree."""
    which = f"the worktree of the step {chat.worker.name}" if chat.worker else "this chat's worktree"
    return Prompt(
        id=new_id(),
        chat=chat.id,
        kind="select",
        origin=WORKTREE,
        title=f"What should become of {which}?",
        detail=detail,
        options=_FOR_A_WORKTREE,
        opened_at=time.time(),
    )


def kept_files_prompt(prompt: str, place: Path, names: list[str], worktree: Worktree) -> Prompt:
    """Build a prompt outside any chat, so that the files stay in sight when their chat is deleted."""
    return Prompt(
        id=prompt,
        kind="confirm",
        origin=WORKTREE,
        title=replace_invalid_bytes(f"Keep the files left from a worktree of “{Path(worktree.top).name}”?"),
        detail=replace_invalid_bytes(
            f"The only copy of {_listed(_collapse_repositories(names))} is in this folder:\n{place}"
        ),
        options=_FOR_KEPT_FILES,
        opened_at=time.time(),
    )


def describe_worktree_contents(contents: WorktreeContents, hook_warnings: list[str]) -> str:
    files, histories = contents.changed_files, [each.history for each in contents.checkouts]
    commits = sum(each.commits for each in histories)
    left = sum(len(each.abandoned_tips) for each in histories)
    root, others = contents.checkouts[0], [*contents.protected, *contents.unversioned]
    lists = {
        "Apply would delete your untracked files": sorted(root.untracked - {*root.entries, *others}),
        "Not tracked by git": _collapse_repositories([*contents.repositories, *others]),
        "Staged, but not in the files": [
            each.prefix + path for each in contents.checkouts for path in each.staged
        ],
        "Also": [*contents.outside],
    }
    lines = [f"{wording.count(len(files), 'file')} changed: {_listed(files)}."] if files else []
    lines += [f"{what}: {_listed(names)}." for what, names in lists.items() if names]
    lines += [f"The agent made {wording.count(commits, 'commit')}."] if commits else []
    lines += ["It has earlier commits that are on no branch."] if left else []
    return "\n".join(lines + describe_hooks(contents, hook_warnings, is_done=False)) or "No file changed."


def describe_hooks(contents: WorktreeContents, warnings: list[str], *, is_done: bool = True) -> list[str]:
    """Name the hooks and configs that are left out of the branches, before the warnings about the rest."""
    names = sorted({each.prefix + path for each in contents.checkouts for path, _ in each.removed_controls})
    left_out = (
        f"The agent's version of {_listed(names)} {'was' if is_done else 'will be'} left out of this work's "
        "branches, because git would run or obey it outside the sandbox."
    )
    return [left_out] * bool(names) + [*map(replace_invalid_bytes, warnings)]


def describe_saved_commits(
    contents: WorktreeContents,
    saved: Mapping[str, SavedCommits],
    uncommittable: list[str],
    *,
    as_branch: bool,
) -> list[str]:
    lines = []
    for prefix, each in saved.items():
        where = f" of the submodule {_listed([prefix[:-1]])}" if prefix else ""
        what = "The work is" if as_branch else "The agent's commits are"
        lines += [f"{what} on the branch {_listed([each.branch])}{where}."] if each.branch else []
        if each.abandoned_branches:
            lines.append(f"Earlier commits are on {_list_branches(each.abandoned_branches)}{where}.")
    if uncommittable:
        lines.append(
            f"The changes to {_listed(uncommittable)} are on no branch, "
            "because they need a git filter or build on work that you have not committed."
        )
    moved = [path for path, (old, new) in contents.changed.items() if old.mode == new.mode == SUBMODULE]
    if moved and not as_branch:
        lines.append(f"In your folder, {_listed(moved)} is still at the commit that it was at.")
    return lines + describe_branches_and_stashes(contents.checkouts[0].history, but=saved[""].branch)


def describe_branches_and_stashes(history: WorktreeHistory, but: str = "") -> list[str]:
    """Name the agent's own branches and stashes, which outlive a worktree however it ends."""
    branches = [each for each in history.branches if each != but]
    lines = [f"The agent made {_list_branches(branches)} in your repository."] if branches else []
    if history.stashes:
        lines.append(f"What it stashed is in your repository as {_listed(history.stashes)}.")
    return lines


def describe_kept_files(place: Path, names: list[str]) -> str:
    return replace_invalid_bytes(f"The rest ({_listed(_collapse_repositories(names))}) is kept in {place}.")


def _collapse_repositories(paths: list[str]) -> list[str]:
    """Name each repository once, in place of its `.git` and its files."""
    roots = tuple(each.removesuffix(".git") for each in paths if each.endswith("/.git"))
    others = [each for each in paths if not each.startswith(roots)]
    return [f"the repository {each[:-1]}" for each in roots] + others


def _list_branches(names: list[str]) -> str:
    return f"the branch{'es' * (len(names) > 1)} {_listed(names)}"


def _listed(names: Iterable[str]) -> str:
    return replace_invalid_bytes(wording.listed([*names]))

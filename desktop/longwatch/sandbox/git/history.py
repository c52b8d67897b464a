"""Asks git for a repository's refs, and which versions of a tracked file are in the user's own commits."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError
from longwatch.sandbox.git.controls import detached_heads
from longwatch.system.children import Children
from longwatch.system.git import Git

_SECONDS: Final = 20


class CommitHistory:
    def __init__(self, children: Children, trusted_path: Callable[[], Awaitable[str]]) -> None:
        self._children = children
        self._trusted_path = trusted_path

    async def refs(self, repository: str) -> dict[str, str] | None:
        """Return the commit of each ref, stash and detached HEAD by its name, or None if git cannot say."""
        lines = await self._git(repository, "for-each-ref", "--format=%(refname) %(objectname)")
        if lines is None:
            return None
        refs = {name: commit for name, _, commit in (each.rpartition(" ") for each in lines)}
        if newest := refs.pop("refs/stash", None):
            stashes = await self._git(repository, "rev-list", "--walk-reflogs", "refs/stash", "--")
            refs |= {f"stash@{{{number}}}": each for number, each in enumerate(stashes or [newest])}
        return refs | detached_heads(repository)

    async def has(self, repository: str, commits: Iterable[str], name: str, content: bytes) -> bool:
        """Say whether the file had this content in one of the commits or in an ancestor."""
        walk = ("rev-list", "--objects", "--full-history", "--ignore-missing", "--stdin", "--", name)
        lines = await self._git(repository, *walk, stdin="".join(f"{each}\n" for each in commits))
        blob = b"blob %d\0%b" % (len(content), content)
        return any(
            f"{hashlib.new(kind, blob).hexdigest()} {name}" in (lines or ()) for kind in ("sha1", "sha256")
        )

    async def git_in(self, repository: str) -> Git:
        """Return a git that reads this git folder, and no work tree."""
        place = {"GIT_DIR": repository, "GIT_IMPLICIT_WORK_TREE": "0"}
        return Git(self._children, await self._trusted_path(), Path(os.sep), place, seconds=_SECONDS)

    async def _git(self, repository: str, *arguments: str, stdin: str = "") -> list[str] | None:
        git = await self.git_in(repository)
        try:
            return await git.lines(*arguments, stdin=stdin.encode())
        except UserError:
            return None

"""Asks git which versions of a tracked file are in the user's own commits."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError
from longwatch.system.children import Children
from longwatch.system.git import Git

_SECONDS: Final = 20


class CommitHistory:
    def __init__(self, children: Children, trusted_path: Callable[[], Awaitable[str]]) -> None:
        self._children = children
        self._trusted_path = trusted_path

    async def refs(self, repository: str) -> dict[str, str] | None:
        """Return each ref's commit by its name, or None if git cannot say."""
        lines = await self._git(repository, "for-each-ref", "--format=%(refname) %(objectname)")
        return (
            None
            if lines is None
            else {name: commit for name, _, commit in (each.rpartition(" ") for each in lines)}
        )

    async def has(self, repository: str, commits: Iterable[str], name: str, content: bytes) -> bool:
        """Say whether the file had this content in one of the commits or in an ancestor."""
        walk = ("rev-list", "--objects", "--full-history", "--ignore-missing", "--stdin", "--", name)
        lines = await self._git(repository, *walk, stdin="".join(f"{each}\n" for each in commits))
        blob = b"blob %d\0%b" % (len(content), content)
        return any(
            f"{hashlib.new(kind, blob).hexdigest()} {name}" in (lines or ()) for kind in ("sha1", "sha256")
        )

    async def _git(self, repository: str, *arguments: str, stdin: str = "") -> list[str] | None:
        git = Git(self._children, await self._trusted_path(), Path(os.sep), {}, seconds=_SECONDS)
        try:
            return await git.lines(f"--git-dir={repository}", "--bare", *arguments, stdin=stdin.encode())
        except UserError:
            return None

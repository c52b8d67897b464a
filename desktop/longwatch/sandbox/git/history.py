"""Asks git which versions of a tracked file are in the user's own commits."""

import asyncio
import hashlib
import os
import subprocess
from collections.abc import Awaitable, Callable, Iterable
from typing import Final

from longwatch.system.children import Children

# A command may have written to the repository, so git is to run nothing and to believe no shortcut.
_OPTIONS: Final = ("--bare", "-c", "core.fsmonitor=false", "-c", "core.commitGraph=false")
_ENVIRONMENT: Final = {
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_GRAFT_FILE": os.devnull,
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
_SECONDS: Final = 20


class History:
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
        spawning = self._children.spawn(
            ["git", f"--git-dir={repository}", *_OPTIONS, *arguments],
            environment={"PATH": await self._trusted_path(), **_ENVIRONMENT},
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        try:
            async with spawning as process, asyncio.timeout(_SECONDS):
                output, _ = await process.communicate(stdin.encode())
        except OSError:
            return None
        return None if process.returncode else os.fsdecode(output).splitlines()

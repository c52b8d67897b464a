"""The secret values that a git repository holds in its index, commits and stashes."""

import asyncio
import contextlib
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from longwatch.bundled.secret_files import holds_secrets, is_worth_a_look
from longwatch.bundled.secrets_guard.index import Stamp, stamp_of
from longwatch.bundled.secrets_guard.values import LARGEST_FILE, Secret, secrets_in
from longwatch.plugin import Context

# The agent can write to the repository, and this runs outside the sandbox. So it uses only plumbing commands,
# with no file monitor and no fetching of missing objects, which are their ways to start another program.
_GIT: Final = ("git", "-c", "core.fsmonitor=false")
_ENVIRONMENT: Final = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
_CANDIDATES: Final = tuple(
    f":(glob,icase)**/{pattern}"
    for pattern in (
        *(".*", ".*/**", "id_*", "_netrc", "*secret*", "*credential*", "*account*", "*key", "token"),
        *("*.env", "*.pem", "*.ppk"),
    )
)
_COMMIT_FILES: Final = (
    "HEAD",
    "FETCH_HEAD",
    "packed-refs",
    "logs/HEAD",
    "refs",
    "refs/heads",
    "objects/pack",
)
_COMMITS_AT_ONCE: Final = 1000
_MOST_COMMITS: Final = 100_000
_SECONDS: Final = 120


class History:
    def __init__(self, top: Path) -> None:
        self.secrets: set[Secret] = set()
        self.began = 0.0
        """When it last began to read, by the monotonic clock."""
        self.idle = asyncio.Event()
        self.idle.set()
        self._top = top
        self._git_folders: list[Path] = []
        self._stamps: dict[str, list[Stamp | None]] = {}
        self._tips: list[str] = []
        self._blobs: set[str] = set()

    def refresh(self, ctx: Context) -> None:
        """Start to read what is new, in the background, if git's own files have changed."""
        if self.idle.is_set() and self._stamps != self._current_stamps():
            self.idle = asyncio.Event()  # A new one, since a reloaded plugin has another event loop.
            self.began = time.monotonic()
            ctx.spawn(self._read)

    def _current_stamps(self) -> dict[str, list[Stamp | None]]:
        return {
            part: [stamp_of(f"{folder}/{name}") for folder in self._git_folders for name in names]
            for part, names in (("index", ("index",)), ("commits", _COMMIT_FILES))
        }

    async def _read(self, ctx: Context) -> None:
        try:
            with contextlib.suppress(OSError):  # There is no git, or it took too long.
                if not self._git_folders:
                    self._stamps = self._current_stamps()
                    said = await self._git(ctx, "rev-parse", "--git-dir", "--git-common-dir")
                    self._git_folders = [*{self._top / line for line in said.splitlines()}] or [
                        self._top / ".git"
                    ]
                before, self._stamps = self._stamps, self._current_stamps()
                if before.get("index") != self._stamps["index"]:
                    listed = await self._git(ctx, "ls-files", "--stage", "-z", "--", *_CANDIDATES)
                    await self._read_blobs(ctx, re.findall(r"100\d+ (\w+) \d\t([^\0]+)", listed))
                if before.get("commits") != self._stamps["commits"]:
                    await self._read_commits(ctx)
        except asyncio.CancelledError:
            self._stamps = {}
            raise
        finally:
            self.idle.set()

    async def _read_commits(self, ctx: Context) -> None:
        """Newest first, and in batches, so that a long history is of use before it has all been read."""
        tips = (await self._git(ctx, "rev-list", "--no-walk", "--all", "--reflog")).split()
        unread = [*tips, *(f"^{tip}" for tip in self._tips)]
        listing = ("rev-list", "--ignore-missing", f"--max-count={_MOST_COMMITS}", "--stdin")
        commits = (await self._git(ctx, *listing, lines=unread)).split() if tips else []
        for start in range(0, len(commits), _COMMITS_AT_ONCE):
            changed = await self._git(
                ctx,
                *("diff-tree", "--stdin", "-r", "-c", "--root", "--no-renames", "-z", "--", *_CANDIDATES),
                lines=commits[start : start + _COMMITS_AT_ONCE],
            )
            await self._read_blobs(ctx, re.findall(r" (\w{40,64}) [AMT]+\0([^\0]+)", changed))
        self._tips = tips

    async def _read_blobs(self, ctx: Context, blobs: Iterable[tuple[str, str]]) -> None:
        paths = {
            blob: path
            for blob, path in blobs
            if blob not in self._blobs and is_worth_a_look(path) and holds_secrets(Path("/repository", path))
        }
        if not paths:
            return
        self._blobs |= paths.keys()
        sizes = re.findall(
            r"(\w+) blob (\d+)", await self._git(ctx, "cat-file", "--batch-check", lines=paths)
        )
        if small := [blob for blob, size in sizes if int(size) <= LARGEST_FILE]:
            contents = await self._git(ctx, "cat-file", "--batch", lines=small)
            _, *parts = re.split(r"^(\w{40,64}) blob \d+\n", contents, flags=re.MULTILINE)
            for blob, text in zip(parts[::2], parts[1::2], strict=True):
                if "\0" not in text:
                    self.secrets |= secrets_in(text, paths.get(blob, ""))

    async def _git(self, ctx: Context, *arguments: str, lines: Iterable[str] = ()) -> str:
        stdin = "".join(f"{line}\n" for line in lines)
        done = await ctx.execute(
            *_GIT, *arguments, folder=self._top, environment=_ENVIRONMENT, stdin=stdin, timeout=_SECONDS
        )
        return done.stdout

"""Reads the secret values that a git repository holds in its index, commits and stashes."""

import asyncio
import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from longwatch.bundled.secret_files import may_hold_secrets, name_suggests_secrets
from longwatch.bundled.secrets_guard.folder_index import Stamp, change_stamp
from longwatch.bundled.secrets_guard.value_parser import Secret, secrets_in
from longwatch.plugin import Context

# The agent can write to the repository, and this runs outside the sandbox. So it uses only plumbing commands,
# with no file monitor and no fetching of missing objects, which are their ways to start another program.
_GIT: Final = ("git", "-c", "core.fsmonitor=false")
_ENVIRONMENT: Final = {
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}
_CANDIDATES: Final = tuple(
    f":(glob,icase)**/{pattern}"
    for pattern in (
        *(".*", ".*/**", "id_*", "_netrc", "*secret*", "*credential*", "*account*", "*key", "token"),
        *("*.env", "*.pem", "*.ppk", "*.tfvars", "*.tfvars.json", "*.tfstate", "*kubeconfig*"),
    )
)
_REF_FILES: Final = ("HEAD", "FETCH_HEAD", "packed-refs", "logs/HEAD", "refs", "refs/heads", "objects/pack")
_REV_LIST: Final = ("rev-list", "--ignore-missing")
_LIST_CHANGES: Final = ("diff-tree", "--stdin", "-r", "-c", "--root", "--no-renames", "-z")
_LIST_PRESENT: Final = (*_REV_LIST, "--objects", "--no-walk", "--missing=allow-any", "--stdin")
_COMMITS_AT_ONCE: Final = 1000
_LARGEST_KEY: Final = 512 * 1024
"""A larger file with one of these endings is binary, such as a Keynote presentation."""
_KEY_ENDINGS: Final = (".key", ".p12", ".pfx", ".jks", ".keystore", ".kdbx")
_SECONDS: Final = 120


class GitHistory:
    def __init__(self, top: Path) -> None:
        self.top = top
        self.secrets: set[Secret] = set()
        self.failure = ""
        """Why the last reading stopped before its end, if it did."""
        self.idle = asyncio.Event()
        self.idle.set()
        self._git_folders: list[Path] = []
        self._stamps: dict[str, list[Stamp | None]] = {}
        """The change stamps of git's own files, as of the last reading that succeeded."""
        self._tips: list[str] = []
        self._read_blobs: set[str] = set()
        self._pending_blobs: dict[str, str] = {}
        """The path of each blob that is still to be read. A partial clone may fetch one at any time."""

    def refresh(self, ctx: Context) -> None:
        """Start reading new commits and staged files in the background, if the repository has changed."""
        is_stale = self.failure or self._pending_blobs or self._stamps != self._current_stamps()
        if not self._repository_exists():
            self.failure = ""
        elif is_stale and self.idle.is_set():
            self.idle = asyncio.Event()  # A new one, since a reloaded plugin has another event loop.
            ctx.spawn(self._read_history)

    def _repository_exists(self) -> bool:
        return change_stamp(self.top / ".git") is not None

    def _current_stamps(self) -> dict[str, list[Stamp | None]]:
        return {
            part: [change_stamp(f"{folder}/{name}") for folder in self._git_folders for name in names]
            for part, names in (("index", ("index",)), ("commits", _REF_FILES))
        }

    async def _read_history(self, ctx: Context) -> None:
        """Read the new secrets. A failure is stored in `failure`, and `idle` is set at the end."""
        self.failure = "the reading was interrupted"
        try:
            if self._git_folders or await self._find_git_folders(ctx):
                await self._scan_changed_index_and_commits(ctx)
            self.failure = ""
        except (OSError, _GitFailed) as error:
            self._git_folders = []
            with contextlib.suppress(OSError):  # `rm -rf .git` in the sandbox leaves only config and hooks.
                is_gone = not (self._repository_exists() and await self._find_git_folders(ctx))
                self.failure = "" if is_gone else str(error) or "git took too long"
        finally:
            self.idle.set()

    async def _find_git_folders(self, ctx: Context) -> bool:
        """Locate the git folders. False with no git or no repository: then git prints no history either."""
        with contextlib.suppress(FileNotFoundError, _GitFailed):
            output = await self._run_git(ctx, "rev-parse", "--git-dir", "--git-common-dir")
            self._git_folders = sorted({self.top / line for line in output.splitlines()})
        return bool(self._git_folders)

    async def _scan_changed_index_and_commits(self, ctx: Context) -> None:
        stamps = self._current_stamps()
        if self._stamps.get("index") != stamps["index"]:
            try:
                listed = await self._run_git(ctx, "ls-files", "--stage", "-z", "--", *_CANDIDATES)
                self._queue_suspect_blobs(re.findall(r"100\d+ (\w+) \d\t([^\0]+)", listed))
            except _GitFailed as error:
                if not re.search("fatal: .*index file", str(error)):  # No command can show a damaged index.
                    raise
        await self._scan_queued_blobs(ctx)
        if self._stamps.get("commits") != stamps["commits"]:
            await self._read_commits(ctx)
        self._stamps = stamps

    async def _read_commits(self, ctx: Context) -> None:
        """Read the commits that are new, in batches that each stay within git's time limit."""
        try:
            tips = (await self._run_git(ctx, *_REV_LIST, "--no-walk", "--all", "--reflog")).split()
            unread = [*tips, *(f"^{tip}" for tip in self._tips)]
            commits = (await self._run_git(ctx, *_REV_LIST, "--stdin", lines=unread)).split() if tips else []
        except _GitFailed:
            tips, commits = [], await self._list_undamaged_objects(ctx, "commit")
        is_whole = True
        for start in range(0, len(commits), _COMMITS_AT_ONCE):
            batch = commits[start : start + _COMMITS_AT_ONCE]
            try:
                changed = await self._run_git(ctx, *_LIST_CHANGES, "--", *_CANDIDATES, lines=batch)
                self._queue_suspect_blobs(re.findall(r" (\w{40,64}) [AMT]+\0([^\0]+)", changed))
            except _GitFailed:  # A clone without its old trees. This is slower, but passes over the gaps.
                is_whole = False
                present = await self._run_git(ctx, *_LIST_PRESENT, lines=batch)
                self._queue_suspect_blobs(re.findall(r"^(\w{40,64}) (.+)", present, re.MULTILINE))
            await self._scan_queued_blobs(ctx)
        if is_whole:
            self._tips = tips

    def _queue_suspect_blobs(self, blobs: Iterable[tuple[str, str]]) -> None:
        for blob, path in blobs:
            is_new = blob not in self._read_blobs
            if is_new and name_suggests_secrets(path) and may_hold_secrets(Path("/repository", path)):
                self._pending_blobs[blob] = path

    async def _scan_queued_blobs(self, ctx: Context) -> None:
        if not self._pending_blobs:
            return
        # cat-file fails as a whole at an object that a partial clone has yet to fetch.
        try:
            listed = (await self._run_git(ctx, *_LIST_PRESENT, lines=self._pending_blobs)).split()
        except _GitFailed:
            listed = await self._list_undamaged_objects(ctx, "blob")
        if not (present := self._pending_blobs.keys() & listed):
            return
        headers = await self._run_git(ctx, "cat-file", "--batch-check", lines=present)
        sizes = re.findall(r"(\w+) blob (\d+)", headers)
        keys = {blob for blob in present if self._pending_blobs[blob].lower().endswith(_KEY_ENDINGS)}
        if texts := [blob for blob, size in sizes if blob not in keys or int(size) <= _LARGEST_KEY]:
            contents = await self._run_git(ctx, "cat-file", "--batch", lines=texts)
            _, *parts = re.split(r"^(\w{40,64}) blob \d+\n", contents, flags=re.MULTILINE)
            for blob, text in zip(parts[::2], parts[1::2], strict=True):
                if "\0" not in text:
                    self.secrets |= secrets_in(text, self._pending_blobs.get(blob, ""))
        self._read_blobs |= present
        for blob in present:
            del self._pending_blobs[blob]

    async def _list_undamaged_objects(self, ctx: Context, kind: str) -> list[str]:
        """List all objects of a kind. Unlike rev-list, this passes over those that are damaged."""
        listed = await self._run_git(ctx, "cat-file", "--batch-all-objects", "--batch-check", "--unordered")
        return re.findall(rf"^(\w+) {kind} ", listed, re.MULTILINE)

    async def _run_git(self, ctx: Context, *arguments: str, lines: Iterable[str] = ()) -> str:
        stdin = "".join(f"{line}\n" for line in lines)
        done = await ctx.execute(
            *_GIT, *arguments, folder=self.top, environment=_ENVIRONMENT, stdin=stdin, timeout=_SECONDS
        )
        if done.status:
            raise _GitFailed(f"git {arguments[0]}: {done.stderr.strip()[-200:] or f'status {done.status}'}")
        return done.stdout


class _GitFailed(Exception):
    """Git exited with an error."""

"""Making a git worktree, taking its work out, and removing it.

Only plumbing touches files. `git add` and `git status` run git in nested repositories, whose config a
command can write.
"""

import asyncio
import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import cache
from itertools import count
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.changes.disk import look, read_content
from longwatch.changes.git import Git
from longwatch.core import wording
from longwatch.core.changes import Worktree
from longwatch.core.errors import UserError
from longwatch.core.snapshots import KEPT, Edit, Kind, Node, is_a
from longwatch.sandbox.removal import remove_tree
from longwatch.system.children import Children
from longwatch.system.files import showing_strays
from longwatch.system.paths import real_path

_ABSENT: Final = 0
_TREE: Final = 0o040000
_LINK: Final = 0o120000
_REPOSITORY: Final = 0o160000


class Changed(NamedTuple):
    """A path in a worktree that differs from what it began as. The modes are git's."""

    path: str
    old_mode: int
    new_mode: int
    old_content: bytes = b""


class Harvest(NamedTuple):
    """All that was done in a worktree."""

    tree: str
    head: str
    changed: list[Changed]
    ignored: list[str]
    submodules: list[str]
    """Those that are no longer empty. Git sees nothing of what is in them."""
    abandoned: list[str]
    """Commits that were made, if HEAD then went back to where it began."""

    def is_empty(self, base: str) -> bool:
        return self.head == base and not (self.changed or self.ignored or self.submodules or self.abandoned)

    @property
    def files(self) -> list[str]:
        return [
            showing_strays(each.path) for each in self.changed if _TREE not in (each.old_mode, each.new_mode)
        ]


class Worktrees:
    def __init__(self, children: Children, path: Callable[[], Awaitable[str]]) -> None:
        self._children = children
        self._path = path

    async def repository_of(self, folder: Path) -> tuple[str, str, str]:
        """Its root, its git folder and its HEAD."""
        git = await Git.at(folder, self._children, await self._path())
        try:
            found = await git.line("rev-parse", "--show-toplevel", "--absolute-git-dir", "--verify", "HEAD")
            repository, git_folder, head = found.split("\n")
        except (UserError, ValueError):
            raise UserError(
                f"A worktree needs a git repository with a commit, and {folder} is in none."
            ) from None
        return repository, git_folder, head

    async def create(self, origin: Path, home: Path) -> Worktree:
        """It begins as the folder is now, with what is not committed. `home` holds nothing else."""
        repository, git_folder, head = await self.repository_of(origin)
        git = await Git.at(Path(repository), self._children, await self._path(), git_folder)
        tree = await _tree_of(git, git_folder, new_repositories=False)
        base = await _commit(git, tree, head, "Changes that were not committed")
        top = home / Path(repository).name
        await delete(home)  # A crash cut its making short.
        await git.output(
            "worktree", "add", "--quiet", "--force", "--force", "--detach", "--no-checkout", str(top), base
        )
        own = (top / (top / ".git").read_text().strip().removeprefix("gitdir: ")).resolve()
        worktree = Worktree(
            origin=str(origin), top=str(top), repository=repository, git_folder=str(own), base=base
        )
        await (await self._git(worktree)).output("read-tree", "-u", "--reset", base)
        Path(worktree.folder).mkdir(parents=True, exist_ok=True)
        return worktree

    async def harvest(self, worktree: Worktree) -> Harvest:
        git = await self._git(worktree)
        tree, head = await _tree_of(git, worktree.git_folder), await git.line("rev-parse", "HEAD")
        fields = iter(await git.names("diff-tree", "-z", "-r", "-t", "--no-renames", worktree.base, tree))
        changed = [Changed(next(fields), int(modes[1:7], 8), int(modes[8:14], 8)) for modes in fields]
        ignored = await git.names(
            "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        )
        entries = (each.partition("\t") for each in await git.names("ls-tree", "-z", "-r", tree))
        submodules = (path for about, _, path in entries if " commit " in about)
        filled = (path for path in submodules if any(Path(worktree.top, path).glob("*")))
        abandoned = await _abandoned(git) if head == worktree.base else []
        return Harvest(
            tree, head, changed, [*map(showing_strays, ignored)], [*map(showing_strays, filled)], abandoned
        )

    async def with_old_contents(self, worktree: Worktree, work: Harvest) -> list[Changed]:
        """As they were checked out, with their line ends."""
        _refuse_repositories(work)
        git, filled = await self._git(worktree), []
        for each in work.changed:
            is_blob = each.old_mode not in (_ABSENT, _TREE, _REPOSITORY)
            asking = ("cat-file", "--filters", f"{worktree.base}:{each.path}")
            filled.append(each._replace(old_content=await git.output(*asking)) if is_blob else each)
        return filled

    async def branch(self, worktree: Worktree, work: Harvest, title: str) -> str:
        """The name of a new branch that has all of the work."""
        _refuse_repositories(work)
        git = await self._git(worktree)
        commit = await _commit(git, work.tree, work.head, title)
        taken = (await git.line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")).split("\n")
        words = "-".join(["longwatch", *re.findall(r"\w+", title.lower())[:6]])[:60]
        name = next(
            name for number in count(1) if (name := f"{words}-{number}".removesuffix("-1")) not in taken
        )
        await git.output("update-ref", f"refs/heads/{name}", commit, "")
        return name

    async def remove(self, worktree: Worktree) -> None:
        for place in (Path(worktree.git_folder), Path(worktree.top).parent):
            await delete(place)
        with contextlib.suppress(OSError):
            Path(worktree.git_folder).parent.rmdir()

    async def _git(self, worktree: Worktree) -> Git:
        return await Git.at(Path(worktree.top), self._children, await self._path(), worktree.git_folder)


def edits_of(worktree: Worktree, changed: list[Changed], keep: Callable[[bytes], str]) -> Iterator[Edit]:
    """The same changes, for the files that the worktree was copied from."""
    for each in sorted(changed, key=lambda each: each.new_mode != _ABSENT):
        if each.old_mode == each.new_mode == _TREE or each.old_mode == _REPOSITORY:
            continue
        theirs, ours = Path(worktree.top, each.path), Path(worktree.repository, each.path)
        after = look(theirs, keep)
        if not each.new_mode and (each.old_mode == _TREE or is_a(after, Kind.FOLDER)):
            after = None  # A file that is still there was not deleted: git has only ceased to track it.
        if after and after.kind not in KEPT:
            raise UserError(
                f"{each.path} is {after.kind}, so it cannot be applied. Keep the work as a branch."
            )
        before = _node(each.old_mode, each.old_content, keep)
        if before and after and before.kind is after.kind is Kind.FILE:
            old, new = _with_line_ends_of(ours, each.old_content, read_content(theirs, Kind.FILE))
            mode = each.new_mode or each.old_mode  # Git knows no other bits.
            before, after = _node(each.old_mode, old, keep), _node(mode, new, keep)
        yield Edit(str(ours), before, after)


async def delete(folder: Path) -> None:
    await asyncio.to_thread(remove_tree, folder)


def _with_line_ends_of(file: Path, old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """Git may check a text out with other line ends than it has in the user's folder."""
    try:
        ours = read_content(file, Kind.FILE)
    except OSError:
        return old, new
    if (b"\r\n" in ours) == (b"\r\n" in old) or any(b"\0" in each for each in (ours, old, new)):
        return old, new
    end = b"\r\n" if b"\r\n" in ours else b"\n"
    return re.sub(rb"\r?\n", end, old), re.sub(rb"\r?\n", end, new)


def _node(mode: int, content: bytes, keep: Callable[[bytes], str]) -> Node | None:
    if mode in (_ABSENT, _TREE):
        return Node(Kind.FOLDER) if mode else None
    return Node(Kind.LINK if mode == _LINK else Kind.FILE, mode & 0o777, keep(content), len(content))


def _refuse_repositories(work: Harvest) -> None:
    if nested := [each.path for each in work.changed if each.new_mode == _REPOSITORY]:
        raise UserError(
            f"The worktree has a repository of its own in {wording.listed(nested)}, which would be lost. "
            "Move that out first."
        )


async def _tree_of(git: Git, git_folder: str, *, new_repositories: bool = True) -> str:
    """Of the files as they are. It goes through a copy of the index, and leaves the real one alone."""
    with tempfile.TemporaryDirectory(prefix="longwatch-index-") as scratch:
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(Path(git_folder, "index"), scratch)
        git = git.given(GIT_INDEX_FILE=str(Path(scratch, "index")))
        tagged = [(each[0], each[2:]) for each in await git.names("ls-files", "-z", "-v")]
        await _update(git, (name for tag, name in tagged if tag.islower()), "--no-assume-unchanged")
        # What a sparse checkout leaves out was not deleted.
        tracked = {name for tag, name in tagged if tag not in "Ss" or os.path.lexists(git.folder / name)}
        is_real = cache(lambda above: real_path(git.folder / above) == git.folder / above)
        beyond_links = {name for name in tracked if not is_real(name.rpartition("/")[0])}
        await _update(git, beyond_links, "--force-remove")
        await _update(git, sorted(tracked - beyond_links), "--add", "--remove", "--replace")
        others = await git.names("ls-files", "-z", "--others", "--exclude-standard")
        new = (name.removesuffix("/") for name in others if new_repositories or not name.endswith("/"))
        await _update(git, new, "--add", "--remove", "--replace")
        return await git.line("write-tree")


async def _update(git: Git, names: Iterable[str], *options: str) -> None:
    if listed := os.fsencode("".join(f"{name}\0" for name in names)):
        await git.output("update-index", *options, "-z", "--stdin", stdin=listed)


async def _abandoned(git: Git) -> list[str]:
    visited = await git.output("rev-list", "--walk-reflogs", "HEAD", "--")
    asking = ("rev-list", "--abbrev-commit", "--stdin", "--not", "HEAD", "--glob=refs/*", "--")
    return (await git.output(*asking, stdin=visited)).decode().split()


async def _commit(git: Git, tree: str, parent: str, message: str) -> str:
    if tree == await git.line("rev-parse", f"{parent}^{{tree}}"):
        return parent
    return await git.line("commit-tree", "-p", parent, "-m", message, tree)

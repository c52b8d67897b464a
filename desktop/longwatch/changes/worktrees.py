"""Makes a git worktree, applies its work to the user's folder, keeps its other files, and removes it."""

import asyncio
import contextlib
import filecmp
import os
import re
import shutil
from collections.abc import Awaitable, Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Final, NamedTuple

from longwatch.changes.content_store import ContentStore
from longwatch.changes.disk import read_content
from longwatch.changes.worktree_contents import DATA, Checkout, WorktreeContents, read_contents, write_tree
from longwatch.changes.worktree_history import UNCOMMITTED
from longwatch.core.changes import Worktree
from longwatch.core.errors import UserError
from longwatch.core.limits import FILE_BYTES
from longwatch.core.snapshots import KEPT, Edit, Kind, Node, is_a
from longwatch.sandbox.git.commits import CommittedControls
from longwatch.sandbox.git.guard import GitGuard
from longwatch.sandbox.removal import remove_tree
from longwatch.system.children import Children
from longwatch.system.files import make_private_folder
from longwatch.system.git import LINK, SUBMODULE, TREE, Git, encode_list, read_pointer
from longwatch.system.paths import real_path


def files_to_keep(contents: WorktreeContents, uncommitted: list[str]) -> dict[str, Path]:
    """Find what exists only in the worktree, by the name that each is kept under.

    `uncommitted` are the files whose changes a branch lacks. A repository is kept with its files.
    """
    worktree = contents.worktree
    top, repositories = Path(worktree.top), tuple(each.removesuffix(".git") for each in contents.repositories)
    only_here = [
        path
        for path in sorted({*contents.unversioned, *contents.protected, *uncommitted})
        if os.path.lexists(top / path)
        and (path.startswith(repositories) or not _is_a_copy(top / path, Path(worktree.repository, path)))
    ]
    return contents.outside | contents.repositories | {path: top / path for path in only_here}


def _link_or_copy_all(files: Mapping[str, Path | bytes], place: Path) -> None:
    """Hard-link or copy each file into `place`, after deleting its parent with any earlier attempt."""
    remove_tree(place.parent)
    try:
        for name, source in files.items():
            (kept := place / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, bytes):
                kept.write_bytes(source)
            elif source.is_dir() and not source.is_symlink():
                shutil.copytree(source, kept, symlinks=True, copy_function=_link_or_copy)
            else:
                _link_or_copy(source, kept)
    except OSError as error:
        raise UserError(f"The worktree's other files could not be kept: {error.strerror or error}.") from None


def _link_or_copy(source: str | Path, kept: str | Path) -> None:
    if Path(source).is_symlink():
        Path(kept).symlink_to(Path(source).readlink())
    elif Path(source).is_file():  # A socket or a pipe holds nothing.
        try:
            os.link(source, kept)
        except OSError:
            shutil.copy2(source, kept)


def _is_a_copy(one: Path, other: Path) -> bool:
    with contextlib.suppress(OSError):
        if one.is_symlink() or other.is_symlink():
            return one.readlink() == other.readlink()
        # The user's folder may have a link into the worktree further up.
        return not one.samefile(other) and filecmp.cmp(one, other, shallow=False)
    return False


KEPT_FILES: Final = "kept"
"""The folder, among those of the worktrees, that has the files which were kept from them."""

_ABSENT: Final = 0


class ChangedPath(NamedTuple):
    """A path in a worktree that differs from what it began as. The modes are git's."""

    path: str
    old_mode: int
    new_mode: int
    old_content: bytes


class Worktrees:
    def __init__(self, children: Children, path: Callable[[], Awaitable[str]], guard: GitGuard) -> None:
        self._children = children
        self._path = path
        self._guard = guard

    async def repository_of(self, folder: Path) -> tuple[str, str, str]:
        """Return the root, the git folder and the HEAD of the repository that a folder is in."""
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
        """Make a worktree in `home` that begins as the folder is now, with what is not committed.

        Changes to tracked files become its first commit, so that `git stash` or `git reset` there does not
        take them back. Untracked files and those that need a filter are never written to the repository.
        """
        repository, git_folder, head = await self.repository_of(origin)
        user = await Git.at(Path(repository), self._children, await self._path(), git_folder)
        top = home / Path(repository).name
        await self.delete_home(home)  # A crash cut its making short.
        make_private_folder(home)
        git = await user.with_object_folder(home / DATA / "objects")
        snapshot = await write_tree(git, git_folder)
        changes = {path: each.new for path, each in (await git.differences(head, snapshot)).items()}
        tracked = changes.keys() & await git.names("ls-files", "-z") if changes else set()
        plain = tracked - await git.filtered_paths(tracked)
        committed = {path: entry for path, entry in changes.items() if path in plain or not entry.mode}
        base = await git.commit(await git.tree_with(head, committed), head, UNCOMMITTED)
        if base != head:
            await git.send([base, f"^{head}"], user)
        branches = await user.output("for-each-ref", "--format=%(refname)", "refs/heads")
        (home / DATA / "branches").write_bytes(branches)
        registry = Path(repository, await user.line("rev-parse", "--git-path", "worktrees"))
        (home / DATA / "registry").write_bytes(os.fsencode(registry / top.name))
        # Only the reflog knows of the commits that HEAD leaves.
        await user.with_settings({"core.logAllRefUpdates": "true"}).output(
            "worktree", "add", "--quiet", "--force", "--force", "--detach", "--no-checkout", str(top), base
        )
        own = real_path(read_pointer(real_path(top / ".git")), top)
        there = await Git.at(top, self._children, await self._path(), str(own))
        await there.output("read-tree", "-u", "--reset", base)
        if rest := changes.keys() - committed.keys():
            with git.with_work_tree(top).scratch_index() as copying:
                await copying.output("read-tree", snapshot)
                await copying.output("checkout-index", "--force", "-z", "--stdin", stdin=encode_list(rest))
        places = {"origin": str(origin), "top": str(top), "repository": repository, "git_folder": str(own)}
        worktree = Worktree(**places, base=base, snapshot=snapshot)
        Path(worktree.folder).mkdir(parents=True, exist_ok=True)
        return worktree

    async def contents(self, worktree: Worktree) -> WorktreeContents:
        """Read a worktree's files and commits, or only its commits if the files are gone."""
        top, git_folder = Path(worktree.top), Path(worktree.git_folder)
        if not git_folder.is_dir():
            raise UserError(
                f"Git's record of the worktree, {git_folder}, is gone. "
                f"If the repository was moved, put it back. Otherwise copy what you need from {top}."
            )
        folder = top if top.exists() else git_folder
        try:
            git = await Git.at(folder, self._children, await self._path(), worktree.git_folder)
            contents = await read_contents(worktree, git)
            contents.checkouts = [await self._with_removed_controls(each) for each in contents.checkouts]
            return contents
        except UserError as error:
            raise UserError(
                f"{error}\nAsk the agent to put that right, or copy what you need from {top}."
            ) from None

    async def hook_warnings(self, contents: WorktreeContents, *, with_files: bool = False) -> list[str]:
        """Say which of the agent's refs and stashes would change what the user's git runs.

        `with_files` checks the worktree's files too.
        """
        warnings: list[str] = []
        for checkout in contents.checkouts:
            if not (committed := await self._prepare_control_check(checkout)).controls:
                continue
            tips, history = dict[str, str](), checkout.history
            if with_files:
                tips["worktree"] = await checkout.git.commit(checkout.tree, history.head, "Its files")
            refs = await checkout.target.lines("for-each-ref", "--format=%(refname) %(objectname)")
            tips |= dict(line.split(" ") for line in refs if not line.startswith("refs/stash "))
            tips |= {name: await checkout.target.line("rev-parse", name) for name in history.stashes}
            where = f"In {checkout.prefix[:-1]}: " if checkout.prefix else ""
            warnings += (where + each for each in await committed.warnings(tips))
        return warnings

    async def _with_removed_controls(self, checkout: Checkout) -> Checkout:
        """Return the checkout with the unapproved git control files that only its history holds."""
        if not (committed := await self._prepare_control_check(checkout)).controls:
            return checkout
        git, history = checkout.git, checkout.history
        staged = await git.commit(await git.tree_with(history.head, checkout.staged), history.head, "Staged")
        found = await committed.unapproved([staged, *history.abandoned_tips, *history.branches.values()])
        return checkout._replace(removed_controls=frozenset(found - {*checkout.entries.items()}))

    async def _prepare_control_check(self, checkout: Checkout) -> CommittedControls:
        worktree = checkout.worktree
        users = [worktree.base, *(each.removeprefix("^") for each in checkout.history.excluded_revisions)]
        return await self._guard.committed_controls(checkout.git, worktree.repository, worktree.top, users)

    async def gather_kept_files(
        self, worktree: Worktree, files: Mapping[str, Path | bytes], name: str
    ) -> None:
        """Collect the files that `remove` is to keep, beside the worktree, which stays whole."""
        place = _kept_files_folder(Path(worktree.top).parent) / name
        await asyncio.to_thread(_link_or_copy_all, files, place)
        git = Git(self._children, await self._path(), Path(worktree.top).parent, {})
        for config in (place / each / "config" for each in files if each.endswith(".git")):
            # A submodule's git data says where its checkout was, which would make the kept copy useless.
            if config == real_path(config):
                with contextlib.suppress(UserError):  # It has no such setting.
                    await git.output("config", "--file", str(config), "--unset", "core.worktree")

    async def discard_gathered(self, worktree: Worktree) -> None:
        """Delete what `gather_kept_files` collected, so that `remove` keeps nothing."""
        await delete_tree(_kept_files_folder(Path(worktree.top).parent))

    def move_out_kept_files(self, home: Path) -> None:
        """Move the files gathered in a worktree's home to the `kept` folder. Raises UserError on failure."""
        gathered, kept = _kept_files_folder(home), home.with_name(KEPT_FILES)
        try:
            for each in [*gathered.glob("*")]:
                kept.mkdir(mode=0o700, exist_ok=True)
                each.rename(kept / each.name)
        except OSError as error:
            raise UserError(
                f"The files in {gathered} could not be moved to {kept}: {error.strerror}."
            ) from None

    async def remove(self, worktree: Worktree) -> None:
        await _delete_git_folder(Path(worktree.git_folder))
        await self.delete_home(Path(worktree.top).parent)

    async def delete_home(self, home: Path) -> None:
        """Move out the gathered files, then delete a worktree's home and git's record of the worktree."""
        self.move_out_kept_files(home)
        for git_folder in _registered_git_folders(home):
            await _delete_git_folder(git_folder)
        await delete_tree(home)


def _kept_files_folder(home: Path) -> Path:
    return home / DATA / "kept"


def _registered_git_folders(home: Path) -> list[Path]:
    """Find git's record of a worktree that a crash left with no chat. Git may have numbered its name."""
    found = []
    with contextlib.suppress(OSError):
        wanted = Path(os.fsdecode((home / DATA / "registry").read_bytes()))
        for link in wanted.parent.glob("*/gitdir"):
            named = read_pointer(real_path(link))
            found += [link.parent] * (real_path(named, link.parent) == real_path(home / wanted.name / ".git"))
    return found


async def _delete_git_folder(git_folder: Path) -> None:
    await delete_tree(git_folder)
    with contextlib.suppress(OSError):
        git_folder.parent.rmdir()


async def changed_paths(contents: WorktreeContents) -> list[ChangedPath]:
    """List the changes that git sees, with the old contents as they were checked out, line ends and all."""
    found, still_used = [], _folders_above(contents.unversioned)
    for checkout in contents.checkouts:
        git = checkout.git
        for path, (old, new) in checkout.changed.items():
            content = b""
            if old.is_file or old.mode == LINK:
                content = await git.output("cat-file", "--filters", f"{checkout.initial_tree}:{path}")
            if not (old.mode == TREE and checkout.prefix + path in still_used):
                found.append(ChangedPath(checkout.prefix + path, old.mode, new.mode, content))
    return found


def unversioned_edits(contents: WorktreeContents, store: ContentStore) -> Iterator[Edit]:
    """Yield edits that add the files git does not see to the user's folder, where nothing is in the way."""
    worktree, changed = contents.worktree, contents.changed
    top, folder = Path(worktree.top), Path(worktree.repository)
    submodules = {
        each.prefix + path
        for each in contents.checkouts
        for path, entry in each.entries.items()
        if entry.mode == SUBMODULE
    }
    usable = {"."}
    for path in sorted(_folders_above(contents.unversioned)):
        if str(PurePosixPath(path).parent) not in usable:
            continue
        if not os.path.lexists(folder / path):
            usable.add(path)
            yield Edit(str(folder / path), None, store.describe_and_save(top / path))
        # Git refuses to check a submodule out into a folder that has files.
        elif path not in submodules or os.path.lexists(folder / path / ".git"):
            usable |= {path} if (folder / path).is_dir() and not (folder / path).is_symlink() else set()
    for path in contents.unversioned:
        is_free = str(PurePosixPath(path).parent) in usable and not os.path.lexists(folder / path)
        node = store.describe_and_save(top / path) if is_free and path not in changed else None
        if node and node.kind in KEPT:
            yield Edit(str(folder / path), None, node)


def edits_of(worktree: Worktree, changed: list[ChangedPath], store: ContentStore) -> Iterator[Edit]:
    """Turn the worktree's changes into edits of the user's files."""
    for each in sorted(changed, key=lambda each: each.new_mode != _ABSENT):
        if each.old_mode == each.new_mode == TREE or each.old_mode == SUBMODULE:
            continue
        theirs, ours = Path(worktree.top, each.path), Path(worktree.repository, each.path)
        after = store.describe_and_save(theirs)
        if not each.new_mode and (each.old_mode == TREE or is_a(after, Kind.FOLDER)):
            after = None  # A file that is still there was not deleted: git has only ceased to track it.
        if after and after.kind not in KEPT:
            raise UserError(
                f"{each.path} is {after.kind}, so it cannot be applied. Keep the work as a branch."
            )
        before = _save_node(each.old_mode, each.old_content, store)
        if before and after and before.kind is after.kind is Kind.FILE and after.size <= FILE_BYTES:
            old, new = _with_line_ends_of(ours, each.old_content, read_content(theirs, Kind.FILE))
            mode = each.new_mode or each.old_mode  # Git knows no other bits.
            before, after = _save_node(each.old_mode, old, store), _save_node(mode, new, store)
        yield Edit(str(ours), before, after)


async def delete_tree(folder: Path) -> None:
    await asyncio.to_thread(remove_tree, folder)


def _with_line_ends_of(file: Path, old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """Convert both versions to the line ends of the user's file, which git's checkout may not have."""
    try:
        ours = read_content(file, Kind.FILE)
    except OSError:
        return old, new
    if (b"\r\n" in ours) == (b"\r\n" in old) or any(b"\0" in each for each in (ours, old, new)):
        return old, new
    end = b"\r\n" if b"\r\n" in ours else b"\n"
    return re.sub(rb"\r?\n", end, old), re.sub(rb"\r?\n", end, new)


def _save_node(mode: int, content: bytes, store: ContentStore) -> Node | None:
    if mode in (_ABSENT, TREE):
        return Node(Kind.FOLDER) if mode else None
    kind = Kind.LINK if mode == LINK else Kind.FILE
    return Node(kind, mode & 0o777, store.save_content(content), len(content))


def _folders_above(paths: list[str]) -> set[str]:
    return {str(above) for path in paths for above in PurePosixPath(path).parents[:-1]}

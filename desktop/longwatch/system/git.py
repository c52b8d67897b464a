"""Runs git outside the sandbox, in repositories that a sandboxed command may have written to.

Git starts no other program, and ignores the grafts, replacements and caches that could falsify history.
"""

import asyncio
import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, Final, NamedTuple

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB
from longwatch.system.children import Children
from longwatch.system.nofollow import open_file

TREE: Final = 0o040000
LINK: Final = 0o120000
SUBMODULE: Final = 0o160000

_GITDIR_PREFIX: Final = "gitdir: "
_SAFE_SETTINGS: Final[Mapping[str, str]] = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.commitGraph": "false",
    "core.ignoreStat": "false",
    "core.safecrlf": "false",
    "core.splitIndex": "false",
    "commit.gpgSign": "false",
    "log.showSignature": "false",
    "gc.auto": "0",
    "submodule.recurse": "false",
}
_ENVIRONMENT: Final[Mapping[str, str]] = {
    # A partial clone would fetch what it lacks, by a program that its config names.
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_GRAFT_FILE": os.devnull,
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
_NO_FILTER: Final[Mapping[str, str]] = {"clean": "", "smudge": "", "process": "", "required": "false"}


class TreeEntry(NamedTuple):
    """The mode and object id at a path of a git tree. The mode is 0 where the tree has nothing."""

    mode: int
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode not in (0, TREE, LINK, SUBMODULE)


class TreeChange(NamedTuple):
    old: TreeEntry
    new: TreeEntry


@dataclass(frozen=True)
class Git:
    children: Children
    path: str
    folder: Path
    environment: Mapping[str, str]
    settings: Mapping[str, str] = field(default_factory=dict)
    seconds: float = 600

    @classmethod
    async def at(cls, folder: Path, children: Children, path: str, git_folder: str = "") -> "Git":
        """Prepare to work on a folder's files, with the repository's filters turned off.

        With `git_folder`, git does not look for one: a command may have left its own.
        """
        if not shutil.which("git", path=path):
            raise UserError("A worktree needs git, which is not installed.")
        places = {"GIT_DIR": git_folder, "GIT_WORK_TREE": str(folder)} if git_folder else {}
        git = cls(children, path, folder, places)
        names = await git.names("config", "--list", "--null", "--name-only")
        filters = {name.rpartition(".")[0] for name in names if name.startswith("filter.")}
        settings = {f"{name}.{key}": value for name in filters for key, value in _NO_FILTER.items()}
        if not {"user.name", "user.email"} <= {*names}:
            settings |= {"user.name": "Longwatch", "user.email": "longwatch@localhost"}
        return git.with_settings(settings)

    def with_environment(self, **variables: str) -> "Git":
        return replace(self, environment={**self.environment, **variables})

    def with_settings(self, settings: Mapping[str, str]) -> "Git":
        return replace(self, settings={**self.settings, **settings})

    def with_work_tree(self, folder: Path) -> "Git":
        return replace(self, folder=folder).with_environment(GIT_WORK_TREE=str(folder))

    async def with_object_folder(self, objects: Path) -> "Git":
        """Read the repository's objects, but write new ones to `objects` instead."""
        own = str(self.folder / await self.line("rev-parse", "--git-path", "objects"))
        quoted = '"' + own.replace("\\", "\\\\").replace('"', '\\"') + '"'  # A colon would divide it.
        try:
            (objects / "pack").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"{objects} could not be made: {error.strerror}.") from None
        return self.with_environment(
            GIT_OBJECT_DIRECTORY=str(objects), GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted
        )

    @contextlib.contextmanager
    def scratch_index(self, copy_of: Path | None = None) -> Iterator["Git"]:
        """Work on an index that lasts for the block, and leave the real one alone."""
        with tempfile.TemporaryDirectory(prefix="longwatch-index-") as scratch:
            if copy_of and copy_of.is_file():
                shutil.copy2(copy_of, Path(scratch, "index"))
            git = self.with_environment(GIT_INDEX_FILE=str(Path(scratch, "index")))
            yield git if copy_of else git.with_settings({"core.sparseCheckout": "false"})

    async def entries(self, tree: str, *paths: str) -> dict[str, TreeEntry]:
        """List the tree's files recursively, by path."""
        rows = (each.partition("\t") for each in await self.names("ls-tree", "-z", "-r", tree, "--", *paths))
        return {path: TreeEntry(int(header[:6], 8), header.split()[2]) for header, _, path in rows}

    async def differences(self, *arguments: str, command: str = "diff-tree") -> dict[str, TreeChange]:
        """Compare two trees, or a tree with the index. A change of mode or type is a difference too."""
        options = ("-z", "-r", "--no-renames", "--ignore-submodules=none")
        fields = iter(await self.names(command, *options, *arguments, "--"))
        found: dict[str, TreeChange] = {}
        for header in fields:
            old_mode, new_mode, old_id, new_id, _ = header.removeprefix(":").split()
            old, new = TreeEntry(int(old_mode, 8), old_id), TreeEntry(int(new_mode, 8), new_id)
            # A path that becomes a folder, or ceases to be one, is listed as deleted and as added.
            other = found.get(path := next(fields), TreeChange(old, new))
            found[path] = TreeChange(old if old.mode else other.old, new if new.mode else other.new)
        return found

    async def tree_with(self, tree: str, entries: Mapping[str, TreeEntry]) -> str:
        """Write a tree that is `tree`, or the tree of that commit, with these entries in place of its own."""
        if not entries:
            return await self.line("rev-parse", f"{tree}^{{tree}}")
        with self.scratch_index() as git:
            await git.output("read-tree", tree)
            rows = (f"{entry.mode:o} {entry.id}\t{path}" for path, entry in entries.items())
            await git.output("update-index", "-z", "--index-info", stdin=encode_list(rows))
            return await git.line("write-tree", "--missing-ok")  # A partial clone lacks some blobs.

    async def commit(self, tree: str, parent: str, message: str) -> str:
        """Commit the tree, or return the parent if that has the same tree."""
        if tree == await self.line("rev-parse", f"{parent}^{{tree}}"):
            return parent
        return await self.line("commit-tree", "-p", parent, "-m", message, tree)

    async def filtered_paths(self, paths: Iterable[str]) -> set[str]:
        """Find the paths whose content git stores only through a filter, such as git-crypt or LFS."""
        if not (listed := encode_list(paths)):
            return set()
        fields = await self.names("check-attr", "-z", "--stdin", "filter", stdin=listed)
        pairs = zip(fields[::3], fields[2::3], strict=True)
        return {path for path, driver in pairs if driver not in ("unspecified", "unset")}

    async def send(self, revisions: Iterable[str], target: "Git") -> None:
        """Copy the objects of some commits to the target's repository. `^ID` is a commit that it has."""
        with tempfile.TemporaryDirectory(dir=self.environment["GIT_OBJECT_DIRECTORY"]) as scratch:
            listed = encode_list(revisions, "\n")
            await self.output("pack-objects", "-q", "--revs", f"{scratch}/new", stdin=listed)
            for pack in Path(scratch).glob("*.pack"):
                with pack.open("rb") as file:
                    await target.output("unpack-objects", "-q", stdin=file)

    async def names(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        """Run git and return its NUL-separated output as a list."""
        return os.fsdecode(await self.output(*arguments, stdin=stdin)).split("\0")[:-1]

    async def lines(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        """Run git and split its output into lines."""
        return os.fsdecode(await self.output(*arguments, stdin=stdin)).split("\n")[:-1]

    async def line(self, *arguments: str, stdin: bytes = b"") -> str:
        """Run git and return its one line of output."""
        return os.fsdecode(await self.output(*arguments, stdin=stdin)).removesuffix("\n")

    async def output(self, *arguments: str, stdin: bytes | BinaryIO = b"") -> bytes:
        """Run git and return its stdout. Raises UserError if it fails."""
        settings = {**_SAFE_SETTINGS, **self.settings}
        variables = {"PATH": self.path, "GIT_CONFIG_COUNT": str(len(settings)), **_ENVIRONMENT}
        variables |= self.environment
        for number, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        spawning = self.children.spawn(
            ["git", *arguments],
            folder=self.folder,
            environment=variables,
            stdin=subprocess.PIPE if isinstance(stdin, bytes) else stdin.fileno(),
            stderr=subprocess.PIPE,
        )
        try:
            async with spawning as process, asyncio.timeout(self.seconds):
                output, errors = await process.communicate(stdin if isinstance(stdin, bytes) else None)
        except OSError as error:
            cause = error.strerror or f"it took over {wording.duration(self.seconds)}"
            raise UserError(f"git {arguments[0]} failed in {self.folder}: {cause}.") from None
        if process.returncode:
            message = wording.one_line(errors.decode(errors="replace").removeprefix("fatal: "), 500)
            raise UserError(f"git {arguments[0]} failed in {self.folder}: {message}")
        return output


def encode_list(items: Iterable[str], end: str = "\0") -> bytes:
    """Encode a list for git's standard input."""
    return os.fsencode("".join(f"{each}{end}" for each in items))


def pointer_target(path: str | Path, content: bytes) -> str:
    """Return the path written in a `.git`, `commondir` or `gitdir` file. Empty if there is none."""
    text = os.fsdecode(content).rstrip("\r\n").partition("\0")[0]
    if Path(path).name in ("commondir", "gitdir"):
        return text
    return text.removeprefix(_GITDIR_PREFIX) if text.startswith(_GITDIR_PREFIX) else ""


def read_pointer(file: Path) -> str:
    """Read `pointer_target` from a resolved path. Empty for a folder, a link or a missing file."""
    with contextlib.suppress(OSError, ValueError), open_file(file) as opened:
        return pointer_target(file, opened.read(MIB))
    return ""

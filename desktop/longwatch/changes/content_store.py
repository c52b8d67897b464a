"""Finds and saves the bytes of each recorded version of a file.

Small files are saved in the snapshot database, and others as files beside it. A file that a command only
moved, or one of very many that it created, is not copied: it is found in the folder, until something is
about to destroy it there.

A large file's name comes from samples of it. Once the file is saved or pinned, that name stands for those
bytes alone, and a file that has the same samples and other bytes gets another name.
"""

import contextlib
import errno
import io
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import BinaryIO, Final

from longwatch.changes import disk
from longwatch.core.limits import KIB, MIB
from longwatch.core.snapshots import Edit, Kind, Node
from longwatch.store.snapshots import Snapshots
from longwatch.system.files import copy_to, move_to_trash, usable_space
from longwatch.system.nofollow import open_parent

_LINKED_BYTES: Final = 32 * KIB
"""A larger file is linked where it can be, since that takes no space."""
_ROOM_BETWEEN_LOOKS: Final = 8 * MIB
_START_BYTES: Final = 8 * KIB
_ROW_BYTES: Final = 256
_DIGEST_CHARACTERS: Final = 64


class NoCopy(OSError):
    def __init__(self) -> None:
        super().__init__(errno.ENODATA, "no copy of it is left")


class ContentStore:
    def __init__(self, snapshots: Snapshots, edits: Iterable[Edit] = ()) -> None:
        """The paths of `edits` are where content that is not saved is looked for."""
        self._snapshots = snapshots
        self._edits = edits
        self._room = 0
        self.save_content = snapshots.save_content
        self.folder = snapshots.large_files

    def look(self, path: str, like: Iterable[Node | None] = ()) -> Node | None:
        """Describe what is at the path now, and remember where that content is."""
        if node := self.describe(Path(path), like):
            self._paths_by_content[node.content].append(path)
        return node

    def describe(
        self, path: Path, like: Iterable[Node | None] = (), *, pin: bool = False, inode: int | None = None
    ) -> Node | None:
        """Describe what is at the path now. A large file with the bytes of a node in `like` gets its name.

        `pin` reads all of a large file, so that any later change to it shows even if it is not saved.
        A saved copy is named after the `inode` that it was made from.
        """
        others = [*filter(None, like)]
        if (node := disk.look(path, others)) is None or node.mtime is None:
            return node
        own = node if inode is None else node.with_inode(inode)
        alike = sorted(
            (each for each in others if each.content_key == own.content_key),
            key=lambda each: each.content != own.content,
        )
        digest = cache(partial(disk.whole_digest, path, own.size))
        try:
            names = (each.content for each in alike or [own] if self._may_match(each, path, digest))
            node = own._replace(content=next(names, None) or f"{own.content_key}@{digest()}")
            if pin:
                self._snapshots.record_large_file_sha256(node, digest())
        except OSError as error:
            return None if error.errno in disk.ABSENT else Node(Kind.UNREADABLE)
        return node

    def are_same(self, one: Node | None, other: Node | None) -> bool:
        """Whether two nodes have the same kind and bytes, whatever their modes and inodes."""
        if not (one and other) or (one.kind, one.content_key) != (other.kind, other.content_key):
            return one == other
        return one.content == other.content or len({*map(self._digest_of, (one, other))} - {None}) <= 1

    def describe_and_save(self, path: Path) -> Node | None:
        """Describe a file that lies elsewhere, so that it can be copied from there. A small one is saved."""
        node = self.look(str(path))
        if node and node.content and node.mtime is None:
            self.save(node, path, may_link=False)
        return node

    def save_file(self, content: bytes, mode: int) -> Node:
        return Node(Kind.FILE, mode, self.save_content(content), len(content))

    def read(self, node: Node | None) -> bytes:
        """Return the node's bytes. Raises NoCopy."""
        if node is None or not node.content:
            return b""
        with self.open(node) as file:
            return file.read(node.size)

    def read_start(self, node: Node) -> bytes:
        """Return the node's first bytes. They are among its samples, so no more is checked. Raises NoCopy."""
        places = self._paths_by_content.get(node.content, ()) if node.mtime is not None else ()
        files = filter(None, (_open_if_intact(Path(each), node) for each in places))
        with next(files, None) or self.open(node) as file:
            return file.read(_START_BYTES)

    def open(self, node: Node) -> BinaryIO:
        """Open the content, or raise NoCopy. Read only `node.size` bytes: a large file may have grown."""
        if node.mtime is None and (content := self._snapshots.saved_bytes(node)) is not None:
            return io.BytesIO(content)
        if file := _open_if_intact(self.folder / node.content, node):
            return file
        if (place := self.find_in_folder(node)) is None:
            raise NoCopy
        if node.kind is Kind.LINK:
            return io.BytesIO(disk.read_content(place, node.kind))
        return disk.open_content(place)

    def is_saved(self, node: Node) -> bool:
        if not node.content or (node.mtime is None and self._snapshots.saved_bytes(node) is not None):
            return True
        file = _open_if_intact(self.folder / node.content, node)
        with file or contextlib.nullcontext():
            return file is not None

    def find_in_folder(self, node: Node) -> Path | None:
        for path in map(Path, self._paths_by_content.get(node.content, ())):
            if (now := self.describe(path, [node])) and (now.kind, now.content) == (node.kind, node.content):
                return path
        return None

    def save(
        self, node: Node, path: Path, *, may_link: bool, check: Callable[[], None] = lambda: None
    ) -> None:
        """Save the content that is at `path`. `may_link` says that nothing will write into it again."""
        is_small = node.size <= _LINKED_BYTES or not may_link
        if node.kind is Kind.LINK or (node.mtime is None and is_small and self.reserve_room(node.size)):
            self.save_content(disk.read_content(path, node.kind))
            return
        if not (holds(target := self.folder / node.content, node) or (may_link and link(path, target))):
            with disk.open_content(path) as source:
                copy_to(source, target, check)
        self._snapshots.record_large_file(node)

    def reserve_room(self, size: int) -> bool:
        """Reserve room in the database and return whether it fits. Its log holds the bytes a second time."""
        if self._room < (needed := 2 * size + _ROW_BYTES):
            self._room = min(usable_space(self.folder) - self._snapshots.unsynced, _ROOM_BETWEEN_LOOKS)
        self._room -= needed
        return self._room >= 0

    def move_out_if_no_room(self, node: Node, path: Path) -> bool:
        """Move a saved file out of the store if there is no room for a copy. Returns whether it did."""
        saved = self.folder / node.content
        if not (saved.exists() and usable_space(path.parent) < 2 * node.size and holds(saved, node)):
            return False
        try:
            disk.move(saved, path)
        except OSError:
            return False
        disk.set_mode(path, node.mode)
        self._paths_by_content[node.content].append(str(path))
        return True

    def _may_match(self, node: Node, path: Path, digest: Callable[[], str]) -> bool:
        """Whether a file that has the node's samples may have all its bytes."""
        with contextlib.suppress(OSError):
            if path.samefile(self.folder / node.content):
                return True
        return (known := self._digest_of(node)) is None or known == digest()

    def _digest_of(self, node: Node) -> str | None:
        """The SHA-256 of a large content. None if it is neither pinned nor saved, as after a mere move."""
        if len(last := node.content.rpartition("@")[2]) == _DIGEST_CHARACTERS:
            return last
        saved = self.folder / node.content
        known = self._snapshots.digest(node)
        return known or (disk.whole_digest(saved, node.size) if saved.exists() else None)

    @cached_property
    def _paths_by_content(self) -> defaultdict[str, list[str]]:
        places = defaultdict(list)
        for edit in self._edits:
            for node in filter(None, (edit.after, edit.before)):
                places[node.content].append(edit.path)
        return places


def holds(file: Path, node: Node) -> bool:
    """Whether a saved file still has that content's size, time and samples."""
    found = disk.look(file, [node])
    return found is not None and found.content_key == node.content_key


def rescue(file: Path) -> None:
    """Move a file that cannot go back to its path to the trash, or else to the user's home folder."""
    if not move_to_trash(file):
        with contextlib.suppress(OSError):
            shutil.move(file, Path.home() / f"Recovered by Longwatch {os.urandom(3).hex()} {file.name}")


def _open_if_intact(path: Path, node: Node) -> BinaryIO | None:
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        file = stack.enter_context(disk.open_content(path))
        if node.mtime is None:
            likeness = disk.digest(file.read(node.size))
        else:
            likeness = disk.fingerprint(file, node.size, node.mtime)
        if likeness == node.content_key:
            file.seek(0)
            stack.pop_all()
            return file
    return None


def link(path: Path, target: Path) -> bool:
    """Hard-link a file at `target`, replacing what is there. False if the file system cannot."""
    try:
        target.unlink(missing_ok=True)
        with open_parent(path) as (folder, name):
            os.link(name, target, src_dir_fd=folder, follow_symlinks=False)
    except (OSError, NotImplementedError):
        return False
    return True

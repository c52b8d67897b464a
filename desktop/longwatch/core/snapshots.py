"""What a snapshot knows of one path, and how a path changed."""

from enum import StrEnum
from typing import Final, NamedTuple, TypeAlias

Stamp: TypeAlias = tuple[int, int, int, int]
"""A file's ctime, mtime, size and inode. While they stay the same, so does the file."""


class Kind(StrEnum):
    FILE = "file"
    LINK = "link"
    FOLDER = "folder"
    # For the kinds below, a snapshot records only that the path exists.
    CACHE = "a cache"
    LARGE = "too large"
    UNSAVED = "no copy could be saved"
    UNREADABLE = "unreadable"
    SPECIAL = "a pipe, socket or device"
    PRIVATE = "private"
    # These occur only in what format 1 stored.
    IGNORED = "ignored"
    REPOSITORY = "git's own"
    SECRET = "holding a key"


KEPT: Final = frozenset({Kind.FILE, Kind.LINK, Kind.FOLDER})


class Node(NamedTuple):
    """The state of one path in a snapshot."""

    kind: Kind
    mode: int = 0
    content: str = ""
    """Names a file's bytes, or a link's target: their SHA-256, or for a large file its fingerprint.

    A fingerprint is `DIGEST@MTIME@INODE`, where the digest is of the size and of a few samples. Reading all
    of a large file would make moving or deleting it slow. Where that name already stands for other bytes,
    the file's SHA-256 takes the place of INODE.
    """
    size: int = 0

    @property
    def mtime(self) -> int | None:
        """The modification time in nanoseconds, if the content is named by a fingerprint."""
        return int(self.content.split("@")[1]) if "@" in self.content else None

    @property
    def content_key(self) -> str:
        """The content's name without the inode, which a copy and a restored file do not share."""
        return self.content.rpartition("@")[0] or self.content

    def with_inode(self, number: int) -> "Node":
        """Return the node with this inode in its fingerprint, if it has a fingerprint."""
        return self if self.mtime is None else self._replace(content=f"{self.content_key}@{number}")


class Edit(NamedTuple):
    """One path's change. None is a path that is known to be absent."""

    path: str
    before: Node | None
    after: Node | None
    shared: bool = False
    """Whether another writer may have made it."""
    in_place: bool = False
    """Whether the file has other names, hard links, which changed with it."""
    undone: bool = False
    id: int = 0

    @property
    def unkept_kind(self) -> Kind | None:
        """The kind of node that keeps the edit from being undone, or None if it can be."""
        kinds = (node.kind for node in (self.after, self.before) if node)
        return next((kind for kind in kinds if kind not in KEPT), None)

    @property
    def changes_kind(self) -> bool:
        """Whether the path came, went, or became another kind of thing."""
        return (self.before and self.before.kind) != (self.after and self.after.kind)

    @property
    def inverse(self) -> "Edit":
        return self._replace(before=self.after, after=self.before)


def is_a(node: Node | None, kind: Kind) -> bool:
    return node is not None and node.kind is kind

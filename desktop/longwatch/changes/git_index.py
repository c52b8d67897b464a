"""Compares and merges git's index by what is staged, since its bytes change at every `git status`.

The format is in gitformat-index(5).
"""

import hashlib
import struct
from typing import Final, NamedTuple, TypeAlias

_STAT_BYTES: Final = 40
_EXTENDED: Final = 0x4000
_SUBMODULE: Final = 0o160000
_LENGTH: Final = 0xFFF
_SPLIT_OR_SPARSE: Final = (b"link", b"sdir")


class IndexEntry(NamedTuple):
    mode: bytes
    object: bytes
    flags: int
    """The entry's flags, without the length of the name."""
    more_flags: bytes


Staged: TypeAlias = dict[bytes, list[IndexEntry]]
"""Each path's entries. It has more than one in a conflict."""


def stage_the_same(one: bytes, other: bytes) -> bool:
    try:
        return one == other or _parse(one) == _parse(other)
    except ValueError:
        return False


def merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Add to `ours` what `theirs` changed in `base`, but for paths that both changed. None if unreadable."""
    try:
        old, mine, other = map(_parse, (base, ours, theirs))
    except ValueError:
        return theirs if ours == base else None
    if mine == old:
        return theirs
    paths = sorted({*old, *mine, *other})
    staged = {path: (other if mine.get(path) == old.get(path) else mine).get(path, []) for path in paths}
    return _serialize(staged, _hash_algorithm(ours or theirs))


def new_objects(before: bytes, after: bytes) -> set[bytes]:
    """Return the hexadecimal names of the blobs that only the second index has."""
    try:
        old, new = (
            {entry.object for entries in _parse(each).values() for entry in entries if _is_a_blob(entry)}
            for each in (before, after)
        )
    except ValueError:
        return set()
    return {each.hex().encode() for each in new - old}


def _is_a_blob(entry: IndexEntry) -> bool:
    """Whether an entry has content: it is no submodule, intent-to-add or skip-worktree entry."""
    return int.from_bytes(entry.mode) != _SUBMODULE and not entry.more_flags


def _hash_algorithm(index: bytes) -> str:
    """Return the repository's hash function, which only the index's closing checksum reveals."""
    return "sha256" if hashlib.sha256(index[:-32]).digest() == index[-32:] else "sha1"


def _parse(index: bytes) -> Staged:
    staged: Staged = {}
    if not index:
        return staged
    try:
        signature, version, count = struct.unpack_from(">4sII", index)
        if signature != b"DIRC" or version not in (2, 3, 4):
            raise ValueError("not an index")
        width, at, path = hashlib.new(_hash_algorithm(index)).digest_size, 12, b""
        for _ in range(count):
            start = at
            mode, name, flags = struct.unpack_from(f">24x4s12x{width}sH", index, at)
            at += _STAT_BYTES + width + 2
            more_flags = index[at : at + 2] if flags & _EXTENDED else b""
            at += len(more_flags)
            dropped, at = _read_varint(index, at) if version == 4 else (len(path), at)
            end = index.index(b"\0", at)
            path = path[: len(path) - dropped] + index[at:end]
            at = end + 1 if version == 4 else start + (end - start + 8) // 8 * 8
            staged.setdefault(path, []).append(IndexEntry(mode, name, flags & ~_LENGTH, more_flags))
        while at < len(index) - width:
            extension, size = struct.unpack_from(">4sI", index, at)
            if extension in _SPLIT_OR_SPARSE:
                raise ValueError("its entries are not all there")
            at += 8 + size
    except (struct.error, IndexError) as error:
        raise ValueError("cut short") from error
    return staged


def _read_varint(index: bytes, at: int) -> tuple[int, int]:
    value = index[at] & 0x7F
    while index[at] & 0x80:
        at += 1
        value = (value + 1) << 7 | index[at] & 0x7F
    return value, at + 1


def _serialize(staged: Staged, algorithm: str) -> bytes:
    """Build an index with no timestamps, so that git looks at each file again."""
    entries = [(path, entry) for path, entries in staged.items() for entry in entries]
    parts = [struct.pack(">4sII", b"DIRC", 3, len(entries))]
    for path, entry in entries:
        fixed = struct.pack(">24x4s12x", entry.mode) + entry.object
        whole = fixed + struct.pack(">H", entry.flags | min(len(path), _LENGTH)) + entry.more_flags + path
        parts.append(whole + bytes(8 - len(whole) % 8))
    return (body := b"".join(parts)) + hashlib.new(algorithm, body).digest()

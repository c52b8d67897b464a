"""Remembers git's control files as the user had them, across restarts of the runtime."""

# This runs before and after every command, and pathlib is several times slower.
# ruff: noqa: PTH112, PTH115, PTH119, PTH120

import contextlib
import hashlib
import json
import logging
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.sandbox.git.control_files import LARGEST_BYTES
from longwatch.system.files import make_private_folder, replace_file
from longwatch.system.nofollow import open_file, try_lstat

log = logging.getLogger(__name__)

DAMAGE_ERRORS: Final = (OSError, ValueError, TypeError, KeyError, AttributeError)
"""What loading a JSON file raises if it is unreadable, cut short or of the wrong shape."""

_EARLIER_VERSIONS: Final = 20


class Version(NamedTuple):
    """The content and identity of what is at a path now."""

    digest: str
    mode: int
    inode: int
    has_other_names: bool = False
    content: bytes | None = None
    """A file's bytes or a link's target. None for all else, and for a file that is too large."""

    @staticmethod
    def of(mode: int, content: bytes) -> "Version":
        """Return the version of a file that is yet to be written."""
        return Version(_kind_and_hash(mode, content), mode, 0, content=content)

    @staticmethod
    def at(path: str) -> "Version | None":
        """Read the version that is on disk at a path, or return None if nothing is there."""
        if (status := try_lstat(path)) is None:
            return None
        mode, content = status.st_mode, None
        has_other_names = stat.S_ISREG(mode) and status.st_nlink > 1
        with contextlib.suppress(OSError):
            if stat.S_ISLNK(mode):
                content = os.fsencode(os.readlink(path))
            elif stat.S_ISREG(mode) and status.st_size <= LARGEST_BYTES:
                with open_file(Path(path)) as file:
                    content = file.read(status.st_size + 1)
        if content is not None:
            digest = _kind_and_hash(mode, content)
        else:
            digest = f"{status.st_ino}.{0 if stat.S_ISDIR(mode) else status.st_ctime_ns}"
        return Version(digest, mode, status.st_ino, has_other_names, content)


_ABSENT: Final = Version("", 0, 0)


def _kind_and_hash(mode: int, content: bytes) -> str:
    sort = "link" if stat.S_ISLNK(mode) else "program" if mode & 0o111 else "file"
    return f"{sort}-{hashlib.sha256(content).hexdigest()}"


@dataclass
class Accepted:
    """The version of a control file that may stay."""

    digest: str = ""
    """Empty while the file is absent."""
    mode: int = 0
    inode: int = 0
    has_other_names: bool = False
    earlier_digests: list[str] = field(default_factory=list)


class Baseline:
    def __init__(self, folder: Path) -> None:
        self._file, self._copies = folder / "baseline.json", folder / "copies"
        self.files: dict[str, Accepted] = {}
        self.created_by_commands: frozenset[str] = frozenset()
        """The git folders and `.git` files that a command made, and that the user has not set up since."""
        self.users_refs: dict[str, dict[str, str]] = {}
        """For a git folder, the last commit of each ref that no command put there."""
        self.seen_refs: dict[str, dict[str, str] | None] = {}
        """For a git folder, its refs as they were last read. None if git could not say."""
        self.is_changed = False
        self.was_damaged = False
        """Whether the stored baseline could not be read, so that this one began empty."""
        try:
            stored = json.loads(self._file.read_bytes())
            self.files = {path: Accepted(**each) for path, each in stored["files"].items()}
            self.created_by_commands = frozenset(stored["created_by_commands"])
            self.users_refs, self.seen_refs = {**stored["users_refs"]}, {**stored["seen_refs"]}
        except FileNotFoundError:
            pass
        except DAMAGE_ERRORS as error:
            log.warning("%s is damaged, and is begun again: %r", self._file, error)
            self.was_damaged = True

    def accept(self, path: str, version: Version | None) -> None:
        """Record this version as the one to revert to, and keep a copy of its content."""
        known = self.files.setdefault(path, Accepted())
        if known.digest:
            digests = dict.fromkeys([known.digest, *known.earlier_digests])
            known.earlier_digests = [*digests][:_EARLIER_VERSIONS]
        known.digest, known.mode, known.inode, known.has_other_names, content = version or _ABSENT
        if content is not None and not (copy := self._copies / known.digest).exists():
            make_private_folder(self._copies)
            replace_file(copy, content, private=True)
        self.is_changed = True

    def accepted_version(self, path: str) -> Version | None:
        """Return the accepted version, if there is one and the copy of its content is whole."""
        known = self.files.get(path, Accepted())
        try:
            content = (self._copies / known.digest).read_bytes()
        except OSError:
            return None
        is_whole = known.digest.endswith(hashlib.sha256(content).hexdigest())
        return Version(known.digest, known.mode, known.inode, content=content) if is_whole else None

    def has_accepted(self, path: str, mode: int, content: bytes) -> bool:
        """Say whether this content is, or lately was, the accepted version at a path."""
        known = self.files.get(path, Accepted())
        return _kind_and_hash(mode, content) in (known.digest, *known.earlier_digests)

    def was_accepted_before(self, path: str, version: Version) -> bool:
        """Say whether this version was accepted before, at this path or in a folder that has moved."""
        return version.digest in self.files.get(path, Accepted()).earlier_digests or any(
            (each.inode, each.digest) == (version.inode, version.digest)
            and os.path.basename(other) == os.path.basename(path)
            for other, each in self.files.items()
        )

    def save(self) -> None:
        if self.is_changed:
            files = {path: vars(each) for path, each in self.files.items()}
            refs = {"users_refs": self.users_refs, "seen_refs": self.seen_refs}
            make_private_folder(self._file.parent)
            stored = {"files": files, "created_by_commands": [*self.created_by_commands], **refs}
            replace_file(self._file, json.dumps(stored).encode())
            self.is_changed = False

    def prune(self) -> None:
        """Forget the folders that are gone, delete the copies that nothing refers to, and save."""
        self.files = {path: each for path, each in self.files.items() if os.path.isdir(os.path.dirname(path))}
        self.created_by_commands = frozenset(filter(os.path.lexists, self.created_by_commands))
        for refs in (self.users_refs, self.seen_refs):
            for repository in [each for each in refs if not os.path.isdir(each)]:
                del refs[repository]
        wanted = {each.digest for each in self.files.values()}
        for copy in self._copies.glob("*"):
            if copy.name not in wanted:
                copy.unlink()
        self.is_changed = True
        self.save()

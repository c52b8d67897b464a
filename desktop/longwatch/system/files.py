"""Writing files so that a crash leaves the old content or the new, and reading text as people save it."""

import codecs
import contextlib
import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, Final

from longwatch.core.attachments import check_size
from longwatch.core.errors import UserError
from longwatch.encoding import encoding_of
from longwatch.system.unlinked import beside, open_file

_STRAY: Final = re.compile(r"[\udc80-\udcff]")
_MARK: Final = "\ufeff"


def make_private_folder(folder: Path) -> None:
    """Make a folder that only its owner can enter, and likewise each missing parent."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except FileNotFoundError:
        if folder.parent == folder:
            raise
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def mode_of(path: Path) -> int | None:
    """None if there is nothing at the path, and on Windows, where a mode says nothing about other users."""
    return stat.S_IMODE(path.stat().st_mode) if os.name == "posix" and path.exists() else None


def open_attachment(path: Path, name: str) -> tuple[BinaryIO, int]:
    """The file at a resolved path and its size, if it can be attached."""
    try:
        found = path.stat()
        if not stat.S_ISREG(found.st_mode):
            raise UserError(f"{name} is a device, pipe or socket, not a file.")
        check_size(name, found.st_size)
        return open_file(path), found.st_size
    except OSError as error:
        raise UserError(f"{name} cannot be read: {str(error.strerror).lower()}.") from error


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """Replace the file that `path` leads to, keeping its mode and owner, and sync it."""
    if private:
        make_private_folder(path.parent)
    replace_file(Path(os.path.realpath(path)), content, private=private)


def replace_file(path: Path, content: bytes, *, private: bool = False) -> None:
    """The same for a resolved path, following no link."""
    with beside(path, create=True) as (folder, name):
        try:
            before = os.lstat(name, dir_fd=folder)
        except FileNotFoundError:
            before = None
        draft = _draft_name(name)
        opener = partial(os.open, mode=0o600 if private or before else 0o666, dir_fd=folder)
        try:
            with open(draft, "xb", opener=opener) as file:
                file.write(content)
                file.flush()
                if before and stat.S_ISREG(before.st_mode) and not private:
                    _inherit(file.fileno(), before)
                os.fsync(file.fileno())
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(draft, dir_fd=folder)
            raise
    sync_folder(path.parent)


def other_names(path: Path, folder: Path) -> list[Path]:
    """Find a file's other hard links below `folder`. If it has any anywhere, this may walk the whole tree."""
    try:
        file = path.lstat()
    except OSError:
        return []
    names: list[Path] = []
    unlisted = [str(folder)] if stat.S_ISREG(file.st_mode) else []
    while unlisted and len(names) < file.st_nlink - 1:
        with contextlib.suppress(OSError), os.scandir(unlisted.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    unlisted.append(entry.path)
                elif entry.inode() == file.st_ino and os.path.samestat(os.lstat(entry), file):
                    names += {Path(entry.path)} - {path}
    return names


def replace_keeping_links(path: Path, content: bytes, others: Sequence[Path]) -> None:
    """Like `replace_file`, but the hard links in `others` change too. The rest keep the old content."""
    if not others:
        replace_file(path, content)
        return
    file = path.lstat()
    linked = [each for each in others if os.path.lexists(each) and os.path.samestat(each.lstat(), file)]
    if file.st_nlink == len(linked) + 1:
        _write_in_place(path, content)
        return
    replace_file(path, content)
    for other in linked:
        _replace_with_link(other, path)


def _replace_with_link(path: Path, target: Path) -> None:
    with beside(target) as (source_folder, source), beside(path) as (folder, name):
        draft = _draft_name(name)
        os.link(source, draft, src_dir_fd=source_folder, dst_dir_fd=folder)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    sync_folder(path.parent)


def _draft_name(name: str) -> str:
    return str(Path(name).with_name(f".longwatch-{os.urandom(6).hex()}"))


def _write_in_place(path: Path, content: bytes) -> None:
    with open_file(path, "r+b") as file:
        descriptor, size = file.fileno(), file.seek(0, os.SEEK_END)
        try:
            # The new end goes first, so that a full disk leaves the old content whole.
            _write_at(descriptor, size, content[size:])
        except OSError:
            os.ftruncate(descriptor, size)
            raise
        _write_at(descriptor, 0, content[:size])
        os.ftruncate(descriptor, len(content))
        os.fsync(descriptor)


def _write_at(descriptor: int, offset: int, content: bytes) -> None:
    os.lseek(descriptor, offset, os.SEEK_SET)
    while content:
        content = content[os.write(descriptor, content) :]


def _inherit(draft: int, before: os.stat_result) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(PermissionError):
            os.fchown(draft, before.st_uid, before.st_gid)
        os.fchmod(draft, stat.S_IMODE(before.st_mode))


def move_to_trash(path: Path) -> bool:
    """Move a file or a folder to the system's trash. False if its disk has none that can be used."""
    from send2trash import send2trash

    try:
        send2trash(path)
    except OSError:
        return False
    return True


def sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@dataclass(frozen=True)
class TextFile:
    """A file's text, with what it takes to write other text in the same way."""

    text: str
    encoding: str = "utf-8"
    mark: str = ""
    """The byte order mark, if the file has one."""
    content: bytes = field(default=b"", repr=False)

    @classmethod
    def decode(cls, content: bytes) -> "TextFile | None":
        """Decode the bytes, or return None if they are not text."""
        if (found := encoding_of(content)) is None:
            return None
        encoding = _writing_codec(found, content)
        text = content.decode(encoding, errors="replace")
        mark = _MARK if text.startswith(_MARK) else ""
        return cls(text.removeprefix(mark), encoding, mark, content)

    @property
    def is_guess(self) -> bool:
        """Whether the encoding may be wrong. Even a charset named in the file may be only an example."""
        return not self.encoding.startswith("utf")

    @property
    def is_exact(self) -> bool:
        """Whether encoding the text gives the file's bytes again."""
        return (self.mark + self.text).encode(self.encoding, errors="replace") == self.content

    @property
    def newline(self) -> str:
        """The line end that most of its lines have."""
        pairs = self.text.count("\r\n")
        counts = {"\n": self.text.count("\n") - pairs, "\r\n": pairs, "\r": self.text.count("\r") - pairs}
        return max(counts, key=counts.__getitem__)

    def with_own_newlines(self, text: str) -> str:
        return text.replace("\r\n", "\n").replace("\n", self.newline)

    def encode(self, text: str, name: str) -> bytes:
        """The file's bytes with `text` as its text. Raises UserError if that could damage the file."""
        way_out = "Nothing was written. Convert the file to UTF-8 first"
        if not self.is_exact:
            raise UserError(f"{name} has bytes that saving it as {self.encoding} would change. {way_out}.")
        # A character that the file has gets the same bytes again, even if the guess is wrong.
        # A single one may be a stray byte in an ASCII file, so it shows nothing.
        own = re.sub(r"[\x00-\x7f]+", "", self.text) if self.is_guess else ""
        added = Counter(text) - Counter(self.text) if self.is_guess else ()
        if new := next(
            (each for each in added if not each.isascii() and (len(own) < 2 or each not in own)), None
        ):
            raise UserError(
                f"{name} is not valid UTF-8. It may be saved as {self.encoding}, but that is a guess, so "
                f"{new!r} cannot be added safely. {way_out}, or do without that character."
            )
        try:
            return (self.mark + text).encode(self.encoding)
        except UnicodeEncodeError as error:
            lacking = error.object[error.start]
            raise UserError(
                f"{name} is saved as {self.encoding}, which lacks {lacking!r}. {way_out}."
            ) from None


def _writing_codec(encoding: str, content: bytes) -> str:
    """Name the codec so that it keeps the byte order and the mark as they are. ASCII grows into UTF-8."""
    if encoding in ("utf-16", "utf-32"):
        is_big_endian = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
        return f"{encoding}-{'be' if is_big_endian else 'le'}"
    return "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding


def showing_strays(text: str) -> str:
    """A file name, or text with names in it, with the replacement sign for each byte that is not UTF-8."""
    return text if text.isascii() else _STRAY.sub("\ufffd", text)

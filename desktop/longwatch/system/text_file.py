"""Reads text in the encoding that it was saved in, and writes it back in the same way."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Final

from longwatch.core.errors import UserError
from longwatch.encoding import encoding_of

_INVALID_BYTE: Final = re.compile(r"[\udc80-\udcff]")
_BYTE_ORDER_MARK: Final = "\ufeff"


@dataclass(frozen=True)
class TextFile:
    """A file's text, with the encoding and byte order mark needed to write it back in the same way."""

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
        mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
        return cls(text.removeprefix(mark), encoding, mark, content)

    @property
    def is_encoding_guessed(self) -> bool:
        """Whether the encoding may be wrong. Even a charset named in the file may be only an example."""
        return not self.encoding.startswith("utf")

    @property
    def round_trips(self) -> bool:
        """Whether encoding the text gives the file's bytes again."""
        return (self.mark + self.text).encode(self.encoding, errors="replace") == self.content

    @property
    def usual_newline(self) -> str:
        pairs = self.text.count("\r\n")
        counts = {"\n": self.text.count("\n") - pairs, "\r\n": pairs, "\r": self.text.count("\r") - pairs}
        return max(counts, key=counts.__getitem__)

    def with_own_newlines(self, text: str) -> str:
        return text.replace("\r\n", "\n").replace("\n", self.usual_newline)

    def encode(self, text: str, name: str) -> bytes:
        """Encode `text` as this file's new content. Raises UserError if that could damage the file."""
        way_out = "Nothing was written. Convert the file to UTF-8 first"
        if not self.round_trips:
            raise UserError(f"{name} has bytes that saving it as {self.encoding} would change. {way_out}.")
        # A character that the file has gets the same bytes again, even if the guess is wrong.
        own = set(self.text) if self.is_encoding_guessed and not _may_be_damaged_utf8(self.content) else ()
        added = Counter(text) - Counter(self.text) if self.is_encoding_guessed else ()
        if new := [each for each in added if not each.isascii() and each not in own]:
            raise UserError(
                f"{name} is not valid UTF-8. It may be saved as {self.encoding}, but that is a guess, so "
                f"{new[0]!r} cannot be added safely. {way_out}, or do without that character."
            )
        try:
            return (self.mark + text).encode(self.encoding)
        except UnicodeEncodeError as error:
            lacking = error.object[error.start]
            raise UserError(
                f"{name} is saved as {self.encoding}, which lacks {lacking!r}. {way_out}."
            ) from None


def _may_be_damaged_utf8(content: bytes) -> bool:
    """Say whether much of what is not ASCII is valid UTF-8. Legacy text has short valid bits by chance."""
    runs = re.findall(rb"[\x80-\xff]+", content)
    invalid = [len(run) - len(run.decode(errors="ignore").encode()) for run in runs]
    return sum(invalid) <= max(1, sum(map(len, runs)) // 4) or 3 * invalid.count(0) >= len(runs)


def _writing_codec(encoding: str, content: bytes) -> str:
    """Name the codec so that it keeps the byte order and the mark as they are. ASCII grows into UTF-8."""
    if encoding in ("utf-16", "utf-32"):
        is_big_endian = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
        return f"{encoding}-{'be' if is_big_endian else 'le'}"
    return "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding


def replace_invalid_bytes(text: str) -> str:
    """Put U+FFFD in place of each byte of a file name that was not UTF-8."""
    return text if text.isascii() else _INVALID_BYTE.sub("\ufffd", text)

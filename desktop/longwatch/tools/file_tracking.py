"""Loads files for the tools, and tracks what the model has read, so that it replaces no file unread."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import FILE_BYTES, TOOL_RESULT_BYTES
from longwatch.core.messages import SeenFile
from longwatch.system.nofollow import open_file


def load_file(path: Path, name: str) -> bytes | None:
    """Return a regular file's content, or None if there is nothing at the resolved path."""
    try:
        with open_file(path) as file:
            if os.fstat(file.fileno()).st_size > FILE_BYTES:
                raise UserError(
                    f"{name} is over the limit of {wording.size(FILE_BYTES)}. Use the shell for it."
                )
            return file.read()
    except IsADirectoryError:
        raise UserError(f"{name} is a folder. Use find to list it.") from None
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UserError(f"{name} cannot be read: {error.strerror}.") from error


def content_digest(content: bytes | None) -> str:
    return "absent" if content is None else hashlib.sha256(content).hexdigest()


_UNSEEN: Final = SeenFile("", lines=0)


class UnreadFileError(UserError):
    """The model has not read all that a file holds now."""


def seen_whole(path: Path, content: bytes | None) -> dict[str, SeenFile]:
    """Return the record of a file that the model knows in full."""
    return {str(path): SeenFile(content_digest(content))}


def seen_lines(
    seen: Mapping[str, SeenFile], path: Path, content: bytes, shown: range, total: int
) -> dict[str, SeenFile]:
    """Return a file's record with the `shown` lines, counted from 0, added to those read before."""
    now, earlier = content_digest(content), seen.get(str(path), _UNSEEN)
    known = earlier.lines if earlier.digest == now else 0
    if known is not None and shown.start <= known:
        known = max(known, shown.stop)
    return {str(path): SeenFile(now, known if known is not None and known < total else None)}


def seen_after_edit(seen: Mapping[str, SeenFile], path: Path, content: bytes | None) -> dict[str, SeenFile]:
    """Return the record of an edited file. The rest of it is known only if it was before the edit."""
    was_whole = seen.get(str(path), _UNSEEN).lines is None
    return {str(path): SeenFile(content_digest(content), None if was_whole else 0)}


def check_unchanged(seen: Mapping[str, SeenFile], path: Path, content: bytes, name: str) -> None:
    if str(path) in seen and seen[str(path)].digest != content_digest(content):
        raise changed_since_read_error(name)


def check_fully_read(seen: Mapping[str, SeenFile], path: Path, content: bytes | None, name: str) -> None:
    """Refuse to replace a file unless the model has read or written all that it holds now."""
    if not content:
        return
    check_unchanged(seen, path, content, name)
    lines = seen.get(str(path), _UNSEEN).lines
    if lines is not None and (
        advice := long_line_advice(b"".join(content.splitlines()[lines:][:1]), lines + 1)
    ):
        raise UnreadFileError(f"You have not read all of {name}. Nothing was written. {advice}")
    if lines == 0:
        raise UnreadFileError(
            f"{name} exists, and you have not read it all. Nothing was written. Read it first, or use edit."
        )
    if lines:
        raise UnreadFileError(
            f"You have read only the first {wording.count(lines, 'line')} of {name}. Nothing was "
            f"written. Read on from offset {lines + 1}, or use edit."
        )


def long_line_advice(line: bytes, number: int) -> str:
    """Say how to read a line that no result has room for, or nothing for any other."""
    if len(line) + len(f"{number}\t") <= TOOL_RESULT_BYTES:
        return ""
    return f"Line {number} is too long for one read. Read it in pieces, from offset {number} and column 1."


def changed_since_read_error(name: str) -> UnreadFileError:
    return UnreadFileError(f"{name} has changed since it was read. Nothing was written. Read it again first.")

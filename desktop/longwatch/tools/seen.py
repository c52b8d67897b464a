"""What a chat's model knows of each file, so that it replaces none that it has not read.

A tool result's `seen` maps a resolved path to the hash of its content. If the model knows only the start of
the file, the hash is followed by a colon and the number of lines that it knows.
"""

from collections.abc import Mapping
from pathlib import Path

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.tools.disk import digest


def seen_whole(path: Path, content: bytes | None) -> dict[str, str]:
    return {str(path): digest(content)}


def seen_lines(
    seen: Mapping[str, str], path: Path, content: bytes, shown: range, total: int
) -> dict[str, str]:
    """Add the `shown` lines, counted from 0, to those that earlier reads of the same content showed."""
    now = digest(content)
    earlier, _, lines = seen.get(str(path), "").partition(":")
    known = int(lines or total) if earlier == now else 0
    if shown.start <= known:
        known = max(known, shown.stop)
    return {str(path): now if known >= total else f"{now}:{known}"}


def seen_after_edit(seen: Mapping[str, str], path: Path, content: bytes | None) -> dict[str, str]:
    """An edit shows nothing of the rest of the file, so that is known only if it was before."""
    was_whole = ":" not in seen.get(str(path), ":")
    return {str(path): digest(content) + ("" if was_whole else ":0")}


def check_unchanged(seen: Mapping[str, str], path: Path, content: bytes, name: str) -> None:
    if str(path) in seen and seen[str(path)].partition(":")[0] != digest(content):
        raise changed(name)


def check_read(seen: Mapping[str, str], path: Path, content: bytes | None, name: str) -> None:
    """Refuse to replace a file unless the model has read or written all that it holds now."""
    if not content:
        return
    check_unchanged(seen, path, content, name)
    lines = seen.get(str(path), ":0").partition(":")[2]
    if lines == "0":
        raise UserError(
            f"{name} exists, and you have not read it all. Nothing was written. Read it first, or use edit."
        )
    if lines:
        raise UserError(
            f"You have read only the first {wording.count(int(lines), 'line')} of {name}. Nothing was "
            f"written. Read on from offset {int(lines) + 1}, or use edit."
        )


def changed(name: str) -> UserError:
    return UserError(f"{name} has changed since it was read. Nothing was written. Read it again first.")

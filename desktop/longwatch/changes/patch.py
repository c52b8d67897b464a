"""Formats one file's change as a git diff that `git apply` accepts."""

from collections.abc import Iterator
from typing import Final, Literal

from longwatch.changes.content_store import ContentStore, NoCopy
from longwatch.core.diffs import patch
from longwatch.core.limits import COMPARED_BYTES
from longwatch.core.snapshots import Kind, Node, is_a
from longwatch.system.text_file import TextFile

_GIT_MODES: Final = {Kind.FILE: 0o100000, Kind.LINK: 0o120000}


def hunks(
    before: Node | None, after: Node | None, contents: ContentStore
) -> list[str] | Literal["binary", "long", "missing"]:
    """Return the lines of the diff between two nodes, or why they cannot be compared."""
    if before and after and before.content == after.content and before.size <= COMPARED_BYTES:
        return []
    try:
        if (last := after or before) and max(last.size, before.size if before else 0) > COMPARED_BYTES:
            return "binary" if last.content and b"\0" in contents.read_start(last) else "long"
        old, new = (TextFile.decode(contents.read(each)) for each in (before, after))
    except NoCopy:
        return "missing"
    return [*patch(old.mark + old.text, new.mark + new.text)] if old and new else "binary"


def lines(
    old: str, new: str, before: Node | None, after: Node | None, contents: ContentStore
) -> Iterator[str]:
    """Yield the diff of a file with this old and new name. A folder has none, as in git."""
    before, after = (None if is_a(each, Kind.FOLDER) else each for each in (before, after))
    if before and after and before.kind is not after.kind:
        yield from lines(old, new, before, None, contents)
        before = None
    if not (before or after):
        return
    a, b = _quoted(f"a/{old}"), _quoted(f"b/{new}")
    yield f"diff --git {a} {b}"
    yield from _mode_lines(before, after)
    if old != new:
        yield from (f"rename from {_quoted(old)}", f"rename to {_quoted(new)}")
    if before and after and before.content == after.content:
        return
    a, b = (a if before else "/dev/null"), (b if after else "/dev/null")
    if isinstance(body := hunks(before, after, contents), str):
        yield f"{'Binary files' if body == 'binary' else 'Files'} {a} and {b} differ"
    elif body:
        tab = "\t" * (" " in old + new)
        yield from (f"--- {a}{tab}", f"+++ {b}{tab}", *body)


def _mode_lines(before: Node | None, after: Node | None) -> list[str]:
    old, new = (each and f"{_GIT_MODES[each.kind] | each.mode:o}" for each in (before, after))
    if old and new:
        return [f"old mode {old}", f"new mode {new}"] if old != new else []
    return [f"new file mode {new}" if new else f"deleted file mode {old}"]


def _quoted(name: str) -> str:
    plain = "".join(map(_octal_escape, name))
    return name if plain == name else f'"{plain}"'


def _octal_escape(character: str) -> str:
    if character.isprintable() and character not in '"\\':
        return character
    return "".join(f"\\{byte:03o}" for byte in character.encode())

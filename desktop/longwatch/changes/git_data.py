"""Recognises the files of a git repository, and records their changes by what they mean to git.

Git keeps a ref in a file of its own or in `packed-refs`, and moves it between the two at will. So a ref's
change is recorded as if it always had its own file, and `packed-refs` is never recorded.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.changes import disk, git_index
from longwatch.changes.content_store import ContentStore, NoCopy
from longwatch.core.snapshots import Edit, Kind, Node, is_a

GIT: Final = f"{os.sep}.git"
REF_MODE: Final = 0o644
_PARTS: Final = re.compile(
    r"(?P<common>.*?/\.git(?:/modules/.+?)??)(?P<worktree>/worktrees/[^/]+)?"
    r"/(?P<name>HEAD|index|packed-refs|(?:refs|logs|objects|lfs/objects|reftable)(?:/.*)?)",
    re.DOTALL,
)
_SCRATCH: Final = re.compile(r"[A-Z_]+_HEAD|[A-Z_]+MSG|AUTO_MERGE|.*\.lock|gc\.pid|gc\.log")


class GitPart(Enum):
    REF = auto()
    """HEAD is one too."""
    PACKED_REFS = auto()
    REFTABLE = auto()
    LOG = auto()
    INDEX = auto()
    OBJECT = auto()
    OTHER = auto()


_BY_FIRST_NAME: Final = {
    "HEAD": GitPart.REF,
    "refs": GitPart.REF,
    "packed-refs": GitPart.PACKED_REFS,
    "reftable": GitPart.REFTABLE,
    "logs": GitPart.LOG,
    "index": GitPart.INDEX,
    "objects": GitPart.OBJECT,
    "lfs": GitPart.OBJECT,
}


class GitPath(NamedTuple):
    part: GitPart
    common: str
    """The folder that has the repository's objects and branches."""
    own: str
    """The folder that has this file's HEAD and index. It differs from `common` for a linked worktree."""
    name: str
    """The path relative to `own`, with slashes."""


def repository_of(path: str) -> str | None:
    """Return the `.git` that the path is or lies in, if any."""
    if GIT not in path:
        return None
    above, found, _ = f"{path}{os.sep}".partition(f"{GIT}{os.sep}")
    return above + GIT if found else None


def classify(path: str) -> GitPath:
    """Say which part of a repository a path in a `.git` is."""
    if (found := _PARTS.fullmatch(path.replace(os.sep, "/"))) and not path.endswith(".lock"):
        common, own = path[: found.end("common")], path[: found.start("name") - 1]
        return GitPath(_BY_FIRST_NAME[found["name"].partition("/")[0]], common, own, found["name"])
    top = repository_of(path) or path
    return GitPath(GitPart.OTHER, top, top, path[len(top) + 1 :].replace(os.sep, "/"))


def is_object(path: str) -> bool:
    """Whether git never writes into the file again, since its name is the hash of its content."""
    return f"{GIT}{os.sep}" in path and classify(path).part is GitPart.OBJECT


def is_worth_listing(edit: Edit) -> bool:
    """Whether a change in a `.git` is shown to the user. New objects and log lines are not."""
    part = classify(edit.path).part
    is_scratch = _SCRATCH.fullmatch(Path(edit.path).name)
    if edit.before == edit.after or is_a(edit.before or edit.after, Kind.FOLDER) or is_scratch:
        return False
    if part is GitPart.LOG:
        return (edit.after.size if edit.after else 0) < (edit.before.size if edit.before else 0)
    return edit.before is not None or part is not GitPart.OBJECT


def deletes_history(top: str, edits: Sequence[Edit], contents: ContentStore) -> bool:
    """Whether some edits deleted the history in the `.git` at `top`. Moving or packing it does not count."""
    nets: dict[str, Edit] = {}
    for edit in edits:
        if edit.path.startswith(top + os.sep) and edit.before != edit.after:
            name = edit.path[len(top) + 1 :].replace(os.sep, "/")
            nets[name] = edit._replace(before=nets.get(name, edit).before)
    gone = {name: net.before for name, net in nets.items() if net.before and not net.after}
    lost = {node.content_key for name, node in gone.items() if name.startswith("objects/") and node.size}
    last = {each.path: each for each in edits}.values()
    if lost <= {each.after.content_key for each in last if each.after and each.after != each.before}:
        return False
    try:
        return "HEAD" in gone or "objects" in gone or _was_reinitialized(nets, gone, contents)
    except NoCopy:
        return False


def _was_reinitialized(nets: Mapping[str, Edit], gone: Mapping[str, Node], contents: ContentStore) -> bool:
    """Recognise `rm -rf .git; git init`: the reflog starts again, and a branch's commit is gone unpacked."""
    log = nets.get("logs/HEAD")
    if not log or any(name.endswith(".pack") and net.after for name, net in nets.items()):
        return False
    first_line = contents.read(log.after).partition(b"\n")[0]
    if log.after and contents.read(log.before).startswith(first_line):
        return False
    branches = (net.before for name, net in nets.items() if name.startswith("refs/heads/"))
    tips = [contents.read(each).decode(errors="replace") for each in branches if is_a(each, Kind.FILE)]
    lost_pack = any(name.endswith(".pack") for name in gone)
    return any(lost_pack or f"objects/{tip[:2]}/{tip[2:].strip()}" in gone for tip in tips)


def packed_refs(content: bytes) -> dict[str, bytes]:
    """Parse a `packed-refs` into what each ref's own file would hold, by name."""
    lines = (line.partition(b" ") for line in content.splitlines() if not line.startswith((b"#", b"^")))
    return {os.fsdecode(name): value + b"\n" for value, _, name in lines if name}


def read_or_empty(path: str) -> bytes:
    try:
        return disk.read_content(Path(path), Kind.FILE)
    except OSError:
        return b""


def normalize_git_edits(edits: Iterable[Edit], contents: ContentStore) -> list[Edit]:
    """Replace the edits of ref files by those of the refs, and drop an index that stages the same."""
    others: list[Edit] = []
    refs: dict[str, dict[str, Edit]] = {}
    for edit in edits:
        is_file = all(each.kind is Kind.FILE for each in (edit.before, edit.after) if each)
        if not (is_file and repository_of(edit.path)):
            others.append(edit)
        elif (place := classify(edit.path)).part in (GitPart.REF, GitPart.PACKED_REFS):
            refs.setdefault(place.own, {})[place.name] = edit
        elif not (place.part is GitPart.INDEX and _stages_the_same(edit, contents)):
            others.append(edit)
    meant = [*others, *(edit for own, files in refs.items() for edit in _diff_refs(own, files, contents))]
    return [*meant, *_save_spare_objects(meant, contents)]


def _save_spare_objects(edits: Sequence[Edit], contents: ContentStore) -> Iterator[Edit]:
    """Save the objects of each repository that has lost a ref or a stash, as edits that change nothing.

    Nothing refers to what was dropped, so the user's next `git gc` may delete it.
    """
    losses = (each for each in edits if each.before and repository_of(each.path) and is_worth_listing(each))
    places = ((classify(each.path), each) for each in losses)
    commons = {
        at.common
        for at, each in places
        if at.part is GitPart.LOG or (at.part is GitPart.REF and not each.after)
    }
    for common in commons:
        objects = Path(common, "objects")
        is_linkable = objects.is_dir() and objects.stat().st_dev == contents.folder.stat().st_dev
        for path in (*objects.glob("[0-9a-f][0-9a-f]/*"), *objects.glob("pack/pack-*")):
            with contextlib.suppress(OSError):
                node = disk.look(path)
                if node and node.kind is Kind.FILE and (node.mtime is None or is_linkable):
                    contents.save(node, path, may_link=True)
                    yield Edit(str(path), node, node)


def _stages_the_same(edit: Edit, contents: ContentStore) -> bool:
    if not (edit.before and edit.after):
        return False
    try:
        return git_index.stage_the_same(contents.read(edit.before), read_or_empty(edit.path))
    except OSError:
        return False


def _diff_refs(own: str, files: dict[str, Edit], contents: ContentStore) -> Iterator[Edit]:
    packing = files.pop("packed-refs", None)
    packed_now = packed_refs(read_or_empty(os.path.join(own, "packed-refs")))  # noqa: PTH118
    packed_before = packed_refs(contents.read(packing.before)) if packing else packed_now
    repacked = {name for name, _ in packed_before.items() ^ packed_now.items()} if packing else set()
    for name in sorted({*files, *repacked}):
        edit = files.get(name) or Edit(str(Path(own, name)), None, None, bool(packing and packing.shared))
        now = read_or_empty(edit.path)
        before = (contents.read(edit.before) if name in files else now) or packed_before.get(name)
        if before != (after := now or packed_now.get(name)):
            old, new = (contents.save_file(each, REF_MODE) if each else None for each in (before, after))
            yield edit._replace(before=old, after=new, in_place=False)

"""Keeping the files of a worktree that reached neither the user's folder nor a branch.

They are gathered beside the worktree while it is still whole, and moved out just before it is deleted.
"""

import contextlib
import filecmp
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from longwatch.changes.worktree_contents import WorktreeContents
from longwatch.core.errors import UserError
from longwatch.sandbox.removal import remove_tree


def files_to_keep(contents: WorktreeContents, uncommitted: list[str]) -> dict[str, Path]:
    """Find what exists only in the worktree, by the name that each is kept under.

    `uncommitted` are the files whose changes a branch lacks. A repository is kept with its files.
    """
    worktree = contents.worktree
    top, repositories = Path(worktree.top), tuple(each.removesuffix(".git") for each in contents.repositories)
    only_here = [
        path
        for path in sorted({*contents.unversioned, *contents.protected, *uncommitted})
        if os.path.lexists(top / path)
        and (path.startswith(repositories) or not _is_same(top / path, Path(worktree.repository, path)))
    ]
    return contents.outside | contents.repositories | {path: top / path for path in only_here}


def gather(files: Mapping[str, Path | bytes], place: Path) -> None:
    """Give each file a second name in `place`, or else a copy there. An earlier attempt is removed."""
    remove_tree(place.parent)
    try:
        for name, source in files.items():
            (kept := place / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, bytes):
                kept.write_bytes(source)
            elif source.is_dir() and not source.is_symlink():
                shutil.copytree(source, kept, symlinks=True, copy_function=_link)
            else:
                _link(source, kept)
    except OSError as error:
        raise UserError(f"The worktree's other files could not be kept: {error.strerror or error}.") from None


def move_out(gathered: Path, kept: Path) -> None:
    """Move the folders in `gathered` to `kept`."""
    try:
        for each in [*gathered.glob("*")]:
            kept.mkdir(mode=0o700, exist_ok=True)
            each.rename(kept / each.name)
    except OSError as error:
        raise UserError(f"The files in {gathered} could not be moved to {kept}: {error.strerror}.") from None


def _link(source: str | Path, kept: str | Path) -> None:
    if Path(source).is_symlink():
        Path(kept).symlink_to(Path(source).readlink())
    elif Path(source).is_file():  # A socket or a pipe holds nothing.
        try:
            os.link(source, kept)
        except OSError:
            shutil.copy2(source, kept)


def _is_same(one: Path, other: Path) -> bool:
    with contextlib.suppress(OSError):
        if one.is_symlink() or other.is_symlink():
            return one.readlink() == other.readlink()
        # The user's folder may have a link into the worktree further up.
        return not one.samefile(other) and filecmp.cmp(one, other, shallow=False)
    return False

"""Carries out a plan's writes. It is idempotent, so that it can be run again after a crash."""

import contextlib
import errno
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Final

from longwatch.changes import disk
from longwatch.changes.content_store import ContentStore, rescue
from longwatch.changes.git_data import repository_of
from longwatch.core.snapshots import Edit, Kind, Node, is_a
from longwatch.sandbox.removal import remove_tree
from longwatch.system.files import copy_bytes, move_to_trash, sync_folder
from longwatch.system.nofollow import list_folder

_BLOCK_BYTES: Final = 4096


def find_moves(edits: Sequence[Edit]) -> dict[str, str]:
    """Map each path that gets the very file which another path loses to that other path.

    These are renamed and not copied, so that moving a folder back takes no time and no space.
    """
    files = sorted(filter(_can_be_renamed, edits), key=lambda each: each.path)
    sources: dict[str, list[str]] = {}
    for edit in files:
        if edit.before and edit.before.kind is Kind.FILE and edit.before.size:
            sources.setdefault(edit.before.content, []).append(edit.path)
    return {
        edit.path: same.pop()
        for edit in files
        if edit.after and edit.after.kind is Kind.FILE and (same := sources.get(edit.after.content))
    }


class PlanWriter:
    def __init__(self, edits: Sequence[Edit], contents: ContentStore, holding: Path) -> None:
        """Files that are being moved wait in `holding`."""
        self._edits = {edit.path: edit for edit in sorted(edits, key=lambda edit: edit.path)}
        self._contents = contents
        self._holding = holding
        self._moves = find_moves(edits)
        self._held = {
            target: holding / f"{number} {Path(target).name[-60:]}"
            for number, target in enumerate(self._moves)
        }
        self._left: dict[str, str] = {}

    def write(self) -> dict[str, str]:
        """Write the edits, and return the paths that failed, with reasons."""
        self._make_folders_writable()
        self._set_aside_moved_files()
        self._remove_old_files()
        sources = {*self._moves.values()}
        # Writing in place comes last, when the file has lost the names that it should not have.
        for edit in sorted(self._edits.values(), key=lambda edit: edit.in_place):
            with self._catch_failure(edit) as path:
                if self._is_done(edit):
                    continue
                is_cleared = _needs_removal(edit) or edit.path in sources
                is_ready = (is_cleared and self._is_unchanged(path, None)) or (
                    not _needs_removal(edit) and self._is_unchanged(path, edit.before)
                )
                if edit.after and (is_ready or (edit.in_place and self._is_half_written(edit))):
                    self._write_node(edit, edit.after)
                else:
                    self._left.setdefault(edit.path, "it changed meanwhile")
        self._return_held_files()
        for edit in reversed(self._edits.values()):
            with self._catch_failure(edit) as path:
                if edit.after and edit.after.kind is Kind.FOLDER:
                    disk.set_mode(path, edit.after.mode)
        for folder in {Path(path).parent for path in self._edits}:
            with contextlib.suppress(OSError):
                sync_folder(folder)
        return self._left

    @contextlib.contextmanager
    def _catch_failure(self, edit: Edit) -> Iterator[Path]:
        try:
            yield Path(edit.path)
        except OSError as error:
            self._left.setdefault(edit.path, str(error.strerror).lower())

    def _make_folders_writable(self) -> None:
        for edit in self._edits.values():
            with self._catch_failure(edit) as path:
                now = disk.look(path) if is_a(edit.before, Kind.FOLDER) else None
                if now and now.kind is Kind.FOLDER and ~now.mode & 0o700:
                    disk.set_mode(path, now.mode | 0o700)

    def _set_aside_moved_files(self) -> None:
        for target, source in self._moves.items():
            edit = self._edits[source]
            if self._is_unchanged(Path(source), edit.before) and not self._is_done(self._edits[target]):
                try:
                    self._holding.mkdir(mode=0o700, exist_ok=True)
                    disk.move(Path(source), self._held[target])
                except OSError:  # Such as a mount inside the folder. Then it is copied like any other.
                    with self._catch_failure(edit) as path:
                        assert edit.before
                        self._contents.save(edit.before, path, may_link=True)

    def _return_held_files(self) -> None:
        """Move files that are still set aside back to their source, or else to the trash."""
        for target, held in self._held.items():
            if os.path.lexists(held):
                source = Path(self._moves[target])
                self._left.setdefault(str(source), "it could not be moved back")
                with contextlib.suppress(OSError):
                    if not os.path.lexists(source):
                        source.parent.mkdir(parents=True, exist_ok=True)
                        disk.move(held, source)
                if os.path.lexists(held):
                    rescue(held)
        with contextlib.suppress(OSError):
            self._holding.rmdir()

    def _remove_old_files(self) -> None:
        """Move files to the trash. A folder that is removed with all in it goes there as one item."""
        going: dict[str, bool] = {}  # Each with whether it is or holds a file.
        for edit in reversed(self._edits.values()):
            with self._catch_failure(edit) as path:
                if edit.before and _needs_removal(edit) and self._is_unchanged(path, edit.before):
                    if edit.before.kind is not Kind.FOLDER:
                        going[edit.path] = edit.before.kind is Kind.FILE
                    elif (inside := {str(path / name) for name, _ in list_folder(path)}) <= going.keys():
                        going[edit.path] = any(map(going.get, inside))
        for name, has_files in going.items():
            if has_files and str(Path(name).parent) not in going and repository_of(name) in (None, name):
                move_to_trash(Path(name))
        for edit in map(self._edits.__getitem__, going):
            with self._catch_failure(edit) as path:
                if edit.before and os.path.lexists(path):
                    self._delete(path, edit.before)

    def _delete(self, path: Path, node: Node) -> None:
        """Delete a path. Raises OSError instead for a file that has no saved copy."""
        if node.kind is Kind.CACHE:
            remove_tree(path)
        elif node.kind is Kind.FILE and not self._contents.is_saved(node):
            raise OSError(errno.ENOSPC, "There is no trash for it, and no room for a copy")
        else:
            disk.remove(path, node.kind)

    def _is_done(self, edit: Edit) -> bool:
        now = self._contents.describe(Path(edit.path), [edit.after, edit.before])
        return now == edit.after or (is_a(now, Kind.FOLDER) and is_a(edit.after, Kind.FOLDER))

    def _is_unchanged(self, path: Path, node: Node | None) -> bool:
        """Whether the path still holds the node. A folder's mode is ignored, since it is set last."""
        now = self._contents.describe(path, [node])
        return now == node or (is_a(now, Kind.FOLDER) and (is_a(node, Kind.FOLDER) or is_a(node, Kind.CACHE)))

    def _is_half_written(self, edit: Edit) -> bool:
        """Whether a crash came during a write in place: each block is then the old one or the new."""
        assert edit.before
        assert edit.after
        with (
            disk.open_content(Path(edit.path)) as file,
            self._contents.open(edit.before) as before,
            self._contents.open(edit.after) as after,
        ):
            while block := file.read(_BLOCK_BYTES):
                old, new = before.read(_BLOCK_BYTES), after.read(_BLOCK_BYTES)
                if block not in (old, new, new + old[len(new) :]):
                    return False
            return file.tell() >= min(edit.before.size, edit.after.size)

    def _write_node(self, edit: Edit, node: Node) -> None:
        path, held = Path(edit.path), self._held.get(edit.path)

        def fill(file: BinaryIO) -> None:
            with self._contents.open(node) as source:
                copy_bytes(source, file, node.size)

        replaced = edit.before if _changes_bytes(edit) and os.path.lexists(path) else None
        if replaced and not self._contents.is_saved(replaced):
            raise OSError(errno.ENOSPC, "There is no room for a copy of what it holds now")
        if node.kind is Kind.FOLDER:
            disk.make_folder(path)
        elif node.kind is Kind.LINK:
            disk.put(path, node, fill, target=self._contents.read(node))
        elif held and os.path.lexists(held):
            disk.set_mode(held, node.mode)
            disk.move(held, path)
        elif edit.before and not _changes_bytes(edit):
            disk.set_mode(path, node.mode)
        elif edit.in_place:
            disk.overwrite(path, node, fill)
        elif not self._contents.move_out_if_no_room(node, path):
            disk.put(path, node, fill)


def _changes_bytes(edit: Edit) -> bool:
    old, new = (each and (each.kind, each.content) for each in (edit.before, edit.after))
    return old != new


def _can_be_renamed(edit: Edit) -> bool:
    return _changes_bytes(edit) and not edit.in_place and not repository_of(edit.path)


def _needs_removal(edit: Edit) -> bool:
    return edit.after is None or is_a(edit.before, Kind.FOLDER) != is_a(edit.after, Kind.FOLDER)

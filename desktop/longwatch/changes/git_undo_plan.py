"""Plans the part of an undo or a redo that lies in a git repository.

What the user has done there since always stands, and never blocks the rest. Objects are only ever put back,
not deleted, since later commits may need them, unless their whole repository goes.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Final

from longwatch.changes import git_index
from longwatch.changes.content_store import ContentStore, NoCopy
from longwatch.changes.git_data import REF_MODE, GitPart, classify, packed_refs, read_or_empty
from longwatch.changes.merge import Conflict, apply_edits
from longwatch.core.snapshots import Edit, Kind, Node, is_a

_FOLDER: Final = Node(Kind.FOLDER, 0o755)
_STATE: Final = re.compile(r"(.*/)?([A-Z_]+|rebase-\w+/.*|sequencer/.*|gc\.\w+|.*\.lock)$")
"""Files that say what git is in the middle of. They mean nothing once the user has gone on."""
_OBJECT_NAME: Final = re.compile(rb"(?!0+$)([0-9a-f]{40}|[0-9a-f]{64})")
_DANGLING: Final = "git has deleted what it pointed to"
_SHORT_NAME: Final = re.compile(r"^(ref: )?refs/(heads/|remotes/)?")


@dataclass
class GitPlan:
    writes: dict[str, Edit] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)
    """What stays as it is, each with the reason."""
    refs: list[str] = field(default_factory=list)
    """What happens to each ref, in words."""


def ref_change(path: str, before: bytes, after: bytes, appears: str = "created") -> str:
    """Describe a ref's change, as in `main: 1a2b3c4 → 5d6e7f8`. `appears` is the verb if it was absent."""
    if before and after:
        change = f"{_abbreviate(before)} → {_abbreviate(after)}"
    else:
        change = f"{appears} at {_abbreviate(after)}" if after else f"deleted, was {_abbreviate(before)}"
    name = path.replace(os.sep, "/").partition("/.git/")[2]  # Such as worktrees/NAME/HEAD.
    return f"{_SHORT_NAME.sub('', name)}: {change}"


def _abbreviate(ref: bytes) -> str:
    text = ref.decode(errors="replace").strip()
    return _SHORT_NAME.sub("", text) if text.startswith("ref: ") else text[:7]


class RepositoryPlanner:
    def __init__(
        self, top: str, chains: Mapping[str, Sequence[Edit]], spare: Sequence[Edit], contents: ContentStore
    ) -> None:
        """`top` is a `.git` folder, and `chains` are the edits to make at it and below it.

        `spare` are saved object files, which are put back only if an object turns out to be missing.
        """
        self._spare = [*spare]
        self._pack_index = cache(read_or_empty)
        self._top, self._chains, self._contents = top, chains, contents
        self._plan = GitPlan()
        self._places = {path: classify(path) for path in chains}
        self._packed = cache(lambda own: packed_refs(read_or_empty(str(Path(own, "packed-refs")))))
        self._refs: dict[str, tuple[bytes, bytes]] = {}
        """Each ref to move, with its value now and the one that it gets."""
        self._used_since: set[str] = set()
        """The git folders whose HEAD, or its branch, the user has moved."""
        self._losing_head = {
            place.common
            for path, place in self._places.items()
            if path == str(Path(place.common, "HEAD")) and chains[path][-1].after is None
        }
        """The repositories that are unmade. Their folders may stay, as the sandbox keeps config and hooks."""

    def plan(self) -> GitPlan:
        goes = self._top in self._chains and self._chains[self._top][-1].after is None
        self._choose_refs_to_restore(remote_too=goes)
        if goes:
            return self._plan_removal()
        # Objects first, so that it is known which of them the rest can point to.
        for path in sorted(self._chains, key=lambda path: self._places[path].part is not GitPart.OBJECT):
            if not self._is_ref(path):
                try:
                    self._plan_file_restore(path, self._chains[path])
                except (Conflict, NoCopy):
                    if not _STATE.match(self._places[path].name):
                        self._plan.left[path] = "it has changed since"
        self._keep_reftable_whole()
        for common in sorted(self._losing_head):
            self._delete_or_keep_repository(common)
        self._plan_ref_writes()
        if self._fills_deleted_repository():
            return GitPlan(left={self._top: "the repository, or its HEAD, has been deleted since"})
        self._add_required_folders()
        self._arrange_folders()
        return self._plan

    def _delete_or_keep_repository(self, common: str) -> None:
        """Plan to delete a repository's objects with its HEAD, or to keep it if it holds other history."""
        files = {path: classify(path).part for path in _paths_below(common) if Path(path).is_file()}
        refs = {path for path, part in files.items() if part is GitPart.REF}
        refs |= {str(Path(common, name)) for name in self._packed(common)}
        data = {path for path, part in files.items() if part in (GitPart.OBJECT, GitPart.REFTABLE)}
        going = {path for path, (_, value) in self._refs.items() if not value}
        going |= {path for path in data if path in self._chains and self._chains[path][-1].after is None}
        if refs | data <= going:
            for path in data:
                self._plan_write(path, None)
            return
        plan, inside = self._plan, common + os.sep
        self._refs = {path: each for path, each in self._refs.items() if not path.startswith(inside)}
        plan.writes = {path: each for path, each in plan.writes.items() if not path.startswith(inside)}
        plan.left = {path: why for path, why in plan.left.items() if not path.startswith(inside)}
        plan.left[common] = "it holds other branches or commits"

    def _fills_deleted_repository(self) -> bool:
        """Whether refs or objects would be put into a `.git` that someone else has left without a HEAD."""
        if self._top in self._chains or self._will_have_head(self._top):
            return False
        coming = (classify(path) for path, edit in self._plan.writes.items() if is_a(edit.after, Kind.FILE))
        return any(each.part in (GitPart.REF, GitPart.OBJECT, GitPart.REFTABLE) for each in coming)

    def _add_required_folders(self) -> None:
        """Give each repository that is written to the folders without which git does not recognise it."""
        for common in filter(self._will_have_head, {classify(path).common for path in self._plan.writes}):
            for path in (str(Path(common, name)) for name in ("objects", "refs")):
                if path not in self._plan.writes and not os.path.lexists(path):
                    self._plan_write(path, _FOLDER)

    def _will_have_head(self, common: str) -> bool:
        edit = self._plan.writes.get(head := str(Path(common, "HEAD")))
        return edit.after is not None if edit else os.path.lexists(head)

    def _is_ref(self, path: str) -> bool:
        first = self._chains[path][0]
        return self._places[path].part is GitPart.REF and is_a(first.before or first.after, Kind.FILE)

    def _ref_value(self, own: str, name: str) -> bytes:
        return read_or_empty(str(Path(own, name))) or self._packed(own).get(name, b"")

    def _choose_refs_to_restore(self, *, remote_too: bool) -> None:
        for path in filter(self._is_ref, self._chains):
            place, chain = self._places[path], self._chains[path]
            value = now = self._ref_value(place.own, place.name)
            for before, after in (map(self._contents.read, (each.before, each.after)) for each in chain):
                value = after if value == before else value
                if value != after:
                    target = self._contents.read(chain[-1].after)
                    was_at = f", and was at {_abbreviate(target)}" if target else ""
                    self._plan.left[path] = f"it has moved since{was_at}"
                    break
            else:
                # A remote's branch says where the remote is, which no undo changes.
                stays = now and place.name.startswith("refs/remotes/")
                if value != now and (remote_too or place.common in self._losing_head or not stays):
                    self._refs[path] = now, value
        for place in {place._replace(part=GitPart.REF, name="HEAD") for place in self._places.values()}:
            self._protect_checked_out_branch(place.own, place.common)

    def _protect_checked_out_branch(self, own: str, common: str) -> None:
        """Leave HEAD on a branch that the user has moved, and keep a branch that they have checked out."""
        head = str(Path(own, "HEAD"))
        branch = str(Path(common, os.fsdecode(read_or_empty(head).removeprefix(b"ref: ").strip())))
        if head in self._plan.left or branch in self._plan.left:
            self._used_since.add(own)
            self._refs.pop(head, None)
        was_chosen_since = head in self._plan.left or str(Path(own, "logs", "HEAD")) not in self._chains
        if was_chosen_since and head not in self._refs and branch in self._refs and not self._refs[branch][1]:
            del self._refs[branch]
            self._plan.left[branch] = "it is checked out"

    def _plan_ref_writes(self) -> None:
        deleted: dict[str, set[str]] = {}
        for path, (now, value) in self._refs.items():
            place = self._places[path]
            names_object = value and not value.startswith(b"ref: ")
            if names_object and not self._ensure_object(place.common, value.strip()):
                self._plan.left[path] = _DANGLING
                continue
            self._plan_write(path, self._contents.save_file(value, REF_MODE) if value else None)
            self._plan.refs.append(ref_change(path, now, value, "put back"))
            if not value and place.name in self._packed(place.own):
                deleted.setdefault(place.own, set()).add(place.name)
        for own, names in deleted.items():
            # Each entry is a line, and for a tag a second one that starts with ^.
            entries = re.findall(rb".*\n(?:\^.*\n)?", read_or_empty(path := str(Path(own, "packed-refs"))))
            kept = (each for each in entries if names.isdisjoint(packed_refs(each)))
            self._plan_write(path, self._contents.save_file(b"".join(kept), REF_MODE))

    def _plan_file_restore(self, path: str, chain: Sequence[Edit]) -> None:
        place, target = self._places[path], chain[-1].after
        now = self._contents.look(path, (each.before for each in chain))
        if is_a(now or target, Kind.FOLDER):
            is_of_a_worktree = place.own != place.common
            is_needed = place.part is not GitPart.OTHER and not is_of_a_worktree
            self._plan_write(path, now if now and (target or is_needed) else target)
        elif place.part is GitPart.OBJECT:
            self._plan_write(path, now or next(filter(None, (each.after for each in chain[::-1])), None))
        elif place.part is GitPart.LOG:
            log = self._restored_reflog(now, chain)
            self._plan_write(path, self._without_dangling(place.common, log, now))
        elif place.part is GitPart.REFTABLE:
            self._plan_write(path, target if now == chain[0].before and len(chain) == 1 else now)
            if now not in (chain[0].before, target) or len(chain) > 1:
                self._plan.left[str(Path(place.own, "reftable"))] = "refs have moved since"
        elif place.own in self._used_since and (place.part is GitPart.INDEX or _STATE.match(place.name)):
            raise Conflict
        else:
            is_index = place.part is GitPart.INDEX
            then = self._merged_index(now, chain) if is_index else apply_edits(now, chain, self._contents)
            added = git_index.new_objects(*map(self._contents.read, (now, then))) if is_index else ()
            if all(self._ensure_object(place.common, each) for each in added):
                self._plan_write(path, then)
            else:
                self._plan.left[path] = _DANGLING

    def _merged_index(self, now: Node | None, chain: Sequence[Edit]) -> Node | None:
        index = self._contents.read(now)
        for edit in chain:
            before, after = map(self._contents.read, (edit.before, edit.after))
            merged = git_index.merged(before, index, after)
            if merged is None:
                raise Conflict
            index = merged
        return self._contents.save_file(index, now.mode if now else REF_MODE) if index else None

    def _restored_reflog(self, now: Node | None, chain: Sequence[Edit]) -> Node | None:
        """Give a log back the lines that it lost, and keep those added since. The stash is such a log."""
        for edit in chain:
            if (now and now.content) == (edit.before and edit.before.content):
                now = edit.after
            elif now and edit.after:
                old, new, lines = (
                    self._contents.read(each).splitlines(keepends=True)
                    for each in (edit.before, edit.after, now)
                )
                there = {*map(_log_entry, old), *map(_log_entry, lines)}
                lost = [line for line in new if _log_entry(line) not in there]
                now = self._contents.save_file(_join_reflog([*lost, *lines]), now.mode)
        return now

    def _without_dangling(self, common: str, log: Node | None, now: Node | None) -> Node | None:
        """Return the reflog without the restored entries whose commits no longer exist."""
        lines, there = (self._contents.read(each).splitlines(keepends=True) for each in (log, now))
        known = {*map(_log_entry, there)}
        sound = [
            line
            for line in lines
            if _log_entry(line) in known or self._ensure_object(common, _log_entry(line).partition(b" ")[0])
        ]
        return self._contents.save_file(_join_reflog(sound), log.mode) if log and sound != lines else log

    def _ensure_object(self, common: str, name: bytes) -> bool:
        """Return whether the repository will have the object, planning to restore spares if it is missing."""
        objects = Path(common, "objects")
        if not _OBJECT_NAME.fullmatch(name) or (objects / "info/alternates").exists():
            return True
        loose = objects / name[:2].decode() / name[2:].decode()
        if loose.exists() or str(loose) in self._plan.writes:
            return True
        coming = (each.after for path, each in self._plan.writes.items() if path.endswith(".idx"))
        present = map(str, objects.glob("pack/*.idx"))
        indexes = (*map(self._pack_index, present), *map(self._contents.read, coming))
        if any(bytes.fromhex(name.decode()) in index for index in indexes):
            return True
        spare, self._spare = self._spare, []
        for edit in spare:
            if not os.path.lexists(edit.path):
                self._plan_write(edit.path, edit.after)
        return bool(spare) and self._ensure_object(common, name)

    def _keep_reftable_whole(self) -> None:
        """Write none of a reftable's files if one cannot be written, since they only work together."""
        for path, place in self._places.items():
            if place.part is GitPart.REFTABLE and str(Path(place.own, "reftable")) in self._plan.left:
                self._plan.writes.pop(path, None)

    def _arrange_folders(self) -> None:
        """Plan the folders that the writes need, and drop the deletion of any that still holds a file."""
        writes = self._plan.writes
        for path in sorted(writes, reverse=True):
            goes = is_a(writes[path].before, Kind.FOLDER) and writes[path].after is None
            if goes and not all(each in writes and writes[each].after is None for each in _paths_below(path)):
                del writes[path]
        for path in [path for path, edit in writes.items() if edit.after and path != self._top]:
            own = self._places[path].own if path in self._places else self._top
            if not self._will_be_folder(own):  # The user has deleted the repository or the worktree.
                del writes[path]
                continue
            for above in map(str, Path(path).parents):
                if self._will_be_folder(above):
                    break
                self._plan_write(above, _FOLDER)

    def _will_be_folder(self, path: str) -> bool:
        edit = self._plan.writes.get(path)
        return is_a(edit.after if edit else self._contents.look(path), Kind.FOLDER)

    def _plan_removal(self) -> GitPlan:
        """Plan to delete the whole repository, unless the user has worked in it."""
        if not is_a(self._contents.look(self._top), Kind.FOLDER):
            return GitPlan()
        everything = [self._top, *_paths_below(self._top)]
        refs = {path for path in everything if classify(path).part is GitPart.REF and Path(path).is_file()}
        refs |= {str(Path(self._top, name)) for name in self._packed(self._top)}
        index = str(Path(self._top, "index"))
        try:
            by_the_run = self._contents.read(self._chains[index][0].before) if index in self._chains else b""
            has_staged = not git_index.stage_the_same(by_the_run, read_or_empty(index))
        except NoCopy:
            has_staged = True
        if self._plan.left or has_staged or not refs <= self._chains.keys():
            return GitPlan(left={self._top: "it has been worked in since"})
        for path in everything:
            self._plan_write(path, None)
        return self._plan

    def _plan_write(self, path: str, node: Node | None) -> None:
        if (now := self._contents.look(path, [node])) != node:
            self._plan.writes[path] = Edit(path, now, node)


def _log_entry(line: bytes) -> bytes:
    """Return a reflog line without its old value, which git rewrites when it drops the line above."""
    return line.partition(b" ")[2]


def _join_reflog(lines: Sequence[bytes]) -> bytes:
    """Join a log's lines so that each begins with the value of the one above, which is what git reads."""
    entries = [*map(_log_entry, lines)]
    values = [each.partition(b" ")[0] for each in (*lines[:1], *entries)]
    return b"".join(value + b" " + entry for value, entry in zip(values, entries, strict=False))


def _paths_below(folder: str) -> Iterator[str]:
    for above, folders, files in os.walk(folder):
        yield from (os.path.join(above, name) for name in (*folders, *files))  # noqa: PTH118

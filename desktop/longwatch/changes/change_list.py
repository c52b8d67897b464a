"""Turns recorded edits into the list that the user reviews: a row for each file, with renames found."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Final, NamedTuple

from longwatch.changes import patch
from longwatch.changes.content_store import ContentStore, NoCopy
from longwatch.changes.git_data import (
    GIT,
    GitPart,
    classify,
    deletes_history,
    is_worth_listing,
    repository_of,
)
from longwatch.changes.git_undo_plan import ref_change
from longwatch.changes.merge import Conflict, apply_edits, chains
from longwatch.core.changes import FileChange, Scope, Unkept
from longwatch.core.limits import COMPARED_BYTES
from longwatch.core.snapshots import Edit, Kind, Node, is_a
from longwatch.store.snapshots import Snapshots
from longwatch.system.gitignore import GitIgnore
from longwatch.system.text_file import replace_invalid_bytes

_MOST_PAIRS_TO_COMPARE: Final = 400
_MOST_DETAILS: Final = 50
_FOLDER: Final = Node(Kind.FOLDER)
_UNCOPIED: Final = (Kind.LARGE, Kind.UNSAVED)
_IN_WORDS: Final = {
    GitPart.INDEX: "What is staged changed",
    GitPart.OBJECT: "Objects were packed or deleted",
    GitPart.LOG: "Entries were dropped from the stash or the reflog",
    GitPart.REFTABLE: "Refs changed",
}


class FileRow(NamedTuple):
    edit: Edit
    was: str | None = None


class ChangeList:
    def __init__(self, edits: Sequence[Edit], folder: str, snapshots: Snapshots) -> None:
        self._folder = folder
        self._unkept = {each.path: why for each in edits if (why := each.unkept_kind)}
        self._uncopied = (
            [each for each in edits if each.before and each.before.kind in _UNCOPIED] if self._unkept else []
        )
        self.edits = [each for each in edits if not each.unkept_kind] if self._unkept else edits
        """The edits that can be undone."""
        self.contents = ContentStore(snapshots, self.edits)

    def display_name(self, path: str) -> str:
        return replace_invalid_bytes(path.removeprefix(self._folder + os.sep)).replace(os.sep, "/")

    def display_names(self, paths: Iterable[str]) -> tuple[str, ...]:
        """Name some paths. A `.git` stands for all in it, and a folder is not named beside its files."""
        paths = {repository_of(path) or path for path in paths}
        return tuple(map(self.display_name, sorted(paths - {_parent(path) for path in paths})))

    def unkept(self, scope: Scope) -> tuple[Unkept, ...]:
        """List the changed paths in scope that have no saved copy, except caches."""
        found = (Unkept(path=self.display_name(path), why=why) for path, why in sorted(self._unkept.items()))
        matches = _scope_matcher(scope)
        return tuple(each for each in found if each.why != Kind.CACHE and matches(each.path))

    def changed_caches(self, scope: Scope) -> tuple[str, ...]:
        names = (self.display_name(path) for path, why in sorted(self._unkept.items()) if why is Kind.CACHE)
        return tuple(filter(_scope_matcher(scope), names))

    def is_ignored(self, edit: Edit) -> bool:
        is_folder = is_a(edit.after or edit.before, Kind.FOLDER)
        return not repository_of(edit.path) and self._gitignore.ignores(edit.path, is_folder=is_folder)

    def sort_key(self, edit: Edit) -> int:
        """Order the rows: files first, then repositories, then what git ignores."""
        return 1 if edit.path.endswith(GIT) else 2 * self.is_ignored(edit)

    def edits_in(self, scope: Scope) -> Sequence[Edit]:
        """Return the edits of the scope's paths, and those that made or removed the folders above them."""
        if not (scope.paths or scope.without):
            return self.edits
        matches = _scope_matcher(scope)
        paths = {each.path for each in self.edits if matches(self.display_name(each.path))}
        for row in self.rows if scope.paths else ():
            paths |= {row.was, row.edit.path} if row.was and paths & {row.was, row.edit.path} else set()
        above = {str(parent) for path in paths for parent in Path(path).parents}
        return [
            each for each in self.edits if each.path in paths or (each.path in above and each.changes_kind)
        ]

    def excluded_edits(self, scope: Scope) -> list[Edit]:
        """Return the edits of the files that the scope excludes, and of those that had no copy."""
        matches = _scope_matcher(Scope(without=scope.without))
        nets = (net for net in self.net_edits if not net.undone and not matches(self.display_name(net.path)))
        return [*self._uncopied, *(nets if scope.without else ())]

    def rows_in_scope(self, scope: Scope) -> list[FileRow]:
        paths = {repository_of(each.path) or each.path for each in self.edits_in(scope)}
        return [row for row in self.rows if row.edit.path in paths]

    @cached_property
    def net_edits(self) -> list[Edit]:
        """One combined edit for each path that gets a row. Edits in force hide those that were undone."""
        nets: dict[str, Edit] = {}
        for undone in (True, False):
            in_repositories: list[Edit] = []
            for path, chain in chains(each for each in self.edits if each.undone == undone).items():
                if f"{GIT}{os.sep}" in path:
                    in_repositories += filter(is_worth_listing, chain)
                elif (net := self._net_edit(chain)).before != net.after:
                    nets[path] = net
            for edit in in_repositories:
                top = repository_of(edit.path) or edit.path
                row = nets[top] if top in nets and nets[top].undone == undone else Edit(top, _FOLDER, _FOLDER)
                nets[top] = row._replace(undone=undone, shared=row.shared or edit.shared)
        above = {_parent(path) for path in nets}
        return [
            net
            for path, net in sorted(nets.items())
            if not (path in above and not path.endswith(GIT) and _is_only_a_folder(net) and net.changes_kind)
        ]

    @cached_property
    def rows(self) -> list[FileRow]:
        """One row for each changed path. A rename is one row, not a deletion and an addition."""
        gone = [net for net in self.net_edits if net.after is None and not net.path.endswith(GIT)]
        new = [net for net in self.net_edits if net.before is None and not net.path.endswith(GIT)]
        sources = dict(self._find_renames(gone, new)) if gone and new else {}
        moved = {each.path for each in sources.values()}
        return [
            FileRow(net._replace(before=source.before), source.path)
            if (source := sources.get(net.path))
            else FileRow(net)
            for net in self.net_edits
            if net.path not in moved
        ]

    def describe_row(self, row: FileRow) -> FileChange:
        """Return the row as a `FileChange`, with its counts of added and removed lines."""
        before, after = row.edit.before, row.edit.after
        node = after or before
        assert node
        change = FileChange(
            path=self.display_name(row.edit.path),
            how="renamed" if row.was else "modified" if before and after else "added" if after else "deleted",
            was=row.was and self.display_name(row.was),
            size=node.size,
            modes=_modes_if_changed(before, after),
            undone=row.edit.undone,
            shared=row.edit.shared,
            ignored=self.is_ignored(row.edit),
        )
        if _is_only_a_folder(row.edit) and row.edit.path.endswith(GIT):
            return self._describe_repository(row.edit, change.but(kind="repository"))
        if _is_only_a_folder(row.edit):
            return change.but(kind="folder")
        if isinstance(body := patch.hunks(before, after, self.contents), str):
            return change.but(kind=body)
        signs, is_link = Counter(line[0] for line in body), node.kind is Kind.LINK
        return change.but(kind="link" if is_link else "text", added=signs["+"], removed=signs["-"])

    def diff(self, row: FileRow) -> str:
        old, new = self.display_name(row.was or row.edit.path), self.display_name(row.edit.path)
        lines = patch.lines(old, new, row.edit.before, row.edit.after, self.contents)
        return "".join(f"{line}\n" for line in lines)

    @cached_property
    def _gitignore(self) -> GitIgnore:
        return GitIgnore(Path(self._folder))

    def _describe_repository(self, repository: Edit, change: FileChange) -> FileChange:
        """Add what changed in a repository. One without its history is deleted, even if its folder stays."""
        alike = [each for each in self.edits if each.undone == repository.undone]
        if deletes_history(repository.path, alike, self.contents):
            return change.but(how="deleted", history_deleted=True, details=("The git history was deleted",))
        if not (repository.before and repository.after):
            return change
        inside = (each for each in alike if each.path.startswith(repository.path + os.sep))
        refs, others, removed = [], set(), 0
        for path, chain in chains(inside).items():
            place, net = classify(path), chain[-1]._replace(before=chain[0].before)
            removed += is_worth_listing(net) and (net.after is None or place.part is GitPart.LOG)
            if is_worth_listing(net) and place.part is GitPart.REF:
                before, after = map(self.contents.read, (net.before, net.after))
                refs.append(ref_change(path, before, after))
            elif is_worth_listing(net):
                others.add(_IN_WORDS.get(place.part, f"{place.name} changed"))
        details = map(replace_invalid_bytes, [*sorted(refs), *sorted(others)][:_MOST_DETAILS])
        return change.but(details=tuple(details), removed=removed)

    def _net_edit(self, chain: list[Edit]) -> Edit:
        """Combine a path's edits into one, leaving out what other writers did between them."""
        if len(chain) == 1:
            return chain[0]
        last = chain[-1]._replace(shared=any(each.shared for each in chain))
        try:
            backwards = (each.inverse for each in reversed(chain))
            return last._replace(before=apply_edits(last.after, backwards, self.contents))
        except Conflict:
            return last._replace(before=chain[0].before)

    def _find_renames(self, gone: list[Edit], new: list[Edit]) -> Iterator[tuple[str, Edit]]:
        """Pair each new path with the deleted file that it was: the same, edited since, or half alike."""
        last = {each.path: each.before for each in self.edits if each.before}
        first = {each.path: each.after for each in reversed(self.edits) if each.after}
        olds, news = ({each.path: each for each in side} for side in (gone, new))

        def take(old: Edit, other: Edit) -> tuple[str, Edit]:
            return news.pop(other.path).path, olds.pop(old.path)

        def pairs(key: Callable[[Edit], Hashable]) -> Iterator[tuple[list[Edit], list[Edit]]]:
            groups: dict[Hashable, tuple[list[Edit], list[Edit]]] = {}
            for side, unpaired in enumerate((olds, news)):
                for each in unpaired.values():
                    groups.setdefault((key(each), each.undone), ([], []))[side].append(each)
            return (each for each in groups.values() if all(each))

        def content(net: Edit) -> Hashable:
            return (node := net.before or net.after) and (node.kind, node.content)

        def content_when_moved(net: Edit) -> Hashable:
            node = (first if net.after else last)[net.path]
            return (node.kind, node.content_key) if node.size else net.path

        for sources, targets in pairs(lambda net: (content(net), _base_name(net))):
            yield from map(take, sources, targets)
        for sources, targets in pairs(content):
            # Empty files are all alike, so those of other names are paired only if there is no choice.
            if (sources[0].before and sources[0].before.size) or len(sources) == len(targets) == 1:
                yield from map(take, sources, targets)
        for sources, targets in pairs(content_when_moved):
            yield from map(take, sources, targets)
        for group in (_base_name, lambda _: None):
            for sources, targets in pairs(group):
                if len(sources) * len(targets) <= _MOST_PAIRS_TO_COMPARE:
                    lines = {
                        each.path: self._line_frequencies(each.before or each.after)
                        for each in sources + targets
                    }
                    for old, other in product(sources, targets):
                        if _share_half_their_lines(lines.get(old.path), lines.get(other.path)):
                            del lines[old.path], lines[other.path]
                            yield take(old, other)

    def _line_frequencies(self, node: Node | None) -> Counter[bytes]:
        try:
            is_short = node and node.kind is Kind.FILE and node.size <= COMPARED_BYTES
            return Counter(filter(bytes.strip, self.contents.read(node).splitlines()) if is_short else ())
        except NoCopy:
            return Counter()


def _is_only_a_folder(edit: Edit) -> bool:
    return all(each.kind is Kind.FOLDER for each in (edit.before, edit.after) if each)


def _modes_if_changed(before: Node | None, after: Node | None) -> tuple[int, int] | None:
    if before and after and before.kind is after.kind and before.mode != after.mode:
        return before.mode, after.mode
    return None


def _scope_matcher(scope: Scope) -> Callable[[str], bool]:
    wanted, unwanted = {*scope.paths}, {*scope.without}

    def matches(name: str) -> bool:
        names = {name, *map(str, PurePosixPath(name).parents)}
        return (not wanted or not wanted.isdisjoint(names)) and unwanted.isdisjoint(names)

    return matches


def _share_half_their_lines(one: Counter[bytes] | None, other: Counter[bytes] | None) -> bool:
    return bool(one and other and 2 * (one & other).total() >= max(one.total(), other.total()))


def _base_name(edit: Edit) -> str:
    return edit.path.rpartition(os.sep)[2]


def _parent(path: str) -> str:
    return path.rpartition(os.sep)[0]

"""A folder's tree as a snapshot holds it. A scan shares each part that has not changed with the last one."""

import os
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

from longwatch.core.snapshots import KEPT, Edit, Kind, Node, Stamp, is_a
from longwatch.store.snapshots import Seen

T = TypeVar("T")


@dataclass(eq=False)
class Listing:
    nodes: dict[str, Node] = field(default_factory=dict)
    stamps: dict[str, Stamp | None] = field(default_factory=dict)
    """Of all but its folders. None is of a file that could change again within the same tick."""
    folders: dict[str, "Listing"] = field(default_factory=dict)
    stamp: Stamp | None = None
    rules: str = ""

    @cached_property
    def weight(self) -> "Weight":
        weights = [*map(self.weight_of, self.nodes), Weight(0, 0)]
        return Weight(*map(sum, zip(*weights, strict=True)))

    def weight_of(self, name: str) -> "Weight":
        if name in self.folders:
            return Weight(self.folders[name].weight.files + 1, self.folders[name].weight.size)
        is_linked = name.startswith("pack-")  # Git's packs are saved as hard links, which take no space.
        return Weight(self.nodes[name].kind in KEPT, 0 if is_linked else self.nodes[name].size)

    def seen(self, name: str) -> Seen | None:
        if inner := self.folders.get(name):
            return Seen(self.nodes[name], inner.stamp, inner.rules)
        return Seen(self.nodes[name], self.stamps.get(name)) if name in self.nodes else None

    def without(self, names: Container[str]) -> "Listing":
        """A copy to change, which no longer says that it is up to date."""

        def others(part: dict[str, T]) -> dict[str, T]:
            return {name: value for name, value in part.items() if name not in names}

        return Listing(others(self.nodes), others(self.stamps), others(self.folders))

    @classmethod
    def restored(cls, rows: Iterable[tuple[str, Seen]]) -> "Listing":
        listings = {"": cls()}
        for path, seen in rows:
            above, _, name = path.rpartition("/")
            listings[above].nodes[name] = seen.node
            if seen.node.kind is Kind.FOLDER:
                listings[above].folders[name] = listings[path] = cls(stamp=seen.stamp, rules=seen.rules)
            elif seen.node.kind not in (Kind.REPOSITORY, Kind.PRIVATE):
                listings[above].stamps[name] = seen.stamp
        return listings[""]


class Weight(NamedTuple):
    files: int
    size: int


class Difference(NamedTuple):
    path: str
    """From the folder."""
    old: Seen | None
    new: Seen | None
    is_known: bool
    """False below a folder that one side did not look into, where a file is not known to be absent."""

    def as_edit(self, folder: str) -> Edit | None:
        before, after = self.old and self.old.node, self.new and self.new.node
        edit = Edit(os.path.normpath(f"{folder}/{self.path}"), before, after)
        changed = before != after
        if edit.unkept and self.old and self.new:
            kinds = {self.old.node.kind, self.new.node.kind}
            if kinds in ({Kind.CACHE}, {Kind.LARGE}):
                changed = self.old.stamp != self.new.stamp
            elif kinds & {Kind.IGNORED, Kind.REPOSITORY}:  # Format 1 did not look at these.
                changed = False
        return edit if changed and self.is_known else None


def differences(
    old: Listing, new: Listing, above: str = "", *, is_known: bool = True
) -> Iterator[Difference]:
    if old is new:
        return
    for name in sorted({*old.nodes, *new.nodes}):
        was, now = old.seen(name), new.seen(name)
        if was != now:
            yield Difference(above + name, was, now, is_known)
        if any(each and is_a(each.node, Kind.FOLDER) for each in (was, now)):
            yield from differences(
                old.folders.get(name) or Listing(),
                new.folders.get(name) or Listing(),
                f"{above}{name}/",
                is_known=is_known and all(each.node.kind in KEPT for each in (was, now) if each),
            )

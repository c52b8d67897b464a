"""The skills, templates, roles and workflows that are loaded."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Final, TypeVar

from longwatch.core import wording
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.library import Item, Role, Stock, Workflow
from longwatch.library import formats, workflow_files
from longwatch.library.shelf import Shelf
from longwatch.system.paths import RESOURCES, Paths

T = TypeVar("T", bound=Item)

_IN_A_FOLDER: Final = (".agents/skills", ".claude/skills")


class Library:
    def __init__(
        self, paths: Paths, other_commands: Callable[[], Collection[str]], on_change: Callable[[Stock], None]
    ) -> None:
        self.stock = Stock()
        self._other_commands = other_commands
        self._paths = paths
        self._on_change = on_change
        self._reading = asyncio.Lock()

    async def reload(self) -> Stock:
        async with self._reading:
            self.stock = await asyncio.to_thread(self._read, self.stock, self._other_commands())
        self._on_change(self.stock)
        return self.stock

    def stock_for(self, folder: Path) -> Stock:
        """With the folder's own skills, which are read afresh. None takes the place of the user's."""
        stock = self.stock
        skills, bad_files = {skill.name: skill for skill in stock.skills}, list(stock.bad_files)
        for place in _IN_A_FOLDER:  # A shelf each, since one is often a copy of the other, or a link to it.
            shelf = Shelf(formats.skill)
            shelf.add_folders(folder / place, within=folder)
            skills |= {name: skill for name, skill in shelf.items.items() if name not in skills}
            bad_files += shelf.bad_files
        return stock.but(skills=tuple(skills.values()), bad_files=tuple(bad_files))

    def role(self, name: str) -> Role:
        return self._find(name, self.stock.roles, "role", self._paths.roles)

    def workflow(self, name: str) -> Workflow:
        return self._find(name, self.stock.workflows, "workflow", self._paths.workflows)

    def _find(self, name: str, items: Sequence[T], noun: str, folder: Path) -> T:
        for item in items:
            if item.name == name:
                return item
        for bad in self.stock.bad_files:
            if Path(bad.path).parent == folder and Path(bad.path).name.lower().partition(".")[0] == name:
                raise UserError(f"The {noun} {name} did not load. {bad}")
        names, name = [each.name for each in items], wording.one_line(name, 80)
        raise UserError(
            f"There is no {noun} {name}.{did_you_mean(name, names)} There are: {wording.listed(names, 30)}. "
            f"Your own are files in {folder}, and /reload finds new ones."
        )

    def _read(self, before: Stock, commands: Collection[str]) -> Stock:
        skills = Shelf(formats.skill, before.skills)
        templates = Shelf(partial(formats.template, taken=commands), before.templates)
        roles = Shelf(formats.role, before.roles)
        skills.add_folders(self._paths.skills)
        templates.add_files(self._paths.templates)
        roles.add_files(self._paths.roles)
        roles.add_built_in(RESOURCES / "roles")
        # With none from before: an old version must not run in the place of a broken one.
        workflows = Shelf(workflow_files.workflow)
        workflows.add_files(self._paths.workflows, workflow_files.SUFFIXES)
        workflows.add_built_in(RESOURCES / "workflows")
        return Stock(
            folder=str(self._paths.config),
            skills=tuple(skills.items.values()),
            templates=tuple(templates.items.values()),
            roles=tuple(roles.items.values()),
            workflows=tuple(workflows.items.values()),
            bad_files=(*skills.bad_files, *templates.bad_files, *roles.bad_files, *workflows.bad_files),
        )

"""Loads skills, templates, roles and workflows from their folders. A bad file is noted, and the rest load."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Final, Generic, TypeVar

from longwatch.core import wording
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.library import BadFile, Item, Role, Stock, Workflow
from longwatch.core.limits import ITEM_BYTES, ITEMS_IN_A_FOLDER
from longwatch.library import file_formats
from longwatch.system.paths import RESOURCES, Paths, real_path
from longwatch.system.text_file import TextFile

T = TypeVar("T", bound=Item)

_SKILL_FILE: Final = "SKILL.md"
_SKILL_PLACES: Final = (".agents/skills", ".claude/skills")


class ItemLoader(Generic[T]):
    """Loads the files of one kind of item, and collects those that are bad."""

    def __init__(self, make: Callable[[Path, str], T], before: Iterable[T] = ()) -> None:
        """An item in `before` stays in use if its file has broken since."""
        self.items: dict[str, T] = {}
        self.bad_files: list[BadFile] = []
        self._make = make
        self._before = {item.path: item for item in before if not item.built_in}

    def add_files(self, folder: Path, suffixes: tuple[str, ...] = (".md",)) -> None:
        for path in self._list_or_keep_previous(folder):
            if path.suffix.lower() in suffixes:
                self._load_or_note_bad_file(path)
            elif path.suffix.lower() == ".txt" and path.stem.lower().endswith(suffixes):
                self._add_bad_file(path, f"Its name should end in {suffixes[0]}, with no .txt after it.")

    def add_built_in(self, folder: Path) -> None:
        """Add the built-in items that the user has no file for. A broken file counts: it may allow less."""
        theirs = {*self.items, *(Path(bad.path).name.partition(".")[0].lower() for bad in self.bad_files)}
        for path in sorted(folder.iterdir()):
            if path.stem not in theirs:
                self.items[path.stem] = self._make(path, _read_text(path)).but(built_in=True)

    def add_folders(self, folder: Path, within: Path | None = None) -> None:
        """Load each skill folder inside `folder`. With `within`, no link may lead out of that folder."""
        for entry in self._list_or_keep_previous(folder, within):
            try:
                self._load_or_note_bad_file(_skill_file(entry, within), within)
            except UserError as error:
                self._add_bad_file(entry, str(error))
            except NotADirectoryError:
                if entry.suffix.lower() == ".md":
                    advice = f"A skill is a folder. Move this to a {_SKILL_FILE} in one of its own."
                    self._add_bad_file(entry, advice)
            except OSError as error:
                self._add_bad_file(entry, f"It cannot be read: {error.strerror}.")

    def _list_or_keep_previous(self, folder: Path, within: Path | None = None) -> Iterator[Path]:
        """Yield a folder's entries. If it cannot be read, note that and keep the earlier items."""
        try:
            entries = sorted(each for each in folder.iterdir() if _may_be_item(each.name))
            _check_inside(folder, within)
        except FileNotFoundError:
            return
        except (OSError, UserError) as error:
            cause = f"It cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
            self.bad_files.append(BadFile(path=str(folder), cause=cause, kept=bool(self._before)))
            self.items |= {item.name: item for item in self._before.values()}
            return
        if len(entries) > ITEMS_IN_A_FOLDER:
            cause = f"Only the first {ITEMS_IN_A_FOLDER} of its {len(entries)} entries are read."
            self._add_bad_file(folder, cause)
        yield from entries[:ITEMS_IN_A_FOLDER]

    def _load_or_note_bad_file(self, path: Path, within: Path | None = None) -> None:
        try:
            _check_inside(path, within)
            item = self._make(path, _read_text(path))
            if other := self.items.get(item.name):
                raise UserError(f"The name {item.name} is taken by {other.path}.")
            self.items[item.name] = item
        except UserError as error:
            last = self._before.get(str(path))
            kept = last is not None and self.items.setdefault(last.name, last) is last
            self._add_bad_file(path, str(error), kept=kept)

    def _add_bad_file(self, path: Path, cause: str, *, kept: bool = False) -> None:
        self.bad_files.append(BadFile(path=_printable_path(path), cause=cause, kept=kept))


def _may_be_item(name: str) -> bool:
    return not name.startswith((".", "_", "~", "#")) and name.lower() != "readme.md"


def _skill_file(folder: Path, within: Path | None) -> Path:
    names = sorted(each.name for each in folder.iterdir() if each.name.lower() == _SKILL_FILE.lower())
    _check_inside(folder, within)
    if not names:
        raise UserError(f"It has no {_SKILL_FILE}.")
    return folder / names[0]


def _check_inside(path: Path, within: Path | None) -> None:
    if within and not real_path(path).is_relative_to(within):
        raise UserError("It is a link that leads out of the chat's folder, so it was not read.")


def _read_text(path: Path) -> str:
    if _printable_path(path) != str(path):
        raise UserError("Its name is not valid text. Rename it.")
    try:
        if not path.is_file():
            raise UserError("It is not a file, or it is a link that leads nowhere.")
        if path.stat().st_size > ITEM_BYTES:
            raise UserError(f"It is over the limit of {wording.size(ITEM_BYTES)}.")
        file = TextFile.decode(path.read_bytes())
    except OSError as error:
        raise UserError(f"It cannot be read: {error.strerror}.") from None
    if file is None:
        raise UserError("It is not text. Save it as UTF-8.")
    return file.text


def _printable_path(path: Path) -> str:
    return str(path).encode(errors="replace").decode()


class Library:
    def __init__(
        self,
        paths: Paths,
        other_commands: Callable[[], Collection[str]],
        tool_names: Callable[[], Collection[str]],
        on_change: Callable[[Stock], None],
    ) -> None:
        self.stock = Stock()
        self._other_commands = other_commands
        self._tool_names = tool_names
        self._paths = paths
        self._on_change = on_change
        self._reading = asyncio.Lock()

    async def reload(self) -> Stock:
        async with self._reading:
            self.stock = await asyncio.to_thread(self._load_all, self.stock, self._other_commands())
        self._on_change(self.stock)
        return self.stock

    def stock_for(self, folder: Path) -> Stock:
        """Return the library plus a folder's own skills, read afresh. They never replace the user's."""
        stock = self.stock
        skills, bad_files = {skill.name: skill for skill in stock.skills}, list(stock.bad_files)
        for place in _SKILL_PLACES:  # A loader each, since one is often a copy of the other, or a link to it.
            loader = ItemLoader(file_formats.parse_skill)
            loader.add_folders(folder / place, within=folder)
            skills |= {name: skill for name, skill in loader.items.items() if name not in skills}
            bad_files += loader.bad_files
        return stock.but(skills=tuple(skills.values()), bad_files=tuple(bad_files))

    def role(self, name: str) -> Role:
        return self._find_or_raise(name, self.stock.roles, "role", self._paths.roles)

    def workflow(self, name: str) -> Workflow:
        return self._find_or_raise(name, self.stock.workflows, "workflow", self._paths.workflows)

    def _find_or_raise(self, name: str, items: Sequence[T], noun: str, folder: Path) -> T:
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

    def _load_all(self, before: Stock, commands: Collection[str]) -> Stock:
        skills = ItemLoader(file_formats.parse_skill, before.skills)
        templates = ItemLoader(partial(file_formats.parse_template, taken=commands), before.templates)
        roles = ItemLoader(partial(file_formats.parse_role, tool_names=self._tool_names()), before.roles)
        skills.add_folders(self._paths.skills)
        templates.add_files(self._paths.templates)
        roles.add_files(self._paths.roles)
        roles.add_built_in(RESOURCES / "roles")
        # Keep no previous workflows: an old version must not run in the place of a broken one.
        workflows = ItemLoader(file_formats.parse_workflow)
        workflows.add_files(self._paths.workflows, file_formats.SUFFIXES)
        workflows.add_built_in(RESOURCES / "workflows")
        return Stock(
            folder=str(self._paths.config),
            skills=tuple(skills.items.values()),
            templates=tuple(templates.items.values()),
            roles=tuple(roles.items.values()),
            workflows=tuple(workflows.items.values()),
            bad_files=(*skills.bad_files, *templates.bad_files, *roles.bad_files, *workflows.bad_files),
        )

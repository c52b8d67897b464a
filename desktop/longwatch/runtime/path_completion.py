"""Suggesting the files and folders that `@` can attach."""

import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Final

from longwatch.core.mentions import path_mention
from longwatch.core.options import Option
from longwatch.system.gitignore import GitIgnore
from longwatch.system.paths import real_path
from longwatch.system.walk import entries_of

_MOST: Final = 50
_SECONDS: Final = 0.5


def path_options(folder: Path, typed: str, allowed: Callable[[Path], bool]) -> list[Option]:
    """In the folder that is typed so far. A name that is begun is also looked for below it."""
    above, _, begun = typed.removeprefix("./").rpartition("/")
    start, begun = folder / above, begun.casefold()
    if typed.startswith("/") or not start.is_relative_to(folder) or real_path(start) != start:
        return []
    if not all(allowed(each) for each in (start, *start.parents) if folder in each.parents):
        return []
    deadline, waiting, found = time.monotonic() + _SECONDS, [start], list[tuple[bool, str]]()
    rules = GitIgnore(start, folder)
    for current in waiting:
        for path, is_folder in entries_of(current, rules, allowed):
            name = PurePosixPath(path.relative_to(folder).as_posix())
            if begun in name.name.casefold() and str(name).isprintable() and '"' not in str(name):
                found.append((not name.name.casefold().startswith(begun), f"{name}{'/' * is_folder}"))
            if begun and is_folder:
                waiting.append(path)
        if len(found) >= _MOST or time.monotonic() > deadline:
            break
    return [_option(name) for _, name in sorted(found, key=lambda each: each[0])[:_MOST]]


def _option(name: str) -> Option:
    """A folder is left open, so that what is in it is offered next."""
    is_folder = name.endswith("/")
    value = path_mention(name) if is_folder else f"{path_mention(name)} "
    return Option(value=value, label=name, description="folder" if is_folder else "file")

"""Finds the paths among the arguments of a tool that is not ours, so that rules can judge them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final
from urllib.parse import unquote, urlsplit

from longwatch.system.paths import expand_home, real_path

# Keys are matched in snake_case.
_PATH_KEY: Final = re.compile(r"path|file|dir|folder|cwd|root|source|src|dest|target|output")
_DISK_KEY: Final = re.compile(r"(\A|_)(file|dir(ect(ory|ories))?|folder|cwd)(name|path)?s?(_|\Z)")
_TEXT_KEY: Final = re.compile(r"(\A|_)(content|text|body|message)s?\Z")
_LONGEST_PATH: Final = 4096


def paths_in_arguments(arguments: object, folder: Path, bases: Sequence[Path] = ()) -> tuple[Path, ...]:
    """Return where each argument that may be a path leads. This reads the disk, so call it on a thread.

    `bases` are other folders that the tool may take a relative path from.
    """
    found = (
        path
        for key, text in _strings_with_keys(arguments)
        for path in _paths_text_may_name(key, text, folder, bases)
    )
    return tuple(dict.fromkeys(map(real_path, found)))


def _strings_with_keys(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    match value:
        case str() if (
            value and len(value) <= _LONGEST_PATH and "\0" not in value and not _TEXT_KEY.search(key)
        ):
            yield key, value
        case list():
            for each in value:
                yield from _strings_with_keys(each, key)
        case dict():
            for name, each in value.items():
                yield from _strings_with_keys(name)
                yield from _strings_with_keys(each, re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", str(name)).lower())


def _paths_text_may_name(key: str, text: str, folder: Path, bases: Sequence[Path]) -> Iterator[Path]:
    is_path, is_on_disk = bool(_PATH_KEY.search(key)), bool(_DISK_KEY.search(key))
    if text.lower().startswith("file:"):
        text = unquote(urlsplit(re.sub(r"//[^/]*", "//", text, count=1)).path)
        is_path = is_on_disk = True
    if "\0" in text or ("\n" in text and not is_path):
        return
    path = expand_home(text.strip())
    if path.anchor:
        # "/v1/issues" is more likely a web API's route, unless this computer has a /v1.
        looks_like_a_file = is_path and (path.drive or path.suffix[1:2].isalpha())
        if is_on_disk or looks_like_a_file or ".." in path.parts or os.path.lexists(Path(*path.parts[:2])):
            yield path
    elif is_path or ".." in path.parts or os.path.lexists(folder / path):
        yield folder / path
        # Its parent counts too, since a file that is about to be written does not exist yet.
        known = (path, path.parent) if len(path.parts) > 1 else (path,)
        yield from (
            base / path for base in bases if is_path and any(os.path.lexists(base / each) for each in known)
        )

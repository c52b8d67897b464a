"""Matching the paths and hosts that rules name."""

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import PurePath
from typing import Final

_ADDRESS: Final = re.compile(r"(?:https?://)?(?:\[(?P<six>.*:.*)\]|(?P<name>[^:/]+))(?::(?P<port>[\d*]+))?/?")


def covers_path(pattern: str, path: PurePath, folder: PurePath) -> bool:
    """A pattern covers what lies below its matches too, and a bare name matches at any depth."""
    pattern = pattern.rstrip("/") or "/"
    steps = PurePath(re.sub(r"\*\*(?=[^/*])", "**/*", pattern)).parts
    if PurePath(pattern).is_absolute():
        return _leads(steps, path.parts)
    inside = path.is_relative_to(folder)
    parts = path.relative_to(folder).parts if inside else path.parts
    if "/" not in pattern:
        return any(fnmatchcase(part, pattern) for part in parts)
    return inside and _leads(steps, parts)


def folded(name: str, *, ignore_case: bool) -> str:
    """Return one spelling for all those that can name the same file."""
    return unicodedata.normalize("NFC", name.casefold() if ignore_case else name)


def may_mean_path(pattern: str, path: PurePath, folder: PurePath, *, ignore_case: bool) -> bool:
    """For rules that restrict: `docs/*.md` reaches any depth, and a leading `/` may stand for the folder."""
    fold = partial(folded, ignore_case=ignore_case)
    pattern, path, folder = fold(pattern), PurePath(fold(str(path))), PurePath(fold(str(folder)))
    readings = [pattern]
    if "/" in pattern.rstrip("/"):
        readings.append(re.sub(r"(?<![^/])\*(?!\*)", "**/*", pattern))
    readings += [f".{reading}" for reading in readings if reading.startswith("/")]
    return any(covers_path(reading, path, folder) for reading in readings)


def covers_host(pattern: str, host: str, port: int | None) -> bool:
    address = _ADDRESS.fullmatch(pattern.lower())
    if address is None:
        return fnmatchcase(host, pattern.lower())
    name = address["six"] or address["name"].rstrip(".")
    return fnmatchcase(host, name) and fnmatchcase(str(port), address["port"] or "*")


def _leads(steps: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether a path begins with these globs, of which `**` takes any number of its parts."""
    if not steps:
        return True
    if steps[0] == "**":
        return any(_leads(steps[1:], parts[skipped:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], steps[0]) and _leads(steps[1:], parts[1:])

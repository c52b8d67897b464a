"""Reading config.toml, and changing it without disturbing what the user wrote."""

import contextlib
import tomllib
from bisect import bisect_left
from collections.abc import Iterator, MutableMapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import JsonValue, ValidationError

from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.record import explain
from longwatch.system.config_slips import Place as Place
from longwatch.system.config_slips import UnknownKey, idle_rules, look_alike, unknown_keys
from longwatch.system.files import TextFile, write_atomically

Changes: TypeAlias = Sequence[tuple[Place, JsonValue]]


@dataclass(frozen=True)
class Loaded:
    config: Config
    warnings: tuple[str, ...] = ()
    is_blank: bool = False
    """Whether the file is empty or missing."""


def load(path: Path, added_tools: Sequence[str] | None = ()) -> Loaded:
    """While the tools that plugins add are not known, no rule is said to name none."""
    text = _read(path).text
    return replace(_parse(path, text, added_tools), is_blank=not text.strip())


def change(path: Path, changes: Changes) -> None:
    """Set each place to its value, or remove it for None. A list's length as an index appends.

    A file that cannot be read is left alone, and so is one that the changes would break.
    """
    file = _read(path)
    _parse(path, file.text)
    text = _with_newlines(file.text)
    wanted = tomllib.loads(text)
    for place, value in changes:
        _put(wanted, place, value)
    try:
        config = Config.model_validate(wanted)
    except ValidationError as error:
        raise UserError(f"That was not saved. {explain(error)}.") from None
    edited = next((edited for edited in _edits(text, changes) if _means(edited, config)), None)
    if edited is None:
        raise UserError(f"That does not fit the way {path} is laid out. Change it there by hand.")
    try:
        write_atomically(
            path, file.encode(file.with_own_newlines(edited), str(path)), private=not path.exists()
        )
    except OSError as error:
        raise UserError(f"{path} could not be saved: {error.strerror}.") from error


def _edits(text: str, changes: Changes) -> Iterator[str]:
    """Texts that may hold the changes, the tidiest first."""
    import tomlkit

    document = tomlkit.parse(text)
    additions: dict[str, Any] = {}
    for place, value in changes:
        _put(document, place, value)
        _put(additions, place, value)
    yield tomlkit.dumps(document)
    # tomlkit puts a new table right beside its dotted parent, where it swallows the keys that follow.
    yield f"{text}\n{tomlkit.dumps(additions)}"


def _means(text: str, config: Config) -> bool:
    try:
        return Config.model_validate(tomllib.loads(text)) == config
    except ValueError:
        return False


def _with_newlines(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") or not text else f"{text}\n"


def _put(container: Any, place: Place, value: JsonValue) -> None:
    import tomlkit
    from tomlkit.items import Array, InlineTable

    key, *rest = place
    present = key in container if isinstance(container, MutableMapping) else int(key) < len(container)
    inline = isinstance(container, Array | InlineTable)
    if value is None and not present:
        return
    if rest and present:
        _put(container[key], rest, value)
        if isinstance(rest[0], int) and not container[key]:
            del container[key]
        return
    for step in reversed(rest):
        value = [value] if isinstance(step, int) else {step: value}
    item: object = value
    if inline and isinstance(value, dict):
        item = table = tomlkit.inline_table()
        table.update(value)
    if value is None:
        del container[key]
    elif present or isinstance(key, str):
        container[key] = item
    else:
        container.append(item)


def _read(path: Path) -> TextFile:
    try:
        file = TextFile.decode(path.read_bytes())
    except FileNotFoundError:
        return TextFile("")
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    if file is None:
        raise UserError(f"{path} is not a text file. Save it as UTF-8.")
    return file


def _parse(path: Path, text: str, added_tools: Sequence[str] | None = None) -> Loaded:
    text = _with_newlines(text)
    table = _table(path, text)

    def at(place: Place) -> str:
        return f"{path}, line {_line_of(text, place)}"

    def about(key: UnknownKey) -> str:
        return f"{at(key.place)}: the key {'.'.join(map(str, key.place))} is unknown"

    unknown = list(unknown_keys(table))
    try:
        config = Config.model_validate(table)
    except ValidationError as error:
        fault = error.errors()[0]
        lacking = fault["loc"][:-1] if fault["type"] == "missing" else fault["loc"]
        misspelt = (f"{about(key)}.{key.hint} So" for key in unknown if key.place[:-1] == lacking)
        start = next(misspelt, None) or f"{at(fault['loc'])}:"
        raise UserError(f"{start} {explain(error)}. Fix it; the file is left as it is.") from None
    for key in unknown:
        if key.harm:
            raise UserError(f"{about(key)}, and without it {key.harm}.{key.hint}")
    warnings = [f"{about(key)} and ignored.{key.hint}" for key in unknown]
    if added_tools is not None:
        warnings += [f"{at(place)}: {words}" for place, words in idle_rules(config, added_tools)]
    return Loaded(config, tuple(warnings))


def _table(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        lines = text.removesuffix("\n").split("\n")
        cause, _, position = str(error).rstrip(")").rpartition(" (at ")
        if not position.startswith("line"):
            position = f"line {len(lines)}"
        number = int(position.removeprefix("line ").partition(",")[0])
        cause = look_alike(lines[min(number, len(lines)) - 1]) or cause
        raise UserError(f"{path}, {position}: {cause}. Fix that line; the file is left as it is.") from None


def _line_of(text: str, place: Place) -> int:
    """The line that defines a place, or as much of it as exists.

    No TOML parser keeps positions, so this looks for the shortest start of the file that has the place.
    """
    lines = text.split("\n")
    wanted = _depth(tomllib.loads(text), place)

    def is_defined_by(line: int) -> bool:
        for end in range(line, len(lines)):
            with contextlib.suppress(tomllib.TOMLDecodeError):  # A value may go on in the next line.
                return _depth(tomllib.loads("\n".join(lines[:end])), place) == wanted
        return True

    return 1 + bisect_left(range(1, len(lines)), True, key=is_defined_by)


def _depth(value: Any, place: Place) -> int:
    for depth, key in enumerate(place):
        try:
            value = value[key]
        except (LookupError, TypeError):
            return depth
    return len(place)

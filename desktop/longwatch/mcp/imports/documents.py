"""Parsing JSON, TOML or YAML, bare or in the code blocks of a README."""

import contextlib
import re
import textwrap
import tomllib
from collections.abc import Iterator
from itertools import islice
from typing import Final, NamedTuple

import yaml

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import IMPORT_SERVERS, LOOSE_IMPORT_CHARACTERS
from longwatch.core.mcp_imports import BadEntry
from longwatch.mcp.imports.layouts import COMMAND_KEYS, URL_KEYS, servers_in
from longwatch.mcp.imports.loose_json import STRICT, parse_loose_json

_KEYS: Final = "|".join((*COMMAND_KEYS, *URL_KEYS))
_LISTS: Final = r"(?i:(?:mcp|context)[_.-]?servers)"
_FENCE: Final = re.compile(r"[\s>]*+(?:(?:[-*+]|\d+[.)])\s+)?(?:`{3,}+|~{3,}+)(?P<language>[^`]*)")
_FILLER: Final = re.compile(r"(?:[\s\ufeff\u200b]+|(?:#|//)[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_JSON_START: Final = re.compile(r"""\{|\[\s*[{\]]|(?:["'\u201c\u201e\u2018].*|\w+:[ \t]*)[{\[,][ \t]*\n""")
_JSON_LINE: Final = re.compile(r'^[ \t]*[{"\u201c]', re.MULTILINE)
_TOML_LINE: Final = re.compile(r"""^[ \t]*(?:\[[\w"'. -]+\][ \t]*(?:#|$)|[\w.-]+[ \t]*=)""", re.MULTILINE)
_YAML_LINE: Final = re.compile(rf"^[ \t-]*(?:{_KEYS}|{_LISTS}|extensions|[A-Z_]+):", re.MULTILINE)
_SERVER_KEY: Final = re.compile(rf"""\b(?:{_KEYS}|{_LISTS})["'\u201d]?\s*[:=]|\[{_LISTS}\.|"servers"\s*:""")
_LIST_START: Final = re.compile(
    rf"""{_LISTS}["'\u201d]?\s*:\s*[{{\[\n]|\[{_LISTS}\.|"servers"\s*:\s*[{{\[]"""
)
_OBJECT_START: Final = re.compile(r'\{\s*"')
_CURLY_QUOTED: Final = re.compile(r"(?m)(?<=[\s\[,])[\u201c\u2018](.{0,999}?)[\u201d\u2019](?=[,\]]|\s*$)")
_YAML_SPACE: Final = re.compile(r"(?m)^[\t \u00a0]+|:\u00a0")
_STRAIGHTENED: Final = str.maketrans("\u201c\u201d\u2018\u2019\u00a0", "\"\"'' ")


class _Yaml(yaml.BaseLoader):
    """Loads every value but null as text, so `0123` and `no` reach a server as they were written."""


_Yaml.add_implicit_resolver("null", re.compile(r"(null|~|)$"), ["n", "~", ""])
_Yaml.add_constructor("null", lambda loader, node: None)


class _Part(NamedTuple):
    line: int
    """How many lines come before it."""
    text: str
    is_code: bool


def documents_in(text: str) -> tuple[list[object], list[BadEntry]]:
    """Return the parsed documents, and the parts of a README that look like configs and cannot be parsed."""
    text = text.removeprefix("\ufeff")
    with contextlib.suppress(ValueError, RecursionError):
        return [STRICT.decode(text)], []
    if len(text) > LOOSE_IMPORT_CHARACTERS:
        limit = wording.size(LOOSE_IMPORT_CHARACTERS)
        raise UserError(f"Over the limit of {limit}, only strict JSON is read. Give just its servers.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    parts = [part for part in _split_at_fences(text) if _SERVER_KEY.search(part.text)]
    if any(part.is_code for part in parts):
        return (whole, []) if (whole := _config_with_fences(text)) else _parse_readme(parts)
    try:
        return _parse_any(text), []
    except UserError:
        documents, bad = ([], []) if _starts_as_json(text) else _parse_readme(parts)
        if not any(each.name for document in documents for each in servers_in(document, fragment=True)):
            raise
        return documents, bad


def lists_servers(text: str) -> bool:
    return bool(_LIST_START.search(text))


def _split_at_fences(text: str) -> Iterator[_Part]:
    """Split text at its code fences. A fence that names a language always opens a block, even if nested."""
    lines = text.split("\n")
    fences = {number: found for number, line in enumerate(lines) if (found := _FENCE.fullmatch(line))}
    start, is_code = 0, len(fences) == 1 and not "".join(lines[min(fences) + 1 :]).strip()  # No opening.
    for end in (*fences, len(lines)):
        unquoted = (re.sub(r"^\s*(?:> ?)*>", "", line) for line in lines[start:end])
        yield _Part(start, textwrap.dedent("\n".join(unquoted)), is_code)
        start, is_code = end + 1, not is_code or (end in fences and bool(fences[end]["language"].strip()))


def _config_with_fences(text: str) -> list[object]:
    """Parse the whole text as TOML or YAML, which may have code blocks in a long string such as a prompt."""
    with contextlib.suppress(UserError):
        documents = [_parse_toml(text)] if _TOML_LINE.search(text) else _parse_yaml(text)
        if any(servers_in(document, fragment=False) for document in documents):
            return documents
    return []


def _parse_readme(parts: list[_Part]) -> tuple[list[object], list[BadEntry]]:
    if len(parts) > IMPORT_SERVERS:
        raise UserError(f"It has {len(parts):,} configs, and the limit is {IMPORT_SERVERS} at a time.")
    documents, bad = [], []
    for line, text, is_code in parts:
        try:
            found, unread = (_parse_any("\n" * line + text), text) if is_code else _objects_in_prose(text)
            documents += found
            if not (is_code and found) and lists_servers(unread):
                raise UserError("It lists servers in a form that cannot be read. Import that config alone.")
        except UserError as error:
            name = f"The block at line {line}" if is_code else f"The text from line {line + 1}"
            bad.append(BadEntry(name=name, reason=str(error)))
    return documents, bad


def _objects_in_prose(text: str) -> tuple[list[object], str]:
    """Return the JSON objects in indented blocks, HTML or sentences, and the text around them."""
    objects, around, end = [], "", 0
    for start in islice(_OBJECT_START.finditer(text), 10 * IMPORT_SERVERS):
        if start.start() >= end:
            with contextlib.suppress(ValueError, RecursionError):
                found, after = STRICT.raw_decode(text, start.start())
                objects.append(found)
                around, end = around + text[end : start.start()], after
    return objects, around + text[end:]


def _starts_as_json(text: str) -> bool:
    filler = _FILLER.match(text)
    return bool(_JSON_START.match(text, filler.end() if filler else 0))


def _parse_any(text: str) -> list[object]:
    if _starts_as_json(text):
        return parse_loose_json(text)
    if _TOML_LINE.search(text):
        return [_parse_toml(text)]
    if _YAML_LINE.search(text):
        return _parse_yaml(text)
    if start := _JSON_LINE.search(text):
        return parse_loose_json("\n" * text.count("\n", 0, start.start()) + text[start.start() :])
    return []


def _parse_toml(text: str) -> object:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        if (straight := text.translate(_STRAIGHTENED)) != text:
            return _parse_toml(straight)
        raise UserError(f"That is not TOML: {error}.") from None


def _parse_yaml(text: str) -> list[object]:
    # Curly quotes and no-break spaces would be read as part of a value, with no complaint.
    text = _CURLY_QUOTED.sub(r"'\1'", text)
    text = _YAML_SPACE.sub(lambda space: space[0].replace("\u00a0", " ").expandtabs(4), text)
    try:
        return list(yaml.load_all(text, _Yaml))
    except yaml.MarkedYAMLError as error:  # Its own message quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"Line {line} is not YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        raise UserError("That is not YAML: it holds control characters, or is nested too deeply.") from None

"""Masks secret values in text, also where a program has escaped, encoded, coloured, wrapped or cut them."""

import base64
import html
import json
import re
from collections.abc import Iterable
from functools import cache
from os.path import commonprefix
from typing import Final
from urllib.parse import quote, quote_plus

from longwatch.bundled.masking import HIDDEN
from longwatch.bundled.secrets_guard.value_parser import Secret

_COLOUR: Final = r"\x1b\[[0-?]*[ -/]*[@-~]"
# Colours, wrapped lines, and the NULs of UTF-16.
_BETWEEN_CHARACTERS: Final = rf"(?:{_COLOUR}|[\r\n\0])*+"
_AFTER_NAME: Final = (
    r"""[sS]?(?:["',]*\s+"?value)?"""  # As in a Kubernetes list of names and values.
    rf"""(?:(?:[ \t"'\\=:]|{_COLOUR}){{1,8}}|:[\s"'|>+\[-]{{1,40}})"""
    r"(?:\n-.*\n\+)?"  # The old value in `git diff --word-diff=porcelain`.
)
_SHORTEST_PART: Final = 6
_RANDOM_PART: Final = re.compile(r"(?=.{8})(?:(?=.*\d).*[A-Za-z]|(?:.*?[a-z][A-Z]){3})")
# What Longwatch's tools write where they cut a line or an output.
_CUT_AFTER: Final = re.compile(r"…|\n\[(the line goes on|.{1,12} of output was not kept)")
_CUT_BEFORE: Final = re.compile(r"(\[from column \d+\] |was not kept\]\n)\Z")


def mask_secrets(secrets: Iterable[Secret], text: str) -> str:
    """Mask the secrets, the longest first, so that none is left half shown."""
    secrets = set(secrets)
    joined = re.sub(_COLOUR, "", text).replace("\r", "").replace("\n", "").replace("\0", "")
    present = {(form, name) for each in secrets for form, name in _escaped_forms(each) if form in joined}
    for form, name in sorted(present, key=lambda each: (-len(each[0]), each)):
        if name:
            pattern = rf"({re.escape(name)}{_AFTER_NAME}){re.escape(form)}(?![A-Za-z0-9])"
            text = re.sub(pattern, rf"\1{HIDDEN}", text)
        else:
            pattern = _BETWEEN_CHARACTERS.join(map(re.escape, form))
            text = re.sub(pattern, lambda found: HIDDEN + "\n" * found[0].count("\n"), text)
    for value in sorted(each.value for each in secrets if not each.name):
        text = _mask_partial_value(value, text)
    return text


def literal_forms(secrets: Iterable[Secret]) -> list[str]:
    """List the texts to mask where only whole texts are replaced, as in live output.

    The starts of a value are among them, since a command may have printed only that much so far.
    """
    found: set[str] = set()
    for secret in secrets:
        found.update(secret.written if name else form for form, name in _escaped_forms(secret))
        starts = (secret.value[:end] for end in range(8, min(len(secret.value), 200), 4) if not secret.name)
        found.update(filter(_RANDOM_PART.match, starts))
    return list(found)


@cache
def _escaped_forms(secret: Secret) -> set[tuple[str, str]]:
    """Return the ways that programs write a value, each with the name that it must follow, if any."""
    value, raw = secret.value, secret.value.encode(errors="replace")
    in_json, doubled = json.dumps(value)[1:-1], value.replace("\\", "\\\\")
    escaped = {
        *(value, doubled, doubled.replace("'", "\\'"), doubled.replace('"', '\\"'), repr(raw)[2:-1]),
        *(in_json, in_json.replace("/", "\\/"), json.dumps(in_json)[1:-1], html.escape(value)),
        re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", doubled.replace('"', '\\"')),  # Go's JSON.
        *(value.replace("'", each) for each in ("'\\''", "'\"'\"'")),
        *(re.sub(each, r"\\\g<0>", value) for each in (r'["$`\\]', r"[^\w@%+=:./#~-]")),
        *(quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw)),
    }
    # Inside a longer text, base64 has three alignments. The characters at each end depend on the neighbours.
    encoded = {base64.b64encode(raw).decode()} | {
        base64.b64encode(bytes(shift) + raw).decode()[(shift * 4 + 2) // 3 : (shift + len(raw)) * 4 // 3]
        for shift in range(3)
    }
    anywhere = {(each, "") for each in encoded if len(each.rstrip("=")) >= _SHORTEST_PART}
    return anywhere | {(each, secret.name) for each in escaped}


def _mask_partial_value(value: str, text: str) -> str:
    """Mask a value's start or end that stands alone, if it looks random or a tool's limit cut it."""
    spans = []
    for start in _find_all(value[:_SHORTEST_PART], text):
        part = commonprefix([value, text[start : start + len(value)]])  # noqa: RUF071 - no paths
        end = start + len(part)
        if _CUT_AFTER.match(text, end) or (_RANDOM_PART.match(part) and not text[end : end + 1].isalnum()):
            spans.append((start, end))
    for end in (each + _SHORTEST_PART for each in _find_all(value[-_SHORTEST_PART:], text)):
        part = commonprefix([value[::-1], text[max(end - len(value), 0) : end][::-1]])[::-1]  # noqa: RUF071
        before = text[max((start := end - len(part)) - 30, 0) : start]
        if _CUT_BEFORE.search(before) or (_RANDOM_PART.match(part) and not before[-1:].isalnum()):
            spans.append((start, end))
    pieces, done = [], 0
    for start, end in sorted(spans):
        pieces += [text[done:start], HIDDEN] if start >= done else []
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _find_all(part: str, text: str) -> Iterable[int]:
    position = -1
    while (position := text.find(part, position + 1)) >= 0:
        yield position

"""JSON as people write and copy it. Valid JSON is read as it stands, and only other text is repaired.

Beyond comments, bare keys and stray commas, that means curly quotes, `...`, Windows paths with single
backslashes and missing outer braces, which JSON5 refuses. Numbers stay text, so `1.10` keeps its zero.
"""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

from longwatch.core.errors import UserError

_TOKEN: Final = re.compile(
    r"""
      (?P<blank> [\s,\u200b-\u200f\u2060\ufeff]+ | (?://|\#)[^\n]* | /\*.*?\*/ | \.{3,} | \u2026 )
    | (?P<mark> [{}\[\]:] )
    | (?P<text> "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+'
              | [\u201c-\u201e](?:[^"\u201c\u201d\\\n]|\\.)*+["\u201c\u201d]
              | [\u2018\u2019][^\u2018\u2019\n]*[\u2018\u2019] )
    | (?P<word> [\w$+.-]+ )
    | (?P<end> \Z )
    | (?P<other> . )
    """,
    re.VERBOSE | re.DOTALL,
)
_NUMBER: Final = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")
_WORDS: Final = {"true": True, "false": False, "null": None, "none": None}
_WHOLE_DRIVE_PATH: Final = re.compile(
    r"(?:[^\\]*[ =])?[A-Za-z]:(?:\\[bfnrt](?:[\w .;()/-]|(?<=[ ;][A-Z]):)++)+"
)
_DEEPEST: Final = 64


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class JsonTable(dict[str, object]):
    """An object that also remembers the values which a repeated key replaced."""

    def __init__(self, pairs: Iterable[tuple[str, object]] = ()) -> None:
        self.pairs = list(pairs)
        super().__init__(self.pairs)


STRICT: Final = json.JSONDecoder(
    object_pairs_hook=JsonTable, parse_int=str, parse_float=str, parse_constant=str
)


def parse_loose_json(text: str) -> list[object]:
    with contextlib.suppress(ValueError, RecursionError):
        return [STRICT.decode(text)]
    return list(_Parser(text).values())


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        found = (each for each in _TOKEN.finditer(text) if each.lastgroup != "blank")
        self._tokens = (
            _Token(each[0] if each.lastgroup == "mark" else str(each.lastgroup), each[0], each.start())
            for each in found
        )
        self._next = next(self._tokens)

    def values(self) -> Iterator[object]:
        last_brace = self._text.rfind("}")
        prose_follows = last_brace >= 0 and not re.search(r'\{|":', self._text[last_brace:])
        while self._next.kind != "end" and not (prose_follows and self._next.start > last_brace):
            if self._next.kind in ("{", "["):
                yield self._parse_value(0)
            elif self._next.kind == "}":  # A fragment was copied with the end of what held it.
                self._next_token()
            else:
                yield self._parse_members(0)

    def _parse_value(self, depth: int) -> object:
        token = self._next_token()
        if depth > _DEEPEST:
            raise self._syntax_error(token, "this is nested too deeply")
        match token.kind:
            case "{":
                table = self._parse_members(depth)
                self._expect_closing(token, "}")
                return table
            case "[":
                items = []
                while self._next.kind not in ("]", "}", ":", "end"):
                    items.append(self._parse_value(depth + 1))
                self._expect_closing(token, "]")
                return items
            case "text":
                return _unescaped(token.text[1:-1])
            case "word" if token.text.lower() in _WORDS:
                return _WORDS[token.text.lower()]
            case "word" if _NUMBER.fullmatch(token.text):
                return token.text
        raise self._syntax_error(token, "a value is missing, or lacks one of its quotes")

    def _parse_members(self, depth: int) -> JsonTable:
        table = JsonTable()
        while self._next.kind not in ("}", "end"):
            key = self._next_token()
            if key.kind not in ("text", "word") or self._next_token().kind != ":":
                raise self._syntax_error(key, "a name in quotes and a colon should come here")
            name = _unescaped(key.text[1:-1]) if key.kind == "text" else key.text
            table[name] = value = self._parse_value(depth + 1)
            table.pairs.append((name, value))
        return table

    def _expect_closing(self, opening: _Token, mark: str) -> None:
        if self._next_token().kind != mark:
            raise self._syntax_error(opening, f"the {opening.text} here is never closed")

    def _next_token(self) -> _Token:
        token, self._next = self._next, next(self._tokens, self._next)
        return token

    def _syntax_error(self, token: _Token, cause: str) -> UserError:
        """Make an error for a token's line. The token is not quoted, since it may be a secret."""
        line = self._text.count("\n", 0, token.start) + 1
        return UserError(f"Line {line} is not JSON: {cause}.")


def _unescaped(body: str) -> str:
    if "\\" not in body:
        return body
    # `C:\temp\new` has only valid escapes, but in text that needs repair it is a path.
    if not _WHOLE_DRIVE_PATH.fullmatch(body):
        quoted = re.sub(r'\\.|"', lambda found: {"\\'": "'", '"': '\\"'}.get(found[0], found[0]), body)
        with contextlib.suppress(ValueError):
            return str(json.loads(f'"{quoted}"', strict=False))
    return re.sub(r'(?<!^)\\([\\"])', r"\1", body)

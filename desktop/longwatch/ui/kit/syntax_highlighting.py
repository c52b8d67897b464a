"""Syntax highlighting of code, one slice at a time, and the styled spans that it produces."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Final, NamedTuple

_CLOSERS: Final[Mapping[str, str]] = {'"""': '"""', "'''": "'''", "/*": "*/", "<!--": "-->", "`": "`"}
_OPENER: Final = re.compile(r'''"""|\'\'\'|(?<![\w*.])/\*|<!--|`(?!.*`)|"[^"\n]*"|'[^'\n]*'|`[^`\n]*`''')
_COLOURS: Final = (
    ("Token.Comment.Preproc", "keyword"),
    ("Token.Comment", "comment"),
    ("Token.Keyword.Constant", "constant"),
    ("Token.Keyword.Type", "type"),
    ("Token.Keyword", "keyword"),
    ("Token.Operator.Word", "keyword"),
    ("Token.Literal.String", "string"),
    ("Token.Literal.Number", "constant"),
    ("Token.Name.Constant", "constant"),
    ("Token.Name.Function", "function"),
    ("Token.Name.Decorator", "function"),
    ("Token.Name.Tag", "function"),
    ("Token.Name.Class", "type"),
    ("Token.Name.Builtin", "type"),
    ("Token.Name.Attribute", "type"),
    ("Token.Name.Variable", "type"),
    ("Token.Generic.Inserted", "string"),
    ("Token.Generic.Deleted", "removed"),
    ("Token.Generic.Heading", "function"),
    ("Token.Generic.Subheading", "function"),
    ("Token.Generic.Prompt", "comment"),
)


class StyledSpan(NamedTuple):
    """A piece of text with named styles, before any font or colour is chosen."""

    text: str
    looks: frozenset[str] = frozenset()
    """`strong`, `em`, `s` and `code`, or a colour's name in syntax.toml."""
    link: str = ""


def text_of(spans: Iterable[StyledSpan]) -> str:
    return "".join(span.text for span in spans)


if TYPE_CHECKING:
    from pygments.lexer import Lexer


def unclosed_opener(code: str) -> str:
    """The opener of a string or comment that seems to run on past the end.

    Pygments cannot save its state between slices, so the next one is read with this in front. A wrong
    guess does little harm, since only the language's own lexer decides what the opener means.
    """
    place = 0
    while found := _OPENER.search(code, place):
        place = found.end()
        if closer := _CLOSERS.get(found[0]):
            if (end := code.find(closer, place)) < 0:
                return found[0] + "\n"
            place = end + len(closer)
    return ""


def highlight(code: str, language: str, lead: str = "") -> list[StyledSpan]:
    """Split `code` into coloured spans, which add up to exactly `code`."""
    lexer = _find_lexer(language.lower()) if language else None
    if lexer is None:
        return [StyledSpan(code)]
    closer = _CLOSERS.get(unclosed_opener(lead + code).strip(), "")
    spans: list[StyledSpan] = []
    place = -len(lead)
    for _, token, text in lexer.get_tokens_unprocessed(f"{lead}{code}\n{closer}\n"):
        if piece := code[max(place, 0) : max(place + len(text), 0)]:
            looks = _token_colours(token)
            if spans and (spans[-1].looks == looks or piece.isspace()):
                spans[-1] = StyledSpan(spans[-1].text + piece, spans[-1].looks)
            else:
                spans.append(StyledSpan(piece, looks))
        place += len(text)
    if place < len(code):
        spans.append(StyledSpan(code[max(place, 0) :]))
    return spans


@lru_cache(maxsize=64)
def _find_lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


@lru_cache(maxsize=512)
def _token_colours(token: object) -> frozenset[str]:
    return frozenset([colour for prefix, colour in _COLOURS if str(token).startswith(prefix)][:1])

"""Fills a prompt template's `$1` and `$ARGUMENTS` with what was typed after its command."""

import re
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.library import Template

# `$10` and `$1.50` are prices.
_PLACE: Final = re.compile(r"(?P<escape>\\)?\$(?P<which>ARGUMENTS\b|[1-9](?!\d|[.,]\d))")
# Not shell quoting: arguments are prose, full of apostrophes.
_WORD: Final = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_HINTED: Final = re.compile(r"\[[^\]]*\]|<[^>]*>|\S+")
_AWK: Final = re.compile(
    r"""
      \b[gmn]?awk (?: \s+ (?: -[Fv]\s* (?:'[^']*'|[^\s'])+ | -[\w-]+ ) )*+ \s+ (?P<quoted> '[^']*' )
    | ```awk\n .*? ```
    | \{\s*printf?\b [^{}]* \}
    """,
    re.VERBOSE | re.DOTALL,
)
_AWK_LITERAL: Final = re.compile(r""""[^"\n]*"|(?<=['~(!&|])\s*/[^/\n]*/""")
# Other code in which `$1` has a value of its own. In `gh issue view $1` it has none.
_CODE: Final = re.compile(
    r"""
      \bperl (?:\s+-\S+)+ \s+ '[^'(]*\([^']*'                            # A pattern's group.
    | \b(?:ba|z|da)?sh \s+-\w*c\s+ '[^']*' [ ]+ (?:_|--|(?:ba)?sh|\{\})(?!\w)  # A script with arguments.
    | (?: \w\(\) | \bfunction[ ]+[\w-]+ ) \s* \{ (?: [^{}] | \{[^{}]*\} )* \}    # A function.
    | ```\w*\n\#! .*? ```                                                # A whole script.
    """,
    re.VERBOSE | re.DOTALL,
)


def find_placeholders(text: str) -> list[re.Match[str]]:
    """Return the places that take arguments, without each `$1` that belongs to shell or awk code."""
    # awk itself gives `$1` no meaning in a string or a pattern.
    code = {at for found in _CODE.finditer(text) for at in range(*found.span())}
    for found in _AWK.finditer(text):
        start = max(found.start(), found.start("quoted"))
        program = _AWK_LITERAL.sub(lambda literal: " " * len(literal[0]), text[start : found.end()])
        code |= {at for at, sign in enumerate(program, start) if sign == "$"}
    return [
        place
        for place in _PLACE.finditer(text)
        if not place["escape"] and (place["which"] == "ARGUMENTS" or place.start() not in code)
    ]


def fill_template(template: Template, typed: str) -> str:
    """Put the typed arguments into a template. Those that no placeholder takes go at the end."""
    takes = {place.start(): place["which"] for place in find_placeholders(template.text)}
    places = set(takes.values())
    last = max((int(place) for place in places if place.isdigit()), default=0)
    words = list(_WORD.finditer(typed))
    hint = "" if template.argument_is_inferred else template.argument
    hinted = _HINTED.findall(hint)[:last]
    if len(words) < sum(not word.startswith("[") for word in hinted):
        raise UserError(f"An argument is missing: /{template.name} {template.argument}")
    values = {str(number): "".join(word.groups("")) for number, word in enumerate(words, 1)}
    values["ARGUMENTS"] = typed
    # A `$N` with no argument is left as text, since it may be a price or a variable. It is emptied
    # only if the argument hint lists it, or if there is no hint and the user typed some arguments.
    optional = len(hinted) if hint or not words else last
    values = dict.fromkeys(map(str, range(1, optional + 1)), "") | values
    text = _PLACE.sub(
        lambda place: place[0][1:] if place["escape"] else values.get(takes.get(place.start(), ""), place[0]),
        template.text,
    )
    rest = typed[words[last].start() :] if len(words) > last and "ARGUMENTS" not in places else ""
    return f"{text}\n\n{rest}".strip()

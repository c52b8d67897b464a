"""Filling a template's places with what was typed after its command."""

import re
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.library import Template

# `$10` and `$1.50` are prices.
_PLACE: Final = re.compile(r"(?P<escape>\\)?\$(?P<which>ARGUMENTS\b|[1-9](?!\d|[.,]\d))")
# Not shell quoting: arguments are prose, full of apostrophes.
_WORD: Final = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_HINTED: Final = re.compile(r"\[[^\]]*\]|<[^>]*>|\S+")


def filled(template: Template, typed: str) -> str:
    """What no place takes goes at the end, so that nothing typed is lost."""
    places = {place["which"] for place in _PLACE.finditer(template.text) if not place["escape"]}
    last = max((int(place) for place in places if place.isdigit()), default=0)
    words = list(_WORD.finditer(typed))
    hint = "" if template.argument_is_inferred else template.argument
    hinted = _HINTED.findall(hint)[:last]
    if len(words) < sum(not word.startswith("[") for word in hinted):
        raise UserError(f"An argument is missing: /{template.name} {template.argument}")
    values = {str(number): "".join(word.groups("")) for number, word in enumerate(words, 1)}
    values["ARGUMENTS"] = typed
    # A `$N` with no argument is left as text, since it may be code such as awk '{print $1}'. It is emptied
    # only if the argument hint lists it, or if there is no hint and the user typed some arguments.
    optional = len(hinted) if hint or not words else last
    values = dict.fromkeys(map(str, range(1, optional + 1)), "") | values
    text = _PLACE.sub(
        lambda place: place[0][1:] if place["escape"] else values.get(place["which"], place[0]), template.text
    )
    rest = typed[words[last].start() :] if len(words) > last and "ARGUMENTS" not in places else ""
    return f"{text}\n\n{rest}".strip()

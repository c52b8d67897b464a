"""Shows the characters that draw nothing, move the cursor or reorder others."""

import re
import unicodedata
from typing import Final

# A blank between a backslash and the end of its line would make two commands look like one.
_NOT_PLAIN: Final = re.compile(r"[^\t\n -~]|(?<=\\)[ \t](?=[ \t]*$)", re.MULTILINE)
_NOT_PROSE: Final = re.compile(
    "(?P<writing>"
    "[\xa0\u2000-\u200a\u202f\u3000]"  # Spaces of other widths.
    "|(?<![\x00-\x7f])[\u200c\u200d\ufe0e\ufe0f]"  # Joiners and selectors, in emoji and in many scripts.
    "|\ufe0f\u20e3|\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f"  # A keycap, and a region's flag.
    ")|[^\t\n -~]"
)
# Letters and marks by category, yet they draw nothing.
_BLANK: Final = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def reveal_invisible(text: str) -> str:
    """Replace each character that is invisible or reorders others by its code point, as ⟨U+202E⟩."""
    return _NOT_PLAIN.sub(_code_point_if_hidden, text)


def reveal_newlines(name: str) -> str:
    """Replace each newline in a file's name by its code point, so it cannot pass for the name's end."""
    return re.sub("\n", _code_point_if_hidden, name)


def reveal_in_prose(text: str) -> str:
    """Like `reveal_invisible`, but keep CR LF and the invisible characters that ordinary writing needs."""
    text = text.replace("\r\n", "\n")
    return _NOT_PROSE.sub(lambda found: found["writing"] or _code_point_if_hidden(found), text)


def _code_point_if_hidden(found: re.Match[str]) -> str:
    hidden = unicodedata.category(found[0])[0] in "CZ" or _BLANK.match(found[0])
    return f"⟨U+{ord(found[0]):04X}⟩" if hidden else found[0]


def escape_unprintable(text: str) -> str:
    """Escape each character that would not show, or would reorder the others."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)

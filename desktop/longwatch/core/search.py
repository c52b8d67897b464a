"""Text search: what counts as a word, where a query matches, and snippets. Case and accents never count."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Final

from longwatch.core.events import Event
from longwatch.core.messages import Reply, Sender, UserMessage
from longwatch.core.record import Record

# Each branch starts with a character of its own, so the engine skips quickly over plain words.
_MARKED: Final = re.compile(
    r"""
      \n [ \t>]*+ (?P<fence> `{3,}+ | ~{3,}+ ) [^`\n]*+ (?P<block> (?s:.*?) )
          (?: \n [ \t>]*+ (?P=fence) .* | \Z )
    | \n [ \t>]*+ [-=*_|:] [-=*_|: \t]{2,}+ (?= \r?\n | \Z )
    | \n [ \t>]*+ \| (?P<row> .* )
    | \n [ \t>]*+ (?: \#{1,6} [ ] | [-*+] [ ] (?: \[ [ xX] \] [ ] )? )?
    | \\ (?P<escaped> [!-/:-@\[-`{-~] )
    | ` (?<!``) (?P<ticks> `*+ ) (?P<code> .{1,500}? ) (?<!`) ` (?P=ticks) (?!`)
    | ! \[ (?P<picture> [^][\n]*+ ) \] \( (?: [^()\n] | \( [^()\n]*+ \) )* \)
    | \[ (?P<link> [^][\n]*+ ) \] \( (?: [^()\n] | \( [^()\n]*+ \) )* \)
    | \* (?P<stars> \*{0,2}+ ) (?P<starred> [^\s*] .{0,300}? ) (?<![\s\\]) \* (?P=stars) (?!\*)
    | _ (?<!\w_) (?P<bars> _{0,2}+ ) (?P<barred> [^\s_] .{0,300}? ) (?<![\s\\]) _ (?P=bars) (?!\w)
    | ~~ (?P<struck> [^\s~] .{0,300}? ) (?<!\s) ~~
    """,
    re.VERBOSE,
)
_BETWEEN_CELLS: Final = re.compile(r"(?<!\\)\|")
# Latin, Greek and Cyrillic accents, Hebrew and Arabic vowels, and the marks that pick a glyph's style.
_ACCENTS: Final = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\ufe00-\ufe0f]")
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, where no space tells where a word ends.
_UNSPACED: Final = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
)
_BEFORE: Final = 40
_AFTER: Final = 100
_PIECE: Final = 600


def strip_markdown(markdown: str) -> str:
    """Remove Markdown's marks, except in code and very long emphasis. A real parser would be too slow."""
    return _MARKED.sub(_text_without_mark, f"\n{markdown}")


def _text_without_mark(found: re.Match[str]) -> str:
    match found.lastgroup:
        case None:
            return "\n"
        case "block" | "code" | "escaped" as verbatim:
            return found[verbatim]
        case "row":
            cells = (cell.strip() for cell in _BETWEEN_CELLS.split(found["row"]))
            goes_on = found.string.startswith("\n|", found.end())
            return "\n" + _MARKED.sub(_text_without_mark, " · ".join(filter(None, cells))) + " ·" * goes_on
        case inner:
            return _MARKED.sub(_text_without_mark, found[inner])


class Snippet(Record):
    """A match and what is around it, as plain text for one line."""

    number: int
    """The number of the event that matches."""
    before: str
    match: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.match + self.after


class Found(Record):
    """A chat that matches a search."""

    id: str
    title: str
    updated_at: float
    snippets: tuple[Snippet, ...]
    """From its newest messages that match. There are none if only its title does."""


class _TranslationTable(dict[int, str]):
    """A table for `str.translate` that learns each character when it first meets it."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        spelt = self[code] = self._rule(chr(code))
        return spelt

    def source_ranges(self, text: str, spelt: str, spans: Sequence[tuple[int, int]]) -> list[range]:
        """Map spans of `spelt`, the translation of `text`, back to ranges of `text`."""
        if not spans or (text.isascii() and len(text) == len(spelt)):
            return [range(*span) for span in spans]
        ends = list(accumulate(map(len, map(self.__getitem__, map(ord, text)))))
        return [
            range(bisect_right(ends, start), max(bisect_left(ends, end) + 1, bisect_right(ends, end)))
            for start, end in spans
        ]


def _fold_character(character: str) -> str:
    if character.isspace():
        return " "
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return unicodedata.normalize("NFC", _ACCENTS.sub("", parts))


def _add_word_break(character: str) -> str:
    kind = unicodedata.category(character)
    in_word = kind[0] in "LMN"
    if character in "+#" or kind == "So" or (in_word and _UNSPACED.match(character)):
        return f" {character} "  # So C++ and C# are more than C, and an emoji can be found.
    return character if in_word else " "


_PLAIN: Final = _TranslationTable(_fold_character)
_WORDS: Final = _TranslationTable(lambda character: "".join(map(_add_word_break, _fold_character(character))))


def searchable_text(event: Event) -> str:
    match event:
        case UserMessage(author="user") | UserMessage(sender=Sender(kind="task")):
            return "\n".join([event.text, *(each.name for each in event.attachments)])
        case Reply():
            return event.text
        case _:
            return ""


def index_words(text: str) -> str:
    """Reduce text to its words, separated by single spaces, with no punctuation but `+` and `#`."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_WORDS).split())


def query_phrases(query: str) -> list[str]:
    """Split a query into phrases that must all match. Text with no space, as `foo.bar`, is one phrase."""
    return [phrase for part in query.split() if (phrase := index_words(part))]


class SnippetFinder:
    """Cuts a snippet around the whole query if that occurs, and otherwise around its first phrase."""

    def __init__(self, sought: Sequence[str]) -> None:
        self._whole, self._first = (
            re.compile(" " + " +".join(map(re.escape, phrase.split())))
            for phrase in (" ".join(sought), sought[0])
        )
        self._overlap = 2 * len(" ".join(sought))

    def snippet(self, number: int, text: str, *, is_markdown: bool = False) -> Snippet:
        """Cut a snippet. Markdown keeps its marks only if the match is in hidden text, such as a URL."""
        if is_markdown and (as_read := self.snippet(number, strip_markdown(text))).match:
            return as_read
        if "  " in text or not text.isprintable():
            text = " ".join(text.split())
        text = " " + unicodedata.normalize("NFC", text.strip())
        at = self._find_match(text, _PIECE) or self._find_match(text, len(text)) or range(1, 1)
        before, after = text[1 : at.start], text[at.stop :]
        return Snippet(
            number=number,
            before=before if len(before) <= _BEFORE else "…" + before[-_BEFORE:],
            match=text[at.start : at.stop],
            after=after if len(after) <= _AFTER else after[:_AFTER] + "…",
        )

    def _find_match(self, text: str, step: int) -> range | None:
        """Find the match, in pieces: one dash or accent makes translating a text ten times slower."""
        place = None
        for start in range(0, len(text), step):
            piece = text[start : start + step + self._overlap]
            spelt = piece.translate(_WORDS)
            whole = self._whole.search(spelt)
            if found := whole or (not place and self._first.search(spelt)):
                [at] = _WORDS.source_ranges(piece, spelt, [(found.start() + 1, found.end())])
                place = range(start + at.start, start + at.stop)
            if whole:
                break
        return place


def occurrences(sought: str, text: str) -> list[range]:
    """Find each occurrence of `sought` in a text, also within a word."""
    needle, spelt = sought.translate(_PLAIN), text.translate(_PLAIN)
    if not needle or needle not in spelt:
        return []
    return _PLAIN.source_ranges(text, spelt, [each.span() for each in re.finditer(re.escape(needle), spelt)])

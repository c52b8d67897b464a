"""Reading a shell command well enough to match rules against it.

A rule that allows needs certainty, so `plain_commands` gives up on anything but words and separators.
A rule that denies or asks needs reach, so `possible_commands` errs towards finding too much.
"""

import re
from collections.abc import Iterator
from typing import Final, Self

# As in git's `@{u}`. With no comma and no `..` between them, a shell leaves braces alone.
_REVISION: Final = r"(?<=[@^])\{([\w-]+(?:\.\w+)*)\}"
_PIECE: Final = re.compile(
    rf"""
      (?P<blank> [ \t]+ | (?<=[ \t]) (?: 2>&1 | [12]?>[ ]?/dev/null ) (?=[ \t\n;|]|&&|\Z) )
    | (?P<separator> && | \|\| | [;|\n] )
    | (?P<word> (?: '[^']*' | "[^"$`\\!]*" | [^\s'"$`\\;&|<>(){{}}\#!] | {_REVISION} )+ )
    """,
    re.VERBOSE,
)
_QUOTED: Final = re.compile(r"'[^']*'" r'|"[^"]*"')
_CHANGES_SHELL: Final = re.compile(
    r"cd|pushd|popd|export|declare|typeset|unset|set|shopt|alias|hash|umask|trap|source|\.|eval|builtin|command"
)
_BREAK: Final = re.compile(r"[;&|\n(){}`]")
# No letter comes twice, which tells most long options with one dash, such as `-delete`, from a group.
_SHORT_OPTIONS: Final = re.compile(r"-(?:([A-Za-z])(?!.*\1)){1,6}")
_SHORT_FORMS: Final = {"--force": "-f", "--recursive": "-r"}


class Word(str):
    """A word as the program gets it, which remembers what the shell would still expand in it."""

    unquoted: str
    """The word with a NUL in place of each character that was quoted."""

    @classmethod
    def parse(cls, written: str) -> Self:
        word = cls(_QUOTED.sub(lambda quoted: quoted[0][1:-1], written))
        word.unquoted = _QUOTED.sub(lambda quoted: "\0" * (len(quoted[0]) - 2), written)
        return word

    @property
    def expands(self) -> bool:
        """Whether the shell would expand a wildcard or a `~` in the word."""
        return bool(re.search(r"[*?\[]|(^|[=:])~", self.unquoted))

    @property
    def is_assignment(self) -> bool:
        return bool(re.match(r"\w+\+?=", self.unquoted))

    def is_equivalent(self, other: Self) -> bool:
        """Whether the shell treats both words alike: `'a'` and `a`, but not `'*'` and `*`."""
        is_literal = not (self.expands or other.expands) and self.is_assignment == other.is_assignment
        return self == other and (is_literal or self.unquoted == other.unquoted)


def plain_commands(line: str) -> list[list[Word]] | None:
    """Split a line into commands of words. Give None if it substitutes, redirects, groups or escapes."""
    commands: list[list[Word]] = [[]]
    position = 0
    while position < len(line):
        piece = _PIECE.match(line, position)
        if piece is None:
            return None
        if piece["separator"]:
            commands.append([])
        elif piece["word"]:
            commands[-1].append(Word.parse(piece["word"]))
        position = piece.end()
    return [words for words in commands if words] or None


def are_independent(line: str) -> bool:
    """Whether each command of a plain line does what it would alone, with no pipe and no `cd` before it."""
    earlier = (plain_commands(line) or [])[:-1]
    return not (
        any(piece["separator"] == "|" for piece in _PIECE.finditer(line))
        or any(words[0].is_assignment or _CHANGES_SHELL.fullmatch(words[0]) for words in earlier)
    )


def possible_commands(line: str) -> Iterator[list[str]]:
    """Yield each run of words that could be a command, inside quotes and substitutions too."""
    bare = re.sub(r"""\\\n|['"\\]""", "", line)
    for piece in _BREAK.split(re.sub(_REVISION, r"\1", bare)):
        yield re.sub(r"[<>]", " ", piece).split()


def split_options(words: list[str]) -> tuple[list[str], set[str]]:
    """Separate a command's other words from the letters of its short options. `-R` counts as `-r`."""
    others: list[str] = []
    letters: set[str] = set()
    for word in words:
        if short := _SHORT_OPTIONS.fullmatch(_SHORT_FORMS.get(word, word)):
            letters.update(short[0][1:].replace("R", "r"))
        else:
            others.append(word)
    return others, letters

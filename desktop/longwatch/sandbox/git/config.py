"""Reads git's config files, and says which of their keys cannot make git run a program."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Final, NamedTuple

_ESCAPE: Final = r'\\(?:[tbn\\"]|\r?\n|\Z)'
_TOKEN: Final = re.compile(
    r"(?:\A\ufeff|[ \t\r\n]|[#;][^\n]*+)"
    r'|\[(?P<section>[A-Za-z0-9.-]++)(?:[ \t\r]++"(?P<subsection>(?:[^"\\\n]|\\[^\n])*+)")?\]'
    r"|(?P<name>[A-Za-z][A-Za-z0-9-]*+)[ \t]*+"
    rf'(?:=(?P<value>(?:[^\\"\n#;]|{_ESCAPE}|"(?:[^\\"\n]|{_ESCAPE})*+")*+)(?:[#;][^\n]*+)?)?(?:\r?\n|\Z)'
)
_ESCAPED: Final = {"t": "\t", "b": "\b", "n": "\n", "\\": "\\", '"': '"'}

_BOOLEAN: Final = "(?i:true|false|yes|no|on|off|1|0|)"
_ANYTHING: Final = "(?s:.*)"
# Each key, with the values that it may have. Git keeps gaining keys that run programs, and so do its
# add-ons, so a key that is not listed counts as one of those.
_HARMLESS: Final[Mapping[str, str]] = {
    r"(user|author|committer|color|advice|extensions|fetch|push|pack|index|feature|log|status|column"
    r"|rebase|rerere|i18n|grep|tag|apply|checkout|stash|repack|splitindex|sparse|worktree)\..+": _ANYTHING,
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks"
    r"|autocrlf|eol|safecrlf|quotepath|abbrev|whitespace|compression|longpaths|sparsecheckout(cone)?"
    r"|untrackedcache|preloadindex|commitgraph|commentchar|sharedrepository|excludesfile)": _ANYTHING,
    r"branch\.(autosetup(merge|rebase)|sort|.+\.(remote|pushremote|merge|rebase|description"
    r"|vscode-merge-base|gh-merge-base))": _ANYTHING,
    r"remote\.(pushdefault|.+\.(fetch|push|mirror|tagopt|prune(tags)?|promisor|partialclonefilter"
    r"|skipdefaultupdate|followremotehead|gh-resolved))": _ANYTHING,
    r"submodule\.(active|recurse|.+\.(active|branch|ignore|shallow|fetchrecursesubmodules))": _ANYTHING,
    r"(pull\.(rebase|ff)|merge\.(ff|conflictstyle|log|renames|renamelimit)|init\.defaultbranch"
    r"|diff\.(algorithm|renames|renamelimit|context|colormoved|noprefix|mnemonicprefix)"
    r"|commit\.(gpgsign|verbose|cleanup)|gc\.(auto|autodetach)|maintenance\.(auto|strategy)"
    r"|blame\.ignorerevsfile|http\.postbuffer|protocol\.version|receive\.deny[a-z]+"
    r"|lfs\.(repositoryformatversion|.+\.(access|locksverify)))": _ANYTHING,
    # `name::address` names a helper program, and ssh would take a leading dash for an option.
    r"(remote|submodule)\..+\.(url|pushurl)": r"(?![\w+.-]*::|-).*",
    r"submodule\..+\.update": "checkout|rebase|merge|none",
    r"core\.fsmonitor": _BOOLEAN,
    r"core\.hookspath": "/dev/null",
    r"credential\.(.+\.)?helper": "",
    r"filter\.lfs\.(clean|smudge|process|required)": (
        r"git-lfs ((clean|smudge( --skip)?) -- %f|filter-process( --skip)?)|true|false"
    ),
    # An unfinished cherry-pick keeps its options in the same format.
    r"options\.[a-z-]+": r"[\w=%-]*",
}


class ConfigEntry(NamedTuple):
    key: str
    """The key in lower case, except for its subsection."""
    value: str
    span: tuple[int, int]

    @property
    def is_harmless(self) -> bool:
        return any(
            re.fullmatch(key, self.key) and re.fullmatch(value, self.value)
            for key, value in _HARMLESS.items()
        )


@lru_cache(256)
def parse(content: bytes) -> tuple[ConfigEntry, ...] | None:
    """Return a config file's entries, or None if it is malformed.

    Asking git would cost a process for each file, and would not say where an entry stands.
    """
    text, entries, prefix, position = os.fsdecode(content), [], "", 0
    if "\0" in text:  # Git would cut a key short there.
        return None
    while position < len(text):
        if not (token := _TOKEN.match(text, position)):
            return None
        if token["section"]:
            prefix = f"{token['section'].lower()}."
            if token["subsection"] is not None:
                prefix += re.sub(r"\\(.)", r"\1", token["subsection"]) + "."
        elif token["name"]:
            entries.append(
                ConfigEntry(prefix + token["name"].lower(), _unquote(token["value"] or ""), token.span())
            )
        position = token.end()
    return tuple(entries)


def remove_entries(content: bytes, entries: Iterable[ConfigEntry]) -> bytes:
    """Return the file less these entries, with its comments and its layout kept."""
    text, kept, position = os.fsdecode(content), [], 0
    for start, end in sorted(entry.span for entry in entries):
        before, position = text[position:start].rstrip(" \t"), end
        kept.append(before + ("" if before[-1:] in ("", "\n") else "\n"))
    return os.fsencode("".join(kept) + text[position:])


def _unquote(written: str) -> str:
    value, spaces, is_quoted = "", "", False
    for piece in re.findall(rf"{_ESCAPE}|.", written):
        if piece in " \t\r" and not is_quoted:
            spaces += " " if value else ""
            continue
        value, spaces = value + spaces, ""
        if piece == '"':
            is_quoted = not is_quoted
        else:
            value += _ESCAPED.get(piece[1:], "") if piece[0] == "\\" else piece
    return value

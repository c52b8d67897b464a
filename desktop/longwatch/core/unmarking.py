"""Markdown as it reads, for a line of quotation. A real parser would take most of a search's time."""

import re
from typing import Final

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


def unmarked(markdown: str) -> str:
    """Code stays as it is. So does emphasis that is very long or goes on over a line's end."""
    return _MARKED.sub(_as_read, f"\n{markdown}")


def _as_read(found: re.Match[str]) -> str:
    match found.lastgroup:
        case None:
            return "\n"
        case "block" | "code" | "escaped" as verbatim:
            return found[verbatim]
        case "row":
            cells = (cell.strip() for cell in _BETWEEN_CELLS.split(found["row"]))
            goes_on = found.string.startswith("\n|", found.end())
            return "\n" + _MARKED.sub(_as_read, " · ".join(filter(None, cells))) + " ·" * goes_on
        case inner:
            return _MARKED.sub(_as_read, found[inner])

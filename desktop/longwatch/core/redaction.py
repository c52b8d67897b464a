"""Removes secrets and unknown local paths from an MCP server's error before a model sees it."""

import re
from collections.abc import Callable
from typing import Final

_SECRET: Final = re.compile(
    r"""(?ix)
      (?<=://) [^/\s:@]*:[^/\s@]+ (?=@)
    | (?P<label> \b(?:bearer|basic)\s+ ) (?=[\w.~+/-]*[\d=]) [\w.~+/=-]{8,}
    | (?P<name> (?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key) ["']?\s*
                (?: = | :\s*(?=["']|\S*\d) ) \s*["']? )
      [^\s"'&,;]+
    | \b(?: sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ ) [\w.-]{16,}
    """
)
_ROOTS: Final = (
    "home Users root tmp var etc usr opt srv mnt media run private Volumes nix snap proc app data work"
)
_PATH: Final = re.compile(
    rf"""(?:(?<=file://)|(?<![\w/.:~-]))(?:~/|[A-Za-z]:[\\/](?!/)|/(?:{"|".join(_ROOTS.split())})\w*/)[^\s"'`:,;()<>]*"""
)
_QUOTED: Final = re.compile(r"""(?<=["'`])[^"'`\n]+(?=["'`])""")


def redact_error(error: str, is_known: Callable[[str], bool], most: int) -> str:
    """Hide secrets, reduce each path that is not known to its last name, and cut to `most` characters."""

    def hidden(found: re.Match[str]) -> str:
        path = found[0]
        if not _PATH.match(path) or is_known(path.rstrip(".")):
            return path
        *folders, name = re.split(r"[\\/]+", path)
        return f"[local path]/{name}" if len(folders) > 2 else "[local path]"

    # The start of an error says what failed, and the end of a traceback says why.
    text = error if len(error) <= 20 * most else f"{error[: 10 * most]} {error[-10 * most :]}"
    text = _SECRET.sub(lambda found: f"{found['label'] or found['name'] or ''}[hidden]", text)
    text = _PATH.sub(hidden, _QUOTED.sub(hidden, text)).strip()
    if len(text) <= most:
        return text
    end = most // 3
    return f"{text[: most - end - 3]} … {text[-end:]}"

"""A command that was written on one line with its arguments."""

import os
import re
import shlex
from typing import Final

from longwatch.core.errors import UserError
from longwatch.system.other_apps_config import is_file

_PATH: Final = re.compile(r"[/~]|\.{1,2}[/\\]|[A-Za-z]:[\\/]|\\\\")
_WINDOWS_PROGRAM: Final = (".exe", ".cmd", ".bat")
_FOR_A_SHELL: Final = frozenset({"&&", "||", "|", ";", ">", "2>", "2>&1"})


def split_command(line: str, *, has_arguments: bool) -> list[str]:
    """The program and what follows it. A path keeps its spaces."""
    if not _PATH.match(line):
        return split_words(line)
    for gap in re.finditer(r"\s+|$", line):
        program = line[: gap.start()]
        if is_file(os.path.expanduser(program)) or program.lower().endswith(_WINDOWS_PROGRAM):  # noqa: PTH111
            return [program, *split_words(line[gap.end() :])]
    if has_arguments:
        return [line]
    # It is not installed here. A path goes on past a space only into more of a path.
    found = re.match(r"\S+(?: (?:[^\s/\\~.@-][^\s/\\:]* )?[^\s/\\~.@-][^\s/\\:]*[/\\]\S+)*", line)
    end = found.end() if found else len(line)
    return [line[:end], *split_words(line[end:])]


def split_words(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if re.search(r"\\\w", line):  # A Windows path.
        lexer.escape = ""
    try:
        words = list(lexer)
    except ValueError:
        raise UserError("Its command has a quote that is not closed.") from None
    if _FOR_A_SHELL & set(words):
        raise UserError('Its command needs a shell. Make the command "sh", with "-c" and the line as args.')
    return words

"""Whether a tool call may run: modes, rules, how rules match paths and hosts, and the verdict."""

import glob
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from fnmatch import fnmatchcase
from functools import partial
from itertools import dropwhile
from pathlib import PurePath
from typing import Final

from longwatch.core.command_prefix_rules import canonical_form, covers_rest, routine_prefix
from longwatch.core.invisible_characters import reveal_newlines
from longwatch.core.record import Record
from longwatch.core.shell_parsing import (
    Word,
    are_independent,
    plain_commands,
    possible_commands,
    split_options,
)
from longwatch.core.wording import one_line

_ADDRESS: Final = re.compile(r"(?:https?://)?(?:\[(?P<six>.*:.*)\]|(?P<name>[^:/]+))(?::(?P<port>[\d*]+))?/?")


def covers_path(pattern: str, path: PurePath, folder: PurePath) -> bool:
    """Whether a glob matches a path or a folder above it. A bare name matches at any depth."""
    pattern = pattern.rstrip("/") or "/"
    steps = PurePath(re.sub(r"\*\*(?=[^/*])", "**/*", pattern)).parts
    if PurePath(pattern).is_absolute():
        return _starts_with_globs(steps, path.parts)
    inside = path.is_relative_to(folder)
    parts = path.relative_to(folder).parts if inside else path.parts
    if "/" not in pattern:
        return any(fnmatchcase(part, pattern) for part in parts)
    return inside and _starts_with_globs(steps, parts)


def normalize_name(name: str, *, ignore_case: bool) -> str:
    """Return one spelling for all those that can name the same file."""
    return unicodedata.normalize("NFC", name.casefold() if ignore_case else name)


def may_mean_path(pattern: str, path: PurePath, folder: PurePath, *, ignore_case: bool) -> bool:
    """Match loosely, for deny and ask rules: `docs/*.md` at any depth, a leading `/` as the folder."""
    fold = partial(normalize_name, ignore_case=ignore_case)
    pattern, path, folder = fold(pattern), PurePath(fold(str(path))), PurePath(fold(str(folder)))
    readings = [pattern]
    if "/" in pattern.rstrip("/"):
        readings.append(re.sub(r"(?<![^/])\*(?!\*)", "**/*", pattern))
    readings += [f".{reading}" for reading in readings if reading.startswith("/")]
    return any(covers_path(reading, path, folder) for reading in readings)


def covers_host(pattern: str, host: str, port: int | None) -> bool:
    """Whether a rule's host pattern, with or without a port, matches this host and port."""
    address = _ADDRESS.fullmatch(pattern.lower())
    if address is None:
        return fnmatchcase(host, pattern.lower())
    name = address["six"] or address["name"].rstrip(".")
    return fnmatchcase(host, name) and fnmatchcase(str(port), address["port"] or "*")


def _starts_with_globs(steps: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether a path begins with these globs, of which `**` takes any number of its parts."""
    if not steps:
        return True
    if steps[0] == "**":
        return any(_starts_with_globs(steps[1:], parts[skipped:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], steps[0]) and _starts_with_globs(steps[1:], parts[1:])


WITHOUT_UNDO: Final = "without_undo"
"""A rule allows this, as if it were a tool, to let calls change files of which no copy can be saved."""


class Mode(StrEnum):
    READ_ONLY = "read-only"
    ASK = "ask"
    EDITS = "edits"
    ALL = "all"


class Verdict(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Effect(Enum):
    READ = auto()
    EDIT = auto()
    ACT = auto()


BY_MODE: Final[Mapping[Mode, Mapping[Effect, Verdict]]] = {
    Mode.READ_ONLY: {Effect.READ: Verdict.ALLOW, Effect.EDIT: Verdict.DENY, Effect.ACT: Verdict.DENY},
    Mode.ASK: {Effect.READ: Verdict.ALLOW, Effect.EDIT: Verdict.ASK, Effect.ACT: Verdict.ASK},
    Mode.EDITS: {Effect.READ: Verdict.ALLOW, Effect.EDIT: Verdict.ALLOW, Effect.ACT: Verdict.ASK},
    Mode.ALL: {Effect.READ: Verdict.ALLOW, Effect.EDIT: Verdict.ALLOW, Effect.ACT: Verdict.ALLOW},
}

_FILE_EFFECTS: Final = {"read": Effect.READ, "write": Effect.EDIT, "edit": Effect.EDIT}
_BLANK: Final = " \t\n"


@dataclass(frozen=True)
class Access:
    """What one call wants to do. An MCP call is named by its inner tool, as `server__tool`."""

    tool: str
    effect: Effect
    path: PurePath | None = None
    """Resolved through symlinks."""
    command: str | None = None
    host: str | None = None
    port: int | None = None
    link: PurePath | None = None
    """The path as it was written, if that leads through a symlink."""
    # An approval is bound to the repr. These two are worked out anew whenever the call is judged.
    mentioned: tuple[PurePath, ...] = field(default=(), repr=False)
    """The resolved paths among the arguments of an MCP or plugin tool."""
    ignore_case: bool = field(default=False, repr=False)
    """Whether its disk takes names that differ only in case for the same."""

    @property
    def all_paths(self) -> list[PurePath]:
        """Every path that the call names: resolved, as written, and among its arguments."""
        return [path for path in (self.path, self.link, *self.mentioned) if path]

    def changes_git(self, folder: PurePath) -> bool:
        """Whether the call edits `.git`. Git runs what its config and hooks say, so that is a command."""
        inside = (path.relative_to(folder) for path in self.all_paths if path.is_relative_to(folder))
        names = (part.lower() for path in inside for part in path.parts)
        return self.effect is Effect.EDIT and ".git" in names

    def is_outside(self, folder: PurePath) -> bool:
        return self.path is not None and not self.path.is_relative_to(folder)

    def mentioned_outside(self, folder: PurePath) -> list[PurePath]:
        return [path for path in self.mentioned if not path.is_relative_to(folder)]

    def matches_host_pattern(self, pattern: str) -> bool:
        return self.host is not None and covers_host(pattern, self.host, self.port)


class Rule(Record):
    """A verdict for the calls that match all of the fields that are set."""

    action: Verdict
    """Deny beats ask, and ask beats allow."""
    tool: str = "*"
    """A tool's name, with `*` as a wildcard."""
    path: str | None = None
    """A glob, and all below it."""
    command: str | None = None
    """A command's first words."""
    exact: bool = False
    """Whether `command` is the whole command line rather than its first words."""
    host: str | None = None
    """The host that `fetch` would reach."""
    folder: str | None = None
    """Limits the rule to chats in this folder."""

    def __str__(self) -> str:
        command = self.command and (self.command if self.exact else f"{self.command} …")
        tool = "any tool" if self.tool == "*" else self.tool
        return " ".join(filter(None, [tool, command, reveal_newlines(self.path or ""), self.host]))

    def concerns(self, access: Access, folder: PurePath) -> bool:
        """Whether the rule matches the call in everything but the command's words."""
        return (
            (fnmatchcase(access.tool, self.tool) or self._matches_file_effect(access))
            and (self.folder is None or self._matches_folder(self.folder, access, folder))
            and (self.command is None or access.command is not None)
            and (self.host is None or access.matches_host_pattern(self.host))
            and (self.path is None or self._matches_path(self.path, access, folder))
        )

    def _matches_folder(self, own: str, access: Access, folder: PurePath) -> bool:
        if self.action is Verdict.ALLOW:
            return PurePath(own) == folder
        fold = partial(normalize_name, ignore_case=access.ignore_case)
        return PurePath(fold(own)) == PurePath(fold(str(folder)))

    def _matches_path(self, pattern: str, access: Access, folder: PurePath) -> bool:
        if self.action is Verdict.ALLOW:
            paths = [access.path] if access.path else access.mentioned_outside(folder) or access.mentioned
            # Only an absolute pattern allows a path outside the folder: a bare name would match anywhere.
            reaches = PurePath(pattern).is_absolute() or not access.mentioned_outside(folder)
            return bool(paths) and reaches and all(covers_path(pattern, path, folder) for path in paths)
        return any(
            may_mean_path(pattern, path, folder, ignore_case=access.ignore_case) for path in access.all_paths
        )

    def _matches_file_effect(self, access: Access) -> bool:
        """Whether a path rule extends to this tool: `read` to `grep`, and `write` to `edit`."""
        return self.path is not None and _FILE_EFFECTS.get(self.tool) is access.effect


def judge(access: Access, mode: Mode, rules: Sequence[Rule], folder: PurePath) -> Verdict:
    """Decide whether a call runs. Deny beats ask, ask beats allow, and a path outside the folder asks."""
    rules = [rule for rule in rules if rule.concerns(access, folder)]
    outside = access.is_outside(folder)
    by_mode = BY_MODE[mode][Effect.ACT if outside or access.changes_git(folder) else access.effect]
    strictest = restriction(access, rules, folder)
    if Verdict.DENY in (by_mode, strictest):
        return Verdict.DENY
    if outside or strictest is Verdict.ASK:
        return Verdict.ASK
    allowing = [rule for rule in rules if rule.action is Verdict.ALLOW]
    if access.mentioned_outside(folder):
        allowing = [rule for rule in allowing if rule.path]
    return Verdict.ALLOW if _rules_allow_every_command(access.command, allowing, folder) else by_mode


def restriction(access: Access, rules: Sequence[Rule], folder: PurePath) -> Verdict | None:
    """Return the strictest verdict of the matching deny and ask rules, if there are any."""
    for verdict in (Verdict.DENY, Verdict.ASK):
        concerned = (rule for rule in rules if rule.action is verdict and rule.concerns(access, folder))
        if any(_rule_may_match_command(rule, access) for rule in concerned):
            return verdict
    return None


def narrow_rule(access: Access, folder: PurePath) -> tuple[Rule, str]:
    """Return the rule that the answer "always" saves for this call, and its subject in a few words."""
    rule = Rule(action=Verdict.ALLOW, tool=glob.escape(access.tool), folder=str(folder))
    if access.command is not None:
        match plain_commands(access.command):
            case [words] if start := routine_prefix(words, folder):
                return rule.but(command=" ".join(start)), " ".join(start)
        return rule.but(command=_strip_blanks(access.command), exact=True), "this command"
    if access.path is not None:
        return rule.but(path=glob.escape(access.path.as_posix())), one_line(access.path.name, 30)
    if access.host is not None:
        return rule.but(host=glob.escape(access.host)), access.host
    return rule, access.tool.split("__", 1)[-1]


def _strip_blanks(line: str) -> str:
    """Remove the blanks around a line, unless a backslash makes one part of its last word."""
    return line.lstrip(_BLANK) if line.rstrip(_BLANK).endswith("\\") else line.strip(_BLANK)


def _rules_allow_every_command(line: str | None, rules: Sequence[Rule], folder: PurePath) -> bool:
    if line is None:
        return bool(rules)
    if any(rule.command is None or _strip_blanks(rule.command) == _strip_blanks(line) for rule in rules):
        return True
    commands = plain_commands(line)
    if commands is None:
        return False
    if not are_independent(line):
        rules = [rule for rule in rules if not rule.exact]
    return all(
        any(
            _rule_allows_command(rule, form, folder)
            for form in (words, canonical_form(words, folder))
            for rule in rules
        )
        for words in commands
    )


def _rule_allows_command(rule: Rule, words: list[Word], folder: PurePath) -> bool:
    match plain_commands(rule.command or ""):
        case [start] if rule.exact:
            return len(words) == len(start) and all(map(Word.is_equivalent, words, start))
        case [start]:
            start = start[:-1] if start[-1].unquoted == "*" else start
            return (
                len(words) >= len(start)
                and all(map(_word_matches, words, start))
                and (not start or covers_rest(words, len(start), folder))
            )
        case _:
            return False


def _word_matches(word: Word, pattern: Word) -> bool:
    """Match a word against a rule's word, in which only unquoted wildcards count as wildcards."""
    if not any(sign in pattern.unquoted for sign in "*?["):
        return word.is_equivalent(pattern)
    signs = zip(pattern, pattern.unquoted, strict=True)
    return fnmatchcase(word, "".join(sign if sign == bare else glob.escape(sign) for sign, bare in signs))


def _rule_may_match_command(rule: Rule, access: Access) -> bool:
    """Whether the rule's words appear in order in some command, as in `sudo git -C x push`."""
    if rule.command is None or access.command is None:
        return True
    own, line = (_normalize_command(each, access) for each in (rule.command, access.command))
    if rule.exact:
        whole = plain_commands(own) or []
        is_in_line = len(whole) == 1 and [*map(str, whole[0])] in possible_commands(line)
        return is_in_line or own.strip() == line.strip()
    wanted = [word for words in possible_commands(own) for word in words]
    if wanted[-1:] == ["*"]:  # Many people write `git push *` for "git push and whatever follows".
        wanted.pop()
    if any(_contains_command(words, wanted) for words in possible_commands(line)):
        return True
    return own in line and plain_commands(own) is None


def _normalize_command(line: str, access: Access) -> str:
    """Normalize the names in a command line. Options keep their case, since `-d` is not `-D`."""
    words = re.split(r"(\s+)", line)
    return "".join(normalize_name(word, ignore_case=access.ignore_case and word[:1] != "-") for word in words)


def _contains_command(words: list[str], wanted: list[str]) -> bool:
    """Whether `words` contain `wanted`. Short options match in any order and grouping."""
    others, letters = split_options(wanted)
    named = list(dropwhile(lambda word: others and not _matches_word_or_basename(word, others[0]), words))
    return _contains_in_order(words, wanted) or (
        _contains_in_order(named, others) and letters <= split_options(named)[1]
    )


def _contains_in_order(words: list[str], wanted: list[str]) -> bool:
    rest = iter(words)
    return all(any(_matches_word_or_basename(word, pattern) for word in rest) for pattern in wanted)


def _matches_word_or_basename(word: str, pattern: str) -> bool:
    return fnmatchcase(word, pattern) or fnmatchcase(word.rpartition("/")[2], pattern)

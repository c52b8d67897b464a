"""Parses a command line as bash would, near enough to catch mistakes. No text is a syntax error."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

SHELLS: Final = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su"})
ASSIGNMENT: Final = re.compile(r"[A-Za-z_]\w*=")

_KEYWORDS: Final = frozenset({"if", "then", "elif", "else", "while", "until", "do", "!", "{"})
# What runs the rest of its line, and its options that take a value.
_WRAPPERS: Final[Mapping[str, str]] = {
    "sudo": "-u -g -h -p -C -D --user --group",
    "doas": "-u",
    "env": "-u -C --unset --chdir",
    "timeout": "-s -k --signal --kill-after",
    "nice": "-n",
    "xargs": "-n -I -P -L -d -s -E",
    "watch": "-n",
    "uvx": "--from --with -p --python",
    "uv run": "--with --group --extra -p --python --project --directory",
    "conda run": "-n -p",
    **dict.fromkeys(("builtin", "busybox", "command", "exec", "nohup", "setsid", "stdbuf", "time"), ""),
    **dict.fromkeys(("corepack", "npx", "pipx run", "poetry run", "pdm run", "pipenv run"), ""),
}
_MOST_PIECES: Final = 20_000
_DEEPEST: Final = 20
_LONGEST_VALUE: Final = 1024
_BETWEEN_WORDS: Final = re.compile(
    r"""(?P<blank> [ \t\r]+ | \\\n | \#[^\n]* | \(\([^()]*\)\) )
      | (?P<redirect> \d?(?: <<< | <<-? | <[&>]? | &?>[>&|]? ) (?!\() ) [ \t]*
      | (?P<operator> \|[|&]? | && | [;&\n()] )""",
    re.VERBOSE,
)
_EXPANSIONS: Final = r"""(?P<arithmetic> \$\(\([^()]*\)\) ) | (?P<opening> \$\( ) | `(?P<ticked> [^`]* )`?
    | \$(?P<variable> \w+ | \{\w+\} )"""
_QUOTED: Final = re.compile(
    rf"""{_EXPANSIONS} | \\\n | \\(?P<escaped> [$`"\\] ) | (?P<plain> [^$`"\\]+ | [$\\] )""", re.VERBOSE
)
_BARE: Final = re.compile(
    rf"""{_EXPANSIONS} | (?P<process> [<>]\( ) | \\\n | \\(?P<escaped> .? ) | \$?'(?P<single> [^']* )'?
    | (?P<plain> [^$`"'\\ \t\r\n|&;()<>]+ | \$ )""",
    re.VERBOSE,
)


@dataclass
class ShellCommand:
    """One simple command of a command line, seen through `sudo`, `env` and their like."""

    folder: Path
    """The working folder, as far as the earlier `cd`s tell."""
    words: list[str] = field(default_factory=list)
    """The words, unquoted. A substitution stands as `‹its,programs›`, an unknown variable as written."""
    wrappers: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    """The variables that are set in front of the command."""
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    text: str = ""
    """The here-document or here-string."""
    piped_from: "ShellCommand | None" = field(default=None, repr=False, compare=False)
    """The command that pipes into this one."""
    substituted: list["ShellCommand"] = field(default_factory=list, repr=False, compare=False)

    @property
    def program(self) -> str:
        return _program_name(self.words[0]) if self.words else ""

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if not word.startswith("-")]

    @property
    def module(self) -> str | None:
        """The module of `python -m MODULE`."""
        return self.option_value("-m") if self.program == "python" else None

    @property
    def script(self) -> str | None:
        """The command line that this command hands to a shell, as with `bash -c` or `eval`."""
        if self.program == "eval":
            return " ".join(self.arguments)
        if self.program in SHELLS:
            for position, word in enumerate(self.words[:-1]):
                if re.fullmatch(r"-[a-z]{0,5}c[a-z]{0,5}", word):
                    return self.words[position + 1]
        return None

    def has_option(self, *options: str) -> bool:
        return any(word in options or word.partition("=")[0] in options for word in self.arguments)

    def option_value(self, *options: str) -> str | None:
        for word, following in zip(self.words, [*self.arguments, None], strict=False):
            option, equals, value = word.partition("=")
            if option in options:
                return value if equals else following
        return None

    def unwrap(self) -> None:
        """Strip assignments, keywords and wrappers before the program. A wrapper alone is the program."""
        words, at = self.words, 0
        while at < len(words):
            if ASSIGNMENT.match(words[at]):
                name, _, self.variables[name] = words[at].partition("=")
                at += 1
            elif words[at] in _KEYWORDS:
                at += 1
            elif (wrapped := self._skip_wrapper(at)) is not None:
                at = wrapped
            else:
                break
        self.words = words[at:]

    def _skip_wrapper(self, at: int) -> int | None:
        """Record a wrapper such as `sudo` at this word, and return where its command starts, or None."""
        words, name = self.words, _program_name(self.words[at])
        if words[at + 1 : at + 2] == ["run"] and f"{name} run" in _WRAPPERS:
            name, at = f"{name} run", at + 1
        if name not in _WRAPPERS or (name == "command" and words[at + 1 : at + 2] in (["-v"], ["-V"])):
            return None
        at += 1
        while at < len(words) and (words[at].startswith("-") or (name == "env" and "=" in words[at])):
            if ASSIGNMENT.match(words[at]):
                variable, _, self.variables[variable] = words[at].partition("=")
            at += 2 if words[at] in _WRAPPERS[name].split() else 1
        at += name == "timeout"
        if at >= len(words):
            return None
        self.wrappers.append(name)
        return at


def _program_name(word: str) -> str:
    """Reduce a word to a program's name: `/usr/bin/python3.12` is `python`."""
    name = word[-200:].rpartition("/")[2].removesuffix(".exe")
    return versioned[1] if (versioned := re.fullmatch(r"(python|pip)[\d.]+", name)) else name


class TooComplex(Exception):
    """Checking the command line would take too long."""


def parse_commands(line: str, folder: Path) -> list[ShellCommand]:
    """List all commands that the line may run, those in substitutions and `bash -c` too."""
    shell = _ShellState(folder)
    _Parser(shell, line).parse_subshell()
    return shell.commands


def word_to_path(word: str, folder: Path) -> Path:
    """Return the absolute path that a word names. No link is followed."""
    if word == "~" or word.startswith("~/"):
        word = f"{Path.home()}{word[1:]}"
    return Path(os.path.normpath(os.path.join(folder, word[:4096])))  # noqa: PTH118 - one Path, not two


class _ShellState:
    """The shell's folder, variables and commands, as far as the line has been parsed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.variables = {"HOME": str(Path.home())}
        self.commands: list[ShellCommand] = []
        self.depth = 0
        self._pieces = 0

    def count_step(self) -> None:
        """Count one parsed piece, and raise TooComplex if there are too many or they nest too deep."""
        self._pieces += 1
        if self._pieces > _MOST_PIECES or self.depth > _DEEPEST:
            raise TooComplex

    def record_command(self, command: ShellCommand) -> None:
        """Add a command, apply its assignments and its `cd`, and parse any script that it runs."""
        command.unwrap()
        self.commands.append(command)
        assigned = {} if command.words else command.variables
        if command.program in ("export", "local", "declare"):
            assigned = dict(word.split("=", 1) for word in command.arguments if ASSIGNMENT.match(word))
        self.variables |= {name: value[:_LONGEST_VALUE] for name, value in assigned.items()}
        if command.program in ("cd", "pushd"):
            self.folder = word_to_path(next(iter(command.operands), "~"), self.folder)
            if len(str(self.folder)) > _LONGEST_VALUE:
                raise TooComplex
        if script := command.script or (command.program in SHELLS and command.text):
            _Parser(self, script).parse_subshell()


class _Parser:
    def __init__(self, shell: _ShellState, text: str) -> None:
        self._shell = shell
        self._text = text
        self._at = 0
        self._documents: list[tuple[ShellCommand, str, bool]] = []
        """Here-documents that begin on the next line: the command, the end marker, and whether it expands."""

    def parse_subshell(self, *, to_bracket: bool = False) -> list[ShellCommand]:
        """Parse commands up to the end or the closing bracket. A `cd` among them ends there."""
        shell = self._shell
        folder, first, command = shell.folder, len(shell.commands), ShellCommand(shell.folder)
        shell.depth += 1
        while self._at < len(self._text):
            shell.count_step()
            if not (token := _BETWEEN_WORDS.match(self._text, self._at)):
                command.words.append(self._parse_word(command))
                continue
            self._at = token.end()
            if token["redirect"]:
                self._parse_redirect(command, token["redirect"].lstrip("0123456789"))
            elif (operator := token["operator"]) == ")" and to_bracket:
                break
            elif operator:
                command = self._finish_command(command, operator)
        self._finish_command(command, ";")
        shell.folder, shell.depth = folder, shell.depth - 1
        return shell.commands[first:]

    def _finish_command(self, command: ShellCommand, operator: str) -> ShellCommand:
        """Record the command, parse any here-document or subshell after it, and return the next one."""
        piped_from = command.piped_from  # A pipe may end its line.
        if command.words or command.reads or command.writes:
            self._shell.record_command(command)
            piped_from = command if operator in ("|", "|&") else None
        if operator == "\n":
            self._read_heredocs()
        elif operator == "(":
            inner = self.parse_subshell(to_bracket=True)
            if inner and self._text[self._at : self._at + 20].lstrip(" ").startswith("| "):
                piped_from = inner[-1]
        return ShellCommand(self._shell.folder, piped_from=piped_from)

    def _parse_redirect(self, command: ShellCommand, operator: str) -> None:
        start, target = self._at, self._parse_word(command)
        if operator == "<<<":
            command.text = target
        elif operator.startswith("<<"):
            self._documents.append((command, target, self._text[start : self._at] == target))
        else:
            (command.reads if operator.startswith("<") else command.writes).append(target)

    def _read_heredocs(self) -> None:
        documents, self._documents = self._documents, []
        for command, ending, expands in documents:
            start = stop = self._at
            while self._at < len(self._text):
                end = self._text.find("\n", self._at) + 1 or len(self._text)
                line, self._at = self._text[self._at : end], end
                if line.strip() == ending:
                    break
                stop = end
            command.text = self._text[start:stop]
            if command.program in SHELLS:
                _Parser(self._shell, command.text).parse_subshell()
            elif expands and "$(" in command.text:
                _Parser(self._shell, command.text.replace('"', ""))._parse_word(command, quoted=True)

    def _parse_word(self, command: ShellCommand, *, quoted: bool = False) -> str:
        pieces, start = [], self._at
        while self._at < len(self._text):
            self._shell.count_step()
            if self._text[self._at] == '"':
                quoted, self._at = not quoted, self._at + 1
            elif piece := (_QUOTED if quoted else _BARE).match(self._text, self._at):
                self._at = piece.end()
                pieces.append(self._expand_piece(piece, command))
            else:
                break
        self._at = max(self._at, start + 1)
        return "".join(pieces)

    def _expand_piece(self, piece: re.Match[str], command: ShellCommand) -> str:
        match piece.lastgroup:
            case None:
                return ""
            case "variable":
                name = piece["variable"].strip("{}")
                return str(command.folder) if name == "PWD" else self._shell.variables.get(name, piece[0])
            case "opening" | "process":
                inner = self.parse_subshell(to_bracket=True)
            case "ticked":
                inner = _Parser(self._shell, piece["ticked"]).parse_subshell()
            case kind:
                return piece[kind]
        command.substituted += inner
        programs = ",".join(each.program[:20] for each in inner[:20])
        return str(command.folder) if programs == "pwd" else f"‹{programs}›"

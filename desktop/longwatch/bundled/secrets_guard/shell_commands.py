"""Decides why to ask about a command line: secret files, the environment, or running a download."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from longwatch.bundled.masking import HIDDEN
from longwatch.bundled.secrets_guard.path_checks import OUR_RUNTIME, PathChecker
from longwatch.bundled.shell_parser import SHELLS, ShellCommand, TooComplex, parse_commands, word_to_path

_INTERPRETERS: Final = frozenset(
    {"python", "node", "deno", "bun", "perl", "ruby", "php", "lua", "pwsh", "iex"}
)
_RUNS_TEXT: Final = SHELLS | _INTERPRETERS | {"source", ".", "eval"}
_DOWNLOADER: Final = re.compile(r"curl|wget|aria2c|https?|xh|iwr|irm|Invoke-(WebRequest|RestMethod)")
_DOWNLOADED: Final = re.compile(rf"‹([^›]{{0,400}},)?({_DOWNLOADER.pattern})[,›]")
_WHOLE_ENVIRONMENT: Final = re.compile(
    r"(print|pprint|log|dumps|stringify)\((dict\()?(os\.environ|process\.env)[),]|^process\.env$"
)

# These take a file's name and show nothing of what is in it.
_ONLY_NAMES: Final = re.compile(
    r"echo|printf|ls|tree|find|fd|stat|file|du|wc|test|\[\[?|touch|mkdir|rm|rmdir|chmod|chown|cd|pushd|tee"
    r"|basename|dirname|realpath|readlink|which|export|virtualenv|uv venv"
    r"|git (check-ignore|commit|ls-files|rm|status|reset|restore)"
)
_PATTERN_FIRST: Final = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "sed", "awk", "jq", "yq"})
_TAKES_NO_FILE: Final = re.compile(r"--(exclude(-dir)?|ignore|message|title|body|grep|regexp|glob)")
_VIEWERS: Final = _PATTERN_FIRST | {"cat", "bat", "head", "tail", "less", "nl", "cut", "sort", "diff"}
_IN_QUOTES: Final = re.compile(r"""["']([\w.~/-]{4,200})["']""")


def reason_to_ask(line: str, folder: Path, places: PathChecker) -> str | None:
    commands = parse_commands(line, folder)
    places.count_steps(sum(1 + len(command.words) for command in commands))
    passed_on = _commands_feeding_arguments(commands)
    downloads: set[int] = set()
    for command in commands:
        if _DOWNLOADER.fullmatch(command.program) or id(command.piped_from) in downloads:
            downloads.add(id(command))
        if _dumps_environment(command):
            return "this prints the environment"
        if _runs_download(command, is_piped_one=id(command.piped_from) in downloads):
            return "this runs code straight from a download"
        if _is_longwatch(command):
            return OUR_RUNTIME
        read = dict.fromkeys(_paths_read_by(command, passes_on=id(command) in passed_on))
        for word in (*read, *command.arguments, *command.writes):
            if found := places.reason_to_ask(word, command.folder, is_read=word in read):
                return found
    return None


def viewed_paths(line: str, folder: Path) -> list[str]:
    """Return the paths that a line reads, if it does nothing but show files.

    A line that uses a secret file, as `source .env && npm test` does, was not allowed in order to show it.
    """
    commands = parse_commands(line, folder)
    if not all(command.program in _VIEWERS | {"cd", "echo", "ls"} for command in commands):
        return []
    viewers = (command for command in commands if command.program in _VIEWERS)
    return [str(word_to_path(word, each.folder)) for each in viewers for word in _paths_read_by(each)]


def writes_mask(line: str, folder: Path) -> bool:
    """Whether a line that holds the mask also writes a file, or runs code that may."""
    with contextlib.suppress(TooComplex):  # The user is asked about that one.
        return HIDDEN in line and any(map(_may_write, parse_commands(line, folder)))
    return False


def _may_write(command: ShellCommand) -> bool:
    in_place = command.program == "sed" and any(re.match("-[a-zA-Z]*i|--in", each) for each in command.words)
    redirects = any(not re.fullmatch(r"\d|/dev/\w+", each) for each in command.writes)
    return in_place or redirects or command.program in _INTERPRETERS | {"tee", "patch"}


def _dumps_environment(command: ShellCommand) -> bool:
    match command.program:
        case "env":
            return not command.has_option("--help", "--version", "-i", "-S")
        case "printenv":
            names = " ".join(command.operands)
            return not command.operands or bool(re.search("KEY|TOKEN|SECRET|PASS", names))
        case "set":
            return not command.arguments
        case "export" | "declare" | "typeset":
            return not command.operands and not command.has_option("-f", "-F")
        case "ps":
            return bool(re.fullmatch(r"[auxw]*e[auxwf]*", "".join(command.arguments[:1])))
    return any(_WHOLE_ENVIRONMENT.search(code) for code in _inline_code(command))


def _runs_download(command: ShellCommand, *, is_piped_one: bool) -> bool:
    if command.words and _DOWNLOADED.match(command.words[0]):
        return True
    if command.program not in _RUNS_TEXT:
        return False
    source = next(iter(command.operands), "/dev/stdin")
    stdin_options = ("-", "-s") if command.program in SHELLS else ("-",)
    if source == "/dev/stdin" or command.has_option(*stdin_options):
        given = (*command.reads, command.text)
        return (is_piped_one and not command.text) or any(map(_DOWNLOADED.match, given))
    return bool(_DOWNLOADED.match(source))


def _is_longwatch(command: ShellCommand) -> bool:
    return "longwatch" in (command.program, (command.module or "").partition(".")[0])


def _commands_feeding_arguments(commands: list[ShellCommand]) -> set[int]:
    """Return the ids of the commands whose output becomes arguments, as in `find | xargs cat`."""
    passing: set[int] = set()
    for command in reversed(commands):
        reads = bool(command.words) and not _reads_no_content(command)
        if reads:
            passing.update(map(id, command.substituted))
        if (reads and "xargs" in command.wrappers) or id(command) in passing:
            passing.add(id(command.piped_from))
    return passing


def _reads_no_content(command: ShellCommand) -> bool:
    if command.program == "find":
        return not command.has_option("-exec", "-execdir")
    names = command.program, " ".join([command.program, *command.operands[:1]])
    return command.module == "venv" or any(map(_ONLY_NAMES.fullmatch, names))


def _paths_read_by(command: ShellCommand, *, passes_on: bool = False) -> Iterator[str]:
    yield from command.reads
    for code in _inline_code(command):
        yield from _IN_QUOTES.findall(code)
    if _reads_no_content(command) and not passes_on:
        return
    words = command.arguments
    if command.program in ("cp", "mv", "install") and not command.has_option("-t"):
        words = words[:-1]
    awaits_pattern = command.program in _PATTERN_FIRST and not command.has_option("-f", "--regexp")
    for previous, word in zip(command.words, words, strict=False):
        if _TAKES_NO_FILE.fullmatch(previous) or _TAKES_NO_FILE.fullmatch(word.partition("=")[0]):
            continue
        if awaits_pattern and not word.startswith("-") and not (word.isdigit() and previous.startswith("-")):
            awaits_pattern = False
            continue
        yield word
        if len(word) < 1000 and (parts := re.split("[=@:,]", word))[1:] and not word.startswith("http"):
            yield from parts  # As in `--env-file=.env`, `-d @.env` and `HEAD:.env`.


def _inline_code(command: ShellCommand) -> list[str]:
    if command.program not in _INTERPRETERS:
        return []
    return [command.option_value("-c", "-e", "-p", "-r", "--eval") or "", command.text]

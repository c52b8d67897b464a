"""Which further arguments a rule for a command's first words covers.

For a routine command, "always" saves only the first words, and those cover the options listed here. For any
other it saves the exact command: allowing `rm build/x` must not allow `rm -rf ~`.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Final

from longwatch.core.shell_words import Word

_GIT_DIFF: Final = """
    -p -u -s -w -b -z -R -M -C -U -S= -G= --patch --no-patch --stat --shortstat --numstat --summary --raw
    --compact-summary --dirstat --name-only --name-status --unified --color --no-color --color-words
    --color-moved --word-diff --check --cached --staged --merge-base --diff-filter= --find-renames
    --no-renames --ignore-all-space --ignore-space-change --ignore-blank-lines --minimal --patience
    --histogram --function-context --relative --exit-code --quiet --no-ext-diff --no-textconv --binary
"""
_GIT_LOG: Final = f"""{_GIT_DIFF}
    -i -n= -L= --max-count= --skip= --oneline --graph --all --branches --tags --remotes --decorate
    --no-decorate --format --pretty --abbrev-commit --date= --since= --until= --after= --before= --author=
    --committer= --grep= --follow --reverse --merges --no-merges --first-parent --left-right --topo-order
"""
_MYPY: Final = """
    -v -p= -m= --strict --pretty --ignore-missing-imports --check-untyped-defs --show-error-codes
    --show-column-numbers --no-error-summary --no-incremental --no-color-output --python-version= --platform=
    --follow-imports= --exclude=
"""
_PYTEST: Final = """
    -q -v -x -s -l -k= -m= -r= -n= --quiet --verbose --exitfirst --maxfail= --tb= --lf --ff --sw
    --last-failed --failed-first --stepwise --co --collect-only --deselect= --ignore= --durations=
    --no-header --no-summary --disable-warnings --showlocals --capture= --color= --timeout= --cov --no-cov
    --strict-markers
"""
_CARGO: Final = """
    -q -v -r -p= -j= -F= -D= -W= -A= --quiet --verbose --release --package= --workspace --all --exclude= --lib
    --bins --bin= --tests --test= --examples --example= --benches --doc --all-targets --features= --jobs=
    --all-features --no-default-features --locked --offline --frozen --no-run --no-fail-fast --no-deps --check
    --message-format= --color= --nocapture --show-output --exact --ignored --test-threads= --skip= --list
"""
_GO: Final = """
    -v -n -x -race -short -cover -failfast -json -benchmem -run= -skip= -bench= -count= -timeout= -parallel=
    -tags= -list=
"""
# These reach the project's script, or else mean nothing to the package manager.
_SCRIPT: Final = """
    -s -t= --silent --verbose --if-present --run --ci --bail --coverage --no-coverage --no-watch --watchAll
    --runInBand --passWithNoTests --testNamePattern= --testPathPattern= --grep= --no-color
"""
# Each pattern of first words, and the options that change only what it looks at or how it reports.
# An option that ends in `=` takes a value, which may be the next word.
_ROUTINE: Final[Mapping[str, str]] = {
    r"(python3? -m )?pytest": _PYTEST,
    r"(python3? -m )?mypy": _MYPY,
    r"python3? -m unittest": "-v -q -f -b -k= --verbose --quiet --failfast --buffer --locals",
    r"tsc": "-b -p --build --project --noEmit --pretty --strict --skipLibCheck --listFiles",
    r"eslint": "--quiet --ext= --max-warnings= --no-color --no-warn-ignored",
    r"ruff (check|format)": """
        -q -v --quiet --verbose --check --diff --select= --extend-select= --ignore= --exclude= --statistics
        --output-format= --line-length= --no-cache --no-fix --preview
    """,
    r"git status": "-s -b -v -z -u -uno -uall --short --branch --porcelain --untracked-files --ignored",
    r"git diff": _GIT_DIFF,
    r"git (log|show)": _GIT_LOG,
    r"git blame": "-w -s -e -l -M -C -L= --porcelain --line-porcelain --show-email --date=",
    r"git add": "-A -u -n -v -N --all --update --dry-run --verbose --intent-to-add",
    r"git commit": "-a -q -v -s -m= --all --quiet --verbose --signoff --message= --dry-run",
    r"cargo (test|build|check|clippy|fmt)": _CARGO,
    r"go (test|build|vet|fmt)": _GO,
    r"(npm|pnpm|yarn) (test|run \w[\w:-]*)": _SCRIPT,
}
# For rules written by hand: the options with which a program that mostly reads will write or run something.
_SURPRISING: Final[Mapping[str, str]] = {
    "find": r"-(delete|exec|execdir|ok|okdir|fls|fprint.*)",
    "fd": r"-[A-Za-z]*[xX].*|--exec.*",
    "git": r"--(output|ext-diff|upload-pack|receive-pack|exec|open-files-in-pager)(=.*)?|-O.*",
    "rg": r"--(pre|hostname-bin)(=.*)?",
    "sed": r"-[A-Za-z]*[iI].*|--i.*",
    "sort": r"-[A-Za-z]*o.*|--(o|co).*",
    "tree": r"-[A-Za-z]*o.*",
}
_GIT_SETTING: Final = re.compile(r"-c|--(config-env|exec-path)(=.*)?", re.DOTALL)


def routine_start(words: Sequence[Word]) -> list[Word]:
    """Return the first words that make this a routine command, or none."""
    return [*words[: _look_up(words)[0]]]


def covers_rest(words: Sequence[Word], named: int, folder: PurePath) -> bool:
    """Whether a rule that names a command's first `named` words also covers those that follow."""
    length, options = _look_up(words)
    if length:
        return _is_routine(words[max(length, named) :], options.split(), folder)
    surprising, rest = _SURPRISING.get(words[0]), words[named:]
    if surprising is None:
        return True
    if words[0] == "git" and named == 1 and rest and rest[0].startswith("-"):
        if rest[0] == "--no-pager":
            return covers_rest([words[0], *rest[1:]], named, folder)
        if any(map(_GIT_SETTING.fullmatch, rest)):
            return False
    return not any(re.fullmatch(surprising, word, re.DOTALL) for word in rest)


def _look_up(words: Sequence[Word]) -> tuple[int, str]:
    """Return how many words name the routine command, and its options."""
    for pattern, options in _ROUTINE.items():
        for length in range(1, min(len(words), 3) + 1):
            start = " ".join(words[:length])
            if start.count(" ") == length - 1 and re.fullmatch(pattern, start):
                return length, options
    return 0, ""


def _is_routine(arguments: Sequence[Word], options: Sequence[str], folder: PurePath) -> bool:
    is_value = False
    for word in arguments:
        if word.unquoted.startswith(("*", "?", "[")):
            return False  # A file's name could expand to any option.
        if re.match(r"-\S", word):
            if (takes_next := _takes_next(word, options)) is None:
                return False
            is_value = takes_next
        elif (is_value and not word.expands) or _is_inside(word, folder):
            is_value = False
        else:
            return False
    return True


def _takes_next(option: str, options: Sequence[str]) -> bool | None:
    """Whether the next word is this option's value. None for an option that is not listed."""
    name, attached, _ = option.partition("=")
    if option == "--" or name in options:
        return False
    if f"{name}=" in options:
        return not attached
    if "-race" in options:
        return None  # Go's options are words with one dash, never groups of letters.
    for position, letter in enumerate(option[1:], 2):
        if f"-{letter}=" in options:
            return position == len(option)
        if not (letter.isdigit() or f"-{letter}" in options):
            return None
    return False


def _is_inside(operand: Word, folder: PurePath) -> bool:
    """Whether a word, if it is a path, stays in the folder. `@file` would bring arguments of its own."""
    path = PurePath(operand)
    if operand.startswith(("~", "@")):
        return False
    if ".." in path.parts or (operand.expands and any(part.startswith(".") for part in path.parts)):
        return False
    return not path.anchor or path.is_relative_to(folder)

"""Which further arguments a rule for a command's first words covers.

For a routine command, "always" saves only the first words, and those cover the options listed here. For any
other it saves the exact command: allowing `rm build/x` must not allow `rm -rf ~`.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Final

from longwatch.core.shell_parsing import Word

_GIT_DIFF: Final = """
    -p -u -s -w -b -z -R -M -C -U -S= -G= --patch --no-patch --stat --shortstat --numstat --summary --raw
    --compact-summary --dirstat --name-only --name-status --unified --color --no-color --color-words
    --color-moved --word-diff --check --cached --staged --merge-base --diff-filter= --find-renames
    --no-renames --ignore-all-space --ignore-space-change --ignore-blank-lines --minimal --patience
    --histogram --function-context --relative --exit-code --quiet --no-ext-diff --no-textconv --binary
    -W -B -D -a -I= -l= --text --full-index --abbrev --no-prefix --src-prefix= --dst-prefix= --find-copies
    --diff-algorithm= --word-diff-regex= --ignore-space-at-eol --ignore-cr-at-eol --ignore-submodules
    --submodule --stat-width= --patch-with-stat --inter-hunk-context= --pickaxe-regex --pickaxe-all --ours
    --theirs --base --cc
"""
_GIT_LOG: Final = f"""{_GIT_DIFF}
    -i -n= -L= --max-count= --skip= --oneline --graph --all --branches --tags --remotes --decorate
    --no-decorate --format --pretty --abbrev-commit --date= --since= --until= --after= --before= --author=
    --committer= --grep= --follow --reverse --merges --no-merges --first-parent --left-right --topo-order
    -g -m -c -E -F -P --date-order --relative-date --parents --source --not --cherry --cherry-pick --boundary
    --cherry-mark --ancestry-path --full-history --simplify-by-decoration --all-match --invert-grep
    --regexp-ignore-case --extended-regexp --walk-reflogs --diff-merges= --no-walk --notes --no-notes
"""
_MYPY: Final = """
    -v -p= -m= --strict --pretty --ignore-missing-imports --check-untyped-defs --show-error-codes
    --show-column-numbers --no-error-summary --no-incremental --no-color-output --python-version= --platform=
    --follow-imports= --exclude= --verbose --package= --module= --show-error-context --show-traceback
    --explicit-package-bases --namespace-packages --disallow-untyped-defs --warn-unused-ignores
    --warn-unreachable --warn-return-any --no-implicit-optional --enable-error-code= --disable-error-code=
"""
_PYTEST: Final = """
    -q -v -x -s -l -k= -m= -r= -n= --quiet --verbose --exitfirst --maxfail= --tb= --lf --ff --sw
    --last-failed --failed-first --stepwise --co? --collect-only? --deselect= --ignore= --durations=
    --no-header --no-summary --disable-warnings --showlocals --capture= --color= --timeout= --cov --no-cov
    --strict-markers -W= -h -V --help --version --pythonwarnings= --nf --new-first --runxfail --full-trace
    --ignore-glob= --durations-min= --show-capture= --log-level= --log-cli-level= --doctest-modules --dist=
    --numprocesses= --import-mode= --setup-show --fixtures? --markers? --strict-config --cov-branch --reruns=
    --cov-fail-under= --asyncio-mode= --continue-on-collection-errors --disable-pytest-warnings --verbosity=
    --cov-report=term(-missing)?(:skip-covered)? -p=no:[\\w-]+
"""
_CARGO: Final = """
    -q -v -r -p= -j= -F= -D= -W= -A= --quiet --verbose --release --package= --workspace --all --exclude= --lib
    --bins --bin= --tests --test= --examples --example= --benches --doc --all-targets --features= --jobs=
    --all-features --no-default-features --locked --offline --frozen --no-fail-fast --no-deps
    --message-format= --color= --nocapture --show-output --exact --ignored --test-threads= --skip= --list?
    --no-run? --check? --bench= --profile= --keep-going --include-ignored --no-capture
"""
_GO: Final = """
    -v -n? -x -race -short -cover -failfast -json -benchmem -run= -skip= -bench= -count= -timeout= -parallel=
    -tags= -list= -p= -cpu= -shuffle= -benchtime= -covermode= -coverpkg= -trimpath -vet= -fullpath
"""
# These reach the project's script, or else mean nothing to the package manager.
_SCRIPT: Final = """
    -s -t= --silent --verbose --if-present --run --ci --bail --coverage --no-coverage --no-watch --watchAll
    --runInBand --passWithNoTests --testNamePattern= --testPathPattern= --grep= --no-color -i --watch=false
    --no-cache --maxWorkers= --testTimeout= --timeout= --detectOpenHandles --forceExit --onlyChanged
    --testPathPatterns= --findRelatedTests --quiet --reporter=(dot|verbose|spec|basic|json|tap|list|line)
"""
_PYTHON: Final = r"python[\d.]* -m "
# What may stand before a routine command's name. It stays part of the saved rule.
_LAUNCHER: Final = re.compile(r"\A((uv|poetry|pdm|pipenv|hatch) run |(npx|uvx|bunx|pnpm exec) )?([\w./-]*/)?")
# Each pattern of first words, and the options that change only what it looks at or how it reports.
# An option that ends in `=` takes a value, which may be the next word. With a pattern after the `=`, only
# those values are routine. One that ends in `?` makes the command a check or a dry run, so its rule keeps it.
_ROUTINE: Final[Mapping[str, str]] = {
    rf"({_PYTHON})?pytest": _PYTEST,
    rf"({_PYTHON})?mypy": _MYPY,
    rf"{_PYTHON}unittest": "-v -q -f -b -k= -s= -p= -t= --verbose --quiet --failfast --buffer --locals",
    r"tsc": """
        -b -p --build --project --noEmit? --pretty=(true|false) --pretty --strict --skipLibCheck --listFiles
    """,
    r"eslint": """
        --quiet --ext= --max-warnings= --no-color --no-warn-ignored --cache -f=(json|stylish)
        --format=(json|stylish)
    """,
    rf"({_PYTHON})?ruff (check|format)": """
        -q -v --quiet --verbose --check? --diff? --select= --extend-select= --ignore= --exclude= --statistics
        --output-format= --line-length= --no-cache --no-fix? --preview --target-version= --show-files?
        --extend-ignore= --extend-exclude= --force-exclude --exit-zero --show-fixes --isolated
    """,
    r"git status": """
        -s -b -v -z -u -uno -uall -unormal --short --long --branch --verbose --porcelain --untracked-files
        --ignored --show-stash --ahead-behind --no-renames --ignore-submodules
    """,
    r"git diff": _GIT_DIFF,
    r"git (log|show)": _GIT_LOG,
    r"git blame": """
        -w -s -e -l -n -f -p -t -M -C -L= --since= --porcelain --line-porcelain --show-email --date=
    """,
    r"git add": "-A -u -n? -v -N --all --update --dry-run? --verbose --intent-to-add",
    r"git commit": r"""
        -a -q -v -s -m= --all --quiet --verbose --signoff --message= --dry-run? --allow-empty --no-edit
        --fixup=\w+
    """,
    r"make \w[\w:.-]*": """
        -j -k -s -n? --jobs --keep-going --silent --dry-run? --no-print-directory V(ERBOSE)?=[01]
    """,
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


def routine_prefix(words: Sequence[Word], folder: PurePath) -> list[Word]:
    """Return the first words that "always" saves for a routine command, or none for any other."""
    words = canonical_form(words, folder)
    length, name, options = _find_routine_command(words)
    used = _options_used(words[length:], name, options, folder) if length else None
    return [] if used is None else words[: length + any(option.endswith("?") for option in used)]


def canonical_form(words: Sequence[Word], folder: PurePath) -> list[Word]:
    """Spell a command as a saved rule does: with no pager option, and with a checking option first."""
    if words[:2] in (["git", "--no-pager"], ["git", "-P"]):
        words = [words[0], *words[2:]]
    length, name, options = _find_routine_command(words)
    used = _options_used(words[length:], name, options, folder) or []
    checks = [Word.parse(option[:-1]) for option in used if option.endswith("?")]
    return [*words[:length], *checks[:1], *words[length:]]


def covers_rest(words: Sequence[Word], named: int, folder: PurePath) -> bool:
    """Whether a rule that names a command's first `named` words also covers those that follow."""
    length, name, options = _find_routine_command(words)
    # A rule for `make` or `uv run` alone is for whatever that runs.
    if length and named > length - len(name.split()) + name.startswith("make "):
        return _options_used(words[max(length, named) :], name, options, folder) is not None
    surprising, rest = _SURPRISING.get(words[0]), words[named:]
    if surprising is None:
        return True
    if words[0] == "git" and named == 1 and rest and rest[0].startswith("-"):
        if rest[0] == "--no-pager":
            return covers_rest([words[0], *rest[1:]], named, folder)
        if any(map(_GIT_SETTING.fullmatch, rest)):
            return False
    return not any(re.fullmatch(surprising, word, re.DOTALL) for word in rest)


def _find_routine_command(words: Sequence[Word]) -> tuple[int, str, list[str]]:
    """Return how many words name the routine command, its name without a launcher, and its options."""
    for length in range(1, min(len(words), 6) + 1):
        start = " ".join(words[:length])
        name = _LAUNCHER.sub("", start, count=1)
        for pattern, options in _ROUTINE.items():
            if start.count(" ") == length - 1 and re.fullmatch(pattern, name):
                return length, name, options.split()
    return 0, "", []


def _options_used(
    arguments: Sequence[Word], name: str, options: Sequence[str], folder: PurePath
) -> list[str] | None:
    """Return the listed options that the arguments use, or None if an argument is not routine."""
    program = name.partition(" ")[0]
    used: list[str] = []
    rest, is_value, has_ended = [*arguments], False, False
    while rest:
        word = rest.pop(0)
        if word.unquoted.startswith(("*", "?", "[")) and not (has_ended and program == "git"):
            return None  # A file's name could expand to any option.
        if rest and not (is_value or rest[0].expands) and _has_listed_value(f"{word}={rest[0]}", options):
            rest.pop(0)
        elif word == "--" or (_has_listed_value(word, options) and not word.expands):
            has_ended |= word == "--" and not is_value and program != "cargo"
            is_value = False
        elif re.match(r"-\S", word):
            if not (entries := _option_entries(word, options)):
                return None
            used += [] if is_value or has_ended else entries
            last = entries[-1]
            is_value = last.endswith("=") and word in (last[:-1], "-" + "".join(each[1] for each in entries))
        elif (is_value and not word.expands) or _is_routine_operand(word, program, folder):
            is_value = False
        else:
            return None
    return used


def _has_listed_value(option: str, options: Sequence[str]) -> bool:
    return any(re.fullmatch(entry, option) for entry in options if "=" in entry[:-1])


def _option_entries(option: str, options: Sequence[str]) -> list[str]:
    """Return the table's entries for an option or a group of letters, or none if one is not listed."""
    name = option.partition("=")[0]
    for entry in (name, f"{name}=", f"{option}?"):
        if entry in options:
            return [entry]
    if "-race" in options:
        return []  # Go's options are words with one dash, never groups of letters.
    entries = []
    for letter in option[1:]:
        listed = [entry for entry in options if entry.rstrip("=?") == f"-{letter}"]
        if not (listed or letter.isdigit()):
            return []
        entries += listed or [f"-{letter}"]
        if entries[-1].endswith("="):
            break
    return entries


def _is_routine_operand(operand: Word, program: str, folder: PurePath) -> bool:
    if program == "make":
        return operand.isdigit()  # Any other word is a target or a variable.
    if program == "tsc" and operand in ("false", "null"):
        return False  # It would switch `--noEmit` off.
    if program == "git" and re.match(r"@([{~^.]|\Z)", operand):
        return True
    # A path must stay in the folder, and `@file` would bring arguments of its own.
    path = PurePath(operand)
    if operand.startswith(("~", "@")):
        return False
    if ".." in path.parts or (operand.expands and any(part.startswith(".") for part in path.parts)):
        return False
    return not path.anchor or path.is_relative_to(folder)

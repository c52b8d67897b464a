"""The package managers of JavaScript and Python, and which of them a project uses."""

import contextlib
import json
import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final, Literal, NamedTuple, TypeAlias

from longwatch.bundled.shell_parser import ShellCommand, word_to_path

Verb: TypeAlias = Literal["sync", "add", "remove", "update"]


class _Manager(NamedTuple):
    language: str
    locks: tuple[str, ...]
    sync: str = "install"
    add: str = "add"
    remove: str = "remove"
    update: str = "update"
    dev_option: str = "--dev"


_MANAGERS: Final[Mapping[str, _Manager]] = {
    "pnpm": _Manager("js", ("pnpm-lock.yaml",), dev_option="-D"),
    "yarn": _Manager("js", ("yarn.lock",), update="upgrade"),
    "bun": _Manager("js", ("bun.lock", "bun.lockb")),
    "npm": _Manager(
        "js", ("package-lock.json", "npm-shrinkwrap.json"), add="install", remove="uninstall", dev_option="-D"
    ),
    "uv": _Manager("python", ("uv.lock",), sync="sync", update="sync --upgrade"),
    "poetry": _Manager("python", ("poetry.lock",), dev_option="--group dev"),
    "pdm": _Manager("python", ("pdm.lock",)),
    "pipenv": _Manager("python", ("Pipfile.lock",), add="install", remove="uninstall"),
    "pip": _Manager("python", ()),
}
_VERBS: Final[Mapping[str, Verb]] = {
    **dict.fromkeys(("install", "i", "add"), "add"),
    **dict.fromkeys(("ci", "sync", "lock"), "sync"),
    **dict.fromkeys(("remove", "rm", "uninstall", "un"), "remove"),
    **dict.fromkeys(("update", "up", "upgrade"), "update"),
}
_FOLDER_OPTIONS: Final = ("--prefix", "-C", "--cwd", "--dir", "--directory", "--project")
_PIP_OPTIONS: Final = ("-r", "--requirement", "-c", "-e", "--index-url", "-i", "--python")
_TAKE_A_VALUE: Final = (
    *_FOLDER_OPTIONS,
    *_PIP_OPTIONS,
    "--filter",
    "-F",
    "--workspace",
    "--group",
    "--registry",
)


class PackageRequest(NamedTuple):
    """A command that changes a project's packages."""

    manager: str
    verb: Verb
    packages: list[str]
    folder: Path
    command: ShellCommand
    rest: str
    """The arguments after the verb."""


def parse_package_request(command: ShellCommand) -> PackageRequest | None:
    if command.program not in _MANAGERS or command.has_option("-g", "--global", "--version", "-v"):
        return None
    pairs = zip(command.words, command.arguments, strict=False)
    operands = [word for before, word in pairs if before not in _TAKE_A_VALUE and not word.startswith("-")]
    verb_word, *packages = operands or ["install" if command.program == "yarn" else ""]
    if (verb := _VERBS.get(verb_word)) is None:
        return None
    packages = [each for each in packages if not each.startswith(".")]
    folder = word_to_path(command.option_value(*_FOLDER_OPTIONS) or ".", command.folder)
    rest = shlex.join(command.words[command.words.index(verb_word) + 1 :][:20]) if operands else ""
    if verb == "add" and not packages:
        verb = "sync"
    return PackageRequest(command.program, verb, packages, folder, command, rest[:500])


def wrong_manager_advice(request: PackageRequest) -> str | None:
    if request.manager == "pip" and _installs_outside_project(request):
        return None
    for folder in _project_folders(request.folder):
        if signs := _detect_managers(folder, _MANAGERS[request.manager].language):
            if request.manager in signs:
                return None
            name, sign = next(iter(signs.items()))
            return f"This project uses {name}, as {sign} shows. Use `{_equivalent_command(request, name)}`."
    return None


def _installs_outside_project(request: PackageRequest) -> bool:
    """Whether pip installs into a scratch environment, say, or installs the project's manager itself."""
    command = request.command
    return (
        command.has_option("-t", "--target")
        or (bool(request.packages) and all(each in _MANAGERS for each in request.packages))
        or not word_to_path(command.words[0], command.folder).is_relative_to(request.folder)
    )


def _project_folders(folder: Path) -> Iterator[Path]:
    """Yield the folder and its parents, up to the repository's top and never into the home folder."""
    for each in (folder, *folder.parents[:40]):
        if each == Path.home() != folder:
            return
        yield each
        if os.path.lexists(each / ".git"):
            return


def _detect_managers(folder: Path, language: str) -> dict[str, str]:
    """Return the managers that the folder uses, each with the file that shows it."""
    if language == "js" and (named := _declared_manager(folder / "package.json")) in _MANAGERS:
        return {named: f"packageManager in {folder / 'package.json'}"}
    return {
        name: str(folder / lock)
        for name, manager in _MANAGERS.items()
        for lock in manager.locks
        if manager.language == language and os.path.lexists(folder / lock)
    }


def _declared_manager(manifest: Path) -> str:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if manifest.is_file() and manifest.stat().st_size < 1_000_000:
            match json.loads(manifest.read_bytes()):
                case {"packageManager": str(named)}:
                    return named.partition("@")[0]
    return ""


def _equivalent_command(request: PackageRequest, name: str) -> str:
    manager = _MANAGERS[name]
    verbs = {"sync": manager.sync, "add": manager.add, "remove": manager.remove, "update": manager.update}
    words = [name, verbs[request.verb]]
    if request.verb == "add" and request.command.has_option("-D", "--dev", "--save-dev"):
        words.append(manager.dev_option)
    if request.verb != "sync" and "--upgrade" not in words[1]:
        words += map(shlex.quote, request.packages[:20])
    return " ".join(words)[:500]

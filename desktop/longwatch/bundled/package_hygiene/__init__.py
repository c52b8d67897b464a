"""Refuses installs that reach beyond the project, and a package manager that is not the project's."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.bundled.package_hygiene.managers import (
    PackageRequest,
    parse_package_request,
    wrong_manager_advice,
)
from longwatch.bundled.shell_parser import ShellCommand, TooComplex, parse_commands, word_to_path
from longwatch.plugin import Context, Deny, Plugin, PluginError, ToolCall

_MOST_CHECKED: Final = 100
_VENV: Final = "Use a virtual environment: `python3 -m venv .venv && .venv/bin/pip install {}`."
_SYSTEM_MANAGERS: Final = "apt|apt-get|aptitude|dnf|yum|zypper|brew|port|snap|flatpak|winget|choco|scoop"
_SYSTEM: Final = "Ask the user to install it, or use a copy that is inside the project."


class _GlobalInstall(NamedTuple):
    advice: str
    unless: tuple[str, ...] = ()
    """The options and variables that keep the install in a chosen folder."""


_ALWAYS_GLOBAL: Final[Mapping[str, _GlobalInstall]] = {
    "cargo b?install": _GlobalInstall(
        "Use `cargo install --root .tools {}`.", ("--root", "--list", "CARGO_INSTALL_ROOT")
    ),
    "go install": _GlobalInstall("Use `go run {0}`, or `GOBIN=$PWD/.tools go install {0}`.", ("GOBIN",)),
    "gem install": _GlobalInstall("Use `bundle add {}`.", ("-i", "--install-dir", "GEM_HOME")),
    "pipx install": _GlobalInstall("Use `pipx run {}`.", ("PIPX_HOME",)),
    "uv tool install": _GlobalInstall("Use `uvx {}`.", ("UV_TOOL_DIR",)),
    "yarn global (add|upgrade)": _GlobalInstall("Use `yarn add --dev {0}`, or `npx {0}`."),
    "composer global (require|update)": _GlobalInstall("Use `composer require --dev {}`."),
    f"({_SYSTEM_MANAGERS}) (re)?install|apk add": _GlobalInstall(_SYSTEM, ("-s", "--simulate")),
}
_GLOBAL_WITH_FLAG: Final[Mapping[str, str]] = {
    "npm (i|in|install|add|up|update|upgrade)": "Use `npx {0}`, or `npm install --save-dev {0}`.",
    "pnpm (i|install|add|up|update)": "Use `pnpm dlx {0}`, or `pnpm add --save-dev {0}`.",
    "bun (i|install|a|add|update)": "Use `bunx {0}`, or `bun add --dev {0}`.",
    "deno install": "Use `deno run {}`.",
    "dotnet tool (install|update)": "Use `dotnet tool install --local {}`.",
}


async def reason_to_refuse(
    commands: list[ShellCommand], which: Callable[[str], Awaitable[str]]
) -> str | None:
    """Say why the commands may not run, and what to use instead. `which` finds a program's path."""
    exported: set[str] = set()
    found: dict[str, str] = {}
    checked = 0
    for command in map(_as_pip, commands):
        exported |= _variables_exported_by(command)
        if command.has_option("--help", "-h", "--dry-run"):
            continue
        if advice := _global_install_advice(command, exported):
            return f"It installs outside the project. {advice}"
        if (request := parse_package_request(command)) is None or (checked := checked + 1) > _MOST_CHECKED:
            continue
        if {"sudo", "doas"} & {*command.wrappers}:
            return "It would install as root. Run it without sudo, in the project's own environment."
        if wrong := wrong_manager_advice(request):
            return wrong
        if request.manager == "pip" and request.verb != "remove" and not _names_target(command, exported):
            word = command.words[0]
            if "/" not in word and word not in found:
                found[word] = await which(word) if len(found) < 2 else ""
            if not _is_in_virtual_environment(found.get(word, word), request):
                return f"It installs outside a virtual environment. {_VENV.format(request.rest)}"
    return None


def _as_pip(command: ShellCommand) -> ShellCommand:
    """Rewrite `.venv/bin/python -m pip` as `.venv/bin/pip`."""
    if command.module != "pip" or "pip" not in command.words:
        return command
    folder, slash, _ = command.words[0].rpartition("/")
    rest = command.words[command.words.index("pip") + 1 :]
    return dataclasses.replace(command, words=[f"{folder}{slash}pip", *rest])


def _variables_exported_by(command: ShellCommand) -> set[str]:
    if command.program == "export":
        return {word.partition("=")[0] for word in command.arguments}
    activates = command.program in ("source", ".", "conda", "mamba", "micromamba", "pyenv") and any(
        "activate" in word for word in command.arguments[:1]
    )
    return {"VIRTUAL_ENV"} if activates or command.program == "workon" else set()


def _global_install_advice(command: ShellCommand, exported: set[str]) -> str | None:
    """Return what to use instead, if the command is a global install whatever the folder holds."""
    words = " ".join([command.program, *(word for word in command.operands if word[:1] != "+")])[:500]

    def advice_if_matching(pattern: str, advice: str) -> str | None:
        found = re.match(rf"(?:{pattern})(?: |$)", words)
        return found and advice.format(words[found.end() :] or "PACKAGE")

    for pattern, (advice, unless) in _ALWAYS_GLOBAL.items():
        if (given := advice_if_matching(pattern, advice)) and not command.has_option(*unless):
            return given if {*exported, *command.variables}.isdisjoint(unless) else None
    if command.has_option("-g", "--global") or command.option_value("--location") == "global":
        worded = (advice_if_matching(pattern, advice) for pattern, advice in _GLOBAL_WITH_FLAG.items())
        return None if _installs_into_own_folder(command) else next(filter(None, worded), None)
    if command.has_option("--user", "--system", "--break-system-packages"):
        return advice_if_matching("(uv )?pip install", _VENV)
    if command.program == "pacman" and any(re.fullmatch("-S[yu]*", word) for word in command.arguments):
        return _SYSTEM
    return None


def _installs_into_own_folder(command: ShellCommand) -> bool:
    prefix = command.option_value("--prefix", "--root")
    return prefix is not None and word_to_path(prefix, command.folder).is_relative_to(command.folder)


def _names_target(command: ShellCommand, exported: set[str]) -> bool:
    """Whether the command line itself says where pip installs."""
    if command.has_option("-t", "--target", "--prefix", "--root", "--python"):
        return True
    chosen = {"VIRTUAL_ENV", "PATH"} & {*exported, *command.variables}
    is_run_by_manager = any(each.endswith(" run") for each in command.wrappers)
    return "/" not in command.words[0] and (bool(chosen) or is_run_by_manager)


def _is_in_virtual_environment(program: str, request: PackageRequest) -> bool:
    if not program:
        return False
    path = word_to_path(program, request.folder)
    if not os.path.lexists(path.parent):
        return True  # An earlier command on the line creates the environment, or this one fails.
    marks: list[Path] = [path.parent.parent / "pyvenv.cfg"]
    if path.parent.parent.parent.name == "envs":  # Not conda's base, which is everybody's.
        marks.append(path.parent.parent / "conda-meta")
    return any(map(os.path.lexists, marks))


plugin = Plugin(
    "package-hygiene",
    description="Refuses global installs, and a package manager other than the one that the lock file shows.",
)


@plugin.before_tool(tool="shell")
async def check_install(ctx: Context, call: ToolCall) -> Deny | None:
    async def which(program: str) -> str:
        """Ask a shell for a program's path: commands get the login shell's PATH, which is not ours."""
        with contextlib.suppress(OSError, PluginError):
            return (await ctx.execute("sh", "-c", 'command -v "$0"', program, timeout=3)).stdout.strip()
        return ""

    try:
        commands = parse_commands(call.command or "", ctx.folder or Path.home())
    except TooComplex:
        return None
    reason = await reason_to_refuse(commands, which)
    return Deny(reason) if reason else None

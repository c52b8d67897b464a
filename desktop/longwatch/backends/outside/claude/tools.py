"""Mapping Claude Code's tools and arguments to ours."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Final, NamedTuple

from longwatch.backends.outside.contract import BRIDGE, OutsideCall
from longwatch.core.diffs import diff
from longwatch.core.limits import MIB
from longwatch.core.record import JsonObject
from longwatch.system.nofollow import open_file
from longwatch.system.paths import real_path


class _Equivalent(NamedTuple):
    tool: str
    names: Mapping[str, str]
    """Our name for each argument that has another."""


_PATH: Final = {"file_path": "path"}
_EQUIVALENTS: Final[Mapping[str, _Equivalent]] = {
    "Bash": _Equivalent("shell", {}),
    "PowerShell": _Equivalent("shell", {}),
    "Read": _Equivalent("read", _PATH),
    "Write": _Equivalent("write", _PATH),
    "Edit": _Equivalent("edit", {**_PATH, "old_string": "old", "new_string": "new", "replace_all": "all"}),
    "MultiEdit": _Equivalent("edit", _PATH),
    "NotebookEdit": _Equivalent("edit", {"notebook_path": "path"}),
    "Grep": _Equivalent("grep", {}),
    "Glob": _Equivalent("find", {}),
    "WebFetch": _Equivalent("fetch", {}),
}
MAPPED: Final = tuple(_EQUIVALENTS)
_BOOKKEEPING: Final = frozenset(
    {"ToolSearch", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"}
)
_SUBAGENTS: Final = ("Agent", "Task")
_UNWANTED: Final = (
    # Ours are lent, which pass over the paths that a rule guards.
    *("Grep", "Glob"),
    # These need its own screen, another folder, or a process that outlives the turn.
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree"),
    *("CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "Monitor", "Workflow"),
)
_PREVIEWED_BYTES: Final = 4 * MIB


def tools_option(allowed: frozenset[str]) -> str:
    """Return the option that offers only the tools the gate could allow. Only `shell` admits unknown ones."""
    known = {name: each.tool for name, each in _EQUIVALENTS.items()}
    known |= dict.fromkeys(_SUBAGENTS, "spawn_agent")
    offered = [name for name, tool in known.items() if tool in allowed and name not in _UNWANTED]
    if "shell" in allowed:
        return f"--disallowed-tools={','.join(sorted({*known, *_UNWANTED} - {*offered}))}"
    return f"--tools={','.join(offered)}"


def skips_gate(name: str, given: JsonObject) -> bool:
    """Return whether a call does nothing by itself: subagents' and the bridge's calls each reach the gate."""
    is_subagent = name in _SUBAGENTS and not given.get("isolation")
    return is_subagent or name in _BOOKKEEPING or name.startswith(f"mcp__{BRIDGE}__")


def reads_own_output(asked: JsonObject) -> bool:
    """Return whether a call reads a long result that Claude Code saved and showed only the start of."""
    match asked:
        case {"tool_name": "Read", "tool_input": {"file_path": str(path)}, "transcript_path": str(log)}:
            kept = real_path(log.removesuffix(".jsonl")) / "tool-results"
            return "\0" not in path and real_path(path).parent == kept
    return False


def as_call(use: str, name: str, given: JsonObject, folder: Path) -> OutsideCall:
    """Convert a tool use to our terms. It may read a file, for the diff."""
    if (equivalent := _EQUIVALENTS.get(name)) is None:
        return OutsideCall(use, name, given, revisable=True)
    # The description differs each time, and would make the same command pass for another.
    arguments = {equivalent.names.get(key, key): each for key, each in given.items() if key != "description"}
    if isinstance(path := arguments.get("path"), str) and Path(path).is_relative_to(folder):
        arguments["path"] = Path(path).relative_to(folder).as_posix()
    return OutsideCall(use, equivalent.tool, arguments, _preview_diff(arguments, folder), revisable=True)


def to_claude_input(name: str, arguments: JsonObject, folder: Path) -> JsonObject:
    if (equivalent := _EQUIVALENTS.get(name)) is None:
        return arguments
    if isinstance(path := arguments.get("path"), str):
        arguments = arguments | {"path": str(real_path(path, folder))}
    theirs = {ours: key for key, ours in equivalent.names.items()}
    return {theirs.get(key, key): value for key, value in arguments.items()}


def _preview_diff(arguments: JsonObject, folder: Path) -> str | None:
    match arguments:
        case {"path": str(path), "content": str(content)}:
            return diff(path, _file_text(path, folder), content).text
        case {"path": str(path), "old": str(old), "new": str(new)}:
            before = text if old and old in (text := _file_text(path, folder)) else old
            return diff(path, before, before.replace(old, new, -1 if arguments.get("all") else 1)).text
    return None


def _file_text(path: str, folder: Path) -> str:
    with contextlib.suppress(OSError, ValueError), open_file(real_path(path, folder)) as file:
        return file.read(_PREVIEWED_BYTES).decode(errors="replace")
    return ""

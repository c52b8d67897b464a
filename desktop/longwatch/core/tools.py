"""Declares each built-in tool, and gives a call's summary line and fingerprint.

The window and the command line read these declarations too. A tool's schema and code are in `tools/`.
"""

import json
import re
from collections.abc import Mapping
from typing import Final, Literal, NamedTuple

from pydantic import JsonValue
from pydantic_core import from_json

from longwatch.core.mcp_servers import direct_name, direct_prefix
from longwatch.core.messages import ToolCall
from longwatch.core.permissions import Effect
from longwatch.core.record import JsonObject
from longwatch.core.wording import one_line
from longwatch.core.workers import SUBMIT

_PLACEHOLDER: Final = re.compile(r"\{(\w+)\}")


class BuiltInTool(NamedTuple):
    """What the permission check, the tool lists and the front ends know of a tool."""

    summary: str
    """The template of a call's summary line. Its title ends before the first `{argument}`."""
    effect: Effect
    """The permission class, by which a chat's mode allows a call or asks."""
    target: Literal["file", "folder", "command", "url"] | None = None
    """What rules are matched against. The argument for a file or a folder is `path`."""
    question: str = ""
    """The heading of a call's approval."""
    groups: tuple[str, ...] = ()
    listed: Literal["by_name", "with_plugins", "never"] = "by_name"
    """How tool lists name it: among the built-in tools, among the plugins' tools, or not at all."""
    comes_with: str | None = None
    """The tool whose entry in a list brings this one too."""
    in_rules: bool = True
    """Whether a permission rule can name it."""
    outside: Literal["always", "never", "in_sandbox", "without_own_shell"] = "always"
    """When an outside agent, which has tools of its own, is offered this one."""
    card: Literal["worker", "message", "report"] | None = None
    """What the window shows under the summary line."""
    hint: str = ""
    """The tooltip of its box in a tool list."""


_FILES: Final = ("files",)
_INSPECT: Final = ("files", "inspect")

BUILT_IN_TOOLS: Final[Mapping[str, BuiltInTool]] = {
    # From inside the sandbox, only our `read` reaches attachments and whole results.
    "read": BuiltInTool(
        "Read {path}", Effect.READ, "file", "Read this file?", _INSPECT, outside="in_sandbox"
    ),
    "write": BuiltInTool("Write {path}", Effect.EDIT, "file", "Write this file?", _FILES, outside="never"),
    "edit": BuiltInTool("Edit {path}", Effect.EDIT, "file", "Change this file?", _FILES, outside="never"),
    "shell": BuiltInTool(
        "Shell {command}", Effect.ACT, "command", "Run this command?", outside="without_own_shell"
    ),
    "background": BuiltInTool(
        "Background command {id}", Effect.READ, comes_with="shell", outside="without_own_shell"
    ),
    "grep": BuiltInTool("Search {pattern} {path}", Effect.READ, "folder", "Search here?", _INSPECT),
    "find": BuiltInTool("Find {pattern} {path}", Effect.READ, "folder", "Search here?", _INSPECT),
    "fetch": BuiltInTool("Fetch {url}", Effect.ACT, "url", "Fetch this address?", outside="never"),
    "skill": BuiltInTool("Skill {name} {file}", Effect.READ, listed="with_plugins"),
    "ask_user": BuiltInTool("Question", Effect.READ),
    # READ, since the tool asks the user itself. A restart cannot reach the sandbox of an agent's own shell.
    "request_restart": BuiltInTool("Restart request {reason}", Effect.READ, outside="without_own_shell"),
    # Starting a worker changes nothing: each of the worker's own calls goes through the gate.
    "spawn_agent": BuiltInTool(
        "Worker {role} {task}",
        Effect.READ,
        card="worker",
        hint="Starts workers, with no more tools than these",
    ),
    "agent_output": BuiltInTool("Worker's report {id}", Effect.READ, comes_with="spawn_agent"),
    "cancel_agent": BuiltInTool("Cancel worker {id}", Effect.READ, comes_with="spawn_agent"),
    "irc": BuiltInTool(
        "Crew {op} {to} {message} {text}", Effect.READ, comes_with="spawn_agent", card="message"
    ),
    SUBMIT: BuiltInTool("Result {summary}", Effect.READ, listed="never", in_rules=False, card="report"),
    "mcp_search": BuiltInTool("Find tools {query}", Effect.READ, listed="never"),
    "mcp_list_tools": BuiltInTool("List tools {server}", Effect.READ, listed="never"),
    "mcp_describe": BuiltInTool("Describe {server} {tool}", Effect.READ, listed="never"),
    "mcp_list_resources": BuiltInTool("List resources {server}", Effect.READ, listed="never"),
    # Rules name these two as `server__tool`.
    "mcp_call": BuiltInTool("MCP {tool} {args}", Effect.ACT, listed="never", in_rules=False),
    "mcp_read_resource": BuiltInTool(
        "Read resource {server} {uri}", Effect.ACT, listed="never", in_rules=False
    ),
}

TOOLS: Final = tuple(
    name for name, tool in BUILT_IN_TOOLS.items() if tool.listed == "by_name" and not tool.comes_with
)
"""The built-in tools that have an entry of their own in a tool list."""
ADDED_TOOLS: Final = tuple(name for name, tool in BUILT_IN_TOOLS.items() if tool.listed == "with_plugins")


def card_of(call: ToolCall) -> str | None:
    return tool.card if (tool := BUILT_IN_TOOLS.get(call.name)) else None


def may_start_workers(call: ToolCall) -> bool:
    """Say whether a call may set a worker to work, which a plugin's tool or a message can do too."""
    return card_of(call) == "worker" or call.name not in TOOLS


class Headline(NamedTuple):
    """A call's summary line: a title such as "Read", and a subject such as a path."""

    title: str
    subject: str

    def __str__(self) -> str:
        return f"{self.title} {self.subject}".rstrip()


def headline(call: ToolCall) -> Headline:
    """Return a call's summary line. With no template, that is the tool's name and all of its arguments."""
    name, arguments = call.name, arguments_of(call)
    if call.summary_template:
        title, subject = _fill_template(call.summary_template, arguments)
        title = title or name
    else:
        if "__" in name:
            server, _, tool = name.partition("__")
            name, arguments = "mcp_call", {"server": server, "tool": tool, "args": arguments}
        given: JsonObject = {key: value for key, value in arguments.items() if value}
        if name in BUILT_IN_TOOLS:
            title, subject = _fill_template(BUILT_IN_TOOLS[name].summary, given)
        else:
            title, subject = name, " ".join(map(_as_text, given.values()))
        if name == "mcp_call":
            title = str(arguments.get("server", title))
    return Headline(one_line(title, 60), one_line(subject, 200))


def placeholders(template: str) -> list[str]:
    """Return the names of the arguments that a summary template shows."""
    return _PLACEHOLDER.findall(template)


def _fill_template(template: str, arguments: JsonObject) -> tuple[str, str]:
    """Return the words before the first with a placeholder, and the rest with the arguments put in."""
    first = re.search(rf"\S*{_PLACEHOLDER.pattern}", template)
    title, rest = (template[: first.start()], template[first.start() :]) if first else (template, "")
    return title, _PLACEHOLDER.sub(lambda found: _as_text(arguments.get(found[1])), rest)


def _as_text(value: JsonValue) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def arguments_of(call: ToolCall) -> JsonObject:
    """Return a call's arguments, or nothing if the model sent anything but an object."""
    return _parse_object(call.arguments)


def call_fingerprint(call: ToolCall) -> str:
    """Return a key that ignores spacing, time limits and how a call names an MCP tool."""
    name, arguments = call.name, arguments_of(call)
    if name == "mcp_call":
        server, tool = str(arguments.get("server")), str(arguments.get("tool"))
        name = direct_name(server, tool.removeprefix(f"{server}__").removeprefix(direct_prefix(server)))
        arguments = _parse_object(arguments.get("args") or arguments.get("arguments"))
    arguments.pop("timeout", None)
    spelled = json.dumps({key: value for key, value in arguments.items() if value}, sort_keys=True)
    return name + re.sub(r"\s|\\[nrt]", "", spelled)


def _parse_object(given: JsonValue) -> JsonObject:
    try:
        parsed = from_json(given) if isinstance(given, str) else given
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}

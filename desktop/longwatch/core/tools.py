"""How a tool call reads on one line, and when two calls are the same."""

import json
import re
from collections.abc import Mapping
from typing import Final, NamedTuple

from pydantic import JsonValue
from pydantic_core import from_json

from longwatch.core.mcp_servers import direct_name, direct_prefix
from longwatch.core.messages import ToolCall
from longwatch.core.record import JsonObject
from longwatch.core.wording import one_line

_LOOKS: Final[Mapping[str, tuple[str, tuple[str, ...]]]] = {
    "read": ("Read", ("path",)),
    "write": ("Write", ("path",)),
    "edit": ("Edit", ("path",)),
    "shell": ("Shell", ("command",)),
    "background": ("Background command", ("id",)),
    "grep": ("Search", ("pattern", "path")),
    "find": ("Find", ("pattern", "path")),
    "fetch": ("Fetch", ("url",)),
    "skill": ("Skill", ("name", "file")),
    "ask_user": ("Question", ()),
    "request_restart": ("Restart request", ("reason",)),
    "spawn_agent": ("Worker", ("role", "task")),
    "agent_output": ("Worker's report", ("id",)),
    "cancel_agent": ("Cancel worker", ("id",)),
    "irc": ("Crew", ("op", "to", "message", "text")),
    "submit_result": ("Result", ("summary",)),
    "mcp_list_tools": ("List tools", ("server",)),
    "mcp_describe": ("Describe", ("server", "tool")),
    "mcp_call": ("MCP", ("tool", "args")),
    "mcp_search": ("Find tools", ("query",)),
    "mcp_list_resources": ("List resources", ("server",)),
    "mcp_read_resource": ("Read resource", ("server", "uri")),
}


class Headline(NamedTuple):
    title: str
    subject: str

    def __str__(self) -> str:
        return f"{self.title} {self.subject}".rstrip()


def headline(call: ToolCall) -> Headline:
    name, arguments = call.name, _object(call.arguments)
    if "__" in name:
        server, _, tool = name.partition("__")
        name, arguments = "mcp_call", {"server": server, "tool": tool, "args": arguments}
    title, keys = _LOOKS.get(name, (name, tuple(arguments)))
    if name == "mcp_call":
        title = str(arguments.get("server", title))
    values = (arguments[key] for key in keys if arguments.get(key))
    words = (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values)
    return Headline(one_line(title, 60), one_line(" ".join(words), 200))


def arguments_of(call: ToolCall) -> JsonObject:
    """Empty if the model sent anything but an object."""
    return _object(call.arguments)


def call_fingerprint(call: ToolCall) -> str:
    """Equal for two calls that differ only in spacing, time limits or how they name an MCP tool."""
    name, arguments = call.name, _object(call.arguments)
    if name == "mcp_call":
        server, tool = str(arguments.get("server")), str(arguments.get("tool"))
        name = direct_name(server, tool.removeprefix(f"{server}__").removeprefix(direct_prefix(server)))
        arguments = _object(arguments.get("args") or arguments.get("arguments"))
    arguments.pop("timeout", None)
    spelled = json.dumps({key: value for key, value in arguments.items() if value}, sort_keys=True)
    return name + re.sub(r"\s|\\[nrt]", "", spelled)


def _object(given: JsonValue) -> JsonObject:
    try:
        parsed = from_json(given) if isinstance(given, str) else given
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}

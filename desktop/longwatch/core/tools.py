"""Gives a tool call's summary line, arguments and fingerprint."""

import json
import re
from typing import Final, NamedTuple

from pydantic import JsonValue
from pydantic_core import from_json

from longwatch.core.mcp_servers import direct_name, direct_prefix
from longwatch.core.messages import ToolCall
from longwatch.core.record import JsonObject
from longwatch.core.wording import one_line

_PLACEHOLDER: Final = re.compile(r"\{(\w+)\}")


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
        if call.display:
            title, subject = _fill_template(call.display.summary, given)
        else:
            title, subject = name, " ".join(map(_as_text, given.values()))
        if name == "mcp_call":
            title = str(arguments.get("server", title))
    return Headline(one_line(title, 60), one_line(subject, 200))


def placeholder_names(template: str) -> list[str]:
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

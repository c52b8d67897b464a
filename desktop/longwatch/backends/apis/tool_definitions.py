"""Adapting tool definitions to the limits of one provider."""

import json
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple, Self

from pydantic_ai.tools import ToolDefinition

from longwatch.backends.apis.schema_rewriting import portable_schema
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.json_values import as_list, as_object, fix_surrogates, json_text
from longwatch.core.messages import Part, ToolCall, ToolSpec
from longwatch.core.record import JsonObject
from longwatch.core.wording import one_line

# Anthropic's rule for the names of arguments, and any server may pass a request on to Anthropic.
_NOT_IN_A_NAME: Final = re.compile(r"[^A-Za-z0-9_.-]")
_NAME_CHARACTERS: Final = 64

_log: Final = logging.getLogger(__name__)


@dataclass(frozen=True)
class ToolLimits:
    narrow: bool = False
    """Whether the provider makes a grammar of the schemas, or may pass them on to one that does."""
    most_tools: int | None = None
    description_characters: int | None = None

    @classmethod
    def of(cls, endpoint: ProviderEndpoint) -> Self:
        if endpoint.api == "google":
            return cls(narrow=True, most_tools=512)
        if endpoint.api == "anthropic":
            return cls(narrow=not endpoint.is_preset("anthropic"))
        narrow = not endpoint.is_preset("openai")
        if narrow and endpoint.on_this_computer:
            return cls(narrow=True)
        return cls(narrow, 128, 1024 if endpoint.api == "openai" else None)


class _Adapted(NamedTuple):
    spec: ToolSpec
    definition: ToolDefinition
    real_names: dict[str, str]
    """The real name of each renamed argument, by the name that the model knows."""


class StepTools:
    def __init__(self, tools: Sequence[_Adapted], left_out: Sequence[str]) -> None:
        self.definitions = [tool.definition for tool in tools]
        self.remark = ""
        """What the model should know of the tools that it does not get."""
        if left_out:
            names = one_line(", ".join(left_out), 2000)
            self.remark = (
                f"Your provider takes only {len(tools)} tools, so these are not offered to you: {names}. "
                "If you need one, tell the user to switch off other tools of the MCP servers."
            )
        self._real_names = {tool.spec.name: tool.real_names for tool in tools if tool.real_names}

    def restore_argument_names(self, part: Part) -> Part:
        if not isinstance(part, ToolCall) or not (names := self._real_names.get(part.name)):
            return part
        try:
            arguments = {names.get(name, name): value for name, value in json.loads(part.arguments).items()}
        except (ValueError, AttributeError, RecursionError):
            return part  # The gate tells the model what is wrong with them.
        return part.but(arguments=fix_surrogates(json_text(arguments)))


class ToolAdapter:
    """Adapts each tool once, and again only when its server has changed it."""

    def __init__(self, rules: ToolLimits) -> None:
        self._rules = rules
        self._known: dict[str, _Adapted] = {}
        self._left_out: list[str] = []

    def for_step(self, specs: Iterable[ToolSpec]) -> StepTools:
        """Adapt the tools for one model request. Over the provider's limit, MCP tools are dropped first."""
        tools = {spec.name: spec for spec in specs}
        ours_first = sorted(tools, key=_is_mcp_tool)
        left_out = ours_first[self._rules.most_tools or len(tools) :]
        if left_out and left_out != self._left_out:
            _log.warning("The provider takes too few tools. Left out: %s", ", ".join(left_out))
            self._left_out = left_out
        for name in left_out:
            del tools[name]
        return StepTools([self._adapt(spec) for spec in tools.values()], left_out)

    def _adapt(self, spec: ToolSpec) -> _Adapted:
        if (known := self._known.get(spec.name)) and (known.spec is spec or known.spec == spec):
            return known
        description, schema, real_names = spec.description, spec.input_schema, dict[str, str]()
        if _is_mcp_tool(spec.name):
            # Python's JSON lets infinities and lone surrogates through.
            schema = json.loads(fix_surrogates(json_text(schema)), parse_constant=str)
            schema = portable_schema(schema, narrow=self._rules.narrow)
            real_names = _rename_arguments(schema)
            # Few chat templates show the description of the arguments as a whole.
            texts = dict.fromkeys([fix_surrogates(description).strip(), str(schema.pop("description", ""))])
            description = "\n\n".join(filter(None, texts)) or spec.name
            if len(description) > (most := self._rules.description_characters or len(description)):
                schema["description"], description = description, one_line(description, most)
        # Left open, the Responses API and pydantic-ai would each switch to strict mode by themselves.
        definition = ToolDefinition(
            name=spec.name, description=description, parameters_json_schema=schema, strict=False
        )
        self._known[spec.name] = _Adapted(spec, definition, real_names)
        return self._known[spec.name]


def _is_mcp_tool(name: str) -> bool:
    """Return whether a name is `server__tool`. Our own tools are written to suit every provider."""
    return "__" in name


def _rename_arguments(schema: JsonObject) -> dict[str, str]:
    """Rename, in place, the arguments that providers refuse. Return each real name by its new name."""
    properties, sent = as_object(schema["properties"]), dict[str, str]()
    for name in properties:
        plain = stem = _NOT_IN_A_NAME.sub("_", name)[:_NAME_CHARACTERS] or "_"
        number = 1
        while plain != name and (plain in properties or plain in sent.values()):
            number += 1
            plain = f"{stem[: _NAME_CHARACTERS - 8]}_{number}"
        sent[name] = plain
    renamed = {plain: name for name, plain in sent.items() if plain != name}
    for name in renamed.values():
        argument = as_object(properties[name])
        properties[name] = argument | {"description": f"`{name}`. {argument.get('description', '')}".strip()}
    schema["properties"] = {sent[name]: argument for name, argument in properties.items()}
    if "required" in schema:
        schema["required"] = [sent[str(name)] for name in as_list(schema["required"])]
    return renamed

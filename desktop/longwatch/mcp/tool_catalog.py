"""A server's tools and prompts as the config and the model see them, and searching tools by keyword."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Final

from longwatch.core import wording
from longwatch.core.config import McpServer
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.limits import CHARACTERS_A_TOKEN
from longwatch.core.mcp_servers import ServerPrompt, ServerState, ServerTool, direct_name
from longwatch.core.mentions import prompt_command_name
from longwatch.core.messages import ToolSpec
from longwatch.mcp.results import ServerListing

_NAME_WEIGHT: Final = 3
_SATURATION: Final = 1.2
_LENGTH_WEIGHT: Final = 0.5
# Han and kana have no spaces between words, so each character counts as one.
_WORD: Final = re.compile(r"[\u3040-\u9fff]|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z\u3040-\u9fff]+|\d+")
_ENDING: Final = re.compile(r"(?<=\w\w\w)(ies|ing|es|ed|e|y|(?<!s)s)$")


def rank_tools(query: str, tools: Sequence[tuple[str, ServerTool]]) -> list[tuple[str, ServerTool]]:
    """Return the (server, tool) pairs that have any of the words, best first by BM25."""
    documents = [_word_counts(server, tool) for server, tool in tools]
    usual_length = sum(document.total() for document in documents) / max(len(documents), 1)
    scores = [0.0] * len(documents)
    for word in set(_stemmed_words(query)):
        having = [index for index, document in enumerate(documents) if word in document]
        rarity = math.log(1 + (len(documents) - len(having) + 0.5) / (len(having) + 0.5))
        for index in having:
            count, length = documents[index][word], documents[index].total() / usual_length
            scores[index] += rarity * count / (count + _SATURATION * (1 + _LENGTH_WEIGHT * (length - 1)))
    order = sorted((index for index, score in enumerate(scores) if score), key=lambda index: -scores[index])
    return [tools[index] for index in order]


def _word_counts(server: str, tool: ServerTool) -> Counter[str]:
    properties = tool.input_schema.get("properties")
    arguments = " ".join(properties) if isinstance(properties, dict) else ""
    return Counter(
        _stemmed_words(f"{tool.name} {tool.title}") * _NAME_WEIGHT
        + _stemmed_words(f"{server} {tool.description} {arguments}")
    )


def _stemmed_words(text: str) -> list[str]:
    return [_ENDING.sub("", word.casefold()) for word in _WORD.findall(text)]


class ServerCatalog:
    def __init__(self, server: str, config: McpServer, listing: ServerListing) -> None:
        self.listing = listing
        self._server = server
        self._config = config

    @cached_property
    def all_tools(self) -> tuple[ServerTool, ...]:
        off = set(self._config.disabled_tools)
        return tuple(
            tool.but(enabled=tool.name not in off, tokens=_estimate_tokens(tool))
            for tool in self.listing.tools
        )

    @cached_property
    def tools(self) -> tuple[ServerTool, ...]:
        return tuple(tool for tool in self.all_tools if tool.enabled)

    @cached_property
    def direct_tools(self) -> tuple[ServerTool, ...]:
        """The tools that a model gets beside our own, under their `server__tool` names."""
        exposed = self.tools if self._config.expose == "direct" else ()
        return tuple(tool.but(name=direct_name(self._server, tool.name)) for tool in exposed)

    @cached_property
    def system_prompt_line(self) -> str:
        about = wording.one_line(self.listing.about or ", ".join(tool.name for tool in self.tools), 160)
        has = wording.count(len(self.tools), "tool") + (", resources" if self.listing.has_resources else "")
        return f"- {self._server} ({has}): {about}".rstrip(": ")

    def has_tool(self, name: str) -> bool:
        return name in self._tools_by_any_name

    def tool(self, name: str) -> ServerTool:
        """Find an enabled tool by its bare name or as `server__tool`."""
        tool = self._tools_by_any_name.get(name)
        if tool is None:
            names = [tool.name for tool in self.tools]
            hint = did_you_mean(name.removeprefix(f"{self._server}__"), names)
            known = wording.one_line(", ".join(names), 2000) or "none"
            raise UserError(f"The server {self._server} has no tool {name}.{hint} It has: {known}.")
        if not tool.enabled:
            raise UserError(f"The tool {tool.name} of the server {self._server} is switched off.")
        return tool

    def prompt(self, name: str) -> ServerPrompt:
        """Find one of the server's MCP prompts by name, or raise UserError."""
        wanted = prompt_command_name(self._server, name)
        prompts = {prompt_command_name(self._server, prompt.name): prompt for prompt in self.listing.prompts}
        if wanted not in prompts:
            hint = did_you_mean(f"/{wanted}", (f"/{known}" for known in prompts))
            raise UserError(
                f"The server {self._server} has no prompt {wording.one_line(name, 60)}.{hint} "
                "To send this as a message, start it with a space."
            )
        return prompts[wanted]

    def with_counts(self, state: ServerState) -> ServerState:
        tokens = (
            sum(map(_estimate_tokens, self.direct_tools)) + len(self.system_prompt_line) // CHARACTERS_A_TOKEN
        )
        return state.but(
            product=self.listing.product,
            revision=self.listing.revision,
            tools=len(self.tools),
            tokens=tokens if state.status == "connected" else 0,
            prompts=len(self.listing.prompts),
            has_resources=self.listing.has_resources,
        )

    @cached_property
    def _tools_by_any_name(self) -> dict[str, ServerTool]:
        tools = self.all_tools
        return (
            {direct_name(self._server, tool.name): tool for tool in tools}
            | {f"{self._server}__{tool.name}": tool for tool in tools}
            | {tool.name: tool for tool in tools}
        )


def _estimate_tokens(tool: ToolSpec) -> int:
    return len(tool.name + tool.description + json.dumps(tool.input_schema)) // CHARACTERS_A_TOKEN

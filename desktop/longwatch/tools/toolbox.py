"""The registry of tools, and which of them a run is offered."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from longwatch.core import tool_lists
from longwatch.core.config import Config
from longwatch.core.messages import ToolCall, ToolSpec
from longwatch.core.tool_lists import ToolList
from longwatch.tools.tool import RunState, Tool


class Toolbox:
    def __init__(self, config: Callable[[], Config]) -> None:
        self._config = config
        self._built_in: dict[str, Tool[Any]] = {}
        self._from_plugins: Mapping[str, Tool[Any]] = {}

    def add(self, *tools: Tool[Any]) -> None:
        self._built_in |= {tool.name: tool for tool in tools}

    def set_plugin_tools(self, tools: Mapping[str, Tool[Any]]) -> None:
        self._from_plugins = tools

    @property
    def added(self) -> tuple[str, ...]:
        """The names that a tool list may have beside those of `tool_lists.TOOLS`."""
        return ("skill", *self._from_plugins)

    def find(self, name: str) -> Tool[Any] | None:
        return self._built_in.get(name) or self._from_plugins.get(name)

    def tool_list(self, entries: Sequence[str] | None) -> ToolList:
        """Expand the groups and saved lists among the entries."""
        return ToolList.of(entries, self._config(), self.added)

    def checked(self, entries: Sequence[str] | None) -> tuple[str, ...] | None:
        """Return a tool list that a user gave, or raise if it names something unknown."""
        return tool_lists.checked(entries, self._config(), self.added)

    def offered(self, run: RunState) -> list[ToolSpec]:
        """Return what the model is told of the tools that the run may use. Aliases come last."""
        tools = {**self._built_in, **self._from_plugins}
        names = dict.fromkeys([*tool_lists.TOOLS, *tools])
        specs = (spec for name in names for spec in tools[name].specs(run))
        return sorted(specs, key=lambda spec: spec.name not in tools)

    def resolve_alias(self, call: ToolCall) -> ToolCall:
        """Return the call that is meant, if it uses another name for one of the tools."""
        return next(filter(None, (tool.from_alias(call) for tool in self._built_in.values())), call)

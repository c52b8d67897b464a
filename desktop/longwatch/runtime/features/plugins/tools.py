"""Adapts a plugin's tool to the `Tool` interface that the gate runs."""

import asyncio
import json

from pydantic_core import to_json

from longwatch.core import wording
from longwatch.core.permissions import Access, Effect
from longwatch.plugin import Context
from longwatch.runtime.features.plugins.declarations import ReadyTool
from longwatch.runtime.features.plugins.hooks import HOOK_SECONDS, call_context_of
from longwatch.runtime.features.plugins.index import Offered
from longwatch.runtime.features.plugins.results import require_text
from longwatch.runtime.features.plugins.running_plugin import maybe_await
from longwatch.runtime.features.plugins.signatures import as_keywords
from longwatch.tools.argument_paths import paths_in_arguments
from longwatch.tools.tool import Arguments, Output, Preview, Tool, ToolContext


class PluginTool(Tool[Arguments]):
    def __init__(self, offered: Offered[ReadyTool]) -> None:
        self._plugin, self._tool = offered
        self.name = self._tool.spec.name
        self.spec = self._tool.spec
        self.arguments = self._tool.arguments
        self.summary = self._tool.summary or ""
        self.effect = Effect.READ if self._tool.read_only else Effect.ACT

    async def access(self, arguments: Arguments, context: ToolContext) -> Access:
        paths = await asyncio.to_thread(paths_in_arguments, self.hook_arguments(arguments), context.folder)
        return Access(self.name, self.effect, mentioned=paths)

    async def preview(self, arguments: Arguments, context: ToolContext) -> Preview:
        given = self.hook_arguments(arguments)
        shown = json.dumps(given, indent=2, ensure_ascii=False) if given else ""
        if (question := self._tool.question) is None:
            return Preview(f"Use {self.name}, from the plugin {self._plugin.name}?", shown)

        async def ask(plugin_context: Context) -> str:
            return require_text(await maybe_await(question(plugin_context, **as_keywords(arguments))))

        call_context = call_context_of(context)
        title = await self._plugin.call(f"in the question of {self.name}", ask, call_context, HOOK_SECONDS)
        return Preview(wording.one_line(title, 300), shown)

    async def run(self, arguments: Arguments, context: ToolContext) -> Output:
        async def run(plugin_context: Context) -> str:
            result = await maybe_await(self._tool.function(plugin_context, **as_keywords(arguments)))
            if isinstance(result, str):
                return require_text(result)
            return "" if result is None else to_json(result).decode()

        call_context = call_context_of(context)
        return Output(await self._plugin.call(f"in its tool {self.name}", run, call_context) or "[Done.]")

"""A plugin's tool, as the gate knows tools."""

import asyncio
import json

from pydantic_core import to_json

from longwatch.core import wording
from longwatch.core.permissions import Access, Effect
from longwatch.plugin import Context
from longwatch.runtime.features.plugins.contents import ReadyTool
from longwatch.runtime.features.plugins.hooks import HOOK_SECONDS
from longwatch.runtime.features.plugins.index import Offered
from longwatch.runtime.features.plugins.invocation import CallContext
from longwatch.runtime.features.plugins.loaded import settled
from longwatch.runtime.features.plugins.results import valid
from longwatch.runtime.features.plugins.signatures import keywords
from longwatch.tools.named_paths import named_paths
from longwatch.tools.tool import Arguments, Output, Preview, Tool, ToolContext


class PluginTool(Tool[Arguments]):
    def __init__(self, offered: Offered[ReadyTool]) -> None:
        self._plugin, self._tool = offered
        self.name = self._tool.spec.name
        self.spec = self._tool.spec
        self.arguments = self._tool.arguments

    async def access(self, arguments: Arguments, scene: ToolContext) -> Access:
        paths = await asyncio.to_thread(named_paths, self.shown(arguments), scene.folder)
        return Access(self.name, Effect.READ if self._tool.read_only else Effect.ACT, mentioned=paths)

    async def preview(self, arguments: Arguments, scene: ToolContext) -> Preview:
        shown = json.dumps(given, indent=2, ensure_ascii=False) if (given := self.shown(arguments)) else ""
        if (question := self._tool.question) is None:
            return Preview(f"Use {self.name}, from the plugin {self._plugin.name}?", shown)

        async def ask(context: Context) -> str:
            return valid(await settled(question(context, **keywords(arguments))))

        call_context = CallContext(scene.chat, scene.run, scene.requester)
        title = await self._plugin.call(f"in the question of {self.name}", ask, call_context, HOOK_SECONDS)
        return Preview(wording.one_line(title, 300), shown)

    async def run(self, arguments: Arguments, scene: ToolContext) -> Output:
        async def run(context: Context) -> str:
            result = await settled(self._tool.function(context, **keywords(arguments)))
            return (
                valid(result)
                if isinstance(result, str)
                else ""
                if result is None
                else to_json(result).decode()
            )

        call_context = CallContext(scene.chat, scene.run, scene.requester)
        return Output(await self._plugin.call(f"in its tool {self.name}", run, call_context) or "[Done.]")

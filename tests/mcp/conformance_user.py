"""A user who adds a scenario's server, says yes to all that it asks, and tries all that it offers."""

import asyncio
import contextlib

from longwatch.core.config import McpServer, OAuth
from longwatch.rpc.methods import mcp
from longwatch.rpc.methods.inbox import Answer
from tests.support.scripted_model import say
from tests.support.waiting import until

_SERVER = "suite"
_CLIENT_DOCUMENT = "https://conformance-test.local/client-metadata.json"
_SAMPLES = {"string": "x", "number": 2, "integer": 2, "boolean": True}


class User:
    def __init__(self, app, model, browser):
        self._app = app
        self._call = app.call
        self._model = model
        self._browser = browser

    async def play(self, name, url, context):
        """Raises the first error that Longwatch shows."""
        client_id = _CLIENT_DOCUMENT if name == "auth/basic-cimd" else context.get("client_id")
        oauth = OAuth(client_id=client_id, client_secret=context.get("client_secret"))
        await self._call(mcp.SaveServer(name=_SERVER, server=McpServer(url=url, oauth=oauth)))
        answering = asyncio.create_task(self._answer_prompts())
        try:
            await until(self._has_settled)
            await self._try_everything(context)
        finally:
            answering.cancel()
            await self._call(mcp.RemoveServer(name=_SERVER))
            with contextlib.suppress(asyncio.CancelledError):
                await answering

    async def _has_settled(self):
        (state,) = await self._call(mcp.ListServers(settled=True))
        return state.error != "It needs you to sign in."

    async def _answer_prompts(self):
        while True:
            prompt = await self._app.prompt()
            required = {
                field.name: _SAMPLES.get(field.kind, "x")
                for field in prompt.fields
                if field.required and field.default is None
            }
            value = required if prompt.kind == "form" else prompt.options[0].value
            if page := (await self._call(Answer(prompt=prompt.id, value=value))).url_to_open:
                await self._browser.get(page)

    async def _try_everything(self, context):
        tools = await self._call(mcp.ListServerTools(server=_SERVER))
        calls = [(each["name"], each["arguments"]) for each in context.get("toolCalls", ())]
        for tool, arguments in calls or [(tool.name, _arguments(tool, tools)) for tool in tools]:
            await self._call(mcp.CallServerTool(server=_SERVER, tool=tool, args=arguments))
        for resource in await self._call(mcp.ListResources(server=_SERVER)):
            await self._call(mcp.ReadResource(server=_SERVER, uri=resource.uri))
        for prompt in await self._call(mcp.ListServerPrompts(server=_SERVER)):
            self._model.script(say("Done."))
            await self._app.ask(f"/{_SERVER}:{prompt.name}")


def _arguments(tool, tools):
    if tool.name == "json_schema_echo":
        return {"schema": tools[0].input_schema}
    properties = tool.input_schema.get("properties", {})
    return {
        name: _SAMPLES.get(properties[name].get("type")) for name in tool.input_schema.get("required", ())
    }

"""The methods that look at MCP servers and use them by hand."""

import asyncio
import base64
import contextlib
import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pydantic_core import to_json

from longwatch.agent.model_retry import sampling_query
from longwatch.backends.contract import Backend
from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import MIB, RPC_MESSAGE_BYTES, TOOL_RESULT_FILES
from longwatch.core.mcp_servers import Resource, ServerPrompt, ServerState, ServerTool
from longwatch.core.messages import Reply
from longwatch.core.prompts import Prompt
from longwatch.mcp import requests
from longwatch.mcp.requester import Requester, Sampling
from longwatch.mcp.results import McpResult, NoAnswer, ResultFile
from longwatch.mcp.server import ManagedServer
from longwatch.mcp.servers import Servers
from longwatch.rpc.methods import mcp as rpc
from longwatch.runtime.kernel.commands import CommandCall
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.inbox import Inbox
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.store.store import Store
from longwatch.system.paths import real_path


@dataclass
class ManualRequester(Requester):
    """The requester of the MCP calls that the user makes by hand, outside any run."""

    store: Store
    config: Configuration
    backend: Backend
    inbox: Inbox
    folder: Path | None = None

    async def ask(self, prompt: Prompt) -> Prompt:
        return await self.inbox.ask(prompt)

    async def sample(self, sampling: Sampling) -> Reply:
        """Ask the default model. With no run, the usage counts only in the day's spending."""
        model = self.config.current().model
        if model is None:
            raise UserError("No model is set up.")
        reply = await self.backend.reply(sampling_query(sampling, "desk", model), lambda _: None)
        self.store.spending.add(reply.model, reply.usage)
        return reply


_LOG_WAIT_SECONDS: Final = 10
_MOST_BYTES: Final = RPC_MESSAGE_BYTES - MIB
_UNKNOWN: Final = "The call may or may not have taken effect: outcome unknown."


class McpMethods:
    def __init__(self, config: Configuration, servers: Servers, requester: ManualRequester) -> None:
        self._config = config
        self._servers = servers
        self._requester = requester
        self._calls: dict[str | None, asyncio.Timeout] = {}

    @endpoint(Transaction.NONE)
    async def list(self, request: rpc.ListServers) -> tuple[ServerState, ...]:
        self._config.checked()
        if request.settled:
            await self._servers.wait_while_connecting()
        return self._servers.states

    @endpoint(Transaction.NONE)
    async def tools(self, request: rpc.ListServerTools) -> tuple[ServerTool, ...]:
        return (await self._get_server(request.server).connected_catalog()).all_tools

    @endpoint(Transaction.NONE)
    async def prompts(self, request: rpc.ListServerPrompts) -> tuple[ServerPrompt, ...]:
        return (await self._get_server(request.server).connected_catalog()).listing.prompts

    @endpoint(Transaction.NONE)
    async def resources(self, request: rpc.ListResources) -> tuple[Resource, ...]:
        return await requests.list_resources(self._get_server(request.server))

    @endpoint(Transaction.INTENT_FIRST)
    async def call(self, request: rpc.CallServerTool) -> rpc.ServerAnswer:
        server, requester = self._get_server(request.server), self._requester
        if request.folder:
            requester = dataclasses.replace(requester, folder=real_path(request.folder, Path.home()))
        try:
            async with asyncio.timeout(None) as self._calls[request.request_id]:
                answer = await requests.call_tool(server, request.tool, request.args or {}, requester)
        except TimeoutError:
            raise NoAnswer(f"You cancelled it. {_UNKNOWN}") from None
        except NoAnswer as error:
            raise NoAnswer(f"{error} {_UNKNOWN}") from None
        finally:
            self._calls.pop(request.request_id, None)
        return _fit_into_answer(answer, request.most_bytes)

    @endpoint(Transaction.NONE)
    def cancel(self, request: rpc.CancelServerCall) -> None:
        if call := self._calls.pop(request.call, None):
            call.reschedule(0)

    @endpoint(Transaction.NONE)
    async def read(self, request: rpc.ReadResource) -> rpc.ServerAnswer:
        answer = await requests.read_resource(self._get_server(request.server), request.uri, self._requester)
        return _fit_into_answer(answer, request.most_bytes)

    @endpoint(Transaction.NONE)
    async def log(self, request: rpc.ReadServerLog) -> rpc.ServerLog:
        log = self._get_server(request.server).log
        if request.after is not None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(log.wait_for_more(request.after), _LOG_WAIT_SECONDS)
        return rpc.ServerLog(text=log.since(request.after or 0), end=log.end)

    @endpoint(Transaction.ATOMIC)
    def restart(self, request: rpc.RestartServer) -> None:
        self._servers.restart(self._get_server(request.name).name)

    @endpoint(Transaction.NONE)
    async def sign_in(self, request: rpc.SignIn) -> str:
        server = self._get_server(request.name)
        await server.wait_while_connecting()
        if sign_in := server.sign_in:
            address = await sign_in.start_listening()
            if request.wait:
                await sign_in.wait_until_finished()
            return address
        if server.config.url is None:
            raise UserError(f"{server.name} runs as a command, so it has no sign-in. Give it its key in env.")
        await server.session()
        raise UserError(f"{server.name} has an Authorization header, which takes the place of a sign-in.")

    @endpoint(Transaction.INTENT_FIRST)
    async def sign_out(self, request: rpc.SignOut) -> None:
        await self._get_server(request.name).sign_out()

    async def reload(self) -> str:
        """Restart the servers that have failed. The others are left alone, since a run may be calling one."""
        self._config.settings()
        for state in self._servers.states:
            if state.status == "failed":
                self._servers.restart(state.name)
        await self._servers.wait_while_connecting()
        states = self._servers.states
        if errors := [f"{each.name}: {wording.one_line(each.error, 200)}" for each in states if each.error]:
            raise UserError(" ".join(errors))
        return f"{sum(each.status == 'connected' for each in states)} connected"

    def list_for_mcp_command(self, call: CommandCall) -> str:
        rows = [(state.name, state.status, state.remark) for state in self._servers.states]
        return wording.columns(rows) or "No MCP server is set up. Add one in Settings."

    def _get_server(self, name: str) -> ManagedServer:
        self._config.checked()
        return self._servers.get(name)


def _fit_into_answer(answer: McpResult, most_bytes: int | None) -> rpc.ServerAnswer:
    """Fit a result into a size limit: first the text, then the structured result, then each file in turn."""
    room = min(most_bytes or _MOST_BYTES, _MOST_BYTES)

    def fits(size: int) -> bool:
        nonlocal room
        room -= size if (enough := size <= room) else 0
        return enough

    def file(each: ResultFile) -> rpc.InlineFile:
        inline = rpc.InlineFile(name=each.name, media_type=each.media_type, link=each.link)
        if each.content is None or not fits(len(each.content) * 4 // 3):
            return inline
        return inline.but(base64=base64.b64encode(each.content).decode())

    text = answer.text[:room]
    while not fits(size := len(to_json(text)) - 2):
        text = text[: len(text) * room // size]
    if left_out := len(answer.text) - len(text):
        text += f"\n[{wording.count(left_out, 'more character')} left out.]"
    images = answer.images[:TOOL_RESULT_FILES]
    files = answer.files[: TOOL_RESULT_FILES - len(images)]
    if left_out := len(answer.images + answer.files) - len(images + files):
        text += f"\n[{wording.count(left_out, 'more file')} left out.]"
    structured = answer.structured
    if structured is not None and not fits(size := len(to_json(structured))):
        text += f"\n[The structured result, of {wording.size(size)}, is left out.]"
        structured = None
    return rpc.ServerAnswer(
        text=text,
        structured=structured,
        images=tuple(map(file, images)),
        files=tuple(map(file, files)),
        is_error=answer.is_error,
    )

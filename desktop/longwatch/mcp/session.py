"""Speaking MCP over one connection. Importing this loads the SDK, which takes a second or two."""

import asyncio
import contextlib
import json
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Final, TypeVar

from mcp import Client, MCPError, types
from mcp.client._transport import TransportStreams
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, UrlElicitationRequiredError
from pydantic import ValidationError

from longwatch import __version__
from longwatch.core import wording
from longwatch.core.limits import TOOL_RESULT_BYTES
from longwatch.core.mcp_servers import Resource
from longwatch.core.record import JsonObject
from longwatch.core.runs import Progress
from longwatch.mcp import failures, listing
from longwatch.mcp.connecting import ConnectionAttempt
from longwatch.mcp.inflight import InflightRequests
from longwatch.mcp.input_requests import InputResponder
from longwatch.mcp.requester import Requester
from longwatch.mcp.result_conversion import ResultBuilder
from longwatch.mcp.results import (
    GivenInput,
    InputNeeded,
    McpResult,
    NoAnswer,
    NotTaken,
    Outdated,
    ServerError,
    ServerListing,
)
from longwatch.mcp.transport import ClientTransport, Incoming
from longwatch.system.timeouts import wait_for_first

T = TypeVar("T")

_CHANGES: Final = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)
_UNREAD: Final = (
    "Failed to parse",
    "SSE stream",
    "Unexpected content type",
    "server answered a request with",
)
"""How the SDK begins the errors that it makes up, which nothing else tells from a server's own."""
_GATHER_SECONDS: Final = 0.1
_LISTEN_SECONDS: Final = 1


async def converse(attempt: ConnectionAttempt, wire: ClientTransport, *, probe: bool) -> None:
    """Connect, and serve until the connection closes. Without `probe`, the revision is taken to be old."""
    session = McpSession(attempt, wire, probe=probe)
    seconds = attempt.config.connect_timeout
    try:
        async with asyncio.timeout(seconds) as connecting, session.client, asyncio.TaskGroup() as tasks:
            listening = asyncio.Event()
            listener = tasks.create_task(session.listen(listening))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(listening.wait(), _LISTEN_SECONDS)
            offer = await listing.offer_of(session.client)
            connecting.reschedule(None)
            await wait_for_first(attempt.serve(session, offer), wire.closed.wait())
            listener.cancel()
    except TimeoutError:
        raise failures.timed_out(seconds) from None
    finally:
        wire.closed.set()


class McpSession:
    def __init__(self, attempt: ConnectionAttempt, wire: ClientTransport, *, probe: bool) -> None:
        self.transport = wire.transport
        self.closed = wire.closed
        self._attempt = attempt
        self._wire = wire
        self._errands = errands = InflightRequests(attempt)
        self._stale = asyncio.Event()
        self.client = Client(
            self._streams(),
            mode="auto" if probe else "legacy",
            client_info=types.Implementation(name="Longwatch", version=__version__),
            elicitation_callback=errands.elicit,
            sampling_callback=errands.sample,
            list_roots_callback=errands.roots.answer,
            message_handler=self._hear,
            log_level="info",
            cache=None,
            validate_tool_results=False,  # The call has had its effect, so its answer is wanted in any shape.
        )

    async def changed(self) -> None:
        """Return once the server has said that one of its lists has changed."""
        await self._stale.wait()
        await asyncio.sleep(_GATHER_SECONDS)
        self._stale.clear()

    async def listen(self, listening: asyncio.Event) -> None:
        """A server of revision 2026-07-28 tells of changes only to a client that asks."""
        can = self.client.server_capabilities
        tools, prompts, resources = (
            bool(each and each.list_changed) for each in (can.tools, can.prompts, can.resources)
        )
        pause = _LISTEN_SECONDS
        while not self._is_old and (tools or prompts or resources):
            with contextlib.suppress(Exception):  # The lists stay usable without it.
                async with self.client.listen(
                    tools_list_changed=tools, prompts_list_changed=prompts, resources_list_changed=resources
                ) as changes:
                    if listening.is_set():
                        self._stale.set()
                    listening.set()
                    async for _ in changes:
                        self._stale.set()
            listening.set()
            await asyncio.sleep(pause := min(pause * 2, 300))
        listening.set()

    async def offer(self, seconds: float) -> ServerListing:
        return await self._send(lambda _: listing.offer_of(self.client), None, seconds)

    async def resources(self, seconds: float) -> tuple[Resource, ...]:
        return await self._send(lambda _: listing.resources_of(self.client), None, seconds)

    async def complete(
        self, subject: str, is_prompt: bool, argument: str, values: dict[str, str], seconds: float
    ) -> list[str]:
        """Suggestions for an argument of a prompt or of a resource's template. `values` holds its start."""
        if self.client.server_capabilities.completions is None:
            return []
        reference = (
            types.PromptReference(name=subject) if is_prompt else types.ResourceTemplateReference(uri=subject)
        )
        typed = {"name": argument, "value": values.get(argument, "")}
        others = {name: value for name, value in values.items() if name != argument}
        result = await self._send(lambda _: self.client.complete(reference, typed, others), None, seconds)
        return result.completion.values

    async def call(
        self, tool: str, arguments: JsonObject, given: GivenInput, requester: Requester, seconds: float
    ) -> McpResult | InputNeeded:
        def send(progress: ProgressFnT) -> Awaitable[types.CallToolResult | types.InputRequiredResult]:
            return self.client.session.call_tool(
                tool,
                arguments,
                progress_callback=progress,
                input_responses=given.responses,
                request_state=given.state,
                allow_input_required=True,
            )

        return self._outcome(await self._send(send, requester, seconds))

    async def read(
        self, uri: str, given: GivenInput, requester: Requester, seconds: float
    ) -> McpResult | InputNeeded:
        def send(_: ProgressFnT) -> Awaitable[types.ReadResourceResult | types.InputRequiredResult]:
            return self.client.session.read_resource(
                uri,
                input_responses=given.responses,
                request_state=given.state,
                allow_input_required=True,
            )

        return self._outcome(await self._send(send, requester, seconds))

    async def prompt(
        self, name: str, arguments: dict[str, str], given: GivenInput, requester: Requester, seconds: float
    ) -> McpResult | InputNeeded:
        def send(_: ProgressFnT) -> Awaitable[types.GetPromptResult | types.InputRequiredResult]:
            return self.client.session.get_prompt(
                name,
                arguments,
                input_responses=given.responses,
                request_state=given.state,
                allow_input_required=True,
            )

        return self._outcome(await self._send(send, requester, seconds))

    @property
    def _is_old(self) -> bool:
        return self.client.session.discover_result is None

    @contextlib.asynccontextmanager
    async def _streams(self) -> AsyncIterator[TransportStreams]:
        async with self._wire.open() as (incoming, outgoing):
            yield Incoming(incoming, self.closed), outgoing

    async def _hear(self, message: types.ServerNotification | Exception) -> None:
        if isinstance(message, _CHANGES):
            self._stale.set()
        elif isinstance(message, types.LoggingMessageNotification):
            data = message.params.data
            text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
            self._attempt.log.add(f"[{message.params.level}] {text}")

    async def _send(
        self, send: Callable[[ProgressFnT], Awaitable[T]], requester: Requester | None, seconds: float
    ) -> T:
        if self.closed.is_set():
            raise NotTaken("The connection to the server was lost before the request was sent.")

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            restart()
            if math.isfinite(progress + (total or 0)):
                said = wording.one_line(message or "", 200)
                errand.requester.report(Progress(done=progress, total=total or None, message=said))

        with self._errands.running(requester) as errand:
            try:
                async with self._errands.silences.limit(seconds) as restart:
                    if requester and self._is_old:
                        await self._errands.tell_roots(self.client.session)
                    return await send(progress)
            except TimeoutError:
                raise NoAnswer(f"The server was silent for {wording.duration(seconds)}.") from None
            except ServerError:
                raise
            except Exception as error:  # noqa: BLE001 - the SDK raises whatever the server's nonsense leads to
                refusal = await self._wire.refusal(error, errand.response)
                raise refusal or await self._explained(error, errand.requester) from None

    async def _explained(self, error: Exception, requester: Requester) -> ServerError:
        if not isinstance(error, MCPError):
            return NoAnswer(f"The server's answer could not be read: {failures.in_words(error)}.")
        if isinstance(error, ConnectionClosedError):
            return NoAnswer(self._wire.why_lost())
        if error.message.startswith(_UNREAD):
            return NoAnswer(f"The server's answer could not be read: {failures.in_words(error)}.")
        if error.code == types.HEADER_MISMATCH:
            return Outdated(error.message)
        if error.code == types.URL_ELICITATION_REQUIRED:
            with contextlib.suppress(ValidationError, AttributeError, TypeError):
                inputs = InputResponder(self._attempt.name, requester, ())
                pages = UrlElicitationRequiredError.from_error(error.error).elicitations
                opened = [(await inputs.visit(page)).action == "accept" for page in pages]
                then = "It was opened. Call again once they say so." if all(opened) else "They declined."
                return ServerError(f"The user must first finish something on a web page. {then}")
        return ServerError(error.message[:TOOL_RESULT_BYTES])

    def _outcome(
        self,
        result: types.CallToolResult
        | types.ReadResourceResult
        | types.GetPromptResult
        | types.InputRequiredResult,
    ) -> McpResult | InputNeeded:
        gathering = ResultBuilder(self._attempt.name)
        match result:
            case types.CallToolResult():
                return gathering.of_result(result)
            case types.ReadResourceResult():
                return gathering.of_resource(result)
            case types.GetPromptResult():
                return gathering.of_prompt(result)
            case types.InputRequiredResult():
                asked = (result.input_requests or {}).values()
                from_person = any(not isinstance(each, types.ListRootsRequest) for each in asked)
                return InputNeeded(
                    result.model_dump(mode="json", by_alias=True, exclude_none=True), from_person
                )

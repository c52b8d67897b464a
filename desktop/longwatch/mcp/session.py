"""Speaking MCP over one connection. Importing this loads the SDK, which takes a second or two."""

import asyncio
import contextlib
import json
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Final, TypeVar

from mcp import Client, MCPError, types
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
from longwatch.mcp.requester import GivenInput, InputNeeded, Requester
from longwatch.mcp.result_conversion import SdkResult, convert_result
from longwatch.mcp.results import McpResult, NoAnswer, NotTaken, Outdated, ServerError, ServerListing
from longwatch.mcp.transport import ClientTransport, RepairedStream, TransportStreams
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


async def run_session(attempt: ConnectionAttempt, transport: ClientTransport, *, probe: bool) -> None:
    """Connect, and serve until the connection closes. Without `probe`, the revision is taken to be old."""
    session = McpSession(attempt, transport, probe=probe)
    seconds = attempt.config.connect_timeout
    try:
        async with asyncio.timeout(seconds) as connecting, session.client, asyncio.TaskGroup() as tasks:
            listening = asyncio.Event()
            listener = tasks.create_task(session.listen_for_changes(listening))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(listening.wait(), _LISTEN_SECONDS)
            offer = await listing.fetch_listing(session.client)
            connecting.reschedule(None)
            await wait_for_first(attempt.serve(session, offer), transport.closed.wait())
            listener.cancel()
    except TimeoutError:
        raise failures.timed_out(seconds) from None
    finally:
        transport.closed.set()


class McpSession:
    def __init__(self, attempt: ConnectionAttempt, transport: ClientTransport, *, probe: bool) -> None:
        self.transport = transport.transport
        self.closed = transport.closed
        self._attempt = attempt
        self._transport = transport
        self._inflight = tracker = InflightRequests(attempt)
        self._stale = asyncio.Event()
        self.client = Client(
            self._open_streams(),
            mode="auto" if probe else "legacy",
            client_info=types.Implementation(name="Longwatch", version=__version__),
            elicitation_callback=tracker.elicit,
            sampling_callback=tracker.sample,
            list_roots_callback=tracker.roots.handle_list_request,
            message_handler=self._handle_notification,
            log_level="info",
            cache=None,
            validate_tool_results=False,  # The call has had its effect, so its answer is wanted in any shape.
        )

    async def wait_for_list_change(self) -> None:
        await self._stale.wait()
        await asyncio.sleep(_GATHER_SECONDS)
        self._stale.clear()

    async def listen_for_changes(self, listening: asyncio.Event) -> None:
        """Subscribe to list changes, which a server of revision 2026-07-28 sends only on request."""
        can = self.client.server_capabilities
        tools, prompts, resources = (
            bool(each and each.list_changed) for each in (can.tools, can.prompts, can.resources)
        )
        pause = _LISTEN_SECONDS
        while not self._is_old_revision and (tools or prompts or resources):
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

    async def fetch_listing(self, seconds: float) -> ServerListing:
        return await self._send(lambda _: listing.fetch_listing(self.client), None, seconds)

    async def list_resources(self, seconds: float) -> tuple[Resource, ...]:
        return await self._send(lambda _: listing.fetch_resources(self.client), None, seconds)

    async def complete(
        self, subject: str, is_prompt: bool, argument: str, values: dict[str, str], seconds: float
    ) -> list[str]:
        """Suggest values for an argument of a prompt or resource template. `values` holds what is typed."""
        if self.client.server_capabilities.completions is None:
            return []
        reference = (
            types.PromptReference(name=subject) if is_prompt else types.ResourceTemplateReference(uri=subject)
        )
        typed = {"name": argument, "value": values.get(argument, "")}
        others = {name: value for name, value in values.items() if name != argument}
        result = await self._send(lambda _: self.client.complete(reference, typed, others), None, seconds)
        return result.completion.values

    async def call_tool(
        self, tool: str, arguments: JsonObject, given: GivenInput, requester: Requester, seconds: float
    ) -> McpResult | InputNeeded:
        def send(progress: ProgressFnT) -> Awaitable[SdkResult]:
            return self.client.session.call_tool(
                tool, arguments, progress_callback=progress, allow_input_required=True, **given
            )

        return convert_result(self._attempt.name, await self._send(send, requester, seconds))

    async def read_resource(
        self, uri: str, given: GivenInput, requester: Requester, seconds: float
    ) -> McpResult | InputNeeded:
        def send(_: ProgressFnT) -> Awaitable[SdkResult]:
            return self.client.session.read_resource(uri, allow_input_required=True, **given)

        return convert_result(self._attempt.name, await self._send(send, requester, seconds))

    async def get_prompt(
        self, name: str, arguments: dict[str, str], given: GivenInput, requester: Requester, seconds: float
    ) -> McpResult | InputNeeded:
        def send(_: ProgressFnT) -> Awaitable[SdkResult]:
            return self.client.session.get_prompt(name, arguments, allow_input_required=True, **given)

        return convert_result(self._attempt.name, await self._send(send, requester, seconds))

    @property
    def _is_old_revision(self) -> bool:
        return self.client.session.discover_result is None

    @contextlib.asynccontextmanager
    async def _open_streams(self) -> AsyncIterator[TransportStreams]:
        async with self._transport.open() as (incoming, outgoing):
            yield RepairedStream(incoming, self.closed), outgoing

    async def _handle_notification(self, message: types.ServerNotification | Exception) -> None:
        if isinstance(message, _CHANGES):
            self._stale.set()
        elif isinstance(message, types.LoggingMessageNotification):
            data = message.params.data
            text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
            self._attempt.log.add(f"[{message.params.level}] {text}")

    async def _send(
        self, send: Callable[[ProgressFnT], Awaitable[T]], requester: Requester | None, seconds: float
    ) -> T:
        """Send a request, and pass on its progress. Raises ServerError, also after `seconds` of silence."""
        if self.closed.is_set():
            raise NotTaken("The connection to the server was lost before the request was sent.")

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            restart()
            if math.isfinite(progress + (total or 0)):
                summary = wording.one_line(message or "", 200)
                inflight.requester.report(Progress(done=progress, total=total or None, message=summary))

        with self._inflight.track(requester) as inflight:
            try:
                async with self._inflight.idle_timeouts.limit(seconds) as restart:
                    if requester and self._is_old_revision:
                        await self._inflight.update_roots(self.client.session)
                    return await send(progress)
            except TimeoutError:
                raise NoAnswer(f"The server was silent for {wording.duration(seconds)}.") from None
            except ServerError:
                raise
            except Exception as error:  # noqa: BLE001 - the SDK raises whatever the server's nonsense leads to
                refusal = await self._transport.explain_request_error(error, inflight.response)
                raise refusal or await self._as_server_error(error, inflight.requester) from None

    async def _as_server_error(self, error: Exception, requester: Requester) -> ServerError:
        """Convert the SDK's error. If it asks for web pages to be opened, first offer them to the user."""
        if isinstance(error, ConnectionClosedError):
            return NoAnswer(self._transport.disconnect_reason())
        if not isinstance(error, MCPError) or error.message.startswith(_UNREAD):
            return NoAnswer(f"The server's answer could not be read: {failures.describe_error(error)}.")
        if error.code == types.HEADER_MISMATCH:
            return Outdated(error.message)
        if error.code == types.URL_ELICITATION_REQUIRED:
            with contextlib.suppress(ValidationError, AttributeError, TypeError):
                inputs = InputResponder(self._attempt.name, requester, ())
                pages = UrlElicitationRequiredError.from_error(error.error).elicitations
                opened = [(await inputs.offer_page(page)).action == "accept" for page in pages]
                then = "It was opened. Call again once they say so." if all(opened) else "They declined."
                return ServerError(f"The user must first finish something on a web page. {then}")
        return ServerError(error.message[:TOOL_RESULT_BYTES])

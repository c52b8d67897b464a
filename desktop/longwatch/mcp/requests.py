"""Calling a tool, reading a resource and getting a prompt, through as many rounds of input as that takes."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Final, TypeAlias, TypeVar

from longwatch.core.mcp_servers import Resource, ServerTool
from longwatch.core.record import JsonObject
from longwatch.mcp.requester import GivenInput, InputNeeded, Requester
from longwatch.mcp.results import McpResult, NoAnswer, NotTaken, Outdated, ServerError, SignInNeeded
from longwatch.mcp.server import ManagedServer
from longwatch.system.lazy_import import load_module

if TYPE_CHECKING:
    from longwatch.mcp.session import McpSession

T = TypeVar("T")
Send: TypeAlias = Callable[[GivenInput, "McpSession"], Awaitable[McpResult | InputNeeded]]

_MOST_ROUNDS: Final = 32
_POLL_SECONDS: Final = 0.05
_FORGOTTEN: Final = (
    "Longwatch was restarted while the server waited for input, and it may have forgotten this call."
)


async def find_tool(server: ManagedServer, name: str) -> ServerTool:
    """Find a tool, listing the tools again if it is unknown: not every server announces a new one."""
    catalog = await server.connected_catalog()
    return (catalog if catalog.has_tool(name) else await server.connected_catalog(afresh=True)).tool(name)


async def call_tool(
    server: ManagedServer, name: str, arguments: JsonObject, requester: Requester
) -> McpResult:
    async def send(given: GivenInput, session: "McpSession") -> McpResult | InputNeeded:
        tool = await find_tool(server, name)
        return await session.call_tool(tool.name, arguments, given, requester, server.config.call_timeout)

    return await _run_rounds(server, requester, send)


async def read_resource(server: ManagedServer, uri: str, requester: Requester) -> McpResult:
    seconds = server.config.call_timeout
    return await _run_rounds(
        server, requester, lambda given, session: session.read_resource(uri, given, requester, seconds)
    )


async def get_prompt(
    server: ManagedServer, name: str, values: dict[str, str], requester: Requester
) -> McpResult:
    seconds = server.config.call_timeout
    return await _run_rounds(
        server, requester, lambda given, session: session.get_prompt(name, values, given, requester, seconds)
    )


async def list_resources(server: ManagedServer) -> tuple[Resource, ...]:
    seconds = server.config.call_timeout
    return await _send_with_retry(server, None, lambda session: session.list_resources(seconds))


async def _run_rounds(server: ManagedServer, requester: Requester, send: Send) -> McpResult:
    """Send a request, and resend it with the input that the server asks for until there is a result."""
    paused = requester.unanswered_input()
    given = await _collect_input(server, requester, paused.opaque, paused.id) if paused else GivenInput()
    for rounds in range(_MOST_ROUNDS):
        try:
            outcome = await _send_with_retry(server, requester, partial(send, given))
        except ServerError as error:
            if paused and rounds == 0 and not isinstance(error, NoAnswer):
                raise ServerError(f"{_FORGOTTEN} {error}") from None
            raise
        if isinstance(outcome, McpResult):
            return outcome
        stored_as = requester.note_input_wait(outcome.opaque) if outcome.from_person else None
        given = await _collect_input(server, requester, outcome.opaque, stored_as)
        if not given.get("input_responses"):
            await asyncio.sleep(_POLL_SECONDS * (rounds + 1))
    raise ServerError(f"The server was still asking for input after {_MOST_ROUNDS} rounds.")


async def _collect_input(
    server: ManagedServer, requester: Requester, opaque: JsonObject, stored_as: str | None
) -> GivenInput:
    """Get the input that a server asked for. It needs no connection: the server may restart meanwhile."""
    await load_module("longwatch.mcp.input_requests")
    from longwatch.mcp.input_requests import InputResponder

    roots = list(dict.fromkeys(filter(None, [requester.folder, *server.named_folders])))
    return await InputResponder(server.name, requester, roots, stored_as).answer_all(opaque)


async def _send_with_retry(
    server: ManagedServer, requester: Requester | None, send: Callable[["McpSession"], Awaitable[T]]
) -> T:
    """Send a request. It is resent only if the server is known not to have taken it, once for each cause."""
    causes: set[type[NotTaken]] = set()
    while True:
        session = await server.session()
        if requester:
            requester.note_sending()
        try:
            return await send(session)
        except NotTaken as refusal:
            if type(refusal) in causes:
                raise
            causes.add(type(refusal))
            if isinstance(refusal, Outdated):
                await server.connected_catalog(afresh=True)
            elif isinstance(refusal, SignInNeeded):
                if not (requester and server.sign_in):
                    raise
                await server.sign_in.ask_user_to_sign_in(requester)

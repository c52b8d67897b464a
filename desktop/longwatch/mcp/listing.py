"""Reading a server's lists, all of their pages, in our own types."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Final, TypeAlias, TypeVar

from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import ValidationError

from longwatch.core.mcp_servers import PromptArgument, Resource, ServerPrompt, ServerTool
from longwatch.mcp.results import ServerError, ServerListing

Page = TypeVar("Page", bound=types.PaginatedResult)
Item = TypeVar("Item")
_Fetch: TypeAlias = Callable[..., Awaitable[Page]]
"""Fetches the page at `cursor`."""

MOST_PAGES: Final = 1000
MOST_ITEMS: Final = 5000


class _EndlessList(ServerError):
    """A server's list has too many pages or entries."""


async def fetch_listing(client: Client) -> ServerListing:
    can, info = client.server_capabilities, client.server_info
    tools = (
        [tool async for tool in _paginate(client.list_tools, lambda page: page.tools)] if can.tools else []
    )
    prompts = await _optional_items(client.list_prompts, lambda page: page.prompts) if can.prompts else []
    return ServerListing(
        about=client.instructions or (info and info.description) or "",
        product=f"{info.title or info.name} {info.version}".strip() if info else "",
        revision=client.protocol_version,
        tools=tuple({tool.name: _convert_tool(tool) for tool in tools}.values()),
        prompts=tuple({prompt.name: _convert_prompt(prompt) for prompt in prompts}.values()),
        has_resources=can.resources is not None,
    )


async def fetch_resources(client: Client) -> tuple[Resource, ...]:
    if client.server_capabilities.resources is None:
        return ()
    plain = await _optional_items(client.list_resources, lambda page: page.resources)
    templates = await _optional_items(client.list_resource_templates, lambda page: page.resource_templates)
    found = [_convert_resource(each, each.uri) for each in plain]
    found += [_convert_resource(each, each.uri_template).but(template=True) for each in templates]
    return tuple({resource.uri: resource for resource in found}.values())


async def _paginate(fetch: _Fetch[Page], items_of: Callable[[Page], Sequence[Item]]) -> AsyncIterator[Item]:
    cursor, count = None, 0
    for _ in range(MOST_PAGES):
        page = await fetch(cursor=cursor)
        for item in items_of(page):
            if (count := count + 1) > MOST_ITEMS:
                raise _EndlessList(f"Its list did not end after {MOST_ITEMS:,} entries.")
            yield item
        if not (cursor := page.next_cursor):
            return
    raise _EndlessList(f"Its list did not end after {MOST_PAGES:,} pages.")


async def _optional_items(fetch: _Fetch[Page], items_of: Callable[[Page], Sequence[Item]]) -> list[Item]:
    """Read what can be read of a list that is not essential. Many servers declare one and do not serve it."""
    items: list[Item] = []
    with contextlib.suppress(_EndlessList, ValidationError):
        try:
            async for item in _paginate(fetch, items_of):
                items.append(item)  # noqa: PERF401 - what came before a fault is kept
        except MCPError as error:
            if isinstance(error, ConnectionClosedError) or error.code == types.INVALID_REQUEST:
                raise
    return items


def _convert_tool(tool: types.Tool) -> ServerTool:
    return ServerTool(
        name=tool.name,
        title=tool.title or (tool.annotations and tool.annotations.title) or "",
        description=tool.description or "",
        input_schema=tool.input_schema,
        output_schema=tool.output_schema,
        read_only=bool(tool.annotations and tool.annotations.read_only_hint),
    )


def _convert_prompt(prompt: types.Prompt) -> ServerPrompt:
    arguments = (
        PromptArgument(name=each.name, description=each.description or "", required=bool(each.required))
        for each in prompt.arguments or ()
    )
    return ServerPrompt(
        name=prompt.name, description=prompt.description or prompt.title or "", arguments=tuple(arguments)
    )


def _convert_resource(listed: types.Resource | types.ResourceTemplate, uri: str) -> Resource:
    return Resource(
        uri=uri,
        name=listed.title or listed.name,
        description=listed.description or "",
        media_type=listed.mime_type,
    )

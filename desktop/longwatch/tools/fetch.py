"""The `fetch` tool."""

import asyncio
from ipaddress import ip_address
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.permissions import Access
from longwatch.system.lazy_import import load_module
from longwatch.tools.tool import Arguments, Output, Preview, Tool, ToolContext

_SECONDS: Final = 60


class FetchArguments(Arguments):
    url: str


class FetchTool(Tool[FetchArguments]):
    """Get a web address. A page comes back as Markdown."""

    name = "fetch"
    arguments = FetchArguments
    summary = "Fetch {url}"
    target = "url"
    question = "Fetch this address?"
    outside = "never"

    async def access(self, arguments: FetchArguments, context: ToolContext) -> Access:
        await load_module("longwatch.tools.fetch_http")
        from longwatch.tools.fetch_http import host_of, port_of

        return Access(self.name, self.effect, host=host_of(arguments.url), port=port_of(arguments.url))

    async def preview(self, arguments: FetchArguments, context: ToolContext) -> Preview:
        from longwatch.tools.fetch_http import host_of

        # A restart looks the name up again, and an approval must not carry over to a private address.
        found = await context.lookup(host_of(arguments.url)).addresses_within() or ()
        private = sorted(address for address in found if not ip_address(address).is_global)
        return Preview(self.question, arguments.url, basis=" ".join(private))

    async def run(self, arguments: FetchArguments, context: ToolContext) -> Output:
        from longwatch.tools.fetch_http import fetch_url, host_of

        try:
            async with asyncio.timeout(_SECONDS):
                return await fetch_url(arguments.url, context.lookup(host_of(arguments.url)))
        except TimeoutError:
            raise UserError(f"{arguments.url} did not finish within {_SECONDS} s.") from None

"""An MCP server with some of everything that the window can show."""

import asyncio
import base64
import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import BlobResourceContents, EmbeddedResource, ImageContent
from pydantic import BaseModel

DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

server = MCPServer("shop", version="1.2")


class Price(BaseModel):
    total: int


@server.tool()
def price(count: int) -> Price:
    """Work out what <b>some</b> items cost."""
    return Price(total=7 * count)


@server.tool(structured_output=False)
def receipt() -> list[ImageContent | EmbeddedResource]:
    """Print a receipt."""
    paper = BlobResourceContents(
        uri="shop://receipt.bin",
        mime_type="application/octet-stream",
        blob=base64.b64encode(b"\0paid").decode(),
    )
    return [ImageContent(data=DOT, mime_type="image/png"), EmbeddedResource(resource=paper)]


@server.tool()
async def wait(marker: str) -> None:
    """Wait to be cancelled."""
    try:
        await asyncio.sleep(600)
    finally:
        Path(marker).touch()


@server.tool()
def shout(lines: int) -> None:
    """Write to stderr."""
    for number in range(1, lines + 1):
        print(f"line {number} of {lines}", file=sys.stderr, flush=True)


@server.tool()
async def expand(context: Context) -> None:
    """Offer 500 more tools."""
    for number in range(500):
        server.add_tool(lambda: None, name=f"shelf_{number}", description="Look at a shelf.")
    await context.notify_tools_changed()


@server.resource("shop://hours")
def hours() -> str:
    """When the shop is open."""
    return "Nine to five."


@server.resource("shop://logo", mime_type="application/octet-stream")
def logo() -> bytes:
    return b"\0\1"


@server.resource("shop://items/{name}")
def item(name: str) -> str:
    return f"We have {name}."


@server.prompt()
def complain(about: str) -> str:
    """Write a complaint."""
    return f"Complain about {about}."


if __name__ == "__main__":
    server.run()

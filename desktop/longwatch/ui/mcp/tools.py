"""A server's tools, each with a switch."""

from collections.abc import Collection

from longwatch.core import wording
from longwatch.core.servers import ServerTool
from longwatch.rpc.methods.mcp import ListServerTools
from longwatch.ui.kit.controls import button, tooltip
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import Theme
from longwatch.ui.mcp.catalogue import Catalogue
from longwatch.ui.mcp.rows import DETAIL_CHARACTERS, Row
from longwatch.ui.mcp.server import Server
from longwatch.ui.mcp.tool_page import ToolPage


class Tools(Catalogue[ServerTool]):
    def __init__(self, theme: Theme, server: Server, page: Page) -> None:
        super().__init__(theme, server, page, "tools", ListServerTools(server=server.name))
        self._saving = page.activity
        for each in (
            button("All on", lambda: self._switch_listed(on=True)),
            button("All off", lambda: self._switch_listed(on=False)),
        ):
            each.setToolTip(tooltip("For the tools that match the filter"))
            self.bar.addWidget(each)
        self.list.flipped.connect(self._flip)

    def row(self, tool: ServerTool) -> Row:
        detail = wording.one_line(tool.description, DETAIL_CHARACTERS)
        on = tool.name not in self.server.config.disabled_tools
        return Row(tool.name, tool.name, detail, wording.tokens(tool.tokens), on)

    def page(self, tool: ServerTool) -> Page:
        return ToolPage(self.theme, self.server, tool)

    def _flip(self, tool: str) -> None:
        self._switch([tool], on=tool in self.server.config.disabled_tools)

    def _switch_listed(self, *, on: bool) -> None:
        self._switch([row.key for row in self.list.rows], on=on)

    def _switch(self, tools: Collection[str], *, on: bool) -> None:
        self._saving.run("Saving…", self.server.switch_tools(tools, on=on))

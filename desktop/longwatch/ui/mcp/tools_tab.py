"""A server's Tools tab: a switch for each tool, and a page to try a tool by hand."""

import asyncio
import contextlib
import time
from collections.abc import Collection
from functools import partial
from typing import Final

from PySide6.QtWidgets import QSizePolicy

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.forms import fields_of
from longwatch.core.mcp_servers import ServerTool
from longwatch.core.record import JsonObject, new_id
from longwatch.rpc.methods.mcp import CallServerTool, CancelServerCall, ListServerTools
from longwatch.ui.kit.controls import button, label, tooltip
from longwatch.ui.kit.fields import Dropdown, named
from longwatch.ui.kit.form_view import FormView
from longwatch.ui.kit.layout import WrappedText, beside, boxed, section, stack
from longwatch.ui.kit.pages import Collapsible, TitledPage
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.list_tab import DETAIL_CHARACTERS, ItemRow, ListTab
from longwatch.ui.mcp.result_view import MOST_BYTES, ResultView, json_box
from longwatch.ui.mcp.server_model import ServerModel

_DESCRIPTION_CHARACTERS: Final = 4000
_RECENT_FOLDERS: Final = 8


class ToolPage(TitledPage):
    def __init__(self, theme: Theme, server: ServerModel, tool: ServerTool) -> None:
        rule = f"A permission rule names it {server.name}__{tool.name}."
        super().__init__(theme, tool.name, f"About {wording.tokens(tool.tokens)}. {rule}", back=True)
        self._server, self._tool, self.subject = server, tool.name, server.name
        self._form = FormView(theme, fields_of(tool.input_schema))
        self._folder = named(Dropdown(_root_choices(server)), "Folder")
        self._result = ResultView(theme, "Result")
        schemas = (
            Collapsible(theme, title, json_box(theme, schema, title))
            for title, schema in (("Input schema", tool.input_schema), ("Output schema", tool.output_schema))
            if schema
        )
        about = WrappedText(tool.description.strip()[:_DESCRIPTION_CHARACTERS], selectable=True)
        trial = section("Try it", WrappedText("This calls the real tool, and asks for no approval.", "muted"))
        where = boxed(beside(label("As if from a chat in", "muted"), self._folder))
        self._folder.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.fill(about, stack(*schemas, gap=0), stack(trial, self._form, where, gap=3 * GRID), self._result)
        where.setVisible(self._folder.count() > 1)
        self.add_footer_buttons(button("Run", self._start_call, "primary"))
        self._form.submitted.connect(self._start_call)
        self.activity.cancelled.connect(self._show_cancelled)

    def _start_call(self) -> None:
        if not self.activity.is_busy and (arguments := self._form.values()) is not None:
            self._result.clear()
            self.activity.run(f"Running {self._tool}…", self._call_tool_and_show_result(arguments))

    async def _call_tool_and_show_result(self, arguments: JsonObject) -> None:
        link, call, began = self._server.link, new_id(), time.monotonic()
        request = CallServerTool(
            request_id=call,
            server=self._server.name,
            tool=self._tool,
            args=arguments,
            folder=self._folder.value,
            most_bytes=MOST_BYTES,
        )
        try:
            answer = await link.call(request)
        except asyncio.CancelledError:  # By the button, or by leaving the page.
            with contextlib.suppress(UserError):
                await link.call(CancelServerCall(call=call))
            raise
        self._result.show_result(answer, wording.duration(time.monotonic() - began))

    def _show_cancelled(self) -> None:
        self.activity.fail("Cancelled. What the tool had done by then is not undone.")


def _root_choices(server: ServerModel) -> dict[str | None, str]:
    """Return the folders that the server may be given as its root, the likeliest first."""
    if only := server.config.folder:
        return {only: server.state.short_path(only)}
    chats = sorted(server.state.chats.values(), key=lambda chat: -chat.updated_at)
    recent = list(dict.fromkeys(chat.own_folder for chat in chats if not chat.scratch))[:_RECENT_FOLDERS]
    return {**{folder: server.state.short_path(folder) for folder in recent}, None: "No folder"}


class ToolsTab(ListTab[ServerTool]):
    def __init__(self, theme: Theme, server: ServerModel, page: TitledPage) -> None:
        super().__init__(theme, server, page, "tools", ListServerTools(server=server.name))
        for text, on in (("All on", True), ("All off", False)):
            each = button(text, partial(self._set_listed_enabled, on=on))
            each.setToolTip(tooltip("For the tools that match the filter"))
            self.bar.addWidget(each)
        self.list.switch_toggled.connect(self._toggle_tool)

    def row_for(self, tool: ServerTool) -> ItemRow:
        detail = wording.one_line(tool.description, DETAIL_CHARACTERS)
        on = tool.name not in self.server.config.disabled_tools
        return ItemRow(tool.name, tool.name, detail, wording.tokens(tool.tokens), on)

    def page_for(self, tool: ServerTool) -> TitledPage:
        return ToolPage(self.theme, self.server, tool)

    def _toggle_tool(self, tool: str) -> None:
        self._set_enabled([tool], on=tool in self.server.config.disabled_tools)

    def _set_listed_enabled(self, *, on: bool) -> None:
        self._set_enabled([row.key for row in self.list.rows], on=on)

    def _set_enabled(self, tools: Collection[str], *, on: bool) -> None:
        self._page.activity.run("Saving…", self.server.set_tools_enabled(tools, on=on))

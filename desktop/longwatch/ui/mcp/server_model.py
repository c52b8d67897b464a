"""One MCP server as its pages see it: its config, its command line, its state and its status badge."""

import asyncio
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from typing import Final

from PySide6.QtCore import QObject, Signal

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError
from longwatch.core.mcp_servers import ServerState, Transport
from longwatch.rpc.methods.mcp import SaveServer
from longwatch.rpc.methods.settings import GetSettings
from longwatch.ui.kit.fields import read_words
from longwatch.ui.kit.remote_paths import expand_home
from longwatch.ui.shell.run_marks import Mark
from longwatch.ui.shell.state import State

_ASSIGNMENT: Final = re.compile(r"[A-Za-z_][\w.-]*=")
TRANSPORTS: Final[Mapping[Transport, str]] = {"stdio": "stdio", "http": "HTTP", "sse": "SSE"}


def server_badge(reported: ServerState) -> Mark:
    match reported:
        case ServerState(status="connected"):
            return Mark("circle-check", "good", "Connected")
        case ServerState(status="disabled"):
            return Mark("circle-pause", "muted", "Off")
        case ServerState(problem="needs_sign_in"):
            return Mark("key-round", "attention", "Needs sign-in")
        case ServerState(problem="needs_value"):
            return Mark("key-round", "attention", "Needs a value")
        case ServerState(problem="keyring_locked"):
            return Mark("key-round", "attention", "Needs the keyring")
        case ServerState(status="failed"):
            return Mark("circle-alert", "bad", "Failed")
        case ServerState(error=None):
            return Mark("loader-circle", "accent", "Connecting…")
        case _:
            return Mark("rotate-cw", "attention", "Restarting…")


class ServerModel(QObject):
    changed = Signal()
    removed = Signal()
    text_for_composer = Signal(str)

    def __init__(self, owner: QObject, state: State, name: str) -> None:
        super().__init__(owner)
        self.state, self.link, self.name = state, state.link, name
        self.config = state.config.mcp[name]
        self.reported = self._latest_report()
        self._saving = asyncio.Lock()
        state.settings_changed.connect(self._sync_from_state)
        state.servers_changed.connect(self._sync_from_state)

    @property
    def has_error(self) -> bool:
        """Whether the server has failed, or is restarting after a crash."""
        return self.reported.error is not None

    async def edit_config(self, edit: Callable[[McpServer], McpServer]) -> None:
        """Apply `edit` to the config as it is saved now, so that no other change is undone."""
        async with self._saving:
            latest = (await self.link.call(GetSettings())).config.mcp.get(self.name)
            if latest is None:
                raise UserError(f"The server {self.name} has been removed.")
            await self.link.call(SaveServer(name=self.name, server=edit(latest)))

    async def set_enabled(self, on: bool) -> None:
        await self.edit_config(lambda config: config.but(enabled=on))

    async def set_tools_enabled(self, tools: Collection[str], *, on: bool) -> None:
        def edit(config: McpServer) -> McpServer:
            others = (tool for tool in config.disabled_tools if tool not in tools)
            return config.but(disabled_tools=(*others, *(() if on else tools)))

        await self.edit_config(edit)

    def _latest_report(self) -> ServerState:
        default = ServerState(name=self.name, status="connecting" if self.config.enabled else "disabled")
        return next((each for each in self.state.servers if each.name == self.name), default)

    def _sync_from_state(self) -> None:
        config = self.state.config.mcp.get(self.name)
        if config is None:
            self.removed.emit()
        elif (config, self._latest_report()) != (self.config, self.reported):
            self.config = config
            self.reported = self._latest_report()
            self.changed.emit()


def command_line(server: McpServer) -> str:
    return shlex.join([server.command, *server.args]) if server.command else ""


def read_command(line: str, home: str) -> list[str]:
    """Split a typed command into its program and arguments, or raise `UserError`."""
    words = read_words(line, home)
    if not words or not words[0]:
        raise UserError("Give the command that starts the server, such as uvx mcp-server-git.")
    if _ASSIGNMENT.match(words[0]):
        raise UserError("Put variables under Environment, and start the command with its program.")
    if words[0].startswith(("http://", "https://")):
        raise UserError("That is a web address. Choose URL above, and put it there.")
    return [expand_home(word, home) for word in words]

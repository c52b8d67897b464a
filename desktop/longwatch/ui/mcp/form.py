"""Adding or changing an MCP server."""

from typing import Final

from pydantic import ValidationError
from PySide6.QtWidgets import QLineEdit

from longwatch.core import wording
from longwatch.core.config import McpServer
from longwatch.rpc.methods.mcp import SaveServer
from longwatch.rpc.methods.settings import GetSettings
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.fields import Form, Segments, new_name, read, refuse
from longwatch.ui.kit.layout import beside
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.switch import Switch
from longwatch.ui.kit.theme import Theme
from longwatch.ui.mcp.advanced import Advanced
from longwatch.ui.mcp.pairs import Pairs
from longwatch.ui.mcp.server import Server
from longwatch.ui.mcp.text import command_line, read_command
from longwatch.ui.shell.state import State
from longwatch.ui.transcript.exact import printable

_LINE_CHARACTERS: Final = 200
_SECRETS: Final = "Keys and tokens go to the secret store. ${NAME} takes a variable from your environment."
_SANDBOX: Final = "It gets its folder (under Advanced) with that folder's grants, or else an empty one."


class ServerForm(Page):
    def __init__(self, theme: Theme, state: State, editing: Server | None = None) -> None:
        super().__init__(theme, f"Edit {editing.name}" if editing else "Add an MCP server", back=True)
        self._link, self._editing = state.link, editing
        old = editing.config if editing else McpServer.model_construct()
        self._name = QLineEdit(placeholderText="git")
        self._remote = Segments({False: "Command", True: "URL"}, bool(old.url))
        self._command = QLineEdit(command_line(old), placeholderText="uvx mcp-server-git")
        self._url = QLineEdit(old.url or "", placeholderText="https://example.com/mcp")
        self._environment = Pairs(theme, "variable", "=", old.env)
        self._headers = Pairs(theme, "header", ":", old.headers)
        self._sandbox: Switch = Switch(theme, "Run in the sandbox", lambda on: self._sandbox.setChecked(on))
        self._sandbox.setChecked(old.sandbox)
        self._advanced = Advanced(theme, state, old, self.activity.fail)
        for field in (self._command, self._url):
            field.setProperty("setup", "code")
            field.setCursorPosition(0)
        self._form = form = Form()
        form.add("Name", self._name, "The model knows the server by this name.")
        form.add("Reached by", self._remote, within=beside(self._remote, None))
        form.add("Command", self._command, "The program and its arguments. Quote any that hold spaces.")
        form.add("Environment", self._environment, _SECRETS)
        form.add(
            "Sandbox",
            self._sandbox,
            _SANDBOX,
            within=beside(self._sandbox, label("Run in the sandbox"), None),
        )
        form.add("URL", self._url, "If it needs a sign-in, you are asked next.")
        form.add("Headers", self._headers, _SECRETS)
        form.show_row(self._name, not editing)
        self.fill(form, self._advanced)
        self.finish_with(
            button("Cancel", self.left.emit),
            button("Save" if editing else "Add server", self._submit, "primary"),
        )
        if editing:
            self.first_field = self._url if old.url else self._command
            editing.removed.connect(self.left)
            self.lead.put(_in_brief(editing.now.error or ""), "bad")
        self._remote.changed.connect(self._show_rows)
        self._show_rows()

    def _show_rows(self) -> None:
        remote = self._remote.value
        for local_field, remote_field in ((self._command, self._url), (self._environment, self._headers)):
            self._form.show_row(local_field, not remote)
            self._form.show_row(remote_field, remote)
        self._form.show_row(self._sandbox, not remote)
        self._advanced.show_rows(remote=remote)

    def _submit(self) -> None:
        if not self.activity.busy:
            self.activity.run("Saving…", self._save())

    async def _save(self) -> None:
        settings = await self._link.call(GetSettings())
        if self._editing:
            await self._editing.change(lambda old: self._applied(old, settings.home))
        else:
            name = new_name(self._name, settings.config.mcp)
            server = self._applied(McpServer.model_construct(), settings.home)
            await self._link.call(SaveServer(name=name, server=server))
        self.left.emit()

    def _applied(self, server: McpServer, home: str) -> McpServer:
        """The server with what the form shows, and the rest as it was."""
        if remote := self._remote.value:
            server = server.but(command=None, args=(), url=self._read_url(), headers=self._headers.read())
        else:
            if not server.command or self._command.text() != command_line(server):
                command, *args = read(self._command, lambda line: read_command(line.strip(), home))
                server = server.but(command=command, args=tuple(args), url=None)
            server = server.but(env=self._environment.read())
        server = server.but(sandbox=self._sandbox.isChecked() and not remote)
        return self._advanced.applied(server, home, remote=remote)

    def _read_url(self) -> str | None:
        try:
            return McpServer(url=self._url.text().strip()).url
        except ValidationError:
            refuse(self._url, "Give a whole address that starts with http:// or https://.")


def _in_brief(error: str) -> str:
    """What is to be mended: the cause, and the program's last line."""
    cause, *output = printable(error).strip().split("\n")
    last = (wording.one_line(line, _LINE_CHARACTERS) for line in output[-1:])
    return "\n".join([wording.opening(cause, _LINE_CHARACTERS), *last])

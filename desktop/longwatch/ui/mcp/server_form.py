"""The form that adds or edits an MCP server."""

import re
from collections.abc import Mapping
from typing import Final, NoReturn

from pydantic import ValidationError
from PySide6.QtWidgets import QLineEdit

from longwatch.core import wording
from longwatch.core.config import HttpTransport, McpServer, OAuth
from longwatch.rpc.methods.mcp import SaveServer
from longwatch.rpc.methods.settings import GetSettings
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.fields import (
    Dropdown,
    Form,
    SegmentedControl,
    Switch,
    code_field,
    named,
    new_name,
    read,
    refuse,
)
from longwatch.ui.kit.key_value_fields import KeyValueFields, SecretField
from longwatch.ui.kit.layout import beside
from longwatch.ui.kit.pages import Collapsible, TitledPage
from longwatch.ui.kit.path_picker import choose_folder_button
from longwatch.ui.kit.remote_paths import expand_home
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.mcp.server_model import ServerModel, command_line, read_command
from longwatch.ui.shell.state import State

_TRANSPORTS: Final[Mapping[HttpTransport, str]] = {
    "auto": "Automatic",
    "http": "Streamable HTTP",
    "sse": "SSE, for older servers",
}
_SECONDS: Final = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?) ?s?")
_DEFAULTS: Final = McpServer.model_construct()


class AdvancedFields(Collapsible):
    """The settings that few servers need, under a fold."""

    def __init__(self, theme: Theme, state: State, old: McpServer, tasks: Tasks) -> None:
        super().__init__(theme, "Advanced", form := Form())
        self._form = form
        self._folder = QLineEdit(old.folder or "", placeholderText="Every folder")
        self._cwd = QLineEdit(old.cwd or "", placeholderText="Automatic")
        self._transport = Dropdown(_TRANSPORTS)
        self._connect = _seconds_field(old.connect_timeout, _DEFAULTS.connect_timeout)
        self._call = _seconds_field(old.call_timeout, _DEFAULTS.call_timeout)
        self._client = QLineEdit(old.oauth.client_id or "", placeholderText="Registered automatically")
        self._secret = SecretField(old.oauth.client_secret or "")
        self._scopes = QLineEdit(" ".join(old.oauth.scopes or ()), placeholderText="What the server asks for")
        self._port = QLineEdit(str(old.oauth.callback_port or ""), placeholderText="Any free port")
        self._transport.select(old.transport)
        for caption, field, hint in (
            ("Only in folder", self._folder, "Chats in other folders do not get the server."),
            ("Starts in", self._cwd, "The command's working directory."),
        ):
            choose = named(choose_folder_button(theme, state.link, tasks, field), f"Choose: {caption}")
            form.add(caption, field, hint, within=beside(field, choose))
        form.add("Transport", self._transport)
        form.add("Connect timeout", self._connect, "In seconds.")
        form.add("Call timeout", self._call, "In seconds with no sign of progress.")
        form.add("Client ID", self._client, "For a sign-in that makes you register an app first.")
        form.add("Client secret", self._secret)
        form.add("Scopes", self._scopes)
        form.add("Callback port", self._port)

    def show_rows(self, *, remote: bool) -> None:
        """Show only the rows that apply to a remote server, or to a local one."""
        self._form.show_row(self._cwd, not remote)
        for field in (self._transport, self._client, self._secret, self._scopes, self._port):
            self._form.show_row(field, remote)

    def apply_to(self, server: McpServer, home: str, *, remote: bool) -> McpServer:
        """Return `server` with these fields' values. Raises `UserError` if one is not valid."""
        server = server.but(
            folder=_read_path(self._folder, server.folder, home),
            connect_timeout=self._read_seconds(self._connect),
            call_timeout=self._read_seconds(self._call),
        )
        if remote:
            return server.but(transport=self._transport.value, oauth=self._read_oauth(server.oauth))
        return server.but(cwd=_read_path(self._cwd, server.cwd, home))

    def _read_oauth(self, old: OAuth) -> OAuth:
        port, scopes = self._port.text().strip(), tuple(self._scopes.text().replace(",", " ").split())
        if port and not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
            self._unfold_and_refuse(self._port, "Give the callback port as a number from 1 to 65535.")
        return old.but(
            client_id=self._client.text().strip() or None,
            client_secret=self._secret.text().strip() or None,
            scopes=(scopes or None) if self._scopes.isModified() else old.scopes,
            callback_port=int(port) if port else None,
        )

    def _read_seconds(self, field: QLineEdit) -> float:
        found = _SECONDS.fullmatch(field.text().strip() or field.placeholderText())
        if not found or not float(found[1]):
            caption = field.accessibleName().lower()
            self._unfold_and_refuse(field, f"Give the {caption} as a number of seconds, such as 90.")
        return float(found[1])

    def _unfold_and_refuse(self, field: QLineEdit, reason: str) -> NoReturn:
        self.unfold()
        refuse(field, reason)


def _seconds_field(seconds: float, usual: float) -> QLineEdit:
    return QLineEdit("" if seconds == usual else f"{seconds:.15g}", placeholderText=f"{usual:g}")


def _read_path(field: QLineEdit, old: str | None, home: str) -> str | None:
    return old if field.text() == old else expand_home(field.text().strip(), home) or None


_LINE_CHARACTERS: Final = 200
_SECRETS_HINT: Final = (
    "Keys and tokens go to the secret store. ${NAME} takes a variable from your environment."
)
_SANDBOX_HINT: Final = "It gets its folder (under Advanced) with that folder's grants, or else an empty one."


class ServerForm(TitledPage):
    def __init__(self, theme: Theme, state: State, editing: ServerModel | None = None) -> None:
        super().__init__(theme, f"Edit {editing.name}" if editing else "Add an MCP server", back=True)
        self._link, self._editing = state.link, editing
        old = editing.config if editing else McpServer.model_construct()
        self._name = QLineEdit(placeholderText="git")
        self._remote = SegmentedControl({False: "Command", True: "URL"}, bool(old.url))
        self._command = code_field(command_line(old), "uvx mcp-server-git")
        self._url = code_field(old.url or "", "https://example.com/mcp")
        self._environment = KeyValueFields(theme, "variable", "=", old.env)
        self._headers = KeyValueFields(theme, "header", ":", old.headers)
        self._sandbox: Switch = Switch(theme, "Run in the sandbox", lambda on: self._sandbox.setChecked(on))
        self._sandbox.setChecked(old.sandbox)
        self._advanced = AdvancedFields(theme, state, old, self.tasks)
        self._form = form = Form()
        form.add("Name", self._name, "The model knows the server by this name.")
        form.add("Reached by", self._remote, within=beside(self._remote, None))
        form.add("Command", self._command, "The program and its arguments. Quote any that hold spaces.")
        form.add("Environment", self._environment, _SECRETS_HINT)
        switch = beside(self._sandbox, label("Run in the sandbox"), None)
        form.add("Sandbox", self._sandbox, _SANDBOX_HINT, within=switch)
        form.add("URL", self._url, "If it needs a sign-in, you are asked next.")
        form.add("Headers", self._headers, _SECRETS_HINT)
        form.show_row(self._name, not editing)
        self.fill(form, self._advanced)
        self.add_cancel_and_save("Save" if editing else "Add server", self._save)
        if editing:
            self.first_field = self._url if old.url else self._command
            editing.removed.connect(self.left)
            self.lead.put(_error_summary(editing.reported.error or ""), "bad")
        self._remote.changed.connect(self._show_transport_rows)
        self._show_transport_rows()

    def _show_transport_rows(self) -> None:
        remote = self._remote.value
        for local_field, remote_field in ((self._command, self._url), (self._environment, self._headers)):
            self._form.show_row(local_field, not remote)
            self._form.show_row(remote_field, remote)
        self._form.show_row(self._sandbox, not remote)
        self._advanced.show_rows(remote=remote)

    async def _save(self) -> None:
        settings = await self._link.call(GetSettings())
        if self._editing:
            await self._editing.edit_config(lambda old: self._apply_to(old, settings.home))
        else:
            name = new_name(self._name, settings.config.mcp)
            server = self._apply_to(McpServer.model_construct(), settings.home)
            await self._link.call(SaveServer(name=name, server=server))

    def _apply_to(self, server: McpServer, home: str) -> McpServer:
        """Return `server` with the form's values in it. Raises `UserError` if a field is not valid."""
        if remote := self._remote.value:
            server = server.but(command=None, args=(), url=self._require_url(), headers=self._headers.read())
        else:
            if not server.command or self._command.text() != command_line(server):
                command, *args = read(self._command, lambda line: read_command(line.strip(), home))
                server = server.but(command=command, args=tuple(args), url=None)
            server = server.but(env=self._environment.read())
        server = server.but(sandbox=self._sandbox.isChecked() and not remote)
        return self._advanced.apply_to(server, home, remote=remote)

    def _require_url(self) -> str | None:
        try:
            return McpServer(url=self._url.text().strip()).url
        except ValidationError:
            refuse(self._url, "Give a whole address that starts with http:// or https://.")


def _error_summary(error: str) -> str:
    """Return an error's cause and the last line of the program's output."""
    cause, *output = printable(error).strip().split("\n")
    last = (wording.one_line(line, _LINE_CHARACTERS) for line in output[-1:])
    return "\n".join([wording.opening(cause, _LINE_CHARACTERS), *last])

"""The settings that few servers need, under a fold."""

import re
from collections.abc import Callable, Mapping
from typing import Final, NoReturn

from PySide6.QtWidgets import QLineEdit

from longwatch.core.config import McpServer, OAuth
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import Choice, Form, named, refuse
from longwatch.ui.kit.layout import beside
from longwatch.ui.kit.pages import Fold
from longwatch.ui.kit.path_picker import pick_folder
from longwatch.ui.kit.remote_paths import expand
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.mcp.pairs import SecretField
from longwatch.ui.shell.state import State

_TRANSPORTS: Final[Mapping[str, str]] = {
    "auto": "Automatic",
    "http": "Streamable HTTP",
    "sse": "SSE, for older servers",
}
_SECONDS: Final = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?) ?s?")
_USUAL: Final = McpServer.model_construct()


class Advanced(Fold):
    def __init__(self, theme: Theme, state: State, old: McpServer, show_error: Callable[[str], None]) -> None:
        super().__init__(theme, "Advanced", form := Form())
        self._form, self._state, self._picking = form, state, Tasks(self, show_error)
        self._folder = QLineEdit(old.folder or "", placeholderText="Every folder")
        self._cwd = QLineEdit(old.cwd or "", placeholderText="Automatic")
        self._transport = Choice(_TRANSPORTS)
        self._connect = _seconds_field(old.connect_timeout, _USUAL.connect_timeout)
        self._call = _seconds_field(old.call_timeout, _USUAL.call_timeout)
        self._client = QLineEdit(old.oauth.client_id or "", placeholderText="Registered automatically")
        self._secret = SecretField(old.oauth.client_secret or "")
        self._scopes = QLineEdit(" ".join(old.oauth.scopes or ()), placeholderText="What the server asks for")
        self._port = QLineEdit(str(old.oauth.callback_port or ""), placeholderText="Any free port")
        self._transport.select(old.transport)
        self._add_path("Only in folder", self._folder, "Chats in other folders do not get the server.")
        self._add_path("Starts in", self._cwd, "The command's working directory.")
        form.add("Transport", self._transport)
        form.add("Connect timeout", self._connect, "In seconds.")
        form.add("Call timeout", self._call, "In seconds with no sign of progress.")
        form.add("Client ID", self._client, "For a sign-in that makes you register an app first.")
        form.add("Client secret", self._secret)
        form.add("Scopes", self._scopes)
        form.add("Callback port", self._port)

    def show_rows(self, *, remote: bool) -> None:
        self._form.show_row(self._cwd, not remote)
        for field in (self._transport, self._client, self._secret, self._scopes, self._port):
            self._form.show_row(field, remote)

    def applied(self, server: McpServer, home: str, *, remote: bool) -> McpServer:
        server = server.but(
            folder=_path(self._folder, server.folder, home),
            connect_timeout=self._seconds(self._connect),
            call_timeout=self._seconds(self._call),
        )
        if remote:
            return server.but(transport=self._transport.value, oauth=self._oauth(server.oauth))
        return server.but(cwd=_path(self._cwd, server.cwd, home))

    def _oauth(self, old: OAuth) -> OAuth:
        port, scopes = self._port.text().strip(), tuple(self._scopes.text().replace(",", " ").split())
        if port and not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
            self._refuse(self._port, "Give the callback port as a number from 1 to 65535.")
        return old.but(
            client_id=self._client.text().strip() or None,
            client_secret=self._secret.text().strip() or None,
            scopes=(scopes or None) if self._scopes.isModified() else old.scopes,
            callback_port=int(port) if port else None,
        )

    def _seconds(self, field: QLineEdit) -> float:
        found = _SECONDS.fullmatch(field.text().strip() or field.placeholderText())
        if not found or not float(found[1]):
            caption = field.accessibleName().lower()
            self._refuse(field, f"Give the {caption} as a number of seconds, such as 90.")
        return float(found[1])

    def _refuse(self, field: QLineEdit, reason: str) -> NoReturn:
        self.unfold()
        refuse(field, reason)

    def _add_path(self, caption: str, field: QLineEdit, hint: str) -> None:
        choose = named(
            button("Choose…", lambda: self._picking.start(self._pick(field))), f"Choose: {caption}"
        )
        self._form.add(caption, field, hint, within=beside(field, choose))

    async def _pick(self, field: QLineEdit) -> None:
        if folder := await pick_folder(self._theme, self._state.link, self.window(), field.text() or None):
            field.setText(folder)


def _seconds_field(seconds: float, usual: float) -> QLineEdit:
    return QLineEdit("" if seconds == usual else f"{seconds:.15g}", placeholderText=f"{usual:g}")


def _path(field: QLineEdit, old: str | None, home: str) -> str | None:
    return old if field.text() == old else expand(field.text().strip(), home) or None

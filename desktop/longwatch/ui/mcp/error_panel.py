"""The panel that says why an MCP server does not work, with the buttons that fix it."""

from typing import Final

from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from longwatch.core import wording
from longwatch.rpc.methods.mcp import RestartServer, SetSecret
from longwatch.rpc.methods.models import UnlockKeyring
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.controls import button, restyle
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.fields import named, refuse
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.layout import WrappedText, beside, boxed, dispose, show_part, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.server_form import ServerForm
from longwatch.ui.mcp.server_model import ServerModel, server_badge
from longwatch.ui.mcp.sign_in import SignInPanel

_CAUSE_CHARACTERS: Final = 200
_LAST_LINES: Final = 3
_LINE_CHARACTERS: Final = 120


class ServerErrorPanel(QWidget):
    """Shows a server's error. Its contents are built at the first error, since most servers have none."""

    def __init__(
        self, theme: Theme, server: ServerModel, page: TitledPage, *, asks_for_values: bool = True
    ) -> None:
        super().__init__()
        self._theme, self._server, self._page = theme, server, page
        self._asks_for_values = asks_for_values
        self._details: _ErrorDetails | None = None
        server.changed.connect(self._show_or_hide_error)
        self._show_or_hide_error()

    def _show_or_hide_error(self) -> None:
        shown = self._server.has_error and (self._asks_for_values or not self._server.reported.missing)
        if shown:
            if not self._details:
                self._details = _ErrorDetails(self._theme, self._server, self._page)
                self.setLayout(stack(self._details))
            self._details.refresh()
        show_part(self, shown)


class _ErrorDetails(QFrame):
    def __init__(self, theme: Theme, server: ServerModel, page: TitledPage) -> None:
        super().__init__()
        self.setProperty("servers", "trouble")
        self._server, self._expanded = server, False
        self._cause, self._output = WrappedText(selectable=True), WrappedText(look="code", selectable=True)
        self._fix = WrappedText(look="muted", selectable=True)
        self._activity, self._signing_in = RequestStatus(theme), SignInPanel(theme, server)
        self._secrets: dict[str, tuple[QWidget, QLineEdit]] = {}
        self._fields = stack()
        self._sign_in = button("Sign in", self._signing_in.start, "primary")
        self._save = button("Save and connect", self._start_saving_secrets, "primary")
        self._unlock = button("Unlock", self._unlock_keyring, "primary")
        self._restart = button("Restart", self._restart_server)
        edit = page.page_button("Edit", lambda: ServerForm(theme, server.state, server))
        self._more = button("Show all", self._toggle_expanded, "quiet")
        for each in (self._sign_in, self._save, self._unlock, self._restart, edit):
            each.setAccessibleName(f"{each.text()}: {server.name}")
        buttons = beside(self._sign_in, self._save, self._unlock, self._restart, edit, None, self._more)
        error = (self._cause, self._output, self._fix, self._fields)
        self.setLayout(stack(*error, buttons, self._signing_in, self._activity, margins=(3 * GRID,) * 4))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()  # A click in here is not one on the card around it.

    def refresh(self) -> None:
        reported = self._server.reported
        restyle(self, server_badge(reported).token)
        self._show_error(printable(reported.error or ""))
        asking = reported.problem in ("needs_sign_in", "keyring_locked") or bool(reported.missing)
        # The advice would only point to this page, or to a restart that is under way.
        self._fix.put("" if asking or reported.status == "connecting" else reported.fix)
        self._show_secret_fields(reported.missing)
        self._sign_in.setVisible(reported.problem == "needs_sign_in")
        self._save.setVisible(bool(reported.missing))
        self._unlock.setVisible(reported.problem == "keyring_locked")
        self._restart.setVisible(not asking)

    def _show_error(self, error: str) -> None:
        """Show the error's first line, which names the cause, and the last lines of the program's output."""
        cause, *output = error.strip().split("\n")
        brief_cause = wording.one_line(cause, _CAUSE_CHARACTERS)
        brief_output = [_truncate_line(line) for line in output[-_LAST_LINES:]]
        self._cause.put(cause if self._expanded else brief_cause)
        self._output.put("\n".join(output if self._expanded else brief_output))
        self._more.setText("Show less" if self._expanded else "Show all")
        self._more.setVisible(len(cause) > _CAUSE_CHARACTERS or brief_output != output)

    def _toggle_expanded(self) -> None:
        self._expanded = not self._expanded
        self.refresh()

    def _show_secret_fields(self, missing: tuple[str, ...]) -> None:
        for name in self._secrets.keys() - missing:
            row, field = self._secrets.pop(name)
            field.clear()
            dispose(row)
        for name in missing:
            if name not in self._secrets:
                field = named(QLineEdit(echoMode=QLineEdit.EchoMode.Password), name)
                FormDraft(field, self._server.state.form_drafts, ("secret", name))
                field.returnPressed.connect(self._start_saving_secrets)
                row = boxed(stack(WrappedText(name, "code"), field, gap=GRID))
                self._fields.addWidget(row)
                self._secrets[name] = row, field

    def _start_saving_secrets(self) -> None:
        self._activity.run_if_idle("Saving…", self._check_and_save_secrets())

    async def _check_and_save_secrets(self) -> None:
        values = {
            name: field.text().strip() or refuse(field, f"Give a value for {name}.")
            for name, (_, field) in self._secrets.items()
        }
        for name, value in values.items():
            await self._server.link.call(SetSecret(name=name, value=value))

    def _unlock_keyring(self) -> None:
        self._activity.run("Waiting for the keyring's password…", self._server.link.call(UnlockKeyring()))

    def _restart_server(self) -> None:
        self._activity.run("Restarting…", self._server.link.call(RestartServer(name=self._server.name)))


def _truncate_line(line: str) -> str:
    return line if len(line) <= _LINE_CHARACTERS else f"{line[:_LINE_CHARACTERS]}…"

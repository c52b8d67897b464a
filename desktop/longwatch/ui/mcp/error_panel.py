"""Why a server does not work, with what mends it."""

from typing import Final

from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from longwatch.core import wording
from longwatch.rpc.methods.mcp import RestartServer, SetSecret
from longwatch.rpc.methods.models import UnlockKeyring
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.controls import button, restyle
from longwatch.ui.kit.fields import named, refuse
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.layout import Text, beside, show_part, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.server_form import ServerForm
from longwatch.ui.mcp.server_model import ServerModel, server_badge
from longwatch.ui.mcp.sign_in import SignInPanel
from longwatch.ui.transcript.display_text import printable

_CAUSE_CHARACTERS: Final = 200
_LAST_LINES: Final = 3
_LINE_CHARACTERS: Final = 120


class ServerErrorPanel(QWidget):
    """Hidden while all is well, and empty until the first trouble: most servers never have any."""

    def __init__(
        self, theme: Theme, server: ServerModel, page: Page, *, asks_for_values: bool = True
    ) -> None:
        super().__init__()
        self._theme, self._server, self._page = theme, server, page
        self._asks_for_values = asks_for_values
        self._remedy: _Remedy | None = None
        server.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        shown = self._server.troubled and (self._asks_for_values or not self._server.now.missing)
        if shown:
            if not self._remedy:
                self._remedy = _Remedy(self._theme, self._server, self._page)
                self.setLayout(stack(self._remedy))
            self._remedy.refresh()
        show_part(self, shown)


class _Remedy(QFrame):
    def __init__(self, theme: Theme, server: ServerModel, page: Page) -> None:
        super().__init__()
        self.setProperty("servers", "trouble")
        self._server, self._whole = server, False
        self._cause, self._output = Text(selectable=True), Text(look="code", selectable=True)
        self._fix = Text(look="muted", selectable=True)
        self._activity, self._signing_in = Activity(theme), SignInPanel(theme, server)
        self._secrets: dict[str, tuple[QWidget, QLineEdit]] = {}
        self._fields = stack()
        self._sign_in = button("Sign in", self._signing_in.start, "primary")
        self._save = button("Save and connect", self._submit, "primary")
        self._unlock = button("Unlock", self._start_unlocking, "primary")
        self._restart = button("Restart", self._start_again)
        edit = button("Edit", lambda: page.opened.emit(ServerForm(theme, server.state, server)))
        self._more = button("Show all", self._toggle, "quiet")
        for each in (self._sign_in, self._save, self._unlock, self._restart, edit):
            each.setAccessibleName(f"{each.text()}: {server.name}")
        buttons = beside(self._sign_in, self._save, self._unlock, self._restart, edit, None, self._more)
        body = stack(self._cause, self._output, self._fix, self._fields, buttons)
        body.addWidget(self._signing_in)
        body.addWidget(self._activity)
        body.setContentsMargins(*(3 * GRID,) * 4)
        self.setLayout(body)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()  # A click in here is not one on the card around it.

    def refresh(self) -> None:
        now = self._server.now
        restyle(self, server_badge(now).colour)
        self._show_error(printable(now.error or ""))
        asking = now.problem in ("needs_sign_in", "keyring_locked") or bool(now.missing)
        # The advice would only point to this page, or to a restart that is under way.
        self._fix.put("" if asking or now.status == "connecting" else now.fix)
        self._ask_for(now.missing)
        self._sign_in.setVisible(now.problem == "needs_sign_in")
        self._save.setVisible(bool(now.missing))
        self._unlock.setVisible(now.problem == "keyring_locked")
        self._restart.setVisible(not asking)

    def _show_error(self, error: str) -> None:
        """Its first line names the cause, and a program's last lines say the most."""
        cause, *output = error.strip().split("\n")
        brief_cause = wording.one_line(cause, _CAUSE_CHARACTERS)
        brief_output = [_cut(line) for line in output[-_LAST_LINES:]]
        self._cause.put(cause if self._whole else brief_cause)
        self._output.put("\n".join(output if self._whole else brief_output))
        self._more.setText("Show less" if self._whole else "Show all")
        self._more.setVisible(len(cause) > _CAUSE_CHARACTERS or brief_output != output)

    def _toggle(self) -> None:
        self._whole = not self._whole
        self.refresh()

    def _ask_for(self, missing: tuple[str, ...]) -> None:
        for name in self._secrets.keys() - missing:
            row, field = self._secrets.pop(name)
            field.clear()
            row.hide()
            row.deleteLater()
        for name in missing:
            if name not in self._secrets:
                row, field = QWidget(), named(QLineEdit(echoMode=QLineEdit.EchoMode.Password), name)
                FormDraft(field, self._server.state.form_drafts, ("secret", name))
                field.returnPressed.connect(self._submit)
                row.setLayout(stack(Text(name, "code"), field, gap=GRID))
                self._fields.addWidget(row)
                self._secrets[name] = row, field

    def _submit(self) -> None:
        if not self._activity.busy:
            self._activity.run("Saving…", self._store())

    async def _store(self) -> None:
        for name, (_, field) in self._secrets.items():
            if not field.text().strip():
                refuse(field, f"Give a value for {name}.")
        values = {name: field.text().strip() for name, (_, field) in self._secrets.items()}
        for name, value in values.items():
            await self._server.link.call(SetSecret(name=name, value=value))

    def _start_unlocking(self) -> None:
        self._activity.run("Waiting for the keyring's password…", self._server.link.call(UnlockKeyring()))

    def _start_again(self) -> None:
        self._activity.run("Restarting…", self._server.link.call(RestartServer(name=self._server.name)))


def _cut(line: str) -> str:
    return line if len(line) <= _LINE_CHARACTERS else f"{line[:_LINE_CHARACTERS]}…"

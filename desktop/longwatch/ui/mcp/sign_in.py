"""Opens an MCP server's OAuth sign-in page in the browser, and waits for the result."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QWidget

from longwatch.rpc.methods.mcp import SignIn
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, boxed, stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.mcp.server_model import ServerModel


class SignInPanel(QWidget):
    """Shows the progress of a sign-in, and is hidden until one starts."""

    def __init__(self, theme: Theme, server: ServerModel) -> None:
        super().__init__()
        self._server, self._address, self._failure = server, "", ""
        self._activity, self._text = RequestStatus(theme), WrappedText(look="muted")
        self._waits = Tasks(self, self._show_failure)
        self._copy = button("Copy the address", self._copy_address)
        self._waiting = boxed(beside(Glyph(theme, "hourglass"), Stretch(self._text), self._copy))
        self.setLayout(stack(self._waiting, self._activity))
        server.changed.connect(self._hide_if_obsolete)
        self.hide()

    def start(self) -> None:
        self._failure = ""
        self._waiting.hide()
        self.show()
        self._waits.cancel()
        self._activity.cancel_and_run("Asking where to sign in…", self._begin_browser_sign_in())

    async def _begin_browser_sign_in(self) -> None:
        self._address = await self._server.link.call(SignIn(name=self._server.name))
        await self._server.link.forward_port_of(self._address)
        self._waits.start(self._wait_for_sign_in())
        if QDesktopServices.openUrl(QUrl(self._address)):
            self._text.put("Waiting for you to sign in, in your browser.")
        else:
            self._text.put("No browser opened. Copy the address into one on this computer.")
        self._copy.setText("Copy the address")
        self._waiting.show()

    async def _wait_for_sign_in(self) -> None:
        await self._server.link.call(SignIn(name=self._server.name, wait=True))
        self.hide()

    def _show_failure(self, reason: str) -> None:
        self._waiting.hide()
        self._failure = reason
        self._activity.fail(reason)
        self._hide_if_obsolete()

    def _copy_address(self) -> None:
        QGuiApplication.clipboard().setText(self._address)
        self._copy.setText("Copied")

    def _hide_if_obsolete(self) -> None:
        """Hide once the server is connecting, is off, or shows this failure as its own error."""
        reported = self._server.reported
        if reported.status in ("connecting", "disabled") or reported.error == self._failure:
            self._waits.cancel()
            self.hide()

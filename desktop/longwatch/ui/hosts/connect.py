"""Connect to host: the dialog, the recent hosts, ssh's questions, and opening the host's window."""

import contextlib
from functools import partial
from typing import Final

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from longwatch.core.errors import UserError
from longwatch.rpc.connect import open_streams
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.rpc.remote_host import LoginRequired
from longwatch.system.files import write_atomically
from longwatch.system.launch import launch_window
from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost, SshQuestion
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.controls import button, icon_button, label, set_tab_order
from longwatch.ui.kit.dialogs import ask_secret, confirm, run_dialog
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_drafts import FormDraft, FormDrafts
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import WrappedText, beside, section, stack, tab_stops_in_order
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State

_MOST: Final = 5


class RecentHosts:
    """The hosts that were connected to, newest first. All windows share the one file."""

    def __init__(self, paths: Paths) -> None:
        self._file = paths.data / "hosts" / "recent.txt"

    def read(self) -> list[RemoteHost]:
        try:
            return [RemoteHost(target) for target in self._file.read_text("utf-8").split()]
        except (OSError, ValueError, UserError):
            return []

    def add(self, host: RemoteHost) -> None:
        if (known := self.read())[:1] != [host]:
            self._write([host, *(each for each in known if each != host)])

    def forget(self, host: RemoteHost) -> None:
        self._write([each for each in self.read() if each != host])

    def _write(self, hosts: list[RemoteHost]) -> None:
        with contextlib.suppress(OSError):
            text = "\n".join(each.target for each in hosts[:_MOST])
            write_atomically(self._file, text.encode(), private=True)


_WIDTH: Final = 120 * GRID
_LEAD: Final = (
    "Its chats open in a window of their own, and its runs go on while this computer is off. "
    "It needs Longwatch installed, and a login by SSH."
)


class HostDialog(QDialog):
    """Asks for a host and tries it first, so that a typing mistake opens no window."""

    def __init__(
        self, frame: Frame, recent: RecentHosts, current: RemoteHost | None, drafts: FormDrafts
    ) -> None:
        super().__init__(frame)
        self.chosen: RemoteHost | None = None
        """None stands for this computer."""
        self._theme, self._recent = frame.theme, recent
        self.setWindowTitle("Connect to host")
        self._activity = RequestStatus(frame.theme)
        example = "user@host, or a name from ~/.ssh/config"
        self._target = named(QLineEdit(placeholderText=example), "SSH target")
        connect = button("Connect", lambda: self._start_connecting(self._target.text().strip()), "primary")
        connect.setDefault(True)
        connect.setEnabled(False)
        self._target.textChanged.connect(lambda typed: connect.setEnabled(bool(typed.strip())))
        self._target.textEdited.connect(self._activity.cancel)
        self._draft = FormDraft(self._target, drafts, "host")
        places = [self._host_row(None)] if current else []
        places += [self._host_row(host) for host in recent.read() if host != current]
        head = (label(self.windowTitle(), "strong"), WrappedText(_LEAD, "muted"))
        layout = stack(*head, self._target, self._activity, gap=3 * GRID, margins=(5 * GRID,) * 4)
        if places:
            layout.addWidget(section("Recent", stack(*places, gap=0)))
        layout.addStretch()
        layout.addLayout(beside(None, button("Cancel", self._discard_and_close), connect))
        self.setLayout(layout)
        self.setFixedWidth(_WIDTH)
        set_tab_order(tab_stops_in_order(layout))
        self._target.setFocus()

    def event(self, event: QEvent) -> bool:
        """Fit the height to the content when the layout changes."""
        # By itself, a window does not grow for text that wraps.
        if event.type() == QEvent.Type.LayoutRequest and (layout := self.layout()):
            self.setFixedHeight(layout.totalHeightForWidth(_WIDTH))
        return super().event(event)

    def _host_row(self, host: RemoteHost | None) -> QWidget:
        place = QWidget()
        name = host.target if host else "This computer"
        do = partial(self._start_connecting, name) if host else self.accept
        shown = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, _WIDTH - 32 * GRID)
        go = button(f" {shown}", do, "quiet")  # Qt leaves no gap after an icon.
        go.setAccessibleName(name)
        go.setIcon(icon(self._theme, "server" if host else "house"))
        go.setAutoDefault(True)
        place.setLayout(line := beside(go, None))
        if host:
            forget = partial(self._forget_host, host, place)
            line.addWidget(icon_button(icon(self._theme, "x"), f"Forget {name}", forget))
        return place

    def _discard_and_close(self) -> None:
        self._draft.forget()
        self.reject()

    def _forget_host(self, host: RemoteHost, place: QWidget) -> None:
        self._recent.forget(host)
        self._target.setFocus()
        place.hide()

    def _start_connecting(self, target: str) -> None:
        self._target.setText(target)
        self._activity.cancel_and_run(f"Connecting to {target}…", self._accept_if_reachable(target))

    async def _accept_if_reachable(self, target: str) -> None:
        host = RemoteHost(target)
        with contextlib.suppress(LoginRequired):  # The host's new window asks for the login.
            if streams := await open_streams(host):
                streams[1].close()
        self.chosen = host
        self._draft.forget()
        self.accept()


class HostSwitch(QObject):
    def __init__(self, frame: Frame, state: State) -> None:
        super().__init__(frame)
        self._frame, self._state = frame, state
        self._recent = RecentHosts(state.paths)
        self._tasks = Tasks(self, frame.composer.show_error)
        state.link_changed.connect(self._remember_connected_host)

    def choose(self) -> None:
        """Ask the user for a host, and open that host's window."""
        self._tasks.start(self._ask_and_open_host())

    def open(self, host: RemoteHost | None) -> None:
        """Launch a window for `host` (None is this computer). If already on it, start its runtime."""
        if host != self._state.link.host:
            launch_window(self._state.paths, [f"--host={host.target}"] if host else [])
        elif host:
            self._state.link.start_runtime()

    async def _ask_and_open_host(self) -> None:
        dialog = HostDialog(self._frame, self._recent, self._state.link.host, self._state.form_drafts)
        if await run_dialog(dialog):
            self.open(dialog.chosen)

    def _remember_connected_host(self) -> None:
        if (host := self._state.link.host) and self._state.link.state is LinkState.CONNECTED:
            self._recent.add(host)


async def ask_ssh_question(frame: Frame, question: SshQuestion) -> str | None:
    """Ask the user for ssh's password, or to trust a host key. Return None if they decline."""
    frame.show_and_activate()
    if question.kind == "secret":
        return await ask_secret(frame, "Log in by SSH", question.text, "Log in")
    facts = question.text.rpartition("\n")[0] or question.text  # Its last line is about typing yes or no.
    advice = "Trust it only if that is the host’s own fingerprint. ssh will remember the key."
    trusted = await confirm(frame, "Trust this host?", f"{facts}\n\n{advice}", "Trust", danger=True)
    return "yes" if trusted else None

"""Going from this window to that of another host, or of this computer."""

from PySide6.QtCore import QObject

from longwatch.rpc.link import LinkState
from longwatch.system.launch import launch_window
from longwatch.system.remote_host import RemoteHost
from longwatch.ui.hosts.recent import RecentHosts
from longwatch.ui.kit.dialogs import answer
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.state import State


class HostSwitch(QObject):
    def __init__(self, frame: Frame, state: State) -> None:
        super().__init__(frame)
        self._frame, self._state = frame, state
        self._recent = RecentHosts(state.paths)
        self._tasks = Tasks(self, frame.composer.show_error)
        state.link_changed.connect(self._note_connection)

    def choose(self) -> None:
        self._tasks.start(self._choose())

    def open(self, host: RemoteHost | None) -> None:
        if host != self._state.link.host:
            launch_window(self._state.paths, [f"--host={host.target}"] if host else [])
        elif host:
            self._state.link.start_runtime()

    async def _choose(self) -> None:
        from longwatch.ui.hosts.dialog import HostDialog

        dialog = HostDialog(self._frame, self._recent, self._state.link.host, self._state.form_drafts)
        if await answer(dialog):
            self.open(dialog.chosen)

    def _note_connection(self) -> None:
        if (host := self._state.link.host) and self._state.link_state is LinkState.CONNECTED:
            self._recent.add(host)

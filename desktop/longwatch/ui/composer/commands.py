"""The slash commands, fetched when they are first wanted and kept up to date from then on."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QObject, Signal

from longwatch.core.chats import Command
from longwatch.rpc.link import LinkState
from longwatch.rpc.methods.chats import ListCommands
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.shell.state import State


class Commands(QObject):
    changed = Signal()

    def __init__(self, state: State, show_error: Callable[[str], None]) -> None:
        super().__init__(state)
        self._link = state.link
        self._tasks = Tasks(self, show_error)
        self.all: Sequence[Command] = ()
        for signal in (state.servers_changed, state.plugins_changed, state.library_changed):
            signal.connect(self._follow)

    def load(self) -> None:
        self._tasks.cancel()
        if self._link.state is not LinkState.DOWN:
            self._tasks.start(self._load())

    def _follow(self) -> None:
        if self.all or self._tasks.busy:
            self.load()

    async def _load(self) -> None:
        commands = await self._link.call(ListCommands())
        if commands != self.all:
            self.all = commands
            self.changed.emit()

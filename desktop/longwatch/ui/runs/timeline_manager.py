"""Chooses which run's timeline each open chat shows. The strip is built when first needed."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from longwatch.core.runs import Run
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tabs import Tabs

if TYPE_CHECKING:
    from longwatch.ui.runs.timeline import Timeline


class Timelines(QObject):
    def __init__(self, frame: Frame, state: State, tabs: Tabs, navigator: Navigator) -> None:
        super().__init__(frame)
        self._frame, self._state, self._tabs, self._navigator = frame, state, tabs, navigator
        self._tasks = Tasks(self, frame.composer.show_error)
        self._chosen: dict[str, Run] = {}
        self._shown: Run | None = None
        self.strip: Timeline | None = None
        tabs.changed.connect(self._show_current_timeline)
        state.run_began.connect(self._switch_to_new_run)

    def open(self, run: Run) -> None:
        self._chosen[run.chat] = run
        self._show_current_timeline()
        if self.strip:
            self.strip.unfold()

    def toggle(self) -> None:
        chat = self._tabs.current.chat
        if self._chosen.pop(chat, None):
            self._show_current_timeline()
        else:
            self._tasks.start(self._open_latest(chat))

    async def _open_latest(self, chat: str) -> None:
        self.open(await self._state.latest_run(chat))

    def _switch_to_new_run(self, run: Run) -> None:
        if run.chat in self._chosen and run.kind not in ("command", "terminal"):
            self._chosen[run.chat] = run
            self._show_current_timeline()

    def _show_current_timeline(self) -> None:
        chats = {tab.chat for tab in self._tabs.all}
        self._chosen = {chat: run for chat, run in self._chosen.items() if chat in chats}
        run = self._chosen.get(self._tabs.current.chat)
        if run is self._shown:
            return
        self._shown = run
        if run:
            if not self.strip:
                from longwatch.ui.runs.timeline import Timeline

                self.strip = Timeline(self._frame, self._state, self._navigator, run, self.toggle)
                self._frame.timeline.append_widget(self.strip)
            self.strip.show_run(self._state.runs.get(run.id, run))
        else:
            self._frame.take_focus_from(self._frame.timeline)
        self._frame.timeline.setVisible(run is not None)

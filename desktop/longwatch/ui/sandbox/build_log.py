"""The dialog with the live log of a folder's last container build."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from longwatch.rpc.methods.sandbox import ReadBuildLog
from longwatch.ui.kit.controls import Line, button
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.layout import WrappedText, beside, stack
from longwatch.ui.kit.log_view import LogView
from longwatch.ui.kit.refetch import Refetch
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.state import State


class BuildLog(QDialog):
    """Shows the log without blocking the window beneath."""

    def __init__(self, state: State, folder: str, parent: QWidget) -> None:
        super().__init__(parent)
        self._state, self._folder, self._shown_log = state, folder, ""
        self.setWindowTitle("Build log")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._text = LogView("Build log", "No image has been built for this folder.")
        self._status = WrappedText(look="muted")
        foot = beside(self._status, None, self._text.latest, button("Copy", self._text.copy_all))
        foot.addWidget(button("Close", self.accept))
        place = Line(state.short_path(folder), "muted", Qt.TextElideMode.ElideMiddle)
        head = stack(Line("Build log", "strong"), place, gap=0)
        self.setLayout(stack(head, self._text, foot, gap=3 * GRID, margins=(5 * GRID,) * 4))
        self.resize(180 * GRID, 115 * GRID)
        self._fetching = Refetch(Tasks(self, self._status.put), self._fetch_and_show_log)
        state.sandboxes_changed.connect(self._refresh)
        self._refresh()

    @classmethod
    def show_over(cls, window: QWidget, state: State, folder: str) -> None:
        """Open the build log of `folder`, closing any that `window` already has open."""
        for earlier in window.findChildren(cls):
            earlier.close()
        cls(state, folder, window).show()

    def _refresh(self) -> None:
        self._status.put("Building…" if self._folder in self._state.sandboxes.builds else "")
        self._fetching.schedule()

    async def _fetch_and_show_log(self) -> None:
        log = printable(await self._state.link.call(ReadBuildLog(folder=self._folder))).rstrip()
        if log.startswith(self._shown_log):
            self._text.add(log.removeprefix(self._shown_log))
        else:
            self._text.replace(log)
        self._shown_log = log

"""The transcript's card for a terminal, and the watch on its run that the pane uses too."""

import contextlib
from collections.abc import Mapping

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.runs import Run
from longwatch.rpc.methods.runs import GetRun
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.controls import Line, label, tab_button, tooltip
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, beside
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.run_marks import describe_place, terminal_mark
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import TerminalRow


class TerminalRunWatch(QObject):
    """Tracks the status of one terminal's run, even if it ended before the window opened."""

    changed = Signal()

    def __init__(self, parent: QObject, link: Link, run: str) -> None:
        super().__init__(parent)
        self.run: Run | None = None
        self._link, self._id = link, run
        self._tasks = Tasks(self, lambda _: None)

    def update_from(self, runs: Mapping[str, Run]) -> None:
        """Take the run's status from `runs`, or fetch it if it is not there and may have changed."""
        if run := runs.get(self._id):
            self._keep_if_newer(run)
        elif not (self.run and self.run.has_ended) and not self._tasks.is_busy:
            self._tasks.start(self._fetch_run())

    async def _fetch_run(self) -> None:
        with contextlib.suppress(UserError):  # Its chat or the runtime has gone, which the window says.
            self._keep_if_newer(await self._link.call(GetRun(run=self._id)))

    def _keep_if_newer(self, run: Run) -> None:
        if self.run is None or run.version > self.run.version:
            self.run = run
            self.changed.emit()


class TerminalCard(RowView[TerminalRow]):
    def __init__(self, parent: QWidget, context: RowContext, row: TerminalRow) -> None:
        super().__init__(parent, context, row)
        card = self.add_box("toolCard")
        command = row.typed.removeprefix("!").removeprefix("!") or "Shell"
        title = Line(reveal_invisible(wording.one_line(command, 200)), "code")
        title.setToolTip(tooltip(command[:2000]))
        self._status, self._mark = label(look="muted"), Glyph(context.theme, "terminal", size=14)
        self._open = named(tab_button("Open", self._open_terminal, "quiet"), "Open terminal")
        self._open.setEnabled(False)
        parts = (Glyph(context.theme, "terminal", size=14), Stretch(title), self._mark, self._status)
        card.setLayout(beside(*parts, self._open, margins=(3 * GRID - 2, 1, GRID, 1)))
        self._mark.hide()
        self._watch = TerminalRunWatch(self, context.conversation.link, row.run)
        self._watch.changed.connect(self._show_status)
        context.conversation.runs_changed.connect(self._watch.update_from)
        self._watch.update_from({})

    def _open_terminal(self) -> None:
        if run := self._watch.run:
            self.context.navigator.show_terminal(run)

    def _show_status(self) -> None:
        run = self._watch.run
        assert run
        sign = terminal_mark(run)
        self._mark.set_icon(sign.icon, sign.token)
        self._mark.show()
        self._status.setText(f"{sign.meaning} · {describe_place(run, self.context.conversation.link)}")
        self._open.setEnabled(True)

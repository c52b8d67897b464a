"""The card that marks where a terminal was started: its command, its status, and an Open button."""

from PySide6.QtWidgets import QWidget

from longwatch.core import wording
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.ui.kit.controls import Line, label, tab_button, tooltip
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, beside
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.run_marks import describe_place, terminal_mark
from longwatch.ui.terminals.run_watch import TerminalRunWatch
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import TerminalRow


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
        self._mark.change(sign.icon, sign.token)
        self._mark.show()
        self._status.setText(f"{sign.meaning} · {describe_place(run, self.context.conversation.link)}")
        self._open.setEnabled(True)

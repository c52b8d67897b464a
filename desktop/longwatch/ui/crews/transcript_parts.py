"""What crews add to a transcript: the footers of their tools' cards, and the line naming a sender."""

from collections.abc import Mapping
from typing import Final

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QFrame, QWidget

from longwatch.core import wording
from longwatch.core.messages import CallStatus, ToolCall
from longwatch.core.runs import Run
from longwatch.core.tools import Headline, arguments_of, headline
from longwatch.core.wording import one_line
from longwatch.ui.crews.labels import worker_name, worker_status, worker_tokens
from longwatch.ui.kit import controls
from longwatch.ui.kit.controls import Line, label, restyle, tab_button, tooltip
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.run_marks import NEEDS_YOU, mark_of
from longwatch.ui.transcript.display_text import printable
from longwatch.ui.transcript.row_view import RowContext, RowView, column
from longwatch.ui.transcript.rows import CallRow, SenderRow
from longwatch.ui.transcript.text_boxes import TextBox

_ICONS: Final = {"task": "flag", "message": "message-square", "report": "bot"}


class SenderLine(RowView[SenderRow]):
    """Names the agent above its message, so that the message cannot pass for the user's words."""

    def __init__(self, parent: QWidget, context: RowContext, row: SenderRow) -> None:
        super().__init__(parent, context, row)
        sender, name = row.sender, one_line(row.sender.name, 40)
        words = sender.but(name=name).title
        # Qt has no setting for the gap after an icon.
        line = tab_button(f" {words}", lambda: context.navigator.open_chat(sender.chat), "quiet")
        line.setObjectName("sender")
        line.setAccessibleName(words)
        line.setToolTip(tooltip(f"Open the chat of {name}"))
        line.setIcon(icon(context.theme, _ICONS[sender.kind]))
        line.setIconSize(QSize(14, 14))
        column(self, top=4 * GRID).addWidget(line, alignment=Qt.AlignmentFlag.AlignLeft)


_PAD: Final = 3 * GRID


class ToolCardFooter(QFrame):
    """What a tool's card shows under its headline without being opened."""

    def __init__(self, context: RowContext, row: CallRow) -> None:
        super().__init__()
        self.setObjectName("toolBody")
        self.context, self.row = context, row

    def headline(self) -> Headline:
        return headline(self.row.ran)

    def show_row(self, row: CallRow) -> None:
        self.row = row


class _WorkerFooter(ToolCardFooter):
    """Shows the current status of the worker that the call started."""

    def __init__(self, context: RowContext, row: CallRow) -> None:
        super().__init__(context, row)
        self._mark, self._name = Glyph(context.theme, "bullet", size=14), Line(look="section")
        self._status, self._spent = Line(look="muted"), label(look="muted")
        self._open = tab_button("Open", self._open_worker, "quiet")
        line = controls.row(self, margins=(_PAD - 1, 2, GRID, 2), spacing=2 * GRID)
        for part in (self._mark, self._name, self._status, self._spent, self._open):
            line.addWidget(part, int(part is self._status))
        self._tracker = context.conversation.crew_of(row.run)
        self._tracker.changed.connect(self._show_worker_status)

    def headline(self) -> Headline:
        role, task = (_call_argument(self.row.ran, name) for name in ("role", "task"))
        return Headline(f"Task for {wording.one_line(role, 40) or 'a worker'}", wording.one_line(task, 200))

    def show_row(self, row: CallRow) -> None:
        super().show_row(row)
        self._show_worker_status()

    def _find_worker(self) -> Run | None:
        row, runs = self.row, self._tracker.crew.runs if self._tracker.crew else ()
        own = (run for run in runs if run.parent == row.run and run.assignment)
        begun = (run.chat for run in own if run.assignment and run.assignment.key == row.call.id)
        return self._tracker.latest_run_in(row.result.worker if row.result else next(begun, None))

    def _show_worker_status(self) -> None:
        worker = self._find_worker()
        self.setVisible(worker is not None)
        if worker and self._tracker.crew:
            mark = mark_of(worker)
            self._mark.change(mark.icon, mark.token)
            self._name.setText(worker_name(worker))
            self._status.setText(worker_status(worker))
            self._status.setToolTip(tooltip(worker_status(worker)))
            restyle(self._status, "attention" if mark is NEEDS_YOU else "muted")
            self._spent.setText(worker_tokens(self._tracker.crew, worker))
            self._open.setAccessibleName(f"Open {worker_name(worker)}")

    def _open_worker(self) -> None:
        if worker := self._find_worker():
            self.context.navigator.open_chat(worker.chat)


class _MessageFooter(ToolCardFooter):
    """Shows a message between agents in full, since prose would not fit in a headline."""

    def __init__(self, context: RowContext, row: CallRow) -> None:
        super().__init__(context, row)
        self._shown_text = ""
        self._box: TextBox | None = None
        self._column = column(self, sides=_PAD, top=2 * GRID, bottom=2 * GRID - 2)

    def headline(self) -> Headline:
        if _call_argument(self.row.ran, "op") == "list":
            return Headline("List the crew", "")
        return Headline(f"Message to {wording.one_line(_call_argument(self.row.ran, 'to'), 60) or 'all'}", "")

    def _message_text(self) -> str:
        call, result = self.row.ran, self.row.result
        said = _call_argument(call, "message") or _call_argument(call, "text")
        waited = _call_argument(call, "wait") or _call_argument(call, "timeout")
        return f"{said}\n\n{result.text}" if waited and result and result.status is CallStatus.OK else said

    def show_row(self, row: CallRow) -> None:
        super().show_row(row)
        said = printable(self._message_text()).strip()
        if said != self._shown_text:
            if self._box:
                self._box.deleteLater()
            self._shown_text, self._box = said, TextBox(said, self.headline().title, "body")
            self._column.addWidget(self._box)
        self.setVisible(bool(said))


class _ResultFooter(ToolCardFooter):
    """Gives only a headline, since a report or a question has its own rows in the transcript."""

    def headline(self) -> Headline:
        asks = _call_argument(self.row.ran, "outcome") == "needs_input"
        return Headline("Question for you" if asks else "Result", "")

    def show_row(self, row: CallRow) -> None:
        """Keep the row for the headline, and stay hidden."""
        super().show_row(row)
        self.hide()


FOOTERS: Final[Mapping[str, type[ToolCardFooter]]] = {
    "worker": _WorkerFooter,
    "report": _ResultFooter,
    "message": _MessageFooter,
}


def _call_argument(call: ToolCall, name: str) -> str:
    return str(arguments_of(call).get(name) or "")

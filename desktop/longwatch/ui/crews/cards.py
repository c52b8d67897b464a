"""What crews add to a transcript: their tools' cards, a worker's questions, and a message's sender."""

from typing import Final

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from longwatch.core.messages import CallStatus
from longwatch.core.prompts import Prompt
from longwatch.core.runs import Run
from longwatch.core.tools import Headline, arguments_of
from longwatch.core.wording import one_line
from longwatch.ui.crews.labels import worker_name, worker_status, worker_tokens
from longwatch.ui.crews.tracker import CrewTracker
from longwatch.ui.kit.controls import Line, button, label, restyle, tab_button, tooltip
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_inputs import GrowingTextEdit, is_submit_key
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.layout import Stretch, beside, named_frame, shrinkable_column
from longwatch.ui.kit.text_boxes import TextBox
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.run_marks import NEEDS_YOU, mark_of
from longwatch.ui.transcript.conversation import Conversation
from longwatch.ui.transcript.prompt_cards import ClosedCard, PromptCard
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import CallRow, SenderRow
from longwatch.ui.transcript.tool_card import ToolCard

_PAD: Final = 3 * GRID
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
        shrinkable_column(self, top=4 * GRID).addWidget(line, alignment=Qt.AlignmentFlag.AlignLeft)


class WorkerCard(ToolCard):
    """Shows the current status of the worker that the call started."""

    def _headline(self) -> Headline:
        role, task = _argument(self.row, "role"), _argument(self.row, "task")
        return Headline(f"Task for {one_line(role, 40) or 'a worker'}", one_line(task, 200))

    def _make_footer(self) -> QWidget:
        self._footer = named_frame("toolBody")
        self._mark, self._name = Glyph(self.context.theme, "bullet", size=14), Line(look="section")
        self._status, self._spent = Line(look="muted"), label(look="muted")
        self._open = tab_button("Open", self._open_worker, "quiet")
        parts = (self._mark, self._name, Stretch(self._status), self._spent, self._open)
        self._footer.setLayout(beside(*parts, margins=(_PAD - 1, 2, GRID, 2)))
        self._tracker = _shared_tracker(self.context.conversation, self.row.run)
        self._tracker.changed.connect(self._update_footer)
        return self._footer

    def _update_footer(self) -> None:
        worker = self._find_worker()
        self._footer.setVisible(worker is not None)
        if worker and self._tracker.crew:
            mark = mark_of(worker)
            self._mark.set_icon(mark.icon, mark.token)
            self._name.setText(worker_name(worker))
            self._status.setText(worker_status(worker))
            self._status.setToolTip(tooltip(worker_status(worker)))
            restyle(self._status, "attention" if mark is NEEDS_YOU else "muted")
            self._spent.setText(worker_tokens(self._tracker.crew, worker))
            self._open.setAccessibleName(f"Open {worker_name(worker)}")

    def _find_worker(self) -> Run | None:
        row, runs = self.row, self._tracker.crew.runs if self._tracker.crew else ()
        own = (run for run in runs if run.parent == row.run and run.assignment)
        begun = (run.chat for run in own if run.assignment and run.assignment.key == row.call.id)
        return self._tracker.latest_run_in(row.result.worker if row.result else next(begun, None))

    def _open_worker(self) -> None:
        if worker := self._find_worker():
            self.context.navigator.open_chat(worker.chat)


class MessageCard(ToolCard):
    """Shows a message between agents in full, since prose would not fit in a headline."""

    def _headline(self) -> Headline:
        if _argument(self.row, "op") == "list":
            return Headline("List the crew", "")
        return Headline(f"Message to {one_line(_argument(self.row, 'to'), 60) or 'all'}", "")

    def _make_footer(self) -> QWidget:
        self._footer, self._shown_text = named_frame("toolBody"), ""
        self._box: TextBox | None = None
        self._column = shrinkable_column(self._footer, sides=_PAD, top=2 * GRID, bottom=2 * GRID - 2)
        return self._footer

    def _update_footer(self) -> None:
        said = printable(self._message_text()).strip()
        if said != self._shown_text:
            if self._box:
                self._box.deleteLater()
            self._shown_text, self._box = said, TextBox(said, self._headline().title, "body")
            self._column.addWidget(self._box)
        self._footer.setVisible(bool(said))

    def _message_text(self) -> str:
        row, result = self.row, self.row.result
        said = _argument(row, "message") or _argument(row, "text")
        waited = _argument(row, "wait") or _argument(row, "timeout")
        return f"{said}\n\n{result.text}" if waited and result and result.status is CallStatus.OK else said


class ReportCard(ToolCard):
    """Has only a title, since a report or a question has its own rows in the transcript."""

    def _headline(self) -> Headline:
        asks = _argument(self.row, "outcome") == "needs_input"
        return Headline("Question for you" if asks else "Result", "")


class HelpCard(PromptCard):
    """A worker's request for help, answered in free text."""

    def _fill(self, prompt: Prompt) -> None:
        if not prompt.is_workers_question:
            self.content.addWidget(TextBox(printable(prompt.detail).strip(), "Message", "body"))
        self._field = named(GrowingTextEdit("", least=2), "Your answer")
        self._field.setPlaceholderText("Your answer")
        self._submit = button("Answer", lambda: self.answer(self._field.text().strip()), "primary")
        self._submit.setEnabled(False)
        self._field.textChanged.connect(lambda: self._submit.setEnabled(bool(self._field.text().strip())))
        layout = shrinkable_column(self.controls, spacing=2 * GRID)
        layout.addWidget(self._field)
        layout.addWidget(self._submit, alignment=Qt.AlignmentFlag.AlignLeft)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._field.hasFocus() and is_submit_key(event):
            self._submit.click()
        else:
            super().keyPressEvent(event)


class ClosedHelpCard(ClosedCard):
    icon = "user-round"

    def _make_question_widgets(self, title: str) -> list[QWidget]:
        return [label("Your answer", "muted")]  # The question is above.


def _argument(row: CallRow, name: str) -> str:
    return str(arguments_of(row.call_as_run).get(name) or "")


def _shared_tracker(conversation: Conversation, run: str) -> CrewTracker:
    """Return the tracker of a run's workers, which the cards of that run's calls share."""
    tracker = next((each for each in conversation.findChildren(CrewTracker) if each.run == run), None)
    if tracker is None:
        tracker = CrewTracker(conversation, conversation.link, run)
        conversation.runs_changed.connect(tracker.merge_runs)
    return tracker

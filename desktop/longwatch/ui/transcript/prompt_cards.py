"""The cards of prompts in the transcript: approvals, questions, restarts, and those already closed."""

from functools import partial
from typing import Final

from pydantic import JsonValue
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QBoxLayout,
    QButtonGroup,
    QCheckBox,
    QLineEdit,
    QRadioButton,
    QWidget,
)

from longwatch.core.errors import UserError
from longwatch.core.forms import Option
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.prompts import Prompt, Question
from longwatch.core.wording import one_line
from longwatch.rpc.methods.inbox import Answer, Dismiss
from longwatch.ui.forms.inputs import GrowingTextEdit, is_submit
from longwatch.ui.kit import controls
from longwatch.ui.kit.controls import LONGEST_LINE, button, has_focus_within, label, tab_button, tooltip
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import WrappedText, beside
from longwatch.ui.kit.theme import GRID
from longwatch.ui.prompt_dialogs.texts import has_dialog, outcome_text, prompt_heading, restart_requester
from longwatch.ui.prompt_dialogs.widgets import (
    INPUT_DELAY_MS,
    AddressBox,
    Countdown,
    add_must_read_box,
    is_consent,
)
from longwatch.ui.sandbox.restart_request import RestartRequestView, denial_field, requested_grants_text
from longwatch.ui.transcript.buttons import ButtonRow, wrap_text
from longwatch.ui.transcript.display_text import printable
from longwatch.ui.transcript.row_view import RowContext, RowView, column, frame
from longwatch.ui.transcript.rows import PromptRow
from longwatch.ui.transcript.text_boxes import DiffBox, TextBox

_PAD: Final = 4 * GRID


class QuestionForm(QWidget):
    def __init__(self, question: Question, title: str) -> None:
        super().__init__()
        self.question = question
        self.group = QButtonGroup(self)
        self.group.setExclusive(not question.many)
        self._options: dict[QAbstractButton, Option] = {}
        self._width = 0
        layout = column(self, spacing=GRID)
        if question.text != title:
            layout.addWidget(TextBox(question.text, "Question", "body"))
        for option in question.options:
            choice = QCheckBox() if question.many else QRadioButton()
            choice.setObjectName("choice")
            choice.setAccessibleName(option.label)
            choice.setAccessibleDescription(option.description)
            self._options[choice] = option
            self.group.addButton(choice)
            layout.addWidget(choice)
            if option.description:
                description = label(option.description, "muted", wrap=True)
                description.setContentsMargins(6 * GRID, 0, 0, 0)
                layout.addWidget(description)
        self.free_text = QLineEdit(placeholderText="In your own words" if question.options else "Your answer")
        self.free_text.setMaxLength(LONGEST_LINE)
        self.free_text.setAccessibleName(f"Your own answer to: {question.text}")
        layout.addSpacing(GRID)
        layout.addWidget(self.free_text)
        if not question.many:
            self.free_text.textEdited.connect(self._clear_choice)
            self.group.buttonClicked.connect(self.free_text.clear)

    def fit(self, width: int) -> None:
        if width != self._width:
            self._width = width
            for choice, option in self._options.items():
                wrap_text(choice, option.label, width)

    def chosen_values(self) -> list[str]:
        ticked = [option.value for choice, option in self._options.items() if choice.isChecked()]
        return [*ticked, own] if (own := self.free_text.text().strip()) else ticked

    def value(self) -> JsonValue:
        return [*self.chosen_values()] if self.question.many else self.chosen_values()[-1]

    def _clear_choice(self) -> None:
        if choice := self.group.checkedButton():
            self.group.setExclusive(False)
            choice.setChecked(False)
            self.group.setExclusive(True)


class ClosedCard(RowView[PromptRow]):
    """A prompt that takes no answer any more: its question, and the answer or the reason for none."""

    def __init__(self, parent: QWidget, context: RowContext, row: PromptRow) -> None:
        super().__init__(parent, context, row)
        prompt, answered = row.prompt, row.prompt.state == "answered"
        card = frame("answeredCard" if answered else "expiredCard")
        column(self, top=2 * GRID).addWidget(card)
        question = printable(prompt.title).strip()
        lines = controls.column(spacing=2)
        if prompt.wish:
            # The agent's reason is on its call.
            reason = one_line(printable(prompt.detail), 400) if prompt.from_plugin else ""
            asked = f"The {restart_requester(prompt)} asked: {question} {reason}".strip()
            lines.addWidget(TextBox(asked, "Question", "muted"))
            lines.addWidget(TextBox(requested_grants_text(prompt.wish), "What changes", "muted"))
        elif prompt.is_from_stuck_worker:  # The question is above.
            lines.addWidget(label("Your answer", "muted"))
        elif prompt.from_plugin:
            lines.addWidget(TextBox(f"{prompt.origin}: {question}", "Question", "muted"))
        else:
            lines.addWidget(TextBox(question, "Message", "body"))
        if answered and prompt.answer:
            lines.addWidget(TextBox(printable(outcome_text(prompt)), "Answer", "body"))
        else:
            lines.addWidget(label(outcome_text(prompt), "muted", wrap=True))
        shape = "box" if prompt.wish else "puzzle" if prompt.from_plugin else "plug"
        shape = "user-round" if prompt.is_from_stuck_worker else shape
        line = beside(sign := Glyph(context.theme, shape, size=14), lines)
        line.setAlignment(sign, Qt.AlignmentFlag.AlignTop)
        line.setStretch(1, 1)
        column(card, sides=3 * GRID - 2, top=2 * GRID, bottom=2 * GRID).addLayout(line)


class PromptCard(RowView[PromptRow]):
    holds_input = True

    def __init__(self, parent: QWidget, context: RowContext, row: PromptRow) -> None:
        super().__init__(parent, context, row)
        prompt = row.prompt
        title = prompt_heading(prompt) if has_dialog(prompt) else prompt.title
        # The card takes the focus in place of its buttons, so that a stray key presses none of them.
        self.card = named(frame("promptCard"), title)
        self.card.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        caution = context.conversation.link.with_host_name(prompt.caution)
        self.card.setAccessibleDescription(reveal_invisible(f"{prompt.detail}\n{caution}".strip()))
        column(self, top=3 * GRID).addWidget(self.card)
        self.content = column(self.card, sides=_PAD - 1, top=3 * GRID, bottom=_PAD - 1, spacing=2 * GRID)
        self._title = TextBox(reveal_invisible(title), "Title", "strong")
        self._caution = WrappedText(reveal_invisible(caution), "attention")
        self._heading = QBoxLayout(QBoxLayout.Direction.LeftToRight)
        self._heading.addWidget(self._title, 1)
        self._heading.addWidget(self._caution)
        if not prompt.caution:
            self._caution.hide()
        self.content.addLayout(self._heading)
        self.controls = QWidget()
        self.controls.setEnabled(False)
        self._enable_timer = QTimer(self, singleShot=True, interval=INPUT_DELAY_MS)
        self._enable_timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._enable_timer.timeout.connect(self._enable_controls)
        self._draft: FormDraft | None = None

    def fit(self, width: int) -> None:
        """Arrange the card's content for that width."""
        title = self._title.fontMetrics().horizontalAdvance(self._title.toPlainText())
        caution = self._caution.fontMetrics().horizontalAdvance(self._caution.text())
        stacked = title + caution + _PAD > width
        self._caution.setWordWrap(stacked)
        direction = QBoxLayout.Direction
        self._heading.setDirection(direction.TopToBottom if stacked else direction.LeftToRight)

    def measure(self, width: int) -> int:
        self.fit(width - 2 * _PAD)
        return super().measure(width)

    def answer(self, value: JsonValue, note: str = "") -> None:
        self.send(Answer(prompt=self.row.prompt.id, value=value, note=note))

    def send(self, request: Answer | Dismiss) -> None:
        self._disable_controls()
        self.context.conversation.tasks.start(self._send(request))

    def showEvent(self, event: QShowEvent) -> None:
        """Restore the draft, and disable the controls briefly against a stray click."""
        if not self._draft:  # Only by now has each kind of card added its fields.
            self._draft = FormDraft(self.controls, self.context.drafts, self.row.prompt.id)
            self._draft.restore()
        self._disable_controls()
        self._enable_timer.start()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Make Esc leave a field. It must not go on to stop the run, which would take the card away."""
        in_field = isinstance(self.focusWidget(), QLineEdit | GrowingTextEdit)
        if event.key() == Qt.Key.Key_Escape and (in_field or (self._draft and self._draft.changed)):
            self.card.setFocus()
        else:
            super().keyPressEvent(event)

    async def _send(self, answer: Answer | Dismiss) -> None:
        try:
            await self.context.conversation.link.call(answer)
        except UserError:
            if answer.prompt in self.context.conversation.model.prompts:
                self._enable_controls()
            raise

    def _enable_controls(self) -> None:
        self.controls.setEnabled(True)

    def _disable_controls(self) -> None:
        # Qt would hand the focus of a disabled button to the next one, which may be another card's Allow.
        if has_focus_within(self.controls):
            self.card.setFocus()
        self.controls.setEnabled(False)


class ApprovalCard(PromptCard):
    """An approval or a confirmation: a button for each option."""

    def __init__(self, parent: QWidget, context: RowContext, row: PromptRow) -> None:
        super().__init__(parent, context, row)
        prompt = row.prompt
        if prompt.detail:
            add_must_read_box(self.content, TextBox(reveal_invisible(prompt.detail), "What would be done"))
        if prompt.diff:
            add_must_read_box(self.content, DiffBox(context.theme, prompt.diff), sides=0, ends=GRID)
        self._buttons = ButtonRow([self._option_button(option) for option in prompt.options])
        self._note = QLineEdit(placeholderText="Tell the model why (optional)", maxLength=LONGEST_LINE)
        self._note.setAccessibleName("Note for the model")
        self._note.returnPressed.connect(self._deny)
        self._denial = QWidget()
        denial = controls.row(self._denial, spacing=2 * GRID)
        denial.addWidget(self._note, 1)
        denial.addWidget(button("Deny", self._deny, "danger"))
        layout = column(self.controls, top=GRID, spacing=2 * GRID)
        layout.addLayout(self._buttons)
        layout.addWidget(self._denial)
        self._denial.hide()
        self._note.textEdited.connect(self._denial.show)  # By a restored draft.
        self.content.addWidget(self.controls)

    def fit(self, width: int) -> None:
        super().fit(width)
        self._buttons.fit(width)

    def _option_button(self, option: Option) -> QAbstractButton:
        text = reveal_invisible(option.label)
        if option.value == "deny" and self.row.prompt.takes_note:
            made = tab_button(text.removesuffix("…") + "…", self._show_denial_note)
        else:
            answer = partial(self.answer, option.value)
            made = tab_button(text, answer, "primary" if is_consent(option) else "plain")
        made.setToolTip(tooltip(option.description))
        return made

    def _show_denial_note(self) -> None:
        self._denial.show()
        self._note.setFocus()
        self.context.focus_given.emit()

    def _deny(self) -> None:
        self.answer("deny", self._note.text().strip())


class DialogCard(PromptCard):
    """A card whose button opens the dialog in which the prompt is answered."""

    def __init__(self, parent: QWidget, context: RowContext, row: PromptRow) -> None:
        super().__init__(parent, context, row)
        prompt = row.prompt
        self.content.addWidget(TextBox(printable(prompt.title).strip(), "Message", "body"))
        if prompt.url:
            add_must_read_box(self.content, AddressBox(context.theme, prompt.shown))
        words = "Fill in…" if prompt.fields else "Answer…"
        buttons = [tab_button(words, partial(context.navigator.open_prompt_dialog, prompt.id), "primary")]
        if prompt.from_plugin:
            buttons.append(tab_button("Dismiss", partial(self.send, Dismiss(prompt=prompt.id))))
        line = beside(*buttons, None)
        if prompt.closes_at:
            line.addWidget(Countdown(prompt.closes_at, context.conversation.link.now))
        column(self.controls, top=GRID).addLayout(line)
        self.content.addWidget(self.controls)


class RestartCard(PromptCard):
    """A request to restart the sandbox, with the same content and answers as its dialog."""

    def __init__(self, parent: QWidget, context: RowContext, row: PromptRow) -> None:
        super().__init__(parent, context, row)
        prompt = row.prompt
        self._caution.put(f"The {restart_requester(prompt)} asks", "muted")
        self._wish = RestartRequestView(prompt, seen_from_below=True)
        self._note = denial_field(prompt)
        self._note.returnPressed.connect(self._deny)
        accept = next(filter(is_consent, prompt.options))
        allow = tab_button(accept.label, partial(self.answer, "yes"), "primary")
        column(self.controls, top=GRID).addLayout(beside(allow, tab_button("Deny", self._deny), self._note))
        self.content.addWidget(self._wish)
        self.content.addWidget(self.controls)

    def update_row(self, row: PromptRow) -> bool:
        """Update the runs that the restart would pause, which is all that can change. Typed text stays."""
        assert row.prompt.wish
        self.row = row
        self._wish.show_pauses(row.prompt.wish)
        return True

    def _deny(self) -> None:
        self.answer("no", self._note.text().strip())


class QuestionCard(PromptCard):
    def __init__(self, parent: QWidget, context: RowContext, row: PromptRow) -> None:
        super().__init__(parent, context, row)
        self._forms = [QuestionForm(question, row.prompt.title) for question in row.prompt.questions]
        self._submit = button("Answer", self._answer_all, "primary")
        self._submit.setEnabled(False)
        layout = column(self.controls, spacing=_PAD)
        for form in self._forms:
            layout.addWidget(form)
            form.group.buttonToggled.connect(self._update_submit_button)
            form.free_text.textChanged.connect(self._update_submit_button)
            form.free_text.returnPressed.connect(self._submit.click)
        layout.addWidget(self._submit, alignment=Qt.AlignmentFlag.AlignLeft)
        self.content.addWidget(self.controls)

    def fit(self, width: int) -> None:
        super().fit(width)
        for form in self._forms:
            form.fit(width)

    def _update_submit_button(self) -> None:
        self._submit.setEnabled(all(form.chosen_values() for form in self._forms))

    def _answer_all(self) -> None:
        self.answer({form.question.id: form.value() for form in self._forms})


class WorkerHelpCard(PromptCard):
    """A worker's request for help, answered in free text."""

    def __init__(self, parent: QWidget, context: RowContext, row: PromptRow) -> None:
        super().__init__(parent, context, row)
        if not row.prompt.is_workers_question:
            self.content.addWidget(TextBox(printable(row.prompt.detail).strip(), "Message", "body"))
        self._field = named(GrowingTextEdit("", least=2), "Your answer")
        self._field.setPlaceholderText("Your answer")
        self._submit = button("Answer", lambda: self.answer(self._field.text().strip()), "primary")
        self._submit.setEnabled(False)
        self._field.textChanged.connect(lambda: self._submit.setEnabled(bool(self._field.text().strip())))
        layout = column(self.controls, spacing=2 * GRID)
        layout.addWidget(self._field)
        layout.addWidget(self._submit, alignment=Qt.AlignmentFlag.AlignLeft)
        self.content.addWidget(self.controls)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._field.hasFocus() and is_submit(event):
            self._submit.click()
        else:
            super().keyPressEvent(event)


def card_for(prompt: Prompt) -> type[RowView[PromptRow]]:
    if prompt.state != "open":
        return ClosedCard
    if prompt.wish:
        return RestartCard
    if prompt.is_from_stuck_worker:
        return WorkerHelpCard
    if has_dialog(prompt):
        return DialogCard
    return QuestionCard if prompt.kind == "question" else ApprovalCard

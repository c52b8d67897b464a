"""The cards of approvals and questions in the transcript, and the bases of other prompts' cards."""

from collections.abc import Sequence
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
from longwatch.rpc.methods.inbox import Answer, Dismiss
from longwatch.ui.kit.buttons import ButtonRow, wrap_text
from longwatch.ui.kit.controls import LONGEST_LINE, button, has_focus_within, label, tab_button, tooltip
from longwatch.ui.kit.display_text import printable
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.form_inputs import GrowingTextEdit
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, boxed, shrinkable_column, stack
from longwatch.ui.kit.text_boxes import DiffBox, TextBox, add_must_read_box
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import PromptRow

INPUT_DELAY_MS: Final = 500
_PAD: Final = 4 * GRID


class QuestionForm(QWidget):
    def __init__(self, question: Question, title: str) -> None:
        super().__init__()
        self.question = question
        self.group = QButtonGroup(self)
        self.group.setExclusive(not question.many)
        self._options: dict[QAbstractButton, Option] = {}
        self._width = 0
        layout = shrinkable_column(self, spacing=GRID)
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

    icon = "plug"

    def __init__(self, parent: QWidget, context: RowContext, row: PromptRow) -> None:
        super().__init__(parent, context, row)
        prompt, answered = row.prompt, row.prompt.state == "answered"
        card = self.add_box("answeredCard" if answered else "expiredCard")
        lines = stack(*self._make_question_widgets(printable(prompt.title).strip()), gap=2)
        outcome = self._answer_text() if answered else closed_reason(prompt)
        if answered and prompt.answer:
            lines.addWidget(TextBox(printable(outcome), "Answer", "body"))
        else:
            lines.addWidget(label(outcome, "muted", wrap=True))
        line = beside(sign := Glyph(context.theme, self.icon, size=14), Stretch(lines))
        line.setAlignment(sign, Qt.AlignmentFlag.AlignTop)
        shrinkable_column(card, sides=3 * GRID - 2, top=2 * GRID, bottom=2 * GRID).addLayout(line)

    def _make_question_widgets(self, title: str) -> list[QWidget]:
        return [TextBox(title, "Message", "body")]

    def _answer_text(self) -> str:
        prompt = self.row.prompt
        if prompt.secret:
            return "Answered. The secret is not kept here."
        labels = {option.value: option.label for option in prompt.options}
        given = prompt.answer if isinstance(prompt.answer, list) else [prompt.answer]
        return ", ".join(labels.get(str(each), str(each)) for each in given) or "The answer was empty."


class PromptCard(RowView[PromptRow]):
    """The base of an open prompt's card: its heading, its content, and the controls that answer it."""

    holds_input = True

    def __init__(self, parent: QWidget, context: RowContext, row: PromptRow) -> None:
        super().__init__(parent, context, row)
        prompt, title = row.prompt, self._title_text()
        # The card takes the focus in place of its buttons, so that a stray key presses none of them.
        self.card = named(self.add_box("promptCard", top=3 * GRID), title)
        self.card.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        caution = context.conversation.link.with_host_name(prompt.caution)
        self.card.setAccessibleDescription(reveal_invisible(f"{prompt.detail}\n{caution}".strip()))
        self.content = shrinkable_column(
            self.card, sides=_PAD - 1, top=3 * GRID, bottom=_PAD - 1, spacing=2 * GRID
        )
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
        self._parts_to_fit: Sequence[ButtonRow | QuestionForm] = ()
        """Set by `_fill` to the parts that rearrange themselves for the card's width."""
        self._fill(prompt)
        self.content.addWidget(self.controls)

    def _title_text(self) -> str:
        return self.row.prompt.title

    def _fill(self, prompt: Prompt) -> None:
        """Add what is to be read to `content`, and the fields and buttons to `controls`."""
        raise NotImplementedError

    def measure(self, width: int) -> int:
        inner = width - 2 * _PAD
        title = self._title.fontMetrics().horizontalAdvance(self._title.toPlainText())
        caution = self._caution.fontMetrics().horizontalAdvance(self._caution.text())
        stacked = title + caution + _PAD > inner
        self._caution.setWordWrap(stacked)
        direction = QBoxLayout.Direction
        self._heading.setDirection(direction.TopToBottom if stacked else direction.LeftToRight)
        for part in self._parts_to_fit:
            part.fit(inner)
        return super().measure(width)

    def answer(self, value: JsonValue, note: str = "") -> None:
        self.disable_and_send(Answer(prompt=self.row.prompt.id, value=value, note=note))

    def disable_and_send(self, request: Answer | Dismiss) -> None:
        self._disable_controls()
        self.context.conversation.tasks.start(self._send(request))

    def showEvent(self, event: QShowEvent) -> None:
        """Restore the draft, and disable the controls briefly against a stray click."""
        if not self._draft:
            self._draft = FormDraft(self.controls, self.context.drafts, self.row.prompt.id)
            self._draft.restore()
        self._disable_controls()
        self._enable_timer.start()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Make Esc leave a field. It must not go on to stop the run, which would take the card away."""
        in_field = isinstance(self.focusWidget(), QLineEdit | GrowingTextEdit)
        if event.key() == Qt.Key.Key_Escape and (in_field or (self._draft and self._draft.changed_fields)):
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

    def _fill(self, prompt: Prompt) -> None:
        if prompt.detail:
            add_must_read_box(self.content, TextBox(reveal_invisible(prompt.detail), "What would be done"))
        if prompt.diff:
            add_must_read_box(self.content, DiffBox(self.context.theme, prompt.diff), sides=0, ends=GRID)
        buttons = ButtonRow([self._option_button(option) for option in prompt.options])
        self._parts_to_fit = [buttons]
        self._note = QLineEdit(placeholderText="Tell the model why (optional)", maxLength=LONGEST_LINE)
        self._note.setAccessibleName("Note for the model")
        self._note.returnPressed.connect(self._deny)
        self._denial = boxed(beside(Stretch(self._note), button("Deny", self._deny, "danger")))
        layout = shrinkable_column(self.controls, top=GRID, spacing=2 * GRID)
        layout.addLayout(buttons)
        layout.addWidget(self._denial)
        self._denial.hide()
        self._note.textEdited.connect(self._denial.show)  # By a restored draft.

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


class QuestionCard(PromptCard):
    def _fill(self, prompt: Prompt) -> None:
        self._forms = [QuestionForm(question, prompt.title) for question in prompt.questions]
        self._parts_to_fit = self._forms
        self._submit = button("Answer", self._answer_all, "primary")
        self._submit.setEnabled(False)
        layout = shrinkable_column(self.controls, spacing=_PAD)
        for form in self._forms:
            layout.addWidget(form)
            form.group.buttonToggled.connect(self._update_submit_button)
            form.free_text.textChanged.connect(self._update_submit_button)
            form.free_text.returnPressed.connect(self._submit.click)
        layout.addWidget(self._submit, alignment=Qt.AlignmentFlag.AlignLeft)

    def _update_submit_button(self) -> None:
        self._submit.setEnabled(all(form.chosen_values() for form in self._forms))

    def _answer_all(self) -> None:
        self.answer({form.question.id: form.value() for form in self._forms})


def is_consent(option: Option) -> bool:
    return option.value in ("allow", "yes")


def closed_reason(prompt: Prompt) -> str:
    """Why a prompt takes no answer any more."""
    return {
        "answered": "This was answered elsewhere.",
        "cancelled": prompt.note or "This was cancelled.",
        "expired": f"This has expired: {prompt.origin} is no longer waiting for the answer.",
    }.get(prompt.state, "This is no longer waiting for an answer.")

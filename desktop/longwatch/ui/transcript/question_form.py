"""One of the model's questions, with its options."""

from pydantic import JsonValue
from PySide6.QtWidgets import QAbstractButton, QButtonGroup, QCheckBox, QLineEdit, QRadioButton, QWidget

from longwatch.core.options import Option
from longwatch.core.prompts import Question
from longwatch.ui.kit.controls import LONGEST_LINE, label
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.boxes import TextBox
from longwatch.ui.transcript.buttons import wrap_text
from longwatch.ui.transcript.row_view import column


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
        self.own_words = QLineEdit(placeholderText="In your own words" if question.options else "Your answer")
        self.own_words.setMaxLength(LONGEST_LINE)
        self.own_words.setAccessibleName(f"Your own answer to: {question.text}")
        layout.addSpacing(GRID)
        layout.addWidget(self.own_words)
        if not question.many:
            self.own_words.textEdited.connect(self._clear_choice)
            self.group.buttonClicked.connect(self.own_words.clear)

    def fit(self, width: int) -> None:
        if width != self._width:
            self._width = width
            for choice, option in self._options.items():
                wrap_text(choice, option.label, width)

    def chosen(self) -> list[str]:
        ticked = [option.value for choice, option in self._options.items() if choice.isChecked()]
        return [*ticked, own] if (own := self.own_words.text().strip()) else ticked

    def value(self) -> JsonValue:
        return [*self.chosen()] if self.question.many else self.chosen()[-1]

    def _clear_choice(self) -> None:
        if choice := self.group.checkedButton():
            self.group.setExclusive(False)
            choice.setChecked(False)
            self.group.setExclusive(True)

"""The card of a prompt that takes no answer any more."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from longwatch.core.wording import one_line
from longwatch.ui.kit import controls
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import beside
from longwatch.ui.kit.theme import GRID
from longwatch.ui.prompt_dialogs.words import outcome, who
from longwatch.ui.sandbox.restart_request import requested_grants_text
from longwatch.ui.transcript.boxes import TextBox
from longwatch.ui.transcript.exact import printable
from longwatch.ui.transcript.row_view import RowView, Scene, column, frame
from longwatch.ui.transcript.rows import PromptRow


class ClosedCard(RowView[PromptRow]):
    """The question, and what became of it."""

    def __init__(self, parent: QWidget, scene: Scene, row: PromptRow) -> None:
        super().__init__(parent, scene, row)
        prompt, answered = row.prompt, row.prompt.state == "answered"
        card = frame("answeredCard" if answered else "expiredCard")
        column(self, top=2 * GRID).addWidget(card)
        question = printable(prompt.title).strip()
        said = controls.column(spacing=2)
        if prompt.wish:
            # The agent's reason is on its call.
            reason = one_line(printable(prompt.detail), 400) if prompt.from_plugin else ""
            said.addWidget(
                TextBox(f"The {who(prompt)} asked: {question} {reason}".strip(), "Question", "muted")
            )
            said.addWidget(TextBox(requested_grants_text(prompt.wish), "What changes", "muted"))
        elif prompt.is_plea:  # The question is above.
            said.addWidget(label("Your answer", "muted"))
        elif prompt.from_plugin:
            said.addWidget(TextBox(f"{prompt.origin}: {question}", "Question", "muted"))
        else:
            said.addWidget(TextBox(question, "Message", "body"))
        if answered and prompt.answer:
            said.addWidget(TextBox(printable(outcome(prompt)), "Answer", "body"))
        else:
            said.addWidget(label(outcome(prompt), "muted", wrap=True))
        shape = "box" if prompt.wish else "puzzle" if prompt.from_plugin else "plug"
        shape = "user-round" if prompt.is_plea else shape
        line = beside(sign := Glyph(scene.theme, shape, size=14), said)
        line.setAlignment(sign, Qt.AlignmentFlag.AlignTop)
        line.setStretch(1, 1)
        column(card, sides=3 * GRID - 2, top=2 * GRID, bottom=2 * GRID).addLayout(line)

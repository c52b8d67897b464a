"""The card that shows an outside agent's plan: its steps, and which are done."""

from collections.abc import Mapping
from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QWidget

from longwatch.core import wording
from longwatch.core.events import PlanStep
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.ui.kit.controls import label, row
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, beside, shrinkable_column
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.run_marks import Mark
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import PlanRow

_PAD: Final = 3 * GRID
_MARK: Final = 14
_MOST_STEPS: Final = 30


_LOOKS: Final[Mapping[str, Mark]] = {
    "pending": Mark("circle", "muted", "To do"),
    "in_progress": Mark("circle-dot", "accent", "Under way"),
    "completed": Mark("circle-check", "good", "Done"),
}


class PlanCard(RowView[PlanRow]):
    def __init__(self, parent: QWidget, context: RowContext, row: PlanRow) -> None:
        super().__init__(parent, context, row)
        card = self.add_box("toolCard")
        lines = shrinkable_column(card, sides=_PAD - 1, top=2 * GRID, bottom=_PAD, spacing=GRID + 2)
        steps = row.steps
        done = sum(step.status == "completed" for step in steps)
        lines.addLayout(beside(label("Plan", "strong"), None, label(f"{done} of {len(steps)} done", "muted")))
        # Of a long plan, the part that is being worked on.
        current = next((place for place, step in enumerate(steps) if step.status != "completed"), len(steps))
        start = max(0, min(current - 2, len(steps) - _MOST_STEPS))
        if start:
            lines.addWidget(label(wording.count(start, "earlier step"), "muted"))
        for step in steps[start : start + _MOST_STEPS]:
            lines.addLayout(self._step_layout(step))
        if later := len(steps[start + _MOST_STEPS :]):
            lines.addWidget(label(wording.count(later, "more step"), "muted"))

    def _step_layout(self, step: PlanStep) -> QBoxLayout:
        look = _LOOKS[step.status]
        text = label(reveal_invisible(wording.one_line(step.text, 500)), wrap=True)
        text.setObjectName("planStep")
        text.setProperty("status", step.status)
        text.setAccessibleName(f"{look.meaning}: {text.text()}")
        text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        text.setMinimumWidth(1)
        mark = row(margins=(0, max(0, text.fontMetrics().height() - _MARK) // 2, 0, 0))
        mark.addWidget(Glyph(self.context.theme, look.icon, look.token, _MARK), 0, Qt.AlignmentFlag.AlignTop)
        return beside(mark, Stretch(text))

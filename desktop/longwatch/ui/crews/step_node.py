"""One step in a workflow's graph."""

from typing import Final

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QWidget

from longwatch.ui.crews.step_facts import StepFacts
from longwatch.ui.kit.controls import Line, button, column, label, restyle, row, tooltip
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.cards import INDENT, MARK, OPENING_KEYS

_SIDE: Final = 2 * GRID


class StepNode(QFrame):
    opened = Signal(str)
    """With its worker's chat."""
    retry_wanted = Signal(str)

    def __init__(self, parent: QWidget, theme: Theme, facts: StepFacts) -> None:
        super().__init__(parent)
        self.setObjectName("step")
        self.facts, name = facts, facts.step.name
        self._mark, self._name = Glyph(theme, "circle", size=MARK), Line(name, "strong")
        self._role, self._status = label(facts.step.role, "muted"), Line(look="muted")
        self._round = label(look="attention")
        self.retry = button("Retry", lambda: self.retry_wanted.emit(name))
        self.retry.setAccessibleName(f"Retry {name}")
        self.retry.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        head, foot = row(spacing=INDENT - MARK), row(margins=(INDENT, 0, 0, 0), spacing=GRID)
        for line, parts in (
            (head, (self._mark, self._name, self._role)),
            (foot, (self._status, self._round, self.retry)),
        ):
            for part in parts:
                line.addWidget(part, int(isinstance(part, Line)))
        lines = column(self, margins=(_SIDE, GRID, _SIDE, GRID))
        lines.addLayout(head, 1)
        lines.addLayout(foot, 1)
        self._draw()

    def wanted_width(self) -> int:
        self.ensurePolished()
        return self._name.sizeHint().width() + self._role.sizeHint().width() + INDENT + 3 * _SIDE + 2

    def show_facts(self, facts: StepFacts) -> None:
        if facts != self.facts:
            self.facts = facts
            self._draw()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._role.setVisible(self.wanted_width() <= self.width() and self._role.text() != self._name.text())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._open()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.hasFocus() and event.key() in OPENING_KEYS:
            self._open()
        else:
            super().keyPressEvent(event)

    def _open(self) -> None:
        if self.facts.chat:
            self.opened.emit(self.facts.chat)

    def _draw(self) -> None:
        facts, failed = self.facts, self.facts.step.state == "failed"
        self._mark.change(facts.mark.icon, facts.mark.token)
        self._status.setText(facts.status)
        self._round.setText(f"round {facts.round}")
        self._round.setVisible(bool(facts.round) and not failed)
        if self.retry.hasFocus() and not failed:
            self.setFocus()
        self.retry.setVisible(failed)
        restyle(self, "waiting" if facts.step.state == "waiting" else facts.mark.token)
        self.setCursor(Qt.CursorShape.PointingHandCursor if facts.chat else Qt.CursorShape.ArrowCursor)
        self.setAccessibleName(f"{facts.step.name} · {facts.mark.meaning}")
        self.setAccessibleDescription(facts.told)
        self.setToolTip(tooltip(f"{facts.step.name}\n{facts.told}"))

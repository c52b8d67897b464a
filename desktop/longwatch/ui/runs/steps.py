"""The rows of a run's timeline."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Final

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter

from longwatch.core import wording
from longwatch.core.messages import CallStatus
from longwatch.core.timeline import Step, StepKind
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.cards import INDENT, MARK
from longwatch.ui.runs.painted_list import write
from longwatch.ui.shell.run_marks import Mark

_MARKS: Final[Mapping[StepKind, Mark]] = {
    "model": Mark("brain", "muted", "Model"),
    "tool": Mark("wrench", "muted", "Tool"),
    "prompt": Mark("circle-question-mark", "attention", "Prompt"),
    "retry": Mark("rotate-cw", "attention", "Retry"),
    "iteration": Mark("repeat", "accent", "Iteration"),
    "compaction": Mark("fold-vertical", "muted", "Summary"),
    "suspension": Mark("circle-pause", "attention", "Suspension"),
}


@dataclass(frozen=True)
class StepRow:
    theme: Theme
    step: Step
    under_way: Mark | None = None

    @property
    def told(self) -> str:
        return " · ".join(filter(None, (self._label, self.step.problem, self._spent, self._duration)))

    def paint(self, painter: QPainter, area: QRect, *, hovered: bool, focused: bool) -> None:
        step, colours, font = self.step, self.theme.colours, self.theme.small
        painter.setPen(QColor(colours.accent) if focused else Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colours.hover if hovered else "transparent"))
        painter.drawRoundedRect(area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), GRID, GRID)
        line, digit = area.adjusted(2 * GRID, 0, -2 * GRID, 0), QFontMetrics(font).horizontalAdvance("0")
        if not self.under_way:
            write(
                painter, line, f"{datetime.fromtimestamp(step.at).astimezone():%H:%M:%S}", font, colours.muted
            )
        line.adjust(8 * digit, 0, 0, 0)
        mark = self.under_way or _MARKS[step.kind]
        alarm = colours.attention if step.problem == CallStatus.UNKNOWN.words else colours.bad
        place = QRect(line.left(), line.center().y() - MARK // 2 + 1, MARK, MARK)
        paint_icon(painter, place, mark.icon, alarm if step.problem else vars(colours)[mark.token])
        write(painter, line, self._duration, font, colours.muted, right=True)
        line.adjust(INDENT, 0, -9 * digit, 0)
        for text, colour in ((self._spent, colours.muted), (step.problem, alarm)):
            if text:
                line.adjust(0, 0, -write(painter, line, text, font, colour, right=True) - 2 * GRID, 0)
        write(painter, line, self._label, font, colours.text)

    @property
    def _label(self) -> str:
        prefix = {"suspension": "Suspended. ", "retry": "Tried again. "}.get(self.step.kind, "")
        return prefix + wording.one_line(self.step.label, 400)

    @property
    def _spent(self) -> str:
        usage = self.step.usage
        if not (usage and usage.tokens):
            return ""
        return wording.tokens(usage.tokens) + ("" if usage.cost is None else f" · {_cost(usage.cost)}")

    @property
    def _duration(self) -> str:
        if self.under_way:
            return "now"
        return "" if self.step.seconds is None else wording.duration(self.step.seconds)


def _cost(dollars: float) -> str:
    """Most steps cost a few cents or less, which two decimals would not tell apart."""
    return f"${dollars:.3f}" if 0.0005 <= dollars < 1 else wording.cost(dollars)

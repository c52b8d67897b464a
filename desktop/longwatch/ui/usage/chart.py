"""The usage chart: a bar for each day, stacked by model."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Final, Literal, TypeAlias

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from longwatch.core import wording
from longwatch.core.usage import Spending, Spent, Usage
from longwatch.ui.kit.theme import GRID, Theme

Measure: TypeAlias = Literal["cost", "tokens"]

_WIDEST_BAR: Final = 10 * GRID
_MOST_LINES: Final = 4


def spending_text(spent: Sequence[Spent]) -> str:
    return f"{known_cost(spent)} · {wording.tokens(sum(each.usage.tokens for each in spent))}"


def known_cost(spent: Sequence[Spent]) -> str:
    """Format the total of the known costs, noting if some are unknown."""
    known = sum(each.usage.cost or 0 for each in spent)
    if all(each.usage.cost is not None for each in spent):
        return wording.cost(known)
    return f"{wording.cost(known)} + unknown" if known else wording.cost(None)


class UsageChart(QWidget):
    """Draws the bars. The pointer or the arrow keys pick a day, whose figures show above them."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.setAccessibleName("Usage by day")
        self.setFixedHeight(50 * GRID)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._theme = theme
        self._days: list[tuple[date, list[Spent]]] = []
        self._tones: Mapping[str, str] = {}
        self._measure: Measure = "cost"
        self._picked = 0
        self._plot = QRectF()

    def show_spending(self, spending: Spending, measure: Measure, tones: Mapping[str, str]) -> None:
        """Draw `spending`. `tones` names a theme colour for each model, from the foot of a bar up."""
        days: dict[date, list[Spent]] = {day: [] for day in spending.days}
        order = list(tones)
        for each in sorted(spending.spent, key=lambda each: order.index(each.model)):
            days[each.day].append(each)
        same_days = len(days) == len(self._days)
        self._days, self._measure, self._tones = list(days.items()), measure, tones
        self._pick_day(self._picked if same_days else len(days) - 1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._pick_day(self._picked + (1 if event.key() == Qt.Key.Key_Right else -1))
        else:
            super().keyPressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pick_day(int((event.position().x() - self._plot.left()) / (self._day_rect(0).width() or 1)))

    def leaveEvent(self, event: QEvent) -> None:
        self._pick_day(len(self._days) - 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._theme.colours
        highest = max(
            (sum(self._measured_amount(each.usage) for each in spent) for _, spent in self._days), default=0
        )
        step = _round_axis_step(max(highest / _MOST_LINES, 0.01 if self._measure == "cost" else 1))
        marks = [step * line for line in range(max(math.ceil(highest / step), 1) + 1)]
        with QPainter(self) as painter:
            painter.setFont(self._theme.small)
            metrics = painter.fontMetrics()
            left = max(metrics.horizontalAdvance(self._format_amount(mark)) for mark in marks) + 2 * GRID
            self._plot = plot = QRectF(self.rect()).adjusted(left, 8 * GRID, 0, -metrics.height() - 2 * GRID)
            painter.setPen(QColor(colours.text))
            painter.drawText(QPointF(left, metrics.ascent()), self.accessibleDescription())
            painter.fillRect(
                self._day_rect(self._picked), QColor(colours.selection if self.hasFocus() else colours.panel)
            )
            painter.setPen(QColor(colours.muted))
            for mark in marks:
                y = round(plot.bottom() - plot.height() * mark / marks[-1])
                painter.fillRect(QRectF(left, y, plot.width(), 1), QColor(colours.line))
                place = QRectF(0, y - 3 * GRID, left - 2 * GRID, 6 * GRID)
                painter.drawText(
                    place,
                    Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter,
                    self._format_amount(mark),
                )
            self._paint_dates(painter)
            for index, (_, spent) in enumerate(self._days):
                self._paint_bar(painter, self._day_rect(index), spent, plot.height() / marks[-1])

    def _paint_dates(self, painter: QPainter) -> None:
        """Label as many days as have room, counting back from today."""
        metrics = painter.fontMetrics()
        every = math.ceil(metrics.horizontalAdvance("30 May" * 2) * 0.85 / (self._day_rect(0).width() or 1))
        for index in range(len(self._days) - 1, -1, -max(every, 1)):
            text = _short_date(self._days[index][0])
            width = metrics.horizontalAdvance(text)
            start = min(self._day_rect(index).center().x() - width / 2, self.width() - width)
            painter.drawText(QPointF(start, self.height() - metrics.descent() - 1), text)

    def _paint_bar(self, painter: QPainter, slot: QRectF, spent: Sequence[Spent], scale: float) -> None:
        width = max(round(min(slot.width() * 0.7, _WIDEST_BAR)), 1)
        left, top = round(slot.center().x() - width / 2), slot.bottom()
        for each in spent:
            if amount := self._measured_amount(each.usage):
                height = max(round(amount * scale), 1)
                top -= height
                colour = QColor(vars(self._theme.colours)[self._tones[each.model]])
                painter.fillRect(QRectF(left, top, width, height), colour)
        unknown = self._measure == "cost" and any(each.usage.cost is None for each in spent)
        if unknown:
            above = QRectF(slot.center().x() - 2 * GRID, top - 5 * GRID, 4 * GRID, 5 * GRID)
            painter.drawText(above, Qt.AlignmentFlag.AlignCenter, "?" if slot.width() > 2 * GRID else "·")

    def _pick_day(self, index: int) -> None:
        if self._days:
            self._picked = min(max(index, 0), len(self._days) - 1)
            day, spent = self._days[self._picked]
            self.setAccessibleDescription(
                f"{day:%a} {_short_date(day)}: {spending_text(spent) if spent else 'no usage'}"
            )
            self.update()

    def _day_rect(self, index: int) -> QRectF:
        width = self._plot.width() / max(len(self._days), 1)
        return QRectF(self._plot.left() + index * width, self._plot.top(), width, self._plot.height())

    def _measured_amount(self, usage: Usage) -> float:
        return usage.cost or 0 if self._measure == "cost" else usage.tokens

    def _format_amount(self, amount: float) -> str:
        return wording.cost(amount) if self._measure == "cost" else tokens_without_unit(round(amount))


def tokens_without_unit(number: int) -> str:
    return wording.tokens(number).partition(" ")[0]


def _round_axis_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _short_date(day: date) -> str:
    return f"{day.day} {day:%b}"

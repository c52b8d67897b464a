"""Settings: tokens and cost, by day and by model."""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QGridLayout, QLabel, QWidget

from longwatch.core.usage import Spending, Spent, Usage
from longwatch.rpc.methods.models import GetSpending
from longwatch.ui.kit.controls import LabelLook, Line, label, tooltip
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, boxed, dispose, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.state import State
from longwatch.ui.usage.chart import UsageChart, known_cost, spending_text, tokens_without_unit

_RANGES: Final = (7, 30, 90, 365)
_TONES: Final = ("accent", "good", "attention", "bad")
"""The colours of the most used models. The others share one."""


class UsagePage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Usage", "Costs are estimates from list prices. Deleted chats still count.")
        self._link = state.link
        self._spending: Spending | None = None
        self._range, self._measure = named(QComboBox(), "Range"), named(QComboBox(), "Show")
        for days in _RANGES:
            self._range.addItem(f"Last {days} days", days)
        self._range.setCurrentIndex(_RANGES.index(30))
        self._measure.addItem("Cost", "cost")
        self._measure.addItem("Tokens", "tokens")
        self._total = WrappedText(look="strong")
        self._empty = WrappedText.placeholder(
            "No model was used in these days. Send a message, and it shows here."
        )
        self._chart = UsageChart(theme)
        self._table = QGridLayout()
        self._table.setHorizontalSpacing(4 * GRID)
        self._table.setVerticalSpacing(2 * GRID)
        self._table.setColumnStretch(0, 1)
        self._figures = boxed(stack(self._chart, self._table, gap=5 * GRID))
        head = beside(Stretch(self._total, 100), None, self._measure, self._range)
        self.fill(head, self._empty, self._figures)
        self._empty.hide()
        self._figures.hide()
        self._range.currentIndexChanged.connect(self._refetch_if_visible)
        self._measure.currentIndexChanged.connect(self._show_spending)
        state.usage_changed.connect(self._refetch_if_visible)

    def showEvent(self, event: QShowEvent) -> None:
        self._refetch_if_visible()

    def _refetch_if_visible(self) -> None:
        if self.isVisible():
            self.activity.cancel_and_run("Adding up…", self._fetch_and_show_spending())

    async def _fetch_and_show_spending(self) -> None:
        spending = await self._link.call(GetSpending(days=self._range.currentData()))
        first, self._spending = self._spending is None, spending
        if first and spending.spent and not any(each.usage.cost for each in spending.spent):
            self._measure.setCurrentText("Tokens")  # A chart of cost would be bare.
        self._show_spending()

    def _show_spending(self) -> None:
        if not (spending := self._spending):
            return
        models = spending.by_model()
        tones = dict(zip(models, chain(_TONES, repeat("muted")), strict=False))
        self._total.put(spending_text(spending.spent) if models else "")
        self._chart.show_spending(spending, self._measure.currentData(), tones)
        self._fill_table(models, tones)
        self._empty.setVisible(not models)
        self._figures.setVisible(bool(models))

    def _fill_table(self, models: Mapping[str, Sequence[Spent]], tones: Mapping[str, str]) -> None:
        while (item := self._table.takeAt(0)) and (old := item.widget()):
            dispose(old)
        self._add_table_row(0, label("Model", "section"), ("Input", "Cached", "Output", "Cost"), "section")
        for line, (model, spent) in enumerate(models.items(), 1):
            self._add_table_row(line, _legend_entry(model, tones[model]), _table_cells(spent), "body")
        if len(models) > 1:
            everything = list(chain.from_iterable(models.values()))
            self._add_table_row(len(models) + 1, label("Total", "strong"), _table_cells(everything), "strong")

    def _add_table_row(self, line: int, name: QWidget, cells: Sequence[str], look: LabelLook) -> None:
        self._table.addWidget(name, line, 0)
        for place, cell in enumerate(cells, 1):
            self._table.addWidget(label(cell, look), line, place, Qt.AlignmentFlag.AlignRight)


def _table_cells(spent: Sequence[Spent]) -> list[str]:
    usage = sum((each.usage for each in spent), Usage())
    tokens = (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens)
    return [*map(tokens_without_unit, tokens), known_cost(spent).removeprefix("cost ")]


def _legend_entry(model: str, tone: str) -> QWidget:
    swatch, name = QLabel(), Line(model, cut=Qt.TextElideMode.ElideLeft)
    swatch.setProperty("swatch", tone)
    swatch.setFixedSize(10, 10)
    name.setToolTip(tooltip(model))
    return boxed(beside(swatch, name))

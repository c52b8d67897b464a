"""The fields for a run's budget."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtWidgets import QLineEdit

from longwatch.core import wording
from longwatch.core.runs import Budget, Reason, Run
from longwatch.ui.kit.fields import Form, named, read
from longwatch.ui.kit.layout import WrappedText, beside, stack
from longwatch.ui.kit.theme import GRID
from longwatch.ui.run_forms import amounts

T = TypeVar("T")


class BudgetFields(Form):
    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self._cost = _amount_field("Cost budget", budget.cost, amounts.write_cost)
        self._tokens = _amount_field("Token budget", budget.tokens, amounts.write_tokens)
        self._minutes = _amount_field("Working time budget", budget.minutes, amounts.write_minutes)
        captions = ("Cost, such as $5", "Tokens, such as 200k", "Working minutes")
        self._captions = [WrappedText(each, "muted") for each in captions]
        columns = beside()
        for field, caption in zip((self._cost, self._tokens, self._minutes), self._captions, strict=True):
            columns.addLayout(stack(field, caption, None, gap=GRID), 1)
        self._effect = WrappedText(look="muted")
        self.add("Budget", self._cost, within=stack(columns, self._effect))

    def show_budget_reached_hint(self, *, loop: bool) -> None:
        self._effect.put(
            "The minutes end a loop. Any other budget suspends it until you raise it."
            if loop
            else "Reaching a budget suspends the run until you raise it."
        )

    def show_usage(self, run: Run, now: float) -> None:
        spent = run.usage_with_workers
        cost = "Cost so far unknown" if spent.cost is None else f"Cost {wording.cost(spent.cost)} so far"
        uses = (
            cost,
            f"Used {wording.tokens(spent.tokens)}",
            f"Worked {wording.duration(run.worked(now))}",
        )
        for caption, use in zip(self._captions, uses, strict=True):
            caption.put(use)

    def field_for_stop_reason(self, reason: Reason) -> QLineEdit:
        return {Reason.TOKEN_CAP: self._tokens, Reason.TIME_CAP: self._minutes}.get(reason, self._cost)

    @property
    def typed_amounts(self) -> list[str]:
        """Each amount that is filled in, as it was typed, with its unit."""
        units = ((self._cost, "cost {}"), (self._tokens, "tokens {}"), (self._minutes, "time {}"))
        return [unit.format(text) for field, unit in units if (text := field.text().strip())]

    def read_budget(self) -> Budget:
        return Budget(
            cost=_read_amount(self._cost, amounts.read_cost),
            tokens=_read_amount(self._tokens, amounts.read_tokens),
            minutes=_read_amount(self._minutes, amounts.read_minutes),
        )


def _amount_field(name: str, amount: T | None, write: Callable[[T], str]) -> QLineEdit:
    return named(QLineEdit("" if amount is None else write(amount), placeholderText="No limit"), name)


def _read_amount(field: QLineEdit, parse: Callable[[str], T]) -> T | None:
    return read(field, parse) if field.text().strip() else None

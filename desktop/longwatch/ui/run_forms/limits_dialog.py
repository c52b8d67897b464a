"""The dialog for the tool list and the budget of a run that has not ended."""

import math
from typing import Final

from PySide6.QtWidgets import QWidget

from longwatch.core.runs import Budget, Run, Status
from longwatch.rpc.methods.runs import ResumeRun, UpdateRun
from longwatch.ui.kit.dialogs import run_dialog
from longwatch.ui.kit.fields import refuse
from longwatch.ui.kit.form_dialog import FormDialog
from longwatch.ui.kit.layout import WrappedText, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.run_forms.budget_fields import BudgetFields
from longwatch.ui.run_forms.tool_lists import ToolFields
from longwatch.ui.shell.state import State

_WORKERS_BOUNDS: Final = "A worker is also held to its role’s tools, and to its parent’s tools and budget."


async def edit_limits(theme: Theme, state: State, parent: QWidget, run: Run) -> None:
    await run_dialog(FormDialog(parent, _LimitsForm(theme, state, run), state.form_drafts))


class _LimitsForm(TitledPage):
    def __init__(self, theme: Theme, state: State, run: Run) -> None:
        self._raising = run.status is Status.SUSPENDED and run.is_over_budget
        super().__init__(theme, "Raise the budget" if self._raising else "Tools and budget", run.title)
        self._state, self._run, self.subject = state, run, run.id
        self._budget = BudgetFields(_suggested_budget(run) if self._raising else run.budget)
        self._budget.show_budget_reached_hint(loop=run.kind == "loop")
        self._tools = ToolFields(theme, state, self, run.tools)
        self._tools_at_first = self._tools.entries
        overrun = run.overrun(run.updated_at) if self._raising else None
        why = WrappedText(f"{overrun.detail} The budget below lets it go on." if overrun else "", "attention")
        bounds = WrappedText(_WORKERS_BOUNDS if run.assignment else "", "muted")
        self.fill(stack(why, bounds, self._budget, self._tools, gap=4 * GRID))
        self.add_cancel_and_save("Raise and resume" if self._raising else "Save", self._save_and_maybe_resume)
        self.first_field = self._budget.field_for_stop_reason(run.reason)
        state.runs_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self._run = self._state.runs.get(self._run.id, self._run)
        self._budget.show_usage(self._run, self._state.link.now())

    async def _save_and_maybe_resume(self) -> None:
        run, budget, tools = self._run, self._budget.read_budget(), self._tools.entries
        if self._raising and (overrun := run.but(budget=budget).overrun(run.updated_at)):
            field = self._budget.field_for_stop_reason(overrun.reason)
            refuse(field, f"That is not enough. {overrun.detail} Raise that one, or empty its field.")
        update = UpdateRun(run=run.id, budget=budget)
        # A list that was left alone is not checked again: a server on it may have gone since.
        if tools != self._tools_at_first:
            update = update.but(tools=("all",) if tools is None else tools)
        run = await self._state.link.call(update)
        if self._raising and run.status is Status.SUSPENDED:
            await self._state.link.call(ResumeRun(run=run.id))


def _suggested_budget(run: Run) -> Budget:
    """Suggest twice the amount used for each budget that was reached. An unknown cost gets no budget."""
    budget, usage = run.budget, run.usage_with_workers
    tokens = _twice_usage_if_reached(budget.tokens, usage.tokens)
    return Budget(
        cost=None if usage.cost is None else _twice_usage_if_reached(budget.cost, usage.cost),
        tokens=None if tokens is None else round(tokens),
        minutes=_twice_usage_if_reached(budget.minutes, run.worked_seconds / 60),
    )


def _twice_usage_if_reached(limit: float | None, used: float) -> float | None:
    if limit is None or used < limit:
        return limit
    return round(2 * used, 1 - math.floor(math.log10(2 * used)))

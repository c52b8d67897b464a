"""A new run's tool list and budget, folded until they are wanted."""

from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from longwatch.core import tool_lists
from longwatch.core.errors import UserError
from longwatch.core.runs import Budget
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.pages import Fold, Page
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.run_forms.budget_fields import BudgetFields
from longwatch.ui.run_forms.tool_fields import ToolFields
from longwatch.ui.shell.state import State


class LimitFields(QWidget):
    def __init__(
        self, theme: Theme, state: State, page: Page, tools: Sequence[str] | None, budget: Budget
    ) -> None:
        super().__init__()
        self._tools, self._budget = ToolFields(theme, state, page, tools), BudgetFields(budget)
        fields = QWidget()
        fields.setLayout(stack(self._budget, self._tools, gap=3 * GRID))
        self._fold = Fold(theme, "Tools and budget", fields, self._summary)
        self.setLayout(stack(self._fold))

    def explain(self, *, loop: bool) -> None:
        self._budget.explain(loop=loop)

    def limits(self) -> tuple[tuple[str, ...] | None, Budget]:
        try:
            return self._tools.entries, self._budget.budget()
        except UserError:
            self._fold.unfold()
            raise

    def _summary(self) -> str:
        entries = self._tools.entries
        tools = "All tools" if entries is None else f"Tools: {tool_lists.in_words(entries)}"
        return " · ".join([tools, *(self._budget.filled or ["no budget"])])

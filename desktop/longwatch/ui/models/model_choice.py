"""Choosing one of a provider's models."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QSizePolicy, QTreeWidgetItem

from longwatch.core import wording
from longwatch.core.models import LOCAL, ModelInfo, split_model
from longwatch.rpc.methods.models import ListModels
from longwatch.rpc.methods.settings import SetDefaults
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import Dropdown, ListFilterField, column_list, named
from longwatch.ui.kit.layout import WrappedText, beside, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.state import State

Use: TypeAlias = Callable[[str], Awaitable[object]]


def connection_summary(models: Sequence[ModelInfo]) -> str:
    if not models:
        return "Connected, but the server lists no models. You can type a model's name."
    return f"Connected. It offers {wording.count(len(models), 'model')}."


class ModelChoicePage(TitledPage):
    def __init__(
        self,
        theme: Theme,
        state: State,
        provider: str,
        models: Sequence[ModelInfo] | None = None,
        *,
        current: str | None = None,
        use: Use | None = None,
    ) -> None:
        """`models` are the provider's, if they were just listed. With no `use`, it sets the default."""
        super().__init__(theme, "Choose a model", back=True)
        self.subject = None
        config = state.config
        self._theme, self._link, self._current = theme, state.link, current or config.model
        self._on_chosen: Use = use or (lambda model: state.link.call(SetDefaults(model=model)))
        self._models: Sequence[ModelInfo] = ()
        self._providers = named(Dropdown({name: name for name in (*config.sources, provider)}), "Provider")
        self._providers.select(provider)
        self._providers.activated.connect(self._fetch_models)
        self._list = named(column_list(2), "Models")
        self._filter = named(ListFilterField(self._list), "Model")
        self._empty = WrappedText.overlay_for(self._list)
        self._again = button("List again", self._fetch_models)
        self._use = button("Use this model", self._use_selected_and_leave, "primary")
        self._lay_out()
        self._filter.textChanged.connect(self._show_matches)
        self._list.doubleClicked.connect(self._use_selected_and_leave)
        theme.changed.connect(self._show_matches)
        if models is None:
            self._fetch_models()
        else:
            self._set_models(models)
            self.activity.succeed(connection_summary(models))

    def _lay_out(self) -> None:
        self._filter.setPlaceholderText("Filter, or type a model's name")
        self._list.setProperty("setup", "list")
        self._list.setMinimumHeight(24 * GRID)
        self._list.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        header = self._list.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.body.addLayout(stack(beside(self._providers, self._filter), self._list), 1)
        self.add_footer_buttons(self._again, self._use)
        self.first_field = self._filter

    def _fetch_models(self) -> None:
        async def load(provider: str) -> None:
            self._set_models(await self._link.call(ListModels(provider=provider)))

        self._set_models(())
        self.activity.cancel_and_run(
            f"Asking {self._providers.value} for its models…", load(self._providers.value)
        )

    def _set_models(self, models: Sequence[ModelInfo]) -> None:
        self._models = models
        self._show_matches()

    def _show_matches(self) -> None:
        provider, typed = self._providers.value, self._filter.text().strip()
        words = typed.lower().split()
        by_name = {split_model(model.id)[1]: model for model in self._models}
        rows = {
            name: _model_details(model)
            for name, model in by_name.items()
            if all(w in name.lower() for w in words)
        }
        if len(words) == 1 and provider != LOCAL:
            rows.setdefault(typed, "as typed, not listed")
        self._list.clear()
        for name, facts in rows.items():
            item = QTreeWidgetItem(self._list, [name, facts])
            item.setFont(1, self._theme.small)
            item.setForeground(1, self.palette().placeholderText())
            item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            wanted = name == typed and name in by_name if typed else f"{provider}/{name}" == self._current
            if wanted or self._list.topLevelItemCount() == 1:
                self._list.setCurrentItem(item)
        nothing = (
            "No model matches." if typed else "Models show here. If none is listed, type its name above."
        )
        self._empty.put("" if rows else nothing)
        self._use.setEnabled(bool(rows))

    def _use_selected_and_leave(self) -> None:
        async def choose(model: str) -> None:
            await self._on_chosen(model)
            self.left.emit()

        if item := self._list.currentItem():
            self.activity.cancel_and_run("Saving…", choose(f"{self._providers.value}/{item.text(0)}"))


def _model_details(model: ModelInfo) -> str:
    if model.agent:
        return "outside agent"
    context = model.context_window and wording.tokens(model.context_window)
    return " · ".join(fact for fact in (not model.tools and "can't call tools", context) if fact)

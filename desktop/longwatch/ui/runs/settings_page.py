"""Settings: how many runs work at once, the models they fall back on, and saved tool lists."""

from collections.abc import Sequence
from typing import Final

from longwatch.core import tool_lists
from longwatch.core.errors import UserError
from longwatch.rpc.methods.settings import RemoveToolList, SetDefaults
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button, icon_button
from longwatch.ui.kit.fields import Dropdown, named
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import WrappedText, section
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import Theme
from longwatch.ui.run_forms.tool_lists import ToolListForm
from longwatch.ui.settings.welcome import model_page
from longwatch.ui.shell.state import State

_AT_ONCE: Final = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)


class RunsPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        super().__init__(theme, "Runs")
        self._theme, self._state = theme, state
        self._at_once = named(Dropdown[int]({}), "Runs at once")
        self._at_once.setMinimumContentsLength(4)
        self._slots = Card(
            theme, "activity", "Runs at once", "The rest queue. Chat turns never wait for them."
        )
        self._slots.add_buttons(self._at_once)
        self._at_once.activated.connect(self._save_concurrency_limit)
        self._fallbacks = CardList[str, _FallbackCard](
            lambda model: _FallbackCard(theme, state, model),
            "No fallback model yet. Add one, and runs go on when theirs is busy.",
        )
        self._lists = CardList[str, Card](
            self._tool_list_card, "No saved list yet. Add one to give runs only some tools."
        )
        when = "Tried in this order on a rate limit, an overload or a network fault, never on a bad key."
        add_model = self.page_button("Add a model", lambda: model_page(theme, state, use=self._add_fallback))
        add_list = button("Add a list", lambda: self.opened.emit(ToolListForm(theme, state, ())))
        self.fill(
            section("In the background", self._slots),
            section("Fallback models", self._fallbacks, WrappedText(when, "muted"), action=add_model),
            section("Saved tool lists", self._lists, action=add_list),
        )
        state.settings_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        config = self._state.config
        self._at_once.set_options({each: str(each) for each in sorted({*_AT_ONCE, config.runs.at_once})})
        self._at_once.select(config.runs.at_once)
        models = _fallback_models(self._state)
        for fallback in self._fallbacks.show_keys(models).values():
            fallback.update_arrows(models)
        for name, card in self._lists.show_keys(config.tool_lists).items():
            card.detail.put(tool_lists.in_words(config.tool_lists[name]))

    def _save_concurrency_limit(self) -> None:
        saving = self._state.link.call(SetDefaults(runs_at_once=self._at_once.value))
        self._slots.activity.run_or_revert("Saving…", saving, self._refresh)

    async def _add_fallback(self, model: str) -> None:
        models = _fallback_models(self._state)
        if model in models:
            raise UserError(f"{model} is a fallback model already. Choose another.")
        await self._state.link.call(SetDefaults(fallback_models=(*models, model)))

    def _tool_list_card(self, name: str) -> Card:
        def edit() -> None:
            self.opened.emit(ToolListForm(theme, state, state.config.tool_lists[name], name))

        def remove() -> None:
            text = "A run or a schedule that names it will fail until it is given another list."
            card.confirm_and_send(f"Remove {name}?", text, state.link, RemoveToolList(name=name))

        theme, state = self._theme, self._state
        card = Card(theme, "wrench", name)
        card.add_buttons(
            icon_button(icon(theme, "pencil"), f"Edit {name}", edit),
            icon_button(icon(theme, "trash-2"), f"Remove {name}", remove),
        )
        return card


class _FallbackCard(Card):
    def __init__(self, theme: Theme, state: State, model: str) -> None:
        super().__init__(theme, "cpu", model)
        self._state, self._model = state, model
        self._up = icon_button(icon(theme, "arrow-up"), f"Try {model} earlier", lambda: self._move(-1))
        self._down = icon_button(icon(theme, "arrow-down"), f"Try {model} later", lambda: self._move(1))
        remove = icon_button(icon(theme, "trash-2"), f"Remove {model}", lambda: self._save(self._others()))
        self.add_buttons(self._up, self._down, remove)

    def update_arrows(self, models: Sequence[str]) -> None:
        arrows = {self._up: models[0] != self._model, self._down: models[-1] != self._model}
        had_focus = any(arrow.hasFocus() and not usable for arrow, usable in arrows.items())
        for arrow, usable in arrows.items():
            arrow.setEnabled(usable)
        if had_focus:  # Qt would move the focus to Remove, which the next Space would press.
            (self._up if arrows[self._up] else self._down).setFocus()

    def _others(self) -> list[str]:
        return [model for model in _fallback_models(self._state) if model != self._model]

    def _move(self, by: int) -> None:
        models = self._others()
        models.insert(max(_fallback_models(self._state).index(self._model) + by, 0), self._model)
        self._save(models)

    def _save(self, models: Sequence[str]) -> None:
        self.activity.run("Saving…", self._state.link.call(SetDefaults(fallback_models=tuple(models))))


def _fallback_models(state: State) -> list[str]:
    return list(dict.fromkeys(state.config.fallback_models))

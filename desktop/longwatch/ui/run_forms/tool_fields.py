"""The fields for a run's tool list: every tool, a saved list, or tools chosen one by one."""

from collections.abc import Sequence
from typing import Final

from longwatch.core import tool_lists
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import Choice, Form, named
from longwatch.ui.kit.layout import Text, beside, reveal, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import Theme
from longwatch.ui.run_forms.tool_boxes import ToolBoxes
from longwatch.ui.run_forms.tool_list_form import ToolListForm
from longwatch.ui.shell.state import State

_ALL: Final = "all"
_CHOSEN: Final = ""


class ToolFields(Form):
    def __init__(self, theme: Theme, state: State, page: Page, entries: Sequence[str] | None) -> None:
        super().__init__()
        self._theme, self._state, self._page = theme, state, page
        config = state.config
        entries = (_ALL,) if entries is None else entries
        whole = len(entries) == 1 and entries[0] in (_ALL, *config.tool_lists)
        self._source = named(Choice[str]({}), "Tools")
        self._boxes = ToolBoxes(state, (_ALL,) if whole else entries)
        self._contents = Text(look="muted")
        self._save = button("Save as…", self._save_as)
        top = beside(self._source, self._save)
        top.setStretchFactor(self._source, 1)
        self.add("Tools", self._source, within=stack(top, self._contents, self._boxes))
        self._source.activated.connect(self._show_source)
        self._source.activated.connect(lambda: reveal(self))
        state.settings_changed.connect(self._show_source)
        self._offer(entries[0] if whole else _CHOSEN)

    @property
    def entries(self) -> tuple[str, ...] | None:
        """None is every tool."""
        source = self._source.value
        return None if source == _ALL else self._boxes.entries if source == _CHOSEN else (source,)

    def _offer(self, source: str) -> None:
        names = [*self._state.config.tool_lists, source]
        saved = {name: f"Saved list: {name}" for name in names if name not in (_ALL, _CHOSEN)}
        self._source.offer({_ALL: "All tools", **saved, _CHOSEN: "Only those I choose"})
        self._source.select(source)
        self._show_source()

    def _show_source(self) -> None:
        saved = self._state.config.tool_lists.get(self._source.value)
        self._contents.put("" if saved is None else tool_lists.in_words(saved))
        for part in (self._boxes, self._save):
            part.setVisible(self._source.value == _CHOSEN)

    def _save_as(self) -> None:
        form = ToolListForm(self._theme, self._state, self._boxes.entries)
        form.saved.connect(self._offer)
        self._page.opened.emit(form)

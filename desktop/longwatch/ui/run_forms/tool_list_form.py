"""Saving a tool list under a name."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit

from longwatch.rpc.methods.settings import SaveToolList
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import Form, new_name
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.theme import Theme
from longwatch.ui.run_forms.tool_boxes import ToolBoxes
from longwatch.ui.shell.state import State


class ToolListForm(Page):
    saved = Signal(str)

    def __init__(self, theme: Theme, state: State, entries: Sequence[str], name: str = "") -> None:
        """With a name, it changes that list."""
        title = f"Edit {name}" if name else "Save a tool list"
        super().__init__(
            theme, title, "A change reaches every run and schedule that names the list.", back=True
        )
        self._state, self._existing = state, name
        self._name = QLineEdit(name, placeholderText="review")
        self._boxes = ToolBoxes(state, entries)
        form = Form()
        form.add("Name", self._name)
        form.show_row(self._name, not name)
        form.add("Tools", self._boxes)
        self.fill(form)
        self.finish_with(button("Cancel", self.left.emit), button("Save list", self._submit, "primary"))

    def _submit(self) -> None:
        if not self.activity.busy:
            self.activity.run("Saving…", self._save())

    async def _save(self) -> None:
        name = self._existing or new_name(self._name, self._state.config.tool_lists)
        await self._state.link.call(SaveToolList(name=name, tools=self._boxes.entries))
        self.saved.emit(name)
        self.left.emit()

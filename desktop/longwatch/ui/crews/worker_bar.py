"""The bar above a worker's chat, with its name, its role and a link to its parent."""

from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QFrame

from longwatch.core.wording import one_line
from longwatch.ui.kit.controls import Line, literal, tab_button, tooltip
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.layout import Stretch, beside
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tabs import Tabs


class WorkerBar(QFrame):
    def __init__(self, theme: Theme, state: State, tabs: Tabs, open_parent: Callable[[], None]) -> None:
        super().__init__()
        self.setObjectName("offer")
        self._state, self._tabs = state, tabs
        self._name, self._role = Line(look="strong"), Line(look="muted")
        self._back = tab_button("", open_parent, "quiet")
        self._back.setObjectName("link")
        self._back.setIcon(icon(theme, "arrow-left", "accent"))
        self._back.setIconSize(QSize(14, 14))
        parts = (Glyph(theme, "bot"), self._name, Stretch(self._role), self._back)
        self.setLayout(beside(*parts, margins=(3 * GRID, GRID, 3 * GRID, GRID)))
        self.hide()
        tabs.changed.connect(self._show_current_worker)
        state.chats_changed.connect(self._show_current_worker)

    def _show_current_worker(self) -> None:
        chat = self._state.chats.get(self._tabs.current.chat)
        worker = chat.worker if chat else None
        self.setVisible(worker is not None)
        if chat and worker and (parent := self._state.chats.get(worker.parent)):
            above = parent.worker.name if parent.worker else parent.title
            self._name.setText(worker.name)
            self._role.setText(self._describe_role(chat.role, worker.name))
            self._back.setText(literal(f" {one_line(above, 32)}"))
            self._back.setAccessibleName(f"Back to {above}")
            self._back.setToolTip(tooltip(f"Back to {above}"))

    def _describe_role(self, role: str | None, name: str) -> str:
        does = next((each.description for each in self._state.library.roles if each.name == role), "")
        who = "Worker" if role == name else f"Worker in the role {role}"
        return " · ".join(filter(None, (who, one_line(does, 200))))

"""The popup for choosing a chat's model, with a filter."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QListWidget, QListWidgetItem, QWidget

from longwatch.core.errors import UserError
from longwatch.core.models import ModelInfo
from longwatch.core.wording import one_line
from longwatch.rpc.methods.models import ListModels
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.state import State


class ModelPicker(QFrame):
    chosen = Signal(str)

    def __init__(
        self, theme: Theme, state: State, navigator: Navigator, current: str | None, parent: QWidget
    ) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setObjectName("popup")
        self._theme, self._link, self._navigator, self._current = theme, state.link, navigator, current
        providers, self._agents = state.config.sources, state.config.agents
        self._found: dict[str, tuple[ModelInfo, ...] | str] = dict.fromkeys(providers, "Loading…")
        """Each provider's models, or what to say in their place."""
        self._user_moved = False

        self._filter = named(QLineEdit(placeholderText="Filter, or type provider/name"), "Filter models")
        self._list = named(QListWidget(), "Models")
        self._list.setWordWrap(True)
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._list.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        manage = button("Manage models…", self._close_and_open_settings, "quiet")
        manage.setIcon(icon(theme, "settings"))
        self.setLayout(stack(self._filter, self._list, manage, gap=GRID, margins=(2 * GRID,) * 4))
        self.setFixedSize(90 * GRID, 85 * GRID)

        self._filter.textChanged.connect(lambda: self._fill_list())
        self._filter.returnPressed.connect(lambda: self._choose_model(self._list.currentItem()))
        self._list.itemClicked.connect(self._choose_model)
        self._filter.setFocus()
        self._fill_list()
        tasks = Tasks(self, self._add_label_row)
        for provider in providers:
            tasks.start(self._load_models(provider))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Pass Up, Down, Page Up and Page Down to the list."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self._user_moved = True
            self._list.keyPressEvent(event)
            event.accept()
        else:
            super().keyPressEvent(event)

    async def _load_models(self, provider: str) -> None:
        try:
            self._found[provider] = await self._link.call(ListModels(provider=provider)) or "No models."
        except UserError as error:
            self._found[provider] = str(error)
        chosen = self._list.currentItem()
        self._fill_list(keep=chosen.data(Qt.ItemDataRole.UserRole) if chosen and self._user_moved else "")

    def _fill_list(self, *, keep: str = "") -> None:
        """Rebuild the list. `keep` stays selected, so that a slow provider cannot change what Enter picks."""
        typed = self._filter.text().strip()
        words = typed.lower().split()
        self._user_moved = bool(keep)
        self._list.clear()
        items: dict[str, QListWidgetItem] = {}
        for provider, found in self._found.items():
            offered = () if isinstance(found, str) else found
            models = [each for each in offered if all(word in each.id.lower() for word in words)]
            if models or isinstance(found, str):
                self._add_label_row(provider + " · outside agent" * (provider in self._agents), heading=True)
            if isinstance(found, str):
                self._add_label_row(found)
            for model in models:
                name = model.id.partition("/")[2]
                items[model.id] = self._add_model(model.id, name if model.tools else f"{name} (no tools)")
        provider, _, name = typed.partition("/")
        if provider in self._found and name and typed not in items:
            items[typed] = self._add_model(typed, f"Use {typed}")
        elif not self._list.count():
            self._add_label_row("No model matches." if self._found else "No provider is set up yet.")
        if best := items.get(keep or typed or self._current or "") or next(iter(items.values()), None):
            self._list.setCurrentItem(best)

    def _add_model(self, model: str, text: str) -> QListWidgetItem:
        item = QListWidgetItem(one_line(text, 200), self._list)
        item.setData(Qt.ItemDataRole.UserRole, model)
        if model == self._current:
            font = self.font()
            font.setBold(True)
            item.setFont(font)
        return item

    def _add_label_row(self, text: str, *, heading: bool = False) -> None:
        item = QListWidgetItem(one_line(text, 400), self._list)
        item.setFlags(Qt.ItemFlag.NoItemFlags)
        font = self.font()
        font.setPointSizeF(self._theme.small.pointSizeF())
        font.setBold(heading)
        item.setFont(font)

    def _choose_model(self, item: QListWidgetItem | None) -> None:
        if item and (model := item.data(Qt.ItemDataRole.UserRole)):
            self.close()
            self.chosen.emit(model)

    def _close_and_open_settings(self) -> None:
        self.close()
        self._navigator.open_settings("models")

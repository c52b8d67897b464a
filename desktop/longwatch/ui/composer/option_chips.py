"""The chips under the composer that show and change a chat's folder, role, model, mode and effort."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Final

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractButton, QMenu, QSizePolicy, QWidget

from longwatch.core import wording
from longwatch.core.chats import Chat, ChatOptions
from longwatch.core.models import DEFAULT, AgentInfo, Effort
from longwatch.core.permissions import Mode
from longwatch.core.wording import one_line
from longwatch.rpc.methods.chats import UpdateChat
from longwatch.ui.composer.model_picker import ModelPicker
from longwatch.ui.kit.controls import label, literal, row, tooltip
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.layout import beside
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import MODES, TabOptions

_ICON: Final = 14
_ARROW: Final = 12
_BEFORE_TEXT: Final = 2 * GRID + _ICON + 6
_AFTER_TEXT: Final = GRID + _ARROW + GRID
_WIDEST_TEXT: Final = 50 * GRID
_TIGHT_TEXTS: Final = (*range(_WIDEST_TEXT, 8 * GRID, -2 * GRID), 0)
_NEARLY_FULL: Final = 0.8
_MODE_HINTS: Final[Mapping[Mode, str]] = {
    Mode.READ_ONLY: "Reads the folder and changes nothing",
    Mode.ASK: "Asks before edits, commands and MCP calls",
    Mode.EDITS: "Edits the folder, and asks for the rest",
    Mode.ALL: "Edits and runs commands without asking",
}
_RECENT_FOLDERS: Final = 8


class OptionChip(QAbstractButton):
    """Shows one option of the chat, and opens a list of its other values."""

    def __init__(self, theme: Theme, name: str, icon: str, on_click: Callable[[], object]) -> None:
        super().__init__()
        self._theme, self.icon_name, self._value = theme, icon, ""
        self.setAccessibleName(name)
        self.setFont(theme.small)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self._after_text = _AFTER_TEXT
        self.clicked.connect(lambda: on_click())

    def show_value(self, value: str, explanation: str) -> None:
        self._value = one_line(value, 300)
        self.setText(literal(self._value))
        self.setAccessibleDescription(explanation)
        self.setToolTip(tooltip(explanation))

    def open_above(self, popup: QWidget) -> None:
        size = popup.sizeHint().expandedTo(popup.minimumSize()).boundedTo(popup.maximumSize())
        corner = self.mapToGlobal(QPoint(0, -size.height() - GRID))
        screen = self.screen().availableGeometry()
        popup.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        popup.move(min(corner.x(), screen.right() - size.width()), max(corner.y(), screen.top()))
        popup.show()

    def fit(self, most_text: int, *, tight: bool) -> None:
        """Size the chip for at most `most_text` pixels of text. A tight chip has no arrow."""
        self._after_text = GRID if tight else _AFTER_TEXT
        metrics = self.fontMetrics()
        text = min(metrics.horizontalAdvance(self._value) + 1, most_text)
        self.setFixedSize(_BEFORE_TEXT + text + self._after_text, metrics.height() + 3 * GRID)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._theme.colours
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(colours.accent if self.hasFocus() else "transparent"))
            painter.setBrush(QColor(colours.hover if self.underMouse() else "transparent"))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            middle = self.height() // 2
            place = QRect(2 * GRID, middle - _ICON // 2, _ICON, _ICON)
            paint_icon(painter, place, self.icon_name, colours.muted)
            if self._after_text == _AFTER_TEXT:
                arrow = QRect(self.width() - GRID - _ARROW, middle - _ARROW // 2, _ARROW, _ARROW)
                paint_icon(painter, arrow, "chevron-down", colours.muted)
            area = self.rect().adjusted(_BEFORE_TEXT, 0, -self._after_text, 0)
            text = self.fontMetrics().elidedText(self._value, Qt.TextElideMode.ElideMiddle, area.width())
            painter.setPen(QColor(colours.muted))
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, text)


class ContextMeter(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__(accessibleName="Context")
        self._theme = theme
        self._share: float | None = None
        self._amount = ""
        self._label = label(look="muted")
        self._row = row(self)
        self._row.addWidget(self._label)

    def show_chat(self, chat: Chat | None) -> None:
        self.setVisible(bool(chat and chat.context_tokens))
        if chat is None:
            return
        used = wording.tokens(chat.context_tokens)
        if chat.context_window:
            self._share = min(chat.context_tokens / chat.context_window, 1.0)
            self._amount = f"{max(self._share, 0.01):.0%}"
            context = f"Context: {used} of {wording.tokens(chat.context_window)}"
        else:
            self._share = None
            self._amount = used
            context = f"Context: {used}; the model's limit is unknown"
        spent = f"{wording.tokens(chat.usage.tokens)} · {wording.cost(chat.usage.cost)}"
        summary = f"{context}\nThis chat: {spent}"
        self._row.setContentsMargins(GRID if self._share is None else _BEFORE_TEXT - GRID, 0, GRID, 0)
        self.setToolTip(tooltip(summary))
        self.setAccessibleDescription(summary)
        self.update()

    def fit(self, *, tight: bool) -> None:
        """Show the amount, without the word "context" if space is tight."""
        self._label.setText(self._amount if tight else f"context {self._amount}")
        self._row.invalidate()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._share is None:
            return
        colours = self._theme.colours
        ring = QRectF(GRID + 1, (self.height() - _ICON) / 2 + 1, _ICON - 2, _ICON - 2)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colours.line), 2))
            painter.drawEllipse(ring)
            filled = colours.accent if self._share < _NEARLY_FULL else colours.attention
            painter.setPen(QPen(QColor(filled), 2))
            painter.drawArc(ring, 90 * 16, -round(self._share * 360 * 16))


def _fit_chips(room: int, chips: Sequence[OptionChip], meter: ContextMeter) -> None:
    """Fit the chips into `room`: first drop the arrows and the meter's name, then cut the longest texts."""
    for most_text, tight in ((_WIDEST_TEXT, False), *((most, True) for most in _TIGHT_TEXTS)):
        meter.fit(tight=tight)
        for chip in chips:
            chip.fit(most_text, tight=tight)
        taken = sum(chip.width() for chip in chips if not chip.isHidden())
        if taken + (0 if meter.isHidden() else meter.sizeHint().width()) <= room:
            return


class OptionChips(QWidget):
    def __init__(
        self,
        theme: Theme,
        state: State,
        options: TabOptions,
        navigator: Navigator,
        show_error: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._theme, self._state, self._options, self._navigator = theme, state, options, navigator
        self._tasks = Tasks(self, show_error)
        self._folder = OptionChip(theme, "Folder", "folder", self.show_folder_menu)
        self._role = OptionChip(theme, "Role", "user-round", self._show_role_menu)
        self._model = OptionChip(theme, "Model", "cpu", self.show_model_picker)
        self._mode = OptionChip(theme, "Permission mode", "shield", self.show_mode_menu)
        self._effort = OptionChip(theme, "Reasoning effort", "gauge", self._show_effort_menu)
        self._type = OptionChip(theme, "Type of chat", "puzzle", lambda: navigator.open_settings("plugins"))
        self._meter = ContextMeter(theme)
        self._chips = (self._folder, self._type, self._role, self._model, self._mode, self._effort)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setLayout(beside(*self._chips, None, self._meter, gap=0))
        for signal in (state.chats_changed, state.library_changed, state.plugins_changed):
            signal.connect(self.refresh)
        options.models.changed.connect(self.refresh)

    def refresh(self) -> None:
        shown = self._options.in_force()
        for chip in (self._folder, self._model, self._mode):
            chip.setVisible(self._state.settings is not None)
        self._show_folder(shown)
        self._show_role(shown.role)
        about = self._options.models.info(shown.model)
        self._show_model(shown.model or "", self._options.agent())
        mode = shown.mode or Mode.ASK
        self._mode.show_value(MODES[mode][0], _MODE_HINTS[mode])
        self._effort.show_value((shown.effort or Effort.DEFAULT).capitalize(), "How hard the model thinks")
        self._effort.setVisible(bool(about and about.efforts))
        self._meter.show_chat(self._options.chat)
        self._show_plugin_chip()
        if self._options.worker:  # These are its parent's to choose.
            for chip in (self._folder, self._role, self._mode):
                chip.hide()
        _fit_chips(self.width(), self._chips, self._meter)

    def resizeEvent(self, event: QResizeEvent) -> None:
        _fit_chips(self.width(), self._chips, self._meter)

    def show_folder_menu(self) -> None:
        shown, chat = self._options.in_force(), self._options.chat
        current = shown.folder
        chats = sorted(self._state.chats.values(), key=lambda chat: -chat.updated_at)
        used = (chat.own_folder for chat in chats if not chat.scratch)
        recent = dict.fromkeys(filter(None, [current, *used]))
        menu = QMenu(self)
        for folder in list(recent)[:_RECENT_FOLDERS]:
            text = literal(one_line(self._state.short_path(folder), 80))
            self._add_choice(menu, text, folder == current, ChatOptions(folder=folder))
        self._add_choice(menu, "Scratch folder", current is None, ChatOptions(folder=""))
        menu.addSeparator()
        menu.addAction("Choose a folder…", self.browse_for_folder)
        if current and not self._options.chat_plugin():
            menu.addSeparator()
            switch = menu.addAction("Work in a worktree")
            switch.setCheckable(True)
            switch.setChecked(bool(shown.isolated))
            switch.triggered.connect(lambda on: self._save_option(ChatOptions(isolated=on)))
        if chat and chat.worktree:
            copy_path = partial(QGuiApplication.clipboard().setText, chat.folder)
            menu.addAction("Copy the worktree’s path", copy_path)
        self._folder.open_above(menu)

    def browse_for_folder(self) -> None:
        self._tasks.start(self._pick_and_save_folder())

    def show_model_picker(self) -> None:
        models = ModelPicker(self._theme, self._state, self._navigator, self._options.in_force().model, self)
        models.chosen.connect(lambda model: self._save_option(ChatOptions(model=model)))
        self._model.open_above(models)

    def show_mode_menu(self) -> None:
        current, menu = self._options.in_force().mode, QMenu(self)
        for mode, (name, _) in MODES.items():
            self._add_choice(menu, f"{name}\t{_MODE_HINTS[mode]}", mode is current, ChatOptions(mode=mode))
        self._mode.open_above(menu)

    def _show_folder(self, shown: ChatOptions) -> None:
        folder = self._state.short_path(shown.folder or "")
        self._folder.icon_name = "git-branch" if shown.isolated else "folder"
        if not shown.folder:
            self._folder.show_value("Scratch folder", "The agent works in a folder made for this chat")
        elif (chat := self._options.chat) and chat.worktree:
            summary = f"The agent works in a git worktree of {folder}, until you apply or discard that"
            self._folder.show_value(f"{folder} · worktree", summary)
        elif shown.isolated:
            self._folder.show_value(
                f"{folder} · new worktree", f"The next run gets a git worktree of {folder}"
            )
        else:
            self._folder.show_value(folder, f"The agent works in {folder}")

    def _show_model(self, model: str, agent: AgentInfo | None) -> None:
        source, _, name = model.partition("/")
        self._model.icon_name = "bot" if agent else "cpu"
        if agent:
            value = source if name == DEFAULT else f"{source} · {name}"
            self._model.show_value(value, f"{model}, an outside agent with its own tools and login")
        else:
            self._model.show_value(name or "Choose a model", model)

    def _show_role(self, name: str | None) -> None:
        role = self._state.library.find_role(name)
        about = "This role's file is gone" if name else "A prompt, a model and tools for this chat"
        self._role.show_value(name or "No role", role.description if role else about)
        # The built-in roles are written for workers, so they alone do not earn the chip its room.
        self._role.setVisible(bool(name) or not all(each.built_in for each in self._state.library.roles))

    def _show_role_menu(self) -> None:
        current, menu = self._options.in_force().role, QMenu(self)
        self._add_choice(menu, "No role", current is None, ChatOptions(role=""))
        for built_in in (False, True):
            menu.addSeparator()
            for role in (each for each in self._state.library.roles if each.built_in is built_in):
                text = literal(f"{role.name}\t{one_line(role.description, 60)}")
                self._add_choice(menu, text, role.name == current, ChatOptions(role=role.name))
        self._role.open_above(menu)

    def _show_plugin_chip(self) -> None:
        """If a plugin answers this chat, show its chip in place of all those that concern a model."""
        plugin = self._options.chat_plugin() if self._state.settings else None
        self._type.setVisible(plugin is not None)
        if plugin:
            value = f"{plugin.title} · {plugin.plugin} {plugin.absence}"
            self._type.show_value(value, plugin.status_text)
            for part in (*self._chips[2:], self._meter):
                part.hide()

    def _show_effort_menu(self) -> None:
        shown = self._options.in_force()
        about, menu = self._options.models.info(shown.model), QMenu(self)
        for effort in dict.fromkeys([Effort.DEFAULT, *(about.efforts if about else ())]):
            self._add_choice(menu, effort.capitalize(), effort is shown.effort, ChatOptions(effort=effort))
        self._effort.open_above(menu)

    async def _pick_and_save_folder(self) -> None:
        from longwatch.ui.kit.path_picker import pick_folder

        start = self._options.in_force().folder
        if folder := await pick_folder(self._theme, self._state.link, self.window(), start):
            self._save_option(ChatOptions(folder=folder))

    def _save_option(self, choice: ChatOptions) -> None:
        """Apply a choice to the current tab and to its chat, if it has one, and update the chips."""
        self._options.remember(choice)
        if chat := self._options.chat:
            self._tasks.start(self._state.link.call(UpdateChat(chat=chat.id, options=choice)))
        self.refresh()
        self._options.changed.emit()

    def _add_choice(self, menu: QMenu, text: str, current: bool, choice: ChatOptions) -> None:
        action = menu.addAction(text)
        action.setCheckable(True)
        action.setChecked(current)
        action.triggered.connect(lambda: self._save_option(choice))
        if current:
            menu.setActiveAction(action)

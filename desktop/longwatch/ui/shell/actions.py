"""The registry of actions. Each is declared once, for the menu, keys, buttons and palette."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Final

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QToolButton

from longwatch.ui.kit.controls import icon_button, literal, tooltip
from longwatch.ui.kit.icons import icon
from longwatch.ui.shell.frame import Frame

_GROUPS: Final = {
    "chat": "Chat",
    "type": "New chat with a plugin",
    "run": "Run",
    "plugin": "Plugin actions",
    "composer": "Composer",
    "terminal": "Terminal",
    "tab": "Tabs",
    "view": "View",
    "app": "Manage",
}
"""The title of each group's submenu, in the order of the palette."""

_MENU: Final = (
    ("chat.new", "type", "run.new", "app.palette"),
    ("chat", "run", "composer", "terminal", "tab", "view", "plugin"),
    ("app", "app.settings"),
    ("app.close", "app.quit"),
)
"""The main menu's sections of actions and groups. An action not named here is in its group's submenu."""


@dataclass(frozen=True)
class WindowAction:
    """Something that the user can do from the menu, the palette or a key."""

    name: str
    """`group.word`, with a group from `_GROUPS`."""
    order: int
    """Its place in its group, lowest first. They go in tens, which leaves room between."""
    title: str
    do: Callable[[], object]
    keys: tuple[str, ...] = ()
    enabled: Callable[[], object] = lambda: True
    description: str = ""
    tray: bool = False

    @property
    def group(self) -> str:
        return self.name.partition(".")[0]


class Actions(QObject):
    """Keeps a QAction for each `WindowAction`, and builds the menus from them."""

    changed = Signal()
    """Actions were added, removed, enabled or disabled."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self._frame = frame
        self._declared: dict[str, WindowAction] = {}
        self._actions: dict[str, QAction] = {}
        self._menus: dict[str, QMenu] = {}

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def add(self, *actions: WindowAction) -> None:
        for each in actions:
            self._declared[each.name] = each
            if each.name not in self._actions:
                self._actions[each.name] = self._make_qaction(each)
            self[each.name].setText(literal(each.title))
        for group in self._menus:
            self._fill_submenu(group)
        self.changed.emit()

    def replace_groups(self, groups: Collection[str], actions: Sequence[WindowAction]) -> None:
        """Make `actions` the only members of `groups`. An action that stays keeps its QAction."""
        self._declared = {name: each for name, each in self._declared.items() if each.group not in groups}
        for name in self._actions.keys() - self._declared.keys() - {each.name for each in actions}:
            gone = self._actions.pop(name)
            gone.setVisible(False)
            gone.deleteLater()
        self.add(*actions)

    def all_in_order(self) -> list[WindowAction]:
        return sorted(self._declared.values(), key=lambda each: (list(_GROUPS).index(each.group), each.order))

    def enabled_in_order(self) -> list[WindowAction]:
        return [each for each in self.all_in_order() if self[each.name].isEnabled()]

    def keys(self, name: str) -> str:
        """The action's first shortcut, as this system writes it."""
        return self[name].shortcut().toString(QKeySequence.SequenceFormat.NativeText)

    def button(self, name: str, picture: str) -> QToolButton:
        """Make an icon button that triggers the action."""
        action = self[name]
        widget = icon_button(icon(self._frame.theme, picture), action.text(), action.trigger)
        widget.setToolTip(tooltip(f"{action.text()} ({self.keys(name)})"))
        widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return widget

    def make_main_menu(self) -> QMenu:
        menu = QMenu(self._frame)
        for section in _MENU:
            menu.addSeparator()
            menu.addActions(
                [self.submenu(name).menuAction() if name in _GROUPS else self[name] for name in section]
            )
        return menu

    def submenu(self, group: str) -> QMenu:
        """The group's menu. It is kept up to date, and hidden while it is empty."""
        if group not in self._menus:
            self._menus[group] = QMenu(_GROUPS[group], self._frame)
            self._fill_submenu(group)
        return self._menus[group]

    def refresh_enabled(self) -> None:
        wanted = ((self[name], bool(each.enabled())) for name, each in self._declared.items())
        changes = [(action, enabled) for action, enabled in wanted if action.isEnabled() != enabled]
        for action, enabled in changes:
            action.setEnabled(enabled)
        if changes:
            self.changed.emit()

    def _make_qaction(self, declared: WindowAction) -> QAction:
        action = QAction(self)
        action.setShortcuts([QKeySequence(keys) for keys in declared.keys])
        action.triggered.connect(partial(self._run_action, declared.name))
        self._frame.addAction(action)
        if "Esc" in declared.keys:
            # A shortcut would take Esc from whatever has the focus, which may want it to cancel.
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            self._frame.escaped.connect(action.trigger)
        return action

    def _fill_submenu(self, group: str) -> None:
        menu, names = self._menus[group], (each.name for each in self.all_in_order() if each.group == group)
        members = [self[name] for name in names if not any(name in section for section in _MENU)]
        if members != menu.actions():
            menu.addActions(members)  # One that is there already moves to the end.
        menu.menuAction().setVisible(bool(members))

    def _run_action(self, name: str, _checked: bool = False) -> None:
        self._declared[name].do()

"""Each thing that the window can do, declared once for the menu, keys, buttons and palette."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Final

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QToolButton

from longwatch.core.plugins import PluginState
from longwatch.core.runs import Status
from longwatch.core.wording import one_line
from longwatch.rpc.methods.runs import ResumeAll
from longwatch.ui.kit.controls import icon_button, literal, tooltip
from longwatch.ui.kit.icons import icon

if TYPE_CHECKING:
    from longwatch.ui.window import MainWindow


@dataclass(frozen=True)
class Action:
    name: str
    title: str
    keys: tuple[str, ...]
    do: Callable[["MainWindow"], object]
    enabled: Callable[["MainWindow"], bool] = lambda _: True
    description: str = ""
    tray: bool = False

    @property
    def group(self) -> str:
        return self.name.partition(".")[0]


def _has_chat(window: "MainWindow") -> bool:
    return bool(window.tabs.current.chat)


def _is_workers(window: "MainWindow") -> bool:
    return window.options.worker is not None


def _is_own(window: "MainWindow") -> bool:
    return not _is_workers(window)


def _can_delete(window: "MainWindow") -> bool:
    return _has_chat(window) and _is_own(window)


def _has_mode(window: "MainWindow") -> bool:
    return _has_model(window) and _is_own(window)


def _has_limits(window: "MainWindow") -> bool:
    return bool((turn := window.turns.turn) and not turn.routine)


def _is_live(window: "MainWindow") -> bool:
    return bool((turn := window.turns.turn) and turn.live)


def _can_suspend(window: "MainWindow") -> bool:
    return bool((turn := window.turns.turn) and turn.live and not turn.routine)


def _can_resume(window: "MainWindow") -> bool:
    return bool((turn := window.turns.turn) and turn.status is Status.SUSPENDED)


def _has_prompt(window: "MainWindow") -> bool:
    return bool(window.state.prompts)


def _has_model(window: "MainWindow") -> bool:
    return window.options.answerer() is None


def _any_live(window: "MainWindow") -> bool:
    return any(not run.routine for run in window.state.live_runs())


def _any_to_resume(window: "MainWindow") -> bool:
    return any(run.status is Status.SUSPENDED and not run.over_budget for run in window.state.runs.values())


def _has_closed_tab(window: "MainWindow") -> bool:
    return window.tabs.can_reopen


def _is_on_a_host(window: "MainWindow") -> bool:
    return window.state.link.host is not None


ACTIONS: Final = (
    Action("chat.new", "New chat", ("Ctrl+N", "Ctrl+T"), lambda w: w.new_chat()),
    Action("chat.search", "Search chats", ("Ctrl+K",), lambda w: w.search()),
    Action("chat.find", "Find in this chat", ("Ctrl+F",), lambda w: w.pages.start_finding(), _has_chat),
    Action(
        "chat.changes",
        "Review changes",
        ("Ctrl+Shift+D",),
        lambda w: w.reviews.open_for_chat("review"),
        _has_chat,
    ),
    Action("chat.undo", "Undo the last run’s changes…", (), lambda w: w.reviews.undo_last(), _has_chat),
    Action("chat.redo", "Redo undone changes…", (), lambda w: w.reviews.open_for_chat("redo"), _has_chat),
    Action("chat.rename", "Rename chat…", ("F2",), lambda w: w.chats.rename(w.tabs.current.chat), _has_chat),
    Action(
        "chat.md", "Export as Markdown…", (), lambda w: w.chats.export(w.tabs.current.chat, ".md"), _has_chat
    ),
    Action(
        "chat.json", "Export as JSON…", (), lambda w: w.chats.export(w.tabs.current.chat, ".json"), _has_chat
    ),
    Action("chat.delete", "Delete chat…", (), lambda w: w.chats.delete(w.tabs.current.chat), _can_delete),
    Action("chat.parent", "Go to the worker’s parent", (), lambda w: w.open_parent(), _is_workers),
    Action("chat.quick", "Quick ask", (), lambda w: w.errands.quick_ask()),
    Action("chat.copied", "Ask about the clipboard", (), lambda w: w.errands.quick_ask(about_clipboard=True)),
    Action("run.new", "New run…", ("Ctrl+Shift+N",), lambda w: w.new_run()),
    Action("run.workflow", "Start a workflow…", (), lambda w: w.new_run(workflow=True)),
    Action("run.review", "Review what needs you", ("Ctrl+J",), lambda w: w.review_next(), _has_prompt),
    Action("run.stop", "Stop run", ("Esc",), lambda w: w.turns.stop(), _is_live),
    Action("run.suspend", "Suspend run", ("Ctrl+Shift+S",), lambda w: w.turns.suspend(), _can_suspend),
    Action("run.resume", "Resume run", ("Ctrl+Shift+R",), lambda w: w.turns.resume(), _can_resume),
    Action("run.suspend_all", "Suspend all", (), lambda w: w.errands.suspend_all(), _any_live),
    Action("run.resume_all", "Resume all", (), lambda w: w.errands.send(ResumeAll()), _any_to_resume),
    Action("run.limits", "Tools and budget…", (), lambda w: w.edit_limits(), _has_limits),
    Action("run.timeline", "Show or hide timeline", ("Ctrl+I",), lambda w: w.timelines.toggle(), _has_chat),
    Action("composer.focus", "Write a message", ("Ctrl+L",), lambda w: w.frame.composer.setFocus()),
    Action("composer.attach", "Attach files…", ("Ctrl+Shift+O",), lambda w: w.intake.pick_files()),
    Action("composer.attach_folder", "Attach a folder…", (), lambda w: w.intake.pick_folder()),
    Action("composer.folder", "Choose a folder", ("Ctrl+O",), lambda w: w.choices.offer_folders(), _is_own),
    Action(
        "composer.model", "Choose a model", ("Ctrl+Shift+M",), lambda w: w.choices.offer_models(), _has_model
    ),
    Action(
        "composer.mode",
        "Choose permissions",
        ("Ctrl+Shift+A",),
        lambda w: w.choices.offer_modes(),
        _has_mode,
    ),
    Action("terminal.toggle", "Go to or hide terminal", ("Ctrl+`",), lambda w: w.terminals.toggle()),
    Action("terminal.new", "New terminal", (), lambda w: w.terminals.new_shell()),
    Action(
        "terminal.sandbox", "New terminal in the sandbox", (), lambda w: w.terminals.new_shell(sandboxed=True)
    ),
    Action("tab.next", "Next tab", ("Ctrl+Tab", "Ctrl+PgDown"), lambda w: w.tabs.step(1)),
    Action("tab.previous", "Previous tab", ("Ctrl+Shift+Tab", "Ctrl+PgUp"), lambda w: w.tabs.step(-1)),
    Action("tab.right", "Move tab right", ("Ctrl+Shift+PgDown",), lambda w: w.tabs.shift(1)),
    Action("tab.left", "Move tab left", ("Ctrl+Shift+PgUp",), lambda w: w.tabs.shift(-1)),
    Action("tab.close", "Close tab", ("Ctrl+W",), lambda w: w.tabs.close(w.tabs.current)),
    Action("tab.reopen", "Reopen closed tab", ("Ctrl+Shift+T",), lambda w: w.tabs.reopen(), _has_closed_tab),
    Action("view.chats", "Show or hide chats", ("Ctrl+B",), lambda w: w.frame.toggle(w.frame.chats)),
    Action("view.runs", "Show or hide runs", ("Ctrl+Shift+B",), lambda w: w.frame.toggle(w.frame.runs)),
    Action("view.filter", "Filter runs", ("Ctrl+Shift+F",), lambda w: w.filter_runs()),
    Action("view.transcript", "Go to the transcript", ("F6",), lambda w: w.pages.focus(), _has_chat),
    Action("view.menu", "Menu", ("F10",), lambda w: w.header.open_menu()),
    Action("app.palette", "Command palette", ("Ctrl+Shift+P", "Ctrl+P"), lambda w: w.open_palette()),
    Action(
        "app.host", "Connect to host…", (), lambda w: w.hosts.choose(), description="Another machine, by SSH"
    ),
    Action("app.home", "Go to this computer", (), lambda w: w.hosts.open(None), _is_on_a_host),
    Action("app.servers", "MCP servers", (), lambda w: w.open_settings("mcp")),
    Action("app.import", "Import MCP servers…", (), lambda w: w.import_servers()),
    Action(
        "app.sandbox", "Sandbox", (), lambda w: w.open_settings("sandbox"), description="Engine and grants"
    ),
    Action("app.plugins", "Plugins", (), lambda w: w.open_settings("plugins")),
    Action("app.schedules", "Schedules", (), lambda w: w.open_settings("schedules")),
    Action("app.skills", "Skills, roles and workflows", (), lambda w: w.open_settings("skills")),
    Action("app.usage", "Usage", (), lambda w: w.open_settings("usage"), description="Tokens and cost"),
    Action("app.doctor", "Doctor", (), lambda w: w.open_settings("doctor")),
    Action("app.reload", "Reload", (), lambda w: w.reload(), description="Read the set-up again"),
    Action("app.restart", "Restart container", (), lambda w: w.errands.restart_container()),
    Action("app.settings", "Settings", ("Ctrl+,",), lambda w: w.open_settings("general")),
    Action("app.close", "Close window", ("Ctrl+Shift+W",), lambda w: w.frame.close()),
    Action("app.quit", "Quit", ("Ctrl+Q",), lambda w: w.quit()),
)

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
"""In the order of the palette, with the titles of their submenus."""

_MENU: Final = (
    ("chat.new", "type", "run.new", "app.palette"),
    ("chat", "run", "composer", "terminal", "tab", "view", "plugin"),
    ("app", "app.settings"),
    ("app.close", "app.quit"),
)
"""Its sections, of actions and groups. An action that is not named here is in its group's submenu."""


def _added_by(plugin: PluginState) -> Iterator[Action]:
    for chat_type in plugin.chat_types:
        yield Action(
            f"type.{chat_type.name}",
            f"New chat: {one_line(chat_type.title, 60)}",
            (),
            methodcaller("new_chat", chat_type),
            description=f"{plugin.name} · {chat_type.description}".removesuffix(" · "),
        )
    for action in plugin.actions:
        yield Action(
            f"plugin.{action.name}",
            one_line(action.title, 60) + "…" * bool(action.fields),
            (),
            methodcaller("call_action", action),
            description=f"{plugin.name} · {action.description}".removesuffix(" · "),
            tray=action.tray,
        )


class Actions(QObject):
    changed = Signal()
    """Some have come or gone, or become possible or impossible."""

    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window = window
        self._declared = {each.name: each for each in ACTIONS}
        self._actions = {each.name: self._make(each) for each in ACTIONS}
        self._menus: dict[str, QMenu] = {}
        window.state.plugins_changed.connect(self._follow_plugins)

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def possible(self) -> list[Action]:
        """Those that are enabled, by group."""
        enabled = (each for each in self._declared.values() if self[each.name].isEnabled())
        return sorted(enabled, key=lambda each: list(_GROUPS).index(each.group))

    def keys(self, name: str) -> str:
        return self[name].shortcut().toString(QKeySequence.SequenceFormat.NativeText)

    def button(self, name: str, picture: str) -> QToolButton:
        action = self[name]
        widget = icon_button(icon(self._window.frame.theme, picture), action.text(), action.trigger)
        widget.setToolTip(tooltip(f"{action.text()} ({self.keys(name)})"))
        widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return widget

    def menu(self) -> QMenu:
        menu = QMenu(self._window.frame)
        for section in _MENU:
            menu.addSeparator()
            menu.addActions(
                [self.submenu(name).menuAction() if name in _GROUPS else self[name] for name in section]
            )
        return menu

    def submenu(self, group: str) -> QMenu:
        """It follows the plugins, and is left out of the menu while it is empty."""
        if group not in self._menus:
            self._menus[group] = QMenu(_GROUPS[group], self._window.frame)
            self._fill(group)
        return self._menus[group]

    def refresh(self) -> None:
        wanted = ((self._actions[name], each.enabled(self._window)) for name, each in self._declared.items())
        changes = [(action, enabled) for action, enabled in wanted if action.isEnabled() != enabled]
        for action, enabled in changes:
            action.setEnabled(enabled)
        if changes:
            self.changed.emit()

    def _make(self, declared: Action) -> QAction:
        action, frame = QAction(literal(declared.title), self), self._window.frame
        action.setShortcuts([QKeySequence(keys) for keys in declared.keys])
        action.triggered.connect(partial(self._do, declared.name))
        frame.addAction(action)
        if "Esc" in declared.keys:
            # A shortcut would take Esc from whatever has the focus, which may want it to cancel.
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            frame.escaped.connect(action.trigger)
        return action

    def _follow_plugins(self) -> None:
        added = [each for plugin in self._window.state.plugins for each in _added_by(plugin)]
        self._declared = {each.name: each for each in (*ACTIONS, *added)}
        for name in self._actions.keys() - self._declared.keys():
            gone = self._actions.pop(name)
            gone.setVisible(False)
            gone.deleteLater()
        for each in added:
            if each.name not in self._actions:
                self._actions[each.name] = self._make(each)
            self[each.name].setText(literal(each.title))
        for group in self._menus:
            self._fill(group)
        self.changed.emit()

    def _members(self, group: str) -> list[QAction]:
        names = (name for name, each in self._declared.items() if each.group == group)
        return [self[name] for name in names if not any(name in section for section in _MENU)]

    def _fill(self, group: str) -> None:
        menu, members = self._menus[group], self._members(group)
        if members != menu.actions():
            menu.addActions(members)  # One that is there already moves to the end.
        menu.menuAction().setVisible(bool(members))

    def _do(self, name: str, _checked: bool = False) -> None:
        self._declared[name].do(self._window)

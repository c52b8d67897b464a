"""The window without its features: what they all share, and the places where they add their parts."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, TypeAlias

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication, QWidget

from longwatch.core.plugins import ChatType
from longwatch.core.wording import one_line
from longwatch.ui.kit.icons import application_icon
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.actions import Actions, WindowAction
from longwatch.ui.shell.frame import Frame
from longwatch.ui.shell.header import HeaderBar
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.problem_banner import ProblemBanner
from longwatch.ui.shell.state import State
from longwatch.ui.shell.status_bar import StatusBar
from longwatch.ui.shell.tab_options import TabOptions
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.toasts import Toasts

if TYPE_CHECKING:
    from longwatch.ui.kit.pages import TitledPage

Region: TypeAlias = Literal["left", "right", "header", "banner", "centre", "status"]
Page: TypeAlias = "TitledPage"
"""Lets a feature name the type of its Settings page without loading the widgets."""


class PageContext(NamedTuple):
    """What a Settings page is made from."""

    theme: Theme
    state: State
    folder: str
    """The current chat's."""
    write_in_composer: Callable[[str], None]
    """Close Settings, and add this text to the message being written."""


class SettingsPage(NamedTuple):
    """One entry in the list at the side of Settings."""

    name: str
    order: int
    """Its place in the list, lowest first. They go in tens, which leaves room between."""
    title: str
    icon: str
    make: Callable[[PageContext], Page]
    """Called when the page is first shown, so it imports the page's module itself."""

    @classmethod
    def declare(
        cls, name: str, order: int, title: str, icon: str
    ) -> Callable[[Callable[[PageContext], Page]], Self]:
        """Return a decorator that turns the function that makes a page into its entry."""
        return partial(cls, name, order, title, icon)


class Shell(QObject):
    """What a feature's `register` is given. A widget takes the parts that it uses, never the shell."""

    header: HeaderBar

    def __init__(self, frame: Frame, state: State) -> None:
        super().__init__(frame)
        state.setParent(self)
        self.frame, self.state, self.theme = frame, state, frame.theme
        self.show_error = frame.composer.show_error
        self.tasks = Tasks(self, self.show_error)
        self.options = TabOptions(frame.memory, state)
        self.tabs = Tabs(frame.memory, state)
        self.navigator = Navigator()
        self.actions = Actions(frame)
        self.toasts = Toasts(frame, state, self.tabs, self.navigator)
        self.settings_pages: list[SettingsPage] = []
        self._widgets: defaultdict[Region, list[QWidget]] = defaultdict(list)
        self.navigator.new_chat.add_handler(self._new_chat)
        self.navigator.open_chat.add_handler(self._open_chat)
        self.navigator.open_run.add_handler(lambda run: self._open_chat(run.chat))
        self._add_own_actions()
        self.add_widget("banner", banner := ProblemBanner(frame.theme, state, self.show_error))
        frame.activated.connect(banner.recheck_config)

    def add_widget(self, region: Region, widget: QWidget) -> None:
        """Give a widget the next place in a region. It joins the frame in `assemble`."""
        self._widgets[region].append(widget)

    def add_settings_page(self, page: SettingsPage) -> None:
        self.settings_pages = sorted([*self.settings_pages, page], key=lambda each: each.order)

    def add_settings_action(
        self, name: str, order: int, title: str, page: str, description: str = ""
    ) -> None:
        """Add an action that opens Settings at `page`."""
        do = partial(self.navigator.open_settings, page)
        self.actions.add(WindowAction(name, order, title, do, description=description))

    def on_folder_or_model_change(self, refresh: Callable[[], object]) -> None:
        """Call `refresh` whenever the current tab's folder or model may have changed."""
        for changed in (self.tabs.changed, self.options.changed, self.state.chats_changed):
            changed.connect(refresh)

    def assemble(self) -> None:
        """Put the widgets in the frame and show the current tab, once every feature has registered."""
        frame, state, widgets = self.frame, self.state, self._widgets
        self.header = HeaderBar(frame, state, self.tabs, self.actions, widgets["header"])
        self.header.strip.picked.connect(frame.composer.editor.setFocus)
        status = StatusBar(frame.theme, state, self.actions["app.host"].trigger, widgets["status"])
        # Tab goes round the parts in the order in which they join the frame.
        for add, parts in (
            (frame.runs.append_widget, widgets["right"]),
            (frame.status.append_widget, [status]),
            (frame.chats.append_widget, widgets["left"]),
            (frame.header.append_widget, [self.header]),
            (frame.banner.append_widget, widgets["banner"]),
            (frame.pages.addWidget, widgets["centre"]),
        ):
            for part in parts:
                add(part)
        QApplication.setWindowIcon(application_icon())
        for changed in (self.tabs.changed, state.runs_changed, state.prompts_changed):
            changed.connect(self.actions.refresh_enabled)
        self.tabs.changed.connect(self._update_window_title)
        self.tabs.changed.emit()

    def _add_own_actions(self) -> None:
        frame, tabs, step, action = self.frame, self.tabs, self.tabs.select_by_offset, WindowAction
        self.actions.add(
            action("chat.new", 10, "New chat", lambda: self._new_chat(None), ("Ctrl+N", "Ctrl+T")),
            action("tab.next", 10, "Next tab", lambda: step(1), ("Ctrl+Tab", "Ctrl+PgDown")),
            action("tab.previous", 20, "Previous tab", lambda: step(-1), ("Ctrl+Shift+Tab", "Ctrl+PgUp")),
            action("tab.right", 30, "Move tab right", lambda: tabs.move_current(1), ("Ctrl+Shift+PgDown",)),
            action("tab.left", 40, "Move tab left", lambda: tabs.move_current(-1), ("Ctrl+Shift+PgUp",)),
            action("tab.close", 50, "Close tab", lambda: tabs.close(tabs.current), ("Ctrl+W",)),
            action("tab.reopen", 60, "Reopen closed tab", tabs.reopen, ("Ctrl+Shift+T",), tabs.can_reopen),
            action("view.chats", 10, "Show or hide chats", lambda: frame.toggle(frame.chats), ("Ctrl+B",)),
            action("view.runs", 20, "Show or hide runs", lambda: frame.toggle(frame.runs), ("Ctrl+Shift+B",)),
            action("view.menu", 50, "Menu", lambda: self.header.open_menu(), ("F10",)),
            action("app.close", 150, "Close window", frame.close, ("Ctrl+Shift+W",)),
        )

    def _new_chat(self, chat_type: ChatType | None) -> None:
        self.tabs.new(chat_type)
        self.frame.composer.setFocus()

    def _open_chat(self, chat: str) -> None:
        self.tabs.open(chat)
        self.frame.composer.setFocus()

    def _update_window_title(self) -> None:
        tab = self.tabs.current
        title = one_line(tab.title, 80).replace("[*]", "[*][*]")  # Qt's own placeholder, escaped.
        self.frame.setWindowTitle(f"{title} - {self.state.title}" if tab.chat else self.state.title)

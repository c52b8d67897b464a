"""The strip above the chat: its tabs, the menu, and the buttons that fold the side panels."""

from collections.abc import Sequence
from functools import partial
from typing import Final

from PySide6.QtCore import QPoint, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QIcon, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QStyle, QTabBar, QWidget

from longwatch.core.wording import one_line
from longwatch.ui.kit.controls import icon_button, literal, restyle, tooltip
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import beside
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.actions import Actions
from longwatch.ui.shell.frame import HEADER_HEIGHT, Frame
from longwatch.ui.shell.run_marks import Mark, chat_marks
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.window_memory import Tab

_NARROWEST_TAB: Final = 34 * GRID
_WIDEST_TAB: Final = 64 * GRID


class HeaderBar(QWidget):
    def __init__(
        self, frame: Frame, state: State, tabs: Tabs, actions: Actions, buttons: Sequence[QWidget]
    ) -> None:
        super().__init__()
        self._frame, self._state, self._menu = frame, state, actions.make_main_menu()
        self.strip = TabStrip(frame.theme, state, tabs)
        self._runs = actions.button("view.runs", "panel-right")
        self._more = icon_button(icon(frame.theme, "menu"), "Menu", self.open_menu)
        self._more.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        left = (actions.button("view.chats", "panel-left"), self.strip, actions.button("chat.new", "plus"))
        right = (*buttons, self._more, self._runs)
        self.setLayout(beside(*left, None, *right, gap=GRID, margins=(2 * GRID, 0, 2 * GRID, 0)))
        state.prompts_changed.connect(self._show_prompt_count_if_runs_hidden)
        frame.arranged.connect(self._show_prompt_count_if_runs_hidden)

    def open_menu(self) -> None:
        corner = QPoint(self._more.width() - self._menu.sizeHint().width(), self._more.height() + GRID)
        self._menu.popup(self._more.mapToGlobal(corner))

    def _show_prompt_count_if_runs_hidden(self) -> None:
        waiting = len(self._state.prompts) if self._frame.runs.isHidden() else 0
        style = Qt.ToolButtonStyle
        self._runs.setText(f" Needs you · {waiting}" if waiting else "")
        self._runs.setToolButtonStyle(style.ToolButtonTextBesideIcon if waiting else style.ToolButtonIconOnly)
        restyle(self._runs, "attention" if waiting else "plain")


class TabStrip(QTabBar):
    picked = Signal()

    def __init__(self, theme: Theme, state: State, tabs: Tabs) -> None:
        super().__init__()
        self.setObjectName("tabs")
        self.setAccessibleName("Open chats")
        self._theme, self._state, self._tabs = theme, state, tabs
        self._shown: list[Tab] = []
        self._looks: dict[Tab, tuple[str, Mark | None]] = {}
        self.setMovable(True)
        self.setExpanding(False)
        self.setDrawBase(False)
        self.setUsesScrollButtons(True)
        self.setElideMode(Qt.TextElideMode.ElideRight)
        self.setIconSize(QSize(14, 14))
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.currentChanged.connect(lambda index: tabs.select(self._shown[index]))
        self.tabMoved.connect(self._on_tab_moved)
        for signal in (tabs.changed, state.runs_changed, state.prompts_changed):
            signal.connect(self._refresh)
        self._refresh()

    def sizeHint(self) -> QSize:
        """The tabs' natural widths. Qt adds up their current ones, so a narrow strip would never grow."""
        return QSize(sum(map(self._natural_width, range(self.count()))), HEADER_HEIGHT - 1)

    def tabSizeHint(self, index: int) -> QSize:
        return QSize(self._scrolling_width() or self._natural_width(index), HEADER_HEIGHT - 1)

    def minimumTabSizeHint(self, index: int) -> QSize:
        return QSize(self._scrolling_width() or _NARROWEST_TAB, HEADER_HEIGHT - 1)

    def minimumSizeHint(self) -> QSize:
        return super().minimumSizeHint().boundedTo(self.sizeHint())

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Scroll to a whole tab again: Qt keeps the old offset in pixels, which would cut one off."""
        super().resizeEvent(event)
        if self._scrolling_width():
            with QSignalBlocker(self):
                current = self.currentIndex()
                for index in (0, self.count() - 1, current):
                    self.setCurrentIndex(index)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        index = self.tabAt(event.position().toPoint())
        if event.button() == Qt.MouseButton.MiddleButton and index >= 0:
            self._tabs.close(self._shown[index])
        super().mouseReleaseEvent(event)
        self.picked.emit()

    def _natural_width(self, index: int) -> int:
        return min(max(super().tabSizeHint(index).width(), _NARROWEST_TAB), _WIDEST_TAB)

    def _scrolling_width(self) -> int:
        """The width of each tab while they must scroll, so that none is cut off. Otherwise 0."""
        if self.count() * _NARROWEST_TAB <= self.width():
            return 0
        arrow = self.style().pixelMetric(QStyle.PixelMetric.PM_TabBarScrollButtonWidth, None, self)
        room = max(self.width() - 2 * arrow, _NARROWEST_TAB)
        return room // (room // _NARROWEST_TAB)

    def _on_tab_moved(self, origin: int, to: int) -> None:
        self._shown.insert(to, self._shown.pop(origin))
        self._tabs.move(origin, to)

    def _refresh(self) -> None:
        marks = chat_marks(self._state)
        before, self._looks = self._looks, {tab: (tab.title, marks.get(tab.chat)) for tab in self._tabs.all}
        with QSignalBlocker(self):
            if self._shown != self._tabs.all:
                self._sync_tabs()
            for index, tab in enumerate(self._shown):
                if self._looks[tab] != before.get(tab):  # Qt measures all the tabs again for each change.
                    self._label_tab(index, *self._looks[tab])
            self.setCurrentIndex(self._shown.index(self._tabs.current))

    def _label_tab(self, index: int, title: str, mark: Mark | None) -> None:
        description = f"{title} · {mark.meaning}" if mark else title
        self.setTabText(index, literal(one_line(title, 80)))
        self.setTabIcon(index, icon(self._theme, mark.icon, mark.token) if mark else QIcon())
        self.setTabToolTip(index, tooltip(description))
        self.setAccessibleTabName(index, description)

    def _sync_tabs(self) -> None:
        for index in reversed(range(self.count())):
            if self._shown[index] not in self._tabs.all:
                self.removeTab(index)
                del self._shown[index]
        for index, tab in enumerate(self._tabs.all):
            if tab in self._shown:
                origin = self._shown.index(tab)
                self.moveTab(origin, index)
                del self._shown[origin]
            else:
                close = icon_button(icon(self._theme, "x"), "Close tab", partial(self._tabs.close, tab))
                close.setObjectName("close")
                close.setIconSize(QSize(12, 12))
                close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
                self.insertTab(index, "")
                self.setTabButton(index, QTabBar.ButtonPosition.RightSide, close)
            self._shown.insert(index, tab)

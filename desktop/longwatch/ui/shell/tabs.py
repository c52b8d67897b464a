"""Which tabs are open, in what order, and which is in front. No widget is here."""

from typing import Final

from PySide6.QtCore import QObject, Signal

from longwatch.core.plugins import ChatType
from longwatch.ui.shell.state import State
from longwatch.ui.shell.window_memory import Tab, WindowMemory

_CLOSED_KEPT: Final = 30


class Tabs(QObject):
    changed = Signal()

    def __init__(self, memory: WindowMemory, state: State) -> None:
        super().__init__(state)
        self._memory, self._state = memory, state
        self.changed.connect(memory.save_soon)
        state.chats_changed.connect(self._sync_with_chats)

    @property
    def all(self) -> list[Tab]:
        return self._memory.tabs

    @property
    def current(self) -> Tab:
        return self._memory.current

    def has_chat(self) -> bool:
        """Whether the current tab has a chat, which it gets with its first message."""
        return bool(self.current.chat)

    def can_reopen(self) -> bool:
        return bool(self._memory.closed_tabs)

    def select(self, tab: Tab) -> None:
        self._memory.current = tab
        self.changed.emit()

    def select_by_offset(self, by: int) -> None:
        """Select the tab `by` places to the right, wrapping around."""
        self.select(self.all[(self.all.index(self.current) + by) % len(self.all)])

    def move(self, origin: int, to: int) -> None:
        self.all.insert(to % len(self.all), self.all.pop(origin))
        self.changed.emit()

    def move_current(self, by: int) -> None:
        """Move the current tab `by` places to the right, wrapping around."""
        index = self.all.index(self.current)
        self.move(index, (index + by) % len(self.all))

    def new(self, chat_type: ChatType | None = None) -> None:
        self.all.append(tab := self._memory.new_tab())
        if chat_type:
            tab.type, tab.title = chat_type.name, chat_type.title
        self.select(tab)

    def open(self, chat: str) -> None:
        """Bring the chat to the front, with the draft and the position that it was closed with."""
        known = next((tab for tab in (*self.all, *self._memory.closed_tabs) if tab.chat == chat), None)
        if chat in self._state.chats:
            self._open_and_select(known or Tab(chat=chat, title=self._state.chats[chat].title))

    def reopen(self) -> None:
        self._open_and_select(self._memory.closed_tabs[-1])

    def close(self, tab: Tab) -> None:
        """Close a tab and keep it for reopening. Its chat's run, if it has one, goes on."""
        closed = self._memory.closed_tabs
        if not tab.is_blank:
            closed.append(tab)
        for old in [each for each in closed if not (each.draft or each.files)][:-_CLOSED_KEPT]:
            closed.remove(old)
        self._remove(tab)
        self.changed.emit()

    def assign_chat(self, tab: Tab, chat: str) -> None:
        """Give a new tab the chat that its first message made, and close any other tab of that chat."""
        for twin in [each for each in self.all if each.chat == chat]:
            self._remove(twin)
        tab.chat = chat
        self._sync_with_chats()
        self.changed.emit()

    def _open_and_select(self, tab: Tab) -> None:
        """Select `tab`, first opening it if need be, which closes the current tab if that is blank."""
        if tab in self._memory.closed_tabs:
            self._memory.closed_tabs.remove(tab)
        if tab not in self.all:
            self.all.append(tab)
            if self.current.is_blank:
                self.all.remove(self.current)
        self.select(tab)

    def _remove(self, tab: Tab) -> None:
        """Take a tab out, selecting its neighbour if it was current. The last is replaced by a blank one."""
        index = self.all.index(tab)
        del self.all[index]
        if not self.all:
            self.all.append(self._memory.new_tab())
        if tab is self.current:
            self._memory.current = self.all[min(index, len(self.all) - 1)]

    def _sync_with_chats(self) -> None:
        """Update titles. A deleted chat's tab closes, or if it holds a draft, becomes a new tab."""
        before = [(tab.chat, tab.title) for tab in self.all]
        for tab in [each for each in (*self.all, *self._memory.closed_tabs) if each.chat]:
            if chat := self._state.chats.get(tab.chat):
                tab.title = chat.title
                continue
            tab.chat, tab.title, tab.position = "", Tab.title, []
            if tab.is_blank and tab in self.all:
                self._remove(tab)
            elif tab.is_blank:
                self._memory.closed_tabs.remove(tab)
        if before != [(tab.chat, tab.title) for tab in self.all]:
            self.changed.emit()

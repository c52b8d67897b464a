"""The left panel: the list of chats with its search, keys and menu, and the buttons for Settings."""

import asyncio
import heapq
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Final, Literal

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QLineEdit, QListView, QMenu, QPushButton, QToolButton, QWidget

from longwatch.core.changes import Scope
from longwatch.core.chat_export import chat_as_markdown
from longwatch.core.errors import UserError
from longwatch.core.search import Found
from longwatch.core.wording import one_line
from longwatch.rpc.methods.changes import ListChanges
from longwatch.rpc.methods.chats import DeleteChat, SearchChats, UpdateChat
from longwatch.rpc.reconnecting_link import read_whole_chat
from longwatch.ui.changes.labels import data_loss_warning
from longwatch.ui.chats.list_rows import (
    MORE_WIDTH,
    ChatListRow,
    ChatRows,
    RowPainter,
    group_by_date,
    search_rows,
)
from longwatch.ui.kit.controls import column, icon_button, isolated, label, tab_button
from longwatch.ui.kit.dialogs import ask_text, confirm
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import Stretch, beside
from longwatch.ui.kit.save_file import choose_save_path, safe_file_name, save_file
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.actions import Actions
from longwatch.ui.shell.navigator import Navigator
from longwatch.ui.shell.run_marks import chat_marks
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tabs import Tabs

_TYPING_PAUSE_SECONDS: Final = 0.12
_REGROUP_MS: Final = 200
_CHATS_AT_A_TIME: Final = 200
_RESULTS_AT_A_TIME: Final = 20
_MOST_RESULTS: Final = 5000
_FILE_NAME_CHARACTERS: Final = 50


class ChatListView(QListView):
    def __init__(self, theme: Theme, rows: ChatRows, owner: "ChatList") -> None:
        super().__init__()
        self._rows, self._owner = rows, owner
        self.setObjectName("chats")
        self.setAccessibleName("Chats")
        self.setModel(rows)
        self.setItemDelegate(RowPainter(theme, rows))
        self.setUniformItemSizes(True)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)

    def event(self, event: QEvent) -> bool:
        # Here F2 renames the chat under the cursor, which need not be the one in front.
        overriding = event.type() == QEvent.Type.ShortcutOverride
        if overriding and isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_F2:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        chat = self._rows.chat_at(self.currentIndex())
        row = self._rows.at(self.currentIndex())
        match event.key():
            case Qt.Key.Key_Return | Qt.Key.Key_Enter | Qt.Key.Key_Space if row and chat:
                self._owner.open(row)
            case Qt.Key.Key_F2:
                self._owner.rename(chat)
            case Qt.Key.Key_Delete:
                self._owner.delete(chat)
            case _:
                super().keyPressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        point = event.position().toPoint()
        row = self._rows.at(self.indexAt(point))
        if not (row and row.chat) or event.button() != Qt.MouseButton.LeftButton:
            return
        if point.x() > self.viewport().width() - MORE_WIDTH and not row.snippet:
            self._show_chat_menu(row.chat, event.globalPosition().toPoint())
        else:
            self._owner.open(row)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        if chat := self._rows.chat_at(self.indexAt(event.pos()) if by_mouse else self.currentIndex()):
            self._show_chat_menu(chat, event.globalPos())

    def _show_chat_menu(self, chat: str, where: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Rename…", lambda: self._owner.rename(chat))
        menu.addAction("Export as Markdown…", lambda: self._owner.export(chat, ".md"))
        menu.addAction("Export as JSON…", lambda: self._owner.export(chat, ".json"))
        menu.addAction("Delete…", lambda: self._owner.delete(chat))
        menu.popup(where)


class KeysHint(QObject):
    """A shortcut shown at the end of a button, and hidden when there is room only for the button's text."""

    def __init__(self, button: QPushButton, keys: str) -> None:
        super().__init__(button)
        self._button, self._keys = button, label(keys, "muted")
        button.setLayout(beside(None, self._keys, gap=0, margins=(0, 0, 3 * GRID, 0)))
        button.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Show or hide the shortcut when the button is resized."""
        if event.type() == QEvent.Type.Resize:
            wanted = self._button.sizeHint() + self._keys.sizeHint()
            self._keys.setVisible(self._button.width() >= wanted.width() + GRID)
        return False


class ChatList(QWidget):
    exported = Signal(str)
    """Carries the message that says where the file was saved."""
    escape_pressed = Signal()

    def __init__(
        self,
        theme: Theme,
        state: State,
        tabs: Tabs,
        actions: Actions,
        navigator: Navigator,
        show_error: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._theme, self._state, self._tabs, self._navigator = theme, state, tabs, navigator
        self._tasks = Tasks(self, show_error)
        self._searching: asyncio.Task[object] | None = None
        self._found: tuple[Found, ...] | None = None
        self._result_limit = _RESULTS_AT_A_TIME
        self._chat_count = -1
        self._chat_limit = _CHATS_AT_A_TIME
        self.rows = ChatRows(self)
        self.view = ChatListView(theme, self.rows, self)
        self.search = QLineEdit(placeholderText="Search chats")
        self.search.setAccessibleName("Search chats")
        self.search.addAction(icon(theme, "search"), QLineEdit.ActionPosition.LeadingPosition)
        self._empty = label(look="muted", wrap=True)
        self._empty.setContentsMargins(2 * GRID, 3 * GRID, 2 * GRID, 0)
        self._refresh_timer = QTimer(self, singleShot=True)
        self._lay_out(actions)

        self.search.textChanged.connect(lambda: self._start_search(_RESULTS_AT_A_TIME))
        self.search.returnPressed.connect(lambda: self._tasks.start(self._open_first_result()))
        self.view.verticalScrollBar().valueChanged.connect(self._load_more_at_end)
        self._refresh_timer.timeout.connect(self.refresh)
        state.chats_changed.connect(self._refresh_now_or_soon)
        for signal in (state.runs_changed, state.prompts_changed, tabs.changed):
            signal.connect(self._update_marks_and_current_chat)

    def rename(self, chat: str) -> None:
        """Ask the user for a new title, and save it."""
        self._tasks.start(self._ask_and_rename(chat))

    def delete(self, chat: str) -> None:
        """Ask for confirmation, with a warning of what would be lost, then delete the chat."""
        self._tasks.start(self._confirm_and_delete(chat))

    def export(self, chat: str, ending: Literal[".md", ".json"]) -> None:
        """Ask where to save a chat, and write it there as Markdown or JSON."""

        async def write(path: Path) -> None:
            whole = await read_whole_chat(self._state.link, chat)
            if ending == ".md":
                text = await asyncio.to_thread(chat_as_markdown, whole.chat, whole.entries)
            else:
                text = whole.model_dump_json(indent=2)
            await save_file(path, f"{text}\n".encode())
            self.exported.emit(f"Saved as {path.name} in {path.parent}")

        if known := self._state.chats.get(chat):
            title = one_line(known.title.replace("/", " "), _FILE_NAME_CHARACTERS).rstrip(".?!…")
            name = safe_file_name(title + ending, "")
            choose_save_path(self.window(), name, lambda path: self._tasks.start(write(path)))

    def open(self, row: ChatListRow) -> None:
        """Open the row's chat, and show the search match if the row is one."""
        self._navigator.open_chat(row.chat)
        if row.snippet:
            self._navigator.show_match(row.snippet.number, row.snippet.match)

    def refresh(self) -> None:
        if self._found is None:
            own = (chat for chat in self._state.chats.values() if not chat.worker)
            newest = heapq.nlargest(self._chat_limit, own, key=lambda chat: chat.updated_at)
            rows = group_by_date(newest, datetime.now().astimezone().date())
        else:
            rows = search_rows(self._found, self._state.chats)
        if rows != self.rows.rows:
            focused = self.rows.at(self.view.currentIndex())
            self.view.setUniformItemSizes(self._found is None)
            self.rows.replace(rows)
            self.view.setAutoScroll(False)
            self.view.setCurrentIndex(self.rows.find(focused))
            self.view.setAutoScroll(True)
        self._chat_count = len(self._state.chats)
        searching = self._found is not None
        self._empty.setText("No chat holds that." if searching else "Your chats will be listed here.")
        self._empty.setVisible(not rows)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Clear the search and leave on Escape. Down moves from the search field to the list."""
        if event.key() == Qt.Key.Key_Escape:
            self.search.clear()
            self.escape_pressed.emit()
        elif event.key() == Qt.Key.Key_Down and self.search.hasFocus() and self.rows.rows:
            self.view.setCurrentIndex(self.rows.index(1))
            self.view.setFocus()
        else:
            super().keyPressEvent(event)

    def _refresh_now_or_soon(self) -> None:
        """Refresh at once if a chat came or went, else after a delay: each step of a run changes its chat."""
        if len(self._state.chats) != self._chat_count:
            self.refresh()
        elif not self._refresh_timer.isActive():
            self._refresh_timer.start(_REGROUP_MS)

    def _load_more_at_end(self, position: int) -> None:
        """List more once scrolled to the end. Qt lays out every listed row whenever a chat moves up."""
        if not 0 < position == self.view.verticalScrollBar().maximum():
            return
        if self._found is None and self._chat_limit < len(self.rows.rows):
            self._chat_limit *= 2
            self._refresh_timer.start(0)
        elif self._found and len(self._found) == self._result_limit:
            self._start_search(min(2 * self._result_limit, _MOST_RESULTS))

    def _update_marks_and_current_chat(self) -> None:
        looks = chat_marks(self._state), self._tabs.current.chat
        if looks != (self.rows.marks, self.rows.in_front):
            self.rows.marks, self.rows.in_front = looks
            self.view.viewport().update()

    async def _open_first_result(self) -> None:
        if self._searching:  # Enter may come before the answer to what was typed.
            await asyncio.wait([self._searching])
        if rows := self.rows.rows[1:3]:
            self.open(rows[-1] if rows[-1].snippet else rows[0])

    def _start_search(self, most: int) -> None:
        if self._searching:
            self._searching.cancel()
        self._result_limit = most
        self._searching = self._tasks.start(self._run_search(self.search.text().strip()))

    async def _run_search(self, query: str) -> None:
        if query:
            await asyncio.sleep(_TYPING_PAUSE_SECONDS)
            self._found = await self._state.link.call(SearchChats(query=query, limit=self._result_limit))
        else:
            self._found = None
        if self._result_limit == _RESULTS_AT_A_TIME:
            self.view.scrollToTop()
        self.refresh()

    async def _ask_and_rename(self, chat: str) -> None:
        if known := self._state.chats.get(chat):
            title = await ask_text(self.window(), "Rename chat", known.title, self._state.form_drafts, chat)
            if title and title != known.title:
                await self._state.link.call(UpdateChat(chat=chat, title=title))

    async def _confirm_and_delete(self, chat: str) -> None:
        if known := self._state.chats.get(chat):
            stops = " Its run will be stopped." if self._state.turn_of(chat) else ""
            files = "Its scratch folder goes to the trash." if known.scratch else "Files in its folder stay."
            text = f"The chat “{isolated(known.title)}” will be gone for good.{stops} {files}"
            text += " What its commands left in the sandbox's home or /tmp is removed."
            try:
                at_risk = data_loss_warning(await self._state.link.call(ListChanges(scope=Scope(chat=chat))))
            except UserError as error:
                at_risk = f"It may hold the only copy of a file that it deleted or changed. {error}"
            text = f"{text}\n\n{at_risk}".strip()
            if await confirm(self.window(), "Delete this chat?", text, "Delete", danger=True):
                await self._state.link.call(DeleteChat(chat=chat))

    def _lay_out(self, actions: Actions) -> None:
        new = self._action_button(actions, "chat.new", "plus")
        new.setObjectName("new")
        KeysHint(new, actions.keys("chat.new"))
        parts = column(self, margins=(3 * GRID,) * 4)
        parts.addLayout(beside(Stretch(new), self._chat_type_button(actions), gap=GRID))
        parts.addSpacing(2 * GRID)
        parts.addWidget(self.search)
        parts.addSpacing(GRID)
        parts.addWidget(self._empty)
        parts.addWidget(self.view, 1)
        parts.addSpacing(2 * GRID)
        parts.addWidget(self._action_button(actions, "app.servers", "plug"))
        parts.addWidget(self._action_button(actions, "app.schedules", "calendar-clock"))
        parts.addWidget(self._action_button(actions, "app.settings", "settings"))

    def _chat_type_button(self, actions: Actions) -> QToolButton:
        """The button that lists the plugins' types of chat, visible only while there are some."""
        types = actions.submenu("type")
        opener = icon_button(
            icon(self._theme, "chevron-down"),
            types.title(),
            lambda: types.popup(opener.mapToGlobal(opener.rect().bottomLeft())),
        )
        opener.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        opener.hide()
        actions.changed.connect(lambda: opener.setVisible(not types.isEmpty()))
        return opener

    def _action_button(self, actions: Actions, name: str, picture: str) -> QPushButton:
        # A style sheet cannot set the gap between a button's icon and its text.
        entry = tab_button(f" {actions[name].text()}", actions[name].trigger)
        entry.setObjectName("entry")
        entry.setAccessibleName(actions[name].text())
        entry.setIcon(icon(self._theme, picture))
        return entry

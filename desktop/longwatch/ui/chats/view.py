"""The chat list's keys, clicks and menu."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QListView, QMenu

from longwatch.ui.chats.rows import MORE_WIDTH, ChatRows, RowPainter
from longwatch.ui.kit.theme import Theme

if TYPE_CHECKING:
    from longwatch.ui.chats.panel import ChatList


class ChatView(QListView):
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
            self._offer(row.chat, event.globalPosition().toPoint())
        else:
            self._owner.open(row)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        if chat := self._rows.chat_at(self.indexAt(event.pos()) if by_mouse else self.currentIndex()):
            self._offer(chat, event.globalPos())

    def _offer(self, chat: str, where: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Rename…", lambda: self._owner.rename(chat))
        menu.addAction("Export as Markdown…", lambda: self._owner.export(chat, ".md"))
        menu.addAction("Export as JSON…", lambda: self._owner.export(chat, ".json"))
        menu.addAction("Delete…", lambda: self._owner.delete(chat))
        menu.popup(where)

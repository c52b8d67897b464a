"""The rows of the chat list: a model and a painter, so that thousands of chats cost no widgets."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import Final, NamedTuple

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from longwatch.core.chats import Chat
from longwatch.core.search import Found, Snippet
from longwatch.ui.kit.controls import tooltip
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.painted_list import MARK_SIZE, Index, paint_text
from longwatch.ui.kit.theme import GRID, Theme, bold_font
from longwatch.ui.shell.run_marks import Mark

MORE_WIDTH: Final = 7 * GRID
"""The end of a row, where a click opens its menu."""

_AGES: Final = ((0, "Today"), (1, "Yesterday"), (7, "Last 7 days"), (30, "Last 30 days"))
_CUT_WORD: Final = re.compile(r"^…\S* ")


class ChatListRow(NamedTuple):
    title: str
    chat: str = ""
    """Empty for a group's heading."""
    snippet: Snippet | None = None
    """For a message that a search found, under its chat."""


def group_by_date(chats: Iterable[Chat], today: date) -> list[ChatListRow]:
    rows: list[ChatListRow] = []
    heading, day = "", None
    for chat in sorted(chats, key=lambda each: -each.updated_at):
        used = datetime.fromtimestamp(chat.updated_at).date()  # noqa: DTZ006 (the user's own days)
        if used != day:
            day = used
            name = next((name for days, name in _AGES if (today - day).days <= days), f"{day:%B %Y}")
            if name != heading:
                heading = name
                rows.append(ChatListRow(heading))
        rows.append(ChatListRow(chat.title, chat.id))
    return rows


def search_rows(found: Sequence[Found], chats: Mapping[str, Chat]) -> list[ChatListRow]:
    rows: list[ChatListRow] = []
    for each in found:
        if chat := chats.get(each.id):
            rows.append(ChatListRow(chat.title, chat.id))
            rows += (ChatListRow(part.text, chat.id, part) for part in each.snippets)
    return [ChatListRow("Results"), *rows] if rows else []


class ChatRows(QAbstractListModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: list[ChatListRow] = []
        self.marks: Mapping[str, Mark] = {}
        self.in_front = ""

    def replace(self, rows: list[ChatListRow]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def find(self, like: ChatListRow | None) -> QModelIndex:
        """The index of the row for the same chat or message, whatever its title is now."""
        same = (n for n, row in enumerate(self.rows) if like and like.chat and row[1:] == like[1:])
        return self.index(next(same, -1))

    def at(self, index: Index) -> ChatListRow | None:
        return self.rows[index.row()] if index.isValid() else None

    def chat_at(self, index: Index) -> str:
        return self.rows[index.row()].chat if index.isValid() else ""

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def flags(self, index: Index) -> Qt.ItemFlag:
        return Qt.ItemFlag.ItemIsEnabled if self.chat_at(index) else Qt.ItemFlag.NoItemFlags

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        row = self.rows[index.row()]
        mark = None if row.snippet else self.marks.get(row.chat)
        description = f"{row.title} · {mark.meaning}" if mark else row.title
        match role:
            case Qt.ItemDataRole.DisplayRole:
                return row.title
            case Qt.ItemDataRole.AccessibleTextRole:
                return description
            case Qt.ItemDataRole.ToolTipRole if row.chat:
                return tooltip(description)
        return None


class RowPainter(QStyledItemDelegate):
    def __init__(self, theme: Theme, rows: ChatRows) -> None:
        super().__init__(rows)
        self._theme, self._rows = theme, rows

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        padding = 2 * GRID if self._rows.rows[index.row()].snippet else 4 * GRID
        return QSize(0, option.fontMetrics.height() + padding + 1)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row = self._rows.rows[index.row()]
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if row.chat:
            self._paint_chat(painter, option.rect.adjusted(0, 1, 0, -1), option.state, row)
        else:
            painter.setFont(bold_font(self._theme.small))
            painter.setPen(QColor(self._theme.colours.muted))
            area = option.rect.adjusted(2 * GRID, 0, 0, -GRID)
            painter.drawText(area, Qt.AlignmentFlag.AlignBottom, row.title)
        painter.restore()

    def _paint_chat(self, painter: QPainter, area: QRect, state: QStyle.StateFlag, row: ChatListRow) -> None:
        colours = self._theme.colours
        hovered = bool(state & QStyle.StateFlag.State_MouseOver)
        resting = colours.hover if hovered else "transparent"
        painter.setPen(QColor(colours.accent if state & QStyle.StateFlag.State_HasFocus else "transparent"))
        in_front = row.chat == self._rows.in_front and not row.snippet
        painter.setBrush(QColor(colours.selection if in_front else resting))
        painter.drawRoundedRect(area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
        if row.snippet:
            self._paint_snippet(painter, area.adjusted(4 * GRID, 0, -GRID, 0), row.snippet)
            return
        mark = Mark("ellipsis", "muted", "") if hovered else self._rows.marks.get(row.chat)
        if mark:
            left = area.right() - (MORE_WIDTH + MARK_SIZE) // 2
            place = QRect(left, area.center().y() - 6, MARK_SIZE, MARK_SIZE)
            paint_icon(painter, place, mark.icon, vars(colours)[mark.token])
        words = area.adjusted(2 * GRID, 0, -MORE_WIDTH if mark else -GRID, 0)
        paint_text(painter, words, row.title, self._theme.body, colours.text)

    def _paint_snippet(self, painter: QPainter, area: QRect, snippet: Snippet) -> None:
        """Paint a search match in its context, eliding the text before it so that the match stays visible."""
        theme, strong = self._theme, bold_font(self._theme.small)
        plain = QFontMetrics(theme.small)
        spare = area.width() - QFontMetrics(strong).horizontalAdvance(snippet.match)
        room = max(spare // 3, spare - plain.horizontalAdvance(snippet.after) - 2)
        before = plain.elidedText(snippet.before, Qt.TextElideMode.ElideLeft, room)
        for text, font, colour in (
            (_CUT_WORD.sub("…", before), theme.small, theme.colours.muted),
            (snippet.match, strong, theme.colours.attention),
            (snippet.after, theme.small, theme.colours.muted),
        ):
            area = area.adjusted(paint_text(painter, area, text, font, colour), 0, 0, 0)

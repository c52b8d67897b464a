"""The base of a server's Tools, Resources and Prompts tabs: a filtered list that stays up to date."""

from collections.abc import Sequence
from typing import Final, Generic, NamedTuple, TypeVar

from PySide6.QtCore import QAbstractListModel, QModelIndex, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QShortcut,
    QShowEvent,
)
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from longwatch.rpc.requests import Request
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.fields import SWITCH, ListFilterField, named, paint_switch
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.layout import WrappedText, beside, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.painted_list import Index
from longwatch.ui.kit.theme import GRID, ICON, Theme, bold_font
from longwatch.ui.mcp.server_model import ServerModel

DETAIL_CHARACTERS: Final = 300
"""More than a row shows, for the filter to look in."""

_TOP: Final = QModelIndex()
_SWITCH_ROOM: Final = SWITCH.width() + 2 * GRID


class ItemRow(NamedTuple):
    key: str
    title: str
    detail: str
    aside: str = ""
    on: bool | None = None
    """None for a row with no switch."""


class ItemList(QListView):
    """Two-line rows that a click or Enter opens. A click on a row's switch, or Space, toggles it."""

    opened = Signal(str)
    switch_toggled = Signal(str)

    def __init__(self, theme: Theme, name: str) -> None:
        super().__init__(uniformItemSizes=True)
        self.setMouseTracking(True)
        self._model = _ItemModel(self)
        self.setAccessibleName(name)
        self.setProperty("setup", "list")
        self.setModel(self._model)
        self.setItemDelegate(_ItemDelegate(theme, self._model, self))
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    @property
    def rows(self) -> Sequence[ItemRow]:
        return self._model.rows

    def show_rows(self, rows: Sequence[ItemRow]) -> None:
        keys, current = [row.key for row in rows], self._current_row()
        if keys == [row.key for row in self.rows]:
            self._model.rows = rows
            if rows:
                self._model.dataChanged.emit(self._model.index(0), self._model.index(len(rows) - 1))
            return
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.endResetModel()
        if current and current.key in keys:
            self.setCurrentIndex(self._model.index(keys.index(current.key)))

    def open_current(self) -> None:
        if row := self._current_row() or next(iter(self.rows), None):
            self.opened.emit(row.key)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row = self._current_row()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.open_current()
        elif event.key() == Qt.Key.Key_Space and row and row.on is not None:
            self.switch_toggled.emit(row.key)
        else:
            super().keyPressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        point, row = event.position().toPoint(), self._current_row()
        if row and event.button() == Qt.MouseButton.LeftButton and self.indexAt(point) == self.currentIndex():
            on_switch = row.on is not None and point.x() < _SWITCH_ROOM
            (self.switch_toggled if on_switch else self.opened).emit(row.key)

    def _current_row(self) -> ItemRow | None:
        return self.rows[self.currentIndex().row()] if self.currentIndex().isValid() else None


class _ItemModel(QAbstractListModel):
    rows: Sequence[ItemRow] = ()

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.AccessibleTextRole:
            switch = {True: "on", False: "off", None: ""}[row.on]
            return ", ".join(filter(None, [row.title, switch, row.aside, row.detail]))
        return row.title if role == Qt.ItemDataRole.DisplayRole else None


class _ItemDelegate(QStyledItemDelegate):
    def __init__(self, theme: Theme, model: _ItemModel, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme, self._model = theme, model
        self._strong = bold_font(theme.body)

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(
            0, QFontMetrics(self._strong).height() + QFontMetrics(self._theme.small).height() + 3 * GRID
        )

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row, colours, area = self._model.rows[index.row()], self._theme.colours, QRect(option.rect)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        selected = bool(option.state & QStyle.StateFlag.State_Selected)
        if selected or option.state & (QStyle.StateFlag.State_MouseOver | QStyle.StateFlag.State_HasFocus):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.selection if selected else colours.hover))
            painter.drawRoundedRect(area, GRID, GRID)
        if row.on is not None:
            paint_switch(painter, QRectF(0, area.top(), _SWITCH_ROOM, area.height()), colours, on=row.on)
        chevron = QRect(area.right() - ICON - GRID, area.center().y() - ICON // 2 + 1, ICON, ICON)
        paint_icon(painter, chevron, "chevron-right", colours.muted)
        area.adjust(2 * GRID if row.on is None else _SWITCH_ROOM + GRID, 6, -ICON - 3 * GRID, -6)
        self._paint_texts(painter, area, row)
        painter.restore()

    def _paint_texts(self, painter: QPainter, area: QRect, row: ItemRow) -> None:
        colours, small, align = self._theme.colours, self._theme.small, Qt.AlignmentFlag

        def write(text: str, font: QFont, colour: str, where: Qt.AlignmentFlag) -> None:
            painter.setFont(font)
            painter.setPen(QColor(colour))
            cut = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, area.width())
            painter.drawText(area, where | Qt.TextFlag.TextSingleLine, cut)

        write(row.aside, small, colours.muted, align.AlignRight | align.AlignVCenter)
        area.adjust(0, 0, -QFontMetrics(small).horizontalAdvance(row.aside) - 3 * GRID, 0)
        colour = colours.muted if row.on is False else colours.text
        write(row.title, self._strong, colour, align.AlignTop if row.detail else align.AlignVCenter)
        write(row.detail, small, colours.muted, align.AlignBottom)


T = TypeVar("T")


class ListTab(QWidget, Generic[T]):
    """Lists one kind of item of a server. A subclass gives an item's row, and the page that it opens."""

    def __init__(
        self, theme: Theme, server: ServerModel, page: TitledPage, noun: str, listing: Request[tuple[T, ...]]
    ) -> None:
        super().__init__()
        self.theme, self.server = theme, server
        self._page, self._noun, self._list_request = page, noun, listing
        self._items: Sequence[T] | None = None
        self._version: int | None = None
        self._fetching = RequestStatus(theme)
        self.list = ItemList(theme, noun.capitalize())
        self.filter = named(ListFilterField(self.list), f"Filter {noun}")
        self.filter.setPlaceholderText(f"Filter {noun}")
        self.bar = beside(self.filter)
        self._empty = WrappedText.overlay_for(self.list)
        self.setLayout(stack(self.bar, self._fetching, self.list))
        self.filter.textChanged.connect(self._show_filtered)
        self.filter.returnPressed.connect(self.list.open_current)
        self.list.opened.connect(self._open_item)
        server.changed.connect(self._refetch_if_stale_and_show)
        QShortcut(QKeySequence.StandardKey.Find, self, self.filter.setFocus)

    def row_for(self, item: T) -> ItemRow:
        raise NotImplementedError

    def page_for(self, item: T) -> TitledPage:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self._refetch_if_stale_and_show()

    def _refetch_if_stale_and_show(self) -> None:
        reported = self.server.reported
        if reported.status != "connected":
            self._fetching.cancel()
            self._items = self._version = None
        elif self.isVisible() and reported.version != self._version and not self._fetching.is_busy:
            self._fetching.run(f"Listing the {self._noun}…", self._fetch_items())
        self._show_filtered()

    async def _fetch_items(self) -> None:
        while (version := self.server.reported.version) != self._version:
            self._items, self._version = await self.server.link.call(self._list_request), version
            self._show_filtered()

    def _show_filtered(self) -> None:
        wanted = self.filter.text().casefold().split()
        rows = map(self.row_for, self._items or ())
        self.list.show_rows([row for row in rows if _matches_words(row, wanted)])
        self._empty.put("" if self.list.rows else self._empty_text())

    def _empty_text(self) -> str:
        if self.server.reported.status != "connected":
            return f"Its {self._noun} show here once the server is connected."
        if self._items is None:
            return ""
        return f"No {self._noun} match." if self._items else f"This server offers no {self._noun}."

    def _open_item(self, key: str) -> None:
        item = next(item for item in self._items or () if self.row_for(item).key == key)
        self._page.opened.emit(self.page_for(item))


def _matches_words(row: ItemRow, words: Sequence[str]) -> bool:
    text = f"{row.key} {row.title} {row.detail}".casefold()
    return all(word in text for word in words)

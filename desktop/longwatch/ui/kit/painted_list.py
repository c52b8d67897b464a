"""A list whose rows are painted, so that ten thousand cost no more than the visible ones."""

from collections.abc import Sequence
from typing import Final, Protocol, TypeAlias

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QPersistentModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QColor, QFont, QKeyEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from longwatch.ui.kit.controls import tooltip
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.theme import GRID, Theme

Index: TypeAlias = QModelIndex | QPersistentModelIndex

MARK_SIZE: Final = 14
INDENT: Final = MARK_SIZE + 6
OPENING_KEYS: Final = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)


class PaintedRow(Protocol):
    @property
    def accessible_text(self) -> str: ...

    def paint(self, painter: QPainter, area: QRect, *, hovered: bool, focused: bool) -> None: ...


def paint_text(
    painter: QPainter, area: QRect, text: str, font: QFont, colour: str, *, right: bool = False
) -> int:
    """Paint one line that ends in an ellipsis where room runs out, and return its width."""
    painter.setFont(font)
    painter.setPen(QColor(colour))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, area.width())
    side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
    painter.drawText(area, side | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)
    return painter.fontMetrics().horizontalAdvance(text)


def paint_row_background(
    painter: QPainter, area: QRect, theme: Theme, *, hovered: bool, focused: bool
) -> None:
    painter.setPen(QColor(theme.colours.accent) if focused else Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme.colours.hover if hovered else "transparent"))
    painter.drawRoundedRect(area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), GRID, GRID)


def paint_status_icon(painter: QPainter, line: QRect, icon: str, colour: str) -> None:
    place = QRect(line.left(), line.center().y() - MARK_SIZE // 2 + 1, MARK_SIZE, MARK_SIZE)
    paint_icon(painter, place, icon, colour)


class PaintedList(QTableView):
    """A list of painted rows. It is a one-column table, since Qt's list visits every row on each insert."""

    chosen = Signal(int)

    def __init__(self, name: str, row_height: int) -> None:
        super().__init__(showGrid=False)
        self._rows = _RowModel(self)
        self.setTabKeyNavigation(False)
        self.setAccessibleName(name)
        self.setModel(self._rows)
        self.setItemDelegate(_RowDelegate(self._rows))
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(row_height)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.hide()
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked.connect(self._emit_chosen)

    def show_rows(self, rows: Sequence[PaintedRow]) -> None:
        """Replace the rows, keeping the scroll position and the keyboard's cursor."""
        self._rows.replace(rows)
        self.updateGeometries()
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Leave room for the scroll bar, so that rows keep their width when it appears."""
        self.setColumnWidth(0, self.width() - self.verticalScrollBar().sizeHint().width())
        super().resizeEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        match event.key():
            case key if key in OPENING_KEYS:
                self._emit_chosen(self.currentIndex())
            case Qt.Key.Key_Home:
                self.setCurrentIndex(self._rows.index(0))
            case Qt.Key.Key_End:
                self.setCurrentIndex(self._rows.index(self._rows.rowCount() - 1))
            case _ if event.text().strip():
                event.ignore()  # Typing belongs to the composer.
            case _:
                super().keyPressEvent(event)

    def _emit_chosen(self, index: QModelIndex) -> None:
        if index.isValid():
            self.chosen.emit(index.row())


class _RowModel(QAbstractListModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: Sequence[PaintedRow] = ()

    def replace(self, rows: Sequence[PaintedRow]) -> None:
        before, after = len(self.rows), len(rows)
        if after > before:
            self.beginInsertRows(QModelIndex(), before, after - 1)
        elif after < before:
            self.beginRemoveRows(QModelIndex(), after, before - 1)
        self.rows = tuple(rows)
        if after > before:
            self.endInsertRows()
        elif after < before:
            self.endRemoveRows()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        match role:
            case Qt.ItemDataRole.AccessibleTextRole:
                return self.rows[index.row()].accessible_text
            case Qt.ItemDataRole.ToolTipRole:
                return tooltip(self.rows[index.row()].accessible_text)
        return None


class _RowDelegate(QStyledItemDelegate):
    def __init__(self, rows: _RowModel) -> None:
        super().__init__(rows)
        self._rows = rows

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._rows.rows[index.row()].paint(
            painter,
            option.rect,
            hovered=bool(option.state & QStyle.StateFlag.State_MouseOver),
            focused=bool(option.state & QStyle.StateFlag.State_HasFocus),
        )
        painter.restore()

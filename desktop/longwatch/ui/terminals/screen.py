"""The visible part of a terminal, with its scrolling and its mouse selection."""

import math
import re
import time
from typing import Final

from PySide6.QtCore import QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea

from longwatch.core.limits import TERMINAL_COLUMNS, TERMINAL_ROWS
from longwatch.core.terminals import Point, Row, View
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.terminals.painting import CellPainter
from longwatch.ui.terminals.screen_feed import ScreenFeed, cursor_key

_WORD: Final = re.compile(r"""[^\s"'`()\[\]{}<>,;|]+""")
_SIDE: Final = 3 * GRID
_TOP: Final = 2 * GRID
_WHEEL_A_ROW: Final = 40
_DRAG_MS: Final = 50


def _word_at(view: View, point: Point) -> tuple[Point, Point]:
    cells = _wrapped_line_cells(view, point)
    places = [*cells]
    for word in _WORD.finditer("".join(cell[:1] or "_" for cell in cells.values())):
        if places[word.start()] <= point <= (end := _next_column(places[word.end() - 1])):
            return places[word.start()], end
    return point, point


def _line_at(view: View, point: Point) -> tuple[Point, Point]:
    cells = _wrapped_line_cells(view, point)
    return (min(cells), _next_column(max(cells))) if cells else (point, point)


def _wrapped_line_cells(view: View, point: Point) -> dict[Point, str]:
    """The visible cells of the line at a point, through all the rows that it wraps to."""
    cells: dict[Point, str] = {}
    for place, row in enumerate(view.rows, view.place):
        number = view.extent.row_number_at_index(place)
        cells |= {Point(number, column): cell for column, cell in enumerate(row.cells)}
        if not row.wrapped:
            if number >= point.row:
                break
            cells.clear()
    return cells


def _next_column(point: Point) -> Point:
    return Point(point.row, point.column + 1)


class TerminalScreen(QAbstractScrollArea):
    mouse_selection_ended = Signal()
    middle_clicked = Signal()

    def __init__(self, theme: Theme, feed: ScreenFeed) -> None:
        super().__init__()
        self.setObjectName("terminalScreen")
        self.setAccessibleName("Terminal")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled)
        self.setInputMethodHints(Qt.InputMethodHint.ImhSensitiveData | Qt.InputMethodHint.ImhNoPredictiveText)
        # A bar that came and went would change the terminal's size each time.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setCursor(Qt.CursorShape.IBeamCursor)
        self._feed, self._grid = feed, CellPainter(theme)
        self._columns, self._rows = 80, 24
        self._start = self._end = Point(0)
        self._drag_anchor = Point(0), Point(0)
        """The point, word or line that a drag began on, which always stays selected."""
        self._double_clicked_at = -math.inf
        self._composing = ""
        self._pointer = QPointF()
        self._wheel = 0
        self._auto_scroll_timer = QTimer(self, interval=_DRAG_MS)
        self._auto_scroll_timer.timeout.connect(self._scroll_if_dragged_past_edge)
        feed.changed.connect(self._update_scroll_bars_and_repaint)
        theme.changed.connect(self.viewport().update)
        self.verticalScrollBar().actionTriggered.connect(self._follow_scroll_bar)

    @property
    def selection(self) -> tuple[Point, Point] | None:
        return (self._start, self._end) if self._start != self._end else None

    def select_all(self) -> None:
        if view := self._feed.view:
            self._select(Point(0), Point(view.extent.row_number_at_index(view.extent.length)))

    def select_nothing(self) -> None:
        self._select(Point(0), Point(0))

    def scroll_by(self, rows: int) -> None:
        bar = self.verticalScrollBar()
        bar.setSliderPosition(bar.sliderPosition() + rows)
        self._follow_scroll_bar()

    def show_uncommitted_ime_text(self, text: str) -> None:
        self._composing = text
        self.viewport().update()

    def inputMethodQuery(self, query: Qt.InputMethodQuery) -> object:
        view = self._feed.view
        if query == Qt.InputMethodQuery.ImCursorRectangle and view and view.cursor:
            y = view.extent.place_of(view.cursor.row) - view.place
            return self._grid.cell_rect(view.cursor.column, y).translated(self._grid_origin).toRect()
        return super().inputMethodQuery(query)

    def resizeEvent(self, event: QResizeEvent) -> None:
        room, grid = self.viewport().size(), self._grid
        self._columns = min(max(int((room.width() - _SIDE - GRID) / grid.cell_width), 2), TERMINAL_COLUMNS)
        self._rows = min(max((room.height() - _TOP) // grid.cell_height, 1), TERMINAL_ROWS)
        self._feed.resize(self._columns, self._rows)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (view := self._feed.view):
            return
        with QPainter(self.viewport()) as painter:
            painter.translate(self._grid_origin)
            for y, row in enumerate(view.rows):
                number = view.extent.row_number_at_index(view.place + y)
                self._grid.paint(painter, y, row, self._selected_columns(number, row))
                if view.cursor and view.cursor.row == number:
                    x = min(view.cursor.column, self._columns - 1)
                    if self._composing:
                        self._grid.paint_composing(painter, x, y, self._composing, self._columns)
                    elif view.cursor_shown:
                        self._grid.paint_cursor(painter, x, y, row, focused=self.hasFocus())

    def wheelEvent(self, event: QWheelEvent) -> None:
        view, turned = self._feed.view, event.angleDelta()
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier or abs(turned.x()) > abs(turned.y()):
            across = self.horizontalScrollBar()
            across.setValue(across.value() - round((turned.x() or turned.y()) / _WHEEL_A_ROW))
            return
        up, self._wheel = divmod(self._wheel + turned.y(), _WHEEL_A_ROW)
        if view and view.full_screen and self._feed.top is None:
            self._feed.type(cursor_key("A" if up > 0 else "B", application=view.application_keys) * abs(up))
        else:
            self.scroll_by(-up)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.MiddleButton:
            self.middle_clicked.emit()
        if event.button() != Qt.MouseButton.LeftButton or not (view := self._feed.view):
            return
        point, seconds = self._point_at(event.position()), time.monotonic() - self._double_clicked_at
        is_third = seconds * 1000 < QGuiApplication.styleHints().mouseDoubleClickInterval()
        if is_third and point.row == self._point_at(self._pointer).row:
            self._drag_anchor = _line_at(view, point)
        elif not (event.modifiers() & Qt.KeyboardModifier.ShiftModifier and self.selection):
            self._drag_anchor = point, point
        self._extend_selection(event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (view := self._feed.view):
            self._double_clicked_at = time.monotonic()
            self._drag_anchor = _word_at(view, self._point_at(event.position()))
            self._extend_selection(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._extend_selection(event.position())
            if not self._auto_scroll_timer.isActive():
                self._auto_scroll_timer.start()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._auto_scroll_timer.stop()
        if event.button() == Qt.MouseButton.LeftButton and self.selection:
            self.mouse_selection_ended.emit()

    @property
    def _grid_origin(self) -> QPointF:
        return QPointF(_SIDE - round(self.horizontalScrollBar().value() * self._grid.cell_width), _TOP)

    def _extend_selection(self, pointer: QPointF) -> None:
        self._pointer, points = pointer, (*self._drag_anchor, self._point_at(pointer))
        self._select(min(points), max(points))

    def _scroll_if_dragged_past_edge(self) -> None:
        y = self._pointer.y()
        if beyond := min(y, 0) + max(y - self.viewport().height(), 0):
            self.scroll_by(int(beyond // self._grid.cell_height) or 1)
            self._extend_selection(self._pointer)

    def _select(self, start: Point, end: Point) -> None:
        self._start, self._end = start, end
        self.viewport().update()

    def _selected_columns(self, number: int, row: Row) -> range:
        start, end = self.selection or (Point(0), Point(0))
        if not start.row <= number <= end.row:
            return range(0)
        whole = max(self._columns, _row_width(row))
        return range(start.column if number == start.row else 0, end.column if number == end.row else whole)

    def _point_at(self, position: QPointF) -> Point:
        view, grid = self._feed.view, self._grid
        if not (view and view.rows):
            return Point(0)
        y = min(max(int(position.y() - _TOP) // grid.cell_height, 0), len(view.rows) - 1)
        x = max(round((position.x() - _SIDE) / grid.cell_width) + self.horizontalScrollBar().value(), 0)
        return Point(view.extent.row_number_at_index(view.place + y), x)

    def _update_scroll_bars_and_repaint(self) -> None:
        view, bar, across = self._feed.view, self.verticalScrollBar(), self.horizontalScrollBar()
        assert view
        bar.setRange(0, max(view.extent.length - self._rows, 0))
        bar.setPageStep(self._rows)
        if not bar.isSliderDown():
            bar.setValue(bar.maximum() if self._feed.top is None else view.extent.place_of(self._feed.top))
        across.setRange(0, max([self._columns, *map(_row_width, view.rows)]) - self._columns)
        across.setPageStep(self._columns)
        for each in (bar, across):
            each.setEnabled(each.maximum() > 0)
        if self.hasFocus():
            QGuiApplication.inputMethod().update(Qt.InputMethodQuery.ImCursorRectangle)
        self.viewport().update()

    def _follow_scroll_bar(self) -> None:
        view, bar = self._feed.view, self.verticalScrollBar()
        if view:
            place = bar.sliderPosition()
            self._feed.scroll_to(view.extent.row_number_at_index(place) if place < bar.maximum() else None)


def _row_width(row: Row) -> int:
    return sum(span.cells for span in row.spans)

"""A list that has widgets only for the rows in and near sight.

No row far away is ever measured. The scroll position is therefore a row and an offset into it, which
also keeps the text still when older pages arrive or rows above change their height.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from longwatch.ui.kit.controls import has_focus_within, set_tab_order
from longwatch.ui.kit.layout import dispose
from longwatch.ui.kit.theme import COLUMN, GRID, GUTTER
from longwatch.ui.transcript.model import TranscriptModel
from longwatch.ui.transcript.row_view import RowView
from longwatch.ui.transcript.rows import RowKey, TranscriptRow

View: TypeAlias = RowView[Any]

_FRAME_SECONDS: Final = 1 / 60
_OVERSCAN: Final = 40 * GRID
"""How far past each edge rows are kept ready, which is also what lets Tab move on to them."""
_TOP_MARGIN: Final = 3 * GRID
_BOTTOM_MARGIN: Final = 4 * GRID
_OUT_OF_SIGHT: Final = -(1 << 14)


class Anchor(NamedTuple):
    key: RowKey
    offset: int
    """How far the row's top is above the top of the list."""


class Scroller(QWidget):
    laid_out = Signal()

    def __init__(
        self, parent: QWidget, model: TranscriptModel, make: Callable[[QWidget, TranscriptRow], View]
    ) -> None:
        super().__init__(parent)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.following = True
        """Whether the end is in sight, and stays so as rows are added."""
        self.anchor = Anchor(RowKey(0), 0)
        self.shown: list[View] = []
        self.visible_range = (0.0, 0.0)
        """The top and the bottom of what is visible, counted in rows."""
        self.drag_view: View | None = None
        """The widget that a drag began on, which is kept because deleting it would end the drag."""
        self._model = model
        self._make_view = make
        self._views: dict[RowKey, View] = {}
        self._last_frame = 0.0
        self._new_widgets = False
        self._frame_timer = QTimer(self, singleShot=True)
        self._frame_timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._frame_timer.timeout.connect(self.lay_out)

    def refresh(self) -> None:
        """Lay out again, but no sooner than a frame after the last time."""
        if self.isVisible() and not self._frame_timer.isActive():
            self._frame_timer.start(
                max(round((self._last_frame + _FRAME_SECONDS - time.monotonic()) * 1000), 0)
            )

    def rebuild_views(self) -> None:
        """Rebuild the row widgets, except those that hold the user's input."""
        for key in [key for key, view in self._views.items() if not view.holds_input]:
            self._discard_view(key)
        self.lay_out()

    def stop_following(self) -> None:
        """Keep the scroll position through the next change, even if the end goes out of sight."""
        self.following = False
        self.refresh()

    def scroll_by(self, pixels: int) -> None:
        if pixels < 0 or not self.following:
            self.scroll_to(self.anchor.key, self.anchor.offset + pixels)

    def scroll_to(self, key: RowKey, offset: int) -> None:
        self.anchor = Anchor(key, offset)
        self.stop_following()

    def scroll_to_row(self, place: float) -> None:
        """Scroll to a fractional row index: 2.5 puts the middle of the third row at the top."""
        if rows := self._model.rows:
            row = rows[min(int(place), len(rows) - 1)]
            self.scroll_to(row.key, round(place % 1 * self._build_and_measure(row)))

    def scroll_to_end(self) -> None:
        self.following = True
        self.refresh()

    def view_of(self, key: RowKey) -> View | None:
        return self._views.get(key)

    def focusNextPrevChild(self, forward: bool) -> bool:
        moved = super().focusNextPrevChild(forward)
        self.scroll_to_focus()
        return moved

    def scroll_to_focus(self) -> None:
        view = next(filter(has_focus_within, self._views.values()), None)
        if view is None:
            return
        if view not in self.shown:
            self.scroll_to(view.row.key, 0)
        self.lay_out()
        if widget := view.focusWidget():
            top = widget.mapTo(self, widget.rect().topLeft()).y()
            below = top + widget.height() + _BOTTOM_MARGIN - self.height()
            if top < 0 or below > 0:
                self.scroll_by(min(top - _TOP_MARGIN, below if top >= 0 else 0))
                self.lay_out()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._new_widgets = True
            self.refresh()
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.lay_out()

    def showEvent(self, event: QShowEvent) -> None:
        self.lay_out()

    def lay_out(self) -> None:
        self._frame_timer.stop()
        self._last_frame = time.monotonic()
        if not self.isVisible():
            return
        rows = self._model.rows
        first, top, heights = self._visible_span(rows)
        self.following = (
            first + len(heights) == len(rows) and top + sum(heights) <= self.height() - _BOTTOM_MARGIN
        )
        self.shown = [self._views[row.key] for row in rows[first : first + len(heights)]]
        self._position_views(first, top, heights)
        self._discard_distant_views(rows)
        if self._new_widgets:
            self._new_widgets = False
            self._update_tab_order()
        self.laid_out.emit()

    def _visible_span(self, rows: Sequence[TranscriptRow]) -> tuple[int, int, list[int]]:
        """The index of the first row to show, where its top is, and the heights from there on."""
        floor = self.height() - _BOTTOM_MARGIN
        first, top = len(rows), floor
        if not self.following:
            first = self._model.rows.find(self.anchor.key)
            still_there = first < len(rows) and rows[first].key == self.anchor.key
            top = -self.anchor.offset if still_there else 0
        heights: list[int] = []

        def fill_down() -> None:
            while first + len(heights) < len(rows) and top + sum(heights) < self.height() + _OVERSCAN:
                heights.append(self._build_and_measure(rows[first + len(heights)]))

        fill_down()
        top = max(top, floor - sum(heights))
        while first > 0 and top > -_OVERSCAN:
            first -= 1
            heights.insert(0, self._build_and_measure(rows[first]))
            top -= heights[0]
        if first == 0 and top > _TOP_MARGIN:
            top = _TOP_MARGIN
            fill_down()
        return first, top, heights

    def _position_views(self, first: int, top: int, heights: list[int]) -> None:
        width = self._column_width()
        start = end = float(first)
        anchored = False
        for view, height in zip(self.shown, heights, strict=True):
            view.setGeometry((self.width() - width) // 2, top, width, height)
            if view.isHidden():
                view.show()
            if not anchored and top + height > 0:
                self.anchor, anchored = Anchor(view.row.key, -top), True
            start += min(max(-top / max(height, 1), 0), 1)
            end += min(max((self.height() - top) / max(height, 1), 0), 1)
            top += height
        self.visible_range = (start, end)

    def _discard_distant_views(self, rows: Sequence[TranscriptRow]) -> None:
        shown = {view.row.key for view in self.shown}
        for key in self._views.keys() - shown:
            view, index = self._views[key], self._model.rows.find(key)
            in_use = view.holds_input or view is self.drag_view or has_focus_within(view)
            if in_use and index < len(rows) and rows[index].key == key:
                view.move(view.x(), _OUT_OF_SIGHT)
            else:
                self._discard_view(key)

    def _build_and_measure(self, row: TranscriptRow) -> int:
        view = self._views.get(row.key)
        outdated = view is not None and view.row is not row and view.row != row
        if view and outdated and not (type(view.row) is type(row) and view.update_row(row)):
            self._discard_view(row.key)
            view = None
        if view is None:
            view = self._views[row.key] = self._make_view(self, row)
            view.ensurePolished()
            self._new_widgets = self._new_widgets or bool(view.children())
        return view.measure(self._column_width())

    def _column_width(self) -> int:
        return max(min(COLUMN, self.width() - 2 * GUTTER), GUTTER)

    def _discard_view(self, key: RowKey) -> None:
        view = self._views.pop(key)
        if has_focus_within(view):
            self.setFocus()  # Qt would pass it to the next widget, which may be an Allow button.
        dispose(view)

    def _update_tab_order(self) -> None:
        """Make Tab go through the rows from the top. Their widgets are made in the order of scrolling."""
        parts = (part for key in sorted(self._views) for part in self._views[key].findChildren(QWidget))
        # One that takes only clicks needs its place too: Tab goes on from there, and may later stop there.
        focusable = (part for part in parts if part.focusPolicy() != Qt.FocusPolicy.NoFocus)
        set_tab_order([self, *(part for part in focusable if not part.focusProxy())])

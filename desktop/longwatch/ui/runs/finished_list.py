"""The finished runs, fetched a page at a time as they are scrolled to."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Final

from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QFontMetrics,
    QHideEvent,
    QMouseEvent,
    QPainter,
    QShowEvent,
)
from PySide6.QtWidgets import QMenu

from longwatch.core.runs import Run
from longwatch.rpc.methods.runs import ListFinished
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.painted_list import INDENT, PaintedList, paint_status_icon, paint_text
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, RADIUS, Theme, bold_font
from longwatch.ui.runs.card_content import CardAction, CardContent, card_content, matches_filter
from longwatch.ui.runs.cards import ActionHandler
from longwatch.ui.shell.state import State

_PAGE: Final = 50
_GAP: Final = 6
_TYPING_PAUSE_SECONDS: Final = 0.12


class FinishedRuns(PaintedList):
    """Lists the finished runs. It keeps them in memory only while it is shown."""

    changed = Signal()

    def __init__(
        self, theme: Theme, state: State, on_action: ActionHandler, show_error: Callable[[str], None]
    ) -> None:
        super().__init__("Finished runs", 3 * _line_height(theme) + 4 * GRID + _GAP)
        self.setObjectName("finished")
        self._theme, self._state, self._on_action = theme, state, on_action
        self._tasks = Tasks(self, show_error, on_idle=self._fetch_if_near_end)
        self._cards: list[_FinishedRow] = []
        self._query = ""
        self._has_more = self._reloading = False
        self.chosen.connect(lambda row: on_action(CardAction.OPEN, self._cards[row].content))
        self.verticalScrollBar().valueChanged.connect(self._fetch_if_near_end)
        state.run_ended.connect(self._on_run_ended)
        state.finished_changed.connect(self._reload)

    @property
    def count_text(self) -> str:
        return f"{len(self._cards):,}{'+' * self._has_more}"

    def set_query(self, query: str) -> None:
        self._query = query
        self._reload(_TYPING_PAUSE_SECONDS)

    def showEvent(self, event: QShowEvent) -> None:
        self._reload()

    def hideEvent(self, event: QHideEvent) -> None:
        self._tasks.cancel()
        self._cards = []
        self.show_rows(())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(point := event.position().toPoint())
        is_click = index.isValid() and event.button() == Qt.MouseButton.LeftButton
        if is_click and (card := self._cards[index.row()]).is_on_action(self.visualRect(index), point):
            self._on_action(card.content.actions[0], card.content)
        else:
            super().mouseReleaseEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        if (index := self.indexAt(event.pos()) if by_mouse else self.currentIndex()).isValid():
            content, menu = self._cards[index.row()].content, QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for action in (*content.actions, CardAction.OPEN):
                menu.addAction(action, partial(self._on_action, action, content))
            menu.popup(event.globalPos())

    def _reload(self, pause: float = 0) -> None:
        self._tasks.cancel()
        self._reloading = True
        if self.isVisible():
            self._tasks.start(self._fetch_first_page(pause))

    def _fetch_if_near_end(self) -> None:
        bar = self.verticalScrollBar()
        near = bar.maximum() - bar.value() < 2 * bar.pageStep()
        connected = self._state.link.state is LinkState.CONNECTED
        if near and connected and self._cards and self._has_more and not self._tasks.is_busy:
            self._tasks.start(self._fetch_next_page())

    async def _fetch_first_page(self, pause: float) -> None:
        await asyncio.sleep(pause)
        self._show_cards(await self._fetch_page(None))
        self._reloading = False
        self.scrollToTop()

    async def _fetch_next_page(self) -> None:
        page = await self._fetch_page(self._cards[-1].run.ended_at)
        self._show_cards([*self._cards, *page])

    async def _fetch_page(self, before: float | None) -> list["_FinishedRow"]:
        self._has_more = False  # A page that fails is not asked for again and again.
        runs = await self._state.link.call(ListFinished(query=self._query, before=before, limit=_PAGE))
        self._has_more = len(runs) == _PAGE
        return [self._make_row(run) for run in runs]

    def _on_run_ended(self, run: Run) -> None:
        """Put the run at the top and drop the oldest, so that a list left open does not grow."""
        if not (self.isVisible() and run.is_listed and matches_filter(run, self._query)):
            return
        if self._reloading:  # The page being fetched may predate this change.
            self._reload()
            return
        cards = [self._make_row(run), *(card for card in self._cards if card.run.id != run.id)]
        if len(cards) > _PAGE and not self._tasks.is_busy:
            del cards[-1]
            self._has_more = True
        self._show_cards(cards)
        if position := self.verticalScrollBar().value():  # Keep the visible rows in place.
            self.verticalScrollBar().setValue(position + self.rowHeight(0))

    def _make_row(self, run: Run) -> "_FinishedRow":
        return _FinishedRow(self._theme, run, card_content(self._state, run, run.updated_at))

    def _show_cards(self, cards: list["_FinishedRow"]) -> None:
        self._cards = cards
        self.show_rows(cards)
        self.changed.emit()


@dataclass(frozen=True)
class _FinishedRow:
    theme: Theme
    run: Run
    content: CardContent

    @property
    def accessible_text(self) -> str:
        return self.content.accessible_text

    def is_on_action(self, area: QRect, point: QPoint) -> bool:
        """Whether the point is on the row's first action, at the end of its last line."""
        if not self.content.actions:
            return False
        width = QFontMetrics(self.theme.small).horizontalAdvance(self.content.actions[0]) + 5 * GRID
        top = area.top() + GRID + 2 * _line_height(self.theme)
        return point.x() > area.right() - width and point.y() > top

    def paint(self, painter: QPainter, area: QRect, *, hovered: bool, focused: bool) -> None:
        content, colours, small = self.content, self.theme.colours, self.theme.small
        painter.setPen(QColor(colours.accent if focused else colours.muted if hovered else colours.line))
        painter.setBrush(QColor(colours.card))
        painter.drawRoundedRect(area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5 - _GAP), RADIUS, RADIUS)
        line = area.adjusted(2 * GRID + 1, 2 * GRID, -3 * GRID - 1, 0)
        line.setHeight(_line_height(self.theme))
        paint_status_icon(painter, line, content.mark.icon, vars(colours)[content.mark.token])
        line.adjust(INDENT, 0, 0, 0)
        strong = bold_font(self.theme.body)
        taken = paint_text(painter, line, content.time, small, colours.muted, right=True)
        paint_text(painter, line.adjusted(0, 0, -taken - _GAP, 0), content.title, strong, colours.text)
        line.translate(0, line.height())
        paint_text(painter, line, content.detail, small, colours.muted)
        line.translate(0, line.height())
        for action in content.actions[:1]:
            line.adjust(0, 0, -paint_text(painter, line, action, small, colours.accent, right=True) - _GAP, 0)
        totals = " · ".join(filter(None, (content.spent, content.notes))) or "0 tokens"
        paint_text(painter, line, totals, small, colours.muted)


def _line_height(theme: Theme) -> int:
    return QFontMetrics(theme.small).height() + 3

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
    QFont,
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
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.painted_list import INDENT, MARK_SIZE, PaintedList, paint_text
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, RADIUS, Theme
from longwatch.ui.runs.card_content import CardAction, CardContent, card_content, matches_filter
from longwatch.ui.runs.cards import ActionHandler
from longwatch.ui.shell.state import State

_PAGE: Final = 50
_GAP: Final = 6
_TYPING_PAUSE_SECONDS: Final = 0.12


class FinishedRuns(PaintedList):
    """It holds runs only while it is shown."""

    changed = Signal()

    def __init__(
        self, theme: Theme, state: State, act: ActionHandler, show_error: Callable[[str], None]
    ) -> None:
        super().__init__("Finished runs", 3 * _line_height(theme) + 4 * GRID + _GAP)
        self.setObjectName("finished")
        self._theme, self._state, self._act = theme, state, act
        self._tasks = Tasks(self, show_error, on_idle=self._fetch_if_near_end)
        self._cards: list[_Card] = []
        self._query = ""
        self._has_more = self._reloading = False
        self.chosen.connect(lambda row: act(CardAction.OPEN, self._cards[row].facts))
        self.verticalScrollBar().valueChanged.connect(self._fetch_if_near_end)
        state.run_ended.connect(self._add)
        state.finished_changed.connect(self._reload)

    @property
    def found(self) -> str:
        return f"{len(self._cards):,}{'+' * self._has_more}"

    def filter(self, query: str) -> None:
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
        card = self._cards[index.row()] if index.isValid() else None
        if (
            card
            and event.button() == Qt.MouseButton.LeftButton
            and card.is_on_verb(self.visualRect(index), point)
        ):
            self._act(card.facts.verbs[0], card.facts)
        else:
            super().mouseReleaseEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        if (index := self.indexAt(event.pos()) if by_mouse else self.currentIndex()).isValid():
            facts, menu = self._cards[index.row()].facts, QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for verb in (*facts.verbs, CardAction.OPEN):
                menu.addAction(verb, partial(self._act, verb, facts))
            menu.popup(event.globalPos())

    def _reload(self, pause: float = 0) -> None:
        self._tasks.cancel()
        self._reloading = True
        if self.isVisible():
            self._tasks.start(self._fetch_first(pause))

    def _fetch_if_near_end(self) -> None:
        bar = self.verticalScrollBar()
        near = bar.maximum() - bar.value() < 2 * bar.pageStep()
        connected = self._state.link_state is LinkState.CONNECTED
        if near and connected and self._cards and self._has_more and not self._tasks.busy:
            self._tasks.start(self._fetch_next())

    async def _fetch_first(self, pause: float) -> None:
        await asyncio.sleep(pause)
        self._show(await self._page(None))
        self._reloading = False
        self.scrollToTop()

    async def _fetch_next(self) -> None:
        page = await self._page(self._cards[-1].run.ended_at)
        self._show([*self._cards, *page])

    async def _page(self, before: float | None) -> list["_Card"]:
        self._has_more = False  # A page that fails is not asked for again and again.
        runs = await self._state.link.call(ListFinished(query=self._query, before=before, limit=_PAGE))
        self._has_more = len(runs) == _PAGE
        return [self._card(run) for run in runs]

    def _add(self, run: Run) -> None:
        """The oldest makes room, so that a list left open does not grow."""
        listed = run.is_listed
        if not (self.isVisible() and listed and matches_filter(run, self._query)):
            return
        if self._reloading:  # The page on its way may be older than this news.
            self._reload()
            return
        cards = [self._card(run), *(card for card in self._cards if card.run.id != run.id)]
        if len(cards) > _PAGE and not self._tasks.busy:
            del cards[-1]
            self._has_more = True
        self._show(cards)
        if position := self.verticalScrollBar().value():  # What is being read holds still.
            self.verticalScrollBar().setValue(position + self.rowHeight(0))

    def _card(self, run: Run) -> "_Card":
        return _Card(self._theme, run, card_content(self._state, run, run.updated_at))

    def _show(self, cards: list["_Card"]) -> None:
        self._cards = cards
        self.show_rows(cards)
        self.changed.emit()


@dataclass(frozen=True)
class _Card:
    theme: Theme
    run: Run
    facts: CardContent

    @property
    def told(self) -> str:
        return self.facts.told

    def is_on_verb(self, area: QRect, point: QPoint) -> bool:
        """Whether the point is on its first verb, at the end of the last line."""
        if not self.facts.verbs:
            return False
        left = area.right() - QFontMetrics(self.theme.small).horizontalAdvance(self.facts.verbs[0]) - 5 * GRID
        top = area.top() + GRID + 2 * _line_height(self.theme)
        return point.x() > left and point.y() > top

    def paint(self, painter: QPainter, area: QRect, *, hovered: bool, focused: bool) -> None:
        facts, colours, small = self.facts, self.theme.colours, self.theme.small
        painter.setPen(QColor(colours.accent if focused else colours.muted if hovered else colours.line))
        painter.setBrush(QColor(colours.card))
        painter.drawRoundedRect(area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5 - _GAP), RADIUS, RADIUS)
        line = area.adjusted(2 * GRID + 1, 2 * GRID, -3 * GRID - 1, 0)
        line.setHeight(_line_height(self.theme))
        place = QRect(line.left(), line.center().y() - MARK_SIZE // 2 + 1, MARK_SIZE, MARK_SIZE)
        paint_icon(painter, place, facts.mark.icon, vars(colours)[facts.mark.token])
        line.adjust(INDENT, 0, 0, 0)
        strong = QFont(self.theme.body)
        strong.setWeight(QFont.Weight.DemiBold)
        taken = paint_text(painter, line, facts.time, small, colours.muted, right=True)
        paint_text(painter, line.adjusted(0, 0, -taken - _GAP, 0), facts.title, strong, colours.text)
        line.translate(0, line.height())
        paint_text(painter, line, facts.detail, small, colours.muted)
        line.translate(0, line.height())
        for verb in facts.verbs[:1]:
            line.adjust(0, 0, -paint_text(painter, line, verb, small, colours.accent, right=True) - _GAP, 0)
        totals = " · ".join(filter(None, (facts.spent, facts.notes))) or "0 tokens"
        paint_text(painter, line, totals, small, colours.muted)


def _line_height(theme: Theme) -> int:
    return QFontMetrics(theme.small).height() + 3

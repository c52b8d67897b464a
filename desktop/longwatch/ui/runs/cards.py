"""The cards of unfinished runs and their prompts, under Needs you, Sandbox, Live and Suspended."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Final, TypeAlias

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame, QMenu, QProgressBar, QPushButton, QScrollArea, QSizePolicy, QWidget

from longwatch.core import wording
from longwatch.core.prompts import Prompt
from longwatch.core.sandbox import Restart
from longwatch.ui.kit.controls import (
    ButtonLook,
    Line,
    column,
    icon_button,
    label,
    restyle,
    set_tab_order,
    tab_button,
    tab_stops,
    tooltip,
)
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, dispose, stack
from longwatch.ui.kit.painted_list import INDENT, MARK_SIZE, OPENING_KEYS
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.card_content import (
    CardAction,
    CardContent,
    ImageBuild,
    NestedRun,
    PanelSection,
    card_content,
)
from longwatch.ui.runs.sandbox_work import sandbox_card_content
from longwatch.ui.shell.run_marks import NEEDS_YOU, QUEUED, RESTING
from longwatch.ui.shell.state import State

ActionHandler: TypeAlias = Callable[[CardAction, CardContent], None]
SectionItem: TypeAlias = NestedRun | Prompt | Restart | ImageBuild

_CARDS_AT_A_TIME: Final = 20
_WORKERS_AT_FIRST: Final = 4


class CardSections(QScrollArea):
    """Scrolls the sections. It is no taller than its cards, so that the finished runs follow directly."""

    def __init__(
        self,
        theme: Theme,
        state: State,
        on_action: ActionHandler,
        resume_all: Callable[[], object],
        refresh: Callable[[], None],
    ) -> None:
        super().__init__(widgetResizable=True)
        self.setObjectName("runs")
        self.setAccessibleName("Runs")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._sections = {group: _Section(theme, state, group, on_action, refresh) for group in PanelSection}
        self._resume_all = tab_button("Resume all", resume_all, "quiet")
        self._resume_all.setObjectName("link")
        self._sections[PanelSection.SUSPENDED].head.addWidget(self._resume_all)
        self._content = QWidget()
        self._content.setObjectName("runs")
        # Or else a card that grows, even out of sight, has all the others painted again.
        self._content.setAttribute(Qt.WidgetAttribute.WA_StaticContents)
        self._parts = parts = column(self._content, margins=(3 * GRID, 0, 3 * GRID, GRID))
        for section in self._sections.values():
            parts.addWidget(section)
        parts.addStretch()
        self._order: list[QWidget] = []
        self.setWidget(self._content)
        self.verticalScrollBar().rangeChanged.connect(self._make_room_for_bar)

    def show_items(self, items: Mapping[PanelSection, Sequence[SectionItem]], now: float) -> None:
        order: list[QWidget] = []
        for group, section in self._sections.items():
            order += [self._resume_all] if group is PanelSection.SUSPENDED else []
            order += section.show_items(items[group], now)
        suspended = (each for each in items[PanelSection.SUSPENDED] if isinstance(each, NestedRun))
        self._resume_all.setVisible(any(not (each.depth or each.run.is_over_budget) for each in suspended))
        if order != self._order:
            self._order = order
            set_tab_order([self, *(stop for part in order for stop in tab_stops(part))])

    def _make_room_for_bar(self, _least: int, most: int) -> None:
        """Let the scroll bar replace the right margin, so that the cards keep their width."""
        self._parts.setContentsMargins(3 * GRID, 0, 0 if most else 3 * GRID, GRID)
        restyle(self, "clipped" if most else "plain")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Cap the scroll area's height at that of its cards."""
        if watched is self.widget() and event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize):
            content = self._content
            wrapped = content.heightForWidth(content.width())
            height = wrapped if wrapped >= 0 else content.sizeHint().height()
            self.setMaximumHeight(height + 2 * self.frameWidth())
        return super().eventFilter(watched, event)


class _Section(QWidget):
    def __init__(
        self,
        theme: Theme,
        state: State,
        group: PanelSection,
        on_action: ActionHandler,
        refresh: Callable[[], None],
    ) -> None:
        super().__init__()
        self._theme, self._state, self._group = theme, state, group
        self._on_action, self._refresh = on_action, refresh
        self._cards: dict[tuple[str, bool, int, tuple[CardAction, ...]], RunCard] = {}
        self._card_limit = _CARDS_AT_A_TIME
        self._folds: dict[str, QPushButton] = {}
        """A toggle for each large crew, which would otherwise push all other runs out of sight."""
        self.setAttribute(Qt.WidgetAttribute.WA_StaticContents)
        self._heading = label(look="section")
        self._heading.setMinimumHeight(6 * GRID)
        self._more = tab_button("", self._show_more, "quiet")
        self._list = column(spacing=6)
        self.head = beside(Stretch(self._heading), gap=0, margins=(GRID, 2 * GRID, 0, 0))
        self.setLayout(stack(self.head, self._list, self._more, gap=2))
        self.hide()

    def show_items(self, items: Sequence[SectionItem], now: float) -> list[QWidget]:
        """Show the cards and return them in order. Updating in place keeps the focus and any click."""
        crews = _group_by_lead(items)
        self._card_limit = min(self._card_limit, max(len(crews), _CARDS_AT_A_TIME))
        cards, folds, self._cards, self._folds = self._cards, self._folds, {}, {}
        shown: list[QWidget] = []
        for lead, *workers in crews[: self._card_limit]:
            fold = None
            if len(workers) > _WORKERS_AT_FIRST + 1:
                fold = folds.pop(lead.id) if lead.id in folds else self._make_workers_toggle()
                self._folds[lead.id] = fold
                more = f"Show {len(workers) - _WORKERS_AT_FIRST:,} more workers"
                fold.setText("Show fewer workers" if fold.isChecked() else more)
                workers = workers if fold.isChecked() else workers[:_WORKERS_AT_FIRST]
            for item in (lead, *workers):
                if isinstance(item, NestedRun | Prompt):
                    content = card_content(self._state, item, now)
                else:
                    content = sandbox_card_content(self._state, item, now)
                key = (item.id, content.live, content.depth, content.actions)
                card = cards.pop(key) if key in cards else RunCard(self._theme, content, self._on_action)
                self._cards[key] = card
                card.show_content(content)
                shown.append(card)
            shown += [fold] if fold else []
        for gone in (*cards.values(), *folds.values()):
            self._list.removeWidget(gone)
            dispose(gone)
        for index, part in enumerate(shown):
            if self._list.indexOf(part) != index:
                self._list.removeWidget(part)
                self._list.insertWidget(index, part)
        left = len(crews[self._card_limit :])
        self._heading.setText(f"{self._group} · {len(items):,}")
        self._more.setText(f"Show more · {left:,} left")
        self._more.setVisible(left > 0)
        self.setVisible(bool(items))
        return [*shown, self._more]

    def _make_workers_toggle(self) -> QPushButton:
        fold = tab_button("", self._refresh, "quiet")
        fold.setObjectName("workers")
        fold.setCheckable(True)
        return fold

    def _show_more(self) -> None:
        self._card_limit += _CARDS_AT_A_TIME
        self._refresh()


def _group_by_lead(items: Sequence[SectionItem]) -> list[list[SectionItem]]:
    crews: list[list[SectionItem]] = []
    for item in items:
        if isinstance(item, NestedRun) and item.depth:
            crews[-1].append(item)
        else:
            crews.append([item])
    return crews


_LOOKS: Final = {NEEDS_YOU: "asking", QUEUED: "resting", RESTING: "resting"}
_NOTHING_SPENT: Final = "No tokens counted yet"


class RunCard(QFrame):
    def __init__(self, theme: Theme, content: CardContent, on_action: ActionHandler) -> None:
        super().__init__()
        self.setObjectName("run")
        self.setProperty("depth", content.depth)
        self._content, self._on_action = content, on_action
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._mark = Glyph(theme, content.mark.icon, content.mark.token, MARK_SIZE)
        self._title, self._time = Line(look="strong"), label(look="muted")
        # What a live run does changes at every step, and must not move the buttons under the pointer.
        changing = (content.live and not content.prompt) or content.depth
        self._detail = Line(look="muted") if changing else label(look="muted", wrap=True)
        self._request, self._warning = Line(look="code"), WrappedText(look="attention", narrow=True)
        self._notes, self._spent = label(look="muted", wrap=True), label(look="muted", wrap=True)
        self._detail.setMinimumWidth(1)
        self._changes = tab_button("", partial(self._trigger_action, CardAction.CHANGES), "quiet")
        self._changes.setObjectName("changed")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Progress")
        self._more = icon_button(icon(theme, "ellipsis"), "More", self._show_menu)
        self._more.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        head = beside(self._mark, Stretch(self._title), self._time, gap=INDENT - MARK_SIZE)
        lines = (self._detail, self._request, self._warning, self._notes, self._spent, self._bar)
        body = stack(*lines, gap=2, margins=(INDENT, 0, 0, 0))
        if content.depth:
            head.addWidget(self._more)
        else:
            buttons = map(self._action_button, content.actions)
            body.addLayout(beside(*buttons, None, self._more, gap=6, margins=(0, GRID, 0, 0)))
        body.addWidget(self._changes, alignment=Qt.AlignmentFlag.AlignLeft)
        margins = (2 * GRID, GRID, 2 * GRID, 6) if content.depth else (2 * GRID, 2 * GRID, 3 * GRID, 2 * GRID)
        self.setLayout(stack(head, body, gap=0 if content.depth else 2, margins=margins))
        self._more.setVisible(content.run is not None and not content.run.terminal)
        self._draw()

    def show_content(self, content: CardContent) -> None:
        before, self._content = self._content, content
        if content != replace(before, time=content.time):
            self._draw()
        elif content.time != before.time:  # Fully redrawing every card on each tick would delay typing.
            self._show_time()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._trigger_action(CardAction.OPEN)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.hasFocus() and event.key() in OPENING_KEYS:
            self._trigger_action(CardAction.OPEN)
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if not self._more.isHidden():
            self._show_menu(event.globalPos())

    def _action_button(self, action: CardAction) -> QPushButton:
        look: ButtonLook = "primary" if action is CardAction.REVIEW else "plain"
        return tab_button(action, partial(self._trigger_action, action), look)

    def _draw(self) -> None:
        content = self._content
        self._mark.set_icon(content.mark.icon, content.mark.token)
        for line, text in (
            (self._title, content.title),
            (self._detail, content.detail),
            (self._request, content.request_text),
            (self._notes, content.notes),
            (self._spent, content.spent or _NOTHING_SPENT * _reserves_usage_line(content)),
        ):
            line.setText(text)
            line.setVisible(bool(text))
        restyle(self._request, "small" if content.is_prose else "code")
        self._warning.put(content.warning, "bad" if content.work else "attention")
        changed = content.run.changed if content.run and not content.depth else 0
        self._changes.setText(f"{wording.count(changed, 'file')} changed")
        self._changes.setVisible(changed > 0)
        self._bar.setValue(content.percent or 0)
        self._bar.setVisible(content.percent is not None)
        restyle(self._bar, "plain" if content.live or content.work else "muted")
        restyle(self, _LOOKS.get(content.mark, "plain"))
        self.setAccessibleName(f"{content.title} · {content.mark.meaning}")
        self._show_time()

    def _show_time(self) -> None:
        self._time.setText(self._content.time)
        self._time.setVisible(bool(self._content.time))
        self.setToolTip(tooltip(self._content.accessible_text))

    def _show_menu(self, where: QPoint | None = None) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        content = self._content
        suspend = (CardAction.SUSPEND,) if content.prompt and content.live else ()
        unseen = (CardAction.STEER, *content.actions) if content.depth else suspend
        controls = () if content.run and content.run.routine else (*unseen, CardAction.LIMITS)
        for action in (*controls, CardAction.OPEN):
            menu.addAction(action, partial(self._trigger_action, action))
        menu.popup(where or self._more.mapToGlobal(self._more.rect().bottomLeft()))

    def _trigger_action(self, action: CardAction) -> None:
        self._on_action(action, self._content)


def _reserves_usage_line(content: CardContent) -> bool:
    """Whether to reserve the usage line from the start, so that a run's first step moves no cards below."""
    run = content.run
    return bool(run and run.is_live and not (run.terminal or run.routine or content.prompt or content.depth))

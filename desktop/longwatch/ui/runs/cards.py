"""The card of a run that has not ended, or of one of its prompts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Final, TypeAlias

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QMenu,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from longwatch.core import wording
from longwatch.core.prompts import Prompt
from longwatch.core.sandbox import Restart
from longwatch.ui.kit.controls import (
    Line,
    button,
    column,
    icon_button,
    label,
    restyle,
    row,
    set_tab_order,
    tab_stops,
    tooltip,
)
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.layout import Text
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
from longwatch.ui.sandbox.restart_cards import sandbox_card_content
from longwatch.ui.shell.run_marks import NEEDS_YOU, QUEUED, RESTING
from longwatch.ui.shell.state import State

ActionHandler: TypeAlias = Callable[[CardAction, CardContent], None]
SectionItem: TypeAlias = NestedRun | Prompt | Restart | ImageBuild

_CARDS_AT_A_TIME: Final = 20
_WORKERS_AT_FIRST: Final = 4


class CardSections(QScrollArea):
    """It is no taller than its cards, so that the finished runs begin where they end."""

    def __init__(
        self,
        theme: Theme,
        state: State,
        act: ActionHandler,
        resume_all: Callable[[], object],
        refresh: Callable[[], None],
    ) -> None:
        super().__init__(widgetResizable=True)
        self.setObjectName("runs")
        self.setAccessibleName("Runs")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._sections = {group: _Section(theme, state, group, act, refresh) for group in PanelSection}
        self._resume_all = button("Resume all", resume_all, "quiet")
        self._resume_all.setObjectName("link")
        self._resume_all.setFocusPolicy(Qt.FocusPolicy.TabFocus)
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

    def show_members(self, members: Mapping[PanelSection, Sequence[SectionItem]], now: float) -> None:
        order: list[QWidget] = []
        for group, section in self._sections.items():
            order += [self._resume_all] if group is PanelSection.SUSPENDED else []
            order += section.show_members(members[group], now)
        suspended = members[PanelSection.SUSPENDED]
        self._resume_all.setVisible(
            any(
                isinstance(each, NestedRun) and not (each.depth or each.run.over_budget) for each in suspended
            )
        )
        if order != self._order:
            self._order = order
            set_tab_order([self, *(stop for part in order for stop in tab_stops(part))])

    def _make_room_for_bar(self, _least: int, most: int) -> None:
        """The scroll bar takes the place of the margin, so that the cards keep their width."""
        self._parts.setContentsMargins(3 * GRID, 0, 0 if most else 3 * GRID, GRID)
        restyle(self, "clipped" if most else "plain")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self.widget() and event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize):
            content = self._content
            wrapped = content.heightForWidth(content.width())
            height = wrapped if wrapped >= 0 else content.sizeHint().height()
            self.setMaximumHeight(height + 2 * self.frameWidth())
        return super().eventFilter(watched, event)


class _Section(QWidget):
    def __init__(
        self, theme: Theme, state: State, group: PanelSection, act: ActionHandler, refresh: Callable[[], None]
    ) -> None:
        super().__init__()
        self._theme, self._state, self._group, self._act, self._refresh = theme, state, group, act, refresh
        self._cards: dict[tuple[str, bool, int, tuple[CardAction, ...]], RunCard] = {}
        self._most = _CARDS_AT_A_TIME
        self._folds: dict[str, QPushButton] = {}
        """For each lead with a large crew, which would otherwise push all other runs out of sight."""
        self.setAttribute(Qt.WidgetAttribute.WA_StaticContents)
        self._heading = label(look="section")
        self._heading.setMinimumHeight(6 * GRID)
        self._more = button("", self._show_more, "quiet")
        self._more.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._list = column(spacing=6)
        self.head = row(margins=(GRID, 2 * GRID, 0, 0))
        self.head.addWidget(self._heading, 1)
        parts = column(self, spacing=2)
        parts.addLayout(self.head)
        parts.addLayout(self._list)
        parts.addWidget(self._more)
        self.hide()

    def show_members(self, members: Sequence[SectionItem], now: float) -> list[QWidget]:
        """Cards that stay are changed in place, so that none loses the focus or a click."""
        crews = _crews(members)
        self._most = min(self._most, max(len(crews), _CARDS_AT_A_TIME))
        cards, folds, self._cards, self._folds = self._cards, self._folds, {}, {}
        shown: list[QWidget] = []
        for lead, *workers in crews[: self._most]:
            fold = None
            if len(workers) > _WORKERS_AT_FIRST + 1:
                fold = self._folds[lead.id] = folds.pop(lead.id) if lead.id in folds else self._make_fold()
                more = f"Show {len(workers) - _WORKERS_AT_FIRST:,} more workers"
                fold.setText("Show fewer workers" if fold.isChecked() else more)
                workers = workers if fold.isChecked() else workers[:_WORKERS_AT_FIRST]
            for member in (lead, *workers):
                facts = self._describe(member, now)
                key = (member.id, facts.live, facts.depth, facts.verbs)
                card = cards.pop(key) if key in cards else RunCard(self._theme, facts, self._act)
                self._cards[key] = card
                card.show_facts(facts)
                shown.append(card)
            shown += [fold] if fold else []
        for gone in (*cards.values(), *folds.values()):
            self._list.removeWidget(gone)
            gone.hide()
            gone.deleteLater()
        for index, part in enumerate(shown):
            if self._list.indexOf(part) != index:
                self._list.removeWidget(part)
                self._list.insertWidget(index, part)
        left = len(crews[self._most :])
        self._heading.setText(f"{self._group} · {len(members):,}")
        self._more.setText(f"Show more · {left:,} left")
        self._more.setVisible(left > 0)
        self.setVisible(bool(members))
        return [*shown, self._more]

    def _make_fold(self) -> QPushButton:
        fold = button("", self._refresh, "quiet")
        fold.setObjectName("workers")
        fold.setCheckable(True)
        fold.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return fold

    def _describe(self, member: SectionItem, now: float) -> CardContent:
        if isinstance(member, NestedRun | Prompt):
            return card_content(self._state, member, now)
        return sandbox_card_content(self._state, member, now)

    def _show_more(self) -> None:
        self._most += _CARDS_AT_A_TIME
        self._refresh()


def _crews(members: Sequence[SectionItem]) -> list[list[SectionItem]]:
    """Each card that stands by itself, with those of the workers under it."""
    crews: list[list[SectionItem]] = []
    for member in members:
        if isinstance(member, NestedRun) and member.depth:
            crews[-1].append(member)
        else:
            crews.append([member])
    return crews


_LOOKS: Final = {NEEDS_YOU: "asking", QUEUED: "resting", RESTING: "resting"}
_NOTHING_SPENT: Final = "No tokens counted yet"


class RunCard(QFrame):
    def __init__(self, theme: Theme, facts: CardContent, act: ActionHandler) -> None:
        super().__init__()
        self.setObjectName("run")
        self.setProperty("depth", facts.depth)
        self._facts, self._act = facts, act
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._mark = Glyph(theme, facts.mark.icon, facts.mark.token, MARK_SIZE)
        self._title, self._time = Line(look="strong"), label(look="muted")
        # What a live run does changes at every step, and must not move the buttons under the pointer.
        changing = (facts.live and not facts.prompt) or facts.depth
        self._detail = Line(look="muted") if changing else label(look="muted", wrap=True)
        self._asked, self._warning = Line(look="code"), Text(look="attention", narrow=True)
        self._notes, self._spent = label(look="muted", wrap=True), label(look="muted", wrap=True)
        self._detail.setMinimumWidth(1)
        self._changes = button("", partial(self._do, CardAction.CHANGES), "quiet")
        self._changes.setObjectName("changed")
        self._changes.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Progress")
        self._more = icon_button(icon(theme, "ellipsis"), "More", self._offer_more)
        self._more.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        head = row(spacing=INDENT - MARK_SIZE)
        head.addWidget(self._mark)
        head.addWidget(self._title, 1)
        head.addWidget(self._time)
        body = column(margins=(INDENT, 0, 0, 0), spacing=2)
        for part in (self._detail, self._asked, self._warning, self._notes, self._spent, self._bar):
            body.addWidget(part)
        if facts.depth:
            head.addWidget(self._more)
        else:
            body.addLayout(self._buttons())
        body.addWidget(self._changes, alignment=Qt.AlignmentFlag.AlignLeft)
        margins = (2 * GRID, GRID, 2 * GRID, 6) if facts.depth else (2 * GRID, 2 * GRID, 3 * GRID, 2 * GRID)
        parts = column(self, margins=margins, spacing=0 if facts.depth else 2)
        parts.addLayout(head)
        parts.addLayout(body)
        self._more.setVisible(facts.run is not None and not facts.run.terminal)
        self._draw()

    def show_facts(self, facts: CardContent) -> None:
        before, self._facts = self._facts, facts
        if facts != replace(before, time=facts.time):
            self._draw()
        elif facts.time != before.time:  # All the cards tick at once, and a key would wait for them.
            self._show_time()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._do(CardAction.OPEN)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.hasFocus() and event.key() in OPENING_KEYS:
            self._do(CardAction.OPEN)
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if not self._more.isHidden():
            self._offer_more(event.globalPos())

    def _buttons(self) -> QHBoxLayout:
        buttons = row(margins=(0, GRID, 0, 0), spacing=6)
        for verb in self._facts.verbs:
            control = button(
                verb, partial(self._do, verb), "primary" if verb is CardAction.REVIEW else "plain"
            )
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            buttons.addWidget(control)
        buttons.addStretch()
        buttons.addWidget(self._more)
        return buttons

    def _draw(self) -> None:
        facts = self._facts
        self._mark.change(facts.mark.icon, facts.mark.token)
        for line, text in (
            (self._title, facts.title),
            (self._detail, facts.detail),
            (self._asked, facts.asked),
            (self._notes, facts.notes),
            (self._spent, facts.spent or _NOTHING_SPENT * _will_spend(facts)),
        ):
            line.setText(text)
            line.setVisible(bool(text))
        restyle(self._asked, "small" if facts.is_prose else "code")
        self._warning.put(facts.warning, "bad" if facts.work else "attention")
        changed = facts.run.changed if facts.run and not facts.depth else 0
        self._changes.setText(f"{wording.count(changed, 'file')} changed")
        self._changes.setVisible(changed > 0)
        self._bar.setValue(facts.percent or 0)
        self._bar.setVisible(facts.percent is not None)
        restyle(self._bar, "plain" if facts.live or facts.work else "muted")
        restyle(self, _LOOKS.get(facts.mark, "plain"))
        self.setAccessibleName(f"{facts.title} · {facts.mark.meaning}")
        self._show_time()

    def _show_time(self) -> None:
        self._time.setText(self._facts.time)
        self._time.setVisible(bool(self._facts.time))
        self.setToolTip(tooltip(self._facts.told))

    def _offer_more(self, where: QPoint | None = None) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        facts = self._facts
        suspend = (CardAction.SUSPEND,) if facts.prompt and facts.live else ()
        unseen = (CardAction.STEER, *facts.verbs) if facts.depth else suspend
        for verb in (
            (CardAction.OPEN,)
            if facts.run and facts.run.routine
            else (*unseen, CardAction.LIMITS, CardAction.OPEN)
        ):
            menu.addAction(verb, partial(self._do, verb))
        menu.popup(where or self._more.mapToGlobal(self._more.rect().bottomLeft()))

    def _do(self, verb: CardAction) -> None:
        self._act(verb, self._facts)


def _will_spend(facts: CardContent) -> bool:
    """Such a card has its line of usage from the start, or each first step would move all the cards below."""
    run = facts.run
    return bool(run and run.live and not (run.terminal or run.routine or facts.prompt or facts.depth))

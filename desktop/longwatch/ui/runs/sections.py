"""The cards under Needs you, Sandbox, Live and Suspended."""

from collections.abc import Callable, Mapping, Sequence
from typing import Final, TypeAlias

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QPushButton, QScrollArea, QWidget

from longwatch.core.prompts import Prompt
from longwatch.core.sandbox import Restart
from longwatch.ui.kit.controls import button, column, label, restyle, row, set_tab_order, tab_stops
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.cards import Act, Card
from longwatch.ui.runs.facts import Facts, Group, Placed, Verb, describe
from longwatch.ui.sandbox.facts import describe_work
from longwatch.ui.sandbox.work import Build
from longwatch.ui.shell.state import State

Member: TypeAlias = Placed | Prompt | Restart | Build

_CARDS_AT_A_TIME: Final = 20
_WORKERS_AT_FIRST: Final = 4


class Sections(QScrollArea):
    """It is no taller than its cards, so that the finished runs begin where they end."""

    def __init__(
        self,
        theme: Theme,
        state: State,
        act: Act,
        resume_all: Callable[[], object],
        refresh: Callable[[], None],
    ) -> None:
        super().__init__(widgetResizable=True)
        self.setObjectName("runs")
        self.setAccessibleName("Runs")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._sections = {group: _Section(theme, state, group, act, refresh) for group in Group}
        self._resume_all = button("Resume all", resume_all, "quiet")
        self._resume_all.setObjectName("link")
        self._resume_all.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._sections[Group.SUSPENDED].head.addWidget(self._resume_all)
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

    def show_members(self, members: Mapping[Group, Sequence[Member]], now: float) -> None:
        order: list[QWidget] = []
        for group, section in self._sections.items():
            order += [self._resume_all] if group is Group.SUSPENDED else []
            order += section.show_members(members[group], now)
        suspended = members[Group.SUSPENDED]
        self._resume_all.setVisible(
            any(isinstance(each, Placed) and not (each.depth or each.run.over_budget) for each in suspended)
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
        self, theme: Theme, state: State, group: Group, act: Act, refresh: Callable[[], None]
    ) -> None:
        super().__init__()
        self._theme, self._state, self._group, self._act, self._refresh = theme, state, group, act, refresh
        self._cards: dict[tuple[str, bool, int, tuple[Verb, ...]], Card] = {}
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

    def show_members(self, members: Sequence[Member], now: float) -> list[QWidget]:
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
                card = cards.pop(key) if key in cards else Card(self._theme, facts, self._act)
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

    def _describe(self, member: Member, now: float) -> Facts:
        if isinstance(member, Placed | Prompt):
            return describe(self._state, member, now)
        return describe_work(self._state, member, now)

    def _show_more(self) -> None:
        self._most += _CARDS_AT_A_TIME
        self._refresh()


def _crews(members: Sequence[Member]) -> list[list[Member]]:
    """Each card that stands by itself, with those of the workers under it."""
    crews: list[list[Member]] = []
    for member in members:
        if isinstance(member, Placed) and member.depth:
            crews[-1].append(member)
        else:
            crews.append([member])
    return crews

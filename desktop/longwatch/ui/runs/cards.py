"""The card of a run that has not ended, or of one of its prompts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Final, TypeAlias

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QProgressBar, QSizePolicy

from longwatch.core import wording
from longwatch.ui.kit.controls import Line, button, column, icon_button, label, restyle, row, tooltip
from longwatch.ui.kit.icons import Glyph, icon
from longwatch.ui.kit.layout import Text
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.facts import Facts, Verb
from longwatch.ui.shell.run_marks import NEEDS_YOU, QUEUED, RESTING

Act: TypeAlias = Callable[[Verb, Facts], None]

MARK: Final = 14
INDENT: Final = MARK + 6
OPENING_KEYS: Final = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)

_LOOKS: Final = {NEEDS_YOU: "asking", QUEUED: "resting", RESTING: "resting"}
_NOTHING_SPENT: Final = "No tokens counted yet"


class Card(QFrame):
    def __init__(self, theme: Theme, facts: Facts, act: Act) -> None:
        super().__init__()
        self.setObjectName("run")
        self.setProperty("depth", facts.depth)
        self._facts, self._act = facts, act
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._mark = Glyph(theme, facts.mark.icon, facts.mark.token, MARK)
        self._title, self._time = Line(look="strong"), label(look="muted")
        # What a live run does changes at every step, and must not move the buttons under the pointer.
        changing = (facts.live and not facts.prompt) or facts.depth
        self._detail = Line(look="muted") if changing else label(look="muted", wrap=True)
        self._asked, self._warning = Line(look="code"), Text(look="attention", narrow=True)
        self._notes, self._spent = label(look="muted", wrap=True), label(look="muted", wrap=True)
        self._detail.setMinimumWidth(1)
        self._changes = button("", partial(self._do, Verb.CHANGES), "quiet")
        self._changes.setObjectName("changed")
        self._changes.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Progress")
        self._more = icon_button(icon(theme, "ellipsis"), "More", self._offer_more)
        self._more.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        head = row(spacing=INDENT - MARK)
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

    def show_facts(self, facts: Facts) -> None:
        before, self._facts = self._facts, facts
        if facts != replace(before, time=facts.time):
            self._draw()
        elif facts.time != before.time:  # All the cards tick at once, and a key would wait for them.
            self._show_time()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._do(Verb.OPEN)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.hasFocus() and event.key() in OPENING_KEYS:
            self._do(Verb.OPEN)
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if not self._more.isHidden():
            self._offer_more(event.globalPos())

    def _buttons(self) -> QHBoxLayout:
        buttons = row(margins=(0, GRID, 0, 0), spacing=6)
        for verb in self._facts.verbs:
            control = button(verb, partial(self._do, verb), "primary" if verb is Verb.REVIEW else "plain")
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
        suspend = (Verb.SUSPEND,) if facts.prompt and facts.live else ()
        unseen = (Verb.STEER, *facts.verbs) if facts.depth else suspend
        for verb in (Verb.OPEN,) if facts.run and facts.run.routine else (*unseen, Verb.LIMITS, Verb.OPEN):
            menu.addAction(verb, partial(self._do, verb))
        menu.popup(where or self._more.mapToGlobal(self._more.rect().bottomLeft()))

    def _do(self, verb: Verb) -> None:
        self._act(verb, self._facts)


def _will_spend(facts: Facts) -> bool:
    """Such a card has its line of usage from the start, or each first step would move all the cards below."""
    run = facts.run
    return bool(run and run.live and not (run.terminal or run.routine or facts.prompt or facts.depth))

"""The servers of other apps, a card each: what one will run, and what became of it."""

from collections.abc import Callable, Sequence
from typing import Final

from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from longwatch.core.mcp_imports import BadEntry, Candidate, Source
from longwatch.ui.kit.cards import Card
from longwatch.ui.kit.controls import Line, label, tooltip
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.layout import Text, beside, show_part, stack
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.state import State

_BADGES: Final = {"changed": "Changed", "present": "Already set up", "repeated": "Listed above"}


class CandidateCard(Card):
    def __init__(self, theme: Theme, candidate: Candidate) -> None:
        super().__init__(theme, "globe" if candidate.server.url else "plug", candidate.name)
        self.candidate = candidate
        self.mark(_BADGES.get(candidate.status, ""))
        self.lines.addWidget(Text(" ".join(candidate.remarks), "muted"))


class ChoiceCard(CandidateCard):
    """One that can be imported, with a box in place of its icon."""

    def __init__(self, theme: Theme, candidate: Candidate) -> None:
        super().__init__(theme, candidate)
        self.lines.insertWidget(1, Text("\n".join(candidate.lines), "code", selectable=True))
        self.box = named(QCheckBox(), f"Import {candidate.name}")
        self.box.setAccessibleDescription(" ".join([*candidate.lines, *candidate.remarks]))
        self.box.setProperty("setup", "pick")
        self.body.replaceWidget(self.glyph, self.box)
        self.glyph.hide()
        if titles := ", ".join(each.title for each in candidate.wanted):
            self.lines.addWidget(Text(f"You will be asked for: {titles}", "attention"))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.box.click()


def fault_card(theme: Theme, entry: BadEntry) -> Card:
    card = Card(theme, "triangle-alert", entry.name, entry.reason)
    card.glyph.change("triangle-alert", "attention")
    card.mark("Skipped")
    return card


class SourceList(QWidget):
    """Each source's servers under its name."""

    def __init__(self, theme: Theme, state: State, make: Callable[[Candidate], Card]) -> None:
        super().__init__()
        self._theme, self._state, self._make = theme, state, make
        self._sections: list[QWidget] = []
        self._column = stack(gap=5 * GRID)
        self.setLayout(self._column)

    def put(self, sources: Sequence[Source]) -> None:
        for gone in self._sections:
            self._column.removeWidget(gone)
            gone.hide()
            gone.deleteLater()
        self._sections = [self._section(source) for source in sources]
        for section in self._sections:
            self._column.addWidget(section)
        show_part(self, bool(sources))

    def _section(self, source: Source) -> QWidget:
        path = Line(self._state.short_path(source.path or ""), "muted")
        path.setToolTip(tooltip(source.path or ""))
        heading = beside(label(source.app or ("File" if source.path else "Pasted text"), "section"), path)
        heading.setStretchFactor(path, 1)
        unread = [BadEntry(name="This file cannot be read", reason=source.problem)] if source.problem else []
        faults = (fault_card(self._theme, entry) for entry in (*source.bad, *unread))
        section = QWidget()
        section.setLayout(stack(heading, *map(self._make, source.servers), *faults))
        return section

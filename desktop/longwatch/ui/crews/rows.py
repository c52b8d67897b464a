"""The rows of a crew's workers and of their messages."""

from dataclasses import dataclass
from datetime import datetime
from typing import Final, Self

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter

from longwatch.core import wording
from longwatch.core.crews import Crew, Letter
from longwatch.core.runs import Run
from longwatch.ui.crews.words import doing, gist, spent_by
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.runs.cards import INDENT, MARK
from longwatch.ui.runs.painted_list import write
from longwatch.ui.shell.run_marks import Mark, mark_of
from longwatch.ui.transcript.typeset import weighted

_TITLE_CHARACTERS: Final = 44


@dataclass(frozen=True)
class CrewRow:
    theme: Theme
    chat: str
    """The one that it opens."""
    mark: Mark
    title: str
    text: str
    aside: str
    depth: int = 0

    @classmethod
    def of_worker(cls, theme: Theme, crew: Crew, run: Run, depth: int) -> Self:
        return cls(
            theme,
            run.chat,
            mark_of(run),
            wording.one_line(run.title, _TITLE_CHARACTERS),
            doing(run),
            spent_by(crew, run),
            depth,
        )

    @classmethod
    def of_letter(cls, theme: Theme, letter: Letter) -> Self:
        mark, title = Mark("message-square", "muted", "Message"), f"{letter.sender.name} → {letter.to}"
        when = f"{datetime.fromtimestamp(letter.at).astimezone():%H:%M:%S}"
        return cls(theme, letter.sender.chat, mark, title, gist(letter.text), when)

    @property
    def told(self) -> str:
        return " · ".join(filter(None, (self.title, self.text, self.aside)))

    def paint(self, painter: QPainter, area: QRect, *, hovered: bool, focused: bool) -> None:
        colours, font = self.theme.colours, self.theme.small
        painter.setPen(QColor(colours.accent) if focused else Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colours.hover if hovered else "transparent"))
        painter.drawRoundedRect(area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), GRID, GRID)
        line = area.adjusted(3 * GRID + self.depth * INDENT, 0, -2 * GRID, 0)
        place = QRect(line.left(), line.center().y() - MARK // 2 + 1, MARK, MARK)
        paint_icon(painter, place, self.mark.icon, vars(colours)[self.mark.token])
        line.adjust(
            INDENT, 0, -write(painter, line, self.aside, font, colours.muted, right=True) - 3 * GRID, 0
        )
        line.adjust(write(painter, line, self.title, weighted(font, 1), colours.text) + 3 * GRID, 0, 0, 0)
        write(painter, line, self.text, font, colours.muted)

"""The plugins' pieces of the status bar."""

from typing import Final

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from longwatch.ui.kit.controls import Line, tooltip
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.state import State

_GAP: Final = 4 * GRID
_TOOLTIP_CHARACTERS: Final = 2000


class SegmentStrip(QWidget):
    """It has no layout and so asks for no room. In what is left over, the highest priorities show."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._lines: list[Line] = []
        state.segments_changed.connect(self._refresh)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _refresh(self) -> None:
        segments = self._state.segments
        while len(self._lines) > len(segments):
            (gone := self._lines.pop()).hide()
            gone.deleteLater()
        while len(self._lines) < len(segments):
            self._lines.append(line := Line(look="muted"))
            line.setParent(self)
            line.ensurePolished()
        for line, segment in zip(self._lines, segments, strict=True):
            told = (segment.tooltip or segment.text)[:_TOOLTIP_CHARACTERS]
            line.setText(segment.text)
            line.setToolTip(tooltip(f"{segment.plugin}: {told}"))
        self._arrange()

    def _arrange(self) -> None:
        """From the right. The first is shortened before it goes, since it matters most."""
        right = self.width() - _GAP
        for line in self._lines:
            width = line.sizeHint().width()
            if line is self._lines[0] and right > 3 * _GAP:
                width = min(width, right)
            line.setGeometry(right - width, 0, width, self.height())
            line.setVisible(width <= right)
            right -= width + _GAP

"""The foot of the window: the connection, MCP servers, where commands run, plugins, and today's cost."""

from collections.abc import Callable, Sequence
from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from longwatch.core import wording
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.controls import Line, label, row, tab_button, tooltip
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import dispose
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.shell.state import State

_GAP: Final = 4 * GRID
_TOOLTIP_CHARACTERS: Final = 2000


class SegmentStrip(QWidget):
    """The plugins' texts in the status bar. It asks for no room, and shows those that fit."""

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
            dispose(self._lines.pop())
        while len(self._lines) < len(segments):
            self._lines.append(line := Line(look="muted"))
            line.setParent(self)
            line.ensurePolished()
        for line, segment in zip(self._lines, segments, strict=True):
            details = (segment.tooltip or segment.text)[:_TOOLTIP_CHARACTERS]
            line.setText(segment.text)
            line.setToolTip(tooltip(f"{segment.plugin}: {details}"))
        self._arrange()

    def _arrange(self) -> None:
        """Place the texts from the right. The first matters most, so it is shortened before it is hidden."""
        right = self.width() - _GAP
        for line in self._lines:
            width = line.sizeHint().width()
            if line is self._lines[0] and right > 3 * _GAP:
                width = min(width, right)
            line.setGeometry(right - width, 0, width, self.height())
            line.setVisible(width <= right)
            right -= width + _GAP


_LINK: Final = {
    LinkState.CONNECTING: ("Connecting…", "attention"),
    LinkState.CONNECTED: ("Connected", "good"),
    LinkState.DOWN: ("Not connected", "bad"),
}
_LONGEST_HOST: Final = 28


class StatusBar(QWidget):
    def __init__(
        self, theme: Theme, state: State, choose_host: Callable[[], object], items: Sequence[QWidget]
    ) -> None:
        super().__init__()
        self._theme, self._state = theme, state
        self._link = tab_button("", choose_host, "quiet")
        self._link.setToolTip(
            tooltip("The connection to the runtime, which does the work. Click to choose a host.")
        )
        self._today = label(look="muted")
        parts = row(self, margins=(GRID, 0, 4 * GRID, 0), spacing=GRID)
        for part in (self._link, *items):
            part.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            part.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
            parts.addWidget(part)
            parts.addSpacing(GRID)
        parts.addWidget(SegmentStrip(state), 1)
        parts.addWidget(self._today)
        for signal in (state.link_changed, state.usage_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        text, token = _LINK[self._state.link.state]
        if host := self._state.link.host:
            # Qt leaves no gap after an icon.
            text = f" {text.rstrip('…')} to {wording.one_line(host.target, _LONGEST_HOST)}"
        self._link.setText(text)
        self._link.setIcon(icon(self._theme, "server" if host else "bullet", token))
        today = self._state.today
        used, cost = wording.tokens(today.tokens), wording.cost(today.cost)
        self._today.setText(f"Today {used if today.cost is None else cost}" if self._state.settings else "")
        self._today.setToolTip(tooltip(f"{used} · {cost}"))

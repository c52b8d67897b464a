"""Widgets that prompt cards and dialogs share, so that nobody agrees by accident or to unseen text."""

import math
import re
from collections.abc import Callable
from typing import Final

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QColor, QFont, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QBoxLayout, QLabel

from longwatch.core.forms import Option
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.transcript.row_view import column, frame
from longwatch.ui.transcript.text_boxes import TextBox
from longwatch.ui.transcript.text_layout import qt_length

_HOST: Final = re.compile(r"[A-Za-z][\w+.-]*://(?:[^/?#]*@)?([^/?#]*)")
"""What stands before an `@` only looks like a host."""
INPUT_DELAY_MS: Final = 500


class Countdown(QLabel):
    """The time left until a prompt closes."""

    def __init__(self, closes_at: float, now: Callable[[], float]) -> None:
        super().__init__()
        self.setProperty("look", "muted")
        self._closes_at, self._now = closes_at, now
        ticks = QTimer(self, interval=250)
        ticks.timeout.connect(self._show_time_left)
        ticks.start()
        self._show_time_left()

    def _show_time_left(self) -> None:
        minutes, seconds = divmod(math.ceil(max(self._closes_at - self._now(), 0)), 60)
        left = f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60:,} h {minutes % 60} min"
        self.setText(f"Closes in {left}")


class AddressBox(TextBox):
    """A web address in full, with its host highlighted."""

    def __init__(self, theme: Theme, address: str) -> None:
        super().__init__(reveal_invisible(address), "Address")
        self._theme = theme
        self._highlight_host()
        theme.changed.connect(self._highlight_host)

    def _highlight_host(self) -> None:
        if host := _HOST.match(text := self.toPlainText()):
            cursor, look = QTextCursor(self.document()), QTextCharFormat()
            start, end = host.span(1)
            cursor.setPosition(qt_length(text[:start]))
            cursor.setPosition(qt_length(text[:end]), QTextCursor.MoveMode.KeepAnchor)
            look.setFontWeight(QFont.Weight.Bold)
            look.setBackground(QColor(self._theme.colours.selection))
            cursor.setCharFormat(look)


def is_consent(option: Option) -> bool:
    return option.value in ("allow", "yes")


def add_must_read_box(layout: QBoxLayout, box: TextBox, sides: int = 3 * GRID, ends: int = 2 * GRID) -> None:
    """Add text that is to be read whole before answering."""
    border = frame("promptBox")
    column(border, sides=sides, top=ends, bottom=ends).addWidget(box)
    more = label("There is more than fits. Scroll the box to read it all.", "attention", wrap=True)
    layout.addWidget(border)
    layout.addWidget(more)
    more.hide()
    box.verticalScrollBar().rangeChanged.connect(lambda _least, most: more.setVisible(most > 0))
    stop_at_if_scrollable(box)


def stop_at_if_scrollable(box: TextBox) -> None:
    """Make a box a Tab stop only while it has something to scroll."""

    def note_overflow(_least: int, most: int) -> None:
        box.setFocusPolicy(Qt.FocusPolicy.StrongFocus if most > 0 else Qt.FocusPolicy.ClickFocus)

    note_overflow(0, 0)
    box.verticalScrollBar().rangeChanged.connect(note_overflow)

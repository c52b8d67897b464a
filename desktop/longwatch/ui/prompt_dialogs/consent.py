"""What cards and dialogs share, so that nobody agrees by accident or to what they have not seen."""

from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout

from longwatch.core.options import Option
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.boxes import TextBox
from longwatch.ui.transcript.row_view import column, frame

DEAF_MILLISECONDS: Final = 500


def is_consent(option: Option) -> bool:
    return option.value in ("allow", "yes")


def add_box(layout: QBoxLayout, box: TextBox, sides: int = 3 * GRID, ends: int = 2 * GRID) -> None:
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
    """Tab stops at a box only if there is something to scroll."""

    def note_overflow(_least: int, most: int) -> None:
        box.setFocusPolicy(Qt.FocusPolicy.StrongFocus if most > 0 else Qt.FocusPolicy.ClickFocus)

    note_overflow(0, 0)
    box.verticalScrollBar().rangeChanged.connect(note_overflow)

"""Helpers that lay out widgets on the 4 px grid, and a label that wraps."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Final, Self, TypeAlias

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QBoxLayout, QLabel, QLayout, QScrollArea, QWidget

from longwatch.ui.kit.controls import LabelLook, column, label, restyle, row
from longwatch.ui.kit.theme import GRID

Part: TypeAlias = QWidget | QLayout | None
"""None stands for the space that is left over."""

_LAYOUT_MS: Final = 50
_UNBREAKABLE, _UNBREAKABLE_IF_NARROW = (re.compile(rf"[^\s/-]{{{most}}}(?=[^\s/-])") for most in (48, 16))


class WrappedText(QLabel):
    """Plain text of any length. It wraps, and never makes its page wider."""

    def __init__(
        self, text: str = "", look: LabelLook = "body", *, selectable: bool = False, narrow: bool = False
    ) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self._unbreakable = _UNBREAKABLE_IF_NARROW if narrow else _UNBREAKABLE
        self.setProperty("look", look)
        self.setMinimumWidth(1)
        if selectable:
            self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.put(text)

    @classmethod
    def placeholder(cls, text: str) -> Self:
        """Make the text that is shown in place of an empty list."""
        widget = cls(text, "muted")
        widget.setProperty("setup", "empty")
        widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
        return widget

    def put(self, text: str, look: LabelLook | None = None) -> None:
        """Change the text. With none, the label takes no room."""
        self.plain = text
        # A label breaks lines only between words, and would cut off the end of a very long one.
        self.setText(self._unbreakable.sub("\\g<0>\N{ZERO WIDTH SPACE}", text))
        if look:
            restyle(self, look)
        show_part(self, bool(text))


def show_part(widget: QWidget, shown: bool) -> None:
    """Show or hide a widget that may have no parent yet. Showing one without would open a window."""
    if widget.parentWidget() or not shown:
        widget.setVisible(shown)


def beside(*parts: Part, gap: int = 2 * GRID) -> QBoxLayout:
    """Lay out parts from left to right."""
    return _add_parts(row(spacing=gap), parts)


def stack(*parts: Part, gap: int = 2 * GRID) -> QBoxLayout:
    """Lay out parts from top to bottom."""
    return _add_parts(column(spacing=gap), parts)


def section(title: str, *parts: Part, action: QWidget | None = None) -> QWidget:
    """Parts under a small heading, with an action at the heading's other end."""
    heading = beside(label(title, "section"), None)
    if action:
        heading.addWidget(action)
    widget = QWidget()
    widget.setLayout(stack(heading, *parts))
    return widget


def reveal(widget: QWidget) -> None:
    """Scroll to a widget, once its page has made room for what just appeared."""
    area = widget.parentWidget()
    while area:
        if isinstance(area, QScrollArea):
            QTimer.singleShot(_LAYOUT_MS, widget, partial(area.ensureWidgetVisible, widget, 0, 6 * GRID))
        area = area.parentWidget()


def in_reading_order(layout: QLayout) -> Iterator[QWidget]:
    """The widgets of a layout that Tab can stop at."""
    for part in _layout_children(layout):
        if isinstance(part, QLayout):
            yield from in_reading_order(part)
        elif widget := part.widget() if isinstance(part, QScrollArea) else part:
            if widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
                yield widget
            elif inner := widget.layout():
                yield from in_reading_order(inner)


def _layout_children(layout: QLayout) -> list[QWidget | QLayout]:
    """The layout's children in order. Not by `itemAt`: PySide keeps freed items and mixes them up."""
    owner = layout.parentWidget()
    assert owner
    near = (each for each in (*owner.children(), *layout.children()) if isinstance(each, QWidget | QLayout))
    places = {layout.indexOf(each): each for each in near}
    return [places[place] for place in sorted(places) if place >= 0]


def _add_parts(box: QBoxLayout, parts: tuple[Part, ...]) -> QBoxLayout:
    for part in parts:
        if part is None:
            box.addStretch(1)
        elif isinstance(part, QWidget):
            box.addWidget(part)
        else:
            box.addLayout(part)
    return box

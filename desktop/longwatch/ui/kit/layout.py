"""Helpers that lay out widgets on the 4 px grid, and a label that wraps."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Final, NamedTuple, Self, TypeAlias

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QAbstractItemView,
    QBoxLayout,
    QFrame,
    QLabel,
    QLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from longwatch.ui.kit.controls import LabelLook, Margins, column, label, restyle, row
from longwatch.ui.kit.theme import GRID


class Stretch(NamedTuple):
    """A part that takes the room that is left over, shared with others by `factor`."""

    part: QWidget | QLayout
    factor: int = 1


Part: TypeAlias = QWidget | QLayout | Stretch | None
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

    @classmethod
    def overlay_for(cls, view: QAbstractItemView) -> Self:
        """Make the text that is shown in the middle of an item view while that is empty."""
        widget = cls(look="muted")
        widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
        view.viewport().setLayout(stack(widget))
        return widget

    def put(self, text: str, look: LabelLook | None = None) -> None:
        """Change the text. With none, the label takes no room."""
        self.plain = text
        # A label breaks lines only between words, and would cut off the end of a very long one.
        self.setText(self._unbreakable.sub("\\g<0>\N{ZERO WIDTH SPACE}", text))
        if look:
            restyle(self, look)
        show_part(self, bool(text))


class Banner(QFrame):
    """A line above the chat, which is hidden until it has something to say."""

    def fill(self, *parts: Part, warning: bool = False) -> None:
        """Lay out the parts left to right, and hide. A warning is tinted, and taller than an offer."""
        self.setObjectName("banner" if warning else "offer")
        ends = 2 * GRID if warning else GRID
        self.setLayout(beside(*parts, margins=(4 * GRID, ends, 3 * GRID, ends)))
        self.hide()


def show_part(widget: QWidget, shown: bool) -> None:
    """Show or hide a widget that may have no parent yet. Showing one without would open a window."""
    if widget.parentWidget() or not shown:
        widget.setVisible(shown)


def beside(*parts: Part, gap: int = 2 * GRID, margins: Margins = (0, 0, 0, 0)) -> QBoxLayout:
    """Lay out parts from left to right."""
    return _add_parts(row(spacing=gap, margins=margins), parts)


def stack(*parts: Part, gap: int = 2 * GRID, margins: Margins = (0, 0, 0, 0)) -> QBoxLayout:
    """Lay out parts from top to bottom."""
    return _add_parts(column(spacing=gap, margins=margins), parts)


def shrinkable_column(
    owner: QWidget, *, sides: int = 0, top: int = 0, bottom: int = 0, spacing: int = 0
) -> QVBoxLayout:
    """Give a widget a vertical layout that lets it be narrower than its content."""
    layout = column(owner, margins=(sides, top, sides, bottom), spacing=spacing)
    layout.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
    return layout


def section(title: str, *parts: Part, action: QWidget | None = None) -> QWidget:
    """Parts under a small heading, with an action at the heading's other end."""
    heading = beside(label(title, "section"), None)
    if action:
        heading.addWidget(action)
    return boxed(stack(heading, *parts))


def boxed(layout: QLayout) -> QWidget:
    """Put a layout in a widget, so that it can be shown and hidden as one."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def framed(style: str, layout: QLayout) -> QFrame:
    """Put a layout in a frame, which the style sheet draws by its `setup` property."""
    frame = QFrame()
    frame.setProperty("setup", style)
    frame.setLayout(layout)
    return frame


def named_frame(name: str) -> QFrame:
    """Make an empty frame, which the style sheet draws by its object name."""
    frame = QFrame()
    frame.setObjectName(name)
    return frame


def dispose(widget: QWidget) -> None:
    """Hide a widget now, and delete it once the current event is over."""
    widget.hide()
    widget.deleteLater()


def reveal(widget: QWidget) -> None:
    """Scroll to a widget, once its page has made room for what just appeared."""
    area = widget.parentWidget()
    while area:
        if isinstance(area, QScrollArea):
            QTimer.singleShot(_LAYOUT_MS, widget, partial(area.ensureWidgetVisible, widget, 0, 6 * GRID))
        area = area.parentWidget()


def tab_stops_in_order(layout: QLayout) -> Iterator[QWidget]:
    for part in _layout_children(layout):
        if isinstance(part, QLayout):
            yield from tab_stops_in_order(part)
        elif widget := part.widget() if isinstance(part, QScrollArea) else part:
            if widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
                yield widget
            elif inner := widget.layout():
                yield from tab_stops_in_order(inner)


def _layout_children(layout: QLayout) -> list[QWidget | QLayout]:
    """The layout's children in order. Not by `itemAt`: PySide keeps freed items and mixes them up."""
    owner = layout.parentWidget()
    assert owner
    near = (each for each in (*owner.children(), *layout.children()) if isinstance(each, QWidget | QLayout))
    places = {layout.indexOf(each): each for each in near}
    return [places[place] for place in sorted(places) if place >= 0]


def _add_parts(box: QBoxLayout, parts: tuple[Part, ...]) -> QBoxLayout:
    for part in parts:
        inner, factor = part if isinstance(part, Stretch) else (part, 0)
        if inner is None:
            box.addStretch(1)
        elif isinstance(inner, QWidget):
            box.addWidget(inner, factor)
        else:
            box.addLayout(inner, factor)
    return box

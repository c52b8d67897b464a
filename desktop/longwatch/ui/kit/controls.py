"""Labels and buttons that show any text as plain text. Their looks are in resources/themes/base.qss."""

import html
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Final, Literal, TypeAlias

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from longwatch.ui.kit.theme import ICON

LabelLook: TypeAlias = Literal[
    "body", "small", "strong", "heading", "muted", "section", "code", "good", "attention", "bad"
]
ButtonLook: TypeAlias = Literal["plain", "primary", "quiet", "danger"]
Margins: TypeAlias = tuple[int, int, int, int]

LONGEST_LINE: Final = 1 << 20
"""For a one-line field that takes an answer. Left alone, Qt silently cuts a paste at 32,767 characters."""
_TOOLTIP_COLUMNS: Final = 80


class Line(QLabel):
    """One line of text that ends in an ellipsis where room runs out."""

    def __init__(
        self, text: str = "", look: LabelLook = "body", cut: Qt.TextElideMode = Qt.TextElideMode.ElideRight
    ) -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText)
        self._cut = cut
        self.setProperty("look", look)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def elided_text(self) -> str:
        return self.fontMetrics().elidedText(self.text(), self._cut, self.contentsRect().width() + 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawText(self.contentsRect(), self.alignment(), self.elided_text())


def label(text: str = "", look: LabelLook = "body", *, wrap: bool = False) -> QLabel:
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("look", look)
    return widget


def button(text: str, on_click: Callable[[], object], look: ButtonLook = "plain") -> QPushButton:
    widget = QPushButton(literal(text), autoDefault=False)
    widget.setProperty("look", look)
    widget.clicked.connect(lambda: on_click())
    return widget


def tab_button(text: str, on_click: Callable[[], object], look: ButtonLook = "plain") -> QPushButton:
    """A button that Tab reaches, but that does not take the focus when it is clicked."""
    widget = button(text, on_click, look)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return widget


def icon_button(icon: QIcon, name: str, on_click: Callable[[], object]) -> QToolButton:
    widget = QToolButton()
    widget.setIcon(icon)
    widget.setIconSize(QSize(ICON, ICON))
    widget.setAccessibleName(name)
    widget.setToolTip(tooltip(name))
    widget.clicked.connect(lambda: on_click())
    return widget


def row(owner: QWidget | None = None, *, margins: Margins = (0, 0, 0, 0), spacing: int = 0) -> QHBoxLayout:
    """Make a horizontal layout, with no margins or spacing unless they are given."""
    layout = QHBoxLayout(owner) if owner else QHBoxLayout()
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    return layout


def column(owner: QWidget | None = None, *, margins: Margins = (0, 0, 0, 0), spacing: int = 0) -> QVBoxLayout:
    """Make a vertical layout, with no margins or spacing unless they are given."""
    layout = QVBoxLayout(owner) if owner else QVBoxLayout()
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    return layout


def restyle(widget: QWidget, look: str) -> None:
    """Change a widget's `look`. Qt reads that property only when the widget is polished."""
    if widget.property("look") != look:
        widget.setProperty("look", look)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def tab_stops(part: QWidget) -> list[QWidget]:
    return [
        each for each in (part, *part.findChildren(QWidget)) if each.focusPolicy() & Qt.FocusPolicy.TabFocus
    ]


def set_tab_order(stops: Iterable[QWidget]) -> None:
    """Make Tab visit `stops` in this order, and not in the order in which they joined the window."""
    for first, second in pairwise(stops):
        QWidget.setTabOrder(first, second)


def typed_in(field: QPlainTextEdit) -> str:
    """The field's exact text. `toPlainText` would turn no-break spaces into plain ones."""
    text = field.document().toRawText()
    return text.replace("\N{PARAGRAPH SEPARATOR}", "\n").replace("\N{LINE SEPARATOR}", "\n")


def literal(text: str) -> str:
    """Escape text for a button, tab or menu, where Qt would take `&` for a shortcut."""
    return text.replace("&", "&&")


def isolated(text: str) -> str:
    """Wrap text for the middle of a sentence, so that right-to-left words do not reorder the rest."""
    return f"\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}"


def tooltip(text: str) -> str:
    """Escape text for a tooltip, where Qt would render anything that looks like HTML."""
    # With word wrap on, Qt wraps even a few words.
    spacing = "pre-wrap" if any(len(line) > _TOOLTIP_COLUMNS for line in text.splitlines()) else "pre"
    return f"<p style='white-space: {spacing}'>{html.escape(text)}</p>" if text else ""


def has_focus_within(part: QWidget) -> bool:
    """Whether the window's focus is on `part` or inside it, even while the window is not active."""
    focused = part.window().focusWidget()
    return focused is not None and part.isAncestorOf(focused)

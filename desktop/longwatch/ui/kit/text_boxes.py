"""Read-only boxes for text and diffs, which grow with their content up to a limit and then scroll."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Final, Literal

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent, QTextLayout, QTextOption
from PySide6.QtWidgets import QBoxLayout, QFrame, QPlainTextEdit, QSizePolicy, QWidget

from longwatch.ui.kit.controls import label
from longwatch.ui.kit.display_text import DiffLine, diff_lines
from longwatch.ui.kit.layout import named_frame, shrinkable_column
from longwatch.ui.kit.theme import GRID, Theme

MOST_LINES: Final = 18
_LONGEST_WORD: Final = 2000


class DiffMargin(QWidget):
    """The line numbers and signs beside a diff, and the tint behind its lines."""

    def __init__(
        self, view: QPlainTextEdit, theme: Theme, indent: int, line: Callable[[int], tuple[str, str]]
    ) -> None:
        """`line` gives the sign and the numbers of the line at an index."""
        super().__init__(view)
        self._view, self._theme, self._indent, self._line = view, theme, indent, line
        view.updateRequest.connect(self._repaint)

    def fit(self) -> None:
        text = self._view.viewport()
        self.setGeometry(0, text.y(), text.x(), text.height())

    def tint_text(self) -> None:
        """Tint the background of the view's lines. Call it from the view's own paint event."""
        with QPainter(self._view.viewport()) as painter:
            for sign, _, area in self._visible_lines():
                self._tint_line(painter, sign, area)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._theme.colours
        with QPainter(self) as painter:
            painter.setFont(self._view.font())
            for sign, numbers, area in self._visible_lines():
                self._tint_line(painter, sign, area)
                if numbers.strip():
                    painter.setPen(QColor({"+": colours.good, "-": colours.bad}.get(sign, colours.muted)))
                    painter.drawText(area.translated(self._indent, 0), f"{numbers} {sign.replace('-', '−')}")

    def _repaint(self) -> None:
        self.update()

    def _tint_line(self, painter: QPainter, sign: str, area: QRectF) -> None:
        colours = self._theme.colours
        if tint := {"+": colours.good_tint, "-": colours.bad_tint, "@": colours.panel}.get(sign):
            painter.fillRect(area, QColor(tint))

    def _visible_lines(self) -> Iterator[tuple[str, str, QRectF]]:
        view = self._view
        block = view.firstVisibleBlock()
        top = view.blockBoundingGeometry(block).translated(view.contentOffset()).top()
        while block.isValid() and top < view.height():
            height = view.blockBoundingRect(block).height()
            yield *self._line(block.blockNumber()), QRectF(0, top, view.width(), height)
            block, top = block.next(), top + height


class TextBox(QPlainTextEdit):
    def __init__(
        self, text: str, name: str, look: Literal["code", "body", "strong", "muted"] = "code"
    ) -> None:
        super().__init__()
        self.setObjectName("textBox")
        self.setProperty("look", look)
        self.setAccessibleName(name)
        self.setReadOnly(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setTabChangesFocus(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # Looking for a place to break takes Qt quadratic time in a word, and base64 is one long word.
        endless = max(map(len, text.split()), default=0) > _LONGEST_WORD
        wrap = QTextOption.WrapMode
        self.setWordWrapMode(wrap.WrapAnywhere if endless else wrap.WrapAtWordBoundaryOrAnywhere)
        self.document().setDocumentMargin(0)
        if look != "code":
            self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.ensurePolished()
        self.setTabStopDistance(4 * self.fontMetrics().horizontalAdvance(" "))
        self.setPlainText(text)

    def heightForWidth(self, width: int) -> int:
        # Qt offers to scroll unless there is a pixel to spare.
        return sum(itertools.islice(self._line_heights(width), MOST_LINES)) + 2

    def resizeEvent(self, event: QResizeEvent) -> None:
        # Left to Qt, a scroll bar stays once it has come, because of the lines that it makes wrap.
        overflows = any(itertools.islice(self._line_heights(self.width()), MOST_LINES, None))
        policy = Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(policy.ScrollBarAlwaysOn if overflows else policy.ScrollBarAlwaysOff)
        super().resizeEvent(event)

    def sizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def _line_heights(self, width: int) -> Iterator[int]:
        width = max(width - self.viewportMargins().left(), 1)
        block = self.document().firstBlock()
        while block.isValid():
            # Few characters are narrower than 3 pixels, so the rest of a huge line need not be shaped.
            layout = QTextLayout(block.text()[: MOST_LINES * width // 3], self.font())
            layout.setTextOption(self.document().defaultTextOption())
            layout.beginLayout()
            while (line := layout.createLine()).isValid():
                line.setLeadingIncluded(True)
                line.setLineWidth(width)
                yield math.ceil(line.height())
            layout.endLayout()
            block = block.next()


class DiffBox(TextBox):
    """A unified diff. Line numbers and signs are in the margin, so that a copy holds code alone."""

    def __init__(self, theme: Theme, diff: str) -> None:
        self._lines = diff_lines(diff)
        super().__init__("\n".join(line.text for line in self._lines), "Changes")
        self._margin = DiffMargin(self, theme, 3 * GRID, self._sign_and_number)
        self._digits = len(str(max((line.number or 0 for line in self._lines), default=0)))
        numbers = self.fontMetrics().horizontalAdvance("0" * (self._digits + 3))
        self.setViewportMargins(3 * GRID + numbers, 0, 0, 0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._margin.fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        self._margin.tint_text()
        super().paintEvent(event)

    def _sign_and_number(self, index: int) -> tuple[str, str]:
        line = self._lines[index] if index < len(self._lines) else DiffLine(" ", None, "")
        return line.sign, f"{'' if line.number is None else line.number:>{self._digits}}"


def add_must_read_box(layout: QBoxLayout, box: TextBox, sides: int = 3 * GRID, ends: int = 2 * GRID) -> None:
    """Add a framed text box, with a warning that shows while some of its text is out of sight."""
    border = named_frame("promptBox")
    shrinkable_column(border, sides=sides, top=ends, bottom=ends).addWidget(box)
    more = label("There is more than fits. Scroll the box to read it all.", "attention", wrap=True)
    layout.addWidget(border)
    layout.addWidget(more)
    more.hide()
    box.verticalScrollBar().rangeChanged.connect(lambda _least, most: more.setVisible(most > 0))
    tab_stop_while_scrollable(box)


def tab_stop_while_scrollable(box: TextBox) -> None:

    def note_overflow(_least: int, most: int) -> None:
        box.setFocusPolicy(Qt.FocusPolicy.StrongFocus if most > 0 else Qt.FocusPolicy.ClickFocus)

    note_overflow(0, 0)
    box.verticalScrollBar().rangeChanged.connect(note_overflow)

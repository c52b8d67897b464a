"""Shows a diff of any length, loading it in slices and highlighting only the visible lines."""

import asyncio
from collections.abc import Iterator
from itertools import islice
from typing import Final

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import (
    QColor,
    QPaintEvent,
    QResizeEvent,
    QTextCharFormat,
    QTextCursor,
    QTextLayout,
    QTextOption,
)
from PySide6.QtWidgets import QPlainTextEdit

from longwatch.ui.changes import diff_lines
from longwatch.ui.changes.diff_lines import REMARK, NumberedLine
from longwatch.ui.kit.syntax_highlighting import StyledSpan
from longwatch.ui.kit.text_boxes import DiffMargin
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.transcript.text_layout import format_range, qt_length, syntax_colours

_SLICE: Final = 400
_CHUNK: Final = 40
_EMPHASIS: Final = 0.22


class DiffView(QPlainTextEdit):
    """A read-only diff. Line numbers and signs are in the margin, so that a copy holds code alone."""

    def __init__(self, theme: Theme) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, undoRedoEnabled=False)
        self.setObjectName("diff")
        self.setAccessibleName("Diff")
        self._theme = theme
        self._lines: list[NumberedLine] = []
        self._highlighted_chunks: set[int] = set()
        self._path = self._language = ""
        self._loaded_diff: str | None = None
        self._digits = 0
        self._margin = DiffMargin(self, theme, 2 * GRID, self._margin_text)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(0)
        self.ensurePolished()
        self.setTabStopDistance(4 * self.fontMetrics().horizontalAdvance(" "))
        self.verticalScrollBar().valueChanged.connect(self._highlight_visible)
        theme.changed.connect(self._rehighlight)

    async def show_diff(self, path: str, diff: str) -> None:
        """Load a diff, keeping the scroll position if it is of the same file."""
        if (path, diff) == (self._path, self._loaded_diff):
            return
        bar = self.verticalScrollBar()
        place = bar.value() if path == self._path else 0
        self.clear_diff()
        self._path, self._language = path, diff_lines.language_of(path)
        source = diff_lines.parse_diff(diff)
        while more := [*islice(source, _SLICE)]:
            self._append_lines(more)
            if place and place <= bar.maximum():
                bar.setValue(place)
                place = 0
            await asyncio.sleep(0.001)  # Not 0, which would leave Qt no time to paint.
        self._loaded_diff = diff

    def clear_diff(self) -> None:
        self._lines, self._highlighted_chunks = [], set()
        self._path, self._loaded_diff, self._digits = "", None, 3
        self.clear()

    def createMimeDataFromSelection(self) -> QMimeData:
        cursor, copied = self.textCursor(), QMimeData()
        first = self.document().findBlock(cursor.selectionStart()).blockNumber()
        pieces = zip(self._lines[first:], cursor.selectedText().split("\u2029"), strict=False)
        text = "".join(
            "\n" * (not line.is_continuation) + piece for line, piece in pieces if line.sign != REMARK
        )
        copied.setText(text.removeprefix("\n"))
        return copied

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._margin.fit()
        self._highlight_visible()

    def paintEvent(self, event: QPaintEvent) -> None:
        self._margin.tint_text()
        super().paintEvent(event)

    def _margin_text(self, index: int) -> tuple[str, str]:
        line = self._lines[index] if index < len(self._lines) else NumberedLine(" ", "")
        return line.sign, f"{line.old or '':>{self._digits}} {line.new or '':>{self._digits}}"

    def _append_lines(self, more: list[NumberedLine]) -> None:
        end = QTextCursor(self.document())
        end.movePosition(QTextCursor.MoveOperation.End)
        text, is_first = "\n".join(line.text for line in more), not self._lines
        self._lines += more
        end.insertText(text if is_first else f"\n{text}")
        if is_first:
            self.moveCursor(QTextCursor.MoveOperation.Start)
        self._digits = max(self._digits, len(str(max(max(line.old or 0, line.new or 0) for line in more))))
        width = 2 * GRID + self.fontMetrics().horizontalAdvance("0" * (2 * self._digits + 4))
        if width != self.viewportMargins().left():
            self.setViewportMargins(width, 0, 0, 0)
        self._highlight_visible()

    def _rehighlight(self) -> None:
        self._highlighted_chunks.clear()
        self._highlight_visible()

    def _highlight_visible(self) -> None:
        first = self.firstVisibleBlock().blockNumber()
        last = min(first + self.height() // self.fontMetrics().height() + 1, len(self._lines))
        for start in range(first - first % _CHUNK, last, _CHUNK):
            if start not in self._highlighted_chunks:
                self._highlighted_chunks.add(start)
                chunk = range(start, min(start + _CHUNK, len(self._lines)))
                spans = dict(diff_lines.highlight_lines(self._lines, chunk, self._language))
                for index in chunk:
                    block = self.document().findBlockByNumber(index)
                    block.layout().setFormats([*self._line_formats(index, spans.get(index, []))])
                    self.document().markContentsDirty(block.position(), block.length())

    def _line_formats(self, index: int, spans: list[StyledSpan]) -> Iterator[QTextLayout.FormatRange]:
        line, colours, place = self._lines[index], self._theme.colours, 0
        syntax = syntax_colours()["dark" if self._theme.dark else "light"]
        for span in [StyledSpan(line.text, frozenset({"comment"}))] if line.sign == REMARK else spans:
            for name in span.looks:
                (look := QTextCharFormat()).setForeground(QColor(syntax[name]))
                yield format_range(place, qt_length(span.text), look)
            place += qt_length(span.text)
        if part := diff_lines.changed_span(self._lines, index):
            (colour := QColor(colours.good if line.sign == "+" else colours.bad)).setAlphaF(_EMPHASIS)
            (look := QTextCharFormat()).setBackground(colour)
            before, within = line.text[: part.start], line.text[part.start : part.stop]
            yield format_range(qt_length(before), qt_length(within), look)

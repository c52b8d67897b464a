"""The card of a tool call in the transcript: one line until it is opened."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from longwatch.core import wording
from longwatch.core.invisible_characters import reveal_invisible
from longwatch.core.limits import TOOL_RESULT_BYTES
from longwatch.core.messages import Blob, CallStatus, ToolResult
from longwatch.core.runs import Progress
from longwatch.core.tools import Headline, headline
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.display_text import arguments_text, count_added_and_removed, printable
from longwatch.ui.kit.file_chips import FileGallery
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.layout import dispose, named_frame, shrinkable_column
from longwatch.ui.kit.painted_list import paint_text
from longwatch.ui.kit.text_boxes import MOST_LINES, DiffBox, TextBox
from longwatch.ui.kit.theme import GRID, RADIUS, Theme, bold_font
from longwatch.ui.kit.viewers import OutputDialog
from longwatch.ui.shell.run_marks import Mark
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import CallRow

_PAD: Final = 3 * GRID
_ICON_SIZE: Final = 14
_BAR_HEIGHT: Final = 3
_SHORTENED: Final = "The model got a shortened error, without secrets or local paths."


_STATUS_STYLES: Final[Mapping[str, Mark]] = {
    "queued": Mark("clock", "muted", "waiting"),
    "running": Mark("circle-dot", "accent", "running"),
    "asking": Mark("circle-question-mark", "attention", "waiting for you"),
    CallStatus.OK: Mark("check", "good", ""),
    CallStatus.ERROR: Mark("x", "bad", "failed"),
    CallStatus.DENIED: Mark("ban", "muted", "denied"),
    CallStatus.STOPPED: Mark("circle-stop", "muted", "stopped"),
    CallStatus.UNKNOWN: Mark("triangle-alert", "attention", "outcome unknown"),
}


class CallLine(QAbstractButton):
    """A card's header: the call's status, its summary line and its progress."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._fraction_done: float | None = None
        self._message = ""
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_call(self, row: CallRow, words: Headline, unfolded: bool) -> None:
        result = row.result
        self._unfolded = unfolded
        self._title, self._subject = map(reveal_invisible, words)
        self._style = _STATUS_STYLES[result.status if result else row.stage]
        if result and result.worker and result.summary == CallStatus.STOPPED:  # An error only to the model.
            self._style = _STATUS_STYLES[CallStatus.STOPPED]
        self._notes = [(self._style.meaning, self._style.token)] if self._style.meaning else []
        if result and result.diff:
            added, removed = count_added_and_removed(result.diff)
            self._notes += [(f"+{added}", "good"), (f"−{removed}", "bad")]
        elif result and result.summary and result.summary != self._style.meaning:
            self._notes.append((wording.one_line(result.summary, 32), "muted"))
        elif result and result.status is CallStatus.OK:
            self._notes.append((wording.duration(result.seconds), "muted"))
        if row.changed is not None:
            self._notes.append(("changed by a plugin", "attention"))
        self._running = row.stage == "running" and not result
        self._fraction_done, self._message = None, ""
        self.setAccessibleDescription("Details are shown" if unfolded else "Details are hidden")
        self._update_accessible_name_and_repaint()

    def show_progress(self, progress: Progress) -> None:
        """Show a running call's progress. Only the paint changes, and never the size."""
        if not self._running:
            return
        self._fraction_done = None if progress.percent is None else progress.percent / 100
        self._message = reveal_invisible(wording.one_line(progress.message, 200))
        amount = self._style.meaning if self._fraction_done is None else f"{progress.percent}%"
        self._notes = [(amount, self._style.token)]
        self._update_accessible_name_and_repaint()

    def _update_accessible_name_and_repaint(self) -> None:
        words = [f"{self._title} {self._subject}".rstrip(), self._message, *(text for text, _ in self._notes)]
        self.setAccessibleName(", ".join(filter(None, words)))
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height() + 14)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, colours = self._theme, self._theme.colours
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(colours.accent) if self.hasFocus() else Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.panel) if self.underMouse() else Qt.BrushStyle.NoBrush)
            outline = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
            painter.drawRoundedRect(outline, RADIUS - 1, RADIUS - 1)
            mark = QRect(_PAD - 1, (self.height() - _ICON_SIZE) // 2, _ICON_SIZE, _ICON_SIZE)
            paint_icon(painter, mark, self._style.icon, vars(colours)[self._style.token])
            room = self.rect().adjusted(mark.right() + 2 * GRID + 1, 0, -_ICON_SIZE - _PAD - 2, 0)
            mark.moveRight(self.width() - 2 * GRID)
            paint_icon(painter, mark, "chevron-down" if self._unfolded else "chevron-right", colours.muted)
            crowded = self._style.meaning and self.width() < 110 * GRID
            for text, colour in reversed(self._notes[:1] if crowded else self._notes):
                used = paint_text(painter, room, text, theme.small, vars(colours)[colour], right=True)
                room.adjust(0, 0, -used - 2 * GRID, 0)
            used = paint_text(painter, room, self._title, bold_font(theme.small, 1.04), colours.text)
            room.adjust(used + 2 * GRID + 2, 0, 0, 0)
            if self._message:
                most = room.adjusted(room.width() // 3, 0, 0, 0)
                used = paint_text(painter, most, self._message, theme.small, colours.muted, right=True)
                room.adjust(0, 0, -used - 3 * GRID, 0)
            paint_text(painter, room, self._subject, theme.code, colours.muted)
            if self._fraction_done is not None:
                self._paint_bar(painter, self._fraction_done)

    def _paint_bar(self, painter: QPainter, share: float) -> None:
        colours, length = self._theme.colours, self.width() - 2 * _PAD
        painter.setPen(Qt.PenStyle.NoPen)
        for colour, part in ((colours.line, 1), (colours.accent, share)):
            painter.setBrush(QColor(colour))
            bar = QRectF(_PAD, self.height() - _BAR_HEIGHT - 2, length * part, _BAR_HEIGHT)
            painter.drawRoundedRect(bar, _BAR_HEIGHT / 2, _BAR_HEIGHT / 2)


class ToolCard(RowView[CallRow]):
    """A tool call's card. A feature's subclass may change its headline and add a footer."""

    def __init__(self, parent: QWidget, context: RowContext, row: CallRow) -> None:
        super().__init__(parent, context, row)
        card = self.add_box("toolCard")
        self._layout = shrinkable_column(card)
        self._header = CallLine(context.theme)
        self._header.clicked.connect(self._toggle_details)
        self._layout.addWidget(self._header)
        self._body: QWidget | None = None
        self._shelf: QWidget | None = None
        self._output: QLabel | None = None
        if footer := self._make_footer():
            self._layout.addWidget(footer)
        context.conversation.progressed.connect(self._show_progress)
        self.update_row(row)

    def update_row(self, row: CallRow) -> bool:
        only_output = row.output != self.row.output and row == replace(self.row, output=row.output)
        self.row = row
        self._show_live_output()
        if only_output:
            return True
        diff = row.result.diff if row.result else None
        short_diff = bool(diff and diff.count("\n") <= MOST_LINES + 2)
        self._unfolded = self.context.unfolded.get(row.key, short_diff)
        self._update_footer()
        self._header.show_call(row, self._headline(), self._unfolded)
        self._show_progress()
        if self._body:
            if self._body.isAncestorOf(self.window().focusWidget()):
                self._header.setFocus()  # Qt would pass it to the next widget, which may be an Allow button.
            dispose(self._body)
        self._body = self._make_body() if self._unfolded else None
        if self._body:
            self._layout.insertWidget(1, self._body)
            self._body.show()
        if row.result and (row.result.images or row.result.files) and not self._shelf:
            self._shelf = self._make_file_gallery(row.result)
            self._layout.addWidget(self._shelf)
            self._shelf.show()
        return True

    def _headline(self) -> Headline:
        return headline(self.row.call_as_run)

    def _make_footer(self) -> QWidget | None:
        """Make what the card shows under its headline without being opened."""
        return None

    def _update_footer(self) -> None:
        """Show `self.row` in the footer."""

    def _show_live_output(self) -> None:
        text = "" if self.row.result else printable(self.row.output).expandtabs()
        if text and not self._output:
            self._output = label(look="code")
            self._output.setObjectName("liveOutput")
            self._output.setMinimumWidth(1)
            self._layout.addWidget(self._output)
        if self._output:
            self._output.setText(text)
            self._output.setVisible(bool(text))

    def _show_progress(self) -> None:
        run = self.context.conversation.model.progress.run
        if run and run.progress and run.progress.call == self.row.call.id:
            self._header.show_progress(run.progress)

    def _make_file_gallery(self, result: ToolResult) -> QWidget:
        """Make the gallery of the result's images and files, which is seen without opening the card."""
        holder = QWidget()
        theme, conversation = self.context.theme, self.context.conversation
        shelf = FileGallery(theme, conversation.link, conversation.tasks, result.images, result.files)
        shelf.unfolding.connect(self.context.unfolding)
        shrinkable_column(holder, sides=_PAD, top=2, bottom=_PAD).addWidget(shelf)
        return holder

    def _toggle_details(self) -> None:
        self.context.unfolding.emit()
        self.context.unfolded[self.row.key] = not self._unfolded
        self.update_row(self.row)

    def _make_body(self) -> QWidget:
        body, result = named_frame("toolBody"), self.row.result
        layout = shrinkable_column(body, bottom=GRID)
        if result and result.diff:
            layout.addWidget(DiffBox(self.context.theme, result.diff))
        # The diff of a call that went well says all that its arguments and result would.
        if not (result and result.diff and result.status is CallStatus.OK):
            layout.addWidget(self._make_details())
        return body

    def _make_details(self) -> QWidget:
        details = QWidget()
        layout = shrinkable_column(details, sides=_PAD, top=2 * GRID, bottom=GRID, spacing=GRID)
        layout.addWidget(label("Arguments", "section"))
        layout.addWidget(TextBox(arguments_text(self.row.call_as_run.arguments) or "none", "Arguments"))
        if self.row.changed is not None:
            layout.addSpacing(GRID)
            layout.addWidget(label(asked := "What the model asked for", "section"))
            layout.addWidget(TextBox(arguments_text(self.row.call.arguments) or "none", asked))
        if self.row.result:
            self._add_result(layout, self.row.result)
        return details

    def _add_result(self, layout: QVBoxLayout, result: ToolResult) -> None:
        layout.addSpacing(GRID)
        heading = QHBoxLayout()
        title = "Error" if result.error else "Result, shortened" if result.whole else "Result"
        heading.addWidget(label(title, "section"), 1)
        text = result.error or result.text
        whole = text.encode(errors="replace") if len(text) > TOOL_RESULT_BYTES else None
        if source := whole or (None if result.error else result.whole):
            size = wording.size(len(source) if isinstance(source, bytes) else source.size)
            heading.addWidget(button(f"Show all ({size})", lambda: self._open_full_result(source)))
        layout.addLayout(heading)
        if text or not (result.images or result.files):
            layout.addWidget(TextBox(printable(text[:TOOL_RESULT_BYTES]).rstrip() or "no output", "Result"))
        if result.error and result.error != result.text:
            layout.addWidget(label(_SHORTENED, "muted", wrap=True))

    def _open_full_result(self, whole: Blob | bytes) -> None:
        title = str(headline(self.row.call_as_run))
        OutputDialog(self.window(), self.context.conversation.link, whole, title).open()

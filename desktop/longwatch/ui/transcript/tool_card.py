"""A tool call: one line until it is opened."""

from dataclasses import replace
from typing import Final

from PySide6.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

from longwatch.core import wording
from longwatch.core.calls import headline
from longwatch.core.limits import TOOL_RESULT_BYTES
from longwatch.core.messages import Blob, CallStatus, ToolResult
from longwatch.ui.crews.call_feet import FEET
from longwatch.ui.kit.controls import button, label
from longwatch.ui.kit.theme import GRID
from longwatch.ui.transcript.boxes import MOST_LINES, DiffBox, TextBox
from longwatch.ui.transcript.call_line import CallLine
from longwatch.ui.transcript.exact import arguments_text, printable
from longwatch.ui.transcript.output_dialog import OutputDialog
from longwatch.ui.transcript.row_view import RowView, Scene, column, frame
from longwatch.ui.transcript.rows import CallRow
from longwatch.ui.transcript.shelf import Shelf

_PAD: Final = 3 * GRID
_SHORTENED: Final = "The model got a shortened error, without secrets or local paths."


class ToolCard(RowView[CallRow]):
    def __init__(self, parent: QWidget, scene: Scene, row: CallRow) -> None:
        super().__init__(parent, scene, row)
        card = frame("toolCard")
        column(self, top=2 * GRID).addWidget(card)
        self._layout = column(card)
        self._header = CallLine(scene.theme)
        self._header.clicked.connect(self._toggle)
        self._layout.addWidget(self._header)
        self._body: QWidget | None = None
        self._shelf: QWidget | None = None
        self._output: QLabel | None = None
        self._foot = FEET[row.call.name](scene, row) if row.call.name in FEET else None
        if self._foot:
            self._layout.addWidget(self._foot)
        scene.conversation.progressed.connect(self._show_progress)
        self.adopt(row)

    def adopt(self, row: CallRow) -> bool:
        only_output = row.output != self.row.output and row == replace(self.row, output=row.output)
        self.row = row
        self._show_output()
        if only_output:
            return True
        diff = row.result.diff if row.result else None
        short_diff = bool(diff and diff.count("\n") <= MOST_LINES + 2)
        self._unfolded = self.scene.unfolded.get(row.key, short_diff)
        if self._foot:
            self._foot.show_row(row)
        self._header.show_call(
            row, self._foot.headline() if self._foot else headline(row.ran), self._unfolded
        )
        self._show_progress()
        if self._body:
            if self._body.isAncestorOf(self.window().focusWidget()):
                self._header.setFocus()  # Qt would pass it to the next widget, which may be an Allow button.
            self._body.hide()
            self._body.deleteLater()
        self._body = self._make_body() if self._unfolded else None
        if self._body:
            self._layout.insertWidget(1, self._body)
            self._body.show()
        if row.result and (row.result.images or row.result.files) and not self._shelf:
            self._shelf = self._make_shelf(row.result)
            self._layout.addWidget(self._shelf)
            self._shelf.show()
        return True

    def _show_output(self) -> None:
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
        run = self.scene.conversation.model.progress.run
        if run and run.progress and run.progress.call == self.row.call.id:
            self._header.show_progress(run.progress)

    def _make_shelf(self, result: ToolResult) -> QWidget:
        """What the tool made for the user is in sight without opening the card."""
        holder = QWidget()
        theme, conversation = self.scene.theme, self.scene.conversation
        shelf = Shelf(theme, conversation.link, conversation.tasks, result.images, result.files)
        shelf.unfolding.connect(self.scene.unfolding)
        column(holder, sides=_PAD, top=2, bottom=_PAD).addWidget(shelf)
        return holder

    def _toggle(self) -> None:
        self.scene.unfolding.emit()
        self.scene.unfolded[self.row.key] = not self._unfolded
        self.adopt(self.row)

    def _make_body(self) -> QWidget:
        body, result = frame("toolBody"), self.row.result
        layout = column(body, bottom=GRID)
        if result and result.diff:
            layout.addWidget(DiffBox(self.scene.theme, result.diff))
        # The diff of a call that went well says all that its arguments and result would.
        if not (result and result.diff and result.status is CallStatus.OK):
            layout.addWidget(self._make_details())
        return body

    def _make_details(self) -> QWidget:
        details = QWidget()
        layout = column(details, sides=_PAD, top=2 * GRID, bottom=GRID, spacing=GRID)
        layout.addWidget(label("Arguments", "section"))
        layout.addWidget(TextBox(arguments_text(self.row.ran.arguments) or "none", "Arguments"))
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
            heading.addWidget(button(f"Show all ({size})", lambda: self._show_all(source)))
        layout.addLayout(heading)
        if text or not (result.images or result.files):
            layout.addWidget(TextBox(printable(text[:TOOL_RESULT_BYTES]).rstrip() or "no output", "Result"))
        if result.error and result.error != result.text:
            layout.addWidget(label(_SHORTENED, "muted", wrap=True))

    def _show_all(self, whole: Blob | bytes) -> None:
        title = str(headline(self.row.ran))
        OutputDialog(self.window(), self.scene.conversation.link, whole, title).open()

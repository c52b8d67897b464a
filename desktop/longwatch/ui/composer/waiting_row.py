"""One message that waits in a run."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from longwatch.core.runs import Delivery, QueuedMessage
from longwatch.core.terminals import as_terminal
from longwatch.core.wording import one_line
from longwatch.rpc.link import Link
from longwatch.rpc.methods.chats import Send
from longwatch.rpc.methods.runs import CancelQueued, EditQueued
from longwatch.ui.composer.deliveries import WAYS, offer_deliveries
from longwatch.ui.composer.editor import Editor
from longwatch.ui.kit.controls import ButtonLook, Line, button, column, label, row, tooltip
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID


class WaitingRow(QFrame):
    reshaped = Signal()
    done = Signal()
    """The user has no more use for the focus here."""

    def __init__(self, link: Link, tasks: Tasks, chat: str, message: QueuedMessage) -> None:
        super().__init__()
        self.setObjectName("waitingRow")
        self.chat, self.message = chat, message
        self.waits = True
        """False once it was delivered or cancelled. The row outlives that only for the sake of an edit."""
        self.steering = True
        self._link, self._tasks = link, tasks
        self._saving = False
        self._way = _button("", self._offer_ways)
        self._way.setObjectName("way")
        self._text = Line()
        self._files = Line(look="muted")
        self._summary = QWidget()
        summary = row(self._summary, spacing=GRID)
        summary.addWidget(self._way)
        summary.addWidget(self._text, 1)
        summary.addWidget(self._files)
        summary.addWidget(_button("Edit", self.edit))
        summary.addWidget(_button("Cancel", self._cancel))
        self._editor = Editor(most_lines=3)
        self._editor.setAccessibleName("Waiting message")
        self._too_late = label(
            "The original no longer waits. Send this as a new message?", "attention", wrap=True
        )
        self._save = _button("Save", self._submit, "primary")
        self._form = QWidget()
        foot = row(spacing=GRID)
        foot.addWidget(self._too_late, 1)
        foot.addStretch()
        foot.addWidget(_button("Discard edit", self._close_editor))
        foot.addWidget(self._save)
        form = column(self._form, margins=(GRID, GRID, GRID, GRID), spacing=GRID)
        form.addWidget(self._editor)
        form.addLayout(foot)
        whole = column(self)
        whole.addWidget(self._summary)
        whole.addWidget(self._form)
        self._form.hide()
        self._editor.entered.connect(lambda _: self._save.click())
        self._editor.textChanged.connect(self._check)
        self.show_message(message)

    @property
    def editing(self) -> bool:
        return not self._form.isHidden()

    def show_message(self, message: QueuedMessage | None) -> None:
        self.waits, self.message = message is not None, message or self.message
        way = WAYS[self.message.delivery]
        self._way.setText(f"{way.name} ▾")
        self._way.setAccessibleName(way.name)
        self._way.setToolTip(tooltip(f"{way.name}: {way.effect}"))
        self._way.setAccessibleDescription(way.effect)
        self._text.setText(one_line(self.message.text, 200))
        self._text.setToolTip(tooltip(one_line(self.message.text, 1000)))
        names = [one_line(each.name, 40) for each in self.message.attachments]
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        self._files.setText(f"with {names[0]}{more}" if names else "")
        self._files.setToolTip(tooltip("\n".join(names)))
        self.setAccessibleName(f"{way.name}: {self._text.text()} {self._files.text()}".strip())
        self._too_late.setVisible(not self.waits)
        self._save.setText("Save" if self.waits else "Send")

    def edit(self) -> None:
        if not self.editing:
            self._editor.set_text(self.message.text)
            self._form.show()
        self._editor.setFocus()
        self._summary.hide()
        self.reshaped.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Left alone, Esc would go on to stop the run.
        if event.key() != Qt.Key.Key_Escape:
            event.ignore()
        elif self.editing and self._editor.text() != self.message.text:
            self.done.emit()  # The focus leaves, and the edit stays open.
        else:
            self._close_editor()

    def _check(self) -> None:
        self._save.setEnabled(bool(self._editor.text().strip() or (self.waits and self.message.attachments)))

    def _offer_ways(self) -> None:
        offer_deliveries(self._way, self._switch, self.message.delivery, steering=self.steering)

    def _switch(self, delivery: Delivery) -> None:
        change = EditQueued(chat=self.chat, message=self.message.id, delivery=delivery)
        self._tasks.start(self._link.call(change))

    def _cancel(self) -> None:
        self._tasks.start(self._link.call(CancelQueued(chat=self.chat, message=self.message.id)))

    def _submit(self) -> None:
        if not self._saving:
            self._saving = True
            self._tasks.start(self._store(self._editor.text()))

    async def _store(self, text: str) -> None:
        try:
            if self.waits:
                await self._link.call(EditQueued(chat=self.chat, message=self.message.id, text=text))
            else:
                # It may be another's words, and was written as a message.
                await self._link.call(Send(chat=self.chat, text=f" {text}" if as_terminal(text) else text))
        finally:
            self._saving = False
        if self.editing:
            self._close_editor()

    def _close_editor(self) -> None:
        self.done.emit()
        self._form.hide()
        self._summary.show()
        self.reshaped.emit()


def _button(text: str, on_click: Callable[[], object], look: ButtonLook = "quiet") -> QPushButton:
    made = button(text, on_click, look)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return made

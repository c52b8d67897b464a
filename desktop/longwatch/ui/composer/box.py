"""The composer. It edits the current tab's draft and puts what is sent in that tab's outbox."""

from typing import Final, NamedTuple

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QWidget

from longwatch.core.wording import one_line
from longwatch.ui.composer.editor import Editor
from longwatch.ui.kit.controls import Line, column, label, row, set_tab_order, tab_button, tab_stops, tooltip
from longwatch.ui.kit.theme import GRID
from longwatch.ui.shell.window_memory import OutgoingMessage, WindowMemory

_SLOW_MS: Final = 500
_SENDING_SHOWN: Final = 3
_MOST_ERROR_LINES: Final = 10


class ComposerState(NamedTuple):
    hint: str = "Ask for anything, or type / for commands"
    running: bool = False
    steering: bool = True


class Composer(QWidget):
    submitted = Signal(str)
    """A message joined the outbox. Carries its delivery: steer, queue or interrupt."""
    stop_requested = Signal()

    def __init__(self, memory: WindowMemory) -> None:
        super().__init__()
        self._memory = memory
        self.state = ComposerState()
        self.editor = Editor()
        self.setFocusProxy(self.editor)
        self._error = label(look="bad", wrap=True)
        self._error_box = QFrame()
        self._error_box.setObjectName("refusal")
        self._usage = label(look="code", wrap=True)
        for part in (self._error, self._usage):
            part.setMinimumWidth(1)
            part.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._sending = [Line(look="muted") for _ in range(_SENDING_SHOWN)]
        self._stop = tab_button("Stop", self.stop_requested.emit)
        self._stop.setToolTip(tooltip("Stop the run (Esc)"))
        self._send = tab_button("Send", self.submit, "primary")
        self._send.setToolTip(tooltip("Send (Enter). Shift+Enter breaks the line."))
        self._send.setObjectName("send")
        self._delivery_button = tab_button("▾", self._show_delivery_menu, "primary")
        self._delivery_button.setObjectName("ways")
        self._delivery_button.setAccessibleName("Ways to send")
        self._delivery_button.setToolTip(tooltip("Ways to send during a run"))
        self._slow_timer = QTimer(self, singleShot=True, interval=_SLOW_MS)
        self._lay_out()

        self._slow_timer.timeout.connect(self.refresh)
        self.editor.entered.connect(self.submit)
        self.editor.textChanged.connect(self._save_draft_and_refresh)
        self.load_current_draft()

    def add_option_chips(self, choices: QWidget) -> None:
        self._foot.takeAt(0)
        self._foot.insertWidget(0, choices, 1)
        set_tab_order([self.editor, *tab_stops(choices), self._stop, self._send, self._delivery_button])

    def add_attachment_widgets(self, strip: QWidget, picker: QWidget) -> None:
        self._inside.insertWidget(0, strip)
        self._foot.insertWidget(1, picker)
        set_tab_order([self._stop, picker, self._stop])

    def add_widget_above(self, waiting: QWidget) -> None:
        self._whole.insertWidget(0, waiting)

    def load_current_draft(self) -> None:
        if self.editor.text() != self._memory.current.draft:
            self.editor.set_text(self._memory.current.draft)
        self.refresh()

    def show_state(self, situation: ComposerState) -> None:
        if situation != self.state:
            self.state = situation
            self.refresh()

    def show_error(self, message: str) -> None:
        self._memory.current.error = message
        self.refresh()

    def submit(self, delivery: str = "steer") -> None:
        """Move the draft and its files to the tab's outbox, and signal that they are to be sent."""
        tab = self._memory.current
        if not tab.has_text_or_files:
            return
        tab.outbox.append(OutgoingMessage(tab.draft, tab.files, request=tab.request))
        tab.error, tab.request, tab.files, tab.file_problems = "", "", [], []
        self._slow_timer.start()
        self.editor.clear()
        self.refresh()
        self.editor.setFocus()
        self.submitted.emit(delivery)

    def refresh(self) -> None:
        tab = self._memory.current
        written, running = tab.has_text_or_files, self.state.running
        self._show_error_text(tab.error)
        if not running and (self._stop.hasFocus() or self._delivery_button.hasFocus()):
            self.editor.setFocus()
        self._stop.setVisible(running)
        self._send.setVisible(written or not running)
        self._send.setEnabled(written)
        self._delivery_button.setVisible(written and running)
        self._style_as_split_button(written and running)
        self.editor.show_hint(self.state.hint)
        slow = [] if self._slow_timer.isActive() else tab.outbox
        waiting = [_sending_text(message) for message in slow]
        if len(waiting) > _SENDING_SHOWN:
            waiting[_SENDING_SHOWN - 1 :] = [f"{len(waiting) - _SENDING_SHOWN + 1} more messages wait"]
        for index, line in enumerate(self._sending):
            line.setText(waiting[index] if index < len(waiting) else "")
            line.setVisible(index < len(waiting))

    def _show_error_text(self, error: str) -> None:
        """Show an error. Lines after the first are in a code font, as a command's usage has columns."""
        first, _, rest = error.strip().partition("\n")
        lines = [line[:300] for line in rest.strip("\n").split("\n", _MOST_ERROR_LINES)]
        if len(lines) > _MOST_ERROR_LINES:
            lines[-1] = "…"
        self._error.setText(one_line(first, 600))
        self._usage.setText("\n".join(lines))
        self._usage.setVisible(bool(rest))
        self._error_box.setVisible(bool(error))

    def _show_delivery_menu(self) -> None:
        from longwatch.ui.composer.queued_messages import show_delivery_menu

        show_delivery_menu(self._delivery_button, self.submit, steering=self.state.steering)

    def _style_as_split_button(self, split: bool) -> None:
        if split != bool(self._send.property("split")):
            self._send.setProperty("split", split)
            self._send.style().polish(self._send)

    def _save_draft_and_refresh(self) -> None:
        if (tab := self._memory.current).draft != (text := self.editor.text()):
            tab.draft, tab.request = text, ""
        self._memory.save_soon()
        self.refresh()

    def _lay_out(self) -> None:
        self._foot = row(spacing=2 * GRID)
        self._foot.addStretch()
        send = row()
        send.addWidget(self._send)
        send.addWidget(self._delivery_button)
        self._foot.addWidget(self._stop)
        self._foot.addLayout(send)
        box = QFrame()
        box.setObjectName("composer")
        box.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        box.setFocusProxy(self.editor)
        inside = self._inside = column(box, margins=(2 * GRID, 3 * GRID, 3 * GRID, 2 * GRID), spacing=GRID)
        inside.addWidget(self.editor)
        inside.addLayout(self._foot)
        dismiss = tab_button("Dismiss", lambda: self.show_error(""), "quiet")
        refusal = row(self._error_box, margins=(4 * GRID, GRID, GRID, GRID), spacing=2 * GRID)
        reasons = column(margins=(0, GRID, 0, GRID), spacing=GRID)
        reasons.addWidget(self._error)
        reasons.addWidget(self._usage)
        refusal.addLayout(reasons, 1)
        refusal.addWidget(dismiss)
        whole = self._whole = column(self, spacing=GRID)
        for line in self._sending:
            line.setObjectName("waiting")
            whole.addWidget(line)
        whole.addWidget(self._error_box)
        whole.addWidget(box)


def _sending_text(message: OutgoingMessage) -> str:
    words = one_line(message.text.strip() or ", ".join(file.name for file in message.files), 200)
    ready = all(file.staged for file in message.files)
    return f"Sending: {words}" if ready else f"Sending when its files are ready: {words}"

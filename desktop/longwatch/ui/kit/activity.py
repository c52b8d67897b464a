"""A line that runs a request, and shows its progress, success or error."""

from collections.abc import Callable, Coroutine
from typing import Final, TypeAlias

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QGuiApplication
from PySide6.QtWidgets import QProgressBar, QWidget

from longwatch.core.errors import UserError
from longwatch.ui.kit.controls import LabelLook, button
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, reveal, stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme

_Work: TypeAlias = Coroutine[object, object, object]

_PROGRESS_DELAY_MS: Final = 400


class RequestStatus(QWidget):
    """Runs a request and shows how it is going. It is hidden while there is nothing to show."""

    cancelled = Signal()
    """The user pressed Cancel."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._tasks = Tasks(self, self.fail, self._hide_progress)
        self._doing = ""
        self._waiting = False
        self._glyph = Glyph(theme, "circle-alert")
        self._text = WrappedText(selectable=True)
        self._cancel = button("Cancel", self.cancel, "quiet")
        self._cancel.clicked.connect(self.cancelled)
        self._bar = QProgressBar(maximum=0, textVisible=False)
        self._progress_delay = QTimer(self, singleShot=True, interval=_PROGRESS_DELAY_MS)
        self._progress_delay.timeout.connect(self._show_progress)
        line = beside(self._glyph, Stretch(self._text), self._cancel)
        line.setAlignment(self._glyph, Qt.AlignmentFlag.AlignTop)
        self.setLayout(stack(line, self._bar, gap=GRID))
        self.hide()

    @property
    def is_busy(self) -> bool:
        return self._tasks.is_busy

    def run(self, doing: str, work: _Work) -> None:
        """Start work. `doing` names it if it takes long, and a UserError that it raises shows here."""
        self.clear()
        self._doing = doing
        self._tasks.start(work)
        self._progress_delay.start()

    def cancel_and_run(self, doing: str, work: _Work) -> None:
        self.cancel()
        self.run(doing, work)

    def run_if_idle(self, doing: str, work: _Work) -> None:
        """Start `work` unless something is running, so that a second click submits nothing."""
        if self.is_busy:
            work.close()
        else:
            self.run(doing, work)

    def run_or_revert(self, doing: str, work: _Work, revert: Callable[[], None]) -> None:
        """Save what a control already shows. If that fails, `revert` shows the saved value again."""

        async def attempt() -> None:
            try:
                await work
            except UserError:
                revert()
                raise

        self.run(doing, attempt())

    def copy(self, text: str) -> None:
        """Put text on the clipboard, and say so."""
        QGuiApplication.clipboard().setText(text)
        self.succeed("Copied.")

    def cancel(self) -> None:
        self._tasks.cancel()
        self.clear()

    def clear(self) -> None:
        self._progress_delay.stop()
        self._waiting = False
        self.hide()

    def succeed(self, message: str) -> None:
        """Show a message with a green tick."""
        self._glyph.set_icon("circle-check", "good")
        self._show_message(message, "good")

    def fail(self, message: str) -> None:
        """Show an error, and scroll to it."""
        self._glyph.set_icon("circle-alert", "bad")
        self._show_message(message, "bad")
        reveal(self)

    def _hide_progress(self) -> None:
        self._progress_delay.stop()
        if self._waiting:
            self.clear()

    def _show_progress(self) -> None:
        self._bar.setAccessibleName(self._doing)
        self._show_message(self._doing, "muted", waiting=True)

    def _show_message(self, message: str, look: LabelLook, *, waiting: bool = False) -> None:
        self._progress_delay.stop()
        self._waiting = waiting
        self._text.put(message, look)
        self._glyph.setVisible(not waiting)
        self._cancel.setVisible(waiting)
        self._bar.setVisible(waiting)
        self.show()
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, message))

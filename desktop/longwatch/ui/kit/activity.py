"""The place where a request shows that it is slow, and how it ended."""

from collections.abc import Coroutine
from typing import Final

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QProgressBar, QWidget

from longwatch.ui.kit.controls import LabelLook, button
from longwatch.ui.kit.icons import Glyph
from longwatch.ui.kit.layout import Text, beside, reveal, stack
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import GRID, Theme

_PATIENCE_MS: Final = 400


class Activity(QWidget):
    """It takes no room while there is nothing to say."""

    cancelled = Signal()
    """By the user."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._tasks = Tasks(self, self.fail, self._finished)
        self._doing = ""
        self._waiting = False
        self._glyph = Glyph(theme, "circle-alert")
        self._text = Text(selectable=True)
        self._cancel = button("Cancel", self.cancel, "quiet")
        self._cancel.clicked.connect(self.cancelled)
        self._bar = QProgressBar(maximum=0, textVisible=False)
        self._slow = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._slow.timeout.connect(self._show_progress)
        line = beside(self._glyph, self._text, self._cancel)
        line.setAlignment(self._glyph, Qt.AlignmentFlag.AlignTop)
        line.setStretchFactor(self._text, 1)
        self.setLayout(stack(line, self._bar, gap=GRID))
        self.hide()

    @property
    def busy(self) -> bool:
        return self._tasks.busy

    def run(self, doing: str, work: Coroutine[object, object, object]) -> None:
        """Start work. `doing` names it if it takes long, and a UserError that it raises shows here."""
        self.clear()
        self._doing = doing
        self._tasks.start(work)
        self._slow.start()

    def cancel(self) -> None:
        self._tasks.cancel()
        self.clear()

    def clear(self) -> None:
        self._slow.stop()
        self._waiting = False
        self.hide()

    def succeed(self, message: str) -> None:
        self._glyph.change("circle-check", "good")
        self._say(message, "good")

    def fail(self, message: str) -> None:
        self._glyph.change("circle-alert", "bad")
        self._say(message, "bad")
        reveal(self)

    def _finished(self) -> None:
        self._slow.stop()
        if self._waiting:
            self.clear()

    def _show_progress(self) -> None:
        self._bar.setAccessibleName(self._doing)
        self._say(self._doing, "muted", waiting=True)

    def _say(self, message: str, look: LabelLook, *, waiting: bool = False) -> None:
        self._slow.stop()
        self._waiting = waiting
        self._text.put(message, look)
        self._glyph.setVisible(not waiting)
        self._cancel.setVisible(waiting)
        self._bar.setVisible(waiting)
        self.show()
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, message))

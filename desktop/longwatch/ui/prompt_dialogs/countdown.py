"""How long a prompt stays open."""

import math
from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QLabel


class Countdown(QLabel):
    def __init__(self, closes_at: float, now: Callable[[], float]) -> None:
        super().__init__()
        self.setProperty("look", "muted")
        self._closes_at, self._now = closes_at, now
        ticks = QTimer(self, interval=250)
        ticks.timeout.connect(self._tick)
        ticks.start()
        self._tick()

    def _tick(self) -> None:
        minutes, seconds = divmod(math.ceil(max(self._closes_at - self._now(), 0)), 60)
        left = f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60:,} h {minutes % 60} min"
        self.setText(f"Closes in {left}")

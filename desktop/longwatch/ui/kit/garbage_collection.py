"""Collecting Python's garbage on the main thread only.

The collector runs on whichever thread happens to allocate, and a Qt object that is destroyed on another
thread than its own leaves its timers behind, which later crashes the event loop.
"""

import gc
from typing import Final

from PySide6.QtWidgets import QApplication

# How many allocations start a young collection, and how many of those start each older one.
# A collection blocks input, so the two younger ones are kept well under a frame.
_THRESHOLDS: Final = (2000, 4, 100)


def collect_when_idle(application: QApplication) -> None:
    """Turn automatic collection off, and collect when the event loop is about to wait."""
    gc.disable()
    application.eventDispatcher().aboutToBlock.connect(collect_if_due)


def collect_if_due() -> None:
    counts = gc.get_count()
    if counts[0] > _THRESHOLDS[0]:
        gc.collect(max(age for age, most in enumerate(_THRESHOLDS) if counts[age] > most))

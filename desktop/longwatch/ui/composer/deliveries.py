"""The ways to send a message during a run."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Final, NamedTuple

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from longwatch.core.runs import Delivery
from longwatch.ui.kit.theme import GRID


class Way(NamedTuple):
    name: str
    effect: str
    keys: str


WAYS: Final[Mapping[Delivery, Way]] = {
    Delivery.STEER: Way("Steer", "the agent reads it at its next step", "Enter"),
    Delivery.QUEUE: Way("Queue", "starts a turn once this run is done", "Alt+Enter"),
    Delivery.INTERRUPT: Way("Send now", "stops this run and goes first", "Ctrl+Enter"),
}
_WITHOUT_STEERING: Final[Mapping[Delivery, Way]] = {
    Delivery.QUEUE: WAYS[Delivery.QUEUE]._replace(keys="Enter"),
    Delivery.INTERRUPT: WAYS[Delivery.INTERRUPT],
}


def offer_deliveries(
    opener: QWidget, choose: Callable[[Delivery], object], current: Delivery | None = None, *, steering: bool
) -> None:
    """A menu above a button. For a message that waits it ticks the `current` way, else it names the keys."""
    menu = QMenu(opener)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for delivery, way in (WAYS if steering else _WITHOUT_STEERING).items():
        keys = "" if current else f"\t{way.keys}"
        action = menu.addAction(f"{way.name}: {way.effect}{keys}", partial(choose, delivery))
        action.setCheckable(current is not None)
        action.setChecked(delivery == current)
    size = menu.sizeHint()
    left = 0 if current else opener.width() - size.width()
    menu.popup(opener.mapToGlobal(QPoint(left, -size.height() - GRID)))

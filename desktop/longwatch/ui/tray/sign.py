"""What the tray's icon shows: idle, working, or how many prompts need you."""

from functools import partial
from typing import Final, NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPainter, QPainterPath, QPolygonF

from longwatch.core import wording
from longwatch.rpc.link import LinkState
from longwatch.ui.kit.icons import application_icon
from longwatch.ui.shell.run_marks import NEEDS_YOU, mark_of
from longwatch.ui.shell.state import State

# The icon sits on the desktop's panel, so it follows no theme of ours.
_NEEDS_YOU: Final = "#fbbf24"
_WORKING: Final = "#4ade80"
_INK: Final = "#1b1f24"
_BADGE: Final = QRectF(24, 24, 40, 40)
_DOT: Final = QRectF(32, 32, 32, 32)


class Sign(NamedTuple):
    prompts: int
    working: int
    trouble: str

    @classmethod
    def of(cls, state: State) -> "Sign":
        if state.link_state is LinkState.DOWN:
            return cls(
                0,
                0,
                "not connected" if state.link.host and not state.link.stopped else "the runtime is stopped",
            )
        working = sum(mark_of(run) is not NEEDS_YOU for run in state.live_runs())
        return cls(len(state.prompts), working, "")

    @property
    def words(self) -> str:
        said = []
        if self.prompts:
            said.append(f"{wording.count(self.prompts, 'prompt')} waiting for you")
        if self.working:
            said.append(f"{wording.count(self.working, 'run')} working")
        return ", ".join(said) or self.trouble or "idle"

    @property
    def icon(self) -> QIcon:
        if self.prompts:
            return application_icon(partial(_count, str(self.prompts) if self.prompts < 10 else "9+"))
        return application_icon(_play) if self.working else application_icon()


def _disc(painter: QPainter, area: QRectF, colour: str) -> None:
    """With a gap cut around it, which sets it off on a panel of any colour."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
    painter.drawEllipse(area.adjusted(-3, -3, 3, 3))
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
    painter.drawEllipse(area)
    painter.setBrush(QColor(_INK))


def _play(painter: QPainter) -> None:
    _disc(painter, _DOT, _WORKING)
    painter.drawPolygon(QPolygonF([QPointF(43, 39), QPointF(57, 48), QPointF(43, 57)]))


def _count(text: str, painter: QPainter) -> None:
    _disc(painter, _BADGE, _NEEDS_YOU)
    font = QFont()
    font.setBold(True)
    font.setPixelSize(36 if len(text) == 1 else 24)
    digits = QPainterPath()
    digits.addText(0, 0, font, text)
    painter.drawPath(digits.translated(_BADGE.center() - digits.boundingRect().center()))

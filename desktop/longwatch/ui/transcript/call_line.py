"""The one line of a tool call: what it is, and how it stands."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton

from longwatch.core import wording
from longwatch.core.calls import Headline
from longwatch.core.invisible import revealed
from longwatch.core.messages import CallStatus
from longwatch.core.runs import Progress
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.theme import GRID, RADIUS, Theme
from longwatch.ui.transcript.exact import diff_counts
from longwatch.ui.transcript.rows import CallRow
from longwatch.ui.transcript.typeset import weighted

_PAD: Final = 3 * GRID
_MARK: Final = 14
_BAR: Final = 3


class _Look(NamedTuple):
    icon: str
    colour: str
    words: str


_LOOKS: Final[Mapping[str, _Look]] = {
    "queued": _Look("clock", "muted", "waiting"),
    "running": _Look("circle-dot", "accent", "running"),
    "asking": _Look("circle-question-mark", "attention", "waiting for you"),
    CallStatus.OK: _Look("check", "good", ""),
    CallStatus.ERROR: _Look("x", "bad", "failed"),
    CallStatus.DENIED: _Look("ban", "muted", "denied"),
    CallStatus.STOPPED: _Look("circle-stop", "muted", "stopped"),
    CallStatus.UNKNOWN: _Look("triangle-alert", "attention", "outcome unknown"),
}


class CallLine(QAbstractButton):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._share: float | None = None
        self._message = ""
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_call(self, row: CallRow, words: Headline, unfolded: bool) -> None:
        result = row.result
        self._unfolded = unfolded
        self._title, self._subject = map(revealed, words)
        self._look = _LOOKS[result.status if result else row.stage]
        if result and result.worker and result.summary == CallStatus.STOPPED:  # An error only to the model.
            self._look = _LOOKS[CallStatus.STOPPED]
        self._notes = [(self._look.words, self._look.colour)] if self._look.words else []
        if result and result.diff:
            added, removed = diff_counts(result.diff)
            self._notes += [(f"+{added}", "good"), (f"−{removed}", "bad")]
        elif result and result.summary and result.summary != self._look.words:
            self._notes.append((wording.one_line(result.summary, 32), "muted"))
        elif result and result.status is CallStatus.OK:
            self._notes.append((wording.duration(result.seconds), "muted"))
        if row.changed is not None:
            self._notes.append(("changed by a plugin", "attention"))
        self._running = row.stage == "running" and not result
        self._share, self._message = None, ""
        self.setAccessibleDescription("Details are shown" if unfolded else "Details are hidden")
        self._changed()

    def show_progress(self, progress: Progress) -> None:
        """Only the paint changes, and never the size."""
        if not self._running:
            return
        self._share = None if progress.percent is None else progress.percent / 100
        self._message = revealed(wording.one_line(progress.message, 200))
        amount = self._look.words if self._share is None else f"{progress.percent}%"
        self._notes = [(amount, self._look.colour)]
        self._changed()

    def _changed(self) -> None:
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
            painter.drawRoundedRect(
                QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), RADIUS - 1, RADIUS - 1
            )
            mark = QRect(_PAD - 1, (self.height() - _MARK) // 2, _MARK, _MARK)
            paint_icon(painter, mark, self._look.icon, vars(colours)[self._look.colour])
            room = self.rect().adjusted(mark.right() + 2 * GRID + 1, 0, -_MARK - _PAD - 2, 0)
            mark.moveRight(self.width() - 2 * GRID)
            paint_icon(painter, mark, "chevron-down" if self._unfolded else "chevron-right", colours.muted)
            crowded = self._look.words and self.width() < 110 * GRID
            for text, colour in reversed(self._notes[:1] if crowded else self._notes):
                used = _write(painter, room, text, theme.small, vars(colours)[colour], right=True)
                room.adjust(0, 0, -used - 2 * GRID, 0)
            used = _write(painter, room, self._title, weighted(theme.small, 1.04), colours.text)
            room.adjust(used + 2 * GRID + 2, 0, 0, 0)
            if self._message:
                most = room.adjusted(room.width() // 3, 0, 0, 0)
                used = _write(painter, most, self._message, theme.small, colours.muted, right=True)
                room.adjust(0, 0, -used - 3 * GRID, 0)
            _write(painter, room, self._subject, theme.code, colours.muted)
            if self._share is not None:
                self._paint_bar(painter, self._share)

    def _paint_bar(self, painter: QPainter, share: float) -> None:
        colours, length = self._theme.colours, self.width() - 2 * _PAD
        painter.setPen(Qt.PenStyle.NoPen)
        for colour, part in ((colours.line, 1), (colours.accent, share)):
            painter.setBrush(QColor(colour))
            bar = QRectF(_PAD, self.height() - _BAR - 2, length * part, _BAR)
            painter.drawRoundedRect(bar, _BAR / 2, _BAR / 2)


def _write(
    painter: QPainter, room: QRect, text: str, font: QFont, colour: str, *, right: bool = False
) -> int:
    """Draw as much of a line as fits, and return its width."""
    metrics = QFontMetrics(font)
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room.width())
    painter.setFont(font)
    painter.setPen(QColor(colour))
    side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
    painter.drawText(room, side | Qt.AlignmentFlag.AlignVCenter, text)
    return metrics.horizontalAdvance(text)

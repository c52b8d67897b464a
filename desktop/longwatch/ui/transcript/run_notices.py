"""Rows that show a run's status: notices such as failures and retries, their buttons, and the busy dots."""

import math
import time
from collections.abc import Mapping
from typing import Final, NamedTuple, TypeVar, assert_never

from PySide6.QtCore import QPointF, QRect, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QHideEvent, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QAbstractButton, QHBoxLayout, QProgressBar, QVBoxLayout, QWidget

from longwatch.core.events import IterationEnded, Note, Retrying, RunMoved, Withheld
from longwatch.core.runs import BUDGET_REASONS, Reason, Run, Status
from longwatch.rpc.methods.chats import Retry, Send
from longwatch.rpc.methods.runs import ResumeRun, RunAgain, StartRun
from longwatch.rpc.requests import Request
from longwatch.ui.crews.labels import diagnosis_text
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.icons import paint_icon
from longwatch.ui.kit.theme import GRID, ICON, Theme
from longwatch.ui.shell.run_marks import PAUSED, TONES
from longwatch.ui.transcript.buttons import ButtonRow
from longwatch.ui.transcript.row_view import RowContext, RowView, column, frame
from longwatch.ui.transcript.rows import NoticeRow, WorkingRow
from longwatch.ui.transcript.text_boxes import TextBox

_UNSUMMARISED: Final[Mapping[Status, str]] = {
    Status.COMPLETED: "There was nothing to summarise.",
    Status.STOPPED: "Summarising was stopped.",
    Status.FAILED: "The history could not be summarised.",
    Status.INTERRUPTED: "The history could not be summarised.",
}
_NEED_HELP: Final = BUDGET_REASONS | {Reason.DISK_FULL, Reason.JOURNAL_LOCKED, Reason.FOLDER_GONE}
_WITHHELD: Final[Mapping[str, str]] = {
    "newest": "what came after its last reply",
    "all": "the tools’ results so far, or what came after its last reply",
}
R = TypeVar("R")
_PULSE_SECONDS: Final = 1.6
_BAR: Final = 40 * GRID


class NoticeLook(NamedTuple):
    icon: str
    colour: str
    words: str


_STATUS_LOOKS: Final[Mapping[Status, NoticeLook]] = {
    Status.RUNNING: NoticeLook("circle-play", "muted", "Resumed."),
    Status.COMPLETED: NoticeLook("circle-check", "muted", "Finished."),
    Status.FAILED: NoticeLook("circle-alert", "bad", "The run failed."),
    Status.INTERRUPTED: NoticeLook("circle-alert", "bad", "The run was interrupted."),
    Status.STOPPED: NoticeLook("circle-stop", "muted", "Stopped."),
    Status.SUSPENDED: NoticeLook("circle-pause", "muted", "Suspended."),
}

_VERDICTS: Final[Mapping[str, NoticeLook]] = {
    "met": NoticeLook("check", "muted", "met the goal"),
    "not_met": NoticeLook("repeat", "muted", "did not meet the goal"),
    "unjudged": NoticeLook("repeat", "muted", "ended"),
    "failed": NoticeLook("triangle-alert", "attention", "failed"),
}


def notice_look(row: NoticeRow, seconds_left: int) -> NoticeLook:
    match event := row.event:
        case Note():
            tone = TONES[event.level]
            return NoticeLook(tone.icon, tone.token, event.text)
        case Retrying(model=str()):
            return NoticeLook(
                "rotate-ccw", "muted", f"{_with_full_stop(event.cause)} Asking {event.model} instead."
            )
        case Retrying():
            words = f"Attempt {event.attempt - 1} of {event.attempts} failed. {_with_full_stop(event.cause)}"
            if not row.latest:
                return NoticeLook("rotate-ccw", "muted", words)
            when = f" in {seconds_left} s" if seconds_left else ""
            return NoticeLook("rotate-ccw", "attention", f"{words} Trying again{when}…")
        case IterationEnded():
            look = _VERDICTS[event.verdict]
            return look._replace(words=f"Iteration {event.iteration} {look.words}. {event.remark}".rstrip())
        case Withheld():
            words = f"The provider rejected this chat, so the model no longer gets {_WITHHELD[event.scope]}."
            return NoticeLook("triangle-alert", "attention", f"{words} {event.cause}")
        case RunMoved():
            return _status_change_look(event, row)
        case _:
            assert_never(event)


def _status_change_look(event: RunMoved, row: NoticeRow) -> NoticeLook:
    look = _STATUS_LOOKS[event.status]
    if row.run and row.run.kind == "compaction" and event.status in _UNSUMMARISED:
        return look._replace(words=f"{_UNSUMMARISED[event.status]} {event.detail}".rstrip())
    if look.colour == "bad" or event.detail.startswith(look.words[:-1]):
        return look._replace(words=event.detail or look.words)
    if event.status is Status.SUSPENDED and event.reason is Reason.SANDBOX_RESTART:
        look = look._replace(words=f"{PAUSED.meaning}.")
    elif event.reason is Reason.GOAL_MET:
        look = look._replace(colour="good")
    elif row.latest and event.status is Status.SUSPENDED and event.reason in _NEED_HELP:
        look = look._replace(colour="attention")
    return look._replace(words=f"{look.words} {event.detail}".rstrip())


def _with_full_stop(text: str) -> str:
    return f"{text.rstrip('.')}."


class NoticeView(RowView[NoticeRow]):
    def __init__(self, parent: QWidget, context: RowContext, row: NoticeRow) -> None:
        super().__init__(parent, context, row)
        look = self._notice_look()
        card = frame("notice")
        card.setProperty("tone", look.colour)
        column(self, top=3 * GRID).addWidget(card)
        self._pad = 0 if look.colour == "muted" else 3 * GRID
        self._text = TextBox(look.words, look.words, "muted" if look.colour == "muted" else "body")
        self._buttons = ButtonRow(self._action_buttons())
        beside = QVBoxLayout()
        beside.setSpacing(2 * GRID)
        beside.addWidget(self._text)
        if row.run and row.run.diagnosis and not row.run.workflow:  # A workflow's is under its graph.
            beside.addWidget(TextBox(diagnosis_text(row.run), "Health of the crew", "muted"))
        beside.addLayout(self._buttons)
        line = QHBoxLayout()
        line.setSpacing(2 * GRID)
        line.addWidget(_NoticeIcon(context.theme, look, self._text), alignment=Qt.AlignmentFlag.AlignTop)
        line.addLayout(beside, 1)
        column(card, sides=self._pad, top=self._pad, bottom=self._pad).addLayout(line)
        self._update_countdown()

    def measure(self, width: int) -> int:
        self._buttons.fit(width - 2 * self._pad - ICON - 3 * GRID)
        return super().measure(width)

    def _notice_look(self) -> NoticeLook:
        return notice_look(self.row, self._seconds_left())

    def _action_buttons(self) -> list[QAbstractButton]:
        event, run = self.row.event, self.row.run
        if not (self.row.latest and isinstance(event, RunMoved) and run):
            return []
        if run.routine:
            again = RunAgain(run=run.id)
            return [button("Run again", lambda: self._send_request(again))] if run.can_run_again else []
        match event.status:
            case Status.SUSPENDED if run.over_budget:
                return [button("Raise budget…", lambda: self.context.navigator.edit_limits(run.id))]
            case Status.SUSPENDED:
                return [button("Resume", lambda: self._send_request(ResumeRun(run=run.id)))]
            case Status.FAILED if run.workflow:
                return [self._retry_button(run, "Retry what failed")]
            case Status.STOPPED if run.kind != "compaction":
                return [self._retry_button(run, "Continue")]
            case Status.FAILED | Status.INTERRUPTED:
                return [
                    self._retry_button(run, "Try again"),
                    button("Open Settings", self.context.navigator.open_model_settings),
                ]
        return []

    def _retry_button(self, run: Run, words: str) -> QAbstractButton:
        """A button that repeats the run. A loop or summary starts anew, as Retry is only a plain turn."""
        if loop := run.loop:
            start = StartRun(
                chat=run.chat,
                text=loop.prompt,
                until=loop.goal,
                iterations=loop.iterations,
                tools=run.tools,
                budget=run.budget,
            )
            return button("Start the loop again", lambda: self._send_request(start))
        if run.kind == "compaction":
            return button("Summarise again", lambda: self._send_request(Send(chat=run.chat, text="/compact")))
        return button(words, lambda: self._send_request(Retry(chat=run.chat)))

    def _send_request(self, request: Request[R]) -> None:
        self.context.conversation.start_or_resume(request)

    def _seconds_left(self) -> int:
        event = self.row.event
        if not (self.row.latest and isinstance(event, Retrying)):
            return 0
        left = self.row.at + event.seconds - self.context.conversation.link.now()
        return math.ceil(min(max(left, 0), event.seconds))

    def _update_countdown(self) -> None:
        if self._seconds_left():
            QTimer.singleShot(250, self, self._update_countdown)
        if (words := self._notice_look().words) != self._text.accessibleName():
            self._text.setAccessibleName(words)
            self._text.setPlainText(words)
            self._text.updateGeometry()


class _NoticeIcon(QWidget):
    def __init__(self, theme: Theme, look: NoticeLook, beside: QWidget) -> None:
        super().__init__()
        self._theme, self._look = theme, look
        side = min(ICON, beside.fontMetrics().height())
        self.setFixedSize(QSize(side, beside.fontMetrics().height()))

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.rect().adjusted(0, self.height() - self.width(), 0, 0)
        with QPainter(self) as painter:
            paint_icon(painter, area, self._look.icon, vars(self._theme.colours)[self._look.colour])


class WorkingView(RowView[WorkingRow]):
    def __init__(self, parent: QWidget, context: RowContext, row: WorkingRow) -> None:
        super().__init__(parent, context, row)
        self._bar = QProgressBar(self, textVisible=False)
        self._bar.setAccessibleName("Progress")
        self._bar.setGeometry(0, 5 * GRID, _BAR, GRID)
        self._show_progress()
        context.conversation.progressed.connect(self._show_progress)
        self._pulse = QTimer(self, interval=80)
        self._pulse.timeout.connect(self.update)

    def measure(self, width: int) -> int:
        return 8 * GRID

    def _show_progress(self) -> None:
        """Show the run's own progress. A tool call's progress is on that call's card."""
        run = self.context.conversation.model.progress.run
        progress = run.progress if run and run.progress and not run.progress.call else None
        percent = progress.percent if progress else None
        self._caption = progress.words if progress else self.row.caption
        self._bar.setValue(percent or 0)
        self._bar.setVisible(percent is not None)
        self.setAccessibleName(self._caption or "Working")

    def showEvent(self, event: QShowEvent) -> None:
        if not self.row.resting:
            self._pulse.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self._pulse.stop()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, middle = self.context.theme, 6 * GRID - 2
        with QPainter(self) as painter:
            indent = ICON + 2 * GRID if self.row.resting else 10 * GRID
            indent = indent if self._bar.isHidden() else _BAR + 3 * GRID
            area = QRect(indent, middle - ICON, self.width() - indent, 2 * ICON)
            painter.setFont(theme.small)
            painter.setPen(QColor(theme.colours.muted))
            caption = painter.fontMetrics().elidedText(
                self._caption, Qt.TextElideMode.ElideRight, area.width()
            )
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, caption)
            if self.row.resting:
                paint_icon(painter, QRect(0, middle - 7, 14, 14), "clock", theme.colours.muted)
            elif self._bar.isHidden():
                self._paint_dots(painter, middle)

    def _paint_dots(self, painter: QPainter, middle: int) -> None:
        phase = time.monotonic() / _PULSE_SECONDS * math.tau
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(self.context.theme.colours.muted))
        for dot in range(3):
            painter.setOpacity(0.55 + 0.35 * math.sin(phase - 0.9 * dot))
            painter.drawEllipse(QPointF(GRID + dot * 11, middle), 3, 3)

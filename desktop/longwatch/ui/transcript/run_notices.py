"""Rows that show a run's status: notices such as failures and retries, their buttons, and the busy dots."""

import math
import time
from collections.abc import Mapping
from typing import Any, Final, assert_never

from PySide6.QtCore import QPointF, QRect, Qt, QTimer
from PySide6.QtGui import QColor, QHideEvent, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QAbstractButton, QProgressBar, QWidget

from longwatch.core.events import IterationEnded, Note, Retrying, RunMoved, Withheld
from longwatch.core.runs import BUDGET_REASONS, Reason, Run, Status
from longwatch.rpc.methods.chats import Retry, Send
from longwatch.rpc.methods.runs import ResumeRun, RunAgain, StartRun
from longwatch.rpc.requests import Request
from longwatch.ui.kit import controls
from longwatch.ui.kit.buttons import ButtonRow
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.icons import Glyph, paint_icon
from longwatch.ui.kit.layout import Stretch, beside, shrinkable_column, stack
from longwatch.ui.kit.painted_list import paint_text
from longwatch.ui.kit.text_boxes import TextBox
from longwatch.ui.kit.theme import GRID, ICON
from longwatch.ui.shell.run_marks import PAUSED, TONES, Mark, diagnosis_text
from longwatch.ui.transcript.row_view import RowContext, RowView
from longwatch.ui.transcript.rows import NoticeRow, WorkingRow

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
_PULSE_SECONDS: Final = 1.6
_BAR: Final = 40 * GRID


_STATUS_LOOKS: Final[Mapping[Status, Mark]] = {
    Status.RUNNING: Mark("circle-play", "muted", "Resumed."),
    Status.COMPLETED: Mark("circle-check", "muted", "Finished."),
    Status.FAILED: Mark("circle-alert", "bad", "The run failed."),
    Status.INTERRUPTED: Mark("circle-alert", "bad", "The run was interrupted."),
    Status.STOPPED: Mark("circle-stop", "muted", "Stopped."),
    Status.SUSPENDED: Mark("circle-pause", "muted", "Suspended."),
}

_VERDICTS: Final[Mapping[str, Mark]] = {
    "met": Mark("check", "muted", "met the goal"),
    "not_met": Mark("repeat", "muted", "did not meet the goal"),
    "unjudged": Mark("repeat", "muted", "ended"),
    "failed": Mark("triangle-alert", "attention", "failed"),
}


def notice_look(row: NoticeRow, seconds_left: int) -> Mark:
    """The icon, colour and text of a notice."""
    match event := row.event:
        case Note():
            return TONES[event.level]._replace(meaning=event.text)
        case Retrying(model=str()):
            words = f"{_with_full_stop(event.cause)} Asking {event.model} instead."
            return Mark("rotate-ccw", "muted", words)
        case Retrying():
            words = f"Attempt {event.attempt - 1} of {event.attempts} failed. {_with_full_stop(event.cause)}"
            if not row.latest:
                return Mark("rotate-ccw", "muted", words)
            when = f" in {seconds_left} s" if seconds_left else ""
            return Mark("rotate-ccw", "attention", f"{words} Trying again{when}…")
        case IterationEnded():
            look = _VERDICTS[event.verdict]
            words = f"Iteration {event.iteration} {look.meaning}. {event.remark}"
            return look._replace(meaning=words.rstrip())
        case Withheld():
            words = f"The provider rejected this chat, so the model no longer gets {_WITHHELD[event.scope]}."
            return Mark("triangle-alert", "attention", f"{words} {event.cause}")
        case RunMoved():
            return _status_change_look(event, row)
        case _:
            assert_never(event)


def _status_change_look(event: RunMoved, row: NoticeRow) -> Mark:
    look = _STATUS_LOOKS[event.status]
    if row.run and row.run.kind == "compaction" and event.status in _UNSUMMARISED:
        return look._replace(meaning=f"{_UNSUMMARISED[event.status]} {event.detail}".rstrip())
    if look.token == "bad" or event.detail.startswith(look.meaning[:-1]):
        return look._replace(meaning=event.detail or look.meaning)
    if event.status is Status.SUSPENDED and event.reason is Reason.SANDBOX_RESTART:
        look = look._replace(meaning=f"{PAUSED.meaning}.")
    elif event.reason is Reason.GOAL_MET:
        look = look._replace(token="good")
    elif row.latest and event.status is Status.SUSPENDED and event.reason in _NEED_HELP:
        look = look._replace(token="attention")
    return look._replace(meaning=f"{look.meaning} {event.detail}".rstrip())


def _with_full_stop(text: str) -> str:
    return f"{text.rstrip('.')}."


class NoticeView(RowView[NoticeRow]):
    def __init__(self, parent: QWidget, context: RowContext, row: NoticeRow) -> None:
        super().__init__(parent, context, row)
        look = notice_look(row, self._seconds_left())
        card = self.add_box("notice", top=3 * GRID)
        card.setProperty("tone", look.token)
        self._pad = 0 if look.token == "muted" else 3 * GRID
        self._text = TextBox(look.meaning, look.meaning, "muted" if look.token == "muted" else "body")
        self._buttons = ButtonRow(self._action_buttons())
        body = stack(self._text)
        if row.run and row.run.diagnosis and not row.run.workflow:  # A workflow's is under its graph.
            body.addWidget(TextBox(diagnosis_text(row.run), "Health of the crew", "muted"))
        body.addLayout(self._buttons)
        line_height = self._text.fontMetrics().height()
        side = min(ICON, line_height)
        sign = controls.row(margins=(0, line_height - side, 0, 0))
        sign.addWidget(Glyph(context.theme, look.icon, look.token, side), 0, Qt.AlignmentFlag.AlignTop)
        line = beside(sign, Stretch(body))
        shrinkable_column(card, sides=self._pad, top=self._pad, bottom=self._pad).addLayout(line)
        self._update_countdown()

    def measure(self, width: int) -> int:
        self._buttons.fit(width - 2 * self._pad - ICON - 3 * GRID)
        return super().measure(width)

    def _action_buttons(self) -> list[QAbstractButton]:
        event, run = self.row.event, self.row.run
        if not (self.row.latest and isinstance(event, RunMoved) and run):
            return []
        if run.routine:
            return [self._request_button("Run again", RunAgain(run=run.id))] if run.can_run_again else []
        match event.status:
            case Status.SUSPENDED if run.is_over_budget:
                return [button("Raise budget…", lambda: self.context.navigator.edit_limits(run.id))]
            case Status.SUSPENDED:
                return [self._request_button("Resume", ResumeRun(run=run.id))]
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
            return self._request_button("Start the loop again", start)
        if run.kind == "compaction":
            return self._request_button("Summarise again", Send(chat=run.chat, text="/compact"))
        return self._request_button(words, Retry(chat=run.chat))

    def _request_button(self, words: str, request: Request[Any]) -> QAbstractButton:
        return button(words, lambda: self.context.conversation.send_run_request_once(request))

    def _seconds_left(self) -> int:
        event = self.row.event
        if not (self.row.latest and isinstance(event, Retrying)):
            return 0
        left = self.row.at + event.seconds - self.context.conversation.link.now()
        return math.ceil(min(max(left, 0), event.seconds))

    def _update_countdown(self) -> None:
        if self._seconds_left():
            QTimer.singleShot(250, self, self._update_countdown)
        if (words := notice_look(self.row, self._seconds_left()).meaning) != self._text.accessibleName():
            self._text.setAccessibleName(words)
            self._text.setPlainText(words)
            self._text.updateGeometry()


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
            paint_text(painter, area, self._caption, theme.small, theme.colours.muted)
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
